"""Counts labels, in memory that is bounded by how many distinct ones there are."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from tabcollate import kernels
from tabcollate.codecs.label_codec import LabelCodec
from tabcollate.codecs.label_table import NO_LABELS, LabelTable
from tabcollate.codecs.label_text import LABELS, rewritten
from tabcollate.codecs.missing import Missing
from tabcollate.codecs.separators import pick_separator
from tabcollate.core.dtypes import INT64
from tabcollate.core.ragged import Ragged
from tabcollate.engine.read import read_column
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import FIRST_BUCKET, MISSING_CODE, Array, Role
from tabcollate.kernels.label_spelling import normal_form, spelled_number
from tabcollate.sources import buffers
from tabcollate.sources.column import ARROW, Column
from tabcollate.sources.levels import TEXT_WIDTHS, Text
from tabcollate.sources.select import text_cells

_FEW = 1 << 14  # entries, which are not worth joining
_MOST_CELLS = 20_000  # distinct ones that wait for their separator
_NO_TABLE = LabelTable(NO_LABELS, hash_seed=0)  # which knows no label, so none sways a split


def _distinct(text: Text) -> tuple[Array, pa.Array]:
    places, texts = kernels.distinct_texts(text.for_kernels())
    return places, buffers.from_bytes(*texts)


def counted_cells(column: Column) -> tuple[pa.Array, Array] | None:
    """The distinct cells and how often each comes, if all are text. A null is blank."""
    if isinstance(column, ARROW) and column.type.id in TEXT_WIDTHS:
        chunks = buffers.chunks_of(column)
    elif (cells := text_cells(column)) is not None:
        chunks = [cells]
    else:
        return None
    tally = Tally()
    for chunk in chunks:
        counts, texts = kernels.count_texts(Text(chunk).for_kernels())
        tally.add(buffers.from_bytes(*texts), counts, are_distinct=True)
    return tally.totals()


class Tally:
    """How often each text was seen."""

    def __init__(self) -> None:
        self._parts: list[tuple[pa.Array, Array]] = []
        self._size = 0  # of all parts
        self._distinct = 0  # texts, when they were last joined
        self.has_numbers = False  # some labels came as numbers, and not as text
        self.missing = 0  # items, and rows without any

    def __len__(self) -> int:
        """At least the number of distinct texts."""
        return self._size

    def add(self, texts: pa.Array, counts: Array, are_distinct: bool = False) -> None:
        if are_distinct and not self._size:
            self._distinct = len(texts)
        self._parts.append((texts, counts))
        self._size += len(texts)
        if len(self._parts) > 1 and self._size > 2 * self._distinct + _FEW:
            self.totals()

    def merge(self, other: Tally) -> None:
        self.has_numbers |= other.has_numbers
        self.missing += other.missing
        for texts, counts in other._parts:
            self.add(texts, counts, other._distinct == other._size)

    def totals(self) -> tuple[pa.Array, Array]:
        if len(self._parts) == 1 and self._distinct == self._size:
            return self._parts[0][0], self._parts[0][1].astype(np.int64, copy=False)
        texts = pa.concat_arrays([NO_LABELS, *(texts for texts, _ in self._parts)])
        places, distinct = _distinct(Text(texts))
        weights = np.concatenate([np.zeros(0), *(counts for _, counts in self._parts)])
        counts = np.bincount(places, weights, len(distinct))
        self._parts = [(distinct, counts.astype(np.int64))]
        self._size = self._distinct = len(counts)
        return self._parts[0]


@dataclass(frozen=True, kw_only=True, eq=False)
class CountingCodec(LabelCodec):
    """Numbers the labels as it meets them, so that the codes of a column can be counted."""

    labels: LabelTable = _NO_TABLE
    # The texts of each call, and whether they came as numbers.
    seen: list[tuple[pa.Array, bool]] = field(default_factory=list)
    distinct: pa.Array | None = None  # cells that need not be told apart again

    def quick_codes(self, text: Text, role: Role) -> Array:
        places, distinct = (None, text.cells) if text.cells is self.distinct else _distinct(text)
        codes = self.labels.quick_codes(Text(distinct), role)
        codes = np.where(codes == FIRST_BUCKET, self._number(distinct, False), codes)
        return codes if places is None else codes.take(places, mode="clip")

    def of_integers(self, labels: Array) -> Array:
        encoded = pa.array(labels).dictionary_encode()
        texts = encoded.dictionary.cast(pa.large_string()).cast(LABELS)
        return np.asarray(self._number(texts, True)[encoded.indices.to_numpy()])

    def find(self, labels: list[bytes], are_typed: bool) -> Array:
        places, distinct = _distinct(Text(labels))
        codes = self._number(distinct, are_typed and any(map(spelled_number, labels)))[places]
        return np.where(list(map(bool, labels)), codes, MISSING_CODE)

    def takes_uuid_bytes(self, array: pa.ExtensionArray) -> bool:
        return False

    def _number(self, texts: pa.Array, are_numbers: bool) -> Array:
        start = FIRST_BUCKET + sum(len(each) for each, _ in self.seen)
        self.seen.append((texts, are_numbers))
        return np.arange(start, start + len(texts))

    def count(self, rows: Ragged, tally: Tally, weights: Array | None = None) -> None:
        """`rows` are what this codec gave, and `weights` says how many each stands for."""
        if rows.rank:
            is_empty = rows.lengths() == 0
            tally.missing += int((is_empty if weights is None else weights[is_empty]).sum())
        if weights is not None:
            for offsets in rows.offsets:
                weights = np.repeat(weights, np.diff(offsets))
        codes = rows.values if rows.flags is None else np.where(rows.missing(), 0, rows.values)
        size = FIRST_BUCKET + sum(len(texts) for texts, _ in self.seen)
        missing, left = np.split(np.bincount(codes.reshape(-1), weights, size), [FIRST_BUCKET])
        tally.missing += int(missing.sum())
        for texts, are_numbers in self.seen:
            counts, left = left[: len(texts)], left[len(texts) :]
            if not (is_counted := counts > 0).all():
                texts, counts = texts.filter(is_counted), counts[is_counted]
            if len(counts):
                tally.add(texts, counts, are_distinct=True)
                tally.has_numbers |= are_numbers


@dataclass
class LabelCounts:
    """Those of one column. Cells wait whole until enough have been seen to pick their separator."""

    missing: Missing | None = None
    labels: Tally = field(default_factory=Tally)
    cells: Tally = field(default_factory=Tally)
    separators: set[str | None] = field(default_factory=set)  # that cells have been split at

    def merge(self, other: LabelCounts) -> None:
        self.missing = other.missing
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
        labels = rewritten(written, normal_form)  # "7" and " 7.0" were counted apart
        tally.add(labels, counts, labels is written)
        tally.has_numbers, tally.missing = self.labels.has_numbers, self.labels.missing
        return tally

    def _split(self, separator: str | None) -> None:
        if not len(self.cells):
            return
        (cells, weights), self.cells = self.cells.totals(), Tally()
        codec = CountingCodec(INT64, expects_lists=True, separator=separator, missing=self.missing)
        rows = read_column(cells, codec)
        if rows is None or rows.faults:
            raise _unclear()
        codec.count(rows, self.labels, weights)
        self.separators.add(separator)


def _unclear() -> CollateError:
    return CollateError(
        "its lists are written in different ways in different rows. Give separator=."
    )
