"""Reads dates and times in ISO 8601. CSV readers differ on whether they parse these."""

from __future__ import annotations

import datetime
import re

import numpy as np

from tabcollate.kernels.contract import Array, Cells
from tabcollate.kernels.reference.text import texts_of

_ISO = re.compile(
    r"(\d{4}-\d\d-\d\d(?:[T ][\d:]{5,8}(?:\.\d{6}(\d{1,3}))?[-+.:\dZ]{0,13})?)(?: UTC)?"
)
_BEFORE_OFFSET = re.compile(r"(?<=\d) (?=[-+]\d\d)")
_EPOCH = datetime.datetime(1970, 1, 1)
_NAT = -(2**63)


def parse_times(cells: Cells) -> tuple[Array, list[int]]:
    """Each cell's time or NaT, and the rows that are neither a time nor blank.

    The unit is the microsecond, unless some time has nanoseconds.
    """
    texts = [(text or "").strip(" \t\n\v\f\r") for text in texts_of(cells)]
    counts = list(map(nanoseconds, texts))
    unit, step = ("ns", 1) if any(count and count % 1000 for count in counts) else ("us", 1000)
    times = [_NAT if n is None or abs(n // step) >= 2**63 else n // step for n in counts]
    others = [row for row, time in enumerate(times) if time == _NAT and texts[row]]
    return np.array(times, np.int64).view(f"M8[{unit}]"), others


def iso_texts(count: int) -> list[str]:
    """The usual ways to write nanoseconds from the epoch, the shortest first."""
    text = str(np.datetime64(count // 10**9, "s")) + f".{count % 10**9:09}".rstrip("0").rstrip(".")
    return [text[:-9]] * text.endswith("T00:00:00") + [text, text.replace("T", " ")]


def nanoseconds(text: str) -> int | None:
    match = _ISO.fullmatch(_BEFORE_OFFSET.sub("", text.replace("\ufeff", " ").strip()))
    if match is None:
        return None
    try:
        time = datetime.datetime.fromisoformat(match[1])
    except ValueError:
        return None
    elapsed = time.replace(tzinfo=None) - _EPOCH - (time.utcoffset() or datetime.timedelta())
    return elapsed // datetime.timedelta(microseconds=1) * 1000 + int(
        (match[2] or "").ljust(3, "0")
    )
