"""Picking and reordering rows and sequence steps."""

from __future__ import annotations

import operator

import numpy as np
import torch
from torch import Tensor

from tabcollate.core.containers import ARRAYS
from tabcollate.core.paths import Path, column_of
from tabcollate.errors import CollateError, CollateIndexError, CollateRuntimeError, CollateTypeError
from tabcollate.nested import _jagged
from tabcollate.nested._axes import Rows, list_like, map_seqs
from tabcollate.nested._types import Column, Index, Shaped, Tree


def select_along_batch(data: Tree, index: int | Index) -> Tree:
    """Take the row of `data` at `index`, dropping the batch axis.

    A list of indices or a bool mask takes several rows, and keeps the axis.

    Examples:
        >>> batch = {"x": torch.tensor([7, 8, 9]), "name": ["a", "b", "c"]}
        >>> nested.select_along_batch(batch, -1)
        {'x': tensor(9), 'name': 'c'}
    """
    rows = Rows(data)
    if isinstance(index, int | np.integer):
        return rows.map(operator.itemgetter(int(index)))
    if rows.count is None:
        return rows.map(lambda leaf: leaf)
    # Let torch say what a mask, a negative index or a list of indices means.
    index = _as_index(index)
    try:
        places = torch.arange(rows.count, device=index.device)[index]
    except IndexError as error:
        raise CollateIndexError(str(error)) from error
    if places.ndim == 0:
        return select_along_batch(data, int(places))
    if places.ndim == 1:
        return _take_rows(rows, places)
    return rows.map(lambda leaf: _pick(leaf, places))


def select_along_seq(data: Tree, index: int | Index) -> Tree:
    """Take the step at `index` of each sequence in `data`, dropping the sequence axis.

    A list of indices or a bool mask takes several steps, and keeps the axis.

    Examples:
        >>> nested.select_along_seq({"x": torch.tensor([[1, 4], [3, 2]])}, -1)
        {'x': tensor([4, 2])}
    """

    def select(leaf: Shaped, _: Path) -> object:
        _jagged.refuse(leaf)
        if isinstance(index, Tensor) and not isinstance(leaf, Tensor):
            return leaf[:, index.numpy(force=True)]
        return leaf[:, index]

    return map_seqs(data, select)


def slice_along_batch(data: Tree, start: int = 0, stop: int | None = None, step: int = 1) -> Tree:
    """Take the rows of `data` from `start` up to `stop`, by `step`. Each may be negative.

    Examples:
        >>> batch = {"x": torch.tensor([7, 8, 9]), "name": ["a", "b", "c"]}
        >>> nested.slice_along_batch(batch, stop=2)
        {'x': tensor([7, 8]), 'name': ['a', 'b']}
    """
    part, rows = _as_slice(start, stop, step), Rows(data)

    def cut(leaf: Column) -> Column:
        if isinstance(leaf, Tensor) and (part.step < 0 or leaf.is_nested):
            return _take(leaf, _places(leaf.shape[0], part))
        return slice_rows(leaf, part)

    return rows.map(cut, operator.itemgetter(part) if part.step > 0 else None)


def slice_along_seq(data: Tree, start: int = 0, stop: int | None = None, step: int = 1) -> Tree:
    """Slice each sequence in `data` from `start` up to `stop`, by `step`. Each may be negative.

    Examples:
        >>> nested.slice_along_seq({"x": torch.tensor([[7, 8, 9]])}, start=-2)
        {'x': tensor([[8, 9]])}
    """
    part = _as_slice(start, stop, step)

    def cut(leaf: Shaped, _: Path) -> Shaped:
        if isinstance(leaf, Tensor):
            if leaf.is_nested:
                return _jagged.slice_each(leaf, part)
            if part.step < 0:
                return _take_along(leaf, 1, _places(leaf.shape[1], part))
        return leaf[:, part]

    return map_seqs(data, cut)


