"""Sorting and accumulating each tensor on its own."""

from __future__ import annotations

from typing import Any

from tabcollate.core.tree import map_tensors
from tabcollate.nested import _chained
from tabcollate.nested._axes import map_seq_tensors


def sort_along_batch(data: Any, descending: bool = False, **kwargs: Any) -> Any:
    """Sort each tensor on its own along the batch, giving values and indices."""
    _chained.refuse(data)
    return map_tensors(data, lambda tensor: tensor.sort(dim=0, descending=descending, **kwargs))


def sort_along_seq(data: Any, descending: bool = False, **kwargs: Any) -> Any:
    """Sort each sequence, giving values and indices."""
    return map_seq_tensors(data, lambda tensor: tensor.sort(dim=1, descending=descending, **kwargs))


def argsort_along_batch(data: Any, descending: bool = False, **kwargs: Any) -> Any:
    """Find the indices that sort each tensor on its own along the batch."""
    _chained.refuse(data)
    return map_tensors(data, lambda tensor: tensor.argsort(dim=0, descending=descending, **kwargs))


def argsort_along_seq(data: Any, descending: bool = False, **kwargs: Any) -> Any:
    """Find the indices that sort each sequence."""
    return map_seq_tensors(
        data, lambda tensor: tensor.argsort(dim=1, descending=descending, **kwargs)
    )


def cumsum_along_batch(data: Any) -> Any:
    """Compute the running sum over the rows."""
    return map_tensors(data, lambda tensor: tensor.cumsum(0))


def cumsum_along_seq(data: Any) -> Any:
    """Compute the running sum of each sequence."""
    return map_seq_tensors(data, lambda tensor: tensor.cumsum(1))


def cumprod_along_batch(data: Any) -> Any:
    """Compute the running product over the rows."""
    return map_tensors(data, lambda tensor: tensor.cumprod(0))


def cumprod_along_seq(data: Any) -> Any:
    """Compute the running product of each sequence."""
    return map_seq_tensors(data, lambda tensor: tensor.cumprod(1))
