"""The codec of `vocabulary=`: takes each leaf for the label that is its text, and looks it up."""

from __future__ import annotations

import contextlib
import datetime
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from tabcollate.codecs.label_kinds import ISO_DATE, LabelKind
from tabcollate.codecs.label_lists import Splitter
from tabcollate.codecs.label_table import LabelTable, cells_at
from tabcollate.codecs.label_text import LABELS, text_of, uuid_texts
from tabcollate.codecs.listed_labels import NO_TEXT, Listed, key_of
from tabcollate.codecs.missing import with_nulls
from tabcollate.codecs.numbers import Codec, Decoded
from tabcollate.codecs.recode import Recode, check_held, recode_for
from tabcollate.codecs.separators import LearntSeparator
from tabcollate.codecs.text import matches
from tabcollate.codecs.vocabulary import Coding, is_closed, learnt_kinds, table_for
from tabcollate.core.dtypes import INT64
from tabcollate.core.ragged import Ragged, refused
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import (
    FIRST_BUCKET,
    MISSING,
    MISSING_CODE,
    ROUNDED,
    SEVERAL_LABELS,
    UNDECIDED,
    Array,
    Instruction,
    Role,
    add_flag,
    joined_flags,
)
from tabcollate.sources import buffers
from tabcollate.sources.column import Column
from tabcollate.sources.kinds import Kind, kind_of, scalars_in
from tabcollate.sources.levels import Leaves, Level, Lists, Parts, Text, Times

_BLANK = r"^[ \t\n\r\v\f]*$"  # as an item, it is a label only to a `Vocabulary` or a `Hash`


