"""Reads dates and times in ISO 8601. CSV readers differ on whether they parse these."""

from __future__ import annotations

import datetime
import re

import numpy as np

from tabcollate.kernels.cells import texts_of
from tabcollate.kernels.contract import Array, Cells

# `datetime.fromisoformat` accepts other forms in each version of Python.
_ISO = re.compile(
    r"(\d{4})-(\d\d)-(\d\d)"
    r"(?:[T ](\d\d)(?=:|\d{4})(:?)(\d\d)(?:\5(\d\d)(?:\.(\d{1,22}))?)?"
    r"(?:Z|([-+])([01]\d|2[0-3])(?:(:?)([0-5]\d)(?:\11([0-5]\d))?)?)?)?(?: UTC)?",
    re.ASCII,
)
_BEFORE_OFFSET = re.compile(r"(?<=\d) (?=[-+]\d\d)")
_EPOCH = datetime.datetime(1970, 1, 1)
_NAT = -(2**63)


def parse_times(cells: Cells) -> tuple[Array, list[int]]:
    """Each cell's time or NaT, and the rows that are neither a time nor blank.

    The unit is the microsecond, unless some time has nanoseconds. Those reach only from 1677 to
    2262, so a time beyond is then among the other rows, and never has nanoseconds of its own.
    """
    texts = [(text or "").strip(" \t\n\v\f\r") for text in texts_of(cells)]
    counts = list(map(nanoseconds, texts))
    has_nanoseconds = any(count and count % 1000 and abs(count) < 2**63 for count in counts)
    unit, step = ("ns", 1) if has_nanoseconds else ("us", 1000)
    times = [_NAT if n is None or abs(n // step) >= 2**63 else n // step for n in counts]
    others = [row for row, time in enumerate(times) if time == _NAT and texts[row]]
    return np.array(times, np.int64).view(f"M8[{unit}]"), others


def iso_texts(count: int) -> list[str]:
    """The usual ways to write nanoseconds from the epoch, the shortest first."""
    text = str(np.datetime64(count // 10**9, "s")) + f".{count % 10**9:09}".rstrip("0").rstrip(".")
    with_clock = [text, text.replace("T", " ")]
    return [text[:10], *with_clock] if text.endswith("T00:00:00") else with_clock


def nanoseconds(text: str) -> int | None:
    match = _ISO.fullmatch(_BEFORE_OFFSET.sub("", text.replace("\ufeff", " ").strip()))
    if match is None:
        return None
    year, month, day, hour, minute, second = (int(n or 0) for n in match.group(1, 2, 3, 4, 6, 7))
    try:
        time = datetime.datetime(year, month, day, hour, minute, second)
    except ValueError:
        return None
    hours, minutes, seconds = (int(part or 0) for part in match.group(10, 12, 13))
    offset = (hours * 3600 + minutes * 60 + seconds) * (-1 if match[9] == "-" else 1)
    elapsed = (time - _EPOCH) // datetime.timedelta(seconds=1) - offset
    return elapsed * 10**9 + int((match[8] or "")[:9].ljust(9, "0"))
