"""Collates what can't pass through NumPy: tensors with gradients, on a device, or complex."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import torch

from tabcollate import kernels
from tabcollate.core import tree
from tabcollate.core.containers import ATOMS
from tabcollate.core.dtypes import INT64, dtype_of
from tabcollate.core.jagged import jagged_tensor
from tabcollate.core.marks import keep_mark
from tabcollate.core.policy import Options
from tabcollate.engine.core import collate_column
from tabcollate.errors import CollateTypeError, quote
from tabcollate.recipes.base import MAIN, Flag, Recipe, flag_of
from tabcollate.sources.kinds import Kind, kind_of

_PADDING, _MISSING = 0, 1  # their places, before those of the values


def needs_torch(items: list[Any]) -> bool:
    """Whether NumPy would lose a tensor's gradient or its device."""
    tensors = (
        leaf for leaf, _ in tree.leaves(items, tree.only_atoms) if isinstance(leaf, torch.Tensor)
    )
    return any(tensor.requires_grad or not tensor.is_cpu for tensor in tensors)


def beside(items: list[Any], outputs: dict[Flag, Any]) -> dict[Flag, Any]:
    """Moves what was worked out on the CPU, such as a mask or codes, to the samples' device."""
    types = kernels.types_of(items) - ATOMS - {np.ndarray}
    if not types:
        return outputs
    is_flat = types == {torch.Tensor}
    for leaf in items if is_flat else (leaf for leaf, _ in tree.leaves(items, tree.only_atoms)):
        if isinstance(leaf, torch.Tensor) and not leaf.is_cpu:
            return _moved(outputs, leaf.device)
    return outputs


def _moved(outputs: dict[Flag, Any], device: torch.device) -> dict[Flag, Any]:
    return {flag: keep_mark(output, output.to(device)) for flag, output in outputs.items()}


def collate_by_index(
    recipe: Recipe, items: list[Any], dtype: torch.dtype, path: Hashable
) -> dict[Flag, Any]:
    """The recipe lays out the values' places, and torch then gathers the values from them."""
    if recipe.moves is None or recipe.option("transform"):
        raise CollateTypeError(
            f"{type(recipe).__name__} takes real values on the CPU, without gradients. "
            "Give it tensor.detach().cpu()."
        )
    values = _Values()
    places = [values.places(item, row) for row, item in enumerate(items)]
    changes: dict[str, Any] = {"dtype": torch.int64, "fill": _MISSING}
    if recipe.moves == "padded":
        changes["value"] = _PADDING
    outputs = collate_column(replace(recipe, **changes), path, places, Options(INT64))
    pieces, given_fill = values.pieces, getattr(recipe, "fill", None)
    device = next((piece.device for piece in pieces if not piece.is_cpu), torch.device("cpu"))
    if not dtype.is_complex:
        options = Options(dtype_of(dtype))
        recipe.reading(options)
        if device.type != "meta" and (values.gaps or any(piece.dtype != dtype for piece in pieces)):
            collate_column(
                recipe, path, items, options
            )  # for its checks of loss and missing values

    inexact = dtype.is_floating_point or dtype.is_complex
    fill = (math.nan if inexact else 0) if given_fill is None else given_fill
    source = [torch.tensor([getattr(recipe, "value", 0), fill], dtype=dtype, device=device)]
    present = [torch.zeros(2, dtype=torch.bool, device=device)]
    for _, alike in groupby(pieces, lambda piece: piece.dtype):
        joined = torch.cat([piece.to(device) for piece in alike])
        present.append(~joined.isnan())
        joined = joined.to(dtype)
        source.append(
            joined if given_fill is None else joined.where(present[-1], source[0][_MISSING])
        )
    index = outputs.pop(MAIN)
    if index.is_nested:
        return {MAIN: jagged_tensor(torch.cat(source)[index.values().to(device)], index.offsets())}
    index, outputs = keep_mark(index, index.to(device)), _moved(outputs, device)
    if recipe.option("valid"):
        outputs[flag_of(recipe, "valid")] = torch.cat(present)[index]
    return {MAIN: keep_mark(index, torch.cat(source)[index]), **outputs}


class _Values:
    """Collects the values of all samples, flat."""

    def __init__(self) -> None:
        self.pieces: list[torch.Tensor] = []
        self.gaps = False
        self._count = _MISSING + 1

    def places(self, sample: Any, row: int) -> Any:
        """The sample with each value replaced by its place among all of them."""
        try:
            return tree.walk(sample, lambda leaf, _: self._place(leaf), tree.never)
        except CollateTypeError as error:
            error.column, error.row = None, row
            raise

    def _place(self, leaf: Any) -> Any:
        if kind_of(type(leaf)) in (Kind.NONE, Kind.ABSENT):
            self.gaps = True
            return None
        try:
            tensor = (
                leaf
                if isinstance(leaf, torch.Tensor)
                else torch.from_numpy(np.array(leaf, order="C"))
            )
        except (TypeError, ValueError):
            raise CollateTypeError(
                f"expected a tensor, as in other samples, but found {quote(leaf)}. Convert it."
            ) from None
        self.pieces.append(tensor.reshape(-1))
        self._count += tensor.numel()
        return np.arange(self._count - tensor.numel(), self._count).reshape(tensor.shape)
