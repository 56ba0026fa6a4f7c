"""What steps learn from. Summaries add up exactly, so no order or split of the rows shows."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from tabcollate import kernels
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import Array

_MOST_BINS = 1 << 15
_RANK_ERROR = 0.001


class Summary(Protocol):
    """Of the finite values of one column."""

    @property
    def count(self) -> int: ...

    @staticmethod
    def of(values: Array, earlier: Any, /) -> Summary:
        """`earlier` is that of the whole column, if the last pass was not enough."""

    def __add__(self, other: Any, /) -> Summary: ...


@dataclass(frozen=True)
class Moments:
    count: int
    total: Fraction
    squares: Fraction

    @staticmethod
    def of(values: Array, earlier: None = None) -> Moments:
        return Moments(len(values), *kernels.exact_sums(values))

    def __add__(self, other: Moments) -> Moments:
        total, squares = self.total + other.total, self.squares + other.squares
        return Moments(self.count + other.count, total, squares)

    def mean(self) -> float:
        return float(self.total / self.count)

    def deviation(self) -> float:
        """Of the population, with 1 where the values differ by rounding at most."""
        variance, scale = self.squares / self.count - (self.total / self.count) ** 2, 2**1200
        deviation = math.isqrt(int(variance * scale**2)) / scale  # a float can't hold every square
        return deviation if deviation > 2**-49 * abs(self.mean()) else 1.0


@dataclass(frozen=True)
class Extremes:
    count: int
    least: float
    most: float

    @staticmethod
    def of(values: Array, earlier: None = None) -> Extremes:
        least, most = values.min(initial=math.inf), values.max(initial=-math.inf)
        return Extremes(len(values), float(least) + 0.0, float(most) + 0.0)  # never -0.0

    def __add__(self, other: Extremes) -> Extremes:
        least, most = min(self.least, other.least), max(self.most, other.most)
        return Extremes(self.count + other.count, least, most)


@dataclass(frozen=True, eq=False)
class Histogram:
    """Counts values by their bits, without the fewest low bits that leave `_MOST_BINS` bins.

    Keys are rounded to odd. So an even key is one exact value, which keeps ties at round numbers
    apart from their neighbours, and an odd key is all between two such.
    """

    extremes: Extremes
    keys: Array
    counts: Array
    shift: int  # the bits that the keys have lost
    settled: Array  # the bins that an earlier pass counted finely enough, as `_bins` gives them

    @staticmethod
    def of(values: Array, earlier: Histogram | None = None) -> Histogram:
        bits = np.sort(values).view(np.int64)
        keys, settled = np.where(bits < 0, -(bits & (2**63 - 1)), bits), np.empty((3, 0), np.int64)
        if earlier is not None:
            bins = earlier._bins()
            is_coarse = earlier._is_coarse(bins)
            keys = keys[is_coarse[np.searchsorted(bins[0], keys, "right") - 1]]
            settled = bins[:, ~is_coarse]
        return Histogram(Extremes.of(values), keys, np.ones_like(keys), 0, settled)._bounded()

    @property
    def count(self) -> int:
        return self.extremes.count

    def __add__(self, other: Histogram) -> Histogram:
        shift = max(self.shift, other.shift)
        keys = np.concatenate([_rounded(each.keys, shift - each.shift) for each in (self, other)])
        order, extremes = np.argsort(keys, kind="stable"), self.extremes + other.extremes
        counts = np.concatenate([self.counts, other.counts])[order]
        return Histogram(extremes, keys[order], counts, shift, self.settled)._bounded()

    def _bounded(self) -> Histogram:
        """From keys that are in order, but may repeat or be too many."""
        keys, counts, shift = self.keys, self.counts, self.shift
        while True:
            starts = np.flatnonzero(np.append(len(keys) > 0, keys[1:] != keys[:-1]))
            if len(starts) < len(keys):
                keys, counts = keys[starts], np.add.reduceat(counts, starts)
            if len(keys) <= _MOST_BINS:
                return replace(self, keys=keys, counts=counts, shift=shift)
            # Losing fewer bits would close none of the gaps that are as wide as this.
            gap = np.partition(np.diff(keys).view(np.uint64), -_MOST_BINS)[-_MOST_BINS]
            bits = max(int(gap).bit_length() - 1, 1)
            keys, shift = _rounded(keys, bits), shift + bits

    def _bins(self) -> Array:
        """In order: their least and their greatest unrounded keys, and their counts."""
        middles, reach = self.keys << self.shift, (self.keys & 1) * ((1 << self.shift) - 1)
        bins = np.hstack([self.settled, np.array([middles - reach, middles + reach, self.counts])])
        return bins[:, np.argsort(bins[0], kind="stable")]

    def _is_coarse(self, bins: Array) -> Array:
        return np.asarray((bins[0] < bins[1]) & (bins[2] > _RANK_ERROR * self.count))

    def quantiles(self, shares: Array) -> Array | None:
        """As NumPy's, if the keys lost nothing. None if one could be off by over `_RANK_ERROR`."""
        bins, last = self._bins(), self.count - 1
        places = shares * last
        ranks = np.minimum(np.floor(places) + np.array([[0], [1]]), last)
        stops = np.cumsum(bins[2])
        found = np.searchsorted(stops, ranks, "right")
        if self._is_coarse(bins)[found[(ranks > 0) & (ranks < last)]].any():
            return None
        low, high = (np.copysign(np.abs(keys).view(np.float64), keys) for keys in bins[:2, found])
        values = high - (high - low) * ((stops[found] - ranks - 0.5) / bins[2, found])
        least, most = self.extremes.least, self.extremes.most
        values[ranks == 0], values[ranks == last] = least, most
        (below, above), share = values.clip(least, most), places - ranks[0]
        gap = span(below, above)
        return np.asarray(np.where(share < 0.5, below + gap * share, above - gap * (1 - share)))


def span(least: ArrayLike, most: ArrayLike) -> Array:
    with np.errstate(over="ignore"):
        gap = np.subtract(most, least)
    if np.isinf(gap).any():
        raise CollateError(
            "its values lie further apart than float64 can hold. List such marks in missing=, or "
            "put a Clip with bounds first."
        )
    return np.asarray(gap)


def _rounded(keys: Array, bits: int) -> Array:
    low = (1 << bits) - 1
    return ((keys & low) + low | keys) >> bits
