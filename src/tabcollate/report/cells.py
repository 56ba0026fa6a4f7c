"""Looks at single cells of a column, whatever holds it."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.errors import CollateError
from tabcollate.kernels.contract import Array
from tabcollate.kernels.words import Word, classify
from tabcollate.sources import buffers
from tabcollate.sources.column import ARROW, Series
from tabcollate.sources.export import to_list
from tabcollate.sources.kinds import is_missing as is_null
from tabcollate.sources.levels import TEXT_WIDTHS

_PROBED = 200
_LONGEST_WORD = 16  # that says missing
_BYTES = (bytes, bytearray, memoryview)


def take(column: Series, rows: Array) -> Series:
    """`rows` ascend."""
    if isinstance(column, list):
        return [column[row] for row in rows.tolist()]
    if not isinstance(column, ARROW):
        return column[rows]
    # Arrow's own take may join all chunks first, and doesn't know every type.
    if len(rows) > _PROBED:
        with contextlib.suppress(pa.ArrowException):
            return column.take(rows)
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else []
    slices = (column[int(run[0]) : int(run[-1]) + 1] for run in runs)
    return pa.chunked_array([c for each in slices for c in buffers.chunks_of(each)], column.type)


def cells_of(column: Series) -> list[Any]:
    """A cell that has no Python value gives its bytes, or a placeholder."""
    try:
        return to_list(column)
    except (CollateError, ValueError):
        if isinstance(column, ARROW) and column.type.id in TEXT_WIDTHS:
            return [cell.as_buffer().to_pybytes() if cell.is_valid else None for cell in column]
        if len(column) == 1:
            return [Ellipsis]
        half = len(column) // 2
        return cells_of(column[:half]) + cells_of(column[half:])


def spread(rows: Array, most: int = _PROBED) -> Array:
    """A few of the rows, from all over."""
    if len(rows) <= most:
        return rows
    # Even steps could keep hitting one phase of a pattern.
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def as_text(cell: Any) -> str | None:
    if isinstance(cell, str):
        return cell
    return str(cell, "utf-8", "replace") if isinstance(cell, _BYTES) else None


def is_missing(cell: Any) -> bool:
    if (text := as_text(cell)) is not None:
        text = text.strip()
        return not text or (len(text) < _LONGEST_WORD and classify(text) is Word.MISSING)
    return is_null(cell)


def is_blank(cell: Any) -> bool:
    """Missing even among labels, where "NA" and "None" are not."""
    text = as_text(cell)
    return is_null(cell) if text is None else not text.strip()


def is_npy(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.startswith((r"b'\x93NUMPY", r'b"\x93NUMPY'))  # as to_csv writes bytes
    return isinstance(cell, _BYTES) and bytes(cell[:6]) == b"\x93NUMPY"


def missing_among(cells: list[Any]) -> Array:
    """Judges each distinct string once."""
    words = set(filter(is_missing, {cell for cell in cells if type(cell) is str}))
    marks = [cell in words if type(cell) is str else is_missing(cell) for cell in cells]
    return np.array(marks, bool)
