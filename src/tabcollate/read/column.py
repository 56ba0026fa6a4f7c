"""Turns whatever holds a column into one of the few containers that the readers know."""

from __future__ import annotations

import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import torch

from tabcollate.errors import CollateError, CollateTypeError, quote
from tabcollate.ragged import Ragged

# An Arrow array (chunked or not), a NumPy array, a list, a Whole, or a mapping of columns.
Column: TypeAlias = Any
ARROW = (pa.ChunkedArray, pa.Array)
TEXT = (str, bytes, bytearray, memoryview)
_READY = (pa.ChunkedArray, np.ndarray, list, pa.Array)


@dataclass(slots=True)
class Whole:
    """One value given as a column: a bare scalar, or text that spells the whole column."""

    value: Any

    def rows(self, cell: Ragged) -> Ragged:
        if cell.rank == 0:
            raise CollateError(
                f"expected a column but found {quote(self.value)}. Put it in a list."
            )
        return cell.items()


def package_of(value: Any) -> str:
    """Lets us know a library's objects without importing it."""
    return str(type(value).__module__).partition(".")[0]


def as_column(value: Any) -> Column:
    if isinstance(value, _READY):
        return Whole(value) if isinstance(value, np.ndarray) and value.ndim == 0 else value
    if isinstance(value, Whole | Mapping):
        return value
    if isinstance(value, torch.Tensor):
        return list(value.unbind()) if value.is_nested else as_column(tensor_to_numpy(value))
    if isinstance(value, (*TEXT, np.generic)):
        return Whole(value)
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
    return Whole(value)


def _from_library(value: Any) -> Column:
    if hasattr(value, "iloc") and value.ndim == 2:
        return value.to_numpy()
    if hasattr(value, "iloc") or (package_of(value) == "pandas" and hasattr(value, "array")):
        value = value.array
    if package_of(value) == "pandas":
        return from_pandas(value)
    if package_of(value) == "polars" and hasattr(value, "dtype"):
        # Arrow has no type for these, and polars would export objects as their addresses.
        return (
            value.to_list()
            if "Object" in str(value.dtype) or "Int128" in str(value.dtype)
            else value.to_arrow()
        )
    if hasattr(value, "__arrow_c_stream__"):
        return pa.chunked_array(value)
    return as_column(np.asarray(value))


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


def tensor_to_numpy(tensor: torch.Tensor) -> np.ndarray[Any, Any]:
    if tensor.is_meta:
        raise CollateError("a tensor on the meta device has no values. Pass real data.")
    if tensor.layout is not torch.strided:
        tensor = tensor.to_dense()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.is_floating_point() and tensor.element_size() < 4 and tensor.dtype != torch.float16:
        tensor = tensor.float()  # NumPy lacks these dtypes
    return tensor.numpy(force=True)
