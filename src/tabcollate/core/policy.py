"""A collator's options, and its one policy for missing values, unknown labels and loss."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from tabcollate.core.dtypes import FLOAT32, DType
from tabcollate.core.ragged import MAX_PADDING_BYTES, Ragged, flagged_rows
from tabcollate.core.wording import WORDING
from tabcollate.errors import (
    CollateError,
    CollateWarning,
    batch_error,
    check_choice,
    first_of,
    quote,
)
from tabcollate.kernels.contract import LOSSES, MISSING, Array, Instruction, add_flag

Lossy: TypeAlias = Literal["warn", "raise", "allow"]


@dataclass(frozen=True, slots=True)
class Options:
    """What a collator tells every recipe."""

    dtype: DType = FLOAT32
    reshape: bool = True
    parse_lists: bool = True
    lossy: Lossy = "raise"
    max_padding_bytes: int = MAX_PADDING_BYTES
    # The (column, kind) pairs that were warned about. None warns on every call.
    warned: dict[tuple[Hashable, Hashable], object] | None = field(default=None, compare=False)
    # What later batches are held to: each Stack's layout, and each column's unit of time.
    # None where batches have nothing to do with one another.
    first_seen: dict[Hashable, Any] | None = field(default=None, compare=False)
    quiet: bool = False  # nothing is warned about
    fitting: bool = False  # what is still to be learnt gives stand-in values
    is_fitted: bool = False

    def __post_init__(self) -> None:
        check_choice("lossy", self.lossy, ("warn", "raise", "allow"))
        limit: Any = self.max_padding_bytes
        if isinstance(limit, bool) or not hasattr(limit, "real") or not limit >= 0:
            raise CollateError(f"max_padding_bytes must be a number from 0 up, not {quote(limit)}.")


def _errors_among(seen: int, lossy: Lossy) -> int:
    """A float dtype never has a MISSING flag here, since it holds NaN."""
    return seen if lossy == "raise" else seen & ~LOSSES


def check_instruction(settled: int, options: Options) -> Instruction:
    """`judge` for the machine: the flags that it leaves to Python, and those that it reports."""
    flags = 0xFF & ~settled
    reported = flags & LOSSES if options.lossy == "warn" else 0
    return "check", _errors_among(flags, options.lossy), reported


def judge(
    rows: Ragged, settled: int, options: Options, quote_value: Callable[[int, int], str]
) -> None:
    """Raises or warns about one column's flags, but for those that its recipe has `settled`.

    `quote_value(row, flag)` shows a value.
    """
    assert rows.flags is not None
    seen = int(np.bitwise_or.reduce(rows.flags, axis=None)) & ~settled
    if errors := _errors_among(seen, options.lossy):
        raise _first_error(rows, errors, quote_value)
    if seen and options.lossy == "warn":
        warn(rows.name, seen, rows.dtype, rows.rank, options)


def _first_error(rows: Ragged, errors: int, quote_value: Callable[[int, int], str]) -> CollateError:
    assert rows.flags is not None
    flag = next(flag for flag in WORDING if errors & flag)
    problem, remedy, _ = WORDING[flag]
    words = _words(rows.dtype, rows.rank)

    def error(row: int) -> CollateError:
        value = quote_value(row, flag) if "{value}" in problem else ""
        return CollateError(f"{problem}. {remedy}".format(value=value, **words), row=row)

    return first_of(map(error, flagged_rows(rows, flag)))


def _words(dtype: DType, rank: int) -> dict[str, str]:
    lists = f"Pad(ndim={rank})" if rank > 1 else "Pad()"
    return {"dtype": dtype.name, "recipe": "Pad" if rank else "Scalar", "lists": lists}


def check_unit(name: Hashable, unit: str, options: Options) -> None:
    """Times without a `time_unit` must come in one unit in every batch."""
    if options.first_seen is None or options.quiet or name is None:
        return
    if (earlier := options.first_seen.setdefault(("unit", name), unit)) != unit:
        raise batch_error(
            f"its times have the unit {unit!r}, but had {earlier!r} in an earlier batch. "
            "Give a recipe with time_unit=, or fit the collator.",
            row=0,
        )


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
    words = _words(dtype, rank)
    texts = {
        flag: f"{wording.warning}. {wording.remedy}".format(**words)
        for flag, wording in WORDING.items()
        if seen & flag
    }
    warn_once(name, texts, options)


def warn_once(name: Hashable, texts: Mapping[Any, str], options: Options) -> None:
    """One warning, with the text of each kind that this column has not had."""
    if options.quiet:
        return
    warned, kinds = options.warned, list(texts)
    if warned is not None:
        claim = object()  # setdefault is atomic, so of several threads only one warns
        kinds = [kind for kind in kinds if warned.setdefault((name, kind), claim) is claim]
    if not kinds:
        return
    place = "" if name is None else f"column {name!r}: "
    try:
        warnings.warn(
            place + " Also, ".join(map(texts.__getitem__, kinds)), CollateWarning, stacklevel=2
        )
    except CollateWarning:  # as an error it must stop the next batch too
        for kind in kinds:
            (warned or {}).pop((name, kind), None)
        raise
