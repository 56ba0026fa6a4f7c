"""A column as a list or a NumPy array, with its values unchanged."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate.errors import CollateError
from tabcollate.kernels.contract import Array
from tabcollate.sources import buffers, extensions
from tabcollate.sources.column import ARROW, Column, SingleValue, as_column


def to_list(column: Column) -> list[Any]:
    if isinstance(column, SingleValue):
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


def _arrow_to_list(array: pa.Array) -> list[Any]:
    name = getattr(array.type, "extension_name", None)
    if name in extensions.TENSORS:
        return [None if cell is None else cell.tolist() for cell in _tensor_cells(array)]
    try:
        if name == extensions.PICKLED:
            return extensions.pickled_objects(array)
        return list(buffers.validated(array).to_pylist())
    except (UnicodeDecodeError, OverflowError) as error:
        raise CollateError(
            f"a cell has no Python value: {error}. Fix or Drop() the column."
        ) from error


def _tensor_cells(array: pa.Array) -> list[Any]:
    items, shapes, present = extensions.tensor_parts(array)
    flat, stop, cells = to_numpy(items), 0, []
    for shape, there in zip(shapes, present, strict=True):
        start, stop = stop, stop + there * shape.prod()
        cells.append(flat[start:stop].reshape(shape) if there else None)
    return cells


def object_array(cells: list[Any]) -> Array:
    return np.fromiter(cells, object, len(cells))


def to_numpy(column: pa.Array | pa.ChunkedArray) -> Array:
    """An Arrow column as in Ray's NumPy format, but integers and times stay exact."""
    kind = column.type
    name = getattr(kind, "extension_name", None)
    chunks = buffers.chunks_of(column)
    if name in extensions.TENSORS:
        cells = [cell for chunk in chunks for cell in _tensor_cells(chunk)]
        shapes = {None if cell is None else cell.shape for cell in cells}
        return np.stack(cells) if len(shapes) == 1 and None not in shapes else object_array(cells)
    if name in (extensions.PICKLED, "arrow.bool8"):
        return object_array(to_list(column))
    if name == buffers.BFLOAT16:
        return to_numpy(pa.chunked_array([buffers.from_bfloat16(c.storage) for c in chunks]))
    if name is not None:
        return to_numpy(pa.chunked_array([chunk.storage for chunk in chunks]))
    if type(kind) in buffers.ENCODED_TYPES:
        return to_numpy(pa.chunked_array(list(map(buffers.decoded, chunks))))
    if type(kind) is pa.StructType or type(kind) in buffers.LIST_TYPES:
        return object_array([cell for chunk in chunks for cell in _nested_cells(chunk)])
    if pa.types.is_time(kind):  # as Python's times, they would all count microseconds
        return to_numpy(
            column.cast(f"int{kind.bit_width}").cast("int64").cast(pa.duration(kind.unit))
        )
    if pa.types.is_integer(kind) and column.null_count:  # Arrow would make them floats
        if any(abs(limit or 0) > 2**24 for limit in pc.min_max(column).as_py().values()):
            return object_array(to_list(column))
    elif not pa.types.is_primitive(kind):
        return object_array(to_list(column))
    array: Array = column.to_numpy(zero_copy_only=False)
    return array if array.flags.writeable else array.copy()


def _nested_cells(array: pa.Array) -> list[Any]:
    """An array for each list, and a dict for each struct."""
    if type(array.type) is pa.StructType:
        fields = {name: to_numpy(each) for name, each in buffers.struct_fields(array).items()}
        cells: list[Any] = [
            {name: field[row] for name, field in fields.items()} for row in range(len(array))
        ]
    else:
        offsets, items = buffers.list_parts(array)
        if type(array.type) is pa.MapType:
            items = pa.StructArray.from_arrays(items.flatten(), ["key", "value"])
        flat = to_numpy(items)
        cells = [flat[start:stop] for start, stop in pairwise(offsets.tolist())]
    if (nulls := buffers.nulls(array)) is not None:
        for row in np.flatnonzero(nulls):
            cells[row] = None
    return cells
