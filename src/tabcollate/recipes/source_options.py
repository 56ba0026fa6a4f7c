"""A recipe's options as they apply to one of its sources, and the codec that they ask for."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

from tabcollate.codecs.binary import BinaryCodec
from tabcollate.codecs.clock import ClockCodec
from tabcollate.codecs.formats import Format, TimeFormat, number_format, time_format
from tabcollate.codecs.label_codec import label_codec
from tabcollate.codecs.listed_labels import Listed
from tabcollate.codecs.missing import Missing
from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.times import TIME_UNITS, TimeCodec
from tabcollate.codecs.vocabulary import Coding, Hash, needs_labels
from tabcollate.core.dtypes import as_number
from tabcollate.errors import CollateError, check_choice, quote
from tabcollate.kernels.contract import NumpyType
from tabcollate.steps.calendar import TimePart
from tabcollate.steps.transform import Step, needs_statistics

_STAND_IN = Hash(1)  # for a vocabulary that is being learnt


@dataclass(frozen=True, eq=False)
class SourceOptions:
    vocabulary: Coding | Listed | None
    steps: tuple[Step, ...]
    by_source: Container[str]  # the options that the recipe gives each source its own of
    fill: float | None
    unknown: int | None
    missing: Sequence[str | float] | None
    separator: str | None
    time_unit: str | None
    time_format: str | None
    decimal: str | None
    thousands: str | None
    frombuffer: NumpyType | str | None
    base64: bool

    def check(self) -> None:
        if self.fill is not None:
            as_number(self.fill, "fill")
        check_choice("time_unit", self.time_unit, (None, *TIME_UNITS))
        if not isinstance(self.separator, str | None):
            raise CollateError(f"separator must be a string, not {quote(self.separator)}.")
        self._format()
        clashes = self._given("vocabulary", "time_unit", "frombuffer")
        if self.frombuffer is not None:
            clashes += self._given("separator")
        if self._time_part() and self.time_unit is None:
            clashes.append("TimePart")
        if len(clashes) > 1:
            raise CollateError(
                f"{' and '.join(clashes)} read values differently. Give one of them."
            )
        if self.steps and isinstance(self.vocabulary, Coding):
            raise CollateError("a transform would change the labels' codes. Leave it out.")

    def needs_fit(self) -> bool:
        return needs_labels(self.vocabulary) or any(map(needs_statistics, self.steps))

    def codec(self, numbers: Codec) -> Codec:
        """With the settings of `numbers`."""
        stated, labels = self._format(), self.vocabulary
        numbers = replace(numbers, separator=self.separator)
        if self.missing is not None:
            numbers = replace(numbers, missing=Missing.of(self.missing, labels is not None, stated))
        if labels is not None:
            return label_codec(numbers, _STAND_IN if needs_labels(labels) else labels, self.unknown)
        times = stated if isinstance(stated, TimeFormat) else None
        if part := self._time_part():
            numbers = replace(numbers, format=times)
            return ClockCodec(**numbers.settings(), unit=self.time_unit or "", zone=part.tz)
        settings = replace(numbers, format=stated).settings()
        if unit := self.time_unit or (times and times.unit):
            return TimeCodec(**settings, unit=unit)
        if self.frombuffer is not None:
            return BinaryCodec(**settings, stored_as=self.frombuffer, is_base64=bool(self.base64))
        return Codec(**settings)

    def _given(self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name) is not None]

    def _time_part(self) -> TimePart | None:
        return self.steps[0] if self.steps and isinstance(self.steps[0], TimePart) else None

    def _format(self) -> Format | None:
        """Among several sources, the marks of numbers pass over those that hold none."""
        times, marks = time_format(self.time_format), number_format(self.decimal, self.thousands)
        others = self._given("vocabulary", "time_unit", "frombuffer", "time_format")
        if times and others[0] in ("vocabulary", "frombuffer"):
            raise CollateError(f"{others[0]} and time_format read values differently. Give one.")
        if marks and others and others[0] not in self.by_source:
            raise CollateError(f"{others[0]} reads no text of numbers. Leave out {marks}.")
        if marks and self.separator and self.separator in marks:
            raise CollateError(
                f"separator={self.separator!r} would split numbers with {marks}. Change it."
            )
        return times if others else marks
