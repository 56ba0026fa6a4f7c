"""What is said about each flag."""

from __future__ import annotations

from typing import NamedTuple

from tabcollate.kernels import contract as flags


class Wording(NamedTuple):
    error: str  # about one value
    warning: str  # about some
    remedy: str


# Of several errors, the first that applies is told.
WORDING = {
    flags.UNKNOWN: Wording(
        "{value} is not in the vocabulary",
        "",
        "Add it, or give unknown= a code for such labels.",
    ),
    flags.MISSING: Wording(
        "a value is missing, and {dtype} has no NaN",
        "",
        "Fix the cell, or give the column a recipe with fill= or a float dtype.",
    ),
    flags.RANGE: Wording(
        "{value} is out of range for {dtype}",
        "",
        "Fix it, or route the column with a wider dtype.",
    ),
    flags.INEXACT: Wording(
        "{value} can't be held exactly by {dtype}",
        "some integers or times can't be held exactly by {dtype}",
        "Route it with {recipe}(dtype=torch.int64), or pass lossy='allow'.",
    ),
    flags.OVERFLOW: Wording(
        "{value} is too large for {dtype} and would become infinite",
        "some finite numbers are too large for {dtype} and become infinite",
        "Route it with {recipe}(dtype=torch.float64), or pass lossy='allow'.",
    ),
    flags.FRACTION: Wording(
        "{value} has a fraction that {dtype} would cut off",
        "some fractions are cut off by {dtype}",
        "Route it with {recipe}(dtype=torch.float64), or pass lossy='allow'.",
    ),
    flags.ROUNDED: Wording(
        "{value} is a float too large to be an exact integer, so it may have lost digits",
        "some floats are too large to be exact integers, so they may have lost digits",
        "Read the column as text or as nullable integers (pandas' Int64), or pass lossy='allow'.",
    ),
    flags.AMBIGUOUS: Wording(
        "",
        "text such as '1,234', '1,5' or '1 234' was read as a list, but may be one number with "
        "a thousands separator or a decimal comma",
        "If it is a list, route it with Pad(). "
        "If not, give the file's reader thousands= or decimal=.",
    ),
    flags.UNDERSCORE: Wording(
        "",
        "text such as '430548_1007' was read as one number, as Python does",
        "If it is a label, give a recipe with vocabulary=. If it is a list, give separator='_'.",
    ),
    flags.PARENTHESES: Wording(
        "",
        "text such as '(250)' was read as a positive number, but may be a negative amount",
        "If it is, write it as -250. If it is a list, route it with Pad().",
    ),
    flags.MIXED_UNITS: Wording(
        "",
        "times of different units, such as dates beside datetimes, all count the finest",
        "Give a recipe with time_unit=, so that the unit does not depend on the batch.",
    ),
    flags.UNPINNED_TIME: Wording(
        "",
        "it has times, for which fit() pinned no unit, so they count whichever they come in",
        "Give a recipe with time_unit=, or pass numbers if it was fitted on numbers.",
    ),
    flags.COMPACT_DATE: Wording(
        "",
        "numbers such as 20240105 were read as counts of time_unit, but look like dates",
        "Write dates as 2024-01-05. If they are counts, leave time_unit= out.",
    ),
    flags.SEPARATOR: Wording(
        "",
        "text without brackets could be split into labels in more than one way",
        "Give separator=, such as ' ', ',' or '' for characters. For one label, use Scalar().",
    ),
    flags.NPY_HEADER: Wording(
        "",
        "cells that np.save wrote were read byte for byte, with their header",
        "For the arrays in them, give frombuffer='npy'.",
    ),
}
