"""Takes some rows of a column, or makes some missing, whatever holds it."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate import kernels
from tabcollate.kernels.contract import Array
from tabcollate.sources import buffers
from tabcollate.sources.column import ARROW, TEXT, Column, SingleValue, as_column
from tabcollate.sources.export import to_list
from tabcollate.sources.kinds import is_missing, scalars_in
from tabcollate.sources.levels import TEXT_WIDTHS, Text
from tabcollate.wrapped import Wrapped


def rows_in(value: Any) -> int | None:
    """None for a single value."""
    if isinstance(value, Wrapped):
        return rows_in(value.obj)
    if isinstance(value, Mapping):
        return next((count for count in map(rows_in, value.values()) if count is not None), None)
    is_single = isinstance(value, TEXT) or getattr(value, "ndim", 1) == 0
    return None if is_single or not hasattr(value, "__len__") else len(value)


def take_rows(value: Any, rows: Array) -> Any:
    """`rows` ascend. A single value stays as it is."""
    if isinstance(value, Wrapped):
        return replace(value, obj=take_rows(value.obj, rows))
    if hasattr(value, "iloc"):
        return value.iloc[rows]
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


def without_cells(value: Any, rows: Collection[int]) -> Any:
    """The column with these rows missing."""
    if isinstance(value, Wrapped):
        return replace(value, obj=without_cells(value.obj, rows))
    column = as_column(value)
    if isinstance(column, Mapping):
        return {key: without_cells(field, rows) for key, field in column.items()}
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


def with_missing_items(value: Any, lengths: Mapping[int, int]) -> Any:
    """The column with each of these rows as so many missing items, or as missing for 0."""
    if not any(lengths.values()):
        return without_cells(value, lengths)
    cells = to_list(as_column(value))
    for row, length in lengths.items():
        cells[row] = [None] * length or None
    return cells


def text_cells(column: Column) -> pa.Array | None:
    """The column as one Arrow array, if its cells are all text or missing."""
    if isinstance(column, ARROW):
        chunks = buffers.chunks_of(column)
        if type(column.type) in buffers.ENCODED_TYPES:
            chunks = list(map(buffers.decoded, chunks))
        if chunks[0].type.id not in TEXT_WIDTHS:
            return None
        return pa.concat_arrays(
            [buffers.as_strings(Text(each), pa.large_binary()) for each in chunks]
        )
    if isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "OUT":
        column = column.tolist()
    if not isinstance(column, list) or str not in (types := kernels.types_of(column)):
        return None
    cells = column if types <= {str, type(None)} else [None if is_missing(c) else c for c in column]
    is_text = kernels.types_of(cells) <= {str, type(None)}
    return buffers.as_strings(Text(cells), pa.large_binary()) if is_text else None


def rows_with_values(column: Column) -> list[int]:
    cells = enumerate(to_list(column))
    return [row for row, cell in cells if not all(map(is_missing, scalars_in([cell])))]


def is_arrow_lists(column: Column) -> bool:
    return isinstance(column, ARROW) and type(column.type) in (pa.ListType, pa.LargeListType)


def list_lengths(column: Column) -> Array | None:
    """Each row's length, where Arrow's type shows it. A null is empty."""
    if not is_arrow_lists(column):
        return None
    chunks = buffers.chunks_of(column)
    if len(chunks) > 1 or chunks[0].null_count:
        return np.asarray(pc.list_value_length(column).fill_null(0), np.int64)
    bounds = np.asarray(chunks[0].offsets, np.int64) if len(chunks[0]) else np.zeros(1, np.int64)
    return np.asarray(bounds[1:] - bounds[:-1])


def _validated(column: Any) -> Any:
    for chunk in buffers.chunks_of(column):
        buffers.validated(chunk)
    return column
