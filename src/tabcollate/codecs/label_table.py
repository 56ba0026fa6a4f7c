"""The one table that finds labels, and the rules for a value that equals none of them."""

from __future__ import annotations

import hashlib
import weakref
from collections import defaultdict
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate import kernels
from tabcollate.codecs.label_text import LABELS, changed_rows
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.cells import as_bytes
from tabcollate.kernels.contract import FIRST_BUCKET, MISSING_CODE, UNDECIDED, Array, Role
from tabcollate.kernels.label_spelling import BOOLS, as_label, normal_form, spelled_number
from tabcollate.kernels.words import Word, classify
from tabcollate.sources import buffers
from tabcollate.sources.levels import Text

NO_LABELS = pa.nulls(0, LABELS)  # `pa.array` would import pandas
_PRINTED_INTEGER = r"^(?:0|-?[1-9][0-9]*)$"
_MAY_BE_NUMBER = r"[0-9](?:\.|[^a-zA-Z0-9]*)$|(?i:true|false)"


class LabelTable:
    """Gives codes: 1 for missing, then the buckets of unknown labels, then the labels in order.

    A value for which several labels are equally good gets UNDECIDED.
    """

    def __init__(
        self,
        texts: pa.Array,
        buckets: int = 1,
        *,
        hash_seed: int | None = None,  # a `Hash` knows no other form of a label than `as_label`
        from_numbers: bool = False,  # so text finds the number that it spells
    ) -> None:
        self.texts, self.first = texts, FIRST_BUCKET + buckets
        self.is_hash, self.from_numbers = hash_seed is not None, from_numbers
        aliases: dict[bytes, int] = {}
        for row, label in changed_rows(texts, normal_form).items():
            aliases[label] = -1 if label in aliases else row
        targets = np.array(list(aliases.values()), np.int64)
        options = buckets, hash_seed or 0, self.is_hash, from_numbers
        self.for_kernels = kernels.make_code_table(
            Text(texts).for_kernels(), list(aliases), targets, *options
        )
        if isinstance(self.for_kernels, int):
            twice = quote(Text(texts).at(self.for_kernels))
            raise CollateError(f"the label {twice} is repeated, in some spelling. List it once.")

    def quick_codes(self, text: Text, role: Role, has_missing_words: bool = False) -> Array:
        """The kernel's, which leaves some text to `find`."""
        codes = np.empty(len(text), np.int64)
        kernels.code_texts(self.for_kernels, text.for_kernels(), role, has_missing_words, codes)
        return codes

    def of_texts(self, text: Text, has_missing_words: bool = False) -> Array:
        codes = self.quick_codes(text, Role.ITEMS, has_missing_words)
        if rows := np.flatnonzero(codes == UNDECIDED).tolist():
            codes[rows] = self.find(cells_at(text, rows), False, has_missing_words)
        return codes

    def of_integers(self, labels: Array) -> Array:
        codes = np.empty(len(labels), np.int64)
        kernels.code_integers(self.for_kernels, labels, codes)
        if len(rows := np.flatnonzero(codes == UNDECIDED)):
            codes[rows] = self.find([b"%d" % label for label in labels[rows].tolist()], True)
        return codes

    def find(self, labels: list[bytes], are_typed: bool, has_missing_words: bool = False) -> Array:
        """The definition of a look-up. Typed labels are the text of numbers, bools or times."""
        distinct = list(dict.fromkeys(labels))
        codes = self._exact(list(map(as_label, distinct)) if self.is_hash else distinct)
        missed = [] if self.is_hash else np.flatnonzero(self.is_unknown(codes)).tolist()
        forms = [normal_form(distinct[place]) for place in missed]
        codes[missed] = self._exact(forms)
        for place, form, is_left in zip(missed, forms, self.is_unknown(codes[missed]), strict=True):
            if is_left and (code := self._otherwise(form, are_typed, has_missing_words)):
                codes[place] = code
        found = dict(zip(distinct, codes.tolist(), strict=True))
        return np.array([found[label] for label in labels], np.int64)

    def is_unknown(self, codes: Array) -> Array:
        return (codes >= FIRST_BUCKET) & (codes < self.first)

    def knows(self, label: str) -> bool:
        return bool(self.find([as_bytes(label)], False)[0] >= self.first)

    @cached_property
    def has_empty(self) -> bool:
        return bool(self.quick_codes(Text([b""]), Role.LABELS)[0] >= self.first)

    @cached_property
    def spellings(self) -> dict[bytes, list[int]]:
        """By a number's own label, the codes of those that spell it in another way."""
        are_odd = pc.and_not(
            *(pc.match_substring_regex(self.texts, p) for p in (_MAY_BE_NUMBER, _PRINTED_INTEGER))
        )
        rows, codes = np.flatnonzero(are_odd), defaultdict(list)
        for row, label in zip(rows.tolist(), self.texts.take(rows).to_pylist(), strict=True):
            if (number := spelled_number(normal_form(label))) is not None:
                for each in {number, _as_float32(number)} - {label}:
                    codes[each].append(self.first + row)
        return dict(codes)

    def _exact(self, labels: list[bytes]) -> Array:
        return self.quick_codes(Text([each or None for each in labels]), Role.LABELS)

    def _otherwise(self, label: bytes, is_typed: bool, has_missing_words: bool) -> int | None:
        """The code of one that equals no label in its normal form either. None if it is unknown."""
        if has_missing_words and classify(label.decode("latin-1")) is Word.MISSING:
            return MISSING_CODE
        number = spelled_number(label) if is_typed or self.from_numbers else None
        if number is None:
            return None
        own = [number, _as_float32(number)]
        if not is_typed:
            own += (word for word, value in BOOLS.items() if value == number)
        codes = self._exact(own)
        if len(known := codes[~self.is_unknown(codes)]):
            return int(known[0])
        if not is_typed:
            return None
        others = self.spellings.get(number) or self.spellings.get(_as_float32(number), [])
        return UNDECIDED if len(others) > 1 else next(iter(others), None)


