"""Turns whatever holds a column into one of the few containers that the sources know."""

from __future__ import annotations

import array
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import torch

from tabcollate.errors import CollateError, CollateTypeError
from tabcollate.kernels.contract import Array

ARROW = (pa.ChunkedArray, pa.Array)
TEXT = (str, bytes, bytearray, memoryview)
_READY = (pa.ChunkedArray, np.ndarray, list, pa.Array)


@dataclass(slots=True)
class SingleValue:
    """One value given as a column: a bare scalar, or text that spells the whole column."""

    value: Any


Series: TypeAlias = pa.Array | pa.ChunkedArray | Array | list[Any]  # has rows by position
Column: TypeAlias = Series | SingleValue | Mapping[Any, Any]  # a mapping has a column per field


def package_of(value: object) -> str:
    """Lets us know a library's objects without importing it."""
    return str(type(value).__module__).partition(".")[0]


def as_column(value: Any) -> Column:
    if isinstance(value, _READY):
        return SingleValue(value) if isinstance(value, np.ndarray) and value.ndim == 0 else value
    if isinstance(value, SingleValue | Mapping):
        return value
    if isinstance(value, torch.Tensor):
        return list(value.unbind()) if value.is_nested else as_column(tensor_to_numpy(value))
    if isinstance(value, (*TEXT, np.generic)):
        return SingleValue(value)
    if isinstance(value, array.array):
        return np.array(value)
    if isinstance(value, Sequence):
        return list(value)
    if hasattr(value, "__arrow_c_stream__") or hasattr(value, "__array__"):
        return _from_library(value)
    if isinstance(value, Iterable):
        raise CollateTypeError(
            f"expected a column but found a {type(value).__name__}, which has no rows by position. "
            "Pass a list or an array."
        )
    return SingleValue(value)


def for_kernels(value: Any) -> object:
    """In a container that the machine reads, if it has one. Errors are left for the reading."""
    try:
        column = as_column(value)
    except CollateError:
        return None
    return pa.chunked_array([column]) if isinstance(column, pa.Array) else column


def _from_library(value: Any) -> Column:
    if hasattr(value, "iloc") and value.ndim == 2:
        # A common dtype would take ids through floats.
        kinds = {getattr(dtype, "kind", "O") for dtype in value.dtypes}
        is_mixed = len(kinds) > 1 and not kinds.isdisjoint("iu")
        return (value.astype(object) if is_mixed else value).to_numpy()
    if hasattr(value, "iloc") or (package_of(value) == "pandas" and hasattr(value, "array")):
        value = value.array
    if package_of(value) == "pandas":
        return from_pandas(value)
    if package_of(value) == "polars" and hasattr(value, "to_frame"):
        frame = without_enums(value.to_frame())
        if has_arrow_types(frame):
            return frame.to_series().to_arrow()
        if hasattr(value.dtype, "fields"):  # so that the other fields keep their types
            return {field.name: field for field in value.struct.unnest()}
        return value.to_list()
    if hasattr(value, "__arrow_c_stream__"):
        return pa.chunked_array(value)
    return as_column(np.asarray(value))


def has_arrow_types(frame: Any) -> bool:
    """Arrow lacks two of polars' types, and polars would export objects as their addresses."""
    dtypes = list(set(frame.dtypes))
    for dtype in dtypes:
        dtypes += [field.dtype for field in getattr(dtype, "fields", ())]
        dtypes += [dtype.inner] if hasattr(dtype, "inner") else []
    return {dtype.base_type().__name__ for dtype in dtypes}.isdisjoint(
        ["Object", "Int128", "UInt128"]
    )


def without_enums(frame: Any) -> Any:
    """A polars frame with its enums as text. Even naming an enum's type copies all its labels."""
    names = getattr(getattr(frame, "_df", None), "dtype_strings", None)
    if names is not None and "enum" not in "".join(names()):
        return frame  # a query costs more than collating a short column
    pl = sys.modules["polars"]
    casts = [pl.col(pl.Enum).cast(pl.String)]
    if hasattr(pl.selectors, "enum"):
        casts.append(pl.selectors.list(pl.selectors.enum()).cast(pl.List(pl.String)))
    return frame.with_columns(casts)


def from_pandas(values: Any) -> Column:
    """From the array behind a pandas column."""
    if isinstance(values, np.ndarray):
        return values
    if isinstance(values.dtype, np.dtype) or package_of(values) != "pandas":
        return np.asarray(values)
    if type(values).__name__ in ("NumpyExtensionArray", "StringArray", "SparseArray"):
        sparse_integers = getattr(values.dtype, "subtype", np.dtype(object)).kind in "iu"
        return np.asarray(values, dtype=object if sparse_integers else None)  # NaN may fill them
    try:
        return pa.array(values)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):  # mixed categories, say
        return np.asarray(values, dtype=object)


def tensor_to_numpy(tensor: torch.Tensor) -> Array:
    if tensor.is_meta:
        raise CollateError("a tensor on the meta device has no values. Pass real data.")
    if tensor.layout is not torch.strided:
        tensor = tensor.to_dense()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.is_floating_point() and tensor.element_size() < 4 and tensor.dtype != torch.float16:
        tensor = tensor.float()  # NumPy lacks these dtypes
    return tensor.numpy(force=True)