def index_select_along_batch(data: Tree, index: Index) -> Tree:
    """Take the rows of `data` at `index`, in its order.

    Examples:
        >>> batch = {"x": torch.tensor([7, 8, 9]), "name": ["a", "b", "c"]}
        >>> nested.index_select_along_batch(batch, [2, 0])
        {'x': tensor([9, 7]), 'name': ['c', 'a']}
    """
    return _take_rows(Rows(data), _as_index(index))


def index_select_along_seq(data: Tree, index: Index) -> Tree:
    """Take the steps of `data` at `index`: `(K,)` for all rows, or `(N, K)` with a line for each.

    Examples:
        >>> batch = {"x": torch.tensor([[1, 4], [3, 2]])}
        >>> nested.index_select_along_seq(batch, [[1], [0]])["x"].tolist()
        [[4], [3]]
    """
    places = _as_index(index)
    if places.ndim < 2:
        return map_seqs(data, lambda leaf, _: _take_along(leaf, 1, places))
    if places.ndim > 2 or places.dtype not in (torch.int64, torch.int32):
        raise CollateIndexError(
            f"index must be int32 or int64, of shape (K,) or (N, K), but is {places.dtype} "
            f"of shape {tuple(places.shape)}."
        )

    def take_each(leaf: Shaped, _: Path) -> object:
        _jagged.refuse(leaf)
        count = leaf.shape[0]
        if places.shape[0] not in (count, 1):
            raise CollateIndexError(
                f"has {count} rows but index has {places.shape[0]}. "
                "Give one index row per sample, or a 1-D index for all."
            )
        if not isinstance(leaf, Tensor):
            return leaf[np.arange(count)[:, None], places.numpy(force=True)]
        device = leaf.device
        return leaf[torch.arange(count, device=device).unsqueeze(1), places.to(device)]

    return map_seqs(data, take_each)


def permute_along_batch(data: Tree, permutation: Index) -> Tree:
    """Put the rows of `data` in the order `permutation`, which lists each row's index.

    Examples:
        >>> batch = {"x": torch.tensor([7, 8, 9]), "name": ["a", "b", "c"]}
        >>> nested.permute_along_batch(batch, [2, 0, 1])
        {'x': tensor([9, 7, 8]), 'name': ['c', 'a', 'b']}
    """
    order, rows = _as_index(permutation), Rows(data)
    if rows.count is not None and order.shape != (rows.count,):
        raise _wrong_permutation(order, rows.shape, 0, rows.path)
    return _take_rows(rows, order)


def permute_along_seq(data: Tree, permutation: Index) -> Tree:
    """Put the steps of each sequence in `data` in the order `permutation`.

    Examples:
        >>> nested.permute_along_seq({"x": torch.tensor([[7, 8, 9]])}, [2, 0, 1])
        {'x': tensor([[9, 7, 8]])}
    """
    order = _as_index(permutation)
    return map_seqs(data, lambda leaf, path: _permute_seq(leaf, order, path))


def shuffle_along_batch(data: Tree, generator: torch.Generator | None = None) -> Tree:
    """Put the rows of `data` in one random order, the same for every leaf.

    The order is drawn from `generator`, or else from torch's global one.

    Examples:
        >>> batch = nested.shuffle_along_batch({"x": torch.arange(3), "y": [0, 1, 2]})
        >>> batch["x"].tolist() == batch["y"]
        True
    """
    rows = Rows(data)
    order = _random_order(rows.count or 0, generator)
    return _take_rows(rows, order)


def shuffle_along_seq(data: Tree, generator: torch.Generator | None = None) -> Tree:
    """Put the steps of `data` in one random order, the same for every row and leaf.

    The order is drawn from `generator`, or else from torch's global one.

    Examples:
        >>> x = nested.shuffle_along_seq({"x": torch.tensor([[7, 8, 9], [7, 8, 9]])})["x"]
        >>> x[0].tolist() == x[1].tolist()
        True
    """
    order = None

    def shuffle(leaf: Shaped, path: Path) -> Shaped:
        nonlocal order
        if order is None:
            _jagged.refuse(leaf)
            order = _random_order(leaf.shape[1], generator)
        return _permute_seq(leaf, order, path)

    return map_seqs(data, shuffle)


