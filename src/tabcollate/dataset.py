"""A map-style dataset that hands the collator Arrow rows."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from torch.utils.data import Dataset

from tabcollate.errors import CollateError, name_column
from tabcollate.read.batch import as_batch
from tabcollate.read.buffers import chunks_of, decoded, without_views
from tabcollate.read.column import as_column
from tabcollate.read.export import object_array, to_list, to_numpy
from tabcollate.read.to_arrow import to_arrow

_LARGE = {pa.string().id: pa.large_string(), pa.binary().id: pa.large_binary()}


class TableDataset(Dataset[dict[str, Any]]):
    """The rows of a frame, a table or any other batch, for a `DataLoader`.

    A batch is fetched as one Arrow table, so the collator keeps its fast path. If Arrow can't
    hold some column or name, it is a dict of columns instead.
    """

    def __init__(self, data: Any) -> None:
        batch = as_batch(data)
        batch.check_lengths(range(len(batch.names)))
        self._columns: dict[Any, Any] = {}
        for index, name in enumerate(batch.names):
            try:
                self._columns[name] = _takeable(as_column(batch.value(index)))
            except CollateError as error:
                name_column(error, name)
                raise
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
        return {name: to_list(batch.value(place))[0] for place, name in enumerate(batch.names)}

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
    except (
        pa.ArrowNotImplementedError,
        pa.ArrowInvalid,
    ):  # rare nested types, or over 2 GiB of them
        return to_numpy(arrow)
    return joined


def _joined(column: Any) -> Any:
    chunks = chunks_of(column)
    if type(column.type) in (pa.DictionaryType, pa.RunEndEncodedType):
        chunks = list(map(decoded, chunks))
    chunks = list(map(without_views, chunks))
    if len(chunks) == 1:
        return chunks[0]
    large = _LARGE.get(chunks[0].type.id)
    if large is not None and sum(chunk.nbytes for chunk in chunks) >= 2**31 - 1:
        chunks = [chunk.cast(large) for chunk in chunks]
    return pa.concat_arrays(chunks)
