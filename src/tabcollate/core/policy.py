"""A collator's options, and its one policy for missing values, unknown labels and loss."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from tabcollate.core.dtypes import FLOAT32, DType
from tabcollate.core.ragged import MAX_PADDING_BYTES, Ragged, rows_of
from tabcollate.core.wording import WORDING
from tabcollate.errors import CollateError, CollateWarning, check_choice, first_of, quote
from tabcollate.kernels.contract import (
    FRACTION,
    INEXACT,
    MISSING,
    OVERFLOW,
    RANGE,
    ROUNDED,
    SEPARATOR,
    UNKNOWN,
    Array,
    add_flag,
)

Lossy: TypeAlias = Literal["warn", "raise", "allow"]
_LOSSES = INEXACT | OVERFLOW | FRACTION | ROUNDED
_DOUBTS = sum(flag for flag, wording in WORDING.items() if not wording.error)
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


@dataclass(frozen=True, slots=True)
class Options:
    """What a collator tells every recipe."""

    dtype: DType = FLOAT32
    reshape: bool = True
    parse_lists: bool = True
    lossy: Lossy = "warn"
    max_padding_bytes: int = MAX_PADDING_BYTES
    # The (column, kind) pairs that were warned about. None warns on every call.
    warned: dict[tuple[Hashable, Hashable], object] | None = field(default=None, compare=False)
    # By its names, the first layout of each Stack.
    layouts: dict[Hashable, Any] = field(default_factory=dict, compare=False)
    quiet: bool = False  # nothing is warned about
    fitting: bool = False  # what is still to be learnt gives stand-in values
    is_fitted: bool = False

    def __post_init__(self) -> None:
        check_choice("lossy", self.lossy, ("warn", "raise", "allow"))
        limit: Any = self.max_padding_bytes
        if isinstance(limit, bool) or not hasattr(limit, "real") or not limit >= 0:
            raise CollateError(f"max_padding_bytes must be a number from 0 up, not {quote(limit)}.")


def warnings_under(lossy: Lossy) -> int:
    """The flags that are warned about."""
    return _DOUBTS | (_LOSSES if lossy == "warn" else 0)


def errors_among(seen: int, lossy: Lossy, has_fill: bool) -> int:
    """A float dtype never has a MISSING flag here, since it holds NaN."""
    return seen & (
        UNKNOWN | RANGE | (0 if has_fill else MISSING) | (_LOSSES if lossy == "raise" else 0)
    )


def judge(
    rows: Ragged, has_fill: bool, options: Options, quote_value: Callable[[int, int], str]
) -> None:
    """Raises or warns about the flags of one column. `quote_value(row, flag)` shows a value."""
    assert rows.flags is not None
    seen = int(np.bitwise_or.reduce(rows.flags, axis=None))
    if errors := errors_among(seen, options.lossy, has_fill):
        raise _first_error(rows, errors, quote_value)
    if seen > MISSING:
        warn(rows.names[0], seen, rows.dtype, rows.rank, options)


def _first_error(rows: Ragged, errors: int, quote_value: Callable[[int, int], str]) -> CollateError:
    assert rows.flags is not None
    flag = next(flag for flag in WORDING if errors & flag)
    marks = rows.flags.reshape(len(rows.flags), -1)
    problem, _, remedy = WORDING[flag]
    if flag == UNKNOWN and int(marks.max()) >= SEPARATOR:
        remedy += " If it is a list, give separator=."
    words = _words(rows.dtype, rows.rank)

    def error(row: int) -> CollateError:
        value = quote_value(row, flag) if "{value}" in problem else ""
        return CollateError(f"{problem}. {remedy}".format(value=value, **words), row=row)

    return first_of(map(error, rows_of(rows.offsets, np.flatnonzero((marks & flag).any(axis=1)))))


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
    flags = [flag for flag in WORDING if seen & flag & warnings_under(options.lossy)]
    texts = {flag: f"{WORDING[flag].warning}. {WORDING[flag].remedy}" for flag in flags}
    warn_once(
        name, {flag: text.format(**_words(dtype, rank)) for flag, text in texts.items()}, options
    )


def warn_once(name: Hashable, texts: Mapping[Any, str], options: Options) -> None:
    """One warning, with the text of each kind that this column has not had."""
    warned, kinds = options.warned, [] if options.quiet else list(texts)
    if warned is not None:
        claim = object()  # setdefault is atomic, so of several threads only one warns
        kinds = [kind for kind in kinds if warned.setdefault((name, kind), claim) is claim]
    if not kinds:
        return
    place = "" if name is None else f"column {name!r}: "
    try:
        warnings.warn(
            place + " Also, ".join(map(texts.__getitem__, kinds)), CollateWarning, _caller()
        )
    except CollateWarning:  # as an error it must stop the next batch too
        for kind in kinds:
            (warned or {}).pop((name, kind), None)
        raise


def _caller() -> int:
    """The stack level of the first frame outside this package."""
    frame, level = sys._getframe(1), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    return level
