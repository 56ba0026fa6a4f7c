"""How a source's values are spread: counted in `fit`, kept in a few bins, and compared later."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tabcollate import kernels
from tabcollate.codecs.label_codec import LabelCodec
from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.vocabulary import Vocabulary, counts_of, table_for
from tabcollate.core.dtypes import INT64
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.engine.machine import prepare
from tabcollate.fitting.counts import Tally
from tabcollate.kernels.contract import FIRST_BUCKET, Array
from tabcollate.recipes.fitted import Distribution
from tabcollate.recipes.reading import Reading
from tabcollate.sources.column import Column
from tabcollate.sources.levels import Text
from tabcollate.steps.calendar import TimePart

_MOST_AT_ONCE = 1 << 15  # values, so that they stay in the cache as float64s
_NUMBERS_APART, _LABELS_APART = 12, 256  # so that a number column takes less than 2 KB
_BINS = 1024  # for each sign
_LEAST_SHIFT = 20  # bits, so that a bin has a middle
_ABOVE_ZERO = 5e-324
_GROUPS = 10  # of about equal mass. With more, chance alone would give a larger distance.


def _shift_for(least: int, most: int, bins: int, shift: int = _LEAST_SHIFT) -> int:
    """The fewest low bits to drop for these magnitudes to fit the bins, with two to spare."""
    shift = max(shift, max(most - least, 0).bit_length() - bins.bit_length())
    while (most >> shift) - (least >> shift) + 3 > bins:
        shift += 1
    return shift


@dataclass(frozen=True, eq=False)
class Bins:
    """Counts of float64s by sign and top bits. They add up alike for any split of the rows."""

    keys: Array  # in order: the bits of a magnitude `>> shift`, plus 1, with the value's sign
    counts: Array
    shift: int
    most: int  # bins for each sign

    @staticmethod
    def of(values: Array, absent: Array | None, edges: tuple[float, ...] | None) -> Bins:
        """Of the finite values that are not `absent`. No bin straddles one of the `edges`."""
        spanned = [np.array([edge for edge in edges or () if edge != _ABOVE_ZERO])]
        parts = _as_floats(values, absent) if edges is None and len(values) else spanned
        ranges = list(map(kernels.magnitude_range, parts))
        least, most = min(each[0] for each in ranges), max(each[1] for each in ranges)
        least, bins = min(least, most or 1 << 62), _BINS if edges is None else 2 * _BINS
        shift, counts = _shift_for(least, most, bins), np.zeros(2 * bins + 1, np.int64)
        first = max((least >> shift) - 1, 0)
        for part in _as_floats(values, absent):
            kernels.count_magnitudes(part, shift, first, counts)
        places = np.flatnonzero(counts) - bins
        keys = places + np.sign(places) * first
        return Bins(keys, counts[places + bins], shift, bins if edges is None else 2**62)

    @staticmethod
    def of_weighted(values: Array, weights: Array) -> Bins:
        """For values above 0."""
        keys = (values.astype(np.float64).view(np.int64) >> _LEAST_SHIFT) + 1
        return _joined([Bins(keys, weights, _LEAST_SHIFT, _BINS)])

    def __add__(self, other: Bins) -> Bins:
        return _joined([self, other])

    def keys_at(self, shift: int) -> Array:
        sizes = (np.abs(self.keys) - 1 >> shift - self.shift) + 1
        return np.asarray(np.sign(self.keys) * sizes)

    def at(self, share: float) -> Array:
        """The value so far through each bin, from its low end."""
        outward = np.where(self.keys < 0, 1 - share, share)
        bits = (np.abs(self.keys) - 1 << self.shift) + (outward * 2**self.shift).astype(np.int64)
        sizes = np.minimum(np.maximum(bits, 0), 2**63 - 2**52 - 1).view(np.float64)
        return np.where(self.keys, np.sign(self.keys) * sizes, _ABOVE_ZERO * (share == 1))


def _as_floats(values: Array, absent: Array | None) -> Iterator[Array]:
    for start in range(0, len(values), _MOST_AT_ONCE):
        part = slice(start, start + _MOST_AT_ONCE)
        with np.errstate(invalid="ignore"):  # a file may hold a signalling NaN
            floats = values[part].astype(np.float64, copy=absent is not None)
        if absent is not None:
            np.putmask(floats, absent[part], np.nan)
        yield floats


def _joined(parts: list[Bins]) -> Bins:
    shift = max(part.shift for part in parts)
    sizes = np.abs(np.concatenate([part.keys_at(shift) for part in parts]))
    if len(sizes := sizes[sizes > 0] - 1 << shift):
        shift = _shift_for(int(sizes.min()), int(sizes.max()), parts[0].most, shift)
    keys = np.concatenate([part.keys_at(shift) for part in parts])
    keys, places = np.unique(keys, return_inverse=True)
    counts = np.bincount(places, np.concatenate([part.counts for part in parts]), len(keys))
    return Bins(keys, counts.astype(np.int64), shift, parts[0].most)


@dataclass(frozen=True)
class Counted:
    """A source's values. An empty or missing list counts as one missing value."""

    missing: int
    unknown: int
    bins: Bins  # of the others
    are_labels: bool = False

    def __add__(self, other: Counted) -> Counted:
        missing, unknown = self.missing + other.missing, self.unknown + other.unknown
        return Counted(missing, unknown, self.bins + other.bins, self.are_labels)

    def kept(self) -> Distribution:
        """A few bins stay apart, so that a value between them shows as new."""
        bins = self.bins
        low, high = bins.at(0), bins.at(1)
        if len(low) > (_LABELS_APART if self.are_labels else _NUMBERS_APART):
            is_first = np.diff(_groups(bins.counts), prepend=-1) > 0
            low, high = low[is_first], high[-1:]
        edges = tuple(np.union1d(low, high).tolist())
        return Distribution(self.missing, self.unknown, edges, tuple(self.between(edges).tolist()))

    def between(self, edges: tuple[float, ...]) -> Array:
        places = np.searchsorted(edges, self.bins.at(0.5), "right")
        return np.bincount(places, self.bins.counts, len(edges) + 1).astype(np.int64)


