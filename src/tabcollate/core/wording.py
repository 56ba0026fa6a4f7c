"""What is said about each flag."""

from __future__ import annotations

from typing import NamedTuple

from tabcollate.kernels import contract as flags


class Wording(NamedTuple):
    error: str  # about one value
    remedy: str
    warning: str = ""  # about some, under lossy="warn"


# Of several errors, the first that applies is told. Loss is last, as a misreading may cause it.
WORDING = {
    flags.AMBIGUOUS: Wording(
        "{value} may be a list, or one number with a thousands separator or a decimal comma",
        "For the list, route it with {lists}. For the number, give its recipe the marks, "
        "as in Scalar(thousands=',') or Scalar(decimal=',', thousands='.').",
    ),
    flags.UNDERSCORE: Wording(
        "digits joined by underscores, as in {value}, may be one number, a label or a list",
        "For the number, remove the underscores. For a label, give a recipe with vocabulary=. "
        "For a list, route it with Pad(separator='_').",
    ),
    flags.PARENTHESES: Wording(
        "{value} may be a negative amount, or a list of one positive number",
        "For the amount, write it with a minus sign. For the list, route it with Pad().",
    ),
    flags.ITEM_IN_PARENTHESES: Wording(
        "{value} has a number in parentheses, which may be a negative amount or a positive one",
        "Write it without them, and with a minus sign if it is negative.",
    ),
    flags.COMPACT_DATE: Wording(
        "{value} may be a date without its dashes, or a count of time_unit",
        "For the date, give its format, as in time_format='%Y%m%d'. "
        "For the count, leave time_unit= out.",
    ),
    flags.SEPARATOR: Wording(
        "{value} may be one label, or split into labels in another way",
        "For a list, give separator=, such as ' ', ',' or '' for characters. "
        "For one label, use Scalar(), or a separator= that no cell has.",
    ),
    flags.SEVERAL_LABELS: Wording(
        "{value} equals no label, and may stand for several, as 7 may for '07' and '007'",
        "Give the text of one of them. Where pandas reads the column, pass it dtype=str.",
    ),
    flags.MIXED_UNITS: Wording(
        "{value} is in another unit than other times of the column, as a date beside datetimes is",
        "Give a recipe with time_unit=, or fit the collator.",
    ),
    flags.UNEXPECTED_TIME: Wording(
        "{value} is a time, but fit() saw none in this column, so its unit is unknown",
        "Pass numbers, as for fit(), or give a recipe with their time_unit=.",
    ),
    flags.UNKNOWN: Wording(
        "{value} is not in the vocabulary",
        "Add it, or give unknown= a code for such labels.",
    ),
    flags.MISSING: Wording(
        "a value is missing, and {dtype} has no NaN",
        "Fix the cell, or give the column a recipe with fill= or a float dtype.",
    ),
    flags.RANGE: Wording(
        "{value} is out of range for {dtype}",
        "Fix it, or route the column with a wider dtype.",
    ),
    flags.INEXACT: Wording(
        "{value} can't be held exactly by {dtype}",
        "To keep it exact, route it with {recipe}(dtype=torch.int64). "
        "To round it, use {recipe}(dtype=torch.{dtype}), or pass lossy='allow'.",
        "some integers or times can't be held exactly by {dtype}",
    ),
    flags.OVERFLOW: Wording(
        "{value} is too large for {dtype} and would become infinite",
        "Route it with {recipe}(dtype=torch.float64), or pass lossy='allow'.",
        "some finite numbers are too large for {dtype} and become infinite",
    ),
    flags.FRACTION: Wording(
        "{value} has a fraction that {dtype} would cut off",
        "If it is an id, a code or a mask, fix it. "
        "If not, route it with {recipe}(dtype=torch.float64), or pass lossy='allow'.",
        "some fractions are cut off by {dtype}",
    ),
    flags.ROUNDED: Wording(
        "{value} is a float too large to be an exact integer, so it may have lost digits",
        "Read the column as text or as nullable integers (pandas' Int64), or pass lossy='allow'.",
        "some floats are too large to be exact integers, so they may have lost digits",
    ),
}
