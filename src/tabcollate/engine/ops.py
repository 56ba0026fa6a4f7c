"""The ops that a column goes through before its layout. These are their definitions.

An op's `instruction` is its form for the machine, or None if only Python has it.
"""

from __future__ import annotations

import contextlib
import datetime
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np
import torch

from tabcollate import kernels
from tabcollate.core import policy
from tabcollate.core.dtypes import DType
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged, row_ranks, rows_of
from tabcollate.core.reshape import as_scalars, cut, sliced, with_levels, with_rank, with_size
from tabcollate.engine.read import deeper_rows, read_column
from tabcollate.errors import CollateError, first_of, quote, refuse_rows
from tabcollate.kernels.contract import (
    FRACTION,
    OVERFLOW,
    RANGE,
    ROUNDED,
    TWO_READINGS,
    UNKNOWN,
    Array,
    Instruction,
    joined_flags,
)
from tabcollate.recipes.reading import PerAxis, Reading
from tabcollate.sources.column import Column, SingleValue
from tabcollate.sources.export import to_list
from tabcollate.sources.levels import Lists, shaped
from tabcollate.steps.transform import Step, is_native, transform_rows

_SEARCHED = 100_000  # values of a cell, in search of the one to quote


class Given(NamedTuple):
    """What the ops know of the column that their rows came from."""

    name: Hashable
    column: Column
    options: Options


class Op(ABC):
    @abstractmethod
    def __call__(self, rows: Ragged, given: Given) -> Ragged: ...

    @abstractmethod
    def instruction(self, options: Options) -> Instruction | None: ...


def ops_of(reading: Reading) -> tuple[Op, ...]:
    """Those that follow `read`."""
    ops: list[Op] = []
    if reading.ndim is not None or reading.axes:
        is_split = reading.codec.separator is not None
        ops.append(Rank(reading.ndim, reading.axes, is_split, reading.as_scalars))
    if reading.take is not None:
        ops.append(Take(reading.take))
    if any(limit is not None for limit in reading.limits):
        ops.append(Cut(reading.limits, reading.keep_last))
    if reading.inner:
        ops.append(Inner(reading.inner))
    if reading.as_scalars:
        ops.append(Item())
    ops += (Transform(step, reading.side_by_side) for step in reading.steps)
    if reading.steps or reading.dtype is not reading.codec.dtype:
        ops.append(Cast(reading.dtype))
    ops.append(Check(reading))
    if reading.fill is not None:
        ops.append(Fill(reading.fill))
    return tuple(ops)


def read(reading: Reading, given: Given) -> Ragged | None:
    """The first op, which decodes the column. None if it has fields."""
    name, column, options = given
    rows = _from_shapes(column, reading) if reading.shapes_only else None
    if rows is None and (rows := read_column(column, reading.codec, *reading.early_cut)) is None:
        return None
    if reading.needs_fit and not options.fitting:
        raise not_fitted()
    if rows.faults:
        raise first_of(rows.faults)
    if rows.unit is not None:
        policy.check_unit(name, rows.unit, options)
    return rows


def not_fitted() -> CollateError:
    return CollateError(
        "its recipe has labels or statistics to learn, so it must be fitted. Call fit() first."
    )


@dataclass(frozen=True)
class Rank(Op):
    """Gives rows exactly `ndim` axes, and at least `axes`, each of those with offsets."""

    ndim: int | None
    axes: int
    is_split: bool  # at a separator, so that one value is a list of one
    gives_item: bool

    def __str__(self) -> str:
        return f"rank at least {self.axes}" if self.ndim is None else f"rank {self.ndim}"

    def __call__(self, rows: Ragged, given: Given) -> Ragged:
        ndim, axes = self.ndim, self.axes
        if ndim is not None and rows.rank > ndim and not rows.values.size:
            rows = _without_unused_axes(rows, ndim)
        if ndim is not None and rows.rank > ndim:
            if ndim or not self.is_split or rows.rank > 1:
                raise self._too_deep(rows, ndim, given.column)
            if longer := np.flatnonzero(rows.lengths() > 1).tolist():
                raise _too_many_axes(rows, longer, 0, given.column)
            rows = as_scalars(with_levels(rows, 1))
        if ndim is None and max(rows.rank, 1) < axes and not rows.missing().all():
            raise CollateError(
                f"expected rows of at least {axes} dimensions but found {rows.rank}. "
                "Use a recipe with one size per axis."
            )
        return with_levels(with_rank(rows, ndim or axes), axes)

    def _too_deep(self, rows: Ragged, ndim: int, column: Column) -> CollateError:
        if not self.gives_item:
            return _too_many_axes(rows, deeper_rows(rows, ndim), ndim, column)
        problem = (
            "Scalar takes one number, but this row's items are lists. Fix the row or, for one of "
            "those, use Pad with a slice, as in Pad(take=slice(-1, None))."
        )
        return first_of(CollateError(problem, row=row) for row in deeper_rows(rows, ndim))

    def instruction(self, options: Options) -> Instruction:
        return "rank", self.ndim, self.axes


