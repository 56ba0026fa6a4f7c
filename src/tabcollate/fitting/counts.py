"""Counts labels, in memory that is bounded by how many distinct ones there are."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from tabcollate import kernels
from tabcollate.codecs.label_text import LABELS, in_final_spelling
from tabcollate.codecs.separators import pick_separator
from tabcollate.codecs.vocabulary import Hash, table_for
from tabcollate.codecs.vocabulary_codec import TextLabelCodec
from tabcollate.core.dtypes import INT64
from tabcollate.core.ragged import Ragged
from tabcollate.engine.read import read_column
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import FIRST_BUCKET, MISSING_CODE, UNDECIDED, Array, Role
from tabcollate.sources import buffers
from tabcollate.sources.levels import Text

_FEW = 1 << 14  # entries, which are not worth joining
_MOST_CELLS = 20_000  # distinct ones that wait for their separator
_ANY_CODES = Hash(1)


def _distinct(text: Text) -> tuple[Array, pa.Array]:
    places, texts = kernels.distinct_texts(text.for_kernels())
    return places, buffers.from_bytes(*texts)


class Tally:
    """How often each text was seen."""

    def __init__(self) -> None:
        self._parts: list[tuple[pa.Array, Array]] = []
        self._size = self._distinct = 0

    def __len__(self) -> int:
        """At least the number of distinct texts."""
        return self._size

    def add(self, texts: pa.Array, counts: Array, are_distinct: bool = False) -> None:
        self._distinct = len(texts) if are_distinct and not self._size else self._distinct
        self._parts.append((texts, counts))
        self._size += len(texts)
        if len(self._parts) > 1 and self._size > 2 * self._distinct + _FEW:
            self.totals()

    def merge(self, other: Tally) -> None:
        for texts, counts in other._parts:
            self.add(texts, counts, other._distinct == other._size)

    def totals(self) -> tuple[pa.Array, Array]:
        if len(self._parts) == 1 and self._distinct == self._size:
            return self._parts[0][0], self._parts[0][1].astype(np.int64, copy=False)
        texts = pa.concat_arrays([pa.array([], LABELS), *(texts for texts, _ in self._parts)])
        places, distinct = _distinct(Text(texts))
        weights = np.concatenate([np.zeros(0), *(counts for _, counts in self._parts)])
        counts = np.bincount(places, weights, len(distinct))
        self._parts = [(distinct, counts.astype(np.int64))]
        self._size = self._distinct = len(counts)
        return self._parts[0]


@dataclass(frozen=True, eq=False)
class CountingCodec(TextLabelCodec):
    """Numbers the labels as it meets them, so that the codes of a column can be counted."""

    seen: list[pa.Array] = field(default_factory=list)

    def code_texts(self, text: Text, role: Role, out: Array) -> tuple[bool, bool]:
        places, distinct = _distinct(text)
        codes = np.empty(len(distinct), np.int64)
        found = kernels.code_texts(table_for(_ANY_CODES), Text(distinct).for_kernels(), role, codes)
        is_label = (codes != MISSING_CODE) & (codes != UNDECIDED)
        np.where(is_label, self._number(distinct), codes).take(places, out=out, mode="clip")
        return found

    def code_integers(self, labels: Array, out: Array) -> None:
        encoded = pa.array(labels).dictionary_encode()
        texts = encoded.dictionary.cast(pa.large_string()).cast(LABELS)
        np.take(self._number(texts), encoded.indices.to_numpy(), out=out)

    def _number(self, texts: pa.Array) -> Array:
        start = FIRST_BUCKET + sum(map(len, self.seen))
        self.seen.append(texts)
        return np.arange(start, start + len(texts))

    def count(self, rows: Ragged, tally: Tally, weights: Array | None = None) -> None:
        """`rows` are what this codec gave, and `weights` says how many each stands for."""
        labels = pa.concat_arrays([pa.array([], LABELS), *self.seen])
        for offsets in rows.offsets if weights is not None else ():
            weights = np.repeat(weights, np.diff(offsets))  # type: ignore[arg-type]
        codes = rows.values if rows.flags is None else np.where(rows.missing(), 0, rows.values)
        counts = np.bincount(codes.reshape(-1), weights, FIRST_BUCKET + len(labels))[FIRST_BUCKET:]
        tally.add(labels.filter(counts > 0), counts[counts > 0], len(self.seen) == 1)


@dataclass
class LabelCounts:
    """Those of one column. Cells wait whole until enough have been seen to pick their separator."""

    labels: Tally = field(default_factory=Tally)
    cells: Tally = field(default_factory=Tally)
    separators: set[str | None] = field(default_factory=set)  # that cells have been split at

    def merge(self, other: LabelCounts) -> None:
        self.labels.merge(other.labels)
        self.cells.merge(other.cells)
        self.separators |= other.separators

    def bound(self, votes: Counter[str | None]) -> None:
        if len(self.cells) > _MOST_CELLS and len(self.cells.totals()[0]) > _MOST_CELLS:
            self._split(pick_separator(votes))

    def totals(self, separator: str | None) -> Tally:
        self._split(separator)
        if self.separators - {separator}:
            raise _unclear()
        (written, counts), tally = self.labels.totals(), Tally()
        labels = in_final_spelling(written)  # "7" and "7.0" were counted apart
        tally.add(labels, counts, labels is written)
        return tally

    def _split(self, separator: str | None) -> None:
        if not len(self.cells):
            return
        (cells, weights), self.cells = self.cells.totals(), Tally()
        codec = CountingCodec(INT64, expects_lists=True, separator=separator)
        rows = read_column(cells, codec)
        if rows is None or rows.faults:
            raise _unclear()
        codec.count(rows, self.labels, weights)
        self.separators.add(separator)


def _unclear() -> CollateError:
    return CollateError(
        "its lists are written in different ways in different rows. Give separator=."
    )