def gives_values_as_read(reading: Reading) -> bool:
    is_recoded = isinstance(reading.codec, LabelCodec) and reading.codec.recode is not None
    return not reading.steps and not is_recoded


def count_column(
    name: Hashable,
    reading: Reading,
    options: Options,
    edges: tuple[float, ...] | None,
    column: Column,
) -> Counted | None:
    """All of it, before any step but a `TimePart`, since time itself always moves on.

    None if it has fields.
    """
    if isinstance(codec := reading.codec, LabelCodec):
        codec = replace(codec, recode=None, dtype=INT64)
    fill = None if codec.dtype.is_float else np.zeros((), codec.dtype.storage)
    steps = tuple(step for step in reading.steps if isinstance(step, TimePart))
    whole = Reading(codec, reading.axes, reading.ndim, steps=steps, fill=fill, lists=reading.lists)
    rows = prepare(name, column, whole, replace(options, lossy="allow"))
    return None if rows is None else count_rows(rows, codec, edges)


def count_rows(rows: Ragged, codec: Codec, edges: tuple[float, ...] | None = None) -> Counted:
    values, unknown = rows.values.reshape(-1), 0
    absent = None if rows.flags is None else rows.missing().reshape(-1)
    if isinstance(codec, LabelCodec) and not codec.table.is_hash:
        is_unknown = values < codec.table.first
        unknown = int(np.count_nonzero(is_unknown if absent is None else is_unknown & ~absent))
        if unknown:
            absent = is_unknown if absent is None else is_unknown | absent
    bins = Bins.of(values, absent, edges)
    empty = int(np.count_nonzero(rows.lengths() == 0)) if rows.rank else 0
    missing = empty + rows.values.size - unknown - int(bins.counts.sum())
    return Counted(missing, unknown, bins, codec.reads_labels)


def count_labels(tally: Tally, vocabulary: Vocabulary, is_only: bool) -> Counted:
    """Once they have codes. `is_only` says that the vocabulary was learnt from no other tally."""
    (labels, counts), own = tally.totals(), counts_of(vocabulary)
    if is_only and own is not None and own.sum() == counts.sum():  # which spares building a table
        places = np.flatnonzero(own)
        codes = FIRST_BUCKET + vocabulary.unknown_buckets + places
        return Counted(tally.missing, 0, Bins.of_weighted(codes, own[places]), True)
    table = table_for(vocabulary)
    codes = table.of_texts(Text(labels), True)
    missing, known = int(counts[codes < FIRST_BUCKET].sum()), codes >= table.first
    unknown = int(counts[~known].sum()) - missing
    bins = Bins.of_weighted(codes[known], counts[known])
    return Counted(tally.missing + missing, unknown, bins, True)


def _groups(counts: Array) -> Array:
    return np.asarray((np.cumsum(counts) - counts / 2) * _GROUPS // max(counts.sum(), 1), np.int64)


def distance(earlier: Distribution, now: Counted) -> float:
    """Jensen and Shannon's in base 2, over the missing, the unknown, the new and the groups."""
    before = np.array(earlier.counts, np.int64)
    groups = np.where(before, _groups(before), _GROUPS)
    p = np.array([earlier.missing, earlier.unknown, *np.bincount(groups, before, _GROUPS + 1)])
    later = now.between(earlier.edges)
    q = np.array([now.missing, now.unknown, *np.bincount(groups, later, _GROUPS + 1)])
    if not p.any() or not q.any():
        return float(p.any() != q.any())
    p, q = p / p.sum(), q / q.sum()
    bits = sum(x[x > 0] @ np.log2(2 * x[x > 0] / (p + q)[x > 0]) for x in (p, q)) / 2
    return float(np.sqrt(np.clip(bits, 0, 1)))
