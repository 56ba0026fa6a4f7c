"""Parses a column of text into numbers."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.errors import CollateError
from tabcollate.kernels.cells import arrow_cells, joined
from tabcollate.kernels.contract import (
    FRACTION,
    INEXACT,
    MISSING,
    OVERFLOW,
    RANGE,
    ROUNDED,
    Array,
    Cells,
    Fault,
    NumpyType,
    Parsed,
    Texts,
    corrupt,
)
from tabcollate.kernels.grammar import Parser, Refused

_FLOAT32_OVERFLOW = float.fromhex("0x1.ffffffp127")  # the least number that rounds to infinity


class Writer:
    """Collects parsed cells as flat values and offsets of a given rank."""

    def __init__(self, rank: int, dtype: NumpyType, precision: int) -> None:
        self.rank = rank
        self.values: array[Any] = array({"f": "d", "i": "q", "u": "Q"}[dtype.kind])
        self.offsets = [array("q", [0]) for _ in range(rank)]
        self.flags: dict[int, int] = {}
        self._floats = dtype.kind == "f"
        self._precision = precision
        self._overflow = _FLOAT32_OVERFLOW if dtype.itemsize == 4 else math.inf
        self._range = range(2**64) if dtype.kind == "u" else range(-(2**63), 2**63)
        self._row_start: list[int] = []

    def close_list(self, depth: int) -> None:
        if depth + 1 == self.rank:
            self.offsets[depth].append(len(self.values))
        elif depth < self.rank:
            self.offsets[depth].append(len(self.offsets[depth + 1]) - 1)

    def put(self, depth: int, token: str) -> None:
        self.put_value(depth, *(self._as_float(token) if self._floats else self._as_integer(token)))

    def put_value(self, depth: int, value: float, flag: int = 0) -> None:
        """A number beside lists is a list of one."""
        self._append(value, flag)
        for level in range(self.rank - 1, depth - 1, -1):
            self.close_list(level)

    def put_missing(self, depth: int) -> None:
        """A missing value beside lists is an empty list."""
        if depth < self.rank:
            self.close_list(depth)
        elif self._floats:
            self._append(math.nan, 0)
        else:
            self._append(0, MISSING)

    def put_run(self, tokens: list[str]) -> bool:
        """False, and nothing is written, unless every token is a number."""
        try:
            if not self._floats:
                self.values.extend(array(self.values.typecode, list(map(int, tokens))))
                return True
            numbers = list(map(float, tokens))
        except (ValueError, OverflowError):
            return False
        limit = 1 << self._precision
        if -limit < min(numbers) and max(numbers) < limit and not _has_minus_zero(numbers):
            self.values.fromlist(numbers)
        else:
            for token in tokens:
                self._append(*self._as_float(token.strip()))
        return True

    def levels(self) -> tuple[Array, ...]:
        return tuple(np.array(level, np.int64) for level in self.offsets)

    def begin_row(self) -> None:
        self._row_start = [len(self.values), *map(len, self.offsets)]

    def undo_row(self) -> None:
        while self.flags and next(reversed(self.flags)) >= self._row_start[0]:
            self.flags.popitem()
        for items, count in zip([self.values, *self.offsets], self._row_start, strict=True):
            del items[count:]

    def _append(self, value: float, flag: int) -> None:
        if flag:
            self.flags[len(self.values)] = flag
        self.values.append(value)

    def _as_float(self, token: str) -> tuple[float, int]:
        value = float(token)
        if abs(value) >= self._overflow:
            return value, 0 if token.endswith("inf") else OVERFLOW
        digits = token.lstrip("+-")
        if not digits.isdigit():
            return value, 0
        integer = int(digits.lstrip("0") or "0")
        if integer == 0:
            return 0.0, 0  # the integer -0 has no sign
        return value, 0 if integer >> self._precision < integer & -integer else INEXACT

    def _as_integer(self, token: str) -> tuple[int, int]:
        value: float = float(token)
        if math.isinf(value):
            return 0, RANGE
        digits, _, fraction = token.lstrip("+-").partition(".")
        flag = 0 if int(value) == value else FRACTION
        if abs(value) >= 2**52 and "e" not in token.lower():
            value = int(digits.lstrip("0")) * (-1 if token[0] == "-" else 1)
            flag = FRACTION if fraction.strip("0") else 0
        elif abs(value) >= 2**53:
            flag = ROUNDED
        return (int(value), flag) if int(value) in self._range else (0, RANGE)


def _has_minus_zero(numbers: list[float]) -> bool:
    return not all(numbers) and any(math.copysign(1, n) < 0 for n in numbers if not n)


def parse_text(cells: Cells, dtype: NumpyType, precision: int) -> Parsed:
    """Reads every cell into `dtype`: float32, float64, int64 or uint64.

    An integer is flagged if it has more than `precision` significant bits.
    """
    first = next((text for text in _texts(cells) if text), "")
    rank = _parse(iter([first[:512]]), Writer(0, dtype, precision))[0]  # a guess
    while True:
        writer = Writer(rank, dtype, precision)
        ranks, faults, bare = _parse(_texts(cells), writer)[1:]
        if (rank := max(ranks, default=0)) == writer.rank:
            break
    with np.errstate(all="ignore"):
        values = np.array(writer.values).astype(dtype, copy=False)
    flags = None
    if writer.flags:
        flags = np.zeros(len(values), np.uint8)
        flags[list(writer.flags)] = list(writer.flags.values())
    uneven = np.array(ranks, np.uint8) if min(ranks, default=0) < rank else None
    return Parsed(values, writer.levels(), flags, uneven, faults, bare)


def _parse(texts: Iterator[str], writer: Writer) -> tuple[int, list[int], list[Fault], bool]:
    """The depth of the last cell as far as it was read, the ranks, the faults and `bare`."""
    parser = Parser(writer)
    ranks, bare = [], False
    faults: list[Fault] = []
    for row, text in enumerate(texts):
        try:
            parser.cell(text)
        except Refused as refusal:
            writer.undo_row()
            writer.put_missing(0)
            faults.append(refusal.fault(row))
            ranks.append(0)
        else:
            ranks.append(parser.depth)
            bare |= parser.bare
    return parser.depth, ranks, faults, bare


def _texts(cells: Cells) -> Iterator[str]:
    """Any byte that is not ASCII is a fault, so Latin-1 serves for every encoding."""
    for cell in cells if isinstance(cells, list) else arrow_cells(*cells):
        yield cell if isinstance(cell, str) else str(cell or b"", "latin-1")


def take_text(cells: Cells, rows: Array) -> Texts:
    """The offsets and the bytes of some rows of an Arrow array. Only those rows are checked."""
    assert isinstance(cells, tuple)
    try:
        texts = [cell or b"" for cell in arrow_cells(*cells, rows.tolist())]
    except CollateError:
        raise corrupt(None) from None
    return joined(texts)


def parse_dicts(cells: Cells, precision: int) -> pa.Array | None:
    """Dicts in JSON's or Python's spelling as structs, also inside lists.

    Integers beside floats become floats, if `precision` bits hold them.
    None leaves them to `load` in sources/dict_text.py, which defines what each cell means.
    """
    return None
