"""Finds the dtype in which batches are joined, and never rounds an integer."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tabcollate.errors import CollateRuntimeError
from tabcollate.kernels.contract import Array, NumpyType


def in_one_dtype(leaves: Sequence[Any]) -> Sequence[Any]:
    """All tensors or all arrays. One without elements has no say, since its dtype was a guess."""
    if len({leaf.dtype for leaf in leaves}) == 1:
        return leaves
    dtypes = [leaf.dtype for leaf in leaves if 0 not in leaf.shape]
    dtypes = dtypes or [leaf.dtype for leaf in leaves]
    if isinstance(leaves[0], Tensor):
        dtype = functools.reduce(torch.promote_types, dtypes)
        return [_cast_tensor(leaf, dtype) for leaf in leaves]
    if any(leaf.dtype.kind not in "biufc" for leaf in leaves):
        return leaves
    return [_cast_array(leaf, np.result_type(*dtypes)) for leaf in leaves]


def _cast_tensor(leaf: Tensor, dtype: torch.dtype) -> Tensor:
    if 0 in leaf.shape:
        return leaf.real.to(dtype) if leaf.is_complex() else leaf.to(dtype)
    cast = leaf.to(dtype)
    has_integers = not (_is_inexact(leaf.dtype) or leaf.dtype == torch.bool or leaf.is_meta)
    if has_integers and _is_inexact(dtype):
        _check(leaf, cast, cast.real.to(leaf.dtype), torch.iinfo(leaf.dtype).max)
    return cast


def _is_inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def _cast_array(leaf: Array, dtype: NumpyType) -> Array:
    cast = (leaf if leaf.size else leaf.real).astype(dtype, copy=False)
    if dtype.kind in "fc" and leaf.dtype.kind in "iu":
        with np.errstate(invalid="ignore"):
            _check(leaf, cast, cast.real.astype(leaf.dtype), np.iinfo(leaf.dtype).max)
    return cast


def _check(integers: Any, cast: Any, back: Any, largest: int) -> None:
    # Some processors cast a float just beyond the range back to the largest integer.
    rounded = (back != integers) | (cast.real >= float(largest + 1))
    if rounded.any():
        raise CollateRuntimeError(
            f"is {integers.dtype} in one batch, and joining as {cast.dtype} would round its value "
            f"{integers[rounded][0].item()}. Give it one dtype in every batch, as in "
            "Pad(dtype=torch.int64)."
        )
