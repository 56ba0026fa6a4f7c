"""Nests, cuts, selects and joins the rows of `Ragged`. None of these changes its argument."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from tabcollate import kernels
from tabcollate.core.ragged import Ragged, offsets_of
from tabcollate.kernels.contract import Array, mark_missing


def _reshaped(rows: Ragged, *shape: int) -> Ragged:
    flags = None if rows.flags is None else rows.flags.reshape(shape)
    values = rows.values.reshape(shape)
    return Ragged(values, rows.offsets, flags, rows.ranks, rows.fresh, rows.widths)


def nested(items: Ragged, offsets: Array, width: int = 0, nulls: Array | None = None) -> Ragged:
    """These rows as the items of lists."""
    widths = (width, *items.widths) if width or items.widths else ()
    rows = Ragged(items.values, (offsets, *items.offsets), items.flags, None, items.fresh, widths)
    if items.ranks is not None:
        deepest = np.maximum.reduceat(np.append(items.ranks, np.uint8(0)), offsets[:-1])
        rows.ranks = deepest * (offsets[1:] > offsets[:-1]) + np.uint8(1)
    if nulls is not None:
        rows.ranks = _ranks(rows) * ~nulls
    return rows


def _ranks(rows: Ragged) -> Array:
    return np.full(len(rows), rows.rank, np.uint8) if rows.ranks is None else rows.ranks


def items_of(rows: Ragged) -> Ragged:
    """The items of these rows, as rows."""
    rows = with_levels(rows, 1)
    return replace(rows, offsets=rows.offsets[1:], widths=rows.widths[1:], ranks=None)


def with_levels(rows: Ragged, count: int) -> Ragged:
    """Gives regular axes offsets, until there are `count` levels."""
    while (levels := len(rows.offsets)) < count:
        items, width, *trailing = rows.values.shape
        rows = _reshaped(rows, items * width, *trailing)
        rows.offsets = (*rows.offsets, np.arange(items + 1, dtype=np.int64) * width)
        rows.widths = (*rows.widths, *[0] * (levels - len(rows.widths)), width)
    return rows


def with_rank(rows: Ragged, rank: int) -> Ragged:
    """Adds inner axes: a number becomes a list of one, and a missing one an empty list."""
    if rows.rank >= rank:
        return rows
    flat = with_levels(rows, rows.rank)
    present = ~flat.missing()
    values = flat.values[present]
    flags = None if flat.flags is None else flat.flags[present]
    ones = [np.arange(len(values) + 1, dtype=np.int64) for _ in range(rank - rows.rank - 1)]
    offsets = (*flat.offsets, offsets_of(present), *ones)
    return Ragged(values, offsets, flags, _ranks(rows), fresh=True, widths=flat.widths)


def with_size(rows: Ragged, level: int, size: int) -> Ragged:
    """Fills a level's empty lists with missing items. Its other lists have `size` items."""
    offsets, widths = list(rows.offsets), [*rows.widths, *[0] * (level + 1 - len(rows.widths))]
    starts = offsets[level][:-1]
    places = np.repeat(starts[starts == offsets[level][1:]], size)
    offsets[level], widths[level] = np.arange(len(starts) + 1, dtype=np.int64) * size, size
    values, flags, fresh = rows.values, rows.flags, rows.fresh
    if level + 1 < len(offsets):
        offsets[level + 1] = np.insert(offsets[level + 1], places, offsets[level + 1][places])
    elif len(places):
        missing, fresh = np.insert(np.zeros(len(values), bool), places, True), True
        flags = None if flags is None else np.insert(flags, places, 0)
        values, flags = mark_missing(np.insert(values, places, 0), flags, missing)
    return Ragged(values, tuple(offsets), flags, rows.ranks, fresh, tuple(widths))


def take(rows: Ragged, places: Array) -> Ragged:
    places = places.astype(np.int64, copy=False)
    if not rows.offsets:
        return Ragged(rows.values[places], flags=_at(rows.flags, places), fresh=True)
    result = _keep(rows, 0, rows.offsets[0][places], rows.offsets[0][places + 1])
    result.ranks = _at(rows.ranks, places)
    return result


def _at(array: Array | None, places: Array) -> Array | None:
    return None if array is None else array[places]


def window(offsets: Array, limit: int, last: bool) -> tuple[Array, Array] | None:
    """Where the kept items of each list start and stop. None if no list is too long."""
    if kernels.longest_lists((offsets,))[0] <= limit:
        return None
    starts, stops = offsets[:-1], offsets[1:]
    if last:
        return np.maximum(starts, stops - limit), stops
    return starts, np.minimum(stops, starts + limit)


