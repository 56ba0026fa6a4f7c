"""The one form between readers and layouts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, zip_longest
from typing import Any

import numpy as np

from tabcollate import kernels
from tabcollate.kernels.contract import MISSING, Array


@dataclass(slots=True)
class Ragged:
    """A column as flat values, already in the target dtype, and offsets per level of lists.

    Axes that are regular may stay on `values`, whose shape is `(items, *trailing)`.
    """

    values: Array
    # Outermost first. Each is int64, starts at 0 and ends at the item count of the level below.
    offsets: tuple[Array, ...] = ()
    # Per value, what the cast did to it. They are judged after the cut, so what is cut is ignored.
    flags: Array | None = None
    # The values share no memory with the input, so they may become the result.
    fresh: bool = False
    # The least width per level. It keeps the shape of an array that has no items.
    widths: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.offsets[0]) - 1 if self.offsets else len(self.values)

    @property
    def rank(self) -> int:
        """The number of axes of one row."""
        return len(self.offsets) + self.values.ndim - 1

    def box(self) -> list[int]:
        """The width of each level of lists: that of its longest."""
        longest = list(map(kernels.extent, self.offsets))
        for level, width in enumerate(self.widths):
            longest[level] = max(longest[level], width)
        return longest

    def lengths(self) -> Array:
        """Of the rows."""
        offsets = self.with_levels(1).offsets[0]
        return offsets[1:] - offsets[:-1]

    def missing(self) -> Array:
        if self.values.dtype.kind == "f":
            return np.isnan(self.values)
        if self.flags is None:
            return np.zeros(self.values.shape, bool)
        return (self.flags & MISSING).astype(bool)

    def row_of(self, item: int, level: int | None = None) -> int:
        """The row that holds a list of `level` or, by default, an item of `values`."""
        for offsets in reversed(self.offsets[:level]):
            item = parent_of(item, offsets)
        return item

    def odd_row(self, box: Sequence[int], first_level: int = 0) -> int | None:
        """A row that keeps the lists from filling `box`: the first of an unusual length."""
        for level in range(first_level, len(self.offsets)):
            lengths = np.diff(self.offsets[level])
            if (lengths != box[level]).any():
                sizes, firsts, counts = np.unique(lengths, return_index=True, return_counts=True)
                usual = sizes[np.lexsort((firsts, -counts, sizes == 0))[0]]
                return self.row_of(int((lengths != usual).argmax()), level)
        return None

    def reshaped(self, *shape: int) -> Ragged:
        flags = None if self.flags is None else self.flags.reshape(shape)
        return Ragged(self.values.reshape(shape), self.offsets, flags, self.fresh, self.widths)

    def under(self, offsets: Array, width: int = 0) -> Ragged:
        """These rows as the items of lists."""
        widths = (width, *self.widths) if width or self.widths else ()
        return Ragged(self.values, (offsets, *self.offsets), self.flags, self.fresh, widths)

    def items(self) -> Ragged:
        """The items of these rows, as rows."""
        rows = self.with_levels(1)
        return replace(rows, offsets=rows.offsets[1:], widths=rows.widths[1:])

    def with_levels(self, count: int) -> Ragged:
        """Gives regular axes offsets, until there are `count` levels."""
        if len(self.offsets) >= count:
            return self
        items, width, *trailing = self.values.shape
        result = self.reshaped(items * width, *trailing)
        result.offsets = (*self.offsets, np.arange(items + 1, dtype=np.int64) * width)
        result.widths = (*self.widths, *[0] * (len(self.offsets) - len(self.widths)), width)
        return result.with_levels(count)

    def with_rank(self, rank: int) -> Ragged:
        """Adds inner axes: a number becomes a list of one, and a missing one an empty list."""
        if self.rank >= rank:
            return self
        flat = self.with_levels(self.rank)
        present = ~flat.missing()
        values = flat.values[present]
        flags = None if flat.flags is None else flat.flags[present]
        ones = [np.arange(len(values) + 1, dtype=np.int64)] * (rank - self.rank - 1)
        return Ragged(values, (*flat.offsets, offsets_of(present), *ones), flags, True, flat.widths)

    def take(self, rows: Array) -> Ragged:
        rows = rows.astype(np.int64, copy=False)
        if not self.offsets:
            flags = None if self.flags is None else self.flags[rows]
            return Ragged(self.values[rows], (), flags, True)
        return self._keep(0, self.offsets[0][rows], self.offsets[0][rows + 1])

    def cut(self, limits: Sequence[int | None], *, last: bool) -> Ragged:
        """Keeps the first or last items of each list, by a limit per axis."""
        result = self
        for level, limit in enumerate(limits):
            if limit is None:
                continue
            result = result.with_levels(level + 1)
            starts, stops = result.offsets[level][:-1], result.offsets[level][1:]
            if kernels.extent(result.offsets[level]) > limit:
                if last:
                    starts = np.maximum(starts, stops - limit)
                else:
                    stops = np.minimum(stops, starts + limit)
                result = result._keep(level, starts, stops)
            widths = [min(w, limit) if i == level else w for i, w in enumerate(result.widths)]
            result = replace(result, widths=tuple(widths))
        return result

    def _keep(self, level: int, starts: Array, stops: Array) -> Ragged:
        """Makes the lists of `level` anew, from these stretches of the items below."""
        places = offsets_of(stops - starts)
        offsets = [*self.offsets[:level], places]
        for inner in self.offsets[level + 1 :]:
            offsets.append(offsets_of(_gather(inner[1:] - inner[:-1], starts, places)))
            starts, places = inner[starts], offsets[-1][places]
        flags = None if self.flags is None else _gather(self.flags, starts, places)
        return Ragged(
            _gather(self.values, starts, places), tuple(offsets), flags, True, self.widths
        )


def offsets_of(lengths: Any) -> Array:
    if isinstance(lengths, list) and len(lengths) < 64:  # NumPy's fixed cost would dominate
        return np.array([0, *accumulate(lengths)], np.int64)
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def parent_of(item: int, offsets: Array) -> int:
    return int(np.searchsorted(offsets, item, side="right")) - 1


def _gather(values: Array, starts: Array, offsets: Array) -> Array:
    out = np.empty((offsets[-1], *values.shape[1:]), values.dtype)
    if out.size:
        starts = np.ascontiguousarray(starts)
        kernels.gather(np.ascontiguousarray(values), out.nbytes // len(out), starts, offsets, out)
    return out


def concat(parts: Sequence[Ragged]) -> Ragged:
    """The rows of all parts, at the rank of the deepest."""
    if len(parts) == 1:
        return parts[0]
    rank = max(part.rank for part in parts)
    parts = [part.with_rank(rank) for part in parts]
    levels = max(len(part.offsets) for part in parts)
    while len({part.with_levels(levels).values.shape[1:] for part in parts}) > 1:
        levels += 1
    parts = [part.with_levels(levels) for part in parts]
    offsets = tuple(
        offsets_of(np.concatenate([each[1:] - each[:-1] for each in level]))
        for level in zip(*(part.offsets for part in parts), strict=True)
    )
    flags = None
    if any(part.flags is not None for part in parts):
        flags = np.concatenate(
            [np.zeros(p.values.shape, np.uint8) if p.flags is None else p.flags for p in parts]
        )
    widths = tuple(map(max, zip_longest(*(part.widths for part in parts), fillvalue=0)))
    return Ragged(np.concatenate([part.values for part in parts]), offsets, flags, True, widths)


def interleave(parts: Sequence[Ragged], rows: Sequence[Any], count: int) -> Ragged:
    """Puts each part's rows at the given places. A later part replaces an earlier one."""
    order = np.empty(count, np.int64)
    start = 0
    for places in rows:
        order[places] = np.arange(start, start + len(places))
        start += len(places)
    return concat(parts).take(order)