def _as_float32(number: bytes) -> bytes:
    """Its own digits, if the number is a float32 that was widened, as `tolist()` does."""
    with np.errstate(over="ignore"):
        narrow = np.float32(float(number))
    is_widened = b"." in number and float(narrow) == float(number)
    return repr(float(str(narrow))).encode() if is_widened else number


def cells_at(text: Text, rows: list[int]) -> list[bytes]:
    if isinstance(text.cells, list):
        cells = (text.cells[row] for row in rows)
        return [as_bytes(cell) if isinstance(cell, str) else bytes(cell or b"") for cell in cells]
    taken = buffers.from_bytes(*kernels.take_text(text.for_kernels(), np.array(rows, np.int64)))
    return list(taken.to_pylist())


def parts_of(texts: pa.Array) -> tuple[memoryview, memoryview]:
    """The offsets and the bytes."""
    offsets, start = buffers.checked_offsets(texts, 8, 2**62)
    text = memoryview(texts.buffers()[2] or b"")[start : start + offsets[-1]]
    return offsets.astype("<i8").data, text


def digest_of(texts: pa.Array) -> bytes:
    digest = hashlib.sha256()
    for part in parts_of(texts):
        digest.update(part)
    return digest.digest()


# Copies in one process, such as those that Ray's tasks unpickle, share their table.
_TABLES: weakref.WeakValueDictionary[tuple[bytes, int, bool], LabelTable] = (
    weakref.WeakValueDictionary()
)


def shared_table(texts: pa.Array, digest: bytes, buckets: int, from_numbers: bool) -> LabelTable:
    key = digest, buckets, from_numbers
    return _TABLES.get(key) or _TABLES.setdefault(
        key, LabelTable(texts, buckets, from_numbers=from_numbers)
    )
