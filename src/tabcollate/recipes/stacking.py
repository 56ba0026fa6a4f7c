"""Gives each source of a `Stack` its width, and watches that the matrix keeps its layout."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from tabcollate.core import policy
from tabcollate.core.dtypes import DType
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged, odd_rows, padded_widths, row_sizes
from tabcollate.core.reshape import take, with_levels, with_rank
from tabcollate.errors import (
    CollateError,
    CollateRuntimeError,
    batch_error,
    first_of,
    in_column,
    quote,
)
from tabcollate.kernels.contract import Array
from tabcollate.recipes.reading import Reading
from tabcollate.recipes.rows import is_size
from tabcollate.sources.fields import parents_of
from tabcollate.steps.transform import spread_of, transform_rows

Widths: TypeAlias = Mapping[Hashable, int]
MAX_WIDTH = 1 << 24


def checked_widths(given: object, names: Sequence[Hashable]) -> Widths:
    if not isinstance(given, Mapping) or not all(is_size(size, 0) for size in given.values()):
        raise CollateError(f"widths must map sources to integers from 0 up, not {quote(given)}.")
    sources = set(names)
    for name in given:
        if sources.isdisjoint([name, *parents_of(name)]):
            raise CollateError(f"widths has {quote(name)}, which is not stacked. Leave it out.")
    if (total := sum(map(int, given.values()))) > MAX_WIDTH:
        raise CollateError(
            f"widths add up to {quote(total)}, and a Stack may be {MAX_WIDTH:,} wide. "
            "Fix them, or route so long a column with Pad()."
        )
    return {name: int(size) for name, size in given.items()}


class SourceShape(NamedTuple):
    """The columns that one source gives to the steps."""

    name: Hashable
    width: int
    grid: tuple[int, ...] | None = None


def shapes_in(
    note: tuple[int, ...], names: Sequence[Hashable], spreads: Sequence[int]
) -> list[SourceShape]:
    """The machine notes the place, the rank and the shape of each source of lists, and then -1."""
    shapes, numbers = [SourceShape(name, 1) for name in names], iter(note)
    while (place := next(numbers)) >= 0:
        shape, spread = tuple(islice(numbers, next(numbers))), spreads[place]
        shapes[place] = SourceShape(names[place], math.prod(shape) // spread, _grid(shape, spread))
    return shapes


def shape_of(rows: Ragged, block: Array, spread: int) -> SourceShape:
    """As it was before its steps made `spread` values of each."""
    shape = *padded_widths(rows), *rows.values.shape[1:]
    return SourceShape(rows.name, block.shape[1] // spread, _grid(shape, spread))


def block_of(rows: Ragged, wanted: int | None, fill: float | None) -> Array:
    """One row of equal width for each. A missing row, which is an empty one, needs `fill`."""
    name = rows.name
    shape = padded_widths(rows) if rows.offsets else []
    width = math.prod(shape) * math.prod(rows.values.shape[1:])
    if rows.values.size == len(rows) * width and wanted in (None, width):
        if width or wanted == 0 or not len(rows):
            return rows.values.reshape(len(rows), width)
        raise CollateRuntimeError(
            "every list of this batch is empty or missing, so nothing shows their width. "
            f"Give the Stack widths={{{name!r}: ...}} and fill=, or fit the collator.",
            column=name,
        )
    with in_column(name):
        return _with_missing_rows(rows, width if wanted is None else wanted, wanted is None, fill)


def _with_missing_rows(given: Ragged, width: int, is_guessed: bool, fill: float | None) -> Array:
    rows = with_levels(with_rank(given, 1), max(given.rank, 1))
    sizes = row_sizes(rows)
    present = np.arange(len(rows)) if fill is None else np.flatnonzero(rows.lengths())
    odd = [] if is_guessed else present[sizes[present] != width].tolist()
    if not odd and len(present):
        kept = take(rows, present)
        odd = present[odd_rows(kept, padded_widths(rows))].tolist()
    if odd:
        raise first_of(
            _odd(row, int(rows.lengths()[row]), None if is_guessed else width) for row in odd
        )
    padding = (len(rows) - len(present)) * width * given.dtype.torch.itemsize
    if padding > given.max_padding_bytes:
        raise batch_error(
            f"filling the missing rows to a width of {width:,} would take more than "
            f"max_padding_bytes ({given.max_padding_bytes:,}). Fix this row, or raise the limit.",
            int(sizes.argmax()),
        )
    out = np.full((len(rows), width), 0 if fill is None else fill, given.values.dtype)
    out[present] = rows.values.reshape(len(present), width)
    return out


def _odd(row: int, length: int, width: int | None) -> CollateError:
    remedy = "Give fill= for missing rows" if length == 0 else "Fix the row"
    others = "others" if width is None else f"its width of {width}"
    return CollateRuntimeError(
        f"Stack needs lists of one shape, but this row, of length {length}, differs from {others}. "
        f"{remedy}, or route the column with Pad().",
        row=row,
    )


def finished(block: Array, name: Hashable, reading: Reading, options: Options) -> Ragged:
    """The ops from the steps on, for a source whose statistics depend on the others' widths."""
    rows = Ragged(block, name=name)
    with in_column(name):
        for step in reading.steps:
            rows = transform_rows(rows, step, by_row=True)
        shape = len(block), block.shape[1] * spread_of(reading.steps)
        values, flags = reading.dtype.cast(rows.values.reshape(shape))
        rows = Ragged(values, flags=flags, fresh=True, name=name, dtype=reading.dtype)
        if flags is not None:
            policy.judge(rows, reading.settled(name, 1), options, lambda *_: "a transformed value")
    if reading.fill is not None:
        policy.fill_missing(rows, reading.fill)
    return rows


