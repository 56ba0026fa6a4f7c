"""The kinds of values that a column of times may hold. `fit` notes them, and refuses others."""

from __future__ import annotations

import datetime
import enum

import numpy as np

from tabcollate.codecs.text import matches
from tabcollate.core.ragged import Ragged, refused, rows_of
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import Array
from tabcollate.sources.levels import Leaves, Numbers, Text, Times


class TimeKind(enum.IntFlag):
    """kernels/cpp/time_parser.h repeats these numbers."""

    NUMBER = 1
    DURATION = 2
    NAIVE = 4  # a date, or a time without a zone
    UTC = 8
    ZONED = 16  # in any other zone


INSTANTS = TimeKind.NAIVE | TimeKind.UTC | TimeKind.ZONED
_UTC = ("UTC", "Etc/UTC", "+00:00")
_CLOCK = r"[T ]\d[\d:.]+ ?"
_HAS_ZONE = _CLOCK + r"(Z|UTC|[-+]\d\d[\d:]*)( UTC)?\s*$"
_HAS_OFFSET = _CLOCK + r"[-+][0:]*[1-9][\d:]*( UTC)?\s*$"
_NUMBERS = r"^[\s\[(]*[-+]?\d*\.?\d+([eE][-+]?\d+)?($|[\s,\])])"
_PROBLEMS: dict[int, str] = {
    TimeKind.NUMBER: "this is a number, but fit() saw times, so its unit is unknown. Pass times or "
    "ISO 8601 text, or give the recipe the numbers' time_unit= before it is fitted.",
    TimeKind.DURATION: "this is a duration, but fit() saw dates or timestamps. Pass those.",
    TimeKind.NAIVE: "this time has no zone, but those that fit() saw had one. Give it its zone or "
    "offset, as in 2024-01-05T10:15+09:00.",
    TimeKind.UTC: "this time is in UTC, but fit() saw times with their local offsets. Pass those, "
    "or give TimePart a tz=.",
    TimeKind.ZONED: "this time has a zone, but those that fit() saw had none, so theirs is "
    "unknown. Pass it without its zone, or fit on times that have one.",
}
_NO_DURATION = "this is a date or a timestamp, but fit() saw durations. Pass those."


def kinds_of(leaves: Leaves, rows: Ragged) -> Array:
    """The kind of each leaf, from which `rows` were decoded. It is 0 for a missing one."""
    is_present = ~rows.missing()
    if rows.rank:
        places = rows_of(rows.offsets, np.nonzero(is_present)[0])
        is_present = np.isin(np.arange(len(rows)), places)
    return np.asarray(is_present * _kinds_of(leaves), np.uint8)


def _kinds_of(leaves: Leaves) -> Array | int:
    if isinstance(leaves, Text):
        kinds = np.where(matches(leaves, _NUMBERS), TimeKind.NUMBER, TimeKind.NAIVE)
        if (has_zone := matches(leaves, _HAS_ZONE)).any():
            kinds[has_zone] = TimeKind.UTC
            kinds[matches(leaves, _HAS_OFFSET)] = TimeKind.ZONED
        return kinds
    if isinstance(leaves, Times):
        if leaves.dtype.kind == "m":
            return TimeKind.DURATION
        if leaves.zone is None:
            return TimeKind.NAIVE
        return TimeKind.UTC if leaves.zone in _UTC else TimeKind.ZONED
    if isinstance(leaves, Numbers) or not isinstance(leaves.items, list):
        return TimeKind.NUMBER
    return np.array(list(map(_kind_of, leaves.items)), np.uint8)


def _kind_of(item: object) -> TimeKind:
    if isinstance(item, datetime.timedelta | datetime.time | np.timedelta64):
        return TimeKind.DURATION
    if isinstance(item, datetime.datetime) and item.tzinfo is not None:
        return TimeKind.ZONED if item.utcoffset() else TimeKind.UTC
    return TimeKind.NAIVE if isinstance(item, datetime.date | np.datetime64) else TimeKind.NUMBER


def unless_refused(leaves: Leaves, rows: Ragged, kinds: int, most_faults: int) -> Ragged:
    """The rows, or the faults of those whose leaves are of these kinds."""
    found = kinds_of(leaves, rows) & np.uint8(kinds)
    problems = _PROBLEMS
    if kinds & INSTANTS == INSTANTS:
        problems = problems | {kind: _NO_DURATION for kind in TimeKind if kind & INSTANTS}
    bad = np.flatnonzero(found)[:most_faults].tolist()
    return refused([CollateError(problems[found[row]], row=row) for row in bad]) if bad else rows


def refused_after(seen: int) -> int:
    """The kinds of times that can't be placed beside those that `fit` saw."""
    if not seen & INSTANTS:
        return INSTANTS if seen & TimeKind.DURATION else 0
    kinds = TimeKind.DURATION
    if seen & TimeKind.ZONED:
        kinds |= TimeKind.NAIVE
    elif not seen & TimeKind.UTC:
        kinds |= TimeKind.ZONED
    return int(kinds) & ~seen
