"""Changing the type, device or memory of tensors."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tabcollate.core.marks import keep_mark
from tabcollate.core.paths import Path
from tabcollate.core.tree import map_tensors, never, only_atoms, walk

_NUMPY_FLOATS = (torch.float16, torch.float32, torch.float64)


def as_tensor(
    data: Any, dtype: torch.dtype | None = None, device: torch.device | str | int | None = None
) -> Any:
    """Turn each number, numeric array and tensor into a tensor, sharing memory where it can."""

    def cast(leaf: Any) -> Tensor:
        return keep_mark(leaf, torch.as_tensor(leaf, dtype=dtype, device=device))

    def convert(leaf: Any, _: Path) -> Any:
        if isinstance(leaf, (np.ndarray, np.generic)):
            if leaf.dtype.kind not in "biufc":
                return leaf
            leaf = _from_array(np.asarray(leaf))
        elif not isinstance(leaf, Tensor | int | float | complex | range | torch.Size):
            return leaf
        return cast(leaf)

    return walk(data, convert, never, (), cast)


def from_numpy(data: Any) -> Any:
    """Turn each numeric array into a tensor, sharing memory where it can."""

    def convert(leaf: Any, _: Path) -> Any:
        return _from_array(leaf) if isinstance(leaf, np.ndarray) else leaf

    return walk(data, convert, only_atoms, (), _from_array, np.ndarray)


def to_numpy(data: Any) -> Any:
    """Turn each tensor into an array, sharing memory where it can."""
    return map_tensors(data, _to_array)


def to(data: Any, *args: Any, **kwargs: Any) -> Any:
    """Call `Tensor.to` on each tensor, to change its device or dtype."""
    return map_tensors(data, lambda tensor: keep_mark(tensor, tensor.to(*args, **kwargs)))


def contiguous(data: Any, *args: Any, **kwargs: Any) -> Any:
    """Call `Tensor.contiguous` on each tensor."""
    return map_tensors(data, lambda tensor: keep_mark(tensor, tensor.contiguous(*args, **kwargs)))


def clone(data: Any) -> Any:
    """Copy each tensor, array and container."""

    def copy(leaf: Any, _: Path) -> Any:
        if isinstance(leaf, Tensor):
            return keep_mark(leaf, leaf.clone())
        return leaf.copy() if isinstance(leaf, np.ndarray) else leaf

    return walk(data, copy, never)


def detach(data: Any) -> Any:
    """Detach each tensor from the autograd graph."""
    return map_tensors(data, lambda tensor: keep_mark(tensor, tensor.detach()))


def pin_memory(data: Any) -> Any:
    """Copy each tensor to pinned memory, which needs an accelerator."""
    return map_tensors(data, lambda tensor: keep_mark(tensor, tensor.pin_memory()))


def _from_array(array: NDArray[Any]) -> Any:
    if array.flags.writeable:  # A tensor could write to read-only memory.
        try:
            return torch.from_numpy(array)
        except (TypeError, ValueError):  # not numbers, negative strides, or the other byte order
            pass
    if array.dtype.kind not in "biufc":
        return array
    return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), order="C"))


def _to_array(tensor: Tensor) -> NDArray[Any]:
    if tensor.is_nested:
        rows = np.empty(tensor.size(0), dtype=object)
        for number, row in enumerate(tensor.unbind() if len(rows) else ()):
            rows[number] = _to_array(row)
        return rows
    if tensor.dtype not in _NUMPY_FLOATS and tensor.is_floating_point():
        tensor = tensor.float()
    return tensor.numpy(force=True)
