"""A map-style dataset that hands the collator Arrow rows."""

from __future__ import annotations

import operator
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from torch.utils.data import Dataset
from torch.utils.data._utils.collate import default_collate_fn_map

from tabcollate.compat.migrations import dataset_state
from tabcollate.core.faults import refuse_columns
from tabcollate.errors import CollateError
from tabcollate.files.options import TextOptions
from tabcollate.kernels.contract import Array
from tabcollate.loading.store import Store
from tabcollate.sources.table_rows import unread_rows


class TableDataset(Dataset[dict[str, Any]]):
    """The rows of a file, a frame, a Hugging Face dataset or any other batch, for a `DataLoader`.

    A batch is fetched as one Arrow table, so the collator keeps its fast path. If Arrow can't
    hold some column or name, it is a dict of columns instead.

    A Hugging Face dataset is read where it lies, and keeps its choice of rows and columns. Its
    output format is ignored, images and audio are not decoded, and one with a transform is refused.
    Workers that are spawned are each sent a copy of a table, but only the paths of a Hugging Face
    dataset on disk. A `ConcatDataset` fetches one row at a time, so one `TableDataset` over
    `pa.concat_tables` is far quicker.

    Args:
        data: The rows, or the path of a file or folder, which is read into memory as `fit` reads
            it. The chunks of a memory-mapped table are read where they lie.
        rows: Whether a batch is a list of row dicts, as `StackDataset`, `default_collate` and
            Hugging Face's `Trainer` need. The collator still reads it from the table.
        encoding: This, `delimiter`, `header_line` and `no_header` are those of `describe`.

    Examples:
        >>> TableDataset({"x": ["[1, 2]", "[3]"]})[1]
        {'x': '[3]'}
    """

    def __init__(
        self,
        data: Any,
        *,
        rows: bool = False,
        encoding: str | None = None,
        delimiter: str | None = None,
        header_line: int | None = None,
        no_header: bool = False,
    ) -> None:
        options = TextOptions(encoding, delimiter, header_line, no_header)
        options.check(is_path := isinstance(data, str | os.PathLike))
        self._store = Store(_read(data, options) if is_path else data)
        self._gives_rows = rows

    def __len__(self) -> int:
        return self._store.count

    def __getitem__(self, index: int) -> dict[str, Any]:
        return unread_rows(self._store, self._places([operator.index(index)]))[0].read()

    def __getitems__(self, indices: Sequence[int]) -> Any:
        rows = self._places(indices)
        if self._gives_rows:
            return unread_rows(self._store, rows)
        # default_collate refuses a table's columns. By torch's own hook, it then names the remedy.
        default_collate_fn_map.setdefault(pa.ChunkedArray, refuse_columns)
        return self._store.take(rows)

    def _places(self, indices: Sequence[int]) -> Array:
        rows, count = np.array(indices, np.int64), self._store.count
        outside = (rows < -count) | (rows >= count)
        if outside.any():
            raise IndexError(f"index {rows[outside][0]} is out of range for {count} rows")
        rows[rows < 0] += count
        return rows

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        state["_table"] = state.pop("_store").data
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dataset_state(state)
        store = Store(state.pop("_table"))
        vars(self).update(state, _store=store)


def _read(path: str | os.PathLike[str], options: TextOptions) -> Any:
    from tabcollate.files.request import Request  # the file readers are slow to import
    from tabcollate.files.stream import read_pieces
    from tabcollate.loading.joining import join

    request = Request(options=options)
    pieces = [piece.data for piece in read_pieces(path, request)]
    if request.pickled:
        raise CollateError(
            "it holds pickles, which no file is trusted with. Load it with Ray, or read the other "
            "columns yourself and pass the table.",
            column=next(iter(request.pickled)),
        )
    return join(pieces)
