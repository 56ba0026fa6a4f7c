"""Sorting and accumulating each tensor on its own."""

from __future__ import annotations

from typing import Any

from tabcollate.core.tree import map_tensors
from tabcollate.nested import _chained
from tabcollate.nested._axes import map_seq_tensors
from tabcollate.nested._types import Tree


def sort_along_batch(data: Tree, descending: bool = False, **kwargs: Any) -> Tree:
    """Sort each tensor in `data` on its own along the batch, giving values and indices.

    `descending` puts the largest first. `kwargs`, such as `stable`, go to `Tensor.sort`.

    Examples:
        >>> tuple(nested.sort_along_batch({"x": torch.tensor([5, 9, 2])})["x"])
        (tensor([2, 5, 9]), tensor([2, 0, 1]))
    """
    _chained.refuse(data)
    return map_tensors(data, lambda tensor: tensor.sort(dim=0, descending=descending, **kwargs))


def sort_along_seq(data: Tree, descending: bool = False, **kwargs: Any) -> Tree:
    """Sort each sequence in `data`, giving values and indices.

    `descending` puts the largest first. `kwargs`, such as `stable`, go to `Tensor.sort`.

    Examples:
        >>> tuple(nested.sort_along_seq({"x": torch.tensor([[5, 9, 2]])})["x"])
        (tensor([[2, 5, 9]]), tensor([[2, 0, 1]]))
    """
    return map_seq_tensors(data, lambda tensor: tensor.sort(dim=1, descending=descending, **kwargs))


def argsort_along_batch(data: Tree, descending: bool = False, **kwargs: Any) -> Tree:
    """Find the indices that sort each tensor in `data` on its own along the batch.

    `descending` puts the largest first. `kwargs`, such as `stable`, go to `Tensor.argsort`.

    Examples:
        >>> nested.argsort_along_batch({"x": torch.tensor([5, 9, 2])}, descending=True)
        {'x': tensor([1, 0, 2])}
    """
    _chained.refuse(data)
    return map_tensors(data, lambda tensor: tensor.argsort(dim=0, descending=descending, **kwargs))


def argsort_along_seq(data: Tree, descending: bool = False, **kwargs: Any) -> Tree:
    """Find the indices that sort each sequence in `data`.

    `descending` puts the largest first. `kwargs`, such as `stable`, go to `Tensor.argsort`.

    Examples:
        >>> nested.argsort_along_seq({"x": torch.tensor([[5, 9, 2]])}, descending=True)
        {'x': tensor([[1, 0, 2]])}
    """
    return map_seq_tensors(
        data, lambda tensor: tensor.argsort(dim=1, descending=descending, **kwargs)
    )


def cumsum_along_batch(data: Tree) -> Tree:
    """Compute the running sum over the rows of `data`.

    Examples:
        >>> nested.cumsum_along_batch({"x": torch.tensor([2, 3, 4])})
        {'x': tensor([2, 5, 9])}
    """
    return map_tensors(data, lambda tensor: tensor.cumsum(0))


def cumsum_along_seq(data: Tree) -> Tree:
    """Compute the running sum of each sequence in `data`.

    Examples:
        >>> nested.cumsum_along_seq({"x": torch.tensor([[2, 3, 4]])})
        {'x': tensor([[2, 5, 9]])}
    """
    return map_seq_tensors(data, lambda tensor: tensor.cumsum(1))


def cumprod_along_batch(data: Tree) -> Tree:
    """Compute the running product over the rows of `data`.

    Examples:
        >>> nested.cumprod_along_batch({"x": torch.tensor([2, 3, 4])})
        {'x': tensor([ 2,  6, 24])}
    """
    return map_tensors(data, lambda tensor: tensor.cumprod(0))


def cumprod_along_seq(data: Tree) -> Tree:
    """Compute the running product of each sequence in `data`.

    Examples:
        >>> nested.cumprod_along_seq({"x": torch.tensor([[2, 3, 4]])})
        {'x': tensor([[ 2,  6, 24]])}
    """
    return map_seq_tensors(data, lambda tensor: tensor.cumprod(1))
