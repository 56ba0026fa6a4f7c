"""Gets the rows to describe from a batch, a Ray dataset or a file."""

from __future__ import annotations

import numbers
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import pyarrow as pa

from tabcollate.engine.names import check_lengths
from tabcollate.errors import CollateError, quote
from tabcollate.report.files import read_file
from tabcollate.report.files.header import TextOptions
from tabcollate.sources.batch import RowsBatch, TableBatch, as_batch
from tabcollate.sources.column import Column, SingleValue, as_column
from tabcollate.wrapped import Wrapped

_RAY_ROWS = 10_000
_DELIMITER = re.compile(r'(?![\r\n"])[\x01-\x7f]')


@dataclass
class Source:
    data: Any
    sampled: bool = False
    notes: list[str] = field(default_factory=list)
    pickled: dict[str, str] = field(
        default_factory=dict
    )  # a file's unread columns, and their types
    is_file: bool = False


def load(data: Any, rows: int | None, options: TextOptions, progress: bool) -> Source:
    for name, value in (("rows", rows), ("header_line", options.header_line)):
        if value is not None and (
            isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < 1
        ):
            raise CollateError(f"{name} must be an integer from 1 up, or None, not {quote(value)}.")
    if (mark := options.delimiter) is not None and not (
        isinstance(mark, str) and _DELIMITER.fullmatch(mark)
    ):
        raise CollateError(
            f"the delimiter must be one ASCII character, such as ';', not {quote(mark)}."
        )
    rows = None if rows is None else min(int(rows), sys.maxsize - 1)
    notes: list[str] = []
    pickled: dict[str, str] = {}
    # One row more shows whether there are more.
    if is_file := isinstance(data, str | os.PathLike):
        data, pickled = read_file(os.fsdecode(data), rows and rows + 1, options, progress, notes)
    elif given := [name for name, value in options._asdict().items() if value not in (None, False)]:
        raise CollateError(f"{given[0]} is for a text file. Leave it out, or pass a path.")
    elif (ray_data := sys.modules.get("ray.data")) and isinstance(data, ray_data.Dataset):
        rows = rows or _RAY_ROWS
        batches = data.limit(rows + 1).iter_batches(batch_size=rows + 1, batch_format="pyarrow")
        data = next(iter(list(batches)), pa.table({}))
    elif isinstance(data, pa.RecordBatchReader):  # it can be read only once
        data = data.read_all()
    source = Source(data, False, notes) if rows is None else _head(data, rows, notes)
    source.pickled, source.is_file = pickled, is_file
    return source


def _head(data: Any, rows: int, notes: list[str]) -> Source:
    batch = as_batch(data)
    if isinstance(batch, RowsBatch):
        return Source(list(islice(data, rows)), len(data) > rows, notes)
    if isinstance(batch, TableBatch):
        return Source(batch.table.slice(0, rows), batch.table.num_rows > rows, notes)
    check_lengths(batch)
    longer: list[bool] = []

    def head(value: Any) -> Column:
        if isinstance(value, Wrapped):
            return value.member(head(value.obj))
        column = as_column(value)
        if isinstance(column, Mapping):
            return {key: head(each) for key, each in column.items()}
        if isinstance(column, SingleValue):
            return column.value
        longer.append(len(column) > rows)
        return column[:rows]

    columns = {name: head(batch.value(index)) for index, name in enumerate(batch.names)}
    return Source(columns if any(longer) else data, any(longer), notes)
