"""Splits text at a given separator, with nothing guessed."""

from __future__ import annotations

import re

import numpy as np

from tabcollate.kernels.contract import Array, Cells, Texts
from tabcollate.kernels.reference.codes import as_bytes
from tabcollate.kernels.reference.text import bytes_of, joined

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