@dataclass(frozen=True, kw_only=True)
class LabelCodec(Codec):
    labels: Coding | LabelTable
    is_listed: bool = False  # the labels are a plain list or mapping, which `fit` leaves alone
    recode: Recode | None = None

    reads_labels: ClassVar[bool] = True

    @cached_property
    def table(self) -> LabelTable:
        """A vocabulary's is built on first use."""
        return table_for(self.labels) if isinstance(self.labels, Coding) else self.labels

    def __str__(self) -> str:
        if isinstance(self.labels, Coding):
            return f"{type(self.labels).__name__} of {len(self.labels):,} codes"
        return f"codes of {len(self.table.texts):,} labels"

    def instruction(self) -> Instruction | None:
        if type(self) is not LabelCodec or not self._allows(LabelKind.WORD):
            return None
        splitter, is_learnt = self._splitter, isinstance(self.separator, LearntSeparator)
        if self.expects_lists and self.separator is None and splitter.keeps_numbers_together:
            return None
        rules = self._has_missing_words, splitter.keeps_known, splitter.checks_guesses, is_learnt
        recode = self.recode and self.recode.instruction()
        return self._instruction("labels", self.table.for_kernels, recode, *rules)

    @property
    def needs_separator(self) -> bool:
        """Whether `fit` is to pick one."""
        is_split = self.expects_lists and self.parse_lists
        return is_split and self.separator is None and not self.is_listed

    def quick_codes(self, text: Text, role: Role) -> Array:
        """`fit` overrides this and the next two, to count labels."""
        return self.table.quick_codes(text, role, self._has_missing_words)

    def of_integers(self, labels: Array) -> Array:
        return self.table.of_integers(labels)

    def find(self, labels: list[bytes], are_typed: bool) -> Array:
        return self.table.find(labels, are_typed, self._has_missing_words)

    def decode(self, leaves: Leaves, depth: int) -> Decoded:
        is_split = self.separator is not None or (self.parse_lists and self.expects_lists)
        if isinstance(leaves, Text) and is_split and not depth:
            return self.labels_of(leaves)
        return super().decode(leaves, depth)

    def numbers(self, values: Array, missing: Array | None = None, fresh: bool = False) -> Ragged:
        if self.missing is not None:
            missing = self.missing.among_numbers(values, missing)
        integers, flags = INT64.cast(values, missing)
        if values.dtype != bool and (flags is None or flags.max(initial=0) <= MISSING):
            codes = self.of_integers(np.ascontiguousarray(integers).reshape(-1))
            rows = self._coded(codes.reshape(values.shape), None if flags is None else flags > 0)
        else:
            rows = self._each_distinct(values, missing)
            if flags is not None:  # ids that came as floats too large to tell them apart
                rows.flags = add_flag(flags == ROUNDED, ROUNDED, rows.flags)
        return self._of_kind(LabelKind.NUMBER, rows)

    def times(self, times: Times) -> Ragged:
        if times.dtype.kind == "m":
            raise CollateError(
                "durations and Arrow's times of day are no labels. Convert them to text first."
            )
        return self._of_kind(LabelKind.TIME, self._each_distinct(times.as_numpy(), times.missing))

    def objects(self, items: pa.Array | list[Any]) -> Ragged:
        values = items if isinstance(items, list) else buffers.validated(items).to_pylist()
        texts, faults = [], []
        for row, value in enumerate(values):
            try:
                texts.append(self._label(value, row))
            except CollateError as error:
                faults.append(error.with_traceback(None))
        if faults:
            return refused(faults)
        listed = self.missing.among_texts(Text(texts)) if self.missing else None
        first = next((value for value in values if value is not None), None)
        return self._of_kind(_kind_of(first), self._coded(self.find(texts, True), listed))

    def text(self, text: Text, depth: int) -> Decoded:
        codes = self.quick_codes(text, Role.ITEMS if depth else Role.CELLS)
        may_be_lists = self.parse_lists and not depth
        if may_be_lists and (opened := self._splitter.unexpected_lists(text, codes)) is not None:
            return opened
        if rows := np.flatnonzero(codes == UNDECIDED).tolist():
            codes[rows] = self.find(cells_at(text, rows), False)
        if self.is_listed and (is_unknown := codes == FIRST_BUCKET).any():
            codes[is_unknown & matches(text, _BLANK)] = MISSING_CODE
        if self._allows(LabelKind.WORD):
            return self._coded(codes)
        is_word = self.table.is_unknown(codes) & ~matches(text, ISO_DATE)
        return self._unless(is_word, LabelKind.WORD.value, self._coded(codes))

    def unwrap(self, array: pa.ExtensionArray) -> Column:
        if array.type.extension_name == "arrow.uuid":
            return array.storage if self.takes_uuid_bytes(array) else uuid_texts(array.storage)
        return [None if each is None or each != each else str(each) for each in array.to_pandas()]

    def takes_uuid_bytes(self, array: pa.ExtensionArray) -> bool:
        """A `Hash` does, since its codes never change, and so do labels that are such bytes."""
        raw = Text(array.storage.cast(LABELS))
        return self.table.is_hash or bool((self.table.of_texts(raw) >= self.table.first).any())

    def items_in(self, cell: Any) -> Iterator[Any]:
        if isinstance(cell, str | bytes) and (self.expects_lists or self.separator is not None):
            with contextlib.suppress(CollateError):
                return _items_of(self.labels_of(Text([cell])))
        return scalars_in([cell])

    def labels_of(self, text: Text) -> Level:
        """A cell that says missing is a missing row, as it is where a reader has made it a null."""
        if self.missing is not None:
            text = with_nulls(text, self.missing.among_texts(text))
        if self._has_missing_words and self.separator != "":
            text = with_nulls(text, self.table.of_texts(text, True) == MISSING_CODE)
        if self.separator is None:
            return self._splitter.by_grammar(text)
        return self._splitter.at_separator(text, self.separator)

    def label_text(self, value: Any) -> str | None:
        return self._label(value).decode("utf-8", "surrogateescape")

    @cached_property
    def _splitter(self) -> Splitter:
        # After `fit` has chosen how a `Vocabulary`'s cells split, a new label is just unknown.
        checks_guesses = not self.table.is_hash and (self.is_listed or not self.is_fitted)
        return Splitter(self.table, self.is_listed, checks_guesses)

    @property
    def _has_missing_words(self) -> bool:
        """`missing=[]` says that words such as NA are labels."""
        return not self.table.is_hash and (self.missing is None or bool(self.missing.values))

    def _allows(self, kind: LabelKind) -> bool:
        learnt = learnt_kinds(self.labels) if self.is_fitted else None
        return learnt is None or learnt.allows(kind)

    def _of_kind(self, kind: LabelKind, rows: Ragged) -> Ragged:
        return rows if self._allows(kind) else self._unless(~rows.missing(), kind.value, rows)

    def _label(self, value: Any, row: int = 0) -> bytes:
        return text_of(value, row)

    def _each_distinct(self, values: Array, missing: Array | None) -> Ragged:
        distinct, places = np.unique(values.reshape(-1), return_inverse=True)
        codes = self.find(list(map(self._label, distinct)), True)
        return self._coded(codes[places].reshape(values.shape), missing)

    def _coded(self, codes: Array, missing: Array | None = None) -> Ragged:
        """From the table's codes to the recipe's, in a dtype that was checked to hold them."""
        if missing is not None:
            codes[missing] = MISSING_CODE
        absent, several = codes == MISSING_CODE, codes == UNDECIDED
        codes[several] = FIRST_BUCKET
        values, marks = (codes, None) if self.recode is None else self.recode(codes)
        values, flags = self.dtype.cast(values, absent if absent.any() else None)
        flags = joined_flags(flags, add_flag(several, SEVERAL_LABELS, marks))
        return Ragged(values, flags=flags, fresh=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class ValueCodec(LabelCodec):
    """That of a plain list whose labels text can't tell apart. An equal value comes first."""

    by_value: Mapping[Hashable, bytes]

    __eq__, __hash__ = object.__eq__, object.__hash__

    def of_integers(self, labels: Array) -> Array:
        distinct, places = np.unique(labels, return_inverse=True)
        return self.find(list(map(self._label, distinct.tolist())), True)[places]

    def unwrap(self, array: pa.ExtensionArray) -> Column:
        return list(array.to_pandas())

    def times(self, times: Times) -> Ragged:
        return self._each_distinct(times.as_numpy(), times.missing)

    def _label(self, value: Any, row: int = 0) -> bytes:
        with contextlib.suppress(KeyError, TypeError):  # the latter if it is not hashable
            return self.by_value[key_of(value)]
        try:
            return text_of(value, row)
        except CollateError:
            if isinstance(value, set | frozenset):  # which may be meant as a list
                raise
            return NO_TEXT


def label_codec(numbers: Codec, labels: Coding | Listed, unknown: float | None) -> LabelCodec:
    """With the settings of `numbers`. Refuses codes that its dtype can't hold."""
    if isinstance(labels, Coding):
        size = len(labels)
        check_held(numbers.dtype, np.arange(max(size - 2, 0), size))
        recode = recode_for(numbers.dtype, size, None, unknown) if is_closed(labels) else None
        return LabelCodec(**numbers.settings(), labels=labels, recode=recode)
    table, codes, by_value = labels
    recode = recode_for(numbers.dtype, len(table.texts), codes, unknown)
    options = numbers.settings()
    options.update(labels=table, is_listed=True, recode=recode)
    return LabelCodec(**options) if by_value is None else ValueCodec(**options, by_value=by_value)


def _kind_of(value: object) -> LabelKind:
    if isinstance(value, datetime.date | np.datetime64):
        return LabelKind.TIME
    is_number = kind_of(type(value)) in (Kind.INTEGER, Kind.FLOAT, Kind.EXACT)
    return LabelKind.NUMBER if is_number else LabelKind.WORD


def _items_of(level: Column | Level) -> Iterator[Any]:
    """Of one cell that was split. The last part replaces the others."""
    while isinstance(level, Lists | Parts):
        level = level.items if isinstance(level, Lists) else level.parts[-1]
    if isinstance(level, Text):
        return map(level.at, range(len(level)))
    return (item and str(item, "utf-8", "replace") for item in scalars_in([level]))
