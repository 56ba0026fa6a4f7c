"""michelangelo's plain functions."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import torch
from numpy.typing import DTypeLike

from tabcollate.core.dtypes import FLOAT32, dtype_of
from tabcollate.core.policy import Lossy, Options
from tabcollate.engine.alone import default_array
from tabcollate.engine.core import Engine
from tabcollate.engine.routes import Routes
from tabcollate.kernels.contract import Array
from tabcollate.sources.column import as_column
from tabcollate.sources.kinds import cell_is_nested_subsequence


def _options(reshape: bool, parse: bool, numpy_dtype: DTypeLike | None, lossy: Lossy) -> Options:
    dtype = FLOAT32 if numpy_dtype is None else dtype_of(numpy_dtype)
    return Options(dtype, bool(reshape), bool(parse), lossy)


@functools.lru_cache(maxsize=32)
def _engine(device: str | torch.device, options: Options) -> Engine:
    return Engine(options, Routes({}, None), device)


def row_is_list_of_nested_cells(flat0: Iterable[Any]) -> bool:
    """Whether any cell of a row is itself a sequence.

    Args:
        flat0: The cells.

    Examples:
        >>> row_is_list_of_nested_cells([1, [2]])
        True
    """
    return any(map(cell_is_nested_subsequence, flat0))


def pad_ragged_lists(
    items: Any,
    pad_value: float | None = None,
    *,
    numpy_dtype: DTypeLike | None = None,
    lossy: Lossy = "raise",
) -> Array:
    """Pads rows on the right, on every axis, with `pad_value` or the dtype's sentinel.

    Args:
        items: The rows. Scalars stay `(N,)`.
        pad_value: What is padded with.
        numpy_dtype: The dtype, if not float32.
        lossy: What to do when the dtype damages a value: "raise", "warn" or "allow".

    Examples:
        >>> pad_ragged_lists([[1, 2], [3]], 0).tolist()
        [[1.0, 2.0], [3.0, 0.0]]
    """
    options = _options(False, True, numpy_dtype, lossy)
    return default_array(None, as_column(items), options, pad_value)


def collate_value_to_float32_numpy(
    value: Any,
    *,
    reshape_1d_features: bool = True,
    parse_string_with_literal_eval: bool = True,
    numpy_dtype: DTypeLike | None = None,
    lossy: Lossy = "raise",
) -> Array:
    """One column as an array.

    Args:
        value: A column, in any container.
        reshape_1d_features: Whether scalars give `(N, 1)` rather than `(N,)`.
        parse_string_with_literal_eval: Whether text may spell lists, not only plain numbers.
        numpy_dtype: The dtype, if not float32.
        lossy: What to do when the dtype damages a value: "raise", "warn" or "allow".

    Examples:
        >>> collate_value_to_float32_numpy(["[1, 2]"])
        array([[1., 2.]], dtype=float32)
    """
    options = _options(reshape_1d_features, parse_string_with_literal_eval, numpy_dtype, lossy)
    return default_array(None, as_column(value), options)


def collate_value_to_float32_tensor(
    value: Any,
    *,
    device: str | torch.device = "cpu",
    reshape_1d_features: bool = True,
    parse_string_with_literal_eval: bool = True,
    numpy_dtype: DTypeLike | None = None,
    lossy: Lossy = "raise",
) -> torch.Tensor:
    """One column as a tensor.

    Args:
        value: A column, in any container.
        device: Where the result goes.
        reshape_1d_features: Whether scalars give `(N, 1)` rather than `(N,)`.
        parse_string_with_literal_eval: Whether text may spell lists, not only plain numbers.
        numpy_dtype: The dtype, if not float32.
        lossy: What to do when the dtype damages a value: "raise", "warn" or "allow".

    Examples:
        >>> collate_value_to_float32_tensor(["[1, 2]"])
        tensor([[1., 2.]])
    """
    options = _options(reshape_1d_features, parse_string_with_literal_eval, numpy_dtype, lossy)
    return _engine(device, options).tensor(default_array(None, as_column(value), options))


def collate_batch_to_float32_tensors(
    batch_data: Any,
    *,
    device: str | torch.device = "cpu",
    reshape_1d_features: bool = True,
    parse_string_with_literal_eval: bool = True,
    numpy_dtype: DTypeLike | None = None,
    lossy: Lossy = "raise",
) -> dict[str, torch.Tensor]:
    """Every column of a batch as a tensor.

    Args:
        batch_data: An Arrow table, a frame, a mapping of columns or a list of rows.
        device: Where the result goes.
        reshape_1d_features: Whether scalars give `(N, 1)` rather than `(N,)`.
        parse_string_with_literal_eval: Whether text may spell lists, not only plain numbers.
        numpy_dtype: The dtype, if not float32.
        lossy: What to do when the dtype damages a value: "raise", "warn" or "allow".

    Examples:
        >>> collate_batch_to_float32_tensors({"x": ["[1, 2]"]})
        {'x': tensor([[1., 2.]])}
    """
    options = _options(reshape_1d_features, parse_string_with_literal_eval, numpy_dtype, lossy)
    return _engine(device, options).collate(batch_data)


def literal_eval_data_collate_function(
    batch_data: Any, *, lossy: Lossy = "raise"
) -> dict[str, torch.Tensor]:
    """Collates with all the defaults. In Ray the class is faster, since it gets Arrow.

    Args:
        batch_data: An Arrow table, a frame, a mapping of columns or a list of rows.
        lossy: What to do when float32 damages a value: "raise", "warn" or "allow".

    Examples:
        >>> literal_eval_data_collate_function({"x": ["[1, 2]"]})
        {'x': tensor([[1., 2.]])}
    """
    return collate_batch_to_float32_tensors(batch_data, lossy=lossy)
