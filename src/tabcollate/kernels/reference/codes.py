"""The codes of `Vocabulary` and `Hash`. Trained weights depend on them, so they never change."""

from __future__ import annotations

import functools
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabcollate.kernels.cells import bytes_of, texts_of
from tabcollate.kernels.contract import FIRST_BUCKET, MISSING_CODE, UNDECIDED, Array, Cells, Role
from tabcollate.kernels.label_spelling import as_label, normal_form

_BITS = 0xFFFFFFFF


@dataclass(frozen=True, eq=False)  # the machine hashes the instruction that holds it
class _Table:
    positions: dict[bytes, int]
    buckets: int
    seed: int
    is_hash: bool

    def code(self, label: bytes) -> int:
        if (position := self.positions.get(label)) is not None:
            return UNDECIDED if position < 0 else FIRST_BUCKET + self.buckets + position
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
    """The rows that have another normal form. The native kernel may give more."""
    return [row for row, text in enumerate(bytes_of(cells)) if normal_form(text) != text]


def make_code_table(
    labels: Cells,
    aliases: Cells,
    targets: Array,
    buckets: int,
    seed: int,
    is_hash: bool,
    from_numbers: bool,
) -> Any:
    """The table, or the place of a label that is repeated.

    An alias finds the label at its target, which is negative if there are several.
    """
    positions: dict[bytes, int] = {}
    for place, label in enumerate(bytes_of(labels)):
        if positions.setdefault(label, place) != place:
            return place
    others = dict(zip(bytes_of(aliases), targets.tolist(), strict=True))
    return _Table(others | positions, buckets, seed, is_hash)


def code_texts(table: Any, cells: Cells, role: Role, has_missing_words: bool, out: Array) -> None:
    """Text that equals no label is UNDECIDED. The native kernel settles most of that itself."""

    @functools.cache
    def code(text: bytes, is_null: bool) -> int:
        if text in table.positions and not is_null:
            return int(table.code(text))
        if not (start := (text.lstrip() if role is Role.CELLS else text)[:1]):
            return MISSING_CODE
        if role is Role.LABELS:
            return int(table.code(text))
        is_left = not table.is_hash or (role is Role.CELLS and start in b"[{")
        return UNDECIDED if is_left else int(table.code(as_label(text)))

    out[:] = list(map(code, bytes_of(cells), (text is None for text in texts_of(cells))))


def code_integers(table: Any, labels: Array, out: Array) -> None:
    distinct, places = np.unique(labels, return_inverse=True)
    texts = [b"%d" % label for label in distinct.tolist()]
    codes = [table.code(t) if table.is_hash or t in table.positions else UNDECIDED for t in texts]
    out[:] = np.array(codes, np.int64)[places]
