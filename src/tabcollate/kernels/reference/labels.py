"""Finds labels in a vocabulary, which is a dict from each label to its position."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from fractions import Fraction
from numbers import Rational
from typing import Any

import numpy as np

from tabcollate.kernels.cells import texts_of
from tabcollate.kernels.contract import (
    MISSING_LABEL,
    SEPARATOR,
    UNKNOWN_LABEL,
    Array,
    Cells,
    Fault,
    Parsed,
    Split,
    add_flag,
    label_flags,
)
from tabcollate.kernels.grammar import Refused
from tabcollate.kernels.iso_times import iso_texts, nanoseconds
from tabcollate.kernels.label_grammar import is_in_doubt, split_labels
from tabcollate.kernels.label_spelling import WHOLE
from tabcollate.kernels.reference.text import Writer
from tabcollate.kernels.words import Word, classify

_BOOLEANS = {Word.TRUE: True, Word.FALSE: False}
_MAX_DIGITS = 40


def make_label_table(positions: dict[Any, int]) -> Any:
    return positions


def find(table: dict[Any, int], label: Any) -> int:
    """A label's position, or else MISSING_LABEL or UNKNOWN_LABEL."""
    if (position := _position(table, label)) is not None:
        return position
    if isinstance(label, bytes):
        label = str(label, "utf-8", "replace")
    if isinstance(label, str):
        missing = not label.strip() or classify(label.strip()) is Word.MISSING
    else:
        missing = label is None or label != label
    return MISSING_LABEL if missing else UNKNOWN_LABEL


def _position(table: dict[Any, int], label: Any) -> int | None:
    """Text and the number that it spells find each other, since CSV readers guess at types."""
    try:
        if label in table:
            return table[label]
    except TypeError:  # not hashable
        return None
    for other in _spellings(label):
        for each in [other, other.encode("utf-8", "replace")] if type(other) is str else [other]:
            if each in table:
                return table[each]
    return None


def _spellings(label: Any) -> Iterator[Any]:
    """What else a label may be listed as, the likeliest first."""
    if isinstance(label, np.floating) and label.itemsize < 8:
        yield from _spellings(label.item())
        label = float(str(label))
    elif isinstance(label, np.generic):
        label = label.item()
    label = str(label, "utf-8", "replace") if isinstance(label, bytes) else label
    yield label
    if type(label) is bool:
        yield from (str(label).lower(), str(label), str(label).upper())
    elif type(label) in (int, float) and abs(label) < 2**64 and label == int(label):
        yield from [str(int(label)), *[f"{int(label)}.0"] * (abs(label) < 10**15)]
    if type(label) is float:
        yield repr(label)
    elif type(label) is tuple and len(label) == 2 and label[0] == "M":  # the key of a time
        yield from (
            iso_texts(int(Fraction(label[1]) * 10**9)) if isinstance(label[1], Rational) else ()
        )
    elif isinstance(label, str) and len(label) <= _MAX_DIGITS and "_" not in label:
        yield from _meanings(label)


def _meanings(text: str) -> Iterator[Any]:
    if (whole := WHOLE.fullmatch(text)) and text != "-0":
        yield from _spellings(int(whole[1]))
    elif (word := classify(text)) in _BOOLEANS:
        yield from _spellings(_BOOLEANS[word])
    elif (count := nanoseconds(text)) is not None:
        yield "M", Fraction(count, 10**9)
    else:
        for number in (int, float):
            with contextlib.suppress(ValueError):
                yield number(text)
                return


def find_each(table: dict[Any, int], labels: list[Any], unknown: int) -> Array:
    positions = np.array([find(table, label) for label in labels], np.int64)
    return np.where(positions == UNKNOWN_LABEL, unknown, positions)


def find_integers(table: Any, labels: Array, unknown: int) -> Parsed:
    """The positions of int64 labels. `unknown` is that of any other, or UNKNOWN_LABEL."""
    distinct, places = np.unique(labels, return_inverse=True)
    positions = find_each(table, distinct.tolist(), unknown)[places]
    return Parsed(positions, (), label_flags(positions))


def labels_in(table: dict[Any, int], cell: str | None, split: Split) -> Any:
    """The labels that a cell spells, as nested lists, or the cell if it is one label."""
    if cell is None or split is Split.NEVER or _position(table, cell) is not None:
        return cell
    known = functools.cache(lambda label: _position(table, label) is not None)
    labels = split_labels(cell, known, split is Split.IF_POSSIBLE)
    return cell if labels is None else labels


def find_labels(table: Any, cells: Cells, unknown: int, split: Split) -> Parsed:
    """The same for text, in which a cell may spell a list."""
    position_of = functools.cache(functools.partial(find, table))
    labels_of = functools.cache(functools.partial(labels_in, table, split=split))
    known = functools.cache(lambda label: _position(table, label) is not None)
    rows, faults, doubts = [], list[Fault](), []
    for row, cell in enumerate(texts_of(cells)):
        try:
            rows.append(labels_of(cell))
            is_guessed = split is Split.IF_POSSIBLE and cell and position_of(cell) == UNKNOWN_LABEL
            if is_guessed and is_in_doubt(str(cell), rows[-1], known):
                doubts.append(row)
        except Refused as refusal:
            rows.append(None)
            faults.append(refusal.fault(row))
    ranks = np.array(list(map(_rank_of, rows)), np.uint8)
    writer = Writer(int(ranks.max(initial=split is Split.IF_POSSIBLE)), np.dtype(np.int64), 53)

    def write(item: Any, depth: int) -> None:
        if isinstance(item, list):
            for each in item:
                write(each, depth + 1)
            writer.close_list(depth)
        elif (position := position_of(item)) == MISSING_LABEL and depth < writer.rank:
            writer.close_list(depth)
        else:
            writer.put_value(depth, unknown if position == UNKNOWN_LABEL else position)

    for labels in rows:
        write(labels, 0)
    positions, offsets = np.array(writer.values, np.int64), writer.levels()
    firsts, marked = np.array(doubts, np.int64), np.zeros(len(positions), bool)
    for level in offsets:
        firsts = level[firsts]
    marked[firsts[firsts < len(marked)]] = True
    flags = add_flag(marked, SEPARATOR, label_flags(positions))
    return Parsed(positions, offsets, flags, ranks if offsets else None, faults)


def _rank_of(labels: Any) -> int:
    return 1 + max(map(_rank_of, labels), default=0) if isinstance(labels, list) else 0
