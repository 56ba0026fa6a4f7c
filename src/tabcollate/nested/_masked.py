"""Reductions along the sequence that leave out padding."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tabcollate.core.containers import is_list
from tabcollate.core.paths import Path
from tabcollate.core.tree import leaves, never, only_atoms, option_at, walk
from tabcollate.errors import CollateKeyError, CollateRuntimeError, CollateTypeError, quote
from tabcollate.nested._axes import has_seq, map_seq_tensors
from tabcollate.nested._types import PerKey, Tree


def reduce(data: Tree, name: str, keepdim: bool, mask: PerKey) -> Tree:
    """Apply the tensor method `name` to axis 1. `mask` is None, one mask, or one per key."""
    if mask is None:
        return map_seq_tensors(data, lambda tensor: getattr(tensor, name)(1, keepdim))
    masks = walk(mask, _as_mask, _is_written_out)

    def visit(leaf: object, path: Path) -> object:
        if not has_seq(leaf) or not isinstance(leaf, Tensor):
            return leaf
        found, _ = option_at(masks, path)
        if found is None:
            return getattr(leaf, name)(1, keepdim)
        return _reduce_where(leaf, name, keepdim, _fit(found, leaf))

    return walk(data, visit, only_atoms)


def _is_written_out(values: Sequence[object]) -> bool:
    """Whether a list is one mask, and not a mask for each position."""
    return all(isinstance(leaf, int | float) for leaf, _ in leaves(values, never))


def _as_mask(mask: object, _: Path) -> Tensor | None:
    if mask is None:
        return None
    if isinstance(mask, np.ndarray) or is_list(mask):
        mask = torch.from_numpy(np.array(mask, order="C"))
    if not isinstance(mask, Tensor):
        raise CollateTypeError(f"a mask must be a tensor or None, but is {quote(mask)}.")
    # Lengths, or an additive attention mask, would be misread.
    if mask.dtype != torch.bool and ((mask != 0) & (mask != 1)).any():
        raise CollateTypeError(
            f"the {mask.dtype} mask has values other than 0 and 1. "
            "Pass a bool mask that is True for data."
        )
    return mask.bool()


def _fit(mask: object, tensor: Tensor) -> Tensor:
    """The mask, spread over the tensor's trailing axes."""
    if not isinstance(mask, Tensor):
        raise CollateKeyError("has no mask. Add one for this key, or None to count every value.")
    if tensor.is_nested or mask.is_nested:
        raise CollateTypeError(
            "a jagged tensor has no padding to mask. Give a mask per key, with None for this one."
        )
    shape = tensor.shape
    if not (
        2 <= mask.ndim <= len(shape)
        and mask.shape[1] == shape[1]
        and all(size in (1, wanted) for size, wanted in zip(mask.shape, shape, strict=False))
    ):
        raise CollateRuntimeError(
            f"a mask of shape {tuple(mask.shape)} does not fit a tensor of shape {tuple(shape)}. "
            f"Give this key a mask of shape {tuple(shape[:2])}, or leave it out."
        )
    return mask.to(tensor.device).reshape(mask.shape + (1,) * (len(shape) - mask.ndim))


def _reduce_where(tensor: Tensor, name: str, keepdim: bool, mask: Tensor) -> Any:
    neutral = _neutral(name, tensor)
    # Replaced, not multiplied by 0, which would keep NaN.
    kept = tensor.masked_fill(~mask, neutral)
    if name == "mean":
        if tensor.is_floating_point() or tensor.is_complex():
            # A half-precision sum overflows long before its mean does.
            dtype, wide = tensor.dtype, torch.promote_types(tensor.dtype, torch.float32)
        else:
            dtype, wide = torch.get_default_dtype(), torch.float64
        return (kept.sum(1, keepdim, dtype=wide) / mask.sum(1, keepdim)).to(dtype)
    if name in ("amax", "amin") and kept.shape[1] == 0:
        kept = kept.new_full((len(kept), 1, *kept.shape[2:]), neutral)
    return getattr(kept, name)(1, keepdim)


def _neutral(name: str, tensor: Tensor) -> float:
    if name not in ("amax", "amin"):
        return int(name == "prod")
    if tensor.dtype == torch.bool:
        return name == "amin"
    if tensor.is_floating_point() or tensor.is_complex():
        return math.inf if name == "amin" else -math.inf
    limits = torch.iinfo(tensor.dtype)
    return limits.max if name == "amin" else limits.min
