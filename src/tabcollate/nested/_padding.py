"""Making tensors longer."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tabcollate.core.containers import is_list
from tabcollate.core.paths import Path
from tabcollate.core.tree import ABSENT, option_at, walk
from tabcollate.errors import CollateKeyError, CollateRuntimeError, CollateTypeError, quote
from tabcollate.nested import _chained, _jagged
from tabcollate.nested._axes import has_rows, is_leaf_list, list_like, map_seqs, row_counts
from tabcollate.nested._types import PerKey, Shaped, Tree

_NUMBER_TYPES: dict[str, type] = {"b": bool, "i": int, "u": int, "f": float, "c": complex}


def pad_along_batch(data: Tree, pad_size: int, value: PerKey = 0.0) -> Tree:
    """Add `pad_size` rows of `value` (one, or one per key) at the end of `data`. Lists gain None.

    Examples:
        >>> nested.pad_along_batch({"x": torch.tensor([7]), "name": ["a"]}, 2, value=-1)
        {'x': tensor([ 7, -1, -1]), 'name': ['a', None, None]}
    """
    _check_count("pad_size", pad_size)
    _chained.refuse(data, adds_rows=True)
    counts = row_counts(data)

    def pad(leaf: Any, path: Path) -> Any:
        if is_list(leaf):
            return list_like(leaf, [*leaf, *[None] * pad_size])
        if _jagged.is_jagged(leaf):
            return _jagged.add_empty_rows(leaf, pad_size)
        return _extend(leaf, 0, pad_size, value, path) if has_rows(leaf) else leaf

    return walk(data, pad, lambda values: len(values) in counts and is_leaf_list(values, data))


def pad_along_seq(data: Tree, pad_size: int, value: PerKey = 0.0) -> Tree:
    """Add `pad_size` steps of `value` (one, or one per key) after each sequence in `data`.

    Examples:
        >>> nested.pad_along_seq({"x": torch.tensor([[7, 8]])}, 2)
        {'x': tensor([[7, 8, 0, 0]])}
    """
    _check_count("pad_size", pad_size)
    return map_seqs(data, lambda leaf, path: _extend(leaf, 1, pad_size, value, path))


def repeat_along_seq(data: Tree, repeats: int) -> Tree:
    """Tile each sequence in `data`, so that it occurs `repeats` times.

    Examples:
        >>> nested.repeat_along_seq({"x": torch.tensor([[7, 8]])}, 2)
        {'x': tensor([[7, 8, 7, 8]])}
    """
    _check_count("repeats", repeats)

    def repeat(leaf: Shaped, _: Path) -> Shaped:
        _jagged.refuse(leaf)
        times = (1, repeats) + (1,) * (leaf.ndim - 2)
        return leaf.repeat(times) if isinstance(leaf, Tensor) else np.tile(leaf, times)

    return map_seqs(data, repeat)


def pad_to(leaf: Shaped, shape: Sequence[int], values: PerKey, path: Path) -> Shaped:
    """A copy, padded at the end of each axis."""
    value, start = _value_for(leaf, values, path), tuple(map(slice, leaf.shape))
    if isinstance(leaf, Tensor):
        tensor = leaf.new_full(shape, value)
        tensor[start] = leaf
        return tensor
    is_text = leaf.dtype.kind in "SU"  # whose dtype must be wide enough for the value
    array = np.full(shape, value, np.result_type(leaf, np.array(value)) if is_text else leaf.dtype)
    array[start] = leaf
    return array


def _check_count(name: str, count: int) -> None:
    if count < 0:
        raise CollateRuntimeError(f"{name} must be 0 or more, but is {count}.")


def _extend(leaf: Shaped, axis: int, size: int, values: PerKey, path: Path) -> Shaped:
    _jagged.refuse(leaf)
    shape = list(leaf.shape)
    shape[axis] += size
    return pad_to(leaf, shape, values, path)


def _value_for(leaf: Shaped, values: PerKey, path: Path) -> Any:
    """The value to pad a leaf with, which its dtype must be able to hold."""
    value, own = option_at(values, path)
    if value is ABSENT:
        raise CollateKeyError("needs padding but has no pad value. Add one for this key.")
    if isinstance(value, Tensor | np.ndarray | np.number | np.bool_) and value.ndim == 0:
        value = value.item()
    kind = _kind(leaf)
    if kind not in _NUMBER_TYPES:
        if own and not isinstance(value, int | float):
            return value
        return {"O": None, "M": "NaT", "m": "NaT", "S": b""}.get(kind, "")
    if not isinstance(value, int | float | complex):
        raise CollateTypeError(f"the pad value must be a number, but is {quote(value)}.")
    if kind == "b" and not own:
        return value is True  # A number meant for the values must not mark padding as data.
    if not _can_hold(leaf, kind, value):
        raise CollateRuntimeError(
            f"{leaf.dtype} can't hold the pad value {quote(value)}. "
            "Give one value per key, in a dict."
        )
    return _NUMBER_TYPES[kind](value)


def _can_hold(leaf: Shaped, kind: str, value: complex) -> bool:
    if kind == "c" or not isinstance(value, int | float):
        return kind == "c"
    if kind == "b":
        return value in (0, 1)
    library: Any = torch if isinstance(leaf, Tensor) else np
    if kind == "f":
        is_special = isinstance(value, float) and not math.isfinite(value)
        return is_special or abs(value) <= float(library.finfo(leaf.dtype).max)
    limits = library.iinfo(leaf.dtype)
    return bool(value % 1 == 0 and limits.min <= value <= limits.max)


def _kind(leaf: Shaped) -> str:
    """NumPy's letter for the kind of dtype."""
    if not isinstance(leaf, Tensor):
        return str(leaf.dtype.kind)
    if leaf.dtype == torch.bool:
        return "b"
    return "f" if leaf.is_floating_point() else "c" if leaf.is_complex() else "i"
