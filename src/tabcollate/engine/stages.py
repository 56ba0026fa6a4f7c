"""Takes columns through the stages that come before their layout: read, shape, cut and judge."""

from __future__ import annotations

import contextlib
import datetime
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from operator import attrgetter, itemgetter

import numpy as np
import torch

from tabcollate import kernels
from tabcollate.codecs.transforms import Step, transform_rows
from tabcollate.core import policy
from tabcollate.core.dtypes import DType
from tabcollate.core.faults import HasFields
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged, row_ranks
from tabcollate.core.reshape import as_scalars, cut, sliced, with_levels, with_rank
from tabcollate.engine.read import deeper_rows, read_column
from tabcollate.errors import CollateError, first_of, quote
from tabcollate.kernels.contract import (
    FRACTION,
    OVERFLOW,
    RANGE,
    ROUNDED,
    TWO_READINGS,
    UNKNOWN,
    Array,
)
from tabcollate.recipes.default import DEFAULT, default_arrays
from tabcollate.recipes.reading import Reading
from tabcollate.sources.column import Column, SingleValue
from tabcollate.sources.export import to_list
from tabcollate.sources.levels import Lists, shaped

_SEARCHED = 100_000  # values of a cell, in search of the one to quote


def prepare(name: Hashable, column: Column, reading: Reading, options: Options) -> Ragged | None:
    """One column, ready for its layout. None if it has fields."""
    rows = _from_shapes(column, reading) if reading.shapes_only else None
    if rows is None:
        rows = read_column(column, reading.codec, *reading.early_cut)
    return None if rows is None else finish(rows, name, column, reading, options)


def finish(
    rows: Ragged, name: Hashable, column: Column, reading: Reading, options: Options
) -> Ragged:
    """The stages after reading."""
    if reading.needs_fit and not options.fitting:
        raise not_fitted()
    if rows.faults:
        raise first_of(rows.faults)
    unit, rows = rows.unit, shape(rows, reading, column, [name])
    if rows.flags is not None:
        judge(rows, column, reading, options)
    if unit is not None:
        policy.check_unit(name, unit, options)
    if reading.fill is not None:
        policy.fill_missing(rows, reading.fill)
    return rows


def not_fitted() -> CollateError:
    return CollateError(
        "its recipe has labels or statistics to learn, so it must be fitted. Call fit() first."
    )


def shape(
    rows: Ragged, reading: Reading, column: Column | None, names: Sequence[Hashable]
) -> Ragged:
    """The rows at their rank, cut and transformed, with what their layout must know."""
    if reading.ndim is not None and rows.rank > reading.ndim and not rows.values.size:
        rows = _without_unused_axes(rows, reading.ndim)
    if reading.ndim is not None and rows.rank > reading.ndim:
        if reading.ndim or reading.codec.separator is None or rows.rank > 1:
            raise _too_many_axes(rows, deeper_rows(rows, reading.ndim), reading.ndim, column)
        if longer := np.flatnonzero(rows.lengths() > 1).tolist():
            raise _too_many_axes(rows, longer, 0, column)
        rows = as_scalars(with_levels(rows, 1))
    if reading.axes:
        if reading.ndim is None and max(rows.rank, 1) < reading.axes and not rows.missing().all():
            raise CollateError(
                f"expected rows of at least {reading.axes} dimensions but found {rows.rank}. "
                "Use a recipe with one size per axis."
            )
        rows = with_levels(with_rank(rows, reading.ndim or reading.axes), reading.axes)
        rows = rows if reading.take is None else sliced(rows, reading.take)
        rows = cut(rows, reading.limits, reading.keep_last)
        rows = as_scalars(with_levels(rows, 1)) if reading.as_scalars else rows
    elif reading.ndim:
        rows = with_rank(rows, reading.ndim)
    if reading.cast_to is not None:
        rows = _transformed(rows, reading.steps, reading.cast_to)
    rows.names, rows.dtype = names, reading.cast_to or reading.codec.dtype
    rows.max_padding_bytes = reading.codec.max_bytes
    return rows


def _without_unused_axes(rows: Ragged, ndim: int) -> Ragged:
    """Where only the type is deeper, as it is once the deep rows have been skipped."""
    if (row_ranks(rows) > ndim).any():
        return rows
    offsets = with_levels(rows, rows.rank).offsets
    missing = as_scalars(Ragged(rows.values.reshape(0), (offsets[ndim],)))  # from null lists
    missing.offsets = offsets[:ndim]
    return missing


def _transformed(rows: Ragged, steps: Sequence[Step], dtype: DType) -> Ragged:
    values, flags = dtype.cast(transform_rows(rows, steps)) if steps else dtype.cast(rows.values)
    if rows.flags is not None:
        flags = rows.flags if flags is None else flags | rows.flags
    return replace(rows, values=values, flags=flags, fresh=rows.fresh or values is not rows.values)


def judge(rows: Ragged, column: Column, reading: Reading, options: Options) -> None:
    settled = reading.settled(rows.names[0], rows.rank)
    policy.judge(rows, settled, options, partial(_quote_value, column, reading))


def default_array(
    name: Hashable, column: Column, options: Options, pad_value: object = None
) -> Array:
    """A column that has no recipe, as an array. A bare scalar gives a 0-D one."""
    reading, dtype = DEFAULT.reading(options), options.dtype
    is_scalar = False
    if isinstance(column, SingleValue):
        cell = read_column([column.value], reading.codec)
        is_scalar = cell is not None and not cell.faults and cell.rank == 0
        column = [column.value] if is_scalar else column
    if (rows := prepare(name, column, reading, options)) is None:
        raise HasFields
    value = dtype.sentinel if pad_value is None else dtype.scalar(pad_value, "pad_value").tobytes()
    array = default_arrays(rows, 1, options, value)[0]
    array = array.copy() if dtype.narrow and not rows.fresh else array
    return array.reshape(()) if is_scalar else array


def _too_many_axes(rows: Ragged, odd: list[int], ndim: int, column: Column | None) -> CollateError:
    def error(row: int | None) -> CollateError:
        if ndim:
            problem = f"expected rows of {ndim} axes but found {rows.rank}"
            return CollateError(f"{problem}. Fix the row, or change ndim.", row=row)
        cell = "" if row is None or column is None else f" {quote(_cell(column, row))}"
        return CollateError(
            f"expected one number but found the list{cell}. Route lists with Pad() or Chain(), "
            "and write numbers without thousands separators or decimal commas.",
            row=row,
        )

    if isinstance(column, SingleValue) or not len(rows):
        return error(None)
    return first_of(map(error, odd))


def _cell(column: Column, row: int) -> object:
    return to_list(column[row : row + 1])[0]  # type: ignore[index]


def _quote_value(column: Column, reading: Reading, row: int, flag: int) -> str:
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
