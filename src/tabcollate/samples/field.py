"""Runs a recipe on one field of all samples, and keeps the field's dtype, device and gradients."""

from __future__ import annotations

import contextlib
import functools
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from tabcollate.dtypes import FLOAT32, INT64, target_of
from tabcollate.errors import CollateRuntimeError
from tabcollate.options import Options
from tabcollate.ragged import offsets_of
from tabcollate.read.column import tensor_to_numpy
from tabcollate.read.fields import split_fields
from tabcollate.read.names import find_column
from tabcollate.recipes import Recipe, Scalar, Stack
from tabcollate.recipes.base import Outputs
from tabcollate.recipes.values import TensorRecipe
from tabcollate.samples.live import collate_by_index, is_live
from tabcollate.samples.promote import dtypes_in, promote

_SCALAR = Scalar()


def collate_field(recipe: Recipe | None, items: list[Any], path: Any) -> Outputs:
    """Without a recipe, the items are scalars."""
    recipe = recipe or _SCALAR
    types = set(map(type, items))
    if not isinstance(recipe, TensorRecipe):
        return recipe._apply(path, items, _options(FLOAT32))
    if (
        types == {torch.Tensor}
        and recipe.vocabulary is None
        and (lists := _as_lists(items)) is not None
    ):
        return recipe._apply(path, lists, _options(target_of(items[0].dtype)))
    if all(issubclass(cls, np.ndarray | torch.Tensor) for cls in types):
        _check_ranks(items)
    if recipe.vocabulary is not None:
        return recipe._apply(path, items, _options(INT64))
    if recipe.frombuffer is not None:
        return recipe._apply(path, items, _options(target_of(recipe.frombuffer)))
    if isinstance(recipe, Stack):
        fields = split_fields(items)
        sources = [find_column(name, fields) for name in recipe.names]
        items = [dict(zip(recipe.names, row, strict=True)) for row in zip(*sources, strict=True)]
    dtypes = dtypes_in(items, 0)
    dtype = recipe.dtype or promote(dtypes)
    has_tensors = any(isinstance(each, torch.dtype) for each in dtypes)
    if dtype.is_complex or (has_tensors and is_live(items, 0)):
        return collate_by_index(recipe, items, dtype, path)
    return recipe._apply(path, items, _options(target_of(dtype)))


def _as_lists(tensors: list[torch.Tensor]) -> Any:
    """Plain 1-D tensors as one Arrow array, or None. Each look at a tensor is slow."""
    first = tensors[0]
    if first.ndim != 1 or first.is_complex() or len(set(map(attrgetter("dtype"), tensors))) > 1:
        return None
    with contextlib.suppress(RuntimeError):  # other ranks, or several devices
        if not is_live([first], 0) and not is_live([joined := torch.cat(tensors)], 0):
            offsets = offsets_of(list(map(torch.Tensor.numel, tensors)))
            return pa.LargeListArray.from_arrays(offsets, tensor_to_numpy(joined))
    return None


@functools.cache
def _options(target: Any) -> Options:
    return Options(target)


def _check_ranks(arrays: list[Any]) -> None:
    if len({array.ndim for array in arrays}) > 1:
        filled = [(row, array.ndim) for row, array in enumerate(arrays) if 0 not in array.shape]
        for row, rank in filled:
            if max(rank, 1) != max(filled[0][1], 1):
                raise CollateRuntimeError(
                    f"this sample has {rank} dimensions, but an earlier one has {filled[0][1]}. "
                    "Give them the same number.",
                    row=row,
                )
