"""Collates what can't pass through NumPy: tensors with gradients, on a device, or complex."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import torch

from tabcollate.dtypes import INT64, target_of
from tabcollate.errors import CollateTypeError, quote
from tabcollate.kernels.contract import MAX_DEPTH
from tabcollate.options import Options
from tabcollate.read.python import Kind, kind_of
from tabcollate.recipes import Chain, Jagged, Pad, Recipe
from tabcollate.recipes.base import MAIN, Outputs
from tabcollate.recipes.chained import jagged
from tabcollate.recipes.values import TensorRecipe

_PADDING, _MISSING = 0, 1  # their places, before those of the values


def is_live(items: Iterable[Any], depth: int) -> bool:
    """Whether NumPy would lose a tensor's gradient or its device."""
    for item in items:
        kind = kind_of(type(item))
        if kind is Kind.TENSOR:
            live = item.requires_grad or not item.is_cpu
        else:
            live = kind in (Kind.LIST, Kind.MAPPING) and depth < MAX_DEPTH
            live = live and is_live(item.values() if kind is Kind.MAPPING else item, depth + 1)
        if live:
            return True
    return False


def collate_by_index(
    recipe: TensorRecipe, items: list[Any], dtype: torch.dtype, path: Any
) -> Outputs:
    """The recipe lays out the values' places, and torch then gathers the values from them."""
    values = _Values()
    places = [values.places(item, row) for row, item in enumerate(items)]
    outputs = _layout(recipe)._apply(path, places, Options(INT64))
    pieces = values.pieces
    device = next((piece.device for piece in pieces if not piece.is_cpu), torch.device("cpu"))
    if not dtype.is_complex:
        options = Options(target_of(dtype))
        recipe._check(options)
        if device.type != "meta" and (values.gaps or any(piece.dtype != dtype for piece in pieces)):
            recipe._apply(path, items, options)  # for its checks of loss and missing values alone

    inexact = dtype.is_floating_point or dtype.is_complex
    fill = (math.nan if inexact else 0) if recipe.fill is None else recipe.fill
    source = [torch.tensor([getattr(recipe, "value", 0), fill], dtype=dtype, device=device)]
    present = [torch.zeros(2, dtype=torch.bool, device=device)]
    for _, alike in groupby(pieces, lambda piece: piece.dtype):
        joined = torch.cat([piece.to(device) for piece in alike])
        present.append(~joined.isnan())
        joined = joined.to(dtype)
        source.append(
            joined if recipe.fill is None else joined.where(present[-1], source[0][_MISSING])
        )
    index = outputs.pop(MAIN).to(device)
    result = torch.cat(source)[index]
    if isinstance(recipe, Jagged):
        return {MAIN: jagged(result, outputs["offsets"])}
    outputs = {flag: output.to(device) for flag, output in outputs.items()}
    if "valid" in outputs:
        outputs["valid"] = torch.cat(present)[index]
    return {MAIN: result, **outputs}


def _layout(recipe: TensorRecipe) -> Recipe:
    """The same recipe, for places."""
    changes: dict[str, Any] = {"dtype": torch.int64, "fill": _MISSING}
    if isinstance(recipe, Jagged):
        cut: dict[str, Any] = {
            "max_length": recipe.max_length,
            "keep": recipe.keep,
            "ndim": recipe.ndim,
        }
        return Chain(offsets=True, **cut, **changes)
    if isinstance(recipe, Pad):
        changes["value"] = _PADDING
    return replace(recipe, **changes)


class _Values:
    """Collects the values of all samples, flat."""

    def __init__(self) -> None:
        self.pieces: list[torch.Tensor] = []
        self.gaps = False
        self._count = _MISSING + 1

    def places(self, item: Any, row: int) -> Any:
        """The item with each value replaced by its place among all of them."""
        kind = kind_of(type(item))
        if kind is Kind.MAPPING:
            return {key: self.places(each, row) for key, each in item.items()}
        if kind is Kind.LIST:
            return [self.places(each, row) for each in item]
        if kind in (Kind.NONE, Kind.ABSENT):
            self.gaps = True
            return None
        try:
            tensor = item if kind is Kind.TENSOR else torch.from_numpy(np.array(item, order="C"))
        except (TypeError, ValueError):
            raise CollateTypeError(
                f"expected a tensor, as in other samples, but found {quote(item)}. Convert it.",
                row=row,
            ) from None
        self.pieces.append(tensor.reshape(-1))
        self._count += tensor.numel()
        return np.arange(self._count - tensor.numel(), self._count).reshape(tensor.shape)
