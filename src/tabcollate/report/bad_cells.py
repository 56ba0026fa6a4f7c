"""Finds the cells that can't be read, or that can be read in two ways."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tabcollate.codecs.numbers import Codec
from tabcollate.core.dtypes import FLOAT64
from tabcollate.core.faults import ROUTE_IT, HasFields
from tabcollate.core.ragged import Ragged, flagged_rows
from tabcollate.engine.read import read_column
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import (
    AMBIGUOUS,
    ITEM_IN_PARENTHESES,
    PARENTHESES,
    UNDERSCORE,
    Array,
)
from tabcollate.report.cells import cells_of
from tabcollate.report.findings import BadCell
from tabcollate.sources.column import Column, Series, SingleValue

MOST_COUNTED = 1000


class Sifted(NamedTuple):
    first: BadCell
    count_: int
    good: Array  # the other rows, up to where counting stopped


def try_read(column: Column, codec: Codec | None = None) -> Ragged | CollateError:
    """The rows, or the first fault."""
    try:
        rows = read_column(column, codec or Codec(FLOAT64))
    except CollateError as error:
        return error.with_traceback(None)  # its frames would keep the buffers alive
    return HasFields() if rows is None else rows.faults[0] if rows.faults else rows


def bad_cell(column: Column, row: int | None, error: CollateError) -> BadCell:
    cell = None
    if row is not None and not isinstance(column, SingleValue):
        cell = quote(cells_of(column[row : row + 1])[0])
    error.row = None
    return BadCell(row, cell, str(error).removesuffix(ROUTE_IT).strip())


def sift(column: Series, refusal: CollateError) -> Sifted:
    """Parts the rows of a column that was refused."""
    row = refusal.row
    if row is None or isinstance(try_read(column[row : row + 1]), Ragged):  # no single cell's fault
        return Sifted(bad_cell(column, row, refusal), 0, np.arange(0))
    read = read_column(column, Codec(FLOAT64, most_faults=MOST_COUNTED))
    faults = read.faults[:MOST_COUNTED] if read is not None else [refusal]
    bad = [fault.row or 0 for fault in faults]
    stop = len(column) if len(bad) < MOST_COUNTED else bad[-1] + 1
    return Sifted(bad_cell(column, bad[0], faults[0]), len(bad), np.delete(np.arange(stop), bad))


def ambiguous_cell(column: Column, ragged: Ragged) -> tuple[BadCell, str] | None:
    """The first cell like `1,5` or `(250)`, and when the column's recipe would do."""
    if isinstance(column, SingleValue):
        return None
    if rows := flagged_rows(ragged, AMBIGUOUS):
        problem = (
            "it may be a list, or one number with a decimal comma or a thousands separator. "
            "If it is a number, give the file's reader decimal= or thousands=."
        )
        return bad_cell(column, rows[0], CollateError(problem)), "If these are lists"
    if rows := flagged_rows(ragged, PARENTHESES | ITEM_IN_PARENTHESES):
        problem = "it may be a negative amount. Write it without parentheses, and with its sign."
        return bad_cell(column, rows[0], CollateError(problem)), "Once it is fixed"
    if rows := flagged_rows(ragged, UNDERSCORE):
        problem = "its digits are joined by underscores, as a label's may be. Remove them."
        return bad_cell(column, rows[0], CollateError(problem)), "Once it is fixed"
    return None
