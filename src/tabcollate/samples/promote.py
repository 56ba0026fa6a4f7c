"""Finds the one dtype that holds a field of all samples."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import torch

from tabcollate.errors import CollateError
from tabcollate.kernels.contract import MAX_DEPTH
from tabcollate.read.python import Kind, as_builtin, kind_of

_PYTHON_DTYPES = {bool: np.dtype(bool), int: np.dtype(np.int64), float: np.dtype(np.float64)}


def dtypes_in(items: list[Any], depth: int) -> set[Any]:
    """Of NumPy and of torch. Python's numbers count as `default_collate` counts them."""
    found: set[Any] = set()
    types = set(map(type, items))
    for cls in types:
        kind = kind_of(cls)
        alike: list[Any] = (
            items if len(types) == 1 else [item for item in items if type(item) is cls]
        )
        if kind in (Kind.ARRAY, Kind.TENSOR) or issubclass(cls, np.generic):
            found |= {item.dtype for item in alike}
        elif kind in (Kind.LIST, Kind.FOREIGN) and depth < MAX_DEPTH:
            distinct = {id(item): item for item in alike}.values()
            inner = (
                chain.from_iterable(distinct) if kind is Kind.LIST else map(as_builtin, distinct)
            )
            found |= dtypes_in(list(inner), depth + 1)
        elif kind is Kind.TIME or kind is Kind.INTEGER:
            found.add(_PYTHON_DTYPES[bool if cls is bool else int])
        elif kind in (Kind.FLOAT, Kind.EXACT):
            found.add(_PYTHON_DTYPES[float])
    if len(found) > 1:  # np.array([]) is float64, and must not make ids floats
        filled = [item for item in items if 0 not in getattr(item, "shape", ())]
        if 0 < len(filled) < len(items):
            return dtypes_in(filled, depth)
    return found


def promote(dtypes: Iterable[Any]) -> torch.dtype:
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
