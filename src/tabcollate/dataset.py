"""A map-style dataset that hands the collator Arrow rows."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from torch.utils.data import Dataset

from tabcollate.engine.names import check_lengths
from tabcollate.errors import in_column
from tabcollate.sources.batch import as_batch
from tabcollate.sources.buffers import ENCODED_TYPES, chunks_of, decoded, without_views
from tabcollate.sources.column import as_column
from tabcollate.sources.export import object_array, to_list, to_numpy
from tabcollate.sources.to_arrow import to_arrow

_LARGE = {pa.string().id: pa.large_string(), pa.binary().id: pa.large_binary()}


class TableDataset(Dataset[dict[str, Any]]):
    """The rows of a frame, a table or any other batch, for a `DataLoader`.

    A batch is fetched as one Arrow table, so the collator keeps its fast path. If Arrow can't
    hold some column or name, it is a dict of columns instead.
    """

    def __init__(self, data: Any) -> None:
        batch = as_batch(data)
        check_lengths(batch)
        self._columns: dict[Any, Any] = {}
        for index, name in enumerate(batch.names):
            with in_column(name):
                self._columns[name] = _takeable(as_column(batch.value(index)))
        self._rows = len(next(iter(self._columns.values()), ()))
        in_arrow = all(
            isinstance(k, str) and not isinstance(v, np.ndarray) for k, v in self._columns.items()
        )
        self._table = pa.table(self._columns) if in_arrow else None
        if in_arrow:
            self._columns = {}  # so that a worker is sent the data once

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, index: int) -> dict[str, Any]:
        batch = as_batch(self.__getitems__([operator.index(index)]))
        cells = [to_list(batch.value(place))[0] for place in range(len(batch.names))]
        return dict(zip(batch.names, cells, strict=True))  # type: ignore[arg-type]

    def __getitems__(self, indices: Sequence[int]) -> Any:
        rows = np.array(indices, np.int64)
        outside = (rows < -self._rows) | (rows >= self._rows)
        if outside.any():
            raise IndexError(f"index {rows[outside][0]} is out of range for {self._rows} rows")
        rows[rows < 0] += self._rows
        if self._table is not None:
            return self._table.take(rows)
        return {
            name: column[rows] if isinstance(column, np.ndarray) else column.take(rows)
            for name, column in self._columns.items()
        }


def _takeable(column: Any) -> Any:
    """One array of a type that `take` supports. On chunks, it would join them for every batch."""
    arrow = to_arrow(column)
    if arrow is None:
        return column if isinstance(column, np.ndarray) else object_array(to_list(column))
    try:
        joined = _joined(arrow)
        joined.take(np.arange(min(len(joined), 1)))
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return to_numpy(arrow)  # rare nested types, or over 2 GiB of them
    return joined


def _joined(column: Any) -> Any:
    chunks = chunks_of(column)
    if type(column.type) in ENCODED_TYPES:
        chunks = list(map(decoded, chunks))
    chunks = list(map(without_views, chunks))
    if len(chunks) == 1:
        return chunks[0]
    large = _LARGE.get(chunks[0].type.id)
    if large is not None and sum(chunk.nbytes for chunk in chunks) >= 2**31 - 1:
        chunks = [chunk.cast(large) for chunk in chunks]
    return pa.concat_arrays(chunks)
