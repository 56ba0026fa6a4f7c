"""Splits a column of structs, maps or dicts, also inside lists, into one column per field."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate import kernels
from tabcollate.core.faults import too_deep
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import MAX_DEPTH
from tabcollate.sources import buffers, extensions
from tabcollate.sources.column import ARROW, Column, SingleValue
from tabcollate.sources.kinds import Kind, as_builtin, cell_is_nested_subsequence, kind_of


def field_name(parent: Hashable, child: Hashable) -> str:
    name = f"{parent}.{child}"
    if name.count(".") > 4 * MAX_DEPTH:  # a dict that holds itself
        raise CollateError("fields are nested too deep. Flatten them, or Drop() the column.")
    return name


def parents_of(name: Hashable) -> list[str]:
    """The names that this one could be a field of."""
    return [name[:i] for i, mark in enumerate(name) if mark == "."] if isinstance(name, str) else []


def split_fields(column: Column) -> dict[Any, Column]:
    """The columns of the outermost fields. Empty if there are none."""
    if isinstance(column, Mapping):
        return dict(column)
    if isinstance(column, ARROW):
        chunks = buffers.chunks_of(column)
        if getattr(column.type, "extension_name", None) == extensions.PICKLED:
            return split_fields([c for chunk in chunks for c in extensions.pickled_objects(chunk)])
        first, *others = parts = list(map(_split_arrow, chunks))
        return {n: pa.chunked_array([p[n] for p in parts]) for n in first} if others else first
    if isinstance(column, np.ndarray) and column.dtype.names:
        return {name: column[name] for name in column.dtype.names}
    if isinstance(column, SingleValue) or (
        isinstance(column, np.ndarray) and column.dtype != object
    ):
        return {}
    if split := kernels.split_rows(list(column)):
        return dict(zip(*split, strict=True))
    names: dict[Hashable, None] = {}
    for row, cell in enumerate(column):
        _collect_names(cell, names, row, 0)
    return {name: [_pick(cell, name, row) for row, cell in enumerate(column)] for name in names}


def _split_arrow(array: pa.Array) -> dict[str, pa.Array]:
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return {} if kind.extension_name in extensions.TENSORS else _split_arrow(array.storage)
    if type(kind) in buffers.ENCODED_TYPES:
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


def _collect_names(cell: Any, names: dict[Hashable, None], row: int, depth: int) -> None:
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


def _pick(cell: Any, name: Hashable, row: int) -> Any:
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
        f"expected a dict, as other rows hold, but found {quote(cell)}. Fix the cell.", row=row
    )
