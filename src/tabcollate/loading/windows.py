"""Cuts long rows into several."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.core.ragged import offsets_of
from tabcollate.engine.names import no_such_column
from tabcollate.errors import CollateError, CollateTypeError, check_count, in_column
from tabcollate.kernels.contract import Array
from tabcollate.loading.store import takeable_columns
from tabcollate.loading.taking import one_array
from tabcollate.recipes.base import as_names
from tabcollate.sources.buffers import LIST_TYPES, list_parts, places_in
from tabcollate.sources.export import to_list
from tabcollate.sources.table_rows import table_like
from tabcollate.sources.to_arrow import list_array, to_arrow

_LONGEST = 2**62


def windows(
    batch: Any, columns: str | Sequence[str], size: int, stride: int | None = None
) -> pa.Table:
    """An Arrow table in which each long row becomes several, with its other columns repeated.

    A row's last window is the first that reaches its end, and may be short. An empty or missing
    row stays one row.

    Lists that are written as text go through the collator's `parse` first.

    Args:
        batch: Any batch.
        columns: The lists to cut, which have the same length in each row.
        size: The most items in a window.
        stride: How far apart windows start. By default `size`, so that none overlap.

    Examples:
        >>> windows({"user": [7], "clicks": [[1, 2, 3, 4]]}, "clicks", 3, stride=2).to_pydict()
        {'user': [7, 7], 'clicks': [[1, 2, 3], [3, 4]]}
    """
    names = as_names([columns] if isinstance(columns, str) else columns, "windows")
    size = min(check_count("size", size), _LONGEST)
    stride = size if stride is None else min(check_count("stride", stride), _LONGEST)
    if not isinstance(table := takeable_columns(batch), pa.Table):
        raise CollateTypeError("Arrow can't hold this batch. Call the collator's parse() first.")
    lists = {}
    for name in names:
        if name not in table.column_names:
            raise no_such_column(name, table.column_names)
        with in_column(name):
            lists[name] = _as_lists(one_array(table[name]))
    lengths = _common_lengths(lists)
    until_the_end = _divided_up(lengths - size, stride) + 1
    starting_inside = _divided_up(lengths, stride)  # fewer, if windows leave gaps
    counts = np.minimum(until_the_end, starting_inside).clip(min=1)
    rows = np.repeat(np.arange(len(table)), counts)
    starts = places_in(np.zeros_like(counts), counts) * stride
    sizes = np.minimum(lengths[rows] - starts, size)
    made = {
        name: _cut(lists[name], rows, starts, sizes)
        if name in lists
        else one_array(column).take(rows)
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    return table_like(table.schema, made)


def _as_lists(array: pa.Array) -> pa.Array:
    if isinstance(array, pa.ExtensionArray):  # tensors, whose storage is flat
        array = to_arrow(
            [cell.tolist() if hasattr(cell, "tolist") else cell for cell in to_list(array)]
        )
    if array is not None and pa.types.is_null(array.type):
        return array.cast(pa.list_(pa.null()))
    if array is None or type(array.type) not in LIST_TYPES or pa.types.is_map(array.type):
        raise CollateTypeError(
            "it holds no lists to cut. If it holds their text, call the collator's parse() first."
        )
    return array


def _common_lengths(lists: dict[Any, pa.Array]) -> Array:
    """A row that is missing in one column is so in each of its windows."""
    each = {name: np.diff(list_parts(array)[0]) for name, array in lists.items()}
    lengths: Array = np.max(list(each.values()), axis=0).astype(np.int64)
    for name, own in each.items():
        if (differs := (own != lengths) & np.asarray(lists[name].is_valid())).any():
            row = int(differs.argmax())
            raise CollateError(
                f"it has {own[row]} items, but another of the columns has {lengths[row]}. "
                "Leave it out of columns, and it is repeated.",
                column=name,
                row=row,
            )
    return lengths


def _divided_up(numbers: Array, divisor: int) -> Array:
    return -(-numbers // divisor)


def _cut(lists: pa.Array, rows: Array, starts: Array, sizes: Array) -> pa.Array:
    bounds, items = list_parts(lists)
    null = lists.is_null().take(rows)
    sizes = np.where(np.asarray(null), 0, sizes)
    places = places_in(bounds[rows] + starts, sizes)
    return list_array(offsets_of(sizes), items.take(places), null if lists.null_count else None)
