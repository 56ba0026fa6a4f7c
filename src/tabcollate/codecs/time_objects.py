"""The dates, times and durations of Python, NumPy and pandas, as NumPy's."""

from __future__ import annotations

import contextlib
import datetime
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate import kernels
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import Array
from tabcollate.sources.levels import Times

INT64_MAX = 2**63 - 1
SECONDS = {"W": 604800, "D": 86400, "h": 3600, "m": 60, "s": 1} | {
    unit: Fraction(1, 1000 ** (place + 1))
    for place, unit in enumerate(["ms", "us", "ns", "ps", "fs", "as"])
}
_IN_ARROW: dict[type, pa.DataType] = {
    datetime.datetime: pa.timestamp("us"),
    datetime.date: pa.date32(),
}


def join_times(items: list[Any]) -> tuple[Array, list[int], list[CollateError]]:
    """In the finest unit among them, the rows that had a coarser one, and any faults."""
    types = kernels.types_of(items)
    if len(types) == 1 and (kind := _IN_ARROW.get(types.pop())) is not None:
        with contextlib.suppress(pa.ArrowException, OverflowError):
            return pa.array(items, kind).to_numpy(zero_copy_only=False), [], []
    times, problems = list(map(_as_numpy, items)), {}
    if len({getattr(time, "dtype", None) for time in times}) == 1 and times[0] is not None:
        return np.array(times, times[0].dtype), [], []
    for row, time in enumerate(times):
        if time is None:
            problems[row] = f"{items[row]} is out of range in microseconds. Give it as a number."
        elif times[0] is not None and type(time) is not type(times[0]):
            problems[row] = "dates and durations are mixed. Give each its own column."
        elif type(time) is np.timedelta64 and _is_calendar(time) != _is_calendar(times[0]):
            problems[row] = "months and years have no fixed length. Give all durations one unit."
    joined = np.array([] if problems else times)
    for row, (time, held) in enumerate(zip(times, joined, strict=False)):
        if time.dtype != joined.dtype and held.astype(time.dtype) != time and time == time:
            problems[row] = (
                f"{time} is out of range for {joined.dtype}, the finest unit in the column. "
                "Give its times one unit."
            )
    units = {row: time.dtype for row, time in enumerate(times) if not problems and time == time}
    finest = np.result_type(*set(units.values())) if units else None
    coarser = [row for row, unit in units.items() if unit != finest]
    return joined, coarser, [CollateError(problem, row=row) for row, problem in problems.items()]


def in_fixed_unit(times: Times) -> tuple[Array, str]:
    """Their int64 counts, and the unit. Months and years, which differ in length, become days."""
    unit = np.datetime_data(times.dtype)[0]
    if unit in SECONDS:
        return times.counts.astype(np.int64, copy=False), unit
    return times.as_numpy().astype("M8[D]").view(np.int64), "D"


def _is_calendar(time: Any) -> bool:
    return time is not None and np.datetime_data(time.dtype)[0] in ("Y", "M")


def time_key(item: Any) -> Any:
    """Equal for equal times, whatever their type and unit."""
    time = _as_numpy(item) if item == item else None
    if time is None or (unit := np.datetime_data(time.dtype))[0] not in SECONDS:
        return item
    return time.dtype.kind, int(time.astype(np.int64)) * unit[1] * SECONDS[unit[0]]


def _as_numpy(item: Any) -> Any:
    if hasattr(item, "asm8"):  # pandas keeps its own unit
        return item.asm8
    if isinstance(item, datetime.datetime):
        shift = item.utcoffset() or datetime.timedelta()
        return np.datetime64(item.replace(tzinfo=None), "us") - np.timedelta64(shift, "us")
    if isinstance(item, datetime.time):
        seconds = item.hour * 3600 + item.minute * 60 + item.second
        return np.timedelta64(seconds * 10**6 + item.microsecond, "us")
    if isinstance(item, datetime.date):
        return np.datetime64(item, "D")
    if isinstance(item, datetime.timedelta):
        count = item // datetime.timedelta(microseconds=1)
        return np.timedelta64(count, "us") if abs(count) <= INT64_MAX else None
    return item
