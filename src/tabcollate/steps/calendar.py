"""The steps for the calendar and for cycles."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from tabcollate.codecs.time_zones import zone_named
from tabcollate.core.dtypes import as_number
from tabcollate.errors import CollateError, check_choice, quote
from tabcollate.kernels.contract import Array, Instruction
from tabcollate.steps.base import NativeStep

Part: TypeAlias = Literal[
    "year", "month", "day", "weekday", "hour", "minute", "second", "dayofyear"
]
# NumPy's unit for a part, that of the whole which it lies in, and what it counts from.
_UNITS = {
    "month": ("M", "Y", 1),
    "day": ("D", "M", 1),
    "hour": ("h", "D", 0),
    "minute": ("m", "h", 0),
    "second": ("s", "m", 0),
    "dayofyear": ("D", "Y", 1),
}


@dataclass(frozen=True, repr=False)
class TimePart(NativeStep):
    """Gives a part of a time, as a clock on the wall shows it. It is the first step.

    It takes dates, timestamps and their text, and numbers if `time_unit` says what they count.
    Dates stay as they are under any `tz`.

    Args:
        part: "year", "month", "day", "weekday" (Monday is 0), "hour", "minute", "second" or
            "dayofyear".
        tz: The clock's zone, such as "Europe/Paris" or "+05:30". Times without a zone are then
            taken for UTC. By default each time is read in its own zone, or as it is written.

    Examples:
        >>> hour = Scalar(transform=TimePart("hour", tz="Asia/Tokyo"))
        >>> LiteralEvalFloat32Collate(rest=hour)({"t": ["2024-01-05T10:15:00Z"]})
        {'t': tensor([19.])}
    """

    part: Part
    tz: str | None = None

    place = "first"
    gives_fractions = False

    def __post_init__(self) -> None:
        check_choice("part", self.part, get_args(Part))
        if self.tz is not None:
            zone_named(self.tz)

    def define(self, values: Array) -> Array:
        """Its codec gives it the clock's whole seconds from 1970."""
        is_time = np.abs(values) < 2**52
        times = np.where(is_time, values, 0).astype(np.int64).astype("M8[s]")
        if self.part == "year":
            parts = times.astype("M8[Y]").astype(np.int64) + 1970
        elif self.part == "weekday":
            parts = (times.astype("M8[D]").astype(np.int64) + 3) % 7
        else:
            unit, whole, first = _UNITS[self.part]
            elapsed = times.astype(f"M8[{unit}]") - times.astype(f"M8[{whole}]")
            parts = elapsed.astype(np.int64) + first
        return np.where(is_time, parts, np.nan)

    def instruction(self) -> Instruction:
        return "time_part", get_args(Part).index(self.part)


@dataclass(frozen=True, repr=False)
class Cyclic(NativeStep):
    """Gives a new last axis of 2: the sine and the cosine of `2πx / period`. It is the last step.

    Args:
        period: After how much the values repeat, such as 24 for hours.

    Examples:
        >>> LiteralEvalFloat32Collate(rest=Scalar(transform=Cyclic(24)))({"hour": [0, 3]})
        {'hour': tensor([[0.0000, 1.0000], [0.7071, 0.7071]])}
    """

    period: float

    place = "last"
    spread = 2

    def __post_init__(self) -> None:
        period = as_number(self.period, "period")
        if not 0 < period < 2**1023:
            raise CollateError(f"period must be a finite number above 0, not {quote(period)}.")
        object.__setattr__(self, "period", period)

    def define(self, values: Array) -> Array:
        # Whole periods go first, which keeps the digits of large values.
        turns = (values - np.rint(values / self.period) * self.period) / self.period
        angles = math.tau * (turns - np.rint(turns))
        return np.stack([np.sin(angles), np.cos(angles)], -1)

    def instruction(self) -> Instruction:
        return "cyclic", float(self.period)