def cut(rows: Ragged, limits: Sequence[int | None], last: bool) -> Ragged:
    """Keeps the first or last items of each list, by a limit per axis."""
    for level, limit in enumerate(limits):
        if limit is None:
            continue
        rows = with_levels(rows, level + 1)
        if kept := window(rows.offsets[level], limit, last):
            rows = _keep(rows, level, *kept)
        if level < len(rows.widths) and rows.widths[level] > limit:
            rows = replace(rows, widths=(*rows.widths[:level], limit, *rows.widths[level + 1 :]))
    return rows


def slice_bounds(lengths: Array, part: slice) -> tuple[Array, Array]:
    """Where a slice starts in rows of these lengths, and how many items it takes."""
    step = part.step or 1
    low, high = (0, lengths) if step > 0 else (-1, lengths - 1)

    def place(given: int | None, otherwise: int | Array) -> Array:
        if given is None:
            return np.asarray(otherwise + np.zeros_like(lengths))
        return np.asarray(
            np.maximum(lengths + given, low) if given < 0 else np.minimum(given, high)
        )

    starts = place(part.start, low if step > 0 else high)
    stops = place(part.stop, high if step > 0 else low)
    return starts, np.maximum(-((starts - stops) // step), 0)


def sliced(rows: Ragged, part: slice) -> Ragged:
    """A slice of each row, as Python takes it."""
    starts, counts = slice_bounds(rows.lengths(), part)
    starts = starts + rows.offsets[0][:-1]
    if part.step in (None, 1):
        result = _keep(rows, 0, starts, starts + counts)
    else:
        offsets = offsets_of(counts)
        places = np.repeat(starts - offsets[:-1] * part.step, counts)
        result = nested(take(items_of(rows), places + np.arange(len(places)) * part.step), offsets)
    result.widths = rows.widths and (len(range(rows.widths[0])[part]), *rows.widths[1:])
    return result


def as_scalars(rows: Ragged) -> Ragged:
    """Lists of one number as that number. An empty one gives a missing number."""
    present = rows.lengths() > 0
    if present.all():
        return Ragged(rows.values, flags=rows.flags, fresh=rows.fresh)
    values, flags = np.zeros(len(rows), rows.values.dtype), None
    values[present] = rows.values
    if rows.flags is not None:
        flags = np.zeros(len(rows), rows.flags.dtype)
        flags[present] = rows.flags
    values, flags = mark_missing(values, flags, ~present)
    return Ragged(values, flags=flags, fresh=True)


def _keep(rows: Ragged, level: int, starts: Array, stops: Array) -> Ragged:
    """Makes the lists of `level` anew, from these stretches of the items below."""
    places = offsets_of(stops - starts)
    offsets = [*rows.offsets[:level], places]
    for inner in rows.offsets[level + 1 :]:
        offsets.append(offsets_of(gather(inner[1:] - inner[:-1], starts, places)))
        starts, places = inner[starts], offsets[-1][places]
    flags = None if rows.flags is None else gather(rows.flags, starts, places)
    values = gather(rows.values, starts, places)
    return Ragged(values, tuple(offsets), flags, rows.ranks, fresh=True, widths=rows.widths)


def gather(values: Array, starts: Array, offsets: Array) -> Array:
    """Stretches of the values that begin at `starts`, laid out by `offsets`."""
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
    parts = [with_rank(part, rank) for part in parts]
    levels = max(len(part.offsets) for part in parts)
    while len({with_levels(part, levels).values.shape[1:] for part in parts}) > 1:
        levels += 1
    parts = [with_levels(part, levels) for part in parts]
    offsets = tuple(
        offsets_of(np.concatenate([each[1:] - each[:-1] for each in level]))
        for level in zip(*(part.offsets for part in parts), strict=True)
    )
    rows = Ragged(np.concatenate([part.values for part in parts]), offsets, fresh=True)
    rows.widths = tuple(map(max, zip_longest(*(part.widths for part in parts), fillvalue=0)))
    if any(part.flags is not None for part in parts):
        rows.flags = np.concatenate(
            [np.zeros(p.values.shape, np.uint8) if p.flags is None else p.flags for p in parts]
        )
    if any(part.ranks is not None for part in parts):
        rows.ranks = np.concatenate(list(map(_ranks, parts)))
    return rows


def replace_rows(rows: Ragged, places: Sequence[int], others: Ragged) -> Ragged:
    """`places` ascend."""
    if len(places) == len(rows):
        return others
    order = np.arange(len(rows))
    order[places] = np.arange(len(others)) + len(rows)
    return take(concat([rows, others]), order)
