"""Reads dates, times and durations as counts from the epoch."""

from __future__ import annotations

import datetime
import re
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from tabcollate.dtypes import add_flag, holds
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import FRACTION, INEXACT, RANGE, Array
from tabcollate.ragged import Ragged

if TYPE_CHECKING:
    from tabcollate.read.reader import Reader

TIME_UNITS = ("D", "s", "ms", "us", "ns")
TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
_SECONDS = {"W": 604800, "D": 86400, "h": 3600, "m": 60, "s": 1} | {
    unit: Fraction(1, 1000 ** (place + 1))
    for place, unit in enumerate(["ms", "us", "ns", "ps", "fs", "as"])
}
_INT64_MAX = 2**63 - 1
_ISO = re.compile(
    r"(\d{4}-\d\d-\d\d(?:[T ][\d:]{5,8}(?:\.\d{6}(\d{1,3}))?[-+.:\dZ]{0,13})?)(?: UTC)?"
)


def parse_iso(text: str) -> Any:
    """A date or time in ISO 8601, or None. CSV readers differ on whether they parse these."""
    match = _ISO.fullmatch(text.strip())
    try:
        time = _as_numpy(datetime.datetime.fromisoformat(match[1] if match else ""))
    except ValueError:
        return None
    nanoseconds = int(((match and match[2]) or "").ljust(3, "0"))
    if not nanoseconds:
        return time
    count = int(time.astype(np.int64)) * 1000 + nanoseconds
    return np.datetime64(count, "ns") if abs(count) <= _INT64_MAX else None


def read_time_objects(items: list[Any], reader: Reader, depth: int) -> Ragged:
    """In the finest unit among them."""
    times = list(map(_as_numpy, items))
    for row, time in enumerate(times):
        if time is None:
            raise CollateError(
                f"{items[row]} is out of range in microseconds. Give it as a number.", row=row
            )
        if type(time) is not type(times[0]):
            raise CollateError("dates and durations are mixed. Give each its own column.", row=row)
    joined = np.array(times)
    for row, time in enumerate(times):
        if time.dtype != joined.dtype and joined[row].astype(time.dtype) != time and time == time:
            raise CollateError(
                f"{time} is out of range for {joined.dtype}, the finest unit in the column. "
                "Give its times one unit.",
                row=row,
            )
    return read_times(joined, None, reader)


def time_key(item: Any) -> Any:
    """Equal for equal times, whatever their type and unit."""
    time = _as_numpy(item) if item == item else None
    if time is None or (unit := np.datetime_data(time.dtype))[0] not in _SECONDS:
        return item
    return time.dtype.kind, int(time.astype(np.int64)) * unit[1] * _SECONDS[unit[0]]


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
        return np.timedelta64(count, "us") if abs(count) <= _INT64_MAX else None
    return item


def read_times(times: Array, missing: Array | None, reader: Reader) -> Ragged:
    unit, step = np.datetime_data(times.dtype)
    if reader.time_unit and unit in ("Y", "M"):
        if times.dtype.kind == "m":
            raise CollateError("months and years have no fixed length. Convert them first.")
        unit = "D"
    if step != 1 or unit != np.datetime_data(times.dtype)[0]:
        times = times.astype(f"{times.dtype.kind}8[{unit}]")
    absent = np.isnat(times) if missing is None else np.isnat(times) | missing
    return read_counts(times.astype(np.int64), absent if absent.any() else None, unit, reader)


def read_counts(counts: Array, missing: Array | None, unit: str, reader: Reader) -> Ragged:
    if reader.time_unit is None or unit in (reader.time_unit, "generic"):
        return reader.numbers(counts, missing)
    ratio = Fraction(_SECONDS[unit]) / _SECONDS[reader.time_unit]
    counts = (
        counts.astype(np.int64)
        if missing is None
        else np.where(missing, 0, counts.astype(np.int64))
    )
    if ratio > 1:
        limit = _INT64_MAX // ratio.numerator
        beyond = (counts > limit) | (counts < -limit)
        ragged = reader.numbers(np.where(beyond, 0, counts) * ratio.numerator, missing, True)
        return _marked(ragged, beyond, RANGE)
    whole, part = np.divmod(counts, min(ratio.denominator, _INT64_MAX))
    if not reader.target.is_float:
        return _marked(reader.numbers(whole, missing, True), part != 0, FRACTION)
    exact = np.abs(counts) < 2**53  # then one division rounds correctly
    values = np.where(
        exact, counts / float(ratio.denominator), whole + part / float(ratio.denominator)
    )
    return _marked(
        reader.numbers(values, missing, True), ~holds(whole, reader.target.precision), INEXACT
    )


def _marked(ragged: Ragged, where: Array, flag: int) -> Ragged:
    ragged.flags = add_flag(where, flag, ragged.flags)
    return ragged
