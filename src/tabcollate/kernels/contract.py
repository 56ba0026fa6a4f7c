"""What the two backends take and give. The C++ sources repeat these numbers."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tabcollate.errors import CollateError, batch_error

Array: TypeAlias = NDArray[Any]
NumpyType: TypeAlias = np.dtype[Any]

# A list of str, bytes and None, or an Arrow array as (rows, offset, width, buffers). The width
# is that of an offset, or VIEW_WIDTH.
Cells: TypeAlias = list[Any] | tuple[int, int, int, list[Any]]
VIEW_WIDTH = 16
Texts: TypeAlias = tuple[Array, bytes]  # their offsets, and all their bytes

TYPE_CODES = {np.dtype(letter): code for code, letter in enumerate("bhiqBHIQfd?e")}

MAX_DEPTH = 32
MAX_NESTING = 100  # lists, quotes and calls together

# What happened to a value on its way to the tensor's dtype, as bits.
MISSING = 1  # a float dtype holds NaN instead
INEXACT = 2
OVERFLOW = 4
FRACTION = 8
RANGE = 16
AMBIGUOUS = 32  # text such as "1,234", which is a list or one number
UNKNOWN = 64  # a label outside the vocabulary
ROUNDED = 128  # an integer came as a float that can't tell it from its neighbours
# The value has another reading. No native kernel sets these, so they may take a second byte.
UNDERSCORE = 1 << 8
PARENTHESES = 1 << 9  # a cell such as "(250)"
ITEM_IN_PARENTHESES = 1 << 10  # the same as an item of a list, where it can't be the list
COMPACT_DATE = 1 << 11
SEPARATOR = 1 << 12
MIXED_UNITS = 1 << 13
UNEXPECTED_TIME = 1 << 14
SEVERAL_LABELS = 1 << 15

LOSSES = INEXACT | OVERFLOW | FRACTION | ROUNDED
LIST_OR_NUMBER = AMBIGUOUS | PARENTHESES  # settled by knowing that the column holds lists
TWO_READINGS = AMBIGUOUS | 0xFF00

# The codes of Vocabulary and Hash. Padding is 0.
MISSING_CODE, FIRST_BUCKET = 1, 2
UNDECIDED = -3  # in place of a code: a kernel leaves the label to Python, or several match it


class Format(NamedTuple):
    """What a cast must know of a tensor's dtype."""

    storage: NumpyType
    code: int
    precision: int  # significant bits
    too_large: float  # the least number that rounds to infinity
    has_infinity: bool


# An op's name and its arguments, as kernels/cpp/program.h takes them.
Instruction: TypeAlias = tuple[object, ...]
# A source's values, which of them are missing or None, and its offsets; and each level's least
# width. The arrays are for `as_array`.
Export: TypeAlias = tuple[list[object], tuple[int, ...]]
# A source, the flags of its loss to warn of, its rank, and the unit that its times came in.
Report: TypeAlias = tuple[int, int, int, str | None]


class Outcome(NamedTuple):
    """What the machine made of a batch. Keys, sources and alignments go by their number."""

    outputs: list[object]  # for `as_tensor`, of the keys that are not left
    notes: list[tuple[int, tuple[int, ...]]]  # by key, what its layout tells the recipe
    left: list[int]  # the keys that Python must lay out
    exports: dict[int, Export]  # those of their sources that the machine could read
    unaligned: list[int]  # the alignments that Python must check
    reports: list[Report]


class ColumnKind(IntEnum):
    """What a column is, as far as its container and its first cell show."""

    VALUES = 0  # a list, a NumPy array or a chunked Arrow array
    RECORDS = 1  # one of those with dicts in it, or a mapping of columns
    WRAPPED = 2
    OTHER = 3  # another container
    SINGLE = 4  # one value


class Role(IntEnum):
    """What the text is that `code_texts` gets. Empty text is missing, unless it is a label."""

    ITEMS = 0  # of lists
    CELLS = 1  # blank ones are missing too, and those that open a bracket are left undecided
    LABELS = 2  # which are looked up exactly as they are


class Problem(IntEnum):
    NO_VALUE = 1
    NO_SEPARATOR = 2
    NO_CLOSER = 3
    TOO_DEEP = 4
    RARE = 5  # may be sound, but in a spelling that the kernel leaves to its caller


# Row, position, problem, and the code of the awaited closing bracket or 0. The grammar is ASCII,
# so the position counts bytes and characters alike.
Fault: TypeAlias = tuple[int, int, int, int]


class Parsed(NamedTuple):
    """A column as numbers, with the members that `Ragged` has. A row with a fault is missing."""

    values: Array
    offsets: tuple[Array, ...] = ()
    flags: Array | None = None
    ranks: Array | None = None
    faults: Sequence[Fault] = ()
    bare: bool = False  # some row is a list without brackets


class Items(NamedTuple):
    """Text cells as lists of one rank. A null item is an empty one."""

    offsets: list[Array]  # of each level
    states: Array  # per row: BLANK, LISTED, or LEFT to `split_labels`, which has no items here
    texts: Texts


BLANK, LISTED, LEFT = range(3)


def add_flag(where: Array, flag: int, flags: Array | None = None) -> Array | None:
    if not where.any():
        return flags
    return joined_flags(where * np.min_scalar_type(flag).type(flag), flags)


def joined_flags(first: Array | None, second: Array | None) -> Array | None:
    if first is None or second is None:
        return second if first is None else first
    return np.asarray(first | second)


def mark_missing(values: Array, flags: Array | None, missing: Array) -> tuple[Array, Array | None]:
    """Whatever stood at the missing places is not judged."""
    if values.dtype.kind == "f":
        values = np.where(missing, values.dtype.type(np.nan), values)
        return values, None if flags is None else flags * ~missing
    return values, np.where(missing, np.uint8(MISSING), np.uint8(0) if flags is None else flags)


def holds(integers: Array, precision: int) -> Array:
    """Which integers a float with this many significant bits holds exactly."""
    size = integers.astype(np.uint64)
    size = np.where(integers < 0, -size, size)
    return np.asarray((size >> np.uint64(precision) < size & -size) | (size == 0))


def corrupt(row: int | None) -> CollateError:
    return batch_error(
        "the Arrow array is corrupt: an offset or index points outside its data. "
        "Read the data again from its source.",
        row,
    )
