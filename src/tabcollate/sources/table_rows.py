"""Row dicts that remember the table that they came from.

Python's values lose part of an Arrow type, such as a time's unit, and are slow to make and to read.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, NoReturn, Protocol, TypeAlias

import numpy as np
import pyarrow as pa

from tabcollate.core.containers import ATOMS
from tabcollate.errors import CollateKeyError
from tabcollate.kernels.contract import Array
from tabcollate.sources.column import ARROW
from tabcollate.sources.export import to_list
from tabcollate.sources.metadata import index_columns, naming_index

Columns: TypeAlias = pa.Table | dict[Any, Any]
# What Arrow raises for a value of another type, and what an unknown object's `==` may.
_MISFITS = (pa.ArrowException, TypeError, ValueError, OverflowError, RuntimeError)
_UNREAD = object()


class IndexedColumns(dict[Any, Any]):
    """Columns that no table can hold, some of which were a frame's index."""

    stored_index: tuple[Hashable, ...] = ()


class Origin(Protocol):
    """The table behind rows."""

    names: tuple[Hashable, ...]  # the keys of its rows
    stored_index: tuple[Hashable, ...]  # its other columns

    def take(self, rows: Array) -> Columns: ...

    def take_columns(self, rows: Array) -> dict[Any, Any]: ...


