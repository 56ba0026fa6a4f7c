"""Reads Python objects, one level of lists at a time, so that NumPy does the work per value."""

from __future__ import annotations

import array
import contextlib
import functools
import numbers
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from enum import IntEnum, auto
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import torch

from tabcollate.dtypes import add_flag
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import FRACTION, MAX_DEPTH
from tabcollate.ragged import Ragged, interleave, offsets_of
from tabcollate.read.binary import read_binary
from tabcollate.read.column import TEXT, as_column, tensor_to_numpy
from tabcollate.read.faults import HasFields, not_a_number, too_deep
from tabcollate.read.labels import read_labels
from tabcollate.read.sparse import SPARK_FIELDS, read_vectors
from tabcollate.read.tensors import levels_of
from tabcollate.read.text import read_text
from tabcollate.read.times import TIME_TYPES, read_time_objects

if TYPE_CHECKING:
    from tabcollate.read.reader import Reader

_VAST = 10**400  # beyond every dtype, and still short enough for Python to print
_MANY_ITEMS = 1 << 20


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
_NUMBERS = frozenset([Kind.NONE, Kind.FLOAT, Kind.INTEGER])
_TEXTS = frozenset([Kind.NONE, Kind.TEXT])


def _kind_of(cls: type) -> Kind:
    if cls.__name__ in ("NAType", "NaTType"):
        return Kind.ABSENT
    for classes, kind in _KINDS:
        if issubclass(cls, classes):
            return kind
    return Kind.FOREIGN if hasattr(cls, "__array__") or hasattr(cls, "toArray") else Kind.OTHER


kind_of: Callable[[type], Kind] = functools.lru_cache(maxsize=1024)(_kind_of)


def cell_is_nested_subsequence(cell: Any) -> bool:
    """Whether a cell is a list, a tuple, or an array or tensor of one or more axes."""
    kind = kind_of(type(cell))
    if kind in (Kind.ARRAY, Kind.TENSOR, Kind.FOREIGN):
        return bool(getattr(cell, "ndim", not isinstance(cell, pa.Scalar)))
    return kind is Kind.LIST


def row_is_list_of_nested_cells(flat0: Iterable[Any]) -> bool:
    """Whether any cell of a row is itself a sequence."""
    return any(map(cell_is_nested_subsequence, flat0))


def read_python(items: list[Any], reader: Reader, depth: int) -> Ragged:
    types = set(map(type, items))
    kinds = set(map(kind_of, types))
    if len(kinds) == 1 and kinds <= CONTAINERS:
        return _READERS[kinds.pop()](items, reader, depth)
    if reader.codes is not None and kinds.isdisjoint(CONTAINERS):
        absent = {cls for cls in types if kind_of(cls) is Kind.ABSENT}
        return read_labels(
            [None if type(item) in absent else item for item in items], reader, depth
        )
    if kinds <= _NUMBERS and (ragged := _read_numbers(items, kinds, reader)) is not None:
        return ragged
    if kinds <= _TEXTS:
        if bytearray in types or memoryview in types:
            items = [
                bytes(item) if type(item) in (bytearray, memoryview) else item for item in items
            ]
        return (read_text if reader.frombuffer is None else read_binary)(items, reader, depth)
    if len(kinds) == 1:
        return _READERS[kinds.pop()](items, reader, depth)
    return _read_groups(items, map(kind_of, map(type, items)), reader, depth)


