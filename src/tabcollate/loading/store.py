"""Holds any batch so that any of its rows are quick to take."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.engine.names import check_lengths
from tabcollate.errors import CollateError, in_column
from tabcollate.files.libraries import is_hugging_face, refuse_splits
from tabcollate.kernels.contract import Array
from tabcollate.loading.taking import is_mapped, one_array, row_taker
from tabcollate.sources.column import Column, as_column, package_of
from tabcollate.sources.containers import FrameBatch, as_batch
from tabcollate.sources.export import object_array, to_list, to_numpy
from tabcollate.sources.table_batch import TableBatch
from tabcollate.sources.table_rows import Columns, columns_like
from tabcollate.sources.to_arrow import to_arrow


class Store:
    """The rows of `columns`, in the order of `indices` if there are any.

    `Store(store.data)` is the same again, so `data` is what to send to another process.
    """

    def __init__(self, data: Any) -> None:
        self.indices: Array | None = None
        refuse_splits(data)
        if is_hugging_face(data):
            table, self.indices = _open_hugging_face(data)
            self.columns = takeable_columns(table)
            self.data = data.with_format(None, columns=table.column_names)  # pickles as its paths
        else:
            self.data = self.columns = takeable_columns(data)
        batch = as_batch(self.columns)
        self.stored_index: tuple[Hashable, ...] = batch.stored_index
        self.names = tuple(name for name in batch.names if name not in batch.stored_index)
        self.count = batch.length(0) if batch.names else 0
        self.count = self.count if self.indices is None else len(self.indices)
        self._take = row_taker(self.columns) if isinstance(self.columns, pa.Table) else None

    def take(self, rows: Array) -> Columns:
        """A table, unless Arrow can't hold some column or name."""
        rows = rows if self.indices is None else self.indices[rows]
        if self._take is not None:
            return self._take(rows)
        columns = {
            name: column[rows] if isinstance(column, np.ndarray) else column.take(rows)
            for name, column in self.columns.items()
        }
        return columns_like(None, columns, self.stored_index)

    def take_columns(self, rows: Array) -> dict[Any, Any]:
        batch = as_batch(self.take(rows))
        return {name: batch.value(index) for index, name in enumerate(batch.names)}


def takeable_columns(data: Any) -> Columns:
    """Any batch as columns whose rows are quick to take."""
    batch = as_batch(data)
    if isinstance(batch, FrameBatch):  # whose index a routing may name
        levels = Counter(data.index.names)
        batch = batch.with_index([name for name in levels if levels[name] == 1])
    check_lengths(batch)
    table = batch.table if isinstance(batch, TableBatch) else None
    # polars' memory is read-only too, but is quicker to read once it is joined.
    if table is not None and package_of(data) != "polars" and is_mapped(table):
        return table
    columns = {}
    for index, name in enumerate(batch.names):
        with in_column(name):
            columns[name] = _takeable(as_column(batch.value(index)))
    return columns_like(None if table is None else table.schema, columns, batch.stored_index)


def _takeable(column: Column) -> pa.Array | Array:
    """One array of a type that `take` supports. On chunks, it would join them for every batch."""
    arrow = to_arrow(column)
    if arrow is None:
        return column if isinstance(column, np.ndarray) else object_array(to_list(column))
    try:
        array = one_array(arrow)
        array.take(np.arange(min(len(array), 1)))
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return to_numpy(arrow)  # rare nested types, or over 2 GiB of them
    return array


def _open_hugging_face(data: Any) -> tuple[pa.Table, Array | None]:
    """Its table, and the rows that `shuffle`, `select` or `filter` chose from that."""
    table, form = data.data.table, data.format
    if form["type"] == "custom":
        raise CollateError(
            "the dataset has a transform, which reading its table would skip. "
            "Apply it with map(), or remove it with with_format(None)."
        )
    if not form["output_all_columns"]:
        table = table.select([name for name in table.column_names if name in form["columns"]])
    chosen = data._indices
    return table, None if chosen is None else chosen.column(0).to_numpy().astype(np.int64)