def joined(blocks: list[Array], dtype: DType) -> Array:
    if len(set(map(len, blocks))) > 1:
        raise CollateError("the columns to stack differ in length. Give them the same length.")
    shape = len(blocks[0]), sum(block.shape[1] for block in blocks)
    return np.concatenate(blocks, axis=1, out=np.empty(shape, dtype.storage))


def check_layout(
    key: tuple[tuple[Hashable, ...], str],
    widths: Widths,
    shapes: list[SourceShape],
    options: Options,
) -> None:
    """Holds a Stack to the layout of its first batch. `key` starts with its sources."""
    sources = key[0]
    now = {name: width for name, width, _ in shapes}
    if widths and tuple(now) != sources:
        _check_structs(widths, now)
    if options.first_seen is None or options.quiet:
        return
    for name, _, grid in shapes:
        if grid and grid != (earlier := options.first_seen.setdefault((key, name), grid)):
            raise other_grid(name, grid, earlier, 0)
    before = options.first_seen.setdefault(key, now)
    changed = [name for name in before | now if before.get(name) != now.get(name)]
    # A struct whose rows are all missing is one block of the width that was given for it.
    filled = {name for name in changed if name in widths and name in sources}
    if changed := [name for name in changed if filled.isdisjoint([name, *parents_of(name)])]:
        raise batch_error(
            f"it takes {now.get(changed[0], 0)} of a Stack's columns, but took "
            f"{before.get(changed[0], 0)} in an earlier batch, so features would move. "
            "Give widths= and fill=, name each field as in 'parent.child', or fit the collator.",
            row=0,
            column=changed[0],
        )


def _grid(shape: tuple[int, ...], spread: int) -> tuple[int, ...] | None:
    """The shape of a row, where another of the same width would put its entries elsewhere."""
    long_axes = tuple(size for size in (shape[:-1] if spread > 1 else shape) if size != 1)
    return long_axes if len(long_axes) > 1 and 0 not in long_axes else None


def other_grid(
    name: Hashable, shape: tuple[int, ...], earlier: tuple[int, ...], row: int | None
) -> CollateError:
    return batch_error(
        f"rows have the shape {shape} here, but {earlier} earlier, so a Stack's columns would hold "
        "other entries. Give all rows one shape, or route the column with Pad().",
        row,
        name,
    )


def _check_structs(widths: Widths, found: dict[Hashable, int]) -> None:
    for name in widths.keys() - found.keys():
        total = sum(size for field, size in found.items() if name in parents_of(field))
        if total != widths[name] and found.keys().isdisjoint(parents_of(name)):
            raise CollateRuntimeError(
                f"its fields are {total} wide in this batch, but widths says {widths[name]}. "
                "Name each field, as in 'parent.child', or fit the collator.",
                column=name,
            )
