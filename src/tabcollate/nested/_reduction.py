"""Reducing the batch or sequence axis."""

from __future__ import annotations

from typing import Any

from tabcollate.core.tree import map_tensors
from tabcollate.nested import _masked
from tabcollate.nested._axes import map_seq_tensors


def sum_along_batch(data: Any, keepdim: bool = False) -> Any:
    """Find the sum over the rows."""
    return map_tensors(data, lambda tensor: tensor.sum(0, keepdim))


def sum_along_seq(data: Any, keepdim: bool = False, *, mask: Any = None) -> Any:
    """Find the sum of each sequence, counting only where `mask` is True."""
    return _masked.reduce(data, "sum", keepdim, mask)


def mean_along_batch(data: Any, keepdim: bool = False) -> Any:
    """Find the mean over the rows."""
    return map_tensors(data, lambda tensor: tensor.mean(0, keepdim))


def mean_along_seq(data: Any, keepdim: bool = False, *, mask: Any = None) -> Any:
    """Find the mean of each sequence, counting only where `mask` is True."""
    return _masked.reduce(data, "mean", keepdim, mask)


def prod_along_batch(data: Any, keepdim: bool = False) -> Any:
    """Find the product over the rows."""
    return map_tensors(data, lambda tensor: tensor.prod(0, keepdim))


def prod_along_seq(data: Any, keepdim: bool = False, *, mask: Any = None) -> Any:
    """Find the product of each sequence, counting only where `mask` is True."""
    return _masked.reduce(data, "prod", keepdim, mask)


def amax_along_batch(data: Any, keepdim: bool = False) -> Any:
    """Find the largest value over the rows."""
    return map_tensors(data, lambda tensor: tensor.amax(0, keepdim))


def amax_along_seq(data: Any, keepdim: bool = False, *, mask: Any = None) -> Any:
    """Find the largest value of each sequence, counting only where `mask` is True."""
    return _masked.reduce(data, "amax", keepdim, mask)


def amin_along_batch(data: Any, keepdim: bool = False) -> Any:
    """Find the smallest value over the rows."""
    return map_tensors(data, lambda tensor: tensor.amin(0, keepdim))


def amin_along_seq(data: Any, keepdim: bool = False, *, mask: Any = None) -> Any:
    """Find the smallest value of each sequence, counting only where `mask` is True."""
    return _masked.reduce(data, "amin", keepdim, mask)


def argmax_along_batch(data: Any, keepdim: bool = False) -> Any:
    """Find the index of the largest value over the rows."""
    return map_tensors(data, lambda tensor: tensor.argmax(0, keepdim))


def argmax_along_seq(data: Any, keepdim: bool = False) -> Any:
    """Find the index of the largest value in each sequence."""
    return map_seq_tensors(data, lambda tensor: tensor.argmax(1, keepdim))


def argmin_along_batch(data: Any, keepdim: bool = False) -> Any:
    """Find the index of the smallest value over the rows."""
    return map_tensors(data, lambda tensor: tensor.argmin(0, keepdim))


def argmin_along_seq(data: Any, keepdim: bool = False) -> Any:
    """Find the index of the smallest value in each sequence."""
    return map_seq_tensors(data, lambda tensor: tensor.argmin(1, keepdim))


def max_along_batch(data: Any, keepdim: bool = False) -> Any:
    """Find the largest value and its index over the rows."""
    return map_tensors(data, lambda tensor: tensor.max(0, keepdim))


def max_along_seq(data: Any, keepdim: bool = False) -> Any:
    """Find the largest value and its index in each sequence."""
    return map_seq_tensors(data, lambda tensor: tensor.max(1, keepdim))


def min_along_batch(data: Any, keepdim: bool = False) -> Any:
    """Find the smallest value and its index over the rows."""
    return map_tensors(data, lambda tensor: tensor.min(0, keepdim))


def min_along_seq(data: Any, keepdim: bool = False) -> Any:
    """Find the smallest value and its index in each sequence."""
    return map_seq_tensors(data, lambda tensor: tensor.min(1, keepdim))


def median_along_batch(data: Any, keepdim: bool = False) -> Any:
    """Find the lower median and its index over the rows."""
    return map_tensors(data, lambda tensor: tensor.median(0, keepdim))


def median_along_seq(data: Any, keepdim: bool = False) -> Any:
    """Find the lower median and its index in each sequence."""
    return map_seq_tensors(data, lambda tensor: tensor.median(1, keepdim))
