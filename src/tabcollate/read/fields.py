"""Splits a column of structs, maps or dicts, also inside lists, into one column per field."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import MAX_DEPTH
from tabcollate.read import buffers, tensors
from tabcollate.read.column import ARROW, Column
from tabcollate.read.faults import too_deep
from tabcollate.read.python import Kind, as_builtin, cell_is_nested_subsequence, kind_of


def split_fields(column: Column) -> dict[Any, Column]:
    """The columns of the outermost fields. Empty if there are none."""
    if isinstance(column, Mapping):
        return dict(column)
    if isinstance(column, ARROW):
        if getattr(column.type, "extension_name", None) == tensors.PICKLED:
            chunks = map(tensors.pickled_objects, buffers.chunks_of(column))
            return split_fields([cell for chunk in chunks for cell in chunk])
        parts = list(map(_split_arrow, buffers.chunks_of(column)))
        return {name: pa.chunked_array([part[name] for part in parts]) for name in parts[0]}
    if isinstance(column, np.ndarray) and column.dtype.names:
        return {name: column[name] for name in column.dtype.names}
    if not isinstance(column, list) and getattr(column, "dtype", None) != np.dtype(object):
        return {}
    names: dict[Any, None] = {}
    for row, cell in enumerate(column):
        _collect_names(cell, names, row, 0)
    return {name: [_pick(cell, name, row) for row, cell in enumerate(column)] for name in names}


def _split_arrow(array: Any) -> dict[Any, Any]:
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return {} if kind.extension_name in tensors.NAMES else _split_arrow(array.storage)
    if type(kind) in (pa.DictionaryType, pa.RunEndEncodedType):
        entries, places = buffers.encoded_parts(array)
        fields = _split_arrow(entries).items()
        return {name: pa.DictionaryArray.from_arrays(places, field) for name, field in fields}
    if type(kind) is pa.StructType:
        return buffers.struct_fields(array)
    if type(kind) not in buffers.LIST_TYPES:
        return {}
    offsets, items = buffers.list_parts(array)
    is_map = type(kind) is pa.MapType
    inner = (
        dict(zip(("key", "value"), items.flatten(), strict=True)) if is_map else _split_arrow(items)
    )
    null = array.is_null() if array.null_count else None
    return {
        name: pa.LargeListArray.from_arrays(offsets, field, mask=null)
        for name, field in inner.items()
    }


def _members(cell: Any) -> Any:
    return as_builtin(cell) if kind_of(type(cell)) is Kind.FOREIGN else cell


def _collect_names(cell: Any, names: dict[Any, None], row: int, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise too_deep(row)
    cell = _members(cell)
    if isinstance(cell, Mapping):
        names.update(dict.fromkeys(cell))
    elif record := getattr(getattr(cell, "dtype", None), "names", None):
        names.update(dict.fromkeys(record))
    elif cell_is_nested_subsequence(cell):
        for item in cell:
            _collect_names(item, names, row, depth + 1)


def _pick(cell: Any, name: Any, row: int) -> Any:
    cell = _members(cell)
    if isinstance(cell, Mapping):
        return cell.get(name)
    if record := getattr(getattr(cell, "dtype", None), "names", None):
        return cell[name] if name in record else None
    if cell_is_nested_subsequence(cell):
        return [_pick(item, name, row) for item in cell]
    if kind_of(type(cell)) in (Kind.NONE, Kind.ABSENT) or cell != cell:
        return None
    raise CollateError(
        f"expected a dict, as other rows hold, but found {quote(cell)}. Mend the cell.", row=row
    )
