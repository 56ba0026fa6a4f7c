"""Holds a column to the kinds of labels that `fit` learnt from it: numbers, times or words."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from tabcollate.codecs.text import matches
from tabcollate.kernels.words import NUMBER
from tabcollate.sources.levels import Text

ISO_DATE = r"^\s*\d{4}-\d\d-\d\d"
_NUMBER_OR_BOOL = rf"^(?:{NUMBER.pattern}|-?inf|true|false)$"


class LabelKind(enum.Enum):
    """Each with what is said of a value of this kind, if no label is of it."""

    NUMBER = (
        "this is a number or a bool, but no label that fit() learnt is. Pass labels as for fit(), "
        "and not their codes or counts of time. If it is a new label, pass it as text."
    )
    TIME = (
        "this is a date or a time, but no label that fit() learnt is one in ISO 8601. Pass labels "
        "as for fit(), without parsing them. If it is a new label, pass it as text."
    )
    WORD = (
        "this is no date or time in ISO 8601, but all labels that fit() learnt are. Pass it as "
        "one, or add such labels with fit(extend=True)."
    )


@dataclass(frozen=True, eq=False)
class LearntKinds:
    """The labels show them, so they are the same whichever reader `fit` had."""

    labels: pa.Array  # without special tokens
    from_numbers: bool

    def allows(self, kind: LabelKind) -> bool:
        """A value of another kind could only be unknown, and that for its type alone."""
        if not len(self.labels):
            return True
        if kind is LabelKind.NUMBER:
            return self.from_numbers or self._has_numbers
        return self._has_times if kind is LabelKind.TIME else not self._are_all_times

    @cached_property
    def _has_numbers(self) -> bool:
        return bool(matches(Text(self.labels), _NUMBER_OR_BOOL).any())

    @cached_property
    def _has_times(self) -> bool:
        return bool(matches(Text(self.labels), ISO_DATE).any())

    @cached_property
    def _are_all_times(self) -> bool:
        # Every vocabulary is asked this, and its first label nearly always answers.
        return all(matches(Text(each), ISO_DATE).all() for each in (self.labels[:1], self.labels))
