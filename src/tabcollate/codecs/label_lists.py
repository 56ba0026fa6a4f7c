"""Splits cells of text into lists of labels. The labels that are known may decide how."""

from __future__ import annotations

import contextlib
import functools
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tabcollate.codecs.label_table import LabelTable, cells_at
from tabcollate.codecs.separators import LearntSeparator, rows_in_brackets, split_lists, split_text
from tabcollate.codecs.text import has_dicts, matches
from tabcollate.codecs.text_errors import explain
from tabcollate.core.ragged import rows_of
from tabcollate.errors import CollateError, first_of
from tabcollate.kernels.cells import as_bytes
from tabcollate.kernels.contract import FIRST_BUCKET, SEPARATOR, UNDECIDED, Array, Role
from tabcollate.kernels.grammar import Refused
from tabcollate.kernels.label_grammar import is_ambiguous, split_labels
from tabcollate.sources.dict_text import is_dict_text
from tabcollate.sources.levels import Level, Lists, Records, Text, in_parts

_OPENS_BRACKET = r"^\s*[\[{]"
_OPENS_ANY_LIST = r"""^\s*(?:[\[{'"]|[\w.]*\()"""
_BARE = r"^\s*[^\s\[{]"
_BARE_WORDS = _BARE + r".*\s"
_SEPARATORS = r"[,|;\t]"
_SEVERAL_NUMBERS = r"^[-+.0-9eE]+(?:[ |;]+[-+.0-9eE]+)+$"


@dataclass(frozen=True)
class Splitter:
    table: LabelTable
    keeps_known: bool  # a cell or an item that is a known label is not split
    checks_guesses: bool  # a cell is bad if another split would find more known labels

    @cached_property
    def keeps_numbers_together(self) -> bool:
        """Whether it has a label such as "36 38", which the kernel would take for two items."""
        return self.keeps_known and bool(matches(Text(self.table.texts), _SEVERAL_NUMBERS).any())

    def at_separator(self, text: Text, separator: str) -> Level:
        """Under one that `fit` picked, a cell in brackets is still a list."""
        lists, split = split_text(text, separator), {}
        if not isinstance(separator, LearntSeparator):
            return lists
        for row, cell in _cells(text, rows_in_brackets(text)).items():
            with contextlib.suppress(Refused):
                if not self.table.knows(cell) and isinstance(labels := split_labels(cell), list):
                    split[row] = _as_bytes(labels)
        if not split:
            return lists
        return in_parts([(range(len(text)), lists), (list(split), list(split.values()))])

    def by_grammar(self, text: Text) -> Level:
        """The kernel splits the usual cells, and `split_labels` the others."""
        lists, left = split_lists(text)
        whole = self._known_cells(text)
        cells = _cells(text, sorted({*left, *self._may_split_otherwise(text, lists)} - {*whole}))
        if not cells and not whole:
            return lists
        if any(map(is_dict_text, cells.values())) and has_dicts(text):
            return Records()
        split, ambiguous, faults = {}, {}, []
        known = functools.cache(self.table.knows)
        for row, cell in cells.items():
            try:
                labels = split_labels(cell, True, known if self.keeps_known else None)
            except Refused as refusal:
                faults.append(_broken_list(text.at(row), row, refusal))
                continue
            if is_ambiguous(cell, labels, known) and not known(cell):
                ambiguous[row] = as_bytes(cell)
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
                (list(ambiguous), _one_each(Text(list(ambiguous.values()), flag=SEPARATOR))),
            ]
        )

    def unexpected_lists(self, text: Text, codes: Array) -> list[Any] | Records | None:
        """The cells, with any lists among them split, where one label is expected. Else None.

        "[UNK]" and "[0, 10]" are labels, but "['a']" is a list. `codes` are the kernel's.
        """
        may_be_list = codes == UNDECIDED
        if self.keeps_known:
            may_be_list |= codes == FIRST_BUCKET
        if not may_be_list.any():
            return None
        may_be_list &= matches(text, _OPENS_ANY_LIST if self.keeps_known else _OPENS_BRACKET)
        cells = _cells(text, np.flatnonzero(may_be_list).tolist())
        if any(map(is_dict_text, cells.values())) and has_dicts(text):
            return Records()
        split = {cell: self._as_list(cell) for cell in set(cells.values())}
        lists = {row: split[cell] for row, cell in cells.items() if split[cell] is not None}
        if not lists:
            return None
        return [lists.get(row, text.at(row, "surrogateescape")) for row in range(len(text))]

    def _as_list(self, cell: str) -> Any:
        """None unless quotes or a known item show that it is one."""
        if self.keeps_known:
            known = self.table.knows
            return None if known(cell) else _as_bytes(split_labels(cell, False, known))
        return _as_bytes(split_labels(cell, False)) if "'" in cell or '"' in cell else None

    def _known_cells(self, text: Text) -> dict[int, bytes]:
        """By row, those that are one label whatever they look like."""
        if not self.keeps_known:
            return {}
        codes = self.table.quick_codes(text, Role.LABELS)
        rows = np.flatnonzero(codes >= self.table.first).tolist()
        return dict(zip(rows, cells_at(text, rows), strict=True))

    @cached_property
    def _knows_separators(self) -> bool:
        """As the vocabulary of tokenised text does, in which a comma is a word."""
        return any(map(self.table.knows, ",|;"))

    def _may_split_otherwise(self, text: Text, lists: Lists) -> list[int]:
        """The rows in which another split than the kernel's might find more known labels."""
        # Among the items, a null could not be told from an empty label.
        if self.table.has_empty or self.keeps_numbers_together:
            return list(np.flatnonzero(matches(text, r"\S")).tolist())
        if not self.checks_guesses or not isinstance(items := lists.items, Text) or not len(items):
            return []
        if not (is_bare := matches(text, _BARE)).any():
            return []
        has_two_separators = matches(text, _BARE_WORDS) & matches(text, _SEPARATORS)
        may_differ = has_two_separators | (is_bare & (np.diff(lists.offsets) == 1))
        is_suspect = (self.table.of_texts(items) < self.table.first) | self._knows_separators
        is_suspect &= np.repeat(may_differ, np.diff(lists.offsets))
        return rows_of([lists.offsets], np.flatnonzero(is_suspect))


def _cells(text: Text, rows: list[int]) -> dict[int, str]:
    return {row: text.at(row, "surrogateescape") for row in rows}


def _broken_list(cell: str, row: int, refusal: Refused) -> CollateError:
    error = explain(cell, refusal.fault(row))
    error.args = (f"{error.args[0]} For labels with brackets, give separator=.",)
    return error


def _one_each(labels: Text) -> Lists:
    return Lists(np.arange(len(labels) + 1), labels)


def _as_bytes(labels: Any) -> Any:
    """Of a label, of None, or of nested lists of those."""
    return list(map(_as_bytes, labels)) if isinstance(labels, list) else labels and as_bytes(labels)