@dataclass(frozen=True)
class Take(Op):
    part: slice

    def __str__(self) -> str:
        bounds = self.part.start, self.part.stop, self.part.step
        text = ":".join("" if each is None else str(each) for each in bounds)
        return f"take [{text.removesuffix(':')}]"

    def __call__(self, rows: Ragged, given: Given) -> Ragged:
        return sliced(rows, self.part)

    def instruction(self, options: Options) -> Instruction | None:
        return ("take", self.part.start, self.part.stop) if self.part.step in (None, 1) else None


@dataclass(frozen=True)
class Cut(Op):
    limits: PerAxis
    last: bool

    def __str__(self) -> str:
        return f"cut to the {'last' if self.last else 'first'} {', '.join(map(str, self.limits))}"

    def __call__(self, rows: Ragged, given: Given) -> Ragged:
        return cut(rows, self.limits, self.last)

    def instruction(self, options: Options) -> Instruction:
        return "cut", self.limits, self.last


@dataclass(frozen=True)
class Inner(Op):
    """Holds the axes after a row's first to the sizes that `fit` saw. An empty list is missing."""

    sizes: PerAxis

    def __str__(self) -> str:
        return f"inner sizes {', '.join(map(str, self.sizes))}"

    def __call__(self, rows: Ragged, given: Given) -> Ragged:
        for axis, size in enumerate(self.sizes[: max(rows.rank - 1, 0)], 1):
            if size is None:
                continue
            rows = with_levels(rows, rows.rank)
            lengths = np.diff(rows.offsets[axis])
            is_odd = (lengths != size) & (lengths > 0)
            refuse_rows(
                rows_of(rows.offsets[:axis], np.flatnonzero(is_odd)),
                f"fit() saw only lists of {size} on axis {axis + 1}, but this row has another "
                "length. Fix it or, if they may differ, route the column with "
                f"Pad(max_length={(None,) * (axis + 1)}).",
            )
            if int((lengths == 0).sum()) * size * 8 > given.options.max_padding_bytes:
                raise CollateError(
                    f"filling its empty lists to a length of {size:,} would take more than "
                    "max_padding_bytes. Leave them out, or raise the limit."
                )
            rows = with_size(rows, axis, size)
        return rows

    def instruction(self, options: Options) -> Instruction:
        return "inner", self.sizes


@dataclass(frozen=True)
class Item(Op):
    """Lists of one item become that item, and empty ones a missing value."""

    def __str__(self) -> str:
        return "item"

    def __call__(self, rows: Ragged, given: Given) -> Ragged:
        return as_scalars(with_levels(rows, 1))

    def instruction(self, options: Options) -> Instruction:
        return ("item",)


@dataclass(frozen=True)
class Transform(Op):
    step: Step
    by_row: bool  # statistics run along whole rows, and not along their last axis

    def __str__(self) -> str:
        return f"transform {getattr(self.step, '__name__', type(self.step).__name__)}"

    def __call__(self, rows: Ragged, given: Given) -> Ragged:
        return transform_rows(rows, self.step, self.by_row)

    def instruction(self, options: Options) -> Instruction | None:
        return ("step", self.step.instruction(), self.by_row) if is_native(self.step) else None


@dataclass(frozen=True)
class Cast(Op):
    dtype: DType

    def __str__(self) -> str:
        return f"cast {self.dtype.name}"

    def __call__(self, rows: Ragged, given: Given) -> Ragged:
        values, flags = self.dtype.cast(rows.values)
        flags = joined_flags(flags, rows.flags)
        fresh = rows.fresh or values is not rows.values
        return replace(rows, values=values, flags=flags, fresh=fresh)

    def instruction(self, options: Options) -> Instruction:
        return "cast", self.dtype.format


