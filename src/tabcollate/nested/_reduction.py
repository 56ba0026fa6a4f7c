"""Reducing the batch or sequence axis."""

from __future__ import annotations

from tabcollate.core.tree import map_tensors
from tabcollate.nested import _masked
from tabcollate.nested._axes import map_seq_tensors
from tabcollate.nested._types import PerKey, Tree


def sum_along_batch(data: Tree, keepdim: bool = False) -> Tree:
    """Find the sum over the rows of `data`. `keepdim` keeps that axis, with size 1.

    Examples:
        >>> nested.sum_along_batch({"x": torch.tensor([[1, 4], [3, 2]])})
        {'x': tensor([4, 6])}
    """
    return map_tensors(data, lambda tensor: tensor.sum(0, keepdim))


def sum_along_seq(data: Tree, keepdim: bool = False, *, mask: PerKey = None) -> Tree:
    """Find the sum of each sequence in `data`. `keepdim` keeps that axis, with size 1.

    Only values where `mask` is True count. Give one of shape `(N, L, ...)`, or one per key.

    Examples:
        >>> x = torch.tensor([[2, 3, -1]])
        >>> nested.sum_along_seq({"x": x}, mask=x != -1)
        {'x': tensor([5])}
    """
    return _masked.reduce(data, "sum", keepdim, mask)


def mean_along_batch(data: Tree, keepdim: bool = False) -> Tree:
    """Find the mean over the rows of `data`. `keepdim` keeps that axis, with size 1.

    Examples:
        >>> nested.mean_along_batch({"x": torch.tensor([[1.0, 4.0], [3.0, 2.0]])})
        {'x': tensor([2., 3.])}
    """
    return map_tensors(data, lambda tensor: tensor.mean(0, keepdim))


def mean_along_seq(data: Tree, keepdim: bool = False, *, mask: PerKey = None) -> Tree:
    """Find the mean of each sequence in `data`. `keepdim` keeps that axis, with size 1.

    Only values where `mask` is True count. Give one of shape `(N, L, ...)`, or one per key.

    Examples:
        >>> x = torch.tensor([[2.0, 3.0, 0.0]])
        >>> nested.mean_along_seq({"x": x}, mask=x != 0)
        {'x': tensor([2.5000])}
    """
    return _masked.reduce(data, "mean", keepdim, mask)


def prod_along_batch(data: Tree, keepdim: bool = False) -> Tree:
    """Find the product over the rows of `data`. `keepdim` keeps that axis, with size 1.

    Examples:
        >>> nested.prod_along_batch({"x": torch.tensor([[1, 4], [3, 2]])})
        {'x': tensor([3, 8])}
    """
    return map_tensors(data, lambda tensor: tensor.prod(0, keepdim))


def prod_along_seq(data: Tree, keepdim: bool = False, *, mask: PerKey = None) -> Tree:
    """Find the product of each sequence in `data`. `keepdim` keeps that axis, with size 1.

    Only values where `mask` is True count. Give one of shape `(N, L, ...)`, or one per key.

    Examples:
        >>> x = torch.tensor([[2, 3, 0]])
        >>> nested.prod_along_seq({"x": x}, mask=x != 0)
        {'x': tensor([6])}
    """
    return _masked.reduce(data, "prod", keepdim, mask)


def amax_along_batch(data: Tree, keepdim: bool = False) -> Tree:
    """Find the largest value over the rows of `data`. `keepdim` keeps that axis, with size 1.

    Examples:
        >>> nested.amax_along_batch({"x": torch.tensor([[1, 4], [3, 2]])})
        {'x': tensor([3, 4])}
    """
    return map_tensors(data, lambda tensor: tensor.amax(0, keepdim))


def amax_along_seq(data: Tree, keepdim: bool = False, *, mask: PerKey = None) -> Tree:
    """Find the largest value of each sequence in `data`. `keepdim` keeps that axis, with size 1.

    Only values where `mask` is True count. Give one of shape `(N, L, ...)`, or one per key.

    Examples:
        >>> x = torch.tensor([[-2, -3, 0]])
        >>> nested.amax_along_seq({"x": x}, mask=x != 0)
        {'x': tensor([-2])}
    """
    return _masked.reduce(data, "amax", keepdim, mask)


def amin_along_batch(data: Tree, keepdim: bool = False) -> Tree:
    """Find the smallest value over the rows of `data`. `keepdim` keeps that axis, with size 1.

    Examples:
        >>> nested.amin_along_batch({"x": torch.tensor([[1, 4], [3, 2]])})
        {'x': tensor([1, 2])}
    """
    return map_tensors(data, lambda tensor: tensor.amin(0, keepdim))


