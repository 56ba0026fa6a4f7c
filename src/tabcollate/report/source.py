"""Gets the rows to describe from a batch, a Ray dataset or a file."""

from __future__ import annotations

import numbers
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import pyarrow as pa

from tabcollate.errors import CollateError, quote
from tabcollate.read.batch import RowsBatch, TableBatch, as_batch
from tabcollate.read.column import Column, Whole, as_column
from tabcollate.report.files import read_file
from tabcollate.wrapped import Wrapped

_RAY_ROWS = 10_000


@dataclass
class Source:
    data: Any
    sampled: bool = False
    notes: list[str] = field(default_factory=list)
    pickled: dict[str, str] = field(
        default_factory=dict
    )  # a file's unread columns, and their types


def load(data: Any, rows: int | None, encoding: str | None, progress: bool) -> Source:
    if rows is not None and (
        isinstance(rows, bool) or not isinstance(rows, numbers.Integral) or rows < 1
    ):
        raise CollateError(f"rows must be an integer from 1 up, or None, not {quote(rows)}.")
    rows = None if rows is None else min(int(rows), sys.maxsize - 1)
    notes: list[str] = []
    pickled: dict[str, str] = {}
    # One row more shows whether there are more.
    if isinstance(data, str | os.PathLike):
        data = read_file(os.fsdecode(data), rows and rows + 1, encoding, progress, notes, pickled)
    elif encoding is not None:
        raise CollateError("encoding is for a text file. Leave it out, or pass a path.")
    elif (ray_data := sys.modules.get("ray.data")) and isinstance(data, ray_data.Dataset):
        rows = rows or _RAY_ROWS
        batches = data.limit(rows + 1).iter_batches(batch_size=rows + 1, batch_format="pyarrow")
        data = next(iter(list(batches)), pa.table({}))
    elif isinstance(data, pa.RecordBatchReader):  # it can be read only once
        data = data.read_all()
    source = Source(data, False, notes) if rows is None else _head(data, rows, notes)
    source.pickled = pickled
    return source


def _head(data: Any, rows: int, notes: list[str]) -> Source:
    batch = as_batch(data)
    if isinstance(batch, RowsBatch):
        return Source(list(islice(data, rows)), len(data) > rows, notes)
    if isinstance(batch, TableBatch):
        return Source(batch.table.slice(0, rows), batch.table.num_rows > rows, notes)
    batch.check_lengths(range(len(batch.names)))
    longer: list[bool] = []

    def head(value: Any) -> Column:
        if isinstance(value, Wrapped):
            return value.member(head(value.obj))
        column = as_column(value)
        if isinstance(column, Mapping):
            return {key: head(each) for key, each in column.items()}
        if isinstance(column, Whole):
            return column.value
        longer.append(len(column) > rows)
        return column[:rows]

    columns = {name: head(batch.value(index)) for index, name in enumerate(batch.names)}
    return Source(columns if any(longer) else data, any(longer), notes)
