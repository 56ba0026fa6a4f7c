"""The codes of `Vocabulary` and `Hash`. Trained weights depend on them, so they never change."""

from __future__ import annotations

import functools
import struct
from typing import Any, NamedTuple

import numpy as np

from tabcollate.kernels.cells import bytes_of
from tabcollate.kernels.contract import FIRST_BUCKET, MISSING_CODE, UNDECIDED, Array, Cells, Role
from tabcollate.kernels.label_spelling import as_label, may_be_time

_BITS = 0xFFFFFFFF


class _Table(NamedTuple):
    positions: dict[bytes, int]
    buckets: int
    seed: int

    def code(self, label: bytes) -> int:
        if label in self.positions:
            return FIRST_BUCKET + self.buckets + self.positions[label]
        return FIRST_BUCKET + (self.buckets > 1 and murmur(label, self.seed) % self.buckets)


def _rotate(bits: int, by: int) -> int:
    return (bits << by | bits >> 32 - by) & _BITS


def murmur(text: bytes, state: int) -> int:
    """The absolute value of the signed MurmurHash3 x86_32."""
    for place, (block,) in enumerate(struct.iter_unpack("<I", text + bytes(-len(text) % 4))):
        state ^= _rotate(block * 0xCC9E2D51 & _BITS, 15) * 0x1B873593 & _BITS
        if place < len(text) // 4:
            state = _rotate(state, 13) * 5 + 0xE6546B64 & _BITS
    state ^= len(text) & _BITS
    state = (state ^ state >> 16) * 0x85EBCA6B & _BITS
    state = (state ^ state >> 13) * 0xC2B2AE35 & _BITS
    state ^= state >> 16
    return min(state, 2**32 - state)


def rewritten_labels(cells: Cells) -> list[int]:
    """The rows that `as_label` may change."""
    return [
        row
        for row, text in enumerate(bytes_of(cells))
        if may_be_time(text) or as_label(text) != text or text in (b"true", b"false")
    ]


def make_code_table(labels: Cells, buckets: int, seed: int) -> Any:
    """The table, or the place of a label that is repeated."""
    positions: dict[bytes, int] = {}
    for place, label in enumerate(bytes_of(labels)):
        if positions.setdefault(label, place) != place:
            return place
    return _Table(positions, buckets, seed)


def code_texts(table: Any, cells: Cells, role: Role, out: Array) -> tuple[bool, bool]:
    """Says whether some text is missing, and whether some is UNDECIDED."""

    @functools.cache
    def code(text: bytes) -> int:
        if not (start := (text.lstrip() if role is Role.CELLS else text)[:1]):
            return MISSING_CODE
        if role is Role.CELLS and start in b"[{":
            return UNDECIDED
        return int(table.code(text if role is Role.LABELS else as_label(text)))

    out[:] = list(map(code, bytes_of(cells)))
    return MISSING_CODE in out, UNDECIDED in out


def code_integers(table: Any, labels: Array, out: Array) -> None:
    distinct, places = np.unique(labels, return_inverse=True)
    out[:] = np.array([table.code(b"%d" % label) for label in distinct.tolist()], np.int64)[places]
