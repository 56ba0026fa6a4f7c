"""The codec of `time_unit`: times, also as ISO text, as counts of that unit from the epoch."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from tabcollate import kernels
from tabcollate.codecs.numbers import Codec, Decoded
from tabcollate.codecs.separators import split_quoted
from tabcollate.codecs.text import matches, some_cells
from tabcollate.codecs.time_kinds import TimeKind, refused_after, unless_refused
from tabcollate.codecs.time_objects import INT64_MAX, SECONDS, in_fixed_unit
from tabcollate.core.ragged import Ragged, moved, refused
from tabcollate.core.reshape import replace_rows
from tabcollate.errors import CollateError, CollateTypeError
from tabcollate.kernels.contract import (
    COMPACT_DATE,
    FRACTION,
    INEXACT,
    RANGE,
    Array,
    Instruction,
    add_flag,
    holds,
)
from tabcollate.kernels.grammar import Refused
from tabcollate.kernels.iso_times import nanoseconds
from tabcollate.kernels.label_grammar import split_labels
from tabcollate.sources.column import Column
from tabcollate.sources.dict_text import is_dict_text
from tabcollate.sources.kinds import scalars_in
from tabcollate.sources.levels import Leaves, Numbers, Text, Times, in_parts
from tabcollate.sources.numpy import open_times

TIME_UNITS = ("D", "s", "ms", "us", "ns")
_FIRST_DATE, _LAST_DATE = 19000100, 21000000
_DATE = r"\d{4}-\d\d-\d\d"
_WRAPPED_TIME = re.compile(r"(?:Timestamp|(?:np|numpy)\.datetime64)\(('[^']*')[^()]*\)")


def _spaced_times(cell: str) -> list[str] | None:
    """Such as "2024-01-05 2024-01-06". A cell that is one time never comes here."""
    words = cell.split()
    return words if len(words) > 1 and any(nanoseconds(w) is not None for w in words) else None


def _lists_of_times(text: Text, rows: list[int]) -> dict[int, list[Any]]:
    """The items of the cells that are such lists, by the `rows` that they stand in."""
    lists = {}
    for place in np.flatnonzero(matches(text, _DATE)).tolist():
        if is_dict_text(cell := _WRAPPED_TIME.sub(r"\1", text.at(place))):
            continue
        with contextlib.suppress(Refused):
            items = split_labels(cell)
            if isinstance(items := _spaced_times(cell) if items is None else items, list):
                lists[rows[place]] = items
    return lists


def _times_among(text: Text, rows: list[int]) -> dict[int, str]:
    """Such as 9999-12-31, which nanoseconds don't reach."""
    cells = {row: text.at(place) for place, row in enumerate(rows)}
    return {row: cell for row, cell in cells.items() if nanoseconds(cell) is not None}


def _read_apart(text: Text, own: Mapping[int, object]) -> Decoded:
    """The text, with these cells in place of their rows."""
    cells = [None if row in own else text.at(row) for row in range(len(text))]
    return in_parts([(range(len(text)), Text(cells)), (list(own), list(own.values()))])


