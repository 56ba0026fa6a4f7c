"""The codecs of `vocabulary=`, which look labels up in a `LabelTable`."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from tabcollate import kernels
from tabcollate.codecs.label_codec import LabelCodec
from tabcollate.codecs.label_table import LabelTable, cells_at
from tabcollate.codecs.label_text import text_of
from tabcollate.codecs.listed_labels import NO_TEXT, Listed, key_of
from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.separators import LearntSeparator
from tabcollate.codecs.text import matches
from tabcollate.codecs.vocabulary import Coding, is_closed, table_for
from tabcollate.core.ragged import Ragged, rows_of
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import (
    FIRST_BUCKET,
    MISSING_CODE,
    TYPE_CODES,
    UNKNOWN,
    Array,
    Instruction,
    NumpyType,
    Role,
    add_flag,
)
from tabcollate.sources.column import Column
from tabcollate.sources.levels import Lists, Text, Times

_BARE = r"^\s*[^\s\[{]"
_BARE_WORDS = _BARE + r".*\s"
_MARKS = r"[,|;\t]"
_PARTED = r"^[-+.0-9eE]+(?:[ |;]+[-+.0-9eE]+)+$"


@dataclass(frozen=True, eq=False)
class Recode:
    """The codes of a plain list, a mapping or a closed vocabulary, in place of the table's."""

    dtype: NumpyType  # of eight bytes
    codes: bytes | None  # by position, unless that is the code
    unknown: Array | None  # without it, any other label is a bad cell

    def __call__(self, found: Array) -> tuple[Array, Array | None]:
        values, others = np.maximum(found - FIRST_BUCKET - 1, 0), found == FIRST_BUCKET
        if self.codes is not None:
            values = np.frombuffer(self.codes or bytes(8), self.dtype)[values]
        if self.unknown is None:
            return values, add_flag(others, UNKNOWN)
        return np.where(others, self.unknown, values), None

    def instruction(self) -> Instruction:
        unknown = None if self.unknown is None else int(self.unknown.view(np.int64))
        return TYPE_CODES[self.dtype], self.codes, unknown


@dataclass(frozen=True, kw_only=True)
class TableCodec(LabelCodec):
    """That of a plain list or mapping."""

    labels: LabelTable | Coding
    recode: Recode | None = None

    keeps_known: ClassVar[bool] = True

    @cached_property
    def table(self) -> LabelTable:
        """A vocabulary's is built on first use."""
        return table_for(self.labels) if isinstance(self.labels, Coding) else self.labels

    def __str__(self) -> str:
        return f"codes of {len(self.table.texts):,} labels"

    def instruction(self) -> Instruction | None:
        if self._has_parted_labels:
            return None
        is_learnt = isinstance(self.separator, LearntSeparator)
        rules = self._has_missing_words, self.keeps_known, self._doubts_splits, is_learnt
        recode = self.recode and self.recode.instruction()
        return self._instruction("labels", self.table.for_kernels, recode, *rules)

    def quick_codes(self, text: Text, role: Role) -> Array:
        return self.table.quick_codes(text, role, self._has_missing_words)

    def of_integers(self, labels: Array) -> Array:
        return self.table.of_integers(labels)

    def find(self, labels: list[bytes], are_typed: bool) -> Array:
        return self.table.find(labels, are_typed, self._has_missing_words)

    def knows(self, label: str) -> bool:
        return self.table.knows(label)

    def as_values(self, codes: Array) -> tuple[Array, Array | None]:
        return (codes, None) if self.recode is None else self.recode(codes)

    @property
    def _has_missing_words(self) -> bool:
        """`missing=[]` says that words such as NA are labels."""
        return not self.table.is_hash and (self.missing is None or bool(self.missing.values))

    @property
    def _doubts_splits(self) -> bool:
        """After `fit` has chosen how a `Vocabulary`'s cells split, a new label is just unknown."""
        return not self.table.is_hash and (self.keeps_known or not self.is_fitted)

    def _missing_cells(self, text: Text) -> Array:
        listed = super()._missing_cells(text)
        if not self._has_missing_words or self.separator == "":
            return listed
        return np.asarray(listed | (self.table.of_texts(text, True) == MISSING_CODE))

    def _whole_cells(self, text: Text) -> dict[int, bytes]:
        if not self.keeps_known:
            return {}
        codes = self.table.quick_codes(text, Role.LABELS)
        rows = np.flatnonzero(codes >= self.table.first).tolist()
        return dict(zip(rows, cells_at(text, rows), strict=True))

    @cached_property
    def _knows_marks(self) -> bool:
        """As the vocabulary of tokenised text does, in which a comma is a word."""
        return any(map(self.knows, ",|;"))

    @cached_property
    def _has_parted_labels(self) -> bool:
        """Such as "36 38", which the kernel would take for two items of a list."""
        is_split = self.keeps_known and self.expects_lists and self.separator is None
        return is_split and bool(matches(Text(self.table.texts), _PARTED).any())

    def _may_split_otherwise(self, text: Text, lists: Lists) -> list[int]:
        # Among the items, a null could not be told from an empty label.
        if self.table.has_empty or self._has_parted_labels:
            return list(np.flatnonzero(matches(text, r"\S")).tolist())
        if not self._doubts_splits or not isinstance(items := lists.items, Text) or not len(items):
            return []
        if not (is_bare := matches(text, _BARE)).any():
            return []
        has_two_separators = matches(text, _BARE_WORDS) & matches(text, _MARKS)
        may_differ = has_two_separators | (is_bare & (np.diff(lists.offsets) == 1))
        is_suspect = (self.table.of_texts(items) < self.table.first) | self._knows_marks
        is_suspect &= np.repeat(may_differ, np.diff(lists.offsets))
        return rows_of([lists.offsets], np.flatnonzero(is_suspect))


