"""Groups rows of like length into batches."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tabcollate.errors import CollateError, check_count
from tabcollate.kernels.contract import Array

# Each band of lengths is wider than the last by one part in this many. A shuffled epoch mixes the
# rows of a band, which costs about half that share in padding.
_BAND_PARTS = 12


@dataclass(frozen=True)
class Budget:
    """The most that a batch may hold. Tokens count padding: rows times the longest."""

    max_tokens: int | None
    batch_size: int | None

    def __post_init__(self) -> None:
        if self.max_tokens is None and self.batch_size is None:
            raise CollateError("nothing limits a batch. Give max_tokens, batch_size or both.")
        for name, value in vars(self).items():
            if value is not None:
                check_count(name, value)

    def bounds(self, longest: Array) -> Array:
        """Where each batch starts, and the last ends. No row after `i` exceeds `longest[i]`."""
        count = len(longest)
        sizes = np.full(count, min(int(self.batch_size or count), count))
        if self.max_tokens is not None:
            fitting = min(int(self.max_tokens), 2**62) // np.maximum(longest, 1)
            sizes = np.minimum(sizes, np.maximum(fitting, 1))
        starts, start = [], 0
        while start < count:  # once for all the batches of one size
            size = sizes[start]
            starts.append(np.arange(start, np.searchsorted(sizes, size, side="right"), size))
            start = starts[-1][-1] + size
        return np.concatenate([*starts, [count]])


def random_state(*seeds: int) -> np.random.RandomState:
    """NumPy never changes this class's results, so ranks and resumed runs agree."""
    return np.random.RandomState(np.random.PCG64(seeds))


def banded(lengths: Array) -> tuple[Array, Array]:
    """Each row's band, counted from the longest, and the length of each band's longest row."""
    edges, top = [1], int(lengths.max(initial=0))
    while edges[-1] <= top:
        edges.append(edges[-1] + max(1, edges[-1] // _BAND_PARTS))
    starts = np.array(edges[:-1], np.int64)
    bands = (len(starts) - np.searchsorted(starts, lengths, side="right")).astype(np.uint16)
    longest = np.zeros(len(edges), np.int64)
    np.maximum.at(longest, bands, lengths)
    return bands, longest


def in_multiples(bounds: Array, multiple: int) -> Array:
    """Halves the batches with the most rows until their number is a multiple."""
    count, batches = int(bounds[-1]), len(bounds) - 1
    extra = -batches % multiple
    if batches + extra > count:
        raise CollateError(
            f"{count} rows in {batches} batches can't give {multiple} ranks equal steps. Leave "
            f"{count % multiple} of the rows out with Subset, or allow batches of more rows."
        )
    for _ in range(extra):
        place = int(np.diff(bounds).argmax())
        bounds = np.insert(bounds, place + 1, (bounds[place] + bounds[place + 1]) // 2)
    return bounds
