"""Which leaves have rows or a sequence, and walks that visit only those."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeGuard

import numpy as np
from torch import Tensor

from tabcollate.core.containers import ARRAYS, is_list, members
from tabcollate.core.paths import Path, column_of
from tabcollate.core.tree import (
    MAX_DEPTH,
    Visit,
    check_depth,
    leaves,
    map_tensors,
    only_atoms,
    walk,
)
from tabcollate.errors import CollateIndexError, CollateRuntimeError
from tabcollate.nested import _chained
from tabcollate.nested._types import Column, Shaped, Tree

_NEITHER, _NUMPY, _TORCH = range(3)


def has_rows(leaf: object) -> TypeGuard[Shaped]:
    """Whether this is a tensor or array with at least one axis."""
    return isinstance(leaf, ARRAYS) and leaf.ndim > 0


def has_seq(leaf: object) -> TypeGuard[Shaped]:
    """Whether a sequence operation applies. A 1-D tensor may be chained rows, so is refused."""
    if not isinstance(leaf, Tensor):
        return isinstance(leaf, np.ndarray) and leaf.ndim > 1
    ndim = leaf.ndim
    if ndim == 1:
        raise CollateIndexError(
            f"a tensor of shape {tuple(leaf.shape)} has no sequence axis. "
            "Pass only the keys that have one."
        )
    return ndim > 1


def _contents(node: Tree, depth: int = 0) -> int:
    """Whether it holds a tensor with rows, or else such an array, or neither."""
    if has_rows(node):
        return _TORCH if isinstance(node, Tensor) else _NUMPY
    if is_list(node):
        values = node
    elif (inside := members(node)) is not None:
        values = inside.values()
    else:
        return _NEITHER
    found = _NEITHER
    if not only_atoms(values):
        check_depth(depth)
        for value in values:
            found = max(found, _contents(value, depth + 1))
            if found == _TORCH:
                break
    return found


def is_leaf_list(values: Sequence[object], batch: Tree) -> bool:
    """Whether a list has no tensors in it. In a batch with no tensors, arrays stand for them."""
    found = _contents(values)
    return found == _NEITHER or (found == _NUMPY and _contents(batch) == _TORCH)


def list_like(model: Any, values: list[object]) -> Sequence[object]:
    """The values as a list, tuple or deque of the model's class."""
    made: Sequence[object] = type(model)(values)
    return made


def row_counts(batch: Tree) -> set[int]:
    """The lengths of a batch's tensors and arrays or, if it has none, of its lists."""
    found = [leaf for leaf, _ in leaves(batch, lambda values: is_leaf_list(values, batch))]
    counts = {leaf.shape[0] for leaf in found if has_rows(leaf)}
    return counts or {len(leaf) for leaf in found if is_list(leaf)}


class Rows:
    """The one row count of a batch, set by its first tensor or array, or else by its lists."""

    __slots__ = ("_batch", "count", "path", "shape")

    def __init__(self, batch: Tree) -> None:
        _chained.refuse(batch)
        self._batch = batch
        self.path: Path = ()
        self.count: int | None = None
        self.shape: tuple[int, ...] = ()
        first = batch
        while type(first) is dict and first and len(self.path) < MAX_DEPTH:
            key = next(iter(first))
            first, self.path = first[key], (*self.path, key)
        if type(first) is Tensor and (shape := first.shape):  # the usual case, with no search
            self.shape, self.count = shape, shape[0]
            return
        lists = []
        for leaf, path in leaves(batch, lambda values: is_leaf_list(values, batch)):
            if has_rows(leaf):
                self.shape, self.path = leaf.shape, path
                self.count = self.shape[0]
                return
            if is_list(leaf):
                lists.append((len(leaf), path))
        if lists:
            self.count, self.path = lists[0]
            self.shape = (self.count,)
            for count, path in lists:
                if count != self.count:
                    raise self._mismatch(count, path)

    def is_column(self, values: Sequence[object]) -> bool:
        """Whether a list holds one value per row."""
        return len(values) == self.count and is_leaf_list(values, self._batch)

    def follows(self, leaf: object, path: Path) -> bool:
        """Whether a leaf moves with the rows. One with another row count is refused."""
        if not isinstance(leaf, ARRAYS):
            return is_list(leaf)
        shape = leaf.shape
        if shape and shape[0] != self.count:
            raise self._mismatch(shape[0], path)
        return bool(shape)

    def map(
        self, function: Callable[[Column], object], dense: Callable[[Tensor], object] | None = None
    ) -> Tree:
        """Apply `function` to each tensor, array and list that has the rows.

        `dense` is a quicker form of it for plain tensors.
        """
        count, direct = self.count, dense or function

        def visit(leaf: Any, path: Path) -> object:
            return function(leaf) if self.follows(leaf, path) else leaf

        def quick(tensor: Tensor) -> object:
            shape = tensor.shape
            return direct(tensor) if shape and shape[0] == count else visit(tensor, ())

        return walk(self._batch, visit, self.is_column, (), quick)

    def _mismatch(self, count: int, path: Path) -> CollateRuntimeError:
        return CollateRuntimeError(
            f"has {count} rows but {column_of(self.path)!r} has {self.count}, so their rows "
            "can't be kept together. Leave one out or, for chained values, collate with Pad or "
            "Jagged.",
            column=column_of(path),
        )


def map_seqs(batch: Tree, visit: Visit) -> Tree:
    """Apply `visit(leaf, path)` to each tensor and array that has a sequence axis."""
    return walk(
        batch,
        lambda leaf, path: visit(leaf, path) if has_seq(leaf) else leaf,
        lambda values: is_leaf_list(values, batch),
    )


def map_seq_tensors(batch: Tree, function: Callable[[Tensor], object]) -> Tree:
    """Apply `function` to each tensor that has a sequence axis. Arrays pass through."""
    return map_tensors(
        batch, lambda tensor: function(tensor) if tensor.ndim > 1 or has_seq(tensor) else tensor
    )