@dataclass(frozen=True, kw_only=True, eq=False)
class ValueCodec(TableCodec):
    """That of a plain list whose labels text can't tell apart. An equal value comes first."""

    by_value: Mapping[Hashable, bytes]

    __eq__, __hash__ = object.__eq__, object.__hash__

    def instruction(self) -> None:
        return None

    def of_integers(self, labels: Array) -> Array:
        distinct, places = np.unique(labels, return_inverse=True)
        return self.find(list(map(self._label, distinct.tolist())), True)[places]

    def unwrap(self, array: pa.ExtensionArray) -> Column:
        return list(array.to_pandas())

    def times(self, times: Times) -> Ragged:
        return self._each_distinct(times.counts.astype(np.int64).view(times.dtype), times.missing)

    def _label(self, value: Any, row: int = 0) -> bytes:
        with contextlib.suppress(KeyError, TypeError):  # the latter if it is not hashable
            return self.by_value[key_of(value)]
        try:
            return text_of(value, row)
        except CollateError:
            if isinstance(value, set | frozenset):  # which may be meant as a list
                raise
            return NO_TEXT


@dataclass(frozen=True, kw_only=True)
class CodeCodec(TableCodec):
    """That of a `Vocabulary` or a `Hash`."""

    labels: Coding

    keeps_known: ClassVar[bool] = False

    def __str__(self) -> str:
        return f"{type(self.labels).__name__} of {len(self.labels):,} codes"


def code_codec(numbers: Codec, coding: Coding, unknown: float | None) -> CodeCodec:
    """With the settings of `numbers`. Refuses codes that its dtype can't hold."""
    size = len(coding)
    _held(numbers, np.arange(max(size - 2, 0), size))
    recode = _recode(numbers, size, None, unknown) if is_closed(coding) else None
    return CodeCodec(**vars(numbers), labels=coding, recode=recode)


def listed_codec(numbers: Codec, given: Listed, unknown: float | None) -> TableCodec:
    """The same for a plain list, or for a mapping with its codes."""
    table, codes, by_value = given
    recode = _recode(numbers, len(table.texts), codes, unknown)
    if by_value is None:
        return TableCodec(**vars(numbers), labels=table, recode=recode)
    return ValueCodec(**vars(numbers), labels=table, recode=recode, by_value=by_value)


def _recode(
    numbers: Codec, count: int, codes: list[int | float] | None, unknown: float | None
) -> Recode:
    dtype = numbers.dtype
    other = None if unknown is None else dtype.scalar(unknown, "unknown")
    held = _held(numbers, np.arange(count) if codes is None else codes)
    wide: NumpyType
    if codes is None and (unknown is None or (type(unknown) is int and abs(unknown) < 2**24)):
        wide, own = np.dtype(np.int64), None
    else:
        wide = np.dtype(np.float64) if dtype.is_float else dtype.parse_dtype
        own = held.astype(wide).tobytes()
    return Recode(wide, own, None if other is None else other.astype(wide))


def _held(numbers: Codec, codes: Array | Sequence[int | float]) -> Array:
    numbers, array = replace(numbers, missing=None), np.asarray(codes)
    is_exact = array.dtype.kind == "i" or kernels.types_of(list(codes)) <= {float}
    held = numbers.numbers(array) if is_exact else numbers.objects(list(codes))
    if held.flags is not None:
        raise CollateError(
            f"{numbers.dtype.name} can't hold every code of the vocabulary. Choose a wider dtype."
        )
    return held.values