def _read_groups(items: list[Any], keys: Iterable[Hashable], reader: Reader, depth: int) -> Ragged:
    """Reads each sort of item on its own, and puts the rows back in order."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for row, key in enumerate(keys):
        groups[key].append(row)
    parts, errors = [], []
    for rows in groups.values():
        try:
            parts.append(reader.read_part([items[row] for row in rows], depth, rows.__getitem__))
        except CollateError as error:
            errors.append(error)
    if errors:
        raise min(errors, key=lambda error: -1 if error.row is None else error.row)
    return interleave(parts, list(groups.values()), len(items))


def _read_numbers(items: list[Any], kinds: set[Kind], reader: Reader) -> Ragged | None:
    """None if one NumPy array could change an integer."""
    try:
        values = np.array(items, np.int64 if kinds == {Kind.INTEGER} else np.float64)
    except OverflowError:
        return None
    if len(kinds) > 1 and Kind.INTEGER in kinds:
        with np.errstate(invalid="ignore"):
            if (np.abs(values) >= 2.0**reader.target.precision).any():
                return None
    return reader.numbers(values, fresh=True)


def _read_absent(items: list[Any], reader: Reader, depth: int) -> Ragged:
    return reader.read([None] * len(items), depth)


def _read_exact(items: list[Any], reader: Reader, depth: int) -> Ragged:
    """As text, which holds any integer, and which the parser judges for loss."""
    texts, cut = [], np.zeros(len(items), bool)
    for row, item in enumerate(items):
        if item.is_nan() if isinstance(item, Decimal) else item != item:
            texts.append("nan")
        elif isinstance(item, Decimal | np.longdouble) and abs(float(item)) == np.inf:
            sign = "-" if item < 0 else ""
            texts.append(sign + ("inf" if item in (np.inf, -np.inf) else "1e400"))
        else:
            item = item if isinstance(item, np.generic | Decimal) else max(min(item, _VAST), -_VAST)
            whole = int(item)
            cut[row] = whole != item and not reader.target.is_float
            rounds = reader.target.is_float and (whole != item or isinstance(item, np.floating))
            texts.append(repr(float(item)) if rounds and abs(whole) < 2**1023 else str(whole))
    return read_text(texts, reader.plain(), depth, add_flag(cut, FRACTION))


def _read_lists(items: list[Any], reader: Reader, depth: int) -> Ragged:
    offsets = offsets_of(list(map(len, items)))
    if depth > 1 and offsets[-1] > _MANY_ITEMS:
        _refuse_endless(items, depth)
    return reader.read_lists(list(chain.from_iterable(items)), depth, (offsets,))


def _refuse_endless(lists: Iterable[Any], depth: int) -> None:
    """A list that holds itself twice would fill the memory before it got too deep."""
    for _ in range(depth, MAX_DEPTH):
        distinct = {id(each): each for each in lists}.values()
        lists = [cell for cell in chain.from_iterable(distinct) if type(cell) in (list, tuple)]
        if not lists:
            return
    raise too_deep(0)


def _read_arrays(items: list[Any], reader: Reader, depth: int) -> Ragged:
    plain = set(map(type, items)) == {np.ndarray}
    if plain and len({item.dtype for item in items}) == 1:
        try:
            joined = np.concatenate(items)
        except ValueError:  # 0-D arrays, or inner axes that differ
            pass
        else:
            return _read_joined(joined, list(map(len, items)), reader, depth)
    if len({item.dtype for item in items if item.dtype.kind in "Mm"}) > 1:
        # As scalars, times get one unit, and a check that it holds them.
        return reader.read([list(item) if item.ndim else item[()] for item in items], depth)
    # NumPy joins text without loss, but not numbers of different dtypes.
    keys = [
        (item.ndim, item.dtype.kind if item.dtype.kind in "US" else item.dtype) for item in items
    ]
    if len(set(keys)) > 1:
        return _read_groups(items, keys, reader, depth)
    if plain:
        joined = np.concatenate([item.ravel() for item in items])
    else:
        joined = np.ma.concatenate(  # type: ignore[no-untyped-call]
            [np.ma.array(np.asarray(a), mask=np.ma.getmask(a)).ravel() for a in items]
        )
    if items[0].ndim == 0:
        return reader.read(joined, depth + (joined.dtype == object))
    shapes = np.array([item.shape for item in items], np.int64)
    ragged = reader.read_lists(joined, depth, levels_of(shapes, reader.max_bytes))
    ragged.widths = (*shapes.max(axis=0).tolist(), *ragged.widths[shapes.shape[1] :])
    return _fresh(ragged)


def _read_joined(joined: Any, lengths: list[int], reader: Reader, depth: int) -> Ragged:
    if joined.size and joined.dtype.kind in "fiub" and len(set(lengths)) == 1:
        return _fresh(reader.read(joined.reshape(len(lengths), -1, *joined.shape[1:]), depth))
    return _fresh(reader.read_lists(joined, depth, (offsets_of(lengths),)))


def _fresh(ragged: Ragged) -> Ragged:
    """Joining has copied the values already."""
    ragged.fresh = True
    return ragged


def _read_tensors(items: list[Any], reader: Reader, depth: int) -> Ragged:
    if len({item.dtype for item in items}) == 1:
        with contextlib.suppress(RuntimeError):  # 0-D tensors, or inner axes that differ
            joined = tensor_to_numpy(torch.cat(items))
            return _read_joined(joined, [item.shape[0] for item in items], reader, depth)
    return reader.read([tensor_to_numpy(item) for item in items], depth)


def _read_foreign(items: list[Any], reader: Reader, depth: int) -> Ragged:
    return reader.read(list(map(as_builtin, items)), depth)


def as_builtin(item: Any) -> Any:
    if isinstance(item, pa.Scalar):
        return item.as_py()
    if hasattr(item, "toArray"):  # pyspark's vectors
        return np.asarray(item.toArray())
    column = as_column(item)
    return column.to_pylist() if hasattr(column, "to_pylist") else getattr(column, "value", column)


def _read_mappings(items: list[Any], reader: Reader, depth: int) -> Ragged:
    if not all(
        "type" in item and "values" in item and item.keys() <= SPARK_FIELDS for item in items
    ):
        raise HasFields
    if not any(item.keys() == SPARK_FIELDS for item in items):
        raise HasFields
    return read_vectors(
        {name: [item.get(name) for item in items] for name in SPARK_FIELDS}, reader, depth
    )


def _refuse(items: list[Any], reader: Reader, depth: int) -> Ragged:
    if isinstance(items[0], np.void) and items[0].dtype.names:
        raise HasFields
    raise not_a_number(
        complex(items[0]) if isinstance(items[0], np.complexfloating) else items[0], 0
    )


_READERS: dict[Kind, Callable[[list[Any], Reader, int], Ragged]] = {
    Kind.ABSENT: _read_absent,
    Kind.INTEGER: _read_exact,  # beyond int64
    Kind.EXACT: _read_exact,
    Kind.TIME: read_time_objects,
    Kind.LIST: _read_lists,
    Kind.ARRAY: _read_arrays,
    Kind.TENSOR: _read_tensors,
    Kind.FOREIGN: _read_foreign,
    Kind.MAPPING: _read_mappings,
    Kind.OTHER: _refuse,
}
