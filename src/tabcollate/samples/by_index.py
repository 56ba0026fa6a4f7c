"""Collates what can't pass through NumPy: tensors with gradients, on a device, or complex."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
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
from tabcollate.recipes.base import MAIN, Outputs, Recipe, flag_of
from tabcollate.sources.kinds import Kind, kind_of

_PADDING, _MISSING = 0, 1  # their places, before those of the values


def needs_torch(items: list[Any]) -> bool:
    """Whether NumPy would lose a tensor's gradient or its device."""
    return any(tensor.requires_grad or not tensor.is_cpu for tensor in _tensors_in(items))


def _tensors_in(items: list[Any]) -> Iterator[torch.Tensor]:
    found = tree.leaves(items, tree.only_atoms)
    return (leaf for leaf, _ in found if isinstance(leaf, torch.Tensor))


def on_samples_device(items: list[Any], outputs: Outputs) -> Outputs:
    """Moves what was worked out on the CPU, such as a mask or codes, to the samples' device."""
    types = kernels.types_of(items) - ATOMS - {np.ndarray}
    if not types:
        return outputs
    for tensor in items if types == {torch.Tensor} else _tensors_in(items):
        if not tensor.is_cpu:
            return _moved(outputs, tensor.device)
    return outputs


def _moved(outputs: Outputs, device: torch.device) -> Outputs:
    return {flag: keep_mark(output, output.to(device)) for flag, output in outputs.items()}


def collate_by_index(
    recipe: Recipe, items: list[Any], dtype: torch.dtype, path: Hashable
) -> Outputs:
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
    device = next((each.device for each in values.pieces if not each.is_cpu), torch.device("cpu"))
    if not dtype.is_complex:
        options = Options(dtype_of(dtype))
        recipe.reading(options)  # which refuses a fill that the dtype can't hold
        is_cast = any(piece.dtype != dtype for piece in values.pieces)
        if device.type != "meta" and (values.has_missing or is_cast):
            collate_column(recipe, path, items, options)  # only for its errors
    source, present = values.by_place(recipe, dtype, device)
    index = outputs.pop(MAIN)
    if index.is_nested:
        return {MAIN: jagged_tensor(source[index.values().to(device)], index.offsets())}
    index, outputs = keep_mark(index, index.to(device)), _moved(outputs, device)
    if recipe.option("valid"):
        outputs[flag_of(recipe, "valid")] = present[index]
    return {MAIN: keep_mark(index, source[index]), **outputs}


class _Values:
    """Collects the values of all samples, flat."""

    def __init__(self) -> None:
        self.pieces: list[torch.Tensor] = []
        self.has_missing = False
        self._count = _MISSING + 1

    def places(self, sample: Any, row: int) -> Any:
        """The sample with each value replaced by its place among all of them."""
        try:
            return tree.walk(sample, lambda leaf, _: self._place(leaf), tree.never)
        except CollateTypeError as error:
            error.column, error.row = None, row
            raise

    def by_place(
        self, recipe: Recipe, dtype: torch.dtype, device: torch.device
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """What stands at each place, and whether it is a value that is present."""
        given_fill = getattr(recipe, "fill", None)
        usual_fill = math.nan if dtype.is_floating_point or dtype.is_complex else 0
        first = [getattr(recipe, "value", 0), usual_fill if given_fill is None else given_fill]
        parts = [torch.tensor(first, dtype=dtype, device=device)]
        present = [torch.zeros(len(first), dtype=torch.bool, device=device)]
        for _, alike in groupby(self.pieces, lambda piece: piece.dtype):
            joined = torch.cat([piece.to(device) for piece in alike])
            present.append(~joined.isnan())
            joined = joined.to(dtype)
            if given_fill is not None:
                joined = joined.where(present[-1], parts[0][_MISSING])
            parts.append(joined)
        return torch.cat(parts), torch.cat(present)

    def _place(self, leaf: Any) -> Any:
        if kind_of(type(leaf)) in (Kind.NONE, Kind.ABSENT):
            self.has_missing = True
            return None
        try:
            is_tensor = isinstance(leaf, torch.Tensor)
            tensor = leaf if is_tensor else torch.from_numpy(np.array(leaf, order="C"))
        except (TypeError, ValueError):
            raise CollateTypeError(
                f"expected a tensor, as in other samples, but found {quote(leaf)}. Convert it."
            ) from None
        self.pieces.append(tensor.reshape(-1))
        self._count += tensor.numel()
        return np.arange(self._count - tensor.numel(), self._count).reshape(tensor.shape)
