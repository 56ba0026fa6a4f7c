"""Splits text at a given separator, and picks one for a column."""

from __future__ import annotations

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate import kernels
from tabcollate.kernels.cells import as_bytes
from tabcollate.kernels.contract import BLANK, LEFT, MAX_DEPTH, Array
from tabcollate.kernels.words import NUMBER
from tabcollate.sources import buffers
from tabcollate.sources.levels import Lists, Text

# What shows each separator, those that are rarest inside a label first. None stands for brackets.
_SIGNS = {
    None: r"(?s)^\s*[\w.]*[\[({][^|]*[\])}]\s*$|^\s*[\[({].*['\"].*[\])}]\s*$|^\s*['\"].*['\"]\s*$",
    "|": r"\|",
    "\t": r"\S *\t\s*\S",
    ";": ";",
    ",": ",",
    " ": r"\S\s+\S",
}
ONE_WORD, LIST_LIKE, WORDS = "word", "list", "words"
_ONLY_NUMBERS = rf"^\s*(?:(?:{NUMBER.pattern})(?:\s+|$))*$"
_IN_BRACKETS = r"""(?s)^\s*(?:[\[{]|[\w.]*\(\s*[\[('"].*\)\s*$)"""
_LIST_START = r"""^\s*(?:[\[{]|[\w.]*\(\s*[\[('"])"""
# A blank cell, or lists of quoted text, integers and nulls.
_QUOTED = r"""^(?:\[(?:[\[\], ]|"(?:[^"\\]|\\.)*"|'[^'\\]*'|(?:-?\d+|null|None)[,\]])*)?$"""
_SAMPLED = 4  # cells
_LEAST_SHARE = 0.05  # of the cells that show any; below it a mark is part of a label


class LearntSeparator(str):
    """One that `fit` picked. Nobody has then said that brackets are ordinary characters."""

    __slots__ = ()


def rows_in_brackets(text: Text) -> list[int]:
    found = pc.match_substring_regex(buffers.as_strings(text), _IN_BRACKETS).fill_null(False)
    return list(np.flatnonzero(found).tolist())


def split_text(text: Text, separator: str) -> Lists:
    """A blank cell is a missing row. Items are stripped, unless they are characters."""
    offsets, items = kernels.split_at(text.for_kernels(), as_bytes(separator))
    blank = offsets[1:] == offsets[:-1]
    return Lists(offsets, Text(buffers.from_bytes(*items)), 0, blank if blank.any() else None)


def split_lists(text: Text) -> tuple[Lists, list[int]]:
    """By the grammar of labels, at the rank that a few cells show. Also the rows that are left."""
    starts = (text.at(row)[:MAX_DEPTH] for row in _sampled(text))
    rank = max([1, *(len(start) - len(start.lstrip("[")) for start in starts)])
    found = kernels.split_lists(text.for_kernels(), rank)
    items: Text | Lists = Text(buffers.from_bytes(*found.texts))
    for offsets in found.offsets[:0:-1]:
        items = Lists(offsets, items)
    blank = found.states == BLANK
    lists = Lists(found.offsets[0], items, 0, blank if blank.any() else None)
    return lists, np.flatnonzero(found.states == LEFT).tolist()


def split_quoted(text: Text) -> Lists | None:
    """The quick way for lists of one rank that split alike whichever labels are known.

    None unless the cells are all that, and some of them are lists.
    """
    if not any(text.at(row).startswith("[") for row in _sampled(text)):
        return None
    cells = buffers.as_strings(text, pa.large_binary())
    if not pc.all(pc.match_substring_regex(cells, _QUOTED)).as_py():
        return None
    lists, left = split_lists(Text(cells))
    return None if left else lists


def _sampled(text: Text) -> range:
    return range(0, len(text), len(text) // _SAMPLED + 1)


def count_separators(cells: pa.Array, weights: Array) -> Counter[str | None]:
    """How many cells speak for each, and are ONE_WORD. LIST_LIKE and WORDS count some again."""
    votes, left = Counter[str | None](), np.ones(len(cells), bool)
    cells = buffers.as_strings(Text(cells)).fill_null("")
    for separator, sign in [*_SIGNS.items(), (ONE_WORD, r"\S")]:
        found = np.asarray(pc.match_substring_regex(cells, sign)) & left
        if separator == " " and found.any():
            are_numbers = np.asarray(pc.match_substring_regex(cells, _ONLY_NUMBERS))
            votes[WORDS] = int(weights[found & ~are_numbers].sum())
        votes[separator], left = int(weights[found].sum()), left & ~found
    votes[LIST_LIKE] = int(weights[np.asarray(pc.match_substring_regex(cells, _LIST_START))].sum())
    return votes


def pick_separator(votes: Counter[str | None]) -> str | None:
    """None leaves each cell to the grammar of lists."""
    total = sum(votes[mark] for mark in _SIGNS)
    least = max(1, _LEAST_SHARE * total)
    bare = next((mark for mark in _SIGNS if mark and votes[mark] >= least), None)
    return None if 2 * votes[None] >= total else bare


def is_uncertain(separator: str, votes: Counter[str | None]) -> bool:
    """Whether the cells also speak against the separator that was picked."""
    marks = [mark for mark in _SIGNS if mark]
    rarer, commoner = marks[: marks.index(separator)], marks[marks.index(separator) + 1 :]
    if separator == " " and votes[WORDS]:  # "Film Noir" may be one label
        return True
    if votes[LIST_LIKE] or any(votes[mark] for mark in rarer):
        return True
    # Labels between bars or tabs often hold the other marks, and any label may be one word.
    if separator in "|\t":
        return False
    rivals = commoner if separator == ";" else [*commoner, ONE_WORD]
    return any(votes[mark] >= votes[separator] for mark in rivals)
