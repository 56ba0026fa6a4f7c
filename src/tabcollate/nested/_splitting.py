"""Cutting one batch into several."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

from tabcollate.core.paths import Path, column_of, raise_at
from tabcollate.core.tree import leaves, walk_apart
from tabcollate.errors import CollateRuntimeError
from tabcollate.nested import _chained, _jagged
from tabcollate.nested._axes import Rows, has_seq, is_leaf_list
from tabcollate.nested._indexing import slice_rows
from tabcollate.nested._types import Column, Tree

# From the length of an axis to the sizes of its parts.
Plan = Callable[[int], list[int]]


def chunk_along_batch(data: Tree, chunks: int) -> tuple[Tree, ...]:
    """Cut the rows of `data` into at most `chunks` batches, sized as by `torch.chunk`.

    Examples:
        >>> nested.chunk_along_batch({"x": torch.tensor([7, 8, 9])}, 2)
        ({'x': tensor([7, 8])}, {'x': tensor([9])})
    """
    return _split(data, 0, lambda length: _chunk_sizes(length, chunks))


def chunk_along_seq(data: Tree, chunks: int) -> tuple[Tree, ...]:
    """Cut the sequences in `data` into at most `chunks` batches, sized as by `torch.chunk`.

    Examples:
        >>> nested.chunk_along_seq({"x": torch.tensor([[7, 8, 9]])}, 2)
        ({'x': tensor([[7, 8]])}, {'x': tensor([[9]])})
    """
    return _split(data, 1, lambda length: _chunk_sizes(length, chunks))


def split_along_batch(data: Tree, split_size_or_sections: int | Sequence[int]) -> tuple[Tree, ...]:
    """Cut the rows of `data` into batches.

    `split_size_or_sections` is one size, of which the last batch may fall short, or a size for each
    batch.

    Examples:
        >>> nested.split_along_batch({"x": torch.tensor([7, 8, 9])}, 2)
        ({'x': tensor([7, 8])}, {'x': tensor([9])})
    """
    return _split(data, 0, lambda length: _split_sizes(length, split_size_or_sections))


def split_along_seq(data: Tree, split_size_or_sections: int | Sequence[int]) -> tuple[Tree, ...]:
    """Cut the sequences in `data` into batches.

    `split_size_or_sections` is one length, of which the last batch may fall short, or a length for
    each batch.

    Examples:
        >>> nested.split_along_seq({"x": torch.tensor([[7, 8, 9]])}, [1, 2])
        ({'x': tensor([[7]])}, {'x': tensor([[8, 9]])})
    """
    return _split(data, 1, lambda length: _split_sizes(length, split_size_or_sections))


def _chunk_sizes(length: int, chunks: int) -> list[int]:
    if chunks <= 0:
        raise CollateRuntimeError(f"chunks must be at least 1, but is {chunks}.")
    return _split_sizes(length, -(-length // chunks)) if length else [0] * chunks


def _split_sizes(length: int, wanted: Any) -> list[int]:
    if type(wanted) is int or getattr(wanted, "ndim", None) == 0:
        size = operator.index(wanted)
        if size < 0 or (size == 0 and length):
            raise CollateRuntimeError(f"the split size must be at least 1, but is {size}.")
        if not length:
            return [0]
        full, rest = divmod(length, size)
        return [size] * full + [rest] if rest else [size] * full
    sizes = list(map(operator.index, wanted))
    if sum(sizes) != length or min(sizes, default=0) < 0:
        raise CollateRuntimeError(
            f"the sections must be 0 or more and add up to {length}, but are {sizes}."
        )
    return sizes


def _split(data: Tree, axis: int, plan: Plan) -> tuple[Tree, ...]:
    if type(data) is dict and (parts := _split_flat(data, axis, plan)):
        return parts
    return _split_seqs(data, plan) if axis else _split_rows(data, plan)


def _split_flat(data: dict[Hashable, Tree], axis: int, plan: Plan) -> tuple[Tree, ...] | None:
    """The usual batch, a dict of dense tensors of one length, without the cost of the walk."""
    for leaf in data.values():
        if type(leaf) is not Tensor:
            return None
    if not axis:
        _chained.refuse(data)
    try:
        (length,) = {leaf.shape[axis] for leaf in data.values()}
        sizes = plan(length)
        parts: list[dict[Hashable, Tensor]] = [{} for _ in sizes]
        for key, leaf in data.items():
            for part, piece in zip(parts, leaf.split_with_sizes(sizes, axis)):  # noqa: B905
                part[key] = piece
    except (IndexError, RuntimeError, ValueError):
        return None  # The walk handles it, or says which key is at fault.
    return tuple(parts)


def _split_rows(data: Tree, plan: Plan) -> tuple[Tree, ...]:
    rows = Rows(data)
    if rows.count is None:
        return ()
    sizes = plan(rows.count)

    def cut(leaf: Any, path: Path) -> Sequence[object]:
        return _cut(leaf, 0, sizes) if rows.follows(leaf, path) else [leaf] * len(sizes)

    return tuple(walk_apart(data, len(sizes), cut, rows.is_column))


def _split_seqs(data: Tree, plan: Plan) -> tuple[Tree, ...]:
    def whole(values: Sequence[object]) -> bool:
        return is_leaf_list(values, data)

    for leaf, first in leaves(data, whole):
        try:
            if has_seq(leaf):
                _jagged.refuse(leaf)
                count = len(plan(leaf.shape[1]))
                break
        except Exception as error:
            raise_at(error, first)
    else:
        return ()

    def cut(leaf: object, _: Path) -> Sequence[object]:
        if not has_seq(leaf):
            return [leaf] * count
        _jagged.refuse(leaf)
        sizes = plan(leaf.shape[1])
        if len(sizes) != count:
            raise CollateRuntimeError(
                f"gives {len(sizes)} parts but {column_of(first)!r} gives {count}. "
                "Pad them to one length, or leave one out."
            )
        return _cut(leaf, 1, sizes)

    return tuple(walk_apart(data, count, cut, whole))


def _cut(leaf: Any, axis: int, sizes: list[int]) -> Sequence[Column]:
    if isinstance(leaf, Tensor) and not leaf.is_nested:
        return leaf.split_with_sizes(sizes, axis)
    bounds = pairwise(accumulate(sizes, initial=0))
    if isinstance(leaf, Tensor):
        return [_jagged.take(leaf, torch.arange(start, stop)) for start, stop in bounds]
    if axis:
        return [leaf[:, start:stop] for start, stop in bounds]
    return [slice_rows(leaf, slice(start, stop)) for start, stop in bounds]
