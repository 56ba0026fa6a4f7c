"""Opens one level of a column, whatever holds it, and takes parts of it unopened."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, get_args

import numpy as np

from tabcollate import kernels
from tabcollate.core.faults import too_deep
from tabcollate.core.reshape import gather
from tabcollate.kernels.contract import MAX_DEPTH, Array
from tabcollate.sources import buffers
from tabcollate.sources.arrow import open_arrow
from tabcollate.sources.column import ARROW, Column
from tabcollate.sources.kinds import CONTAINERS, kind_of
from tabcollate.sources.levels import LEAVES, Leaves, Level, Lists, Numbers, Parts, Records, Text
from tabcollate.sources.numpy import open_numpy
from tabcollate.sources.python import open_python

_ATTEMPTS = range(2 * MAX_DEPTH)
_LEVELS = frozenset(get_args(Level))


def open_level(items: Column | Level, depth: int, max_bytes: int) -> Level:
    """`depth` counts the lists around the items. A source may answer with another container."""
    for _ in _ATTEMPTS:
        if type(items) in _LEVELS:
            return items  # type: ignore[return-value]
        if isinstance(items, ARROW):
            items = open_arrow(items, max_bytes)
        elif isinstance(items, np.ndarray):
            items = open_numpy(items, max_bytes)
        elif isinstance(items, list):
            items = open_python(items, depth, max_bytes)
        else:
            return Records()  # a mapping of columns
    raise too_deep(0)  # a 0-D array that holds itself


def leaves_in(
    items: Column | Level, max_bytes: int, depth: int = 0
) -> Iterator[tuple[Leaves, int]]:
    """Each with the number of lists around it. The column must be one that can be read."""
    level = open_level(items, depth, max_bytes)
    if isinstance(level, Lists):
        yield from leaves_in(level.items, max_bytes, depth + 1)
    elif isinstance(level, Parts):
        for part in level.parts:
            yield from leaves_in(part, max_bytes, depth)
    elif isinstance(level, LEAVES):
        yield level, depth


def ends_in_a_record(cells: Any, last: bool) -> bool:
    """Whether the first or last item of the first cell is a dict, so that none need be opened."""
    for depth in range(MAX_DEPTH):
        is_list = type(cells) is list or (type(cells) is np.ndarray and cells.ndim == 1)
        if not is_list or not len(cells):
            break
        cells = cells[-1 if last and depth else 0]
    return type(cells) is dict and "values" not in cells  # which Spark's vectors have


def may_hold_lists(items: Column | Level) -> bool:
    """Whether only the items themselves, and no type, tell how deep they are."""
    if isinstance(items, np.ndarray) and items.dtype == object:
        items = items.tolist()
    return isinstance(items, list) and not CONTAINERS.isdisjoint(
        map(kind_of, kernels.types_of(items))
    )


def take_stretches(items: Column | Level, starts: Array, offsets: Array) -> Column | Level | None:
    """The stretches that begin at `starts`, laid out by `offsets`. None for an opened level."""
    if isinstance(items, ARROW) and items.type.id in buffers.NUMBER_DTYPES:
        items = open_arrow(items, 0)
    elif type(items) is np.ndarray and items.dtype.kind in "fiub":
        items = Numbers(items)
    if isinstance(items, Numbers):
        missing = None if items.missing is None else gather(items.missing, starts, offsets)
        return Numbers(gather(items.values, starts, offsets), missing, fresh=True)
    sizes = offsets[1:] - offsets[:-1]
    if isinstance(items, Text) and not items.flag and items.padded is None:
        return take_stretches(items.cells, starts, offsets)
    if isinstance(items, ARROW):
        return buffers.stretches(items, starts, sizes)
    if isinstance(items, list):
        return [items[place] for place in buffers.places_in(starts, sizes).tolist()]
    return items[buffers.places_in(starts, sizes)] if isinstance(items, np.ndarray) else None
