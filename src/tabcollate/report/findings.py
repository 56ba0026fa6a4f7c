"""What is known about one column."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from tabcollate.kernels.contract import Array
from tabcollate.recipes import Drop, Recipe


@dataclass(frozen=True)
class Lengths:
    """Of the lists on one axis. Missing rows don't count. `p99` is a length that occurs."""

    min: int
    median: float
    p99: int
    max: int
    # The lengths that occur, and how often.
    _counts: tuple[Array, Array] = field(repr=False, compare=False)


@dataclass(frozen=True)
class BadCell:
    """The first cell that can't be read. `row` counts from 0, and `cell` is a short quote.

    For a folder or a dataset of files, `file` and `row_in_file` say where it is stored.
    """

    row: int | None
    cell: str | None
    problem: str
    file: str | None = field(default=None, repr=False)
    row_in_file: int | None = field(default=None, repr=False)


def place_of(cell: BadCell) -> str:
    """What follows the word "row"."""
    return str(cell.row) if cell.file is None else f"{cell.row_in_file} of {cell.file}"


@dataclass(frozen=True, kw_only=True)
class ColumnReport:
    """One column, or one field of it. What doesn't apply, or can't be known, is None.

    `missing` is a share of the rows, and `padding` one of the tensor that all rows would make.
    """

    name: Any
    type: str
    spelling: str | None = None
    rank: int | None = None
    lengths: tuple[Lengths, ...] = ()
    missing: float | None = None
    padding: float | None = None
    loss: Literal["inexact", "overflow"] | None = None
    bad_cell: BadCell | None = None
    recipe: Recipe = field(default_factory=Drop)
    notes: tuple[str, ...] = ()
