"""Runs a recipe on one field of all samples, and keeps the field's dtype, device and gradients."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch

from tabcollate.dtypes import FLOAT32, INT64, target_of
from tabcollate.errors import CollateError, CollateRuntimeError
from tabcollate.kernels.contract import MAX_DEPTH
from tabcollate.options import Options
from tabcollate.read.python import Kind, as_builtin, kind_of
from tabcollate.recipes import Chain, Jagged, Pad, Recipe, Scalar, Stack
from tabcollate.recipes.base import MAIN, Outputs
from tabcollate.recipes.chained import jagged
from tabcollate.recipes.values import TensorRecipe

_SCALAR = Scalar()
_PYTHON_DTYPES = {bool: np.dtype(bool), int: np.dtype(np.int64), float: np.dtype(np.float64)}


def collate_field(recipe: Recipe | None, items: list[Any], path: Any) -> Outputs:
    """Without a recipe, the items are scalars."""
    recipe = recipe or _SCALAR
    types = set(map(type, items))
    if not isinstance(recipe, TensorRecipe):
        return recipe._apply(path, items, _options(FLOAT32))
    if all(issubclass(cls, np.ndarray | torch.Tensor) for cls in types):
        _check_ranks(items)
    dtypes = _dtypes(items if not isinstance(recipe, Stack) else _stacked(recipe, items), 0)
    dtype = _promote(dtypes)
    if recipe.vocabulary is not None:
        return recipe._apply(path, items, _options(INT64))
    if recipe.frombuffer is not None:
        return recipe._apply(path, items, _options(target_of(recipe.frombuffer)))
    if dtype.is_complex or (
        any(isinstance(each, torch.dtype) for each in dtypes) and _is_live(items, 0)
    ):
        return _by_index(recipe, items, dtype, path)
    return recipe._apply(path, items, _options(target_of(dtype)))


@functools.cache
def _options(target: Any) -> Options:
    return Options(target)


def _stacked(recipe: Stack, items: list[Any]) -> list[Any]:
    return [item.get(name) for item in items if isinstance(item, Mapping) for name in recipe.names]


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


def _dtypes(items: list[Any], depth: int) -> set[Any]:
    """Of NumPy and of torch. Python's numbers count as `default_collate` counts them."""
    found: set[Any] = set()
    types = set(map(type, items))
    for cls in types:
        kind = kind_of(cls)
        alike: list[Any] = (
            items if len(types) == 1 else [item for item in items if type(item) is cls]
        )
        if kind in (Kind.ARRAY, Kind.TENSOR) or issubclass(cls, np.generic):
            found |= {item.dtype for item in alike}
        elif kind in (Kind.LIST, Kind.FOREIGN) and depth < MAX_DEPTH:
            distinct = {id(item): item for item in alike}.values()
            inner = (
                chain.from_iterable(distinct) if kind is Kind.LIST else map(as_builtin, distinct)
            )
            found |= _dtypes(list(inner), depth + 1)
        elif kind is Kind.TIME or kind is Kind.INTEGER:
            found.add(_PYTHON_DTYPES[bool if cls is bool else int])
        elif kind in (Kind.FLOAT, Kind.EXACT):
            found.add(_PYTHON_DTYPES[float])
    if len(found) > 1:  # np.array([]) is float64, and must not make ids floats
        filled = [item for item in items if 0 not in getattr(item, "shape", ())]
        if 0 < len(filled) < len(items):
            return _dtypes(filled, depth)
    return found


def _promote(dtypes: Iterable[Any]) -> torch.dtype:
    """By NumPy's rules among arrays, and by torch's where there are tensors."""
    own = [each for each in dtypes if isinstance(each, torch.dtype)]
    others = [each for each in dtypes if not isinstance(each, torch.dtype)]
    numeric = [
        np.dtype(np.int64) if each.kind in "Mm" else each
        for each in others
        if each.kind in "biufcMm"
    ]
    if numeric:
        own.append(getattr(torch, np.result_type(*numeric).name, torch.float64))
    try:
        return functools.reduce(torch.promote_types, own) if own else torch.float32
    except RuntimeError as error:
        raise CollateError(
            f"the samples' dtypes {own} have no common one. Give the recipe a dtype."
        ) from error


def _is_live(items: Iterable[Any], depth: int) -> bool:
    """Whether NumPy would lose a tensor's gradient or its device."""
    for item in items:
        if isinstance(item, torch.Tensor):
            live = item.requires_grad or not item.is_cpu
        else:
            members = list(item.values()) if isinstance(item, Mapping) else item
            live = isinstance(members, list | tuple) and depth < MAX_DEPTH
            live = live and _is_live(members, depth + 1)
        if live:
            return True
    return False


def _by_index(recipe: TensorRecipe, items: list[Any], dtype: torch.dtype, path: Any) -> Outputs:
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
    outputs = layout._apply(path, places, _options(INT64))
    index = outputs.pop(MAIN).to(device)
    wanted = recipe.dtype or dtype
    if not wanted.is_complex:
        recipe._check(_options(target_of(wanted)))
        if wanted != dtype and device.type != "meta":
            recipe._apply(path, items, _options(target_of(wanted)))  # for its loss checks alone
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
