"""Finds the one dtype that holds a field of all samples."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import torch

from tabcollate.core.dtypes import DEFAULT_COLLATE_NUMPY_DTYPE
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import MAX_DEPTH
from tabcollate.sources.kinds import Kind, as_builtin, kind_of

AnyDType: TypeAlias = "np.dtype[Any] | torch.dtype"
_PYTHON_DTYPES = {bool: np.dtype(bool), int: np.dtype(np.int64), float: np.dtype(np.float64)}
_OBJECT = np.dtype(object)
_MEMBERS: dict[Kind, Callable[[Any], Iterable[Any]]] = {
    Kind.LIST: iter,
    Kind.MAPPING: lambda mapping: mapping.values(),
    Kind.FOREIGN: lambda item: [as_builtin(item)],
}


def dtypes_in(items: list[Any], depth: int = 0) -> set[AnyDType]:
    """Of NumPy and of torch. Python's numbers count as `default_collate` counts them."""
    found: set[AnyDType] = set()
    types = set(map(type, items))
    for cls in types:
        kind = kind_of(cls)
        alike: list[Any] = items
        if len(types) > 1:
            alike = [item for item in items if type(item) is cls]
        if kind is Kind.TEXT:
            found.add(DEFAULT_COLLATE_NUMPY_DTYPE)
        elif kind in (Kind.ARRAY, Kind.TENSOR) or issubclass(cls, np.generic):
            found |= {item.dtype for item in alike}
            if _OBJECT in found and depth < MAX_DEPTH:
                found.remove(_OBJECT)
                found |= dtypes_in([a.tolist() for a in alike if a.dtype == _OBJECT], depth + 1)
        elif kind in _MEMBERS and depth < MAX_DEPTH:
            distinct = {id(item): item for item in alike}.values()
            found |= dtypes_in(list(chain.from_iterable(map(_MEMBERS[kind], distinct))), depth + 1)
        elif kind is Kind.TIME or kind is Kind.INTEGER:
            found.add(_PYTHON_DTYPES[bool if cls is bool else int])
        elif kind in (Kind.FLOAT, Kind.EXACT):
            found.add(_PYTHON_DTYPES[float])
    if len(found) > 1:  # np.array([]) is float64, and must not make ids floats
        filled = [item for item in items if 0 not in getattr(item, "shape", ())]
        if 0 < len(filled) < len(items):
            return dtypes_in(filled, depth)
    return found


def promote(dtypes: Collection[AnyDType]) -> torch.dtype:
    """By NumPy's rules among arrays, and by torch's where there are tensors."""
    own = [each for each in dtypes if isinstance(each, torch.dtype)]
    others = [each for each in dtypes if not isinstance(each, torch.dtype)]
    numeric = [
        np.dtype(np.int64) if each.kind in "Mm" else each
        for each in others
        if each.kind in "biufcMm"
    ]
    if numeric:
        own.append(getattr(torch, np.result_type(*numeric).name, torch.float64))
    try:
        return functools.reduce(torch.promote_types, own) if own else torch.float32
    except RuntimeError as error:
        raise CollateError(
            f"the samples' dtypes {own} have no common one. Give the recipe a dtype."
        ) from error