class TableRow(dict[Any, Any]):
    """A dict that makes its values when any is asked for. Its copies and pickles are plain."""

    __slots__ = ("_origin", "_pending", "_place")
    _origin: Origin
    _place: int
    _pending: _Cells | None  # None once it has its values

    def __iter__(self) -> Any:
        return super().__iter__()  # being overridden, it makes dict(self) use __getitem__

    def __getitem__(self, name: Hashable) -> Any:
        if self._pending is not None:
            self.read()
        return dict.__getitem__(self, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def read(self) -> TableRow:
        if (cells := self._pending) is not None:
            dict.update(self, zip(self._origin.names, cells.rows[self._place], strict=True))
            self._pending = None
        return self


def _reading_first(name: str) -> Callable[..., Any]:
    def method(*args: Any, **kwargs: Any) -> Any:
        for each in args[:2]:  # dict's own methods would see the placeholders of either
            if type(each) is TableRow:
                each.read()
        return getattr(dict, name)(*args, **kwargs)

    return method


for _name in (
    *("__setitem__", "__delitem__", "__eq__", "__ne__", "__repr__", "__or__", "__ror__", "__ior__"),
    *("clear", "copy", "get", "items", "pop", "popitem", "setdefault", "update", "values"),
):
    setattr(TableRow, _name, _reading_first(_name))


class _Cells:
    """The Python values of one batch's rows, made together since that is far quicker."""

    def __init__(self, origin: Origin, places: Array) -> None:
        self._origin, self._places = origin, places

    @cached_property
    def rows(self) -> dict[int, list[Any]]:
        columns = self._origin.take_columns(self._places)
        cells = [to_list(columns[name]) for name in self._origin.names]
        return {place: row for place, *row in zip(self._places.tolist(), *cells, strict=True)}


def unread_rows(origin: Origin, places: Array) -> list[TableRow]:
    """Rows that make their Python values only if something other than a collator reads them."""
    keys, cells, seen = dict.fromkeys(origin.names, _UNREAD), _Cells(origin, places), set()
    rows = []
    for place in places.tolist():
        row = TableRow(keys)
        row._origin, row._place = origin, place
        # A row that comes twice must not share its lists.
        row._pending = _Cells(origin, np.array([place])) if place in seen else cells
        seen.add(place)
        rows.append(row)
    return rows


def columns_behind(rows: Sequence[Any]) -> Columns | None:
    """The same rows as columns, in their first types. None for rows of any other origin."""
    if not rows or type(rows[0]) is not TableRow or set(map(type, rows)) != {TableRow}:
        return None
    origins = list(dict.fromkeys(row._origin for row in rows))
    if len(origins) == 1 and all(row._pending for row in rows):
        return origins[0].take(np.array([row._place for row in rows]))
    return _as_they_are_now(rows, origins)


def _as_they_are_now(rows: Sequence[TableRow], origins: list[Origin]) -> Columns:
    """Rows from several tables, or whose values the user may have changed."""
    groups = [[i for i, row in enumerate(rows) if row._origin is each] for each in origins]
    parts = [
        origin.take_columns(np.array([rows[i]._place for i in group]))
        for origin, group in zip(origins, groups, strict=True)
    ]
    order = np.argsort(np.concatenate(groups))
    columns: dict[Any, Any] = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        try:
            cells = [row[name] for row in rows]
        except KeyError:
            lacking = next(i for i, row in enumerate(rows) if name not in row)
            columns[name] = _Incomplete(name, lacking, len(rows))
        else:
            columns[name] = _typed(cells, [part.get(name) for part in parts], order)
    index = [
        name
        for name in origins[0].stored_index
        if name not in columns and all(name in part for part in parts)
    ]
    for name in index:
        cells = [cell for part in parts for cell in to_list(part[name])]
        columns[name] = _typed([cells[i] for i in order], [part[name] for part in parts], order)
    schema = getattr(origins[0].take(np.empty(0, np.int64)), "schema", None)
    return columns_like(schema, columns, index)


def columns_like(
    schema: pa.Schema | None, columns: dict[Any, Any], index: Sequence[Hashable]
) -> Columns:
    """A table, unless Arrow can't hold some column or name. `index` were a frame's index."""
    if all(isinstance(k, str) and isinstance(v, ARROW) for k, v in columns.items()):
        table = table_like(schema, columns)
        if index_columns(table.schema) == list(index):
            return table
        return table.replace_schema_metadata(naming_index(index))
    if not index:
        return columns
    indexed = IndexedColumns(columns)
    indexed.stored_index = tuple(index)
    return indexed


def table_like(schema: pa.Schema | None, columns: dict[str, Any]) -> pa.Table:
    """A table of the columns, with the metadata that the schema has for it and its fields."""
    if schema is None:
        return pa.table(columns)
    known = {field.name: field.metadata for field in schema}
    fields = [pa.field(k, column.type, metadata=known.get(k)) for k, column in columns.items()]
    return pa.Table.from_arrays(list(columns.values()), schema=pa.schema(fields, schema.metadata))


def _typed(cells: list[Any], parts: list[Any], order: Array) -> Any:
    """The cells in the type of the parts that they came from, if that holds them exactly."""
    kinds = [getattr(part, "type", None) for part in parts]
    if kinds[0] is None or kinds.count(kinds[0]) < len(kinds):
        return cells
    with contextlib.suppress(*_MISFITS):
        chunks = [chunk for part in parts for chunk in getattr(part, "chunks", [part])]
        column = chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
        column = column if len(parts) == 1 else column.take(order)
        if _same(cells, to_list(column)):
            return column
        # Otherwise one changed cell would change the unit of the others.
        if not isinstance(column.type, pa.BaseExtensionType):
            column = pa.array(cells, column.type)
            if _same(cells, to_list(column)):
                return column
    return cells


def _same(one: Any, other: Any) -> bool:
    """Equal in type too, at every depth. NaN equals NaN."""
    if type(one) is not type(other):
        return False
    if isinstance(one, dict):
        return _same(list(one.items()), list(other.items()))
    if isinstance(one, list | tuple):
        kinds = list(map(type, one))
        if kinds != list(map(type, other)):
            return False
        return (ATOMS.issuperset(kinds) and one == other) or all(map(_same, one, other))
    return not hasattr(one, "shape") and bool(one == other or (one != one and other != other))


class _Incomplete(Sequence[Any]):
    """A column that some row lacks. That is an error only if the column is read."""

    def __init__(self, name: Hashable, row: int, count: int) -> None:
        self._name, self._row, self._count = name, row, count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> NoReturn:
        raise CollateKeyError(
            "the row lacks this key, which other rows have. Give it the value None.",
            column=self._name,
            row=self._row,
        )
