"""A column as Arrow. Arrow's own inference casts mixed cells quietly, so it gets no such thing."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from tabcollate.core.ragged import offsets_of
from tabcollate.kernels.contract import MAX_DEPTH, Array
from tabcollate.sources.column import ARROW, Column, SingleValue, as_column
from tabcollate.sources.export import to_list
from tabcollate.sources.kinds import (
    Kind,
    as_builtin,
    cell_is_nested_subsequence,
    is_missing,
    kind_of,
)

_LEAVES = (Kind.INTEGER, Kind.FLOAT, Kind.TEXT, Kind.TIME)
_INT32_MAX = 2**31 - 1
_EXACT_ANYWHERE = 2**24  # a larger integer must stay one, or its loss would go unreported


def to_arrow(column: Column) -> pa.Array | pa.ChunkedArray | None:
    """The column in Arrow, or None if that can't hold it as it is."""
    try:
        return _convert(column, 0)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        return None


def as_text(cells: list[Any], longest: int | None = None) -> pa.Array:
    """Any objects as text. Missing ones are null."""
    texts = (None if is_missing(cell) else str(cell)[:longest] for cell in cells)
    return pa.array([text and text.encode("utf-8", "replace") for text in texts], pa.string())


def list_array(offsets: Array, items: pa.Array, null: pa.Array | None = None) -> pa.Array:
    if offsets[-1] <= _INT32_MAX:
        return pa.ListArray.from_arrays(offsets.astype(np.int32), items, mask=null)
    return pa.LargeListArray.from_arrays(offsets, items, mask=null)


def _convert(column: Column, depth: int) -> pa.Array:
    if isinstance(column, ARROW):
        return column
    if depth > MAX_DEPTH or isinstance(column, SingleValue):
        raise TypeError
    if isinstance(column, np.ndarray) and column.dtype != object:
        return _from_numpy(column)
    return _from_objects(to_list(column), depth)


def _from_numpy(column: Array) -> pa.Array:
    flat = np.asarray(column).reshape(-1).astype(column.dtype.newbyteorder("="), copy=False)
    if flat.dtype.kind in "Mm" and np.datetime_data(flat.dtype)[1] != 1:
        raise TypeError
    mask = np.ma.getmaskarray(column).reshape(-1) if np.ma.is_masked(column) else None
    if flat.dtype.kind in "Mm":
        mask = np.isnat(flat) if mask is None else mask | np.isnat(flat)
    if flat.dtype.kind == "S" and any(len(cell) < flat.itemsize for cell in flat.tolist()):
        raise TypeError  # whether its trailing zeros count depends on the recipe
    array = pa.array(flat.tolist() if flat.dtype.kind in "US" else flat, mask=mask)
    for size in reversed(column.shape[1:]):
        if size == 0:
            raise TypeError
        array = pa.FixedSizeListArray.from_arrays(array, size)
    return array


def _from_objects(cells: list[Any], depth: int) -> pa.Array:
    types = set(map(type, cells)) - {type(None)}
    if types <= {float} or types in ({int}, {bool}, {str}, {bytes}):
        return pa.array(cells)
    cells = list(map(_simplest, cells))
    present = [cell for cell in cells if cell is not None]
    types = set(map(type, present))
    null = pa.array([cell is None for cell in cells]) if len(present) < len(cells) else None
    if present and all(map(cell_is_nested_subsequence, present)):
        offsets = offsets_of([0 if cell is None else len(cell) for cell in cells])
        joins = types == {np.ndarray} and len({(a.dtype, a.shape[1:]) for a in present}) == 1
        items = np.concatenate(present) if joins else list(chain.from_iterable(present))
        return list_array(offsets, _convert(items, depth + 1), null)
    if present and all(isinstance(cell, Mapping) for cell in present):
        names = list(dict.fromkeys(chain.from_iterable(present)))
        if not names or not all(isinstance(name, str) for name in names):
            raise TypeError
        fields = [
            _convert([cell.get(name) if cell else None for cell in cells], depth + 1)
            for name in names
        ]
        return pa.StructArray.from_arrays(fields, names, mask=null)
    if types == {int, float} and all(
        type(n) is float or abs(n) <= _EXACT_ANYWHERE for n in present
    ):
        return pa.array(cells, pa.float64())
    if len(types) > 1 or any(kind_of(cls) not in _LEAVES and cls is not Decimal for cls in types):
        raise TypeError
    if types & {np.datetime64, np.timedelta64}:
        if len({cell.dtype for cell in present}) > 1:
            raise TypeError
        return _from_numpy(np.array(cells, present[0].dtype))
    return pa.array(cells)


def _simplest(cell: Any) -> Any:
    """None for whatever is missing, and Python's numbers for NumPy's."""
    kind = kind_of(type(cell))
    if kind is Kind.FOREIGN:
        return _simplest(as_builtin(cell))
    if isinstance(cell, torch.Tensor):
        cell = as_column(cell)
        return _simplest(cell.value if isinstance(cell, SingleValue) else cell)
    if kind is Kind.ABSENT or (kind is Kind.FLOAT and cell != cell):
        return None
    if kind is Kind.ARRAY:
        cell = np.asarray(cell) if isinstance(cell, np.matrix) else cell
        return cell if cell.ndim or cell.dtype == object else _simplest(cell[()])
    if kind is Kind.TIME:
        return getattr(cell, "asm8", cell)  # Arrow would drop pandas' nanoseconds
    return cell.item() if isinstance(cell, np.generic) and kind is not Kind.OTHER else cell
