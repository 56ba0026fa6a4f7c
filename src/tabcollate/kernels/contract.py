"""What the two backends take and give. The C++ sources repeat these numbers."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tabcollate.errors import CollateError

Array: TypeAlias = NDArray[Any]

# A list of str, bytes and None, or an Arrow array as (rows, offset, width, buffers). The width
# is that of an offset, or VIEW_WIDTH.
Cells: TypeAlias = list[Any] | tuple[int, int, int, list[Any]]
VIEW_WIDTH = 16

MAX_DEPTH = 32
MAX_NESTING = 100  # lists, quotes and calls together

# What happened to a value on its way to the target dtype, as bits.
MISSING = 1  # a float dtype holds NaN instead
INEXACT = 2
OVERFLOW = 4
FRACTION = 8
RANGE = 16
DOUBT = 32

# A type's place here is its code in the float32 kernels.
FLOAT32_SOURCES = tuple(map(np.dtype, ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]))
SOURCE_CODES = {dtype: code for code, dtype in enumerate(FLOAT32_SOURCES)}
NO_SOURCE = 255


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
    """A column of text as numbers. A row with a fault reads as missing."""

    values: Array
    offsets: tuple[Array, ...]
    flags: Array | None
    faults: list[Fault]
    bare: bool  # some row is a list without brackets


def corrupt(row: int | None) -> CollateError:
    return CollateError(
        "the Arrow array is corrupt: an offset or index points outside its data. "
        "Read the data again from its source.",
        row=row,
    )
