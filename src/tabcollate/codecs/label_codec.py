"""Takes each leaf for the label that is its text, and splits cells into lists of labels."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from tabcollate.codecs.label_table import cells_at
from tabcollate.codecs.label_text import text_of
from tabcollate.codecs.missing import with_nulls
from tabcollate.codecs.numbers import Codec, Decoded
from tabcollate.codecs.separators import LearntSeparator, rows_in_brackets, split_lists, split_text
from tabcollate.codecs.text import has_dicts, matches
from tabcollate.codecs.text_errors import explain
from tabcollate.core.dtypes import INT64
from tabcollate.core.ragged import Ragged, refused
from tabcollate.errors import CollateError, first_of
from tabcollate.kernels.cells import as_bytes
from tabcollate.kernels.contract import (
    FIRST_BUCKET,
    MISSING,
    MISSING_CODE,
    ROUNDED,
    SEPARATOR,
    SEVERAL_LABELS,
    UNDECIDED,
    Array,
    Role,
    add_flag,
)
from tabcollate.kernels.grammar import Refused
from tabcollate.kernels.label_grammar import is_in_doubt, split_labels
from tabcollate.sources import buffers
from tabcollate.sources.column import Column
from tabcollate.sources.dict_text import is_dict_text
from tabcollate.sources.kinds import scalars_in
from tabcollate.sources.levels import Leaves, Level, Lists, Parts, Records, Text, Times, in_parts

_OPENS_BRACKET = r"^\s*[\[{]"
_OPENS_ANY_LIST = r"""^\s*(?:[\[{'"]|[\w.]*\()"""


@dataclass(frozen=True)
class LabelCodec(Codec):
    """A subclass gives the labels codes, through methods like those of `LabelTable`."""

    reads_labels: ClassVar[bool] = True
    keeps_known: ClassVar[bool] = False  # a cell or an item that is a known label is not split

    def quick_codes(self, text: Text, role: Role) -> Array:
        raise NotImplementedError

    def of_integers(self, labels: Array) -> Array:
        raise NotImplementedError

    def find(self, labels: list[bytes], are_typed: bool) -> Array:
        raise NotImplementedError

    def knows(self, label: str) -> bool:
        """Whether it is a label that can speak against a guessed split."""
        return False

    def as_values(self, codes: Array) -> tuple[Array, Array | None]:
        """What is cast to the dtype, which the recipe has checked to hold it, and any flags."""
        return codes, None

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
            return self._coded(codes.reshape(values.shape), None if flags is None else flags > 0)
        rows = self._each_distinct(values, missing)
        if flags is not None:  # ids that came as floats too large to tell them apart
            rows.flags = add_flag(flags == ROUNDED, ROUNDED, rows.flags)
        return rows

    def unwrap(self, array: pa.ExtensionArray) -> Column:
        return [None if each is None or each != each else str(each) for each in array.to_pandas()]

    def items_in(self, cell: Any) -> Iterator[Any]:
        if isinstance(cell, str | bytes) and (self.expects_lists or self.separator is not None):
            with contextlib.suppress(CollateError):
                return _items_of(self.labels_of(Text([cell])))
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
                texts.append(self._label(item, row))
            except CollateError as error:
                faults.append(error.with_traceback(None))
        if faults:
            return refused(faults)
        listed = self.missing.among_texts(Text(texts)) if self.missing else None
        return self._coded(self.find(texts, True), listed)

    def text(self, text: Text, depth: int) -> Decoded:
        codes = self.quick_codes(text, Role.ITEMS if depth else Role.CELLS)
        if not depth and self.parse_lists and (inner := self._opened(text, codes)) is not None:
            return inner
        if rows := np.flatnonzero(codes == UNDECIDED).tolist():
            codes[rows] = self.find(cells_at(text, rows), False)
        return self._coded(codes)

    def labels_of(self, text: Text) -> Column | Level:
        text = with_nulls(text, self._missing_cells(text))
        if self.separator is not None:
            return self._at_separator(text, self.separator)
        lists, left = split_lists(text)
        whole: dict[int, bytes] = self._whole_cells(text)
        if (
            not (rows := sorted({*left, *self._may_split_otherwise(text, lists)} - {*whole}))
            and not whole
        ):
            return lists
        cells = {row: text.at(row, "surrogateescape") for row in rows}
        if any(map(is_dict_text, cells.values())) and has_dicts(text):
            return Records()
        split, doubtful, faults = {}, {}, []
        known = functools.cache(self.knows)
        for row, cell in cells.items():
            try:
                labels = split_labels(cell, True, known if self.keeps_known else None)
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

    def label_text(self, value: Any) -> str | None:
        return self._label(value).decode("utf-8", "surrogateescape")

    def _label(self, value: Any, row: int = 0) -> bytes:
        return text_of(value, row)

    def _opened(self, text: Text, codes: Array) -> Decoded | None:
        """Where one label is expected, "[UNK]" and "[0, 10]" are labels, but "['a']" is a list."""
        is_open = codes == UNDECIDED
        if self.keeps_known:
            is_open |= codes == FIRST_BUCKET
        if not is_open.any():
            return None
        is_open &= matches(text, _OPENS_ANY_LIST if self.keeps_known else _OPENS_BRACKET)
        cells = {row: text.at(row, "surrogateescape") for row in np.flatnonzero(is_open).tolist()}
        if any(map(is_dict_text, cells.values())) and has_dicts(text):
            return Records()
        known = functools.cache(self.knows) if self.keeps_known else None
        split = {
            cell: split_labels(cell, False, known)
            for cell in set(cells.values())
            if (not known(cell) if known else {"'", '"'} & {*cell})
        }
        inner = {row: _as_bytes(split[c]) for row, c in cells.items() if split.get(c) is not None}
        if not inner:
            return None
        return [inner.get(row, text.at(row, "surrogateescape")) for row in range(len(text))]

    def _at_separator(self, text: Text, separator: str) -> Level:
        lists, split = split_text(text, separator), {}
        for row in rows_in_brackets(text) if isinstance(separator, LearntSeparator) else ():
            cell = text.at(row, "surrogateescape")
            with contextlib.suppress(Refused):
                if not self.knows(cell) and isinstance(labels := split_labels(cell), list):
                    split[row] = _as_bytes(labels)
        if not split:
            return lists
        return in_parts([(range(len(text)), lists), (list(split), list(split.values()))])

    def _missing_cells(self, text: Text) -> Array:
        """Such a cell is a missing row, as it is where a reader has made it a null."""
        return self.missing.among_texts(text) if self.missing else np.zeros(len(text), bool)

    def _whole_cells(self, text: Text) -> dict[int, bytes]:
        """By row, those that are one label whatever they look like."""
        return {}

    def _may_split_otherwise(self, text: Text, lists: Lists) -> list[int]:
        """The rows in which another split might find more known labels."""
        return []

    def _each_distinct(self, values: Array, missing: Array | None) -> Ragged:
        distinct, places = np.unique(values.reshape(-1), return_inverse=True)
        codes = self.find(list(map(self._label, distinct)), True)
        return self._coded(codes[places].reshape(values.shape), missing)

    def _coded(self, codes: Array, missing: Array | None = None) -> Ragged:
        if missing is not None:
            codes[missing] = MISSING_CODE
        absent, several = codes == MISSING_CODE, codes == UNDECIDED
        values, marks = self.as_values(
            np.where(several, FIRST_BUCKET, codes) if several.any() else codes
        )
        values, flags = self.dtype.cast(values, absent if absent.any() else None)
        if (marks := add_flag(several, SEVERAL_LABELS, marks)) is not None:
            flags = marks if flags is None else flags | marks
        return Ragged(values, (), flags, None, True)


def _one_each(labels: Text) -> Lists:
    return Lists(np.arange(len(labels) + 1), labels)


def _items_of(level: Column | Level) -> Iterator[Any]:
    """Of one cell that was split. The last part replaces the others."""
    while isinstance(level, Lists | Parts):
        level = level.items if isinstance(level, Lists) else level.parts[-1]
    if isinstance(level, Text):
        return map(level.at, range(len(level)))
    return (item and str(item, "utf-8", "replace") for item in scalars_in([level]))


def _as_bytes(labels: Any) -> Any:
    return list(map(_as_bytes, labels)) if isinstance(labels, list) else labels and as_bytes(labels)
