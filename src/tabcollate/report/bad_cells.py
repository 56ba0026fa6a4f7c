"""Finds the cells that the readers refuse, or that they read with doubt."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tabcollate.dtypes import FLOAT64
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import DOUBT, Array
from tabcollate.ragged import Ragged
from tabcollate.read.column import Column, Whole
from tabcollate.read.faults import ROUTE_IT
from tabcollate.read.reader import Reader
from tabcollate.report.cells import cells_of, spread
from tabcollate.report.findings import BadCell

MOST_COUNTED = 1000
_WINDOW = 256  # rows; a refusal costs reading its window again


class Sifted(NamedTuple):
    first: BadCell
    count_: int
    good: Array  # the other rows, up to where counting stopped


def try_read(column: Column, reader: Reader | None = None) -> Ragged | CollateError:
    try:
        return (reader or Reader(FLOAT64)).column(column)
    except CollateError as error:
        return error.with_traceback(None)  # its frames would keep the buffers alive


def reads_alone(column: Column, row: int) -> bool:
    return isinstance(try_read(column[row : row + 1]), Ragged)


def bad_cell(column: Column, row: int | None, error: CollateError) -> BadCell:
    cell = None
    if row is not None and not isinstance(column, Whole):
        cell = quote(cells_of(column[row : row + 1])[0])
    error.row = None
    return BadCell(row, cell, str(error).removesuffix(ROUTE_IT).strip())


def sift(column: Column, refusal: CollateError) -> Sifted:
    """Parts the rows of a column that was refused. A reader names a bad row, not the first."""
    if refusal.row is None or reads_alone(column, refusal.row):  # the fault is no single cell's
        return Sifted(bad_cell(column, refusal.row, refusal), 0, np.arange(0))
    bad: dict[int, CollateError] = {}
    starts = reversed(range(0, len(column), _WINDOW))
    todo = [(start, min(start + _WINDOW, len(column))) for start in starts]
    stop = 0
    while todo and len(bad) < MOST_COUNTED:
        start, stop = todo.pop()
        if start == stop or isinstance(error := try_read(column[start:stop]), Ragged):
            continue
        if stop - start == 1:
            bad[start] = error
        else:
            row = min(start + (error.row or 0), stop - 1)
            todo += [(row + 1, stop), (row, row + 1), (start, row)]
    row = min(bad)
    return Sifted(bad_cell(column, row, bad[row]), len(bad), np.delete(np.arange(stop), list(bad)))


def doubtful_cell(column: Column, ragged: Ragged) -> BadCell | None:
    """The first cell like `1,5`, unless another cell shows that the column holds lists."""
    if not _has_doubt(ragged) or isinstance(column, Whole):
        return None
    rows = np.flatnonzero(ragged.lengths() > 1)
    if not all(_has_doubt(try_read(column[row : row + 1])) for row in spread(rows).tolist()):
        return None
    problem = (
        "it may be a list, or one number with a decimal comma or a thousands separator. "
        "If it is a number, give the file's reader decimal= or thousands=."
    )
    return bad_cell(column, int(rows[0]), CollateError(problem))


def _has_doubt(read: Ragged | CollateError) -> bool:
    return isinstance(read, Ragged) and read.flags is not None and bool((read.flags & DOUBT).any())
