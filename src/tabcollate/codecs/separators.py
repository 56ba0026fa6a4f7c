"""Splits text at a given separator, and picks one for a column."""

from __future__ import annotations

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate.kernels.contract import Array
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
ONE_WORD, LIST_LIKE = "word", "list"
_LIST_START = r"""^\s*(?:[\[{]|[\w.]*\(\s*[\[('"])"""
_LEAST_SHARE = 0.05  # of the cells that show any; below it a mark is part of a label


def split_text(text: Text, separator: str) -> Lists:
    """A blank cell is a missing row. Items are stripped, unless they are characters."""
    cells = buffers.as_strings(text).fill_null("")
    stripped = pc.utf8_trim(pc.utf8_trim_whitespace(cells), "\ufeff")
    blank = np.asarray(pc.binary_length(stripped)) == 0
    if not separator:
        cells = pc.if_else(blank, "", cells).cast(buffers.LARGE_STRING)
        bounds, start = buffers.checked_offsets(cells, 8, 2**62)
        data = np.frombuffer(cells.buffers()[2] or b"", np.uint8)[start : start + bounds[-1]]
        starts = np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data))
        items = Text(buffers.from_bytes(starts, data))
        return Lists(np.searchsorted(starts, bounds), items, 0, blank)
    if separator == " ":
        lists = pc.utf8_split_whitespace(pc.if_else(blank, None, stripped))
    else:  # a tab at either end is a separator too
        lists = pc.split_pattern(
            pc.if_else(blank, None, cells if separator.isspace() else stripped), separator
        )
    offsets, words = buffers.list_parts(lists)
    return Lists(
        offsets, Text(words if separator == " " else pc.utf8_trim_whitespace(words)), 0, blank
    )


def split_items(cell: str | bytes, separator: str) -> list[str]:
    items = split_text(Text([cell]), separator).items
    assert isinstance(items, Text)
    return list(map(items.at, range(len(items))))


def count_separators(cells: pa.Array, weights: Array) -> Counter[str | None]:
    """How many cells speak for each, and are ONE_WORD. LIST_LIKE counts some of them again."""
    votes, left = Counter[str | None](), np.ones(len(cells), bool)
    cells = buffers.as_strings(Text(cells)).fill_null("")
    for separator, sign in [*_SIGNS.items(), (ONE_WORD, r"\S")]:
        found = np.asarray(pc.match_substring_regex(cells, sign)) & left
        votes[separator], left = int(weights[found].sum()), left & ~found
    votes[LIST_LIKE] = int(weights[np.asarray(pc.match_substring_regex(cells, _LIST_START))].sum())
    return votes


def pick_separator(votes: Counter[str | None]) -> str | None:
    """None leaves each cell to the grammar of lists."""
    total = sum(votes[mark] for mark in _SIGNS)
    least = max(1, _LEAST_SHARE * total)
    bare = next((mark for mark in _SIGNS if mark and votes[mark] >= least), None)
    return None if 2 * votes[None] >= total else bare


def is_doubtful(separator: str, votes: Counter[str | None]) -> bool:
    """Whether the cells also speak against the separator that was picked."""
    marks = [mark for mark in _SIGNS if mark]
    rarer, commoner = marks[: marks.index(separator)], marks[marks.index(separator) + 1 :]
    if votes[LIST_LIKE] or any(votes[mark] for mark in rarer):
        return True
    # Labels between bars or tabs often hold the other marks, and any label may be one word.
    rivals = [] if separator in "|\t" else commoner + [ONE_WORD] * (separator != ";")
    return any(votes[mark] >= votes[separator] for mark in rivals)