def _looks_like_yyyymmdd(values: Array, unit: str) -> Array:
    """Also with hhmmss after it, or hhmm unless that is a likely count of the unit."""
    with np.errstate(invalid="ignore"):
        dates = values.astype(np.float64)
        for clock in (1e6,) if unit == "ms" else (1e6, 1e4):
            dates = np.where(dates >= _FIRST_DATE * clock, dates // clock, dates)
        month, day = dates // 100 % 100, dates % 100
        is_in_range = (dates >= _FIRST_DATE) & (dates < _LAST_DATE)
        # float32 rounds the days to even numbers, from 0 to 32.
        return np.asarray(is_in_range & (month >= 1) & (month <= 12) & (day <= 32))


@dataclass(frozen=True)
class TimeCodec(Codec):
    unit: str = field(kw_only=True)
    refused: int = field(default=0, kw_only=True)  # the `TimeKind`s that `fit` has ruled out

    joins_units: ClassVar[bool] = True

    def __str__(self) -> str:
        return f"times in {self.unit}"

    def instruction(self) -> Instruction:
        return self._instruction("times", self.refused, self.unit)

    def unwrap(self, array: pa.ExtensionArray) -> Column:
        if array.type.extension_name == "pandas.period":
            raise CollateTypeError(
                "periods have no time_unit. Convert them with .dt.to_timestamp()."
            )
        return array.storage

    def items_in(self, cell: Any) -> Iterator[Any]:
        return scalars_in([cell])

    def _counted(self, rows: Ragged) -> Ragged:
        """Numbers are counts, but CSV readers also make them of dates such as 20240105."""
        values = rows.values
        if values.dtype.itemsize < 4 or not (values >= _FIRST_DATE).any():
            return rows
        present = ~rows.missing()
        are_dates = _looks_like_yyyymmdd(values, self.unit) & present
        # So many days are no real count. In a finer unit, a few counts look like dates by chance.
        if self.unit == "D" or np.array_equal(are_dates, present):
            rows.flags = add_flag(are_dates, COMPACT_DATE, rows.flags)
        return rows

    def decode(self, leaves: Leaves, depth: int) -> Decoded:
        rows = super().decode(leaves, depth)
        if not isinstance(rows, Ragged) or (self.format and isinstance(leaves, Numbers | Text)):
            return rows  # what has a format is decoded again once it is rewritten
        rows = self._counted(rows) if isinstance(leaves, Numbers) else rows
        return rows if rows.faults else self._judged(leaves, rows)

    def _judged(self, leaves: Leaves, rows: Ragged) -> Ragged:
        """`fit` overrides it to note the kinds of the leaves."""
        if not self.refused:
            return rows
        return unless_refused(leaves, rows, self.refused, self.most_faults)

    def after_fit(self, seen: int, zone: str | None, has_learnt_unit: bool) -> TimeCodec:
        """Held to the kinds of times that `fit` saw, and to their one zone if they had such."""
        numbers = TimeKind.NUMBER if has_learnt_unit else 0
        return replace(self, refused=refused_after(seen) | int(numbers) & ~seen)

    def text(self, text: Text, depth: int) -> Decoded:
        """Text that is no time is read as a list of times, or else as counts."""
        may_split = self.parse_lists and self.separator is None
        if may_split and not depth and (quoted := split_quoted(text)) is not None:
            return quoted
        times, others = kernels.parse_times(text.for_kernels())
        rows = self._written(open_times(times), text)
        if not others:
            return rows
        rest = some_cells(text, others)
        if times.dtype == "M8[ns]" and (far := _times_among(rest, others)):
            return _read_apart(text, far)
        if may_split and (lists := _lists_of_times(rest, others)):
            return _read_apart(text, lists)
        # The parser would read the count in timedelta64(5, 's'), and drop its unit.
        problem = "printed timedelta64 values can't be converted to time_unit. Leave that out."
        if printed := np.flatnonzero(matches(rest, "timedelta64")).tolist():
            return refused([CollateError(problem, row=others[row]) for row in printed])
        counts = super().text(rest, depth)
        if not isinstance(counts, Ragged):
            return super().text(text, depth)
        if counts.faults or (counts := self._counted(counts)).faults:
            return refused(moved(counts.faults, others))
        return replace_rows(rows, others, counts)

    def _written(self, times: Times, text: Text) -> Ragged:
        """The times that were parsed from this text."""
        return self._unlisted_times(times)

    def times(self, times: Times) -> Ragged:
        missing, given = times.missing, np.datetime_data(times.dtype)[0]
        if given in (self.unit, "generic"):
            return self.numbers(times.counts, missing)
        if times.dtype.kind == "m" and given not in SECONDS:
            raise CollateError("months and years have no fixed length. Convert them first.")
        counts, unit = in_fixed_unit(times)
        if missing is not None:
            counts = np.where(missing, 0, counts)
        ratio = Fraction(SECONDS[unit]) / SECONDS[self.unit]
        if ratio >= 1:
            limit = INT64_MAX // ratio.numerator
            beyond = (counts > limit) | (counts < -limit)
            return self._marked(
                np.where(beyond, 0, counts) * ratio.numerator, missing, beyond, RANGE
            )
        divisor = min(ratio.denominator, INT64_MAX)
        whole = counts // divisor
        part = counts - whole * divisor
        if not self.dtype.is_float:
            return self._marked(whole, missing, part != 0, FRACTION)
        exact = np.abs(counts) < 2**53  # then one division rounds correctly
        values = np.where(
            exact, counts / float(ratio.denominator), whole + part / float(ratio.denominator)
        )
        return self._marked(values, missing, ~holds(whole, self.dtype.precision), INEXACT)

    def _marked(self, values: Array, missing: Array | None, where: Array, flag: int) -> Ragged:
        rows = self.numbers(values, missing, fresh=True)
        rows.flags = add_flag(where, flag, rows.flags)
        return rows
