"""The one form between sources and layouts."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabcollate import kernels
from tabcollate.core.dtypes import FLOAT32, DType, dtype_of
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import MISSING, Array, add_flag

MAX_PADDING_BYTES = 2 << 30


@dataclass(slots=True, eq=False)
class Ragged:
    """A column as flat values, and offsets for each level of lists.

    A recipe's `layout` gets these. You can also make one yourself, as in a test.

    Attributes:
        values: A NumPy array in the recipe's dtype, or in float32 for bfloat16 and float8. Inner
            axes of one size may stay on it, so its shape is `(items, ...)`.
        offsets: An int64 array per level, outermost first. List `i` of a level holds the items from
            `offsets[i]` to `offsets[i + 1]` of the level below.
        max_padding_bytes: The collator's limit on the memory that a layout adds to the values.

    The others are the engine's own, and may change: `flags`, `ranks`, `fresh`, `widths`, `faults`,
    `implied`, `unit`, `name` and `dtype`.

    Examples:
        >>> rows = extend.Ragged(np.float32([7, 8, 9]), (np.int64([0, 2, 3]),))
        >>> len(rows), rows.rank, rows.lengths().tolist()
        (2, 1, [2, 1])
        >>> extend.pad(rows.with_values(rows.values > 7)).tolist()
        [[False, True], [True, False]]
    """

    values: Array
    offsets: tuple[Array, ...] = ()
    # Per value, what decoding did to it. They are judged after the cut.
    flags: Array | None = None
    # Per row, if they differ: how deep it was given. That is 0 for a null, now an empty list.
    ranks: Array | None = None
    # The values share no memory with the input, so they may become the result.
    fresh: bool = False
    # The least width per level. It keeps the shape of an array that has no items.
    widths: tuple[int, ...] = ()
    # An error for each row that could not be decoded. If there is one, nothing else counts.
    faults: Sequence[CollateError] = ()
    # The bytes that were charged for values that the input only implies, as sparse vectors do.
    implied: int = 0
    # What the layouts need to know.
    name: Hashable = None
    dtype: DType = FLOAT32
    max_padding_bytes: int = MAX_PADDING_BYTES
    # That of times which were counted as they came, since no recipe named one.
    unit: str | None = None

    def __len__(self) -> int:
        return len(self.offsets[0]) - 1 if self.offsets else len(self.values)

    @property
    def rank(self) -> int:
        """The number of axes of one row."""
        return len(self.offsets) + self.values.ndim - 1

    def lengths(self) -> Array:
        """The length of each row, as int64."""
        if not self.offsets:
            return np.full(len(self), self.values.shape[1], np.int64)
        return self.offsets[0][1:] - self.offsets[0][:-1]

    def missing(self) -> Array:
        """Which values are missing, or were before `fill` replaced them."""
        marked = False if self.flags is None else self.flags & MISSING > 0
        if self.values.dtype.kind == "f":
            return np.isnan(self.values) if self.flags is None else np.isnan(self.values) | marked
        return np.zeros(self.values.shape, bool) | marked

    def with_values(self, values: Array) -> Ragged:
        """The same rows with other `values`, one for each item."""
        if len(values) != len(self.values):
            raise CollateError(f"expected {len(self.values)} values, not {len(values)}. Give each.")
        return typed(replace(self, values=values, flags=None, fresh=False))


def typed(rows: Ragged) -> Ragged:
    """With the dtype of their values, which rows that a user has made or changed may lack."""
    is_right = rows.values.dtype == rows.dtype.storage
    return rows if is_right else replace(rows, dtype=dtype_of(rows.values.dtype))


def refused(faults: Sequence[CollateError]) -> Ragged:
    """What a codec gives in place of rows if some could not be decoded."""
    return Ragged(np.empty(0), faults=sorted(faults, key=lambda fault: fault.row or 0))


def moved(faults: Sequence[CollateError], rows: Sequence[int] | Array) -> list[CollateError]:
    """The faults of some rows, now counted among all. `rows` says where those stand."""
    for fault in faults:
        fault.row = int(rows[fault.row or 0])
    return list(faults)


def offsets_of(lengths: Sequence[int] | Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def padded_widths(rows: Ragged) -> list[int]:
    """The longest list of each level."""
    widths = kernels.longest_lists(rows.offsets)
    widths[: len(rows.widths)] = map(max, widths, rows.widths)
    return widths


def row_of(offsets: Sequence[Array], item: int) -> int:
    """The row that holds an item, which lies under these levels."""
    for level in reversed(offsets):
        item = int(np.searchsorted(level, item, side="right")) - 1
    return item


def rows_of(offsets: Sequence[Array], items: Array) -> list[int]:
    """The same for many items. Each row comes once."""
    for level in reversed(offsets):
        items = np.searchsorted(level, items, side="right") - 1
    return list(np.unique(items).tolist())


def with_flag(rows: Ragged, flag: int, places: Array | None = None) -> Ragged:
    """Flags the values of these rows, or of all. A cut then leaves the flag, or nothing."""
    chosen = np.full(len(rows), places is None)
    if places is not None:
        chosen[places] = True
    for offsets in rows.offsets:
        chosen = np.repeat(chosen, np.diff(offsets))
    marked = np.zeros(rows.values.shape, bool)
    marked[chosen] = True
    rows.flags = add_flag(marked, flag, rows.flags)
    return rows


def flagged_rows(rows: Ragged, flags: int) -> list[int]:
    """The rows in which some value has one of these flags."""
    if rows.flags is None or not rows.flags.size:
        return []
    marks = rows.flags.reshape(len(rows.flags), -1).astype(np.uint16) & flags
    return rows_of(rows.offsets, np.flatnonzero(marks.any(axis=1)))


def row_ranks(rows: Ragged) -> Array:
    """The number of axes that each row shows: `[]` has one, also among deeper rows."""
    ranks = np.full(len(rows), min(len(rows.offsets), 1) or rows.rank, np.uint8)
    bounds = rows.offsets[0] if rows.offsets else ranks
    for level in rows.offsets[1:]:
        ranks += bounds[1:] > bounds[:-1]
        bounds = level[bounds]
    if rows.offsets:
        ranks += (bounds[1:] > bounds[:-1]) * np.uint8(rows.values.ndim - 1)
    return ranks if rows.ranks is None else np.minimum(ranks, rows.ranks)


def row_sizes(rows: Ragged) -> Array:
    """The number of values in each row."""
    bounds = np.arange(len(rows) + 1)
    for level in rows.offsets:
        bounds = level[bounds]
    return np.diff(bounds) * math.prod(rows.values.shape[1:])


def missing_rows(rows: Ragged) -> Array:
    if not rows.rank:
        return rows.missing()
    return np.asarray((row_ranks(rows) == 0) & (rows.lengths() == 0))


def _usual_length(lengths: Array) -> int:
    """The commonest, but 0 only if there is no other."""
    sizes, firsts, counts = np.unique(lengths, return_index=True, return_counts=True)
    return int(sizes[np.lexsort((firsts, -counts, sizes == 0))[0]])


def odd_rows(rows: Ragged, widths: Sequence[int], first_level: int = 0) -> list[int]:
    """The rows that keep the lists from having these widths: those with an unusual length."""
    for level in range(first_level, len(rows.offsets)):
        lengths = np.diff(rows.offsets[level])
        if (lengths != widths[level]).any():
            odd = np.flatnonzero(lengths != _usual_length(lengths))
            return rows_of(rows.offsets[:level], odd) or [0]
    return []
