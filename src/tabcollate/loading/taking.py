"""Takes rows of a table, in the two cases where Arrow's own `take` is slow."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from tabcollate.core.ragged import offsets_of
from tabcollate.core.reshape import gather
from tabcollate.kernels.contract import Array
from tabcollate.sources.buffers import (
    ENCODED_TYPES,
    NUMBER_DTYPES,
    can_join,
    chunks_of,
    concat,
    decoded,
    fixed_width,
    without_views,
)
from tabcollate.sources.table_rows import table_like

_LARGE = {pa.string().id: pa.large_string(), pa.binary().id: pa.large_binary()}
_SLICES_PER_TAKE = 12  # that cost about as much
_LONG = 128  # items a row, on average
_MANY = 16  # rows; for fewer, Arrow's lower fixed cost wins


def row_taker(table: pa.Table) -> Callable[[Array], pa.Table]:
    """A function from row numbers to those rows. Unless it is mapped, the table has one chunk."""
    if is_mapped(table):
        return _Chunks(table).take
    long = {place for place, column in enumerate(table.columns) if _has_long_lists(column)}
    return partial(_take_with_long_lists, table, long) if long else table.take


def is_mapped(table: pa.Table) -> bool:
    """Whether some column has several chunks in read-only memory, as that of a mapped file is."""
    return any(
        buffer is not None and buffer.size and not buffer.is_mutable
        for column in table.columns
        if column.num_chunks > 1
        for buffer in column.chunk(0).buffers()
    )


def one_array(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, without the encodings and views that `take` is slow on or lacks."""
    chunks = chunks_of(column)
    if type(column.type) in ENCODED_TYPES:
        chunks = list(map(decoded, chunks))
    chunks = list(map(without_views, chunks))
    if len(chunks) == 1:
        return chunks[0]
    large = _LARGE.get(chunks[0].type.id)
    if large is not None and sum(chunk.nbytes for chunk in chunks) >= 2**31 - 1:
        chunks = [chunk.cast(large) for chunk in chunks]
    return concat(chunks)


class _Chunks:
    """Reads the chunks where they lie. Arrow would first join them all."""

    def __init__(self, table: pa.Table) -> None:
        self._schema = table.schema
        self._batches = [batch for batch in table.to_batches() if len(batch)]
        self._starts = offsets_of([len(batch) for batch in self._batches])
        self._can_join = all(map(can_join, table.schema.types))
        self._is_plain = self._can_join and all(
            one_array(column.chunk(0)[:0]).type == column.type
            for column in table.columns
            if column.num_chunks
        )

    def take(self, rows: Array) -> pa.Table:
        chunks = np.searchsorted(self._starts, rows, side="right") - 1
        places = rows - self._starts[chunks]
        # Rows that follow one another in a chunk are one slice.
        firsts = np.flatnonzero((np.diff(rows, prepend=-2) != 1) | (places == 0))
        touched = np.unique(chunks)
        if self._is_plain and len(firsts) > _SLICES_PER_TAKE * len(touched):
            with contextlib.suppress(pa.ArrowNotImplementedError):
                parts = [self._batches[i].take(places[chunks == i]) for i in touched.tolist()]
                return self._table(parts).take(np.argsort(np.argsort(chunks, kind="stable")))
        sizes = np.diff(firsts, append=len(rows))
        runs = zip(chunks[firsts].tolist(), places[firsts].tolist(), sizes.tolist(), strict=True)
        return self._table([self._batches[i].slice(start, size) for i, start, size in runs])

    def _table(self, parts: list[pa.RecordBatch]) -> pa.Table:
        table = pa.Table.from_batches(parts, self._schema)
        # Some dictionaries can't be merged. They are decoded one by one below.
        with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            table = table.combine_chunks() if self._can_join else table
        if self._is_plain:
            return table
        columns = zip(table.column_names, map(one_array, table.columns), strict=True)
        return table_like(self._schema, dict(columns))


def _take_with_long_lists(table: pa.Table, long: set[int], rows: Array) -> pa.Table:
    """Copies the `long` columns a row at a time. Arrow would go item by item."""
    if len(rows) < _MANY:
        return table.take(rows)
    places = pa.array(rows)
    columns = [
        _take_lists(column.chunk(0), rows) if i in long else column.take(places)
        for i, column in enumerate(table.columns)
    ]
    return pa.Table.from_arrays(columns, schema=table.schema)


def _has_long_lists(column: pa.ChunkedArray) -> bool:
    if type(column.type) not in (pa.ListType, pa.LargeListType) or column.num_chunks != 1:
        return False
    lists = column.chunk(0)
    if lists.type.value_type.id not in NUMBER_DTYPES or lists.null_count or not len(lists):
        return False
    count = lists.offsets[-1].as_py() - lists.offsets[0].as_py()
    return bool(count >= _LONG * len(lists)) and not lists.values.null_count


def _take_lists(lists: pa.Array, rows: Array) -> pa.Array:
    bounds = lists.offsets.to_numpy()
    starts = bounds[rows].astype(np.int64)
    offsets = offsets_of(bounds[rows + 1] - starts)
    if offsets[-1] > np.iinfo(bounds.dtype).max:
        return lists.take(rows)  # which says what is wrong
    kind = lists.type.value_type
    values = gather(fixed_width(lists.values, NUMBER_DTYPES[kind.id]), starts, offsets)
    items = pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])
    parts = [None, pa.py_buffer(offsets.astype(bounds.dtype))]
    return pa.Array.from_buffers(lists.type, len(rows), parts, children=[items])
