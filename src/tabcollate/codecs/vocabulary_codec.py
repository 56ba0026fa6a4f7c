"""The codec of `Vocabulary` and `Hash`. How text splits never depends on which labels are known."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate import kernels
from tabcollate.codecs.label_text import text_of
from tabcollate.codecs.labels import BaseLabelCodec
from tabcollate.codecs.numbers import Codec, Decoded
from tabcollate.codecs.separators import split_lists, split_text
from tabcollate.codecs.text import has_dicts, matches
from tabcollate.codecs.text_errors import explain
from tabcollate.codecs.vocabulary import Coding, Vocabulary, table_for
from tabcollate.core.dtypes import INT64
from tabcollate.core.ragged import Ragged, refused, rows_of
from tabcollate.errors import CollateError, first_of
from tabcollate.kernels.cells import as_bytes
from tabcollate.kernels.contract import (
    FIRST_BUCKET,
    MISSING,
    MISSING_CODE,
    SEPARATOR,
    UNDECIDED,
    Array,
    Instruction,
    Role,
)
from tabcollate.kernels.grammar import Refused
from tabcollate.kernels.label_grammar import is_in_doubt, knows_nothing, split_labels
from tabcollate.kernels.label_spelling import as_label
from tabcollate.sources import buffers
from tabcollate.sources.column import Column
from tabcollate.sources.dict_text import is_dict_text
from tabcollate.sources.kinds import scalars_in
from tabcollate.sources.levels import (
    Level,
    Lists,
    Records,
    Text,
    Times,
    in_parts,
)

_BARE_WORDS = r"^\s*[^\s\[{].*\s"
_MARKS = r"[,|;\t]"


@dataclass(frozen=True)
class TextLabelCodec(BaseLabelCodec):
    """Takes each leaf for the label that is its text. A subclass gives that a code."""

    def code_texts(self, text: Text, role: Role, out: Array) -> tuple[bool, bool]:
        """As the kernel of this name."""
        raise NotImplementedError

    def code_integers(self, labels: Array, out: Array) -> None:
        raise NotImplementedError

    def _of_integers(self, rows: Ragged) -> Ragged | None:
        if rows.flags is not None and rows.flags.max(initial=0) > MISSING:
            return None  # some are no integers
        codes = np.empty(rows.values.shape, np.int64)
        self.code_integers(np.ascontiguousarray(rows.values).reshape(-1), codes.reshape(-1))
        coded = self.coded(codes, None if rows.flags is None else rows.flags > 0)
        coded.offsets, coded.ranks = rows.offsets, rows.ranks
        return coded

    def coded(self, codes: Array, missing: Array | None) -> Ragged:
        """The recipe has checked that the dtype holds every code."""
        if self.dtype is INT64:
            return Ragged(
                codes, (), None if missing is None else missing.view(np.uint8), None, True
            )
        return Codec.numbers(self, codes, missing, fresh=True)

    def unwrap(self, array: pa.ExtensionArray) -> Column:
        return [None if each is None or each != each else str(each) for each in array.to_pandas()]

    def items_in(self, cell: Any) -> Iterator[Any]:
        return scalars_in([cell])

    def times(self, times: Times) -> Ragged:
        if times.dtype.kind == "m":
            raise CollateError(
                "durations and Arrow's times of day are no labels. Convert them to text first."
            )
        return self._each_distinct(times.counts.astype(np.int64).view(times.dtype), times.missing)

    def objects(self, items: pa.Array | list[Any]) -> Ragged:
        texts, faults = [], []
        for row, item in enumerate(
            items if isinstance(items, list) else buffers.validated(items).to_pylist()
        ):
            try:
                texts.append(text_of(item, row))
            except CollateError as error:
                faults.append(error.with_traceback(None))
        if faults:
            return refused(faults)
        codes = self._of_labels(texts)
        return self.coded(codes, codes == MISSING_CODE)

    def text(self, text: Text, depth: int) -> Decoded:
        may_be_list = not depth and self.parse_lists
        if may_be_list and self.expects_lists:
            return self.labels_of(text)
        codes = np.empty(len(text), np.int64)
        has_missing, has_left = self.code_texts(text, Role.ITEMS if depth else Role.CELLS, codes)
        if has_left:
            rows = np.flatnonzero(codes == UNDECIDED).tolist()
            cells = [text.at(row, "surrogateescape") for row in rows]
            if may_be_list and any(map(is_dict_text, cells)) and has_dicts(text):
                return Records()
            if may_be_list and (lists := _quoted_lists(rows, cells)):
                return [lists.get(row, text.at(row, "surrogateescape")) for row in range(len(text))]
            labels = {cell: as_label(as_bytes(cell)) for cell in set(cells)}
            codes[rows] = self._of_labels([labels[cell] for cell in cells])
        return self.coded(codes, codes == MISSING_CODE if has_missing else None)

    def labels_of(self, text: Text) -> Column | Level:
        if self.separator is not None:
            return split_text(text, self.separator)
        lists, left = split_lists(text)
        if not (rows := sorted({*left, *self._may_split_otherwise(text, lists)})):
            return lists
        cells = {row: text.at(row, "surrogateescape") for row in rows}
        if any(map(is_dict_text, cells.values())) and has_dicts(text):
            return Records()
        split, whole, doubtful, faults = {}, {}, {}, []
        known = functools.cache(self._knows)
        for row, cell in cells.items():
            try:
                labels = split_labels(cell, knows_nothing, True)
            except Refused as refusal:
                faults.append(explain(text.at(row), refusal.fault(row)))
                faults[-1].args = (
                    f"{faults[-1].args[0]} For labels with brackets, give separator=.",
                )
                continue
            if is_in_doubt(cell, labels, known) and not known(cell):
                doubtful[row] = as_bytes(cell)
            elif isinstance(labels, list):
                split[row] = _as_bytes(labels)
            else:
                whole[row] = as_bytes(cell if labels is None else labels)
        if faults:
            raise first_of(faults)
        return in_parts(
            [
                (range(len(text)), lists),
                (list(split), list(split.values())),
                (list(whole), _one_each(Text(list(whole.values())))),
                (list(doubtful), _one_each(Text(list(doubtful.values()), doubt=SEPARATOR))),
            ]
        )

    def _knows(self, label: str) -> bool:
        """Whether it is a label that can speak against a guessed split."""
        return False

    def _may_split_otherwise(self, text: Text, lists: Lists) -> list[int]:
        """The rows in which another split might find more known labels."""
        return []

    def label_text(self, value: Any) -> str | None:
        return text_of(value).decode("utf-8", "surrogateescape")

    def _each_distinct(self, values: Array, missing: Array | None) -> Ragged:
        distinct, places = np.unique(values.reshape(-1), return_inverse=True)
        codes = self._of_labels(list(map(text_of, distinct)))[places].reshape(values.shape)
        absent = codes == MISSING_CODE if missing is None else (codes == MISSING_CODE) | missing
        return self.coded(codes, absent if absent.any() else None)

    def _of_labels(self, labels: list[bytes]) -> Array:
        codes = np.empty(len(labels), np.int64)
        self.code_texts(Text(labels), Role.LABELS, codes)
        return codes


def _one_each(labels: Text) -> Lists:
    return Lists(np.arange(len(labels) + 1), labels)


def _quoted_lists(rows: list[int], cells: list[str]) -> dict[int, Any]:
    """Where one label is expected, "[UNK]" and "[0, 10]" are labels, but "['a']" is a list."""
    pairs = [
        (row, cell) for row, cell in zip(rows, cells, strict=True) if "'" in cell or '"' in cell
    ]
    split = {row: split_labels(cell, knows_nothing, False) for row, cell in pairs}
    return {row: _as_bytes(labels) for row, labels in split.items() if isinstance(labels, list)}


def _as_bytes(labels: Any) -> Any:
    return list(map(_as_bytes, labels)) if isinstance(labels, list) else labels and as_bytes(labels)


@dataclass(frozen=True, kw_only=True)
class CodeCodec(TextLabelCodec):
    coding: Coding

    @cached_property
    def table(self) -> object:
        return table_for(self.coding)

    def __str__(self) -> str:
        return f"{type(self.coding).__name__} of {len(self.coding):,} codes"

    def instruction(self) -> Instruction:
        return self._instruction("labels", self.table)

    def code_texts(self, text: Text, role: Role, out: Array) -> tuple[bool, bool]:
        return kernels.code_texts(self.table, text.for_kernels(), role, out)

    def code_integers(self, labels: Array, out: Array) -> None:
        kernels.code_integers(self.table, labels, out)

    @cached_property
    def _first_known(self) -> int | None:
        """The code of the first of its own labels, if it has any."""
        coding = self.coding
        return FIRST_BUCKET + coding.unknown_buckets if isinstance(coding, Vocabulary) else None

    def _knows(self, label: str) -> bool:
        first = self._first_known
        return first is not None and bool(self._of_labels([as_label(as_bytes(label))])[0] >= first)

    @cached_property
    def _knows_marks(self) -> bool:
        """As the vocabulary of tokenised text does, in which a comma is a word."""
        return any(map(self._knows, ",|;"))

    def _may_split_otherwise(self, text: Text, lists: Lists) -> list[int]:
        first, items = self._first_known, lists.items
        # `fit` has chosen how cells split, so after it a new label is just unknown.
        if first is None or self.is_fitted or not isinstance(items, Text) or not len(items):
            return []
        if all(text.at(row)[:1] in ("[", "{") for row in (0, -1)):
            return []
        has_two_separators = matches(text, r"\s")
        if has_two_separators.any():
            has_two_separators = matches(text, _BARE_WORDS) & matches(text, _MARKS)
        may_differ = has_two_separators | (np.diff(lists.offsets) == 1)
        if not may_differ.any():
            return []
        codes = np.empty(len(items), np.int64)
        self.code_texts(items, Role.ITEMS, codes)
        is_suspect = ((codes >= FIRST_BUCKET) & (codes < first)) | self._knows_marks
        is_suspect &= np.repeat(may_differ, np.diff(lists.offsets))
        return rows_of([lists.offsets], np.flatnonzero(is_suspect))


def code_codec(numbers: Codec, coding: Coding) -> CodeCodec:
    """With the settings of `numbers`. Refuses codes that its dtype can't hold."""
    if numbers.numbers(np.arange(len(coding) - 2, len(coding))).flags is not None:
        raise CollateError(
            f"{numbers.dtype.name} can't hold every code of the vocabulary. Choose a wider dtype."
        )
    return CodeCodec(**vars(numbers), coding=coding)
