"""Opens lists of Python objects, a level at a time, so that NumPy does the work per value."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import chain
from typing import Any

import numpy as np
import torch

from tabcollate import kernels
from tabcollate.core.faults import too_deep
from tabcollate.core.ragged import offsets_of
from tabcollate.kernels.contract import MAX_DEPTH, Array
from tabcollate.sources import levels
from tabcollate.sources.column import Column, tensor_to_numpy
from tabcollate.sources.kinds import Kind, as_builtin, is_missing, kind_of
from tabcollate.sources.levels import SPARK_FIELDS, Level, Lists, Numbers, Objects, Records

_MANY_ITEMS = 1 << 20
_GAPS = frozenset([Kind.NONE, Kind.ABSENT])
_NARROW_FLOATS = (np.float16, np.float32)
_BOOLS = (bool, np.bool_)


def open_python(items: list[Any], depth: int, max_bytes: int) -> Level | Column:
    types = kernels.types_of(items)
    kinds = set(map(kind_of, types))
    if Kind.ABSENT in kinds or (Kind.FLOAT in kinds and len(kinds - _GAPS) > 1):
        # pandas marks a missing cell of any type with NaN.
        marks = {cls for cls in types if kind_of(cls) in (Kind.ABSENT, Kind.FLOAT)}
        items = [None if type(item) in marks and is_missing(item) else item for item in items]
        types = kernels.types_of(items)
        kinds = set(map(kind_of, types))
    has_gaps, kinds = Kind.NONE in kinds, kinds - _GAPS
    if kinds <= {Kind.FLOAT}:
        if narrow := types.intersection(_NARROW_FLOATS):  # as labels they have their own digits
            if len(types - {type(None)}) > 1:
                return _by_key(items, map(type, items))
            return Numbers(np.array(items, narrow.pop()), fresh=True)
        return Numbers(np.array(items, np.float64), fresh=True)
    if kinds == {Kind.TEXT}:
        if bytearray in types or memoryview in types:
            items = [bytes(i) if type(i) in (bytearray, memoryview) else i for i in items]
        return levels.Text(items)
    if kinds == {Kind.LIST}:
        return _open_lists(items, has_gaps, depth)
    bools = types.intersection(_BOOLS)
    if has_gaps or len(kinds) > 1 or 0 < len(bools) < len(types):  # True is not the label 1
        key_of = {cls: cls in bools or kind_of(cls).name for cls in types}
        return _by_key(items, map(key_of.__getitem__, map(type, items)))
    match kinds.pop():
        case Kind.INTEGER:
            with contextlib.suppress(OverflowError):
                return Numbers(np.array(items, bool if bools else np.int64), fresh=True)
        case Kind.ARRAY:
            return _open_arrays(items, types == {np.ndarray}, max_bytes)
        case Kind.TENSOR:
            return _open_tensors(items)
        case Kind.FOREIGN:
            return list(map(as_builtin, items))
        case Kind.MAPPING:
            return _open_mappings(items)
        case Kind.OTHER if isinstance(items[0], np.void) and items[0].dtype.names:
            return Records()
    return Objects(items)


def _by_key(items: list[Any], keys: Iterable[Hashable]) -> Level:
    """Each sort of item as a part of its own."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for row, key in enumerate(keys):
        groups[key].append(row)
    order = np.empty(len(items), np.int64)
    order[list(chain.from_iterable(groups.values()))] = np.arange(len(items))
    return levels.Parts([[items[row] for row in rows] for rows in groups.values()], order)


def _open_lists(items: list[Any], has_gaps: bool, depth: int) -> Level:
    nulls = np.array([item is None for item in items]) if has_gaps else None
    if has_gaps:
        items = [() if item is None else item for item in items]
    offsets = offsets_of(list(map(len, items)))
    if depth > 1 and offsets[-1] > _MANY_ITEMS:
        _refuse_endless(items, depth)
    return Lists(offsets, list(chain.from_iterable(items)), 0, nulls)


def _refuse_endless(lists: Iterable[Any], depth: int) -> None:
    """A list that holds itself twice would fill the memory before it got too deep."""
    for _ in range(depth, MAX_DEPTH):
        distinct = {id(each): each for each in lists}.values()
        lists = [cell for cell in chain.from_iterable(distinct) if type(cell) in (list, tuple)]
        if not lists:
            return
    raise too_deep(0)


def _open_arrays(items: list[Any], exact_class: bool, max_bytes: int) -> Level | Column:
    if exact_class and len({item.dtype for item in items}) == 1:
        with contextlib.suppress(ValueError):  # 0-D arrays, or inner axes that differ
            return _from_joined(np.concatenate(items), list(map(len, items)))
    if len({item.dtype for item in items if item.dtype.kind in "Mm"}) > 1:
        # As scalars, times get one unit, and a check that it holds them.
        return [list(item) if item.ndim else item[()] for item in items]
    # NumPy joins text without loss, but not numbers of different dtypes.
    keys = [(a.ndim, a.dtype.kind if a.dtype.kind in "US" else a.dtype) for a in items]
    if len(set(keys)) > 1:
        return _by_key(items, keys)
    if exact_class:
        joined = np.concatenate([item.ravel() for item in items])
    else:
        joined = np.ma.concatenate(  # type: ignore[no-untyped-call]
            [np.ma.array(np.asarray(a), mask=np.ma.getmask(a)).ravel() for a in items]
        )
    if items[0].ndim == 0:
        return joined
    shapes = np.array([item.shape for item in items], np.int64)
    return levels.shaped(_copied(joined), shapes, max_bytes, keep_widths=True)


def _from_joined(joined: Array, lengths: list[int]) -> Level | Column:
    items = _copied(joined)
    if isinstance(items, Numbers) and len(set(lengths)) == 1:
        return levels.regular(items, len(lengths), lengths[:1])
    return Lists(offsets_of(lengths), items)


def _copied(joined: Array) -> Numbers | Array:
    """Joining has copied the values already."""
    is_numbers = type(joined) is np.ndarray and joined.size and joined.dtype.kind in "fiub"
    return Numbers(joined, fresh=True) if is_numbers else joined


def _open_tensors(items: list[torch.Tensor]) -> Level | Column:
    if len({item.dtype for item in items}) == 1:
        with contextlib.suppress(RuntimeError):  # 0-D tensors, or inner axes that differ
            joined = tensor_to_numpy(torch.cat(items))
            return _from_joined(joined, [item.shape[0] for item in items])
    return list(map(tensor_to_numpy, items))


def _is_dense(vector: Any) -> bool:
    values = vector["values"]
    is_list = isinstance(values, list | np.ndarray) and all(
        isinstance(v, float) for v in values[:1]
    )
    return is_list and isinstance(vector["type"], int | np.integer) and vector["type"] == 1


def _open_mappings(items: list[Any]) -> Level:
    alike = all("type" in i and "values" in i and i.keys() <= SPARK_FIELDS for i in items)
    if not alike or not (
        any(i.keys() == SPARK_FIELDS for i in items) or all(map(_is_dense, items))
    ):
        return Records()
    return levels.SparkVectors({name: [item.get(name) for item in items] for name in SPARK_FIELDS})
