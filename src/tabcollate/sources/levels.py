"""What opening one level of a column gives: more columns, or leaves for a codec."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from tabcollate import kernels
from tabcollate.core.faults import too_many_lists
from tabcollate.core.ragged import offsets_of
from tabcollate.kernels.contract import VIEW_WIDTH, Array, Cells, NumpyType
from tabcollate.sources.column import Column, Series

TEXT_WIDTHS = {
    kind.id: width
    for width, kinds in {
        4: (pa.string(), pa.binary()),
        8: (pa.large_string(), pa.large_binary()),
        VIEW_WIDTH: (pa.string_view(), pa.binary_view()),
    }.items()
    for kind in kinds
}


@dataclass(slots=True)
class Lists:
    offsets: Array
    items: Column | Level
    width: int = 0  # that the type gives every list
    nulls: Array | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1


@dataclass(slots=True)
class Parts:
    """Columns that follow one another. `order` then says which of their rows stand where."""

    parts: Sequence[Series | Lists | Text]
    order: Array | None = None


@dataclass(slots=True)
class Records:
    """Structs, maps or dicts, which give a column per field."""


@dataclass(slots=True)
class SparkVectors:
    fields: dict[str, Column]


@dataclass(slots=True)
class Extension:
    """An Arrow array whose storage means something else as a label or as a time."""

    array: pa.ExtensionArray


@dataclass(slots=True)
class Numbers:
    values: Array  # with any regular axes
    missing: Array | None = None
    fresh: bool = False


@dataclass(slots=True)
class Times:
    counts: Array
    missing: Array | None
    dtype: NumpyType  # a datetime64 or timedelta64, for its kind and unit
    zone: str | None = None

    def as_numpy(self) -> Array:
        return self.counts.astype(np.int64).view(self.dtype)


@dataclass(slots=True)
class Text:
    cells: pa.Array | list[Any]  # of str, bytes and None
    padded: Array | None = None  # NumPy's fixed-width bytes, whose trailing zeros `cells` lack
    flag: int = 0  # that every cell gets

    def __len__(self) -> int:
        return len(self.cells)

    def for_kernels(self) -> Cells:
        cells = self.cells
        if isinstance(cells, list):
            return cells
        return len(cells), cells.offset, TEXT_WIDTHS[cells.type.id], cells.buffers()

    def at(self, row: int, errors: str = "replace") -> str:
        """A null is blank."""
        if isinstance(self.cells, list):
            cell = self.cells[row]
        else:  # Arrow's own indexing would trust the offsets
            cell = kernels.take_text(self.for_kernels(), np.array([range(len(self))[row]]))[1]
        return cell if isinstance(cell, str) else str(cell or b"", "utf-8", errors)


@dataclass(slots=True)
class Objects:
    """Scalars of one kind that NumPy has no array for: decimals, vast integers, times, junk."""

    items: pa.Array | list[Any]


Leaves: TypeAlias = Numbers | Times | Text | Objects
LEAVES = (Numbers, Text, Times, Objects)
Level: TypeAlias = Lists | Parts | Records | SparkVectors | Extension | Leaves
SPARK_FIELDS = frozenset(["type", "size", "indices", "values"])
DENSE_FIELDS = frozenset(["type", "values"])  # all that JSON keeps of a dense vector


def in_parts(parts: Sequence[tuple[Sequence[int] | Array, Series | Lists | Text]]) -> Parts:
    """From the rows that each part holds. The first holds all, and the later ones replace some."""
    order, stop = np.arange(len(parts[0][0])), 0
    for rows, _ in parts:
        order[rows] = np.arange(stop, stop := stop + len(rows))
    return Parts([part for _, part in parts if len(part)], order)


def regular(items: Column | Level, count: int, shape: Sequence[int]) -> Column | Level:
    """Flat items as `count` rows of one shape."""
    if isinstance(items, Numbers):
        full = (count, *shape, *items.values.shape[1:])
        missing = None if items.missing is None else items.missing.reshape(full)
        return Numbers(items.values.reshape(full), missing, items.fresh)
    for axis in reversed(range(len(shape))):
        lists = count * math.prod(shape[:axis])
        items = Lists(np.arange(lists + 1, dtype=np.int64) * shape[axis], items, shape[axis])
    return items


def shaped(items: Column | Level, shapes: Array, max_bytes: int, keep_widths: bool) -> Lists:
    """Flat items as arrays with these shapes, one row of sizes each."""
    # An array without items can still claim any number of empty lists.
    if shapes.shape[1] > 1 and not shapes.all():
        claimed = np.cumprod(shapes, axis=1, dtype=np.float64)
        empty = claimed.max(axis=1, initial=0) * (claimed[:, -1] == 0)
        if empty.sum() * 8 > max_bytes:
            raise too_many_lists(int(empty.argmax()))
    for axis in reversed(range(shapes.shape[1])):
        lengths = np.repeat(shapes[:, axis], shapes[:, :axis].prod(axis=1) if axis else 1)
        items = Lists(offsets_of(lengths), items, int(shapes[:, axis].max()) if keep_widths else 0)
    assert isinstance(items, Lists)
    return items
