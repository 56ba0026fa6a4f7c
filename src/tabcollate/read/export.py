"""A column in another container, with its values unchanged."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from tabcollate.errors import CollateError
from tabcollate.kernels.contract import MAX_DEPTH, Array
from tabcollate.read import buffers, tensors
from tabcollate.read.column import ARROW, Column, Whole, as_column

_PLAIN_TYPES = frozenset([type(None), bool, int, float, str, bytes])


def to_list(column: Column) -> list[Any]:
    if isinstance(column, Whole):
        raise CollateError("expected a column but found one value. Put it in a list.")
    if isinstance(column, Mapping):
        fields = [to_list(as_column(field)) for field in column.values()]
        return [dict(zip(column, row, strict=True)) for row in zip(*fields, strict=True)]
    if isinstance(column, ARROW):
        return [cell for chunk in buffers.chunks_of(column) for cell in _arrow_to_list(chunk)]
    # NumPy's tolist() turns nanosecond times into integers.
    if isinstance(column, np.ndarray) and not column.dtype.str.endswith("[ns]"):
        return list(column.tolist())
    return list(column.copy())


def _arrow_to_list(array: Any) -> list[Any]:
    name = getattr(array.type, "extension_name", None)
    if name in tensors.NAMES:
        return [None if cell is None else cell.tolist() for cell in _tensor_cells(array)]
    try:
        if name == tensors.PICKLED:
            return tensors.pickled_objects(array)
        return list(buffers.validated(array).to_pylist())
    except (UnicodeDecodeError, OverflowError) as error:
        raise CollateError(
            f"a cell has no Python value: {error}. Mend or Drop() the column."
        ) from error


def _tensor_cells(array: Any) -> list[Any]:
    items, shapes, present = tensors.tensor_parts(array)
    flat, stop, cells = to_numpy(items), 0, []
    for shape, there in zip(shapes, present, strict=True):
        start, stop = stop, stop + there * shape.prod()
        cells.append(flat[start:stop].reshape(shape) if there else None)
    return cells


def object_array(cells: list[Any]) -> Array:
    return np.fromiter(cells, object, len(cells))


def to_numpy(column: Any) -> Array:
    """An Arrow column as in Ray's NumPy format, but large integers beside nulls stay exact."""
    chunks = buffers.chunks_of(column)
    name = getattr(column.type, "extension_name", None)
    if name in tensors.NAMES:
        cells = [cell for chunk in chunks for cell in _tensor_cells(chunk)]
        shapes = {None if cell is None else cell.shape for cell in cells}
        return np.stack(cells) if len(shapes) == 1 and None not in shapes else object_array(cells)
    if name is not None and name != tensors.PICKLED:
        return to_numpy(pa.chunked_array([chunk.storage for chunk in chunks]))
    if type(column.type) in (pa.DictionaryType, pa.RunEndEncodedType):
        parts = map(buffers.encoded_parts, chunks)
        return to_numpy(pa.chunked_array([entries.take(places) for entries, places in parts]))
    if name is None and all(map(_converts_whole, map(buffers.validated, chunks))):
        array = column.to_numpy(zero_copy_only=False)
        return array if array.flags.writeable else array.copy()  # type: ignore[no-any-return]
    if type(column.type) is pa.MapType:
        pairs = to_list(column)
        return object_array([row and [{"key": k, "value": v} for k, v in row] for row in pairs])
    return object_array(to_list(column))


def _converts_whole(array: Any) -> bool:
    """Arrow makes integers floats once any is null, and turns maps into lists of tuples."""
    kind = type(array.type)
    if kind in (pa.MapType, pa.ListViewType, pa.LargeListViewType, pa.DictionaryType):
        return False
    if kind in buffers.LIST_TYPES:
        return _converts_whole(array.values)
    if kind is pa.StructType:
        return False
    if not pa.types.is_integer(array.type):
        return True
    return (
        all(abs(limit or 0) <= 2**24 for limit in pc.min_max(array).as_py().values())
        or not array.null_count
    )


def to_arrow(column: Column) -> Any:
    """The column in Arrow, or None if that can't hold it as it is."""
    if isinstance(column, ARROW):
        return column
    try:
        if isinstance(column, np.ndarray) and column.dtype != object:
            return _numpy_to_arrow(column)
        if isinstance(column, Whole):
            return None
        cells = _for_arrow(to_list(column), 0)
        # Given a date first, Arrow would cut the time off a later datetime.
        if {datetime.date, datetime.datetime} <= set(map(type, cells)):
            return None
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        return None


def _for_arrow(cell: Any, depth: int) -> Any:
    """Arrow would drop masks and nanoseconds, take sets for lists, and refuse a second axis."""
    if depth > MAX_DEPTH + 1 or isinstance(cell, set | frozenset):
        raise TypeError
    if type(cell) is np.ndarray and cell.ndim == 1 and cell.dtype.kind in "iuf":
        return cell
    if isinstance(cell, np.ndarray | torch.Tensor):
        cell = cell.tolist() if cell.ndim == 0 else to_list(as_column(cell))
    if isinstance(cell, Mapping):
        return {key: _for_arrow(value, depth + 1) for key, value in cell.items()}
    if isinstance(cell, list | tuple) and not set(map(type, cell)) <= _PLAIN_TYPES:
        return [_for_arrow(item, depth + 1) for item in cell]
    return None if type(cell).__name__ == "NaTType" else getattr(cell, "asm8", cell)


def _numpy_to_arrow(column: Array) -> Any:
    flat = column.reshape(-1).astype(column.dtype.newbyteorder("="), copy=False)
    array = pa.array(flat.tolist() if flat.dtype.kind in "US" else flat)
    for size in reversed(column.shape[1:]):
        if size == 0:
            return None
        array = pa.FixedSizeListArray.from_arrays(array, size)
    return array
