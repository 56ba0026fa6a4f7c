"""Chooses the dtype that keeps a column's values, and says what float32 would do to them."""

from __future__ import annotations

import re
from typing import Any, Literal, NamedTuple

import numpy as np
import torch

from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.times import TimeCodec
from tabcollate.core.dtypes import FLOAT32, FLOAT64, INT64, DType, dtype_of
from tabcollate.core.ragged import Ragged
from tabcollate.kernels.contract import FRACTION, INEXACT, OVERFLOW, RANGE, ROUNDED, Array
from tabcollate.report.bad_cells import try_read
from tabcollate.report.kinds import Sort
from tabcollate.sources.column import Column

_DAMAGE = ROUNDED | INEXACT | OVERFLOW | FRACTION | RANGE
_NAME_WORD = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+")
_ID_WORDS = {"id", "ids", "uid", "key", "keys", "hash", "idx", "index", "token", "tokens"}
_TIME_WORDS = {"time", "times", "timestamp", "timestamps", "ts", "epoch", "date", "at"}


class Choice(NamedTuple):
    loss: Literal["inexact", "overflow"] | None
    options: dict[str, Any] | None  # of the recipe; None if no dtype holds the values


def choose_dtype(name: Any, column: Column, doubles: Ragged, sort: Sort) -> Choice:
    absent = doubles.missing()
    values = doubles.values[~absent] if absent.any() else doubles.values
    words = {word.lower() for word in _NAME_WORD.findall(str(name))}
    is_id = bool(words & _ID_WORDS)
    greatest = max(-values.min(initial=0), values.max(initial=0))
    large = greatest > 2**FLOAT32.precision
    whole = bool(np.isfinite(greatest) and (values == np.trunc(values)).all())
    damage = _damage(try_read(column, Codec(FLOAT32))) if large else 0
    # pandas makes floats of integers beside a NaN, and then no reader knows them for integers.
    once_integers = whole and (is_id or (large and greatest <= 2**FLOAT64.precision))
    fine_times = large and bool(words & (_TIME_WORDS | _ID_WORDS))
    if large and not damage and (once_integers or fine_times):
        damage = INEXACT * bool((values.astype(np.float32) != values).any())
    loss: Any = "overflow" if damage & OVERFLOW else "inexact" if damage else None

    if sort.name == "bool" and values.size and not absent.any() and np.isin(values, (0, 1)).all():
        return Choice(loss, {"dtype": torch.bool})
    counts = whole and sort.name == "integer" and (large or not absent.any())
    if sort.name == "time" or counts or (once_integers and values.size) or (whole and damage):
        # A declared unit survives Parquet, which stores seconds as milliseconds.
        for dtype, unit in [(INT64, sort.time_unit), (INT64, None), (dtype_of(torch.uint64), None)]:
            read = try_read(column, TimeCodec(dtype, unit=unit) if unit else Codec(dtype))
            if isinstance(read, Ragged) and not _damage(read):
                return Choice(
                    loss, {"dtype": dtype.torch, "time_unit": unit, "fill": _fill(read, dtype)}
                )
    if not damage and not fine_times:
        return Choice(loss, {})
    return Choice(loss, None if _damage(doubles) else {"dtype": torch.float64})


def read_as_times(column: Column, probes: list[Any]) -> tuple[Ragged, dict[str, Any]] | None:
    """ISO text as exact counts, and the options that give them."""
    dates = all(len(str(probe)) == len("2000-01-01") for probe in probes)
    for unit in ("D", "us", "ns") if dates else ("us", "ns"):
        read = try_read(column, TimeCodec(INT64, unit=unit))
        if not isinstance(read, Ragged):
            break
        if not _damage(read):
            return read, {"dtype": torch.int64, "time_unit": unit, "fill": _fill(read, INT64)}
    return None


def _damage(read: Any) -> int:
    if not isinstance(read, Ragged):
        return RANGE
    return 0 if read.flags is None else int(np.bitwise_or.reduce(read.flags, axis=None)) & _DAMAGE


def _fill(ragged: Ragged, dtype: DType) -> int | None:
    """A value that stands out, and that the column doesn't hold."""
    absent = ragged.missing()
    if not absent.any():
        return None
    values: Array = ragged.values[~absent]
    if dtype is INT64 and values.min(initial=0) >= 0:
        return -1
    taken, fill = set(values.tolist()), int(np.iinfo(dtype.storage).min)
    while fill in taken:
        fill += 1
    return fill
