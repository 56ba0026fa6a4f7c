"""Joining several batches into one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, repeat
from operator import itemgetter
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tabcollate.core.containers import is_list, members
from tabcollate.core.marks import MARK, is_of_whole_batch
from tabcollate.core.paths import Path
from tabcollate.core.tree import Visit, leaves, only_atoms, walk_together
from tabcollate.errors import CollateError, CollateRuntimeError, CollateTypeError, quote
from tabcollate.nested import _chained, _jagged, _renumbering
from tabcollate.nested._axes import has_rows, has_seq, is_leaf_list, list_like, row_counts
from tabcollate.nested._padding import pad_to
from tabcollate.nested._promotion import in_one_dtype
from tabcollate.nested._types import Column, PerKey, Shaped, Tree

# That of the base class, since Tensor's own is written in Python and takes several times as long.
_row_count: Callable[[Tensor], int] = getattr(Tensor.__base__, "__len__", len)


def cat_along_batch(data: Iterable[Tree], *, pad_value: PerKey = None) -> Tree:
    """Join the rows of batches. The offsets and batch indices of chained values are renumbered.

    A batch index needs lengths or offsets beside it, since it does not show empty rows at the end.

    Args:
        data: The batches, which have one structure.
        pad_value: Pads the other axes on the right: one value, or one per key. Without it, their
            sizes must agree.

    Examples:
        >>> batches = [{"x": torch.tensor([[1, 2]])}, {"x": torch.tensor([[3]])}]
        >>> nested.cat_along_batch(batches, pad_value=-1)["x"].tolist()
        [[1, 2], [3, -1]]
    """
    batches = _as_list(data)
    joined = _join_flat(batches, 0)
    if joined is not None and not _chained.siblings_by_key(tuple(joined)):
        return joined
    chained = dict(_renumbering.renumbered(batches)) if len(batches) > 1 else {}
    if joined is not None and not chained:
        return joined
    counts: list[set[int]] = []
    results: list[_renumbering.Joined] = []

    def are_columns(lists: Sequence[Tree]) -> bool:
        if not _are_leaf_lists(lists, batches):
            return False
        if not counts:
            counts.extend(row_counts(each) | _renumbering.rows_by_offsets(each) for each in batches)
        return all(len(each) in rows for each, rows in zip(lists, counts, strict=True))

    def join(found: Sequence[Any], path: Path) -> Any:
        if not is_list(found[0]) and not any(map(has_rows, found)):
            return _shared(found)
        if chained.get(path) is None and any(map(is_of_whole_batch, found)):
            raise _chained.whole_batch(path)
        result = _cat_rows(chained.get(path) or found, pad_value, path)
        is_chained = any(hasattr(leaf, MARK) for leaf in found)
        is_chained = is_chained or (path in chained and chained[path] is None)
        results.append(_renumbering.Joined(result, tuple(map(len, found)), is_chained))
        return result

    joined = walk_together(batches, join, are_columns)
    _renumbering.mark(results)
    return joined


def cat_along_seq(data: Iterable[Tree]) -> Tree:
    """Join the sequences of the batches in `data`, which have the same rows.

    Examples:
        >>> nested.cat_along_seq([{"x": torch.tensor([[1, 2]])}, {"x": torch.tensor([[3]])}])
        {'x': tensor([[1, 2, 3]])}
    """
    batches = _as_list(data)
    if (joined := _join_flat(batches, 1)) is not None:
        return joined

    def join(found: Sequence[Any], _: Path) -> object:
        if not any(map(has_seq, found)):
            return _shared(found)
        return _combine(_library(found).concatenate, found, 1)

    return _join_tensors(batches, join)


def stack_along_batch(data: Iterable[Tree]) -> Tree:
    """Stack the batches in `data` on a new axis 0.

    Lists, and other leaves that differ, become a list with an entry per batch.

    Examples:
        >>> batches = [{"x": torch.tensor([1, 2])}, {"x": torch.tensor([3, 4])}]
        >>> nested.stack_along_batch(batches)["x"].tolist()
        [[1, 2], [3, 4]]
    """

    def join(found: Sequence[Any], _: Path) -> object:
        if any(isinstance(leaf, Tensor | np.ndarray) for leaf in found):
            return _combine(_library(found).stack, found, 0)
        if not is_list(found[0]) and all(_same(found[0], leaf) for leaf in found):
            return found[0]
        return list(found)

    return _join_tensors(_as_list(data), join, stacking=True)


def stack_along_seq(data: Iterable[Tree]) -> Tree:
    """Stack the batches in `data`, which have the same rows, on a new axis 1.

    Examples:
        >>> batches = [{"x": torch.tensor([1, 2])}, {"x": torch.tensor([3, 4])}]
        >>> nested.stack_along_seq(batches)["x"].tolist()
        [[1, 3], [2, 4]]
    """

    def join(found: Sequence[Any], _: Path) -> object:
        if not any(map(has_rows, found)):
            return _shared(found)
        return _combine(_library(found).stack, found, 1)

    return _join_tensors(_as_list(data), join)


def _cat_rows(found: Sequence[Any], pad_value: PerKey, path: Path) -> Column:
    if is_list(found[0]):
        return list_like(found[0], list(chain.from_iterable(found)))
    if any(map(_jagged.is_jagged, found)):
        return _jagged.cat(found)
    cat = _library(found).concatenate
    if pad_value is None:
        return _combine(cat, found, 0, " Pass pad_value= to pad them.")
    return _combine(cat, _pad_alike(in_one_dtype(found), pad_value, path), 0)


def _as_list(data: Iterable[Tree]) -> Sequence[Any]:
    if type(data) is not list and type(data) is not tuple:
        if isinstance(data, Mapping | Tensor | str) or not isinstance(data, Iterable):
            raise CollateTypeError(
                f"expected a sequence of batches but found a {type(data).__name__}. "
                "Put the batches in a list."
            )
        data = list(data)
    return data or [{}]


def _join_flat(batches: Sequence[Tree], axis: int) -> Tree:
    """The usual batches, dicts of dense tensors that fit, without the cost of the walk."""
    first = batches[0]
    if type(first) is not dict or not first:
        return None
    width, parts = len(first), []
    found: list[Tensor] = []
    values_of = itemgetter(*first)
    try:
        for batch in batches:
            if type(batch) is not dict or len(batch) != width:
                return None
            parts.append(values := values_of(batch) if width > 1 else (values_of(batch),))
            found += values
        dtypes = [leaf.dtype for leaf in found]
        if dtypes[width:] != dtypes[:-width]:
            return None
        columns = zip(*parts)  # noqa: B905  (a keyword makes zip slow)
        if axis:
            return dict(zip(first, map(torch.cat, columns, repeat(axis))))  # noqa: B905
        if _may_be_chained(found, width):
            return None
        return dict(zip(first, map(torch.cat, columns)))  # noqa: B905
    except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError):
        return None  # The walk handles it, or says which key is at fault.


def _may_be_chained(found: list[Tensor], width: int) -> bool:
    """`found` has the `width` tensors of each batch, one batch after another."""
    for leaf in found:
        if leaf.__dict__ and hasattr(leaf, MARK):
            return True
    # Counts that differ in the last batch alone still differ once joined, and need no mark.
    counts = list(map(_row_count, found[:-width]))
    if not counts or counts.count(counts[0]) == len(counts):
        return False
    return any(len(set(counts[i : i + width])) > 1 for i in range(0, len(counts), width))


def _join_tensors(batches: Sequence[Tree], join: Visit, *, stacking: bool = False) -> Tree:
    def whole(lists: Sequence[Tree]) -> bool:
        # 0-D tensors have no rows to keep together, but they do stack.
        if stacking and any(isinstance(leaf, Tensor) for leaf, _ in leaves(lists[0], only_atoms)):
            return False
        return _are_leaf_lists(lists, batches)

    return walk_together(batches, join, whole)


def _are_leaf_lists(lists: Sequence[Tree], batches: Sequence[Tree]) -> bool:
    pairs = zip(lists, batches, strict=True)
    return all(is_list(each) and is_leaf_list(each, batch) for each, batch in pairs)


def _library(found: Sequence[object]) -> ModuleType:
    """torch or NumPy, whichever all the leaves belong to."""
    if all(isinstance(leaf, Tensor) for leaf in found):
        return torch
    if all(isinstance(leaf, np.ndarray) for leaf in found):
        return np
    kinds = " and ".join(sorted({type(leaf).__name__ for leaf in found}))
    raise CollateTypeError(f"can't join {kinds}. Give this key one type in every batch.")


def _combine(
    join: Callable[..., Shaped], found: Sequence[Shaped], axis: int, advice: str = ""
) -> Shaped:
    for leaf in found:
        _jagged.refuse(leaf)
    found = in_one_dtype(found)
    try:
        return join(found, axis)
    except (RuntimeError, ValueError) as error:
        shapes = list(dict.fromkeys(tuple(leaf.shape) for leaf in found))
        kept = {
            shape if join.__name__ == "stack" else shape[:axis] + shape[axis + 1 :]
            for shape in shapes
        }
        if len(kept) == 1:
            raise
        if len(set(map(len, shapes))) > 1 or not advice:
            advice = " Make the shapes agree first."
        raise CollateRuntimeError(f"can't join the shapes {quote(shapes)}.{advice}") from error


def _pad_alike(found: Sequence[Shaped], values: PerKey, path: Path) -> Sequence[Shaped]:
    # A batch with no rows can't know its rank or width.
    found = [leaf for leaf in found if leaf.shape[:1] != (0,)] or found[:1]
    if len({leaf.ndim for leaf in found}) > 1:
        return found
    widths = tuple(map(max, zip(*(leaf.shape[1:] for leaf in found), strict=True)))
    return [
        leaf if leaf.shape[1:] == widths else pad_to(leaf, (len(leaf), *widths), values, path)
        for leaf in found
    ]


def _shared(found: Sequence[object]) -> object:
    """The value of a leaf that has no axis to join along."""
    for number, leaf in enumerate(found):
        if not _same(found[0], leaf):
            raise CollateError(
                f"is {quote(found[0])} in batch 0 but {quote(leaf)} in batch {number}, and has "
                "no axis to join along. Make it the same in every batch, or leave it out."
            )
    return found[0]


def _same(one: Any, other: Any) -> bool:
    """Equality that looks inside containers and takes NaN to equal NaN."""
    if one is other:
        return True
    these, those = members(one), members(other)
    if these is not None and those is not None:
        return these.keys() == those.keys() and all(_same(these[key], those[key]) for key in these)
    if getattr(one, "shape", ()) != getattr(other, "shape", ()):
        return False
    try:
        equal = (one == other) | ((one != one) & (other != other))
        return bool(equal.all() if hasattr(equal, "all") else equal)
    except (TypeError, ValueError):
        return False