def amin_along_seq(data: Tree, keepdim: bool = False, *, mask: PerKey = None) -> Tree:
    """Find the smallest value of each sequence in `data`. `keepdim` keeps that axis, with size 1.

    Only values where `mask` is True count. Give one of shape `(N, L, ...)`, or one per key.

    Examples:
        >>> x = torch.tensor([[2, 3, 0]])
        >>> nested.amin_along_seq({"x": x}, mask=x != 0)
        {'x': tensor([2])}
    """
    return _masked.reduce(data, "amin", keepdim, mask)


def argmax_along_batch(data: Tree, keepdim: bool = False) -> Tree:
    """Find the index of the largest value over the rows of `data`.

    With `keepdim`, the batch axis stays, with size 1.

    Examples:
        >>> nested.argmax_along_batch({"x": torch.tensor([5, 9, 4])})
        {'x': tensor(1)}
    """
    return map_tensors(data, lambda tensor: tensor.argmax(0, keepdim))


def argmax_along_seq(data: Tree, keepdim: bool = False) -> Tree:
    """Find the index of the largest value in each sequence of `data`.

    With `keepdim`, the sequence axis stays, with size 1.

    Examples:
        >>> nested.argmax_along_seq({"x": torch.tensor([[5, 9, 4]])})
        {'x': tensor([1])}
    """
    return map_seq_tensors(data, lambda tensor: tensor.argmax(1, keepdim))


def argmin_along_batch(data: Tree, keepdim: bool = False) -> Tree:
    """Find the index of the smallest value over the rows of `data`.

    With `keepdim`, the batch axis stays, with size 1.

    Examples:
        >>> nested.argmin_along_batch({"x": torch.tensor([5, 9, 4])})
        {'x': tensor(2)}
    """
    return map_tensors(data, lambda tensor: tensor.argmin(0, keepdim))


def argmin_along_seq(data: Tree, keepdim: bool = False) -> Tree:
    """Find the index of the smallest value in each sequence of `data`.

    With `keepdim`, the sequence axis stays, with size 1.

    Examples:
        >>> nested.argmin_along_seq({"x": torch.tensor([[5, 9, 4]])})
        {'x': tensor([2])}
    """
    return map_seq_tensors(data, lambda tensor: tensor.argmin(1, keepdim))


def max_along_batch(data: Tree, keepdim: bool = False) -> Tree:
    """Find the largest value and its index over the rows of `data`.

    With `keepdim`, the batch axis stays, with size 1.

    Examples:
        >>> tuple(nested.max_along_batch({"x": torch.tensor([5, 9, 4])})["x"])
        (tensor(9), tensor(1))
    """
    return map_tensors(data, lambda tensor: tensor.max(0, keepdim))


def max_along_seq(data: Tree, keepdim: bool = False) -> Tree:
    """Find the largest value and its index in each sequence of `data`.

    With `keepdim`, the sequence axis stays, with size 1.

    Examples:
        >>> tuple(nested.max_along_seq({"x": torch.tensor([[5, 9, 4]])})["x"])
        (tensor([9]), tensor([1]))
    """
    return map_seq_tensors(data, lambda tensor: tensor.max(1, keepdim))


def min_along_batch(data: Tree, keepdim: bool = False) -> Tree:
    """Find the smallest value and its index over the rows of `data`.

    With `keepdim`, the batch axis stays, with size 1.

    Examples:
        >>> tuple(nested.min_along_batch({"x": torch.tensor([5, 9, 4])})["x"])
        (tensor(4), tensor(2))
    """
    return map_tensors(data, lambda tensor: tensor.min(0, keepdim))


def min_along_seq(data: Tree, keepdim: bool = False) -> Tree:
    """Find the smallest value and its index in each sequence of `data`.

    With `keepdim`, the sequence axis stays, with size 1.

    Examples:
        >>> tuple(nested.min_along_seq({"x": torch.tensor([[5, 9, 4]])})["x"])
        (tensor([4]), tensor([2]))
    """
    return map_seq_tensors(data, lambda tensor: tensor.min(1, keepdim))


def median_along_batch(data: Tree, keepdim: bool = False) -> Tree:
    """Find the lower median and its index over the rows of `data`.

    With `keepdim`, the batch axis stays, with size 1.

    Examples:
        >>> tuple(nested.median_along_batch({"x": torch.tensor([5, 9, 4])})["x"])
        (tensor(5), tensor(0))
    """
    return map_tensors(data, lambda tensor: tensor.median(0, keepdim))


def median_along_seq(data: Tree, keepdim: bool = False) -> Tree:
    """Find the lower median and its index in each sequence of `data`.

    With `keepdim`, the sequence axis stays, with size 1.

    Examples:
        >>> tuple(nested.median_along_seq({"x": torch.tensor([[5, 9, 4]])})["x"])
        (tensor([5]), tensor([0]))
    """
    return map_seq_tensors(data, lambda tensor: tensor.median(1, keepdim))
