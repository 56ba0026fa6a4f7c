"""Takes some rows of a column, or makes some missing, whatever holds it."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate.kernels.contract import Array
from tabcollate.sources import buffers
from tabcollate.sources.column import ARROW, Column, SingleValue, as_column
from tabcollate.sources.export import to_list
from tabcollate.wrapped import Wrapped


def take_rows(value: Any, rows: Array) -> Any:
    """`rows` ascend. A single value stays as it is."""
    if isinstance(value, Wrapped):
        return replace(value, obj=take_rows(value.obj, rows))
    column = as_column(value)
    if isinstance(column, Mapping):
        return {key: take_rows(field, rows) for key, field in column.items()}
    if isinstance(column, list):
        return [column[row] for row in rows.tolist()]
    if not isinstance(column, ARROW):
        return value if isinstance(column, SingleValue) else column[rows]
    with contextlib.suppress(pa.ArrowException):  # a rare type
        kept = np.zeros(len(column), bool)
        kept[rows] = True
        return _validated(column).filter(kept)
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else []
    slices = (column[int(run[0]) : int(run[-1]) + 1] for run in runs)
    return pa.chunked_array([c for each in slices for c in buffers.chunks_of(each)], column.type)


def without_cells(column: Column, rows: Collection[int]) -> Column:
    """The column with these rows missing."""
    if isinstance(column, Mapping):
        return {key: without_cells(as_column(field), rows) for key, field in column.items()}
    if not rows or isinstance(column, SingleValue):
        return column
    blank = np.zeros(len(column), bool)
    blank[list(rows)] = True
    if isinstance(column, ARROW):
        with contextlib.suppress(pa.ArrowException):
            plain = pa.chunked_array(map(buffers.without_views, buffers.chunks_of(column)))
            return _validated(plain).take(pa.array(np.arange(len(column)), mask=blank))
        column = to_list(column)
    elif isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind not in "OV":
        return np.ma.array(column, mask=blank | np.ma.getmaskarray(column))
    return [None if is_blank else cell for cell, is_blank in zip(column, blank, strict=True)]


def list_lengths(column: Column) -> Array | None:
    """Each row's length, where Arrow's type shows it. A null is empty."""
    if not isinstance(column, ARROW) or type(column.type) not in (pa.ListType, pa.LargeListType):
        return None
    return np.asarray(pc.list_value_length(column).fill_null(0), np.int64)


def _validated(column: Any) -> Any:
    for chunk in buffers.chunks_of(column):
        buffers.validated(chunk)
    return column
