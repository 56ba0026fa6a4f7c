"""What is known about one column."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from tabcollate.kernels.contract import Array
from tabcollate.recipes import Drop, Recipe


@dataclass(frozen=True)
class Lengths:
    """The lengths of the lists on one axis. Missing rows don't count.

    Attributes:
        min: The shortest.
        median: The median, which may lie between two lengths.
        p99: The 99th percentile, as a length that occurs.
        max: The longest.

    Examples:
        >>> describe({"x": [[1], [1, 2], None, [1, 2, 3, 4]]})["x"].lengths
        (Lengths(min=1, median=2.0, p99=4, max=4),)
    """

    min: int
    median: float
    p99: int
    max: int
    # The lengths that occur, and how often.
    _counts: tuple[Array, Array] = field(repr=False, compare=False)


@dataclass(frozen=True)
class BadCell:
    """The first cell of a column that can't be read.

    Attributes:
        row: Its row, from 0. None if the fault is not in one row.
        cell: A short quote of it, or None.
        problem: What is wrong with it.
        file: For a folder or a pyarrow dataset of files, the file that holds it.
        row_in_file: Its row in that file, from 0.

    Examples:
        >>> describe({"price": ["1.5", "2", "ask"]})["price"].bad_cell
        BadCell(row=2, cell="'ask'", problem="'ask' is not a number.")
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

    Attributes:
        name: The key to route it by, which is "column.field" for a field.
        type: Its Arrow, NumPy or Python type, as text.
        spelling: How its text is written, such as "number", "list" or "time".
        rank: The number of axes of one row.
        lengths: A `Lengths` for each of those axes.
        missing: The share of the rows that are missing. An empty list is not missing.
        padding: The share of the tensor that is padding, if all rows are one batch.
        loss: What float32 would do to it: "inexact" for integers and times, or "overflow".
        bad_cell: The first cell that can't be read.
        recipe: The suggested recipe.
        notes: What to know about the column and the suggestion.

    Examples:
        >>> column = describe({"x": ["[1, 2]", None]})["x"]
        >>> column.type, column.spelling, column.rank, column.missing
        ('str', 'list', 1, 0.5)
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