@dataclass(frozen=True)
class Check(Op):
    """Judges the flags of the values that are left."""

    reading: Reading

    def __str__(self) -> str:
        return "check"

    def __call__(self, rows: Ragged, given: Given) -> Ragged:
        reading = self.reading
        labelled(rows, given.name, reading)
        if reading.is_class and (missing := rows.missing()).any():
            problem = (
                "a label is missing, and a closed Vocabulary has no code for that. "
                "Fix the cell, or give the recipe fill=."
            )
            places = np.flatnonzero(missing.reshape(len(missing), -1).any(axis=1))
            refuse_rows(rows_of(rows.offsets, places), problem)
        if rows.flags is not None:
            settled = reading.settled(given.name, rows.rank)
            policy.judge(rows, settled, given.options, partial(_quote, given.column, reading))
        return rows

    def instruction(self, options: Options) -> Instruction | None:
        if self.reading.is_class and self.reading.dtype.is_float:  # NaN has no flag
            return None
        return policy.check_instruction(self.reading.settled(None, 0), options)


@dataclass(frozen=True)
class Fill(Op):
    value: Array

    def __str__(self) -> str:
        return f"fill {self.value}"

    def __call__(self, rows: Ragged, given: Given) -> Ragged:
        policy.fill_missing(rows, self.value)
        return rows

    def instruction(self, options: Options) -> Instruction:
        return "fill", self.value.tobytes()


def labelled(rows: Ragged, name: Hashable, reading: Reading) -> Ragged:
    """Gives the rows what their layout must know."""
    rows.name, rows.dtype, rows.max_padding_bytes = name, reading.dtype, reading.codec.max_bytes
    return rows


def _without_unused_axes(rows: Ragged, ndim: int) -> Ragged:
    """Where only the type is deeper, as it is once the deep rows have been skipped."""
    if (row_ranks(rows) > ndim).any():
        return rows
    offsets = with_levels(rows, rows.rank).offsets
    missing = as_scalars(Ragged(rows.values.reshape(0), (offsets[ndim],)))  # from null lists
    missing.offsets = offsets[:ndim]
    return missing


def _too_many_axes(rows: Ragged, odd: list[int], ndim: int, column: Column) -> CollateError:
    def error(row: int | None) -> CollateError:
        if ndim:
            problem = f"expected rows of {ndim} axes but found {rows.rank}"
            return CollateError(f"{problem}. Fix the row, or change ndim.", row=row)
        cell = "" if row is None else f" {quote(_cell(column, row))}"
        return CollateError(
            f"expected one number but found the list{cell}. Route lists with Pad() or Chain(), "
            "and give the marks in numbers with decimal= and thousands=.",
            row=row,
        )

    if isinstance(column, SingleValue) or not len(rows):
        return error(None)
    return first_of(map(error, odd))


def _cell(column: Column, row: int) -> object:
    return to_list(column[row : row + 1])[0]  # type: ignore[index]


def _quote(column: Column, reading: Reading, row: int, flag: int) -> str:
    """A flagged value as it was given. `Ragged` has only its cast, so this looks in the cell."""
    if reading.steps and flag in (RANGE, OVERFLOW, FRACTION, ROUNDED):
        return "a transformed value"
    with contextlib.suppress(CollateError, TypeError):
        cell = column.value if isinstance(column, SingleValue) else _cell(column, row)
        if flag & TWO_READINGS:
            return str(cell) if isinstance(cell, datetime.date) else quote(cell)
        items = list(islice(reading.codec.items_in(cell), _SEARCHED))
        # As lists of one, no item is split again, and what a cut keeps comes first.
        items = items[:: -1 if reading.keep_last and reading.limits else 1]
        found = read_column([items], reading.codec)
        if found is not None and found.flags is not None and found.values.shape == (len(items),):
            for place in np.flatnonzero(found.flags & flag)[:1]:
                is_number = flag != UNKNOWN and not isinstance(items[place], int | bytes)
                return str(items[place])[:60] if is_number else quote(items[place])
    return "a value"


def _from_shapes(column: Column, reading: Reading) -> Ragged | None:
    """Arrays and tensors show their shapes, whatever their dtype or device."""
    if not isinstance(column, list) or not kernels.types_of(column) <= {np.ndarray, torch.Tensor}:
        return None
    shapes = list(map(attrgetter("shape"), column))
    ranks = set(map(len, shapes))
    if ranks != {2} and (reading.axes > 1 or min(ranks, default=0) == 0):
        return None
    sizes = np.array(
        [list(map(itemgetter(axis), shapes)) for axis in range(reading.axes)], np.int64
    )
    rows, lists = Ragged(np.empty(0)), shaped([], sizes.T, reading.codec.max_bytes, True)
    while isinstance(lists, Lists):
        rows.offsets, rows.widths = (*rows.offsets, lists.offsets), (*rows.widths, lists.width)
        lists = lists.items  # type: ignore[assignment]
    rows.values = np.empty(rows.offsets[-1][-1], bool)
    return rows
