"""The way back, from a model's tensors to a table."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from tabcollate.core.jagged import has_ragged_rows
from tabcollate.core.ragged import offsets_of
from tabcollate.errors import CollateError, CollateKeyError, CollateTypeError, in_column, quote
from tabcollate.kernels.contract import Array
from tabcollate.sources.buffers import chunks_of, concat
from tabcollate.sources.column import SingleValue, as_column, tensor_to_numpy
from tabcollate.sources.to_arrow import list_array, to_arrow


def uncollate(
    outputs: Mapping[Any, Any],
    *,
    masks: Mapping[Any, Any] | None = None,
    offsets: Mapping[Any, Any] | None = None,
) -> pa.Table:
    """Gives an Arrow table with a row for each row. `(N,)` gives scalars, and more axes lists.

    A mask can't tell an empty inner row at the end of a row from padding, so that one is left out.

    Args:
        outputs: Tensors, which may be jagged, on any device and with gradients. Other columns,
            such as ids, pass through. A mapping of them gives a struct.
        masks: By key, a mask over the first axes, whose padding is left out. `(N,)` gives nulls.
        offsets: By key, the `(N + 1,)` offsets of chained values.

    Examples:
        >>> scores, mask = torch.tensor([[1.0, 2.0], [3.0, 0.0]]), torch.tensor([[1, 1], [1, 0]])
        >>> uncollate({"id": ["a", "b"], "score": scores}, masks={"score": mask}).to_pylist()
        [{'id': 'a', 'score': [1.0, 2.0]}, {'id': 'b', 'score': [3.0]}]
    """
    masks, offsets = ({} if each is None else each for each in (masks, offsets))
    if not all(isinstance(each, Mapping) for each in (outputs, masks, offsets)):
        raise CollateTypeError("outputs, masks and offsets must map keys to tensors. Use dicts.")
    for key in [*masks, *offsets]:
        if key not in outputs:
            raise CollateKeyError(
                "it has a mask or offsets, but no output. Fix the key.", column=key
            )
        if key in masks and key in offsets:
            raise CollateError("it has both a mask and offsets. Give one of them.", column=key)
    columns: dict[Hashable, pa.Array] = {}
    for key, value in outputs.items():
        with in_column(key):
            columns[key] = _column(value, masks.get(key), offsets.get(key))
            first = next(iter(columns))
            if len(columns[key]) != len(columns[first]):
                raise CollateError(
                    f"it has {len(columns[key])} rows, but {first!r} has {len(columns[first])}. "
                    "For chained values, give offsets=."
                )
    return pa.Table.from_arrays(list(columns.values()), list(map(str, columns)))


def _column(value: Any, mask: Any, offsets: Any) -> pa.Array:
    if isinstance(value, torch.Tensor) and value.is_nested:
        if mask is not None or offsets is not None:
            raise CollateError("a jagged tensor has no padding. Give it no mask and no offsets.")
        return _jagged(value)
    if isinstance(value, Mapping):
        fields = uncollate(value, masks=_for_each(value, mask), offsets=_for_each(value, offsets))
        return fields.to_struct_array()
    column = as_column(value)
    if isinstance(column, SingleValue):
        raise CollateError("it is one value, not one for each row. Leave it out, or repeat it.")
    is_numbers = type(column) is np.ndarray and column.dtype.kind in "biufc"
    if mask is not None and is_numbers:
        return _masked(np.asarray(column), _numbers(mask))
    if (array := _lists(np.asarray(column)) if is_numbers else to_arrow(column)) is None:
        raise CollateTypeError("Arrow can't hold this column. Give its cells one type.")
    if offsets is not None:
        items = concat(chunks_of(array))
        return list_array(_checked_offsets(_numbers(offsets), len(items)), items)
    return array if mask is None else array.take(_masked(np.arange(len(array)), _numbers(mask)))


def _for_each(fields: Mapping[Any, Any], given: Any) -> Mapping[Any, Any] | None:
    return given if given is None or isinstance(given, Mapping) else dict.fromkeys(fields, given)


def _numbers(given: Any) -> Array:
    try:
        return tensor_to_numpy(given) if isinstance(given, torch.Tensor) else np.asarray(given)
    except (ValueError, RuntimeError):
        raise CollateError("its mask or offsets are ragged. Pass a dense tensor.") from None


def _lists(values: Array, nulls: Array | None = None) -> pa.Array:
    """Lists of no fixed size, so that batches of different widths can be written together."""
    if values.dtype.kind == "c":
        raise CollateTypeError("Arrow has no complex numbers. Use torch.view_as_real().")
    # A copy, since the caller may go on to change the tensor.
    array = pa.array(values.flatten(), mask=nulls if values.ndim == 1 else None)
    for axis in range(values.ndim - 1, 0, -1):
        bounds = np.arange(np.prod(values.shape[:axis]) + 1) * values.shape[axis]
        null_rows = pa.array(nulls) if axis == 1 and nulls is not None else None
        array = list_array(bounds, array, null_rows)
    return array


def _masked(values: Array, mask: Array) -> pa.Array:
    if not mask.ndim or mask.shape != values.shape[: mask.ndim] or not np.isin(mask, (0, 1)).all():
        raise CollateError(
            f"its mask must be of 0 and 1, in a shape that starts {values.shape}, not "
            f"{quote(mask)} of {mask.shape}. Pass the mask of these rows."
        )
    mask = mask.astype(bool)
    if mask.ndim == 1:
        return _lists(values, ~mask)
    array = _lists(values[mask])
    first, last = mask[..., :1], mask[..., -1:]
    is_padded_left = (last > first).any() and not (first > last).any()
    order = slice(None, None, 1 if is_padded_left else -1)
    while mask.ndim > 1:
        # An inner row without values is padding only beyond the last that has some.
        lengths = mask.sum(axis=-1)
        mask = np.logical_or.accumulate(lengths[..., order] > 0, axis=-1)[..., order]
        array = list_array(offsets_of(lengths[mask] if mask.ndim > 1 else lengths), array)
    return array


def _checked_offsets(offsets: Array, count: int) -> Array:
    are_integers = offsets.ndim == 1 and offsets.dtype.kind in "iu" and len(offsets) > 0
    has_ends = are_integers and (offsets[0], offsets[-1]) == (0, count)
    if not has_ends or (offsets[1:] < offsets[:-1]).any():
        raise CollateError(
            f"its offsets must rise from 0 to {count}, not {quote(offsets)}. "
            "Pass those of Chain(offsets=True)."
        )
    return offsets.astype(np.int64)


def _jagged(tensor: Any) -> pa.Array:
    if has_ragged_rows(tensor) and tensor.is_contiguous():
        bounds = _numbers(tensor.offsets())
        values = tensor_to_numpy(tensor.values()[bounds[0] : bounds[-1]])
        return list_array(bounds - bounds[0], _lists(values))
    return pa.concat_arrays([_lists(tensor_to_numpy(row)[None]) for row in tensor.unbind()])
