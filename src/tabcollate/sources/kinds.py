"""Sorts Python objects into the kinds that are read alike."""

from __future__ import annotations

import array
import datetime
import functools
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from enum import IntEnum, auto
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from tabcollate.core.faults import refuse_columns
from tabcollate.kernels.contract import MAX_DEPTH
from tabcollate.sources.column import TEXT, as_column

TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


class Kind(IntEnum):  # which hashes faster than Enum
    NONE = auto()
    ABSENT = auto()  # pd.NA, NaT and NumPy's masked constant
    FLOAT = auto()
    INTEGER = auto()
    EXACT = auto()  # numbers that float64 and int64 may not hold
    TEXT = auto()
    TIME = auto()
    OTHER = auto()
    LIST = auto()
    ARRAY = auto()
    TENSOR = auto()
    FOREIGN = auto()  # another library's array or scalar
    MAPPING = auto()


_KINDS: tuple[tuple[Any, Kind], ...] = (
    (type(None), Kind.NONE),
    (type(np.ma.masked), Kind.ABSENT),
    (TIME_TYPES, Kind.TIME),
    ((np.uint64, np.ulonglong, np.longdouble, Decimal), Kind.EXACT),
    ((float, np.floating), Kind.FLOAT),
    ((int, np.integer, np.bool_), Kind.INTEGER),
    (numbers.Real, Kind.EXACT),
    (TEXT, Kind.TEXT),
    (np.ndarray, Kind.ARRAY),
    (torch.Tensor, Kind.TENSOR),
    (Mapping, Kind.MAPPING),
    ((Sequence, array.array), Kind.LIST),
    (np.generic, Kind.OTHER),
    (pa.Scalar, Kind.FOREIGN),
)
CONTAINERS = frozenset([Kind.LIST, Kind.ARRAY, Kind.TENSOR, Kind.FOREIGN, Kind.MAPPING])


def _kind_of(cls: type) -> Kind:
    if cls.__name__ in ("NAType", "NaTType"):
        return Kind.ABSENT
    for classes, kind in _KINDS:
        if issubclass(cls, classes):
            return kind
    return Kind.FOREIGN if hasattr(cls, "__array__") or hasattr(cls, "toArray") else Kind.OTHER


kind_of: Callable[[type], Kind] = functools.lru_cache(maxsize=1024)(_kind_of)


def is_missing(cell: object) -> bool:
    kind = kind_of(type(cell))
    return kind in (Kind.NONE, Kind.ABSENT) or (kind in (Kind.FLOAT, Kind.TIME) and cell != cell)


def cell_is_nested_subsequence(cell: Any) -> bool:
    """Whether a cell is a list, a tuple, or an array or tensor of one or more axes.

    Examples:
        >>> cell_is_nested_subsequence([1]), cell_is_nested_subsequence("[1]")
        (True, False)
    """
    kind = kind_of(type(cell))
    if kind in (Kind.ARRAY, Kind.TENSOR, Kind.FOREIGN):
        return bool(getattr(cell, "ndim", not isinstance(cell, pa.Scalar)))
    return kind is Kind.LIST


def as_builtin(item: Any) -> Any:
    """Another library's array or scalar as Python's or NumPy's."""
    if isinstance(item, pa.Scalar):
        return item.as_py()
    if hasattr(item, "toArray"):  # pyspark's vectors
        return np.asarray(item.toArray())
    if isinstance(item, pa.ChunkedArray):
        refuse_columns()
    column = as_column(item)
    return column.to_pylist() if hasattr(column, "to_pylist") else getattr(column, "value", column)


def scalars_in(cells: Iterable[Any], depth: int = 0) -> Iterator[Any]:
    """What the cells hold, at any depth. It ends, but may be vast: take only some."""
    for cell in cells:
        kind = kind_of(type(cell))
        if depth > MAX_DEPTH:
            yield cell
        elif kind is Kind.LIST:
            yield from scalars_in(cell, depth + 1)
        elif kind is Kind.ARRAY:
            yield from scalars_in(cell.flat, depth + 1)
        elif kind is Kind.TENSOR and not cell.is_meta and not cell.is_sparse:
            yield from map(torch.Tensor.item, map(cell.flatten().__getitem__, range(cell.numel())))
        elif kind is Kind.FOREIGN:
            yield from scalars_in([as_builtin(cell)], depth + 1)
        else:
            yield cell
