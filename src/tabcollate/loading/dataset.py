"""A map-style dataset that hands the collator Arrow rows."""

from __future__ import annotations

import operator
import sys
from collections.abc import Sequence
from types import FrameType
from typing import Any

import numpy as np
from torch.utils.data import Dataset, StackDataset, Subset, default_collate

from tabcollate.compat.migrations import dataset_state
from tabcollate.errors import CollateTypeError
from tabcollate.loading.store import Store
from tabcollate.sources.containers import as_batch
from tabcollate.sources.export import to_list
from tabcollate.sources.table_rows import table_row, unread_rows


class TableDataset(Dataset[dict[str, Any]]):
    """The rows of a frame, a table, a Hugging Face dataset or any other batch, for a `DataLoader`.

    A batch is fetched as one Arrow table, so the collator keeps its fast path. If Arrow can't
    hold some column or name, it is a dict of columns instead.

    Args:
        data: The rows. The chunks of a memory-mapped table are read where they lie.
        rows: Whether a batch is a list of row dicts, as `StackDataset`, `default_collate` and
            Hugging Face's `Trainer` need. The collator still reads it from the table.

    Examples:
        >>> TableDataset({"x": ["[1, 2]", "[3]"]})[1]
        {'x': '[3]'}
    """

    def __init__(self, data: Any, *, rows: bool = False) -> None:
        self._store = Store(data)
        self._gives_rows = rows

    def __len__(self) -> int:
        return self._store.count

    def __getitem__(self, index: int) -> dict[str, Any]:
        index = operator.index(index)
        batch = as_batch(self.__getitems__([index]))
        values = {name: to_list(batch.value(i))[0] for i, name in enumerate(batch.names)}
        return table_row(values, self._store, index % self._store.count)

    def __getitems__(self, indices: Sequence[int]) -> Any:
        rows, count = np.array(indices, np.int64), self._store.count
        outside = (rows < -count) | (rows >= count)
        if outside.any():
            raise IndexError(f"index {rows[outside][0]} is out of range for {count} rows")
        rows[rows < 0] += count
        if self._gives_rows:
            return unread_rows(self._store, rows)
        if reader := _reader_of_rows(sys._getframe(1)):
            raise CollateTypeError(
                f"{reader} needs a list of rows, but this dataset's batches are tables. "
                "Use TableDataset(data, rows=True)."
            )
        return self._store.take(rows)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        state["_table"] = state.pop("_store").data
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dataset_state(state)
        store = Store(state.pop("_table"))
        vars(self).update(state, _store=store)


def _reader_of_rows(frame: FrameType) -> str | None:
    """Who will take the batch for rows. Those would see a table's columns, and may not notice."""
    while frame.f_code is Subset.__getitems__.__code__ and frame.f_back:
        frame = frame.f_back
    if frame.f_code is StackDataset.__getitems__.__code__:
        return "StackDataset"
    fetcher = frame.f_locals.get("self") if frame.f_code.co_name == "fetch" else None
    if fetcher is not None and type(fetcher).__name__ == "_MapDatasetFetcher":
        collate = fetcher.collate_fn
        if collate is default_collate:
            return "default_collate"
        if type(collate).__name__ == "RemoveColumnsCollator":
            return "Trainer"
    return None
