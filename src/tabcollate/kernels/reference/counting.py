"""Tells texts apart and ranks them, for `fit`."""

from __future__ import annotations

import numpy as np

from tabcollate.kernels.cells import bytes_of, joined
from tabcollate.kernels.contract import Array, Cells, Texts


def distinct_texts(cells: Cells) -> tuple[Array, Texts]:
    """Each row's place among the distinct texts, and those in the order of their first rows."""
    numbers: dict[bytes, int] = {}
    places = [numbers.setdefault(text, len(numbers)) for text in bytes_of(cells)]
    return np.array(places, np.int64), joined(list(numbers))


def count_texts(cells: Cells) -> tuple[Array, Texts]:
    """How often each distinct text comes, and those in the order of their first rows."""
    places, texts = distinct_texts(cells)
    return np.bincount(places).astype(np.int64), texts


def rank_texts(cells: Cells, counts: Array) -> Array:
    """The rows of distinct texts: the most frequent first, and ties in the order of their bytes."""
    keys = list(zip((-counts).tolist(), bytes_of(cells), strict=True))
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)
