"""Changing the type, device or memory of tensors."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from tabcollate.core.marks import keep_mark
from tabcollate.core.paths import Path
from tabcollate.core.tree import map_tensors, never, only_atoms, walk
from tabcollate.kernels.contract import Array
from tabcollate.nested._types import Shaped, Tree

_NUMPY_FLOATS = (torch.float16, torch.float32, torch.float64)


def as_tensor(
    data: Tree, dtype: torch.dtype | None = None, device: torch.device | str | int | None = None
) -> Tree:
    """Turn each number, numeric array and tensor in `data` into a tensor.

    Each keeps or infers its own `dtype` and `device` unless they are given, and shares memory where
    it can. A list stays a list, with a tensor for each number.

    Examples:
        >>> nested.as_tensor({"x": np.array([1, 2]), "y": 3}, dtype=torch.float32)
        {'x': tensor([1., 2.]), 'y': tensor(3.)}
    """

    def cast(leaf: object) -> Tensor:
        return keep_mark(leaf, torch.as_tensor(leaf, dtype=dtype, device=device))

    def convert(leaf: object, _: Path) -> object:
        if isinstance(leaf, (np.ndarray, np.generic)):
            if leaf.dtype.kind not in "biufc":
                return leaf
            leaf = _from_array(np.asarray(leaf))
        elif not isinstance(leaf, Tensor | int | float | complex | range | torch.Size):
            return leaf
        return cast(leaf)

    return walk(data, convert, never, (), cast)


def from_numpy(data: Tree) -> Tree:
    """Turn each numeric array in `data` into a tensor, sharing memory where it can.

    Examples:
        >>> nested.from_numpy({"x": np.array([1, 2], np.int64), "name": "ann"})
        {'x': tensor([1, 2]), 'name': 'ann'}
    """

    def convert(leaf: object, _: Path) -> object:
        return _from_array(leaf) if isinstance(leaf, np.ndarray) else leaf

    return walk(data, convert, only_atoms, (), _from_array, np.ndarray)


def to_numpy(data: Tree) -> Tree:
    """Turn each tensor in `data` into an array, sharing memory where it can.

    bfloat16 and float8 become float32, and a jagged tensor an object array of its rows.

    Examples:
        >>> nested.to_numpy({"x": torch.tensor([True, False])})
        {'x': array([ True, False])}
    """
    return map_tensors(data, _to_array)


def to(data: Tree, *args: Any, **kwargs: Any) -> Tree:
    """Call `Tensor.to` with `args` and `kwargs` on each tensor in `data`: a device or a dtype.

    Examples:
        >>> nested.to({"x": torch.tensor([1, 2])}, torch.float64)
        {'x': tensor([1., 2.], dtype=torch.float64)}
    """
    return map_tensors(data, lambda tensor: keep_mark(tensor, tensor.to(*args, **kwargs)))


def contiguous(data: Tree, *args: Any, **kwargs: Any) -> Tree:
    """Call `Tensor.contiguous` on each tensor in `data`. `args` and `kwargs` go to it.

    Examples:
        >>> nested.contiguous({"x": torch.ones(2, 3).T})["x"].is_contiguous()
        True
    """
    return map_tensors(data, lambda tensor: keep_mark(tensor, tensor.contiguous(*args, **kwargs)))


def clone(data: Tree) -> Tree:
    """Copy each tensor, array and container in `data`.

    Examples:
        >>> batch = {"x": torch.tensor([1, 2])}
        >>> nested.clone(batch)["x"].zero_(), batch["x"]
        (tensor([0, 0]), tensor([1, 2]))
    """

    def copy(leaf: object, _: Path) -> object:
        if isinstance(leaf, Tensor):
            return keep_mark(leaf, leaf.clone())
        return leaf.copy() if isinstance(leaf, np.ndarray) else leaf

    return walk(data, copy, never)


def detach(data: Tree) -> Tree:
    """Detach each tensor in `data` from the autograd graph.

    Examples:
        >>> nested.detach({"x": torch.ones(2, requires_grad=True)})["x"].requires_grad
        False
    """
    return map_tensors(data, lambda tensor: keep_mark(tensor, tensor.detach()))


def pin_memory(data: Tree) -> Tree:
    """Copy each tensor in `data` to pinned memory, which needs an accelerator.

    Examples:
        >>> batch = {"x": torch.tensor([1, 2])}
        >>> nested.pin_memory(batch) if torch.cuda.is_available() else batch
        {'x': tensor([1, 2])}
    """
    return map_tensors(data, lambda tensor: keep_mark(tensor, tensor.pin_memory()))


def _from_array(array: Array) -> Shaped:
    if array.flags.writeable:  # A tensor could write to read-only memory.
        try:
            return torch.from_numpy(array)
        except (TypeError, ValueError):  # not numbers, negative strides, or the other byte order
            pass
    if array.dtype.kind not in "biufc":
        return array
    return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), order="C"))


def _to_array(tensor: Tensor) -> Array:
    if tensor.is_nested:
        rows = np.empty(tensor.size(0), dtype=object)
        for number, row in enumerate(tensor.unbind() if len(rows) else ()):
            rows[number] = _to_array(row)
        return rows
    if tensor.dtype not in _NUMPY_FLOATS and tensor.is_floating_point():
        tensor = tensor.float()
    return tensor.numpy(force=True)
