"""Takes rows from a table's chunks where they lie. Arrow's own `take` would first join them all."""

from __future__ import annotations

import contextlib

import numpy as np
import pyarrow as pa

from tabcollate.core.ragged import offsets_of
from tabcollate.kernels.contract import Array
from tabcollate.sources.buffers import (
    ENCODED_TYPES,
    can_join,
    chunks_of,
    concat,
    decoded,
    without_views,
)
from tabcollate.sources.table_rows import table_like

_LARGE = {pa.string().id: pa.large_string(), pa.binary().id: pa.large_binary()}
_SLICES_PER_TAKE = 12  # that cost about as much


def is_mapped(table: pa.Table) -> bool:
    """Whether some column has several chunks in read-only memory, as that of a mapped file is."""
    return any(
        buffer is not None and buffer.size and not buffer.is_mutable
        for column in table.columns
        if column.num_chunks > 1
        for buffer in column.chunk(0).buffers()
    )


def joined(column: pa.Array | pa.ChunkedArray) -> pa.Array:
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


class Chunks:
    def __init__(self, table: pa.Table) -> None:
        self._schema = table.schema
        self._batches = [batch for batch in table.to_batches() if len(batch)]
        self._starts = offsets_of([len(batch) for batch in self._batches])
        self._can_join = all(map(can_join, table.schema.types))
        self._is_plain = self._can_join and all(
            joined(column.chunk(0)[:0]).type == column.type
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
        columns = zip(table.column_names, map(joined, table.columns), strict=True)
        return table_like(self._schema, dict(columns))
