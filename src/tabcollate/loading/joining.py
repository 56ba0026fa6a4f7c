"""Makes one batch of many, and keeps every value as it is."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.engine.names import check_lengths
from tabcollate.errors import CollateError
from tabcollate.sources.buffers import chunks_of
from tabcollate.sources.column import ARROW, Column, SingleValue, as_column
from tabcollate.sources.containers import as_batch
from tabcollate.sources.export import to_list
from tabcollate.sources.levels import TEXT_WIDTHS
from tabcollate.sources.select import rows_in
from tabcollate.wrapped import Wrapped, unwrap


def join(batches: list[Any]) -> Any:
    """A column that a batch lacks is missing there."""
    if len(batches) == 1:
        return batches[0]
    if batches and all(isinstance(batch, pa.Table | pa.RecordBatch) for batch in batches):
        with contextlib.suppress(pa.ArrowException):  # a column's type changes
            return pa.concat_tables(map(pa.table, batches), promote_options="default")
    opened = list(map(as_batch, batches))
    for batch in opened:
        check_lengths(batch)
    named = [
        {name: each.value(i) for name, i in each.indices.items() if name not in each.stored_index}
        for each in opened
    ]
    return _join_columns(named, [rows_in(batch) or 0 for batch in batches])


def cells_of(column: Column) -> list[Any]:
    """A cell that has no Python value gives its bytes, or a placeholder."""
    if isinstance(column, SingleValue):
        return [column.value]
    try:
        return to_list(column)
    except (CollateError, ValueError):
        if isinstance(column, ARROW) and column.type.id in TEXT_WIDTHS:
            return [cell.as_buffer().to_pybytes() if cell.is_valid else None for cell in column]
        return [Ellipsis] * len(column)


def _join_columns(parts: list[Any], counts: list[int]) -> dict[Any, Any]:
    return {
        name: _join([part.get(name) for part in parts], counts)
        for name in dict.fromkeys(name for part in parts for name in part)
    }


def _join(values: list[Any], counts: list[int]) -> Any:
    unwrapped = [unwrap(value, None) for value in values]
    for _, recipe in unwrapped:
        if recipe is not None:
            return Wrapped(recipe, _join([value for value, _ in unwrapped], counts))
    given = [value for value in values if value is not None]
    if given and all(isinstance(value, Mapping) for value in given):
        return _join_columns([value or {} for value in values], counts)
    parts: list[Any] = [
        [None] * count if value is None else as_column(value)
        for value, count in zip(values, counts, strict=True)
    ]
    if any(isinstance(part, Mapping | SingleValue) for part in parts):
        raise CollateError("a column has no rows in some batches. Give it as a list in each.")
    first = parts[0]
    if all(isinstance(part, ARROW) and part.type == first.type for part in parts):
        return pa.chunked_array([c for part in parts for c in chunks_of(part)], first.type)
    if all(
        type(part) is np.ndarray and (part.dtype, part.shape[1:]) == (first.dtype, first.shape[1:])
        for part in parts
    ):
        return np.concatenate(parts)
    # A common type could round ids.
    return [cell for part in parts for cell in (part if type(part) is list else cells_of(part))]
