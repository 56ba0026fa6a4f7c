"""Runs a recipe on one field of all samples, and keeps the field's dtype, device and gradients."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Hashable
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from tabcollate import kernels
from tabcollate.codecs.binary import NPY
from tabcollate.core.dtypes import FLOAT32, INT64, DType, dtype_of
from tabcollate.core.policy import Options
from tabcollate.core.ragged import offsets_of
from tabcollate.engine.core import collate_column
from tabcollate.engine.fields import Fields
from tabcollate.errors import CollateRuntimeError
from tabcollate.recipes import Recipe, Scalar
from tabcollate.recipes.base import Outputs
from tabcollate.samples.by_index import collate_by_index, needs_torch, on_samples_device
from tabcollate.samples.promote import dtypes_in, promote
from tabcollate.sources.batch import Batch
from tabcollate.sources.column import tensor_to_numpy
from tabcollate.sources.fields import split_fields

_SCALAR = Scalar()


def collate_field(recipe: Recipe | None, items: list[Any], path: Hashable) -> Outputs:
    """The outputs by flag. Without a recipe, the items are scalars."""
    recipe = recipe or _SCALAR
    if recipe.reads != "values":
        outputs = collate_column(recipe, path, items, _options(FLOAT32))
        return on_samples_device(items, outputs) if recipe.reads == "shapes" else outputs
    types, has_labels = kernels.types_of(items), getattr(recipe, "vocabulary", None) is not None
    if types == {torch.Tensor} and not has_labels and (lists := _as_lists(items)) is not None:
        return collate_column(recipe, path, lists, _options(dtype_of(items[0].dtype)))
    if all(issubclass(cls, np.ndarray | torch.Tensor) for cls in types):
        _check_ranks(items)
    if has_labels or getattr(recipe, "frombuffer", None) is not None:
        outputs = collate_column(recipe, path, items, _options(_decoded_dtype(recipe)))
        return on_samples_device(items, outputs)
    if names := recipe.sources():
        fields, finder = split_fields(items), Fields(names)
        batch = Batch(tuple(fields), list(fields.values()))
        sources = [finder.find(name, batch) for name in names]
        items = [dict(zip(names, row, strict=True)) for row in zip(*sources, strict=True)]
    dtypes = dtypes_in(items)
    dtype = getattr(recipe, "dtype", None) or promote(dtypes)
    changes_values = recipe.option("transform") or recipe.option("reads_as")
    if changes_values and not recipe.option("dtype") and not dtype.is_floating_point:
        dtype = torch.float32
    has_tensors = any(isinstance(each, torch.dtype) for each in dtypes)
    if dtype.is_complex or (has_tensors and needs_torch(items)):
        return collate_by_index(recipe, items, dtype, path)
    return collate_column(recipe, path, items, _options(dtype_of(dtype)))


def _decoded_dtype(recipe: Recipe) -> DType:
    """That of labels' codes, or of the numbers in bytes, unless the recipe names another."""
    if recipe.option("reads_as"):
        return FLOAT32
    if getattr(recipe, "vocabulary", None) is not None:
        return INT64
    stored_as = getattr(recipe, "frombuffer", None)
    return FLOAT32 if isinstance(stored_as, str) and stored_as == NPY else dtype_of(stored_as)


def _as_lists(tensors: list[torch.Tensor]) -> pa.Array | None:
    """Plain 1-D tensors as one Arrow array, or None. Each look at a tensor is slow."""
    first = tensors[0]
    if first.ndim != 1 or first.is_complex() or len(set(map(attrgetter("dtype"), tensors))) > 1:
        return None
    with contextlib.suppress(RuntimeError):  # other ranks, or several devices
        if not needs_torch([first]) and not needs_torch([joined := torch.cat(tensors)]):
            offsets = offsets_of(list(map(torch.Tensor.numel, tensors)))
            return pa.LargeListArray.from_arrays(offsets, tensor_to_numpy(joined))
    return None


@functools.cache
def _options(dtype: DType) -> Options:
    return Options(dtype)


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
