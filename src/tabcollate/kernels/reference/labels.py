"""Finds labels in a vocabulary, which is a dict from each label to its position."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

import numpy as np

from tabcollate.kernels.contract import (
    MISSING_LABEL,
    UNKNOWN_LABEL,
    Array,
    Cells,
    Fault,
    Parsed,
    Split,
    label_flags,
)
from tabcollate.kernels.reference.grammar import Refused
from tabcollate.kernels.reference.label_grammar import split_labels
from tabcollate.kernels.reference.text import Writer, texts_of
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
    if isinstance(label, np.generic) and not isinstance(label.item(), np.generic):
        return _position(table, label.item())
    if isinstance(label, bytes):
        return _position(table, str(label, "utf-8", "replace"))
    if type(label) in (int, float) and abs(label) < 2**64 and label == int(label):
        return _position(table, str(int(label)))
    if not isinstance(label, str):
        return None
    if (position := table.get(label.encode("utf-8", "replace"))) is not None:
        return position
    if len(label) > _MAX_DIGITS or "_" in label:
        return None
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return table.get(number(label))
    word = classify(label)
    return table.get(_BOOLEANS[word]) if word in _BOOLEANS else None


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
    rows, faults = [], list[Fault]()
    for row, cell in enumerate(texts_of(cells)):
        try:
            rows.append(labels_of(cell))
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
    return Parsed(positions, offsets, label_flags(positions), ranks if offsets else None, faults)


def _rank_of(labels: Any) -> int:
    return 1 + max(map(_rank_of, labels), default=0) if isinstance(labels, list) else 0
