"""Splits text into items: at a given separator, or by the grammar of labels."""

from __future__ import annotations

import contextlib
import re
from typing import Any

import numpy as np

from tabcollate.kernels.cells import as_bytes, bytes_of, joined
from tabcollate.kernels.contract import BLANK, LEFT, LISTED, Array, Cells, Items, Texts
from tabcollate.kernels.grammar import Refused
from tabcollate.kernels.label_grammar import split_labels

_CHARACTER = re.compile(rb".[\x80-\xbf]*", re.DOTALL)


def _as_str(text: bytes) -> str:
    return text.decode("utf-8", "surrogateescape")


def _items(cell: bytes, separator: bytes) -> list[bytes]:
    words = _as_str(cell).split()
    if not words or separator == b" ":
        return list(map(as_bytes, words))
    if not separator:
        return _CHARACTER.findall(cell)
    return [as_bytes(_as_str(piece).strip()) for piece in cell.split(separator)]


def split_at(cells: Cells, separator: bytes) -> tuple[Array, Texts]:
    """The rows' offsets and their items, which are stripped unless they are characters.

    Only a blank cell has none.
    """
    rows = [_items(cell.removeprefix("\ufeff".encode()), separator) for cell in bytes_of(cells)]
    offsets = np.cumsum([0, *map(len, rows)], dtype=np.int64)
    return offsets, joined([item for row in rows for item in row])


def _has_rank(labels: Any, rank: int) -> bool:
    if not isinstance(labels, list):
        return not rank
    return rank > 0 and all(_has_rank(each, rank - 1) for each in labels)


def split_lists(cells: Cells, rank: int) -> Items:
    """Splits each cell. It leaves those of other ranks, broken or ambiguous."""
    items: list[Any] = []
    states, offsets = [], []
    for cell in bytes_of(cells):
        text, labels = cell.decode("utf-8", "surrogateescape"), None
        with contextlib.suppress(Refused):
            labels = split_labels(text) if cell.strip() else []
            labels = [text] if labels is None and text.split() == [text] else labels
        is_listed = _has_rank(labels, rank)
        states.append(LEFT if not is_listed else LISTED if cell.strip() else BLANK)
        items.append(labels if is_listed else [])
    for _ in range(rank):
        offsets.append(np.cumsum([0, *map(len, items)], dtype=np.int64))
        items = [item for each in items for item in each]
    return Items(offsets, np.array(states, np.uint8), joined([as_bytes(i or "") for i in items]))
