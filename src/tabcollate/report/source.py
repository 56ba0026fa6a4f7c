"""Gets the rows to describe, as one batch."""

from __future__ import annotations

import math
import os
import sys
from bisect import bisect_right
from dataclasses import dataclass, field, replace
from itertools import accumulate, islice
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.engine.names import check_lengths
from tabcollate.errors import check_count
from tabcollate.files.libraries import is_ray_dataset
from tabcollate.files.options import TextOptions
from tabcollate.files.request import Request
from tabcollate.files.stream import read_pieces
from tabcollate.loading.joining import join
from tabcollate.report.findings import BadCell
from tabcollate.report.formats import has_decimal_commas
from tabcollate.sources.containers import RowsBatch, as_batch
from tabcollate.sources.select import rows_in, take_rows
from tabcollate.sources.table_batch import TableBatch

_RAY_ROWS = 10_000


@dataclass
class Source:
    data: Any
    sampled: bool = False
    is_random: bool = False  # whether a sample is from all over, and not the first rows
    is_file: bool = False
    has_decimal_commas: bool = False
    options: TextOptions = field(default_factory=TextOptions)  # with which `fit` reads the same
    notes: list[str] = field(default_factory=list)
    pickled: dict[str, str] = field(default_factory=dict)  # unread columns, and their types
    files: list[tuple[int, str]] = field(default_factory=list)  # of a folder, after their first row

    def placed(self, cell: BadCell | None) -> BadCell | None:
        """With the file that holds it."""
        if cell is None or cell.row is None or not self.files:
            return cell
        start, file = self.files[bisect_right(self.files, cell.row, key=lambda each: each[0]) - 1]
        return replace(cell, file=file, row_in_file=cell.row - start)


def load(data: Any, rows: int | None, options: TextOptions, progress: bool) -> Source:
    rows = None if rows is None else min(check_count("rows", rows), sys.maxsize - 1)
    if is_ray_dataset(data):
        options.check(is_path=False)
        return _sample(data, rows or _RAY_ROWS)
    request = Request(options=options, may_guess=True, progress=progress, delays_bar=True)
    if rows:
        request.rows_left = rows + 1  # one more shows whether there are more
    pieces = list(read_pieces(data, request))
    source = Source(
        join([piece.data for piece in pieces]), notes=request.notes, pickled=request.pickled
    )
    source.options = options._replace(**request.guessed)
    if rows and (rows_in(source.data) or 0) > rows:
        source.data, source.sampled = _head(source.data, rows), True
    # Spreadsheets write semicolons where the comma is the decimal mark.
    if set(request.delimited.values()) == {";"} and isinstance(source.data, pa.Table):
        source.has_decimal_commas = has_decimal_commas(source.data)
    source.is_file = isinstance(data, str | os.PathLike)
    if not source.is_file or os.path.isdir(os.path.expanduser(data)):
        starts = accumulate((rows_in(piece.data) or 0 for piece in pieces), initial=0)
        source.files = [
            (start, piece.file)
            for start, piece in zip(starts, pieces, strict=False)
            if piece.file and not piece.first_row
        ]
    return source


def _sample(dataset: Any, rows: int) -> Source:
    """Ray's tasks pick a few rows too many from all blocks, so that few travel."""
    total, enough = dataset.count(), rows + 6 * math.isqrt(rows) + 20
    if total > enough:
        dataset = dataset.random_sample(enough / total, seed=0)
    batches = list(dataset.iter_batches(batch_size=max(total, 1), batch_format="pyarrow"))
    table = batches[0] if batches else pa.table({})
    if len(table) > rows:
        table = table.take(np.sort(np.random.default_rng(0).choice(len(table), rows, False)))
    return Source(table, sampled=total > len(table), is_random=True)


def _head(data: Any, rows: int) -> Any:
    """Of a batch that has more."""
    batch = as_batch(data)
    if isinstance(batch, RowsBatch):
        return list(islice(data, rows))
    if isinstance(batch, TableBatch):
        return batch.table.slice(0, rows)
    check_lengths(batch)
    first = np.arange(rows)
    return {name: take_rows(batch.value(index), first) for name, index in batch.indices.items()}