def slice_rows(leaf: Column, part: slice) -> Column:
    """Slice a dense tensor, an array or any kind of list."""
    if isinstance(leaf, Tensor | np.ndarray) or type(leaf) in (list, tuple):
        return leaf[part]
    return list_like(leaf, list(leaf)[part])


def _as_slice(start: int | None, stop: int | None, step: int | None) -> slice:
    step = 1 if step is None else operator.index(step)
    if step == 0:
        raise CollateError("step must not be 0.")
    return slice(start, stop, step)


def _as_index(index: Index) -> Tensor:
    if isinstance(index, Tensor):
        return index
    array = np.array(index, order="C")
    if array.dtype.kind in "iu" or array.size == 0:
        array = array.astype(np.int64, copy=False)
    elif array.dtype.kind != "b":
        raise CollateTypeError(f"indices must be integers, but found {array.dtype}.")
    return torch.from_numpy(array)


def _places(length: int, part: slice) -> Tensor:
    kept = range(length)[part]
    return torch.arange(len(kept)) * kept.step + kept.start


def _take_rows(rows: Rows, index: Tensor) -> Tree:
    def take(leaf: Column) -> Column:
        return _take(leaf, index)

    def dense(tensor: Tensor) -> Tensor:
        return tensor.index_select(0, index if tensor.is_cpu else index.to(tensor.device))

    return rows.map(take, dense if index.is_cpu else None)


def _take(leaf: Column, index: Tensor) -> Column:
    """The rows at `index`."""
    if isinstance(leaf, Tensor) and leaf.is_nested:
        return _jagged.take(leaf, index)
    if isinstance(leaf, ARRAYS):
        return _take_along(leaf, 0, index)
    return list_like(leaf, [leaf[place] for place in _checked(index, len(leaf)).tolist()])


def _take_along(leaf: Shaped, axis: int, index: Tensor) -> Shaped:
    if isinstance(leaf, np.ndarray):
        return leaf.take(_checked(index, leaf.shape[axis]).numpy(), axis)
    _jagged.refuse(leaf)
    return leaf.index_select(axis, index if leaf.is_cpu and index.is_cpu else index.to(leaf.device))


def _checked(index: Tensor, length: int) -> Tensor:
    """Going through torch holds arrays and lists to the same rules as tensors."""
    return torch.arange(length).index_select(0, index.cpu())


def _pick(leaf: Column, places: Tensor) -> Column:
    """Rows by an index of two or more axes."""
    _jagged.refuse(leaf)
    if isinstance(leaf, Tensor):
        return leaf[places.to(leaf.device)]
    if isinstance(leaf, np.ndarray):
        return leaf.take(places.numpy(force=True), 0)
    return _take(leaf, places) if places.ndim == 1 else [_pick(leaf, row) for row in places]


def _random_order(length: int, generator: torch.Generator | None) -> Tensor:
    device = None if generator is None else generator.device
    return torch.randperm(length, generator=generator, device=device)


def _permute_seq(leaf: Shaped, order: Tensor, path: Path) -> Shaped:
    _jagged.refuse(leaf)
    if order.shape != (leaf.shape[1],):
        raise _wrong_permutation(order, leaf.shape, 1, path)
    return _take_along(leaf, 1, order)


def _wrong_permutation(
    order: Tensor, shape: tuple[int, ...], axis: int, path: Path
) -> CollateRuntimeError:
    return CollateRuntimeError(
        f"permutation shape ({order.shape}) is not compatible with tensor shape ({shape}). "
        f"It needs {shape[axis]} entries, one for each place along axis {axis}.",
        column=column_of(path),
    )
