"""Time zones by name, and their offsets from UTC."""

from __future__ import annotations

import bisect
import contextlib
import functools
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np

from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import Array

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
# From 1900 to 2100, in steps that are shorter than any offset has lasted.
_TABULATED = range(-2_208_988_800, 4_102_444_800, 3 * 86400)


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


def offset_at(zone: tzinfo, seconds: float) -> float:
    time = _EPOCH + timedelta(seconds=min(max(seconds, -6.2e10), 2.5e11))  # years 1 to 9999
    return (time.astimezone(zone).utcoffset() or timedelta()).total_seconds()


@functools.cache
def _table(name: str) -> tuple[Array, Array]:
    """When each of a zone's offsets starts, and the offsets. They are NaN beyond the table."""
    zone = zone_named(name)
    if isinstance(zone, timezone):
        return np.array([-np.inf]), np.array([offset_at(zone, 0)])
    offset = functools.partial(offset_at, zone)
    starts, offsets = [_TABULATED[0]], [offset(_TABULATED[0])]
    for stop in _TABULATED:
        if offset(stop) != offsets[-1]:
            since = range(stop - _TABULATED.step, stop)
            place = bisect.bisect(since, False, key=lambda time: offset(time) != offsets[-1])
            starts.append(since.start + place)
            offsets.append(offset(stop))
    return np.array([-np.inf, *starts, _TABULATED[-1]]), np.array([np.nan, *offsets, np.nan])


def table_for_machine(name: bytes) -> tuple[bytes, ...] | None:
    with contextlib.suppress(CollateError):
        return tuple(each.tobytes() for each in _table(name.decode(errors="replace")))
    return None


def in_zone(seconds: Array, name: str | None) -> Array:
    """From UTC to what a clock in that zone shows."""
    if name is None:
        return seconds
    starts, offsets = _table(name)
    shifts = offsets[np.searchsorted(starts, seconds, "right") - 1]
    beyond = np.isnan(shifts) & np.isfinite(seconds)
    shifts[beyond] = list(map(functools.partial(offset_at, zone_named(name)), seconds[beyond]))
    return np.asarray(seconds + np.nan_to_num(shifts))
