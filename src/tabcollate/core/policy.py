"""A collator's options, and its one policy for missing values, unknown labels and loss."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from tabcollate.core.dtypes import FLOAT32, DType
from tabcollate.core.ragged import MAX_PADDING_BYTES, Ragged, row_of
from tabcollate.errors import CollateError, CollateWarning, check_choice, quote
from tabcollate.kernels.contract import (
    AMBIGUOUS,
    FRACTION,
    INEXACT,
    MISSING,
    OVERFLOW,
    RANGE,
    UNKNOWN,
    Array,
    add_flag,
)

Lossy: TypeAlias = Literal["warn", "raise", "allow"]
_LOSSES = INEXACT | OVERFLOW | FRACTION
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep

# The error about one value, the warning about some, and the remedy. The first that applies is told.
_WORDING = {
    UNKNOWN: (
        "{value} is not in the vocabulary",
        "",
        "Add it, or give unknown= a code for such labels.",
    ),
    MISSING: (
        "a value is missing, and {dtype} has no NaN",
        "",
        "Give the column a recipe with fill=, or a float dtype.",
    ),
    RANGE: (
        "{value} is out of range for {dtype}",
        "",
        "Fix it, or route the column with a wider dtype.",
    ),
    INEXACT: (
        "{value} can't be held exactly by {dtype}",
        "some integers or times can't be held exactly by {dtype}",
        "Route it with {recipe}(dtype=torch.int64), or pass lossy='allow'.",
    ),
    OVERFLOW: (
        "{value} is too large for {dtype} and would become infinite",
        "some finite numbers are too large for {dtype} and become infinite",
        "Route it with {recipe}(dtype=torch.float64), or pass lossy='allow'.",
    ),
    FRACTION: (
        "{value} has a fraction that {dtype} would cut off",
        "some fractions are cut off by {dtype}",
        "Route it with {recipe}(dtype=torch.float64), or pass lossy='allow'.",
    ),
    AMBIGUOUS: (
        "",
        "text such as '1,234', '1,5' or '1 234' was read as a list, but may be one number with "
        "a thousands separator or a decimal comma",
        "If it is a list, route it with Pad(). "
        "If not, give the file's reader thousands= or decimal=.",
    ),
}


@dataclass(frozen=True, slots=True)
class Options:
    """What a collator tells every recipe."""

    dtype: DType = FLOAT32
    reshape: bool = True
    parse_lists: bool = True
    lossy: Lossy = "warn"
    max_padding_bytes: int = MAX_PADDING_BYTES
    # The (column, flag) pairs that were warned about. None warns on every call.
    warned: dict[tuple[Hashable, int], object] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        check_choice("lossy", self.lossy, ("warn", "raise", "allow"))
        limit: Any = self.max_padding_bytes
        if isinstance(limit, bool) or not hasattr(limit, "real") or not limit >= 0:
            raise CollateError(f"max_padding_bytes must be a number from 0 up, not {quote(limit)}.")


def warnings_under(lossy: Lossy) -> int:
    """The flags that are warned about."""
    return AMBIGUOUS | (_LOSSES if lossy == "warn" else 0)


def errors_among(seen: int, lossy: Lossy, has_fill: bool) -> int:
    """A float dtype never has a MISSING flag here, since it holds NaN."""
    return seen & (
        UNKNOWN | RANGE | (0 if has_fill else MISSING) | (_LOSSES if lossy == "raise" else 0)
    )


def first_error(rows: Ragged, errors: int, quote_value: Callable[[int, int], str]) -> CollateError:
    """`quote_value(row, flag)` gives a flagged value as it was written."""
    assert rows.flags is not None
    flag = next(flag for flag in _WORDING if errors & flag)
    marked = (rows.flags & flag).reshape(len(rows.flags), -1).any(axis=1)
    row = row_of(rows.offsets, int(marked.argmax()))
    problem, _, remedy = _WORDING[flag]
    value = quote_value(row, flag) if "{value}" in problem else ""
    words = _words(rows.dtype, rows.rank)
    return CollateError(f"{problem}. {remedy}".format(value=value, **words), row=row)


def _words(dtype: DType, rank: int) -> dict[str, str]:
    return {"dtype": dtype.name, "recipe": "Pad" if rank else "Scalar"}


def fill_missing(rows: Ragged, fill: Array) -> None:
    """Replaces missing values, which stay flagged as such. The input's memory is not written."""
    if rows.flags is None and not rows.dtype.is_float:
        return
    missing = rows.missing()
    if missing.any():
        if not rows.fresh:
            rows.values, rows.fresh = rows.values.copy(), True
        np.putmask(rows.values, missing, fill)
        rows.flags = add_flag(missing, MISSING, rows.flags)


def warn(name: Hashable, seen: int, dtype: DType, rank: int, options: Options) -> None:
    """Names no row or value, so that Python's filters see the same warning on every batch."""
    warned = options.warned
    flags = [flag for flag in _WORDING if seen & flag & warnings_under(options.lossy)]
    if warned is not None:
        claim = object()  # setdefault is atomic, so of several threads only one warns
        flags = [flag for flag in flags if warned.setdefault((name, flag), claim) is claim]
    if not flags:
        return
    text = " Also, ".join(f"{_WORDING[flag][1]}. {_WORDING[flag][2]}" for flag in flags)
    place = "" if name is None else f"column {name!r}: "
    try:
        warnings.warn(place + text.format(**_words(dtype, rank)), CollateWarning, _caller())
    except CollateWarning:  # as an error it must stop the next batch too
        for flag in flags:
            (warned or {}).pop((name, flag), None)
        raise


def _caller() -> int:
    """The stack level of the first frame outside this package."""
    frame, level = sys._getframe(1), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    return level
