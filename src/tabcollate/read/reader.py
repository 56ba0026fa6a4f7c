"""How a column's values are to be read, and which reader takes it."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.dtypes import Target
from tabcollate.errors import CollateError, CollateTypeError
from tabcollate.kernels.contract import MAX_DEPTH, Array
from tabcollate.ragged import Ragged, parent_of
from tabcollate.read.arrow import read_arrow
from tabcollate.read.column import ARROW, Column, Whole
from tabcollate.read.faults import HasFields, too_deep
from tabcollate.read.numpy import read_numpy
from tabcollate.read.python import read_python

MAX_PADDING_BYTES = 2 << 30


@dataclass(slots=True)
class Reader:
    target: Target
    max_bytes: int = MAX_PADDING_BYTES
    parse_lists: bool = True  # else text must be a plain number
    expects_lists: bool = False  # the recipe says that rows are lists, which settles doubts
    codes: Mapping[Any, int | float] | None = None
    unknown: int | float | None = None
    time_unit: str | None = None
    frombuffer: np.dtype[Any] | None = None

    def column(self, column: Column) -> Ragged:
        """Reads a whole column."""
        try:
            ragged = self.read(column, 0)
        except pa.ArrowNotImplementedError as error:
            raise CollateTypeError(
                f"pyarrow can't work on this type ({str(error)[:150]}). Cast it to a plainer one."
            ) from error
        if ragged.rank > MAX_DEPTH:
            raise too_deep(self.first_deeper_row(column, MAX_DEPTH))
        return ragged

    def read(self, items: Column, depth: int) -> Ragged:
        """Reads items inside `depth` levels of lists. An error's row counts these items."""
        if depth > MAX_DEPTH:
            raise too_deep(0)
        if isinstance(items, np.ndarray):
            return read_numpy(items, self, depth)
        if isinstance(items, ARROW):
            return read_arrow(items, self, depth)
        if isinstance(items, list):
            return read_python(items, self, depth)
        if isinstance(items, Whole):
            return items.rows(self.read([items.value], depth))
        raise HasFields

    def read_lists(
        self, items: Column, depth: int, levels: Sequence[Array], width: int = 0
    ) -> Ragged:
        """Reads the items of lists, given their offsets, outermost first."""
        try:
            ragged = self.read(items, depth + len(levels))
        except CollateError as error:
            if error.row is not None:
                for offsets in reversed(levels):
                    error.row = min(parent_of(error.row, offsets), len(offsets) - 2)
            raise
        for offsets in reversed(levels):
            ragged = ragged.under(offsets, width)
        return ragged

    def read_part(self, items: Column, depth: int, row_of: Callable[[int], Any]) -> Ragged:
        """Reads some of the rows. `row_of` turns their places into those of the whole."""
        try:
            return self.read(items, depth)
        except CollateError as error:
            if error.row is not None:
                error.row = int(row_of(error.row))
            raise

    def numbers(self, values: Array, missing: Array | None = None, fresh: bool = False) -> Ragged:
        out, flags = self.target.cast(values, missing)
        return Ragged(out, (), flags, fresh or out is not values)

    def plain(self, target: Target | None = None) -> Reader:
        """For numbers that need no decoding, such as sizes and codes."""
        return Reader(target or self.target, self.max_bytes)

    def first_deeper_row(self, column: Column, rank: int) -> int | None:
        """The first row with more axes than `rank`. `Ragged` has forgotten, so this reads again."""
        if isinstance(column, Whole) or not len(column):
            return None
        reader = replace(self, parse_lists=True)
        row = bisect.bisect_left(
            range(len(column) - 1),
            True,
            key=lambda row: reader.read(column[: row + 1], 0).rank > rank,
        )
        if isinstance(column, ARROW):  # whose type has the rank even where a row is null
            row += int(np.argmax(column[row:].is_valid()))
        return row
