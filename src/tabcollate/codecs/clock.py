"""The codec of `TimePart`: times as the whole seconds from 1970 that a clock on the wall shows."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from tabcollate.codecs.text import matches
from tabcollate.codecs.time_kinds import TimeKind, refused_after
from tabcollate.codecs.time_objects import SECONDS, in_fixed_unit
from tabcollate.codecs.time_zones import in_zone, offset_at, table_for_machine, zone_named
from tabcollate.codecs.times import TimeCodec
from tabcollate.core.ragged import Ragged
from tabcollate.kernels.contract import Instruction
from tabcollate.sources.levels import Text, Times

_MOST_SECONDS = 1e12
_OFFSET = r"[T ]\d[\d:.]+ ?([-+]\d\d[\d:]*)"
_DATE_ALONE = r"^\s*\d{4}-\d\d-\d\d\s*$"


@dataclass(frozen=True)
class ClockCodec(TimeCodec):
    """Its `unit` is that of numbers, and empty if none was given. A date is in no zone."""

    zone: str | None = field(kw_only=True)  # None for each time's own

    parses_ahead: ClassVar[bool] = False

    def __str__(self) -> str:
        return f"a clock in {self.zone or 'its own zone'}"

    def instruction(self) -> Instruction:
        return self._instruction("clock", self.refused, self.unit, table_for_machine, self.zone)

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
        counts, unit = in_fixed_unit(times)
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
            local = np.where(is_date, rows.values, in_zone(rows.values, self.zone))
            return replace(rows, values=local)
        for row in np.flatnonzero(matches(text, _OFFSET) & ~rows.missing()).tolist():
            offset = re.findall(_OFFSET, text.at(row))[0]
            rows.values[row] += offset_at(zone_named(offset.ljust(5, "0")), 0)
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
        local = in_zone(rows.values, None if SECONDS[unit] >= SECONDS["D"] else zone)
        return self._unless(is_far, problem, replace(rows, values=local))
