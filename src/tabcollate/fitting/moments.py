"""Means and deviations that merge, and that stay exact far from zero."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from tabcollate.kernels.contract import Array

_ROUNDING = 8 * np.finfo(np.float64).eps


@dataclass(frozen=True)
class Moments:
    """An entry for each column of the values. NaN and infinities do not count."""

    count: Array
    mean: Array
    squares: Array  # the sum of the squared distances from the mean

    @staticmethod
    def of(values: Array) -> Moments:
        finite = np.isfinite(values)
        count = finite.sum(axis=0)
        # Measured from one of the values, a constant column has a deviation of exactly 0.
        origin = np.where(count, values[finite.argmax(axis=0), np.arange(values.shape[1])], 0)
        distances = np.where(finite, values, origin) - origin
        shift = distances.sum(axis=0) / np.maximum(count, 1)
        distances -= shift
        distances *= finite
        return Moments(count, origin + shift, np.einsum("ij,ij->j", distances, distances))

    def __len__(self) -> int:
        return len(self.count)

    def __add__(self, other: Moments) -> Moments:
        """Entries are kept apart only as long as both have as many."""
        if len(self) != len(other):
            return self.pooled() + other.pooled()
        count, step = self.count + other.count, other.mean - self.mean
        share = other.count / np.maximum(count, 1)
        squares = self.squares + other.squares + step * step * (self.count * share)
        return Moments(count, self.mean + step * share, squares)

    def pooled(self) -> Moments:
        entries = zip(self.count[:, None], self.mean[:, None], self.squares[:, None], strict=True)
        return functools.reduce(Moments.__add__, (Moments(*entry) for entry in entries))

    def deviation(self) -> Array:
        """Of the population, with 1 where the values differ by rounding at most."""
        deviation = np.sqrt(self.squares / np.maximum(self.count, 1))
        return np.where(deviation > _ROUNDING * np.abs(self.mean), deviation, 1.0)
