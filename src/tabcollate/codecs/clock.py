"""The codec of `TimePart`: times as the whole seconds from 1970 that a clock on the wall shows."""

from __future__ import annotations

import bisect
import contextlib
import functools
import re
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any, ClassVar
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from tabcollate.codecs.text import matches
from tabcollate.codecs.time_kinds import TimeKind, refused_after
from tabcollate.codecs.time_objects import SECONDS
from tabcollate.codecs.times import TimeCodec
from tabcollate.core.ragged import Ragged
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import Array, Instruction
from tabcollate.sources.levels import Text, Times

_MOST_SECONDS = 1e12
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
# From 1900 to 2100, in steps that are shorter than any offset has lasted.
_TABULATED = range(-2_208_988_800, 4_102_444_800, 3 * 86400)
_OFFSET = r"[T ]\d[\d:.]+ ?([-+]\d\d[\d:]*)"
_DATE_ALONE = r"^\s*\d{4}-\d\d-\d\d\s*$"


def zone_named(name: str) -> tzinfo:
    with contextlib.suppress(TypeError, ValueError):
        if zone := datetime.strptime(name, "%z").tzinfo:
            return zone
    try:
        return timezone.utc if name == "UTC" else ZoneInfo(name)
    except (LookupError, OSError, TypeError, ValueError):
        raise CollateError(
            f"the time zone {quote(name)} is unknown. Give a name such as 'Europe/Paris', or an "
            "offset such as '+05:30'. If the system has no zones, install tzdata."
        ) from None


def _offset(zone: tzinfo, seconds: float) -> float:
    time = _EPOCH + timedelta(seconds=min(max(seconds, -6.2e10), 2.5e11))  # years 1 to 9999
    return (time.astimezone(zone).utcoffset() or timedelta()).total_seconds()


@functools.cache
def _table(name: str) -> tuple[Array, Array]:
    """When each of a zone's offsets starts, and the offsets. They are NaN beyond the table."""
    zone = zone_named(name)
    if isinstance(zone, timezone):
        return np.array([-np.inf]), np.array([_offset(zone, 0)])
    offset = functools.partial(_offset, zone)
    starts, offsets = [_TABULATED[0]], [offset(_TABULATED[0])]
    for stop in _TABULATED:
        if offset(stop) != offsets[-1]:
            since = range(stop - _TABULATED.step, stop)
            place = bisect.bisect(since, False, key=lambda time: offset(time) != offsets[-1])
            starts.append(since.start + place)
            offsets.append(offset(stop))
    return np.array([-np.inf, *starts, _TABULATED[-1]]), np.array([np.nan, *offsets, np.nan])


def _table_for_machine(name: bytes) -> tuple[bytes, ...] | None:
    with contextlib.suppress(CollateError):
        return tuple(each.tobytes() for each in _table(name.decode(errors="replace")))
    return None


def _in_zone(seconds: Array, name: str | None) -> Array:
    if name is None:
        return seconds
    starts, offsets = _table(name)
    shifts = offsets[np.searchsorted(starts, seconds, "right") - 1]
    beyond = np.isnan(shifts) & np.isfinite(seconds)
    shifts[beyond] = list(map(functools.partial(_offset, zone_named(name)), seconds[beyond]))
    return np.asarray(seconds + np.nan_to_num(shifts))


@dataclass(frozen=True)
class ClockCodec(TimeCodec):
    """Its `unit` is that of numbers, and empty if none was given. A date is in no zone."""

    zone: str | None = field(kw_only=True)  # None for each time's own

    parses_ahead: ClassVar[bool] = False

    def __str__(self) -> str:
        return f"a clock in {self.zone or 'its own zone'}"

    def instruction(self) -> Instruction:
        return self._instruction("clock", self.refused, self.unit, _table_for_machine, self.zone)

    def after_fit(self, seen: int, zone: str | None, has_learnt_unit: bool) -> TimeCodec:
        """A reader may convert times to UTC, so each is read on the clock that `fit` saw."""
        kinds = refused_after(seen)
        if self.zone is not None:  # which says that times without a zone are in UTC
            return replace(self, refused=kinds & ~int(TimeKind.ZONED))
        if seen & ~int(TimeKind.NUMBER) == TimeKind.UTC:
            zone = "UTC"
        elif seen != TimeKind.ZONED:
            zone = None
        if seen & TimeKind.ZONED and zone is None:
            kinds |= int(TimeKind.UTC | TimeKind.NUMBER) & ~seen
        return replace(self, refused=kinds, zone=zone)

    def times(self, times: Times) -> Ragged:
        if times.dtype.kind == "m":
            problem = (
                "a duration or a time of day has no calendar. Give TimePart dates or timestamps."
            )
            present = ~self.numbers(times.counts, times.missing).missing()
            return self._unless(present, problem, Ragged(np.full(present.shape, np.nan)))
        counts, unit = times.counts.astype(np.int64), np.datetime_data(times.dtype)[0]
        if unit in ("Y", "M", "generic"):
            counts, unit = counts.view(times.dtype).astype("M8[D]").view(np.int64), "D"
        size = SECONDS[unit]
        seconds = (counts // size.denominator).astype(np.float64) * size.numerator
        rows = self.numbers(seconds, times.missing, fresh=True)
        return self._on_clock(rows, unit, self.zone or times.zone)

    def objects(self, items: pa.Array | list[Any]) -> Ragged:
        if self.zone is None and isinstance(items, list):
            items = [x.replace(tzinfo=None) if getattr(x, "tzinfo", None) else x for x in items]
        return super().objects(items)

    def _written(self, times: Times, text: Text) -> Ragged:
        rows = replace(self, zone=None)._unlisted_times(times)
        if self.zone is not None:
            is_date = matches(text, _DATE_ALONE)
            return replace(
                rows, values=np.where(is_date, rows.values, _in_zone(rows.values, self.zone))
            )
        for row in np.flatnonzero(matches(text, _OFFSET) & ~rows.missing()).tolist():
            offset = re.findall(_OFFSET, text.at(row))[0]
            rows.values[row] += _offset(zone_named(offset.ljust(5, "0")), 0)
        return rows

    def _counted(self, rows: Ragged) -> Ragged:
        if not self.unit:
            problem = (
                "a number is no time without its unit. Give the recipe time_unit=, such as 's'."
            )
            return self._unless(~rows.missing(), problem, rows)
        size, rows = SECONDS[self.unit], super()._counted(rows)
        with np.errstate(all="ignore"):
            seconds = np.floor(rows.values * size.numerator / size.denominator)
        return self._on_clock(replace(rows, values=seconds), self.unit, self.zone)

    def _on_clock(self, rows: Ragged, unit: str, zone: str | None) -> Ragged:
        problem = (
            f"counted in {unit!r}, this time is over 30,000 years from 1970. Fix it, or its unit."
        )
        is_far = np.abs(rows.values) > _MOST_SECONDS
        local = _in_zone(rows.values, None if SECONDS[unit] >= SECONDS["D"] else zone)
        return self._unless(is_far, problem, replace(rows, values=local))
