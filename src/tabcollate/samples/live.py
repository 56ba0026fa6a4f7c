"""Collates what can't pass through NumPy: tensors with gradients, on a device, or complex."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from tabcollate.dtypes import INT64, target_of
from tabcollate.kernels.contract import MAX_DEPTH
from tabcollate.options import Options
from tabcollate.recipes import Chain, Jagged, Pad, Recipe
from tabcollate.recipes.base import MAIN, Outputs
from tabcollate.recipes.chained import jagged
from tabcollate.recipes.values import TensorRecipe


def is_live(items: Iterable[Any], depth: int) -> bool:
    """Whether NumPy would lose a tensor's gradient or its device."""
    for item in items:
        if isinstance(item, torch.Tensor):
            live = item.requires_grad or not item.is_cpu
        else:
            members = list(item.values()) if isinstance(item, Mapping) else item
            live = isinstance(members, list | tuple) and depth < MAX_DEPTH
            live = live and is_live(members, depth + 1)
        if live:
            return True
    return False


def collate_by_index(
    recipe: TensorRecipe, items: list[Any], dtype: torch.dtype, path: Any
) -> Outputs:
    """The recipe lays out the values' places, and torch then gathers the values from them."""
    pieces: list[torch.Tensor] = []
    places = _places(items, pieces, [1], recipe)  # place 0 is the pad value
    device = next((piece.device for piece in pieces if not piece.is_cpu), torch.device("cpu"))
    source = torch.cat([piece.to(device, dtype) for piece in pieces])
    changes: dict[str, Any] = {"dtype": torch.int64, "fill": None}
    if isinstance(recipe, Pad):
        changes["value"] = 0
    if isinstance(recipe, Jagged):
        layout: Recipe = Chain(
            max_length=recipe.max_length,
            keep=recipe.keep,
            ndim=recipe.ndim,
            offsets=True,
            **changes,
        )
    else:
        layout = replace(recipe, **changes)
    outputs = layout._apply(path, places, Options(INT64))
    index = outputs.pop(MAIN).to(device)
    wanted = recipe.dtype or dtype
    if not wanted.is_complex:
        recipe._check(Options(target_of(wanted)))
        if wanted != dtype and device.type != "meta":
            recipe._apply(path, items, Options(target_of(wanted)))  # for its loss checks alone
    absent = source.isnan()
    if recipe.fill is not None:
        source = torch.where(absent, recipe.fill, source)
    value = torch.full((1,), getattr(recipe, "value", 0), dtype=wanted, device=device)
    values = torch.cat([value, source.to(wanted)])[index]
    if isinstance(recipe, Jagged):
        return {MAIN: jagged(values, outputs["offsets"])}
    outputs = {flag: output.to(device) for flag, output in outputs.items()}
    if "valid" in outputs:
        outputs["valid"] = torch.cat([absent.new_zeros(1), ~absent])[index]
    return {MAIN: values, **outputs}


def _places(item: Any, pieces: list[torch.Tensor], count: list[int], recipe: Recipe) -> Any:
    """The item with each value replaced by its place among all of them."""
    if isinstance(item, Mapping):
        names = getattr(recipe, "names", item)
        return {key: _places(item[key], pieces, count, recipe) for key in names if key in item}
    if isinstance(item, list | tuple):
        return [_places(each, pieces, count, recipe) for each in item]
    if item is None:
        return None
    tensor = item if isinstance(item, torch.Tensor) else torch.from_numpy(np.array(item, order="C"))
    pieces.append(tensor.reshape(-1))
    count[0] += tensor.numel()
    return np.arange(count[0] - tensor.numel(), count[0]).reshape(tensor.shape)
