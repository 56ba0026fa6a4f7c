"""What a collator's outputs are like, found by laying out made-up rows of several sizes."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch

from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.engine.ops import not_fitted
from tabcollate.engine.routes import Routes
from tabcollate.errors import CollateError, in_column
from tabcollate.recipes.base import Recipe, flag_of, output_key
from tabcollate.recipes.default import DEFAULT
from tabcollate.recipes.fitted import Seen
from tabcollate.recipes.reading import Reading
from tabcollate.recipes.rows import per_axis
from tabcollate.sources.fields import parents_of
from tabcollate.steps.transform import spread_of, width_of

Categories: TypeAlias = int | Mapping[Hashable, int | None] | None


class OutputSpec(NamedTuple):
    """One output of a collator.

    Attributes:
        dtype: None for the list that `Keep` gives.
        shape: With None where it varies, as the number of rows does.
        categories: The size of an embedding table for its codes, or None. Where sources have
            their own vocabularies or edges, it maps each source to that.
    """

    dtype: torch.dtype | None
    shape: tuple[int | None, ...]
    categories: Categories


def output_spec(routes: Routes, options: Options) -> dict[Any, OutputSpec]:
    keys = routes.in_order({**routes.columns, **(routes.unrouted or {})}, lambda key: key)
    recipes = {key: routes.columns.get(key) or routes.default(key) for key in keys}
    own_columns = (key for key, recipe in recipes.items() if not recipe.inputs(key))
    structs = {parent for key in own_columns for parent in parents_of(key)}
    for key, default in (routes.unrouted or {}).items():
        if default == DEFAULT:  # `fit` could fix nothing
            raise CollateError(
                "a hook or a wrapper decides what it gives. Route it instead.", column=key
            )
    spec, quiet = dict[Any, OutputSpec](), replace(options, quiet=True)
    for key, recipe in recipes.items():
        if recipe.reads == "cells" and key not in structs:
            spec[key] = OutputSpec(None, (None,), None)
        elif recipe.reads != "nothing" and (key not in structs or recipe.inputs(key)):
            with in_column(key):
                spec.update(_specs(key, routes, routes.with_sizes(recipe), quiet))
    return spec


def _specs(
    key: Hashable, routes: Routes, recipe: Recipe, options: Options
) -> Iterator[tuple[Hashable, OutputSpec]]:
    if recipe.needs_fit(key, options):
        raise not_fitted()
    names, shared = recipe.columns_of(key), recipe.reading(options)
    categories = _categories(recipe, names)
    if shared.side_by_side and not set(names) <= set(recipe.option("widths") or ()):
        yield key, OutputSpec(shared.dtype.torch, (None, None), categories)
        if recipe.option("valid"):
            valid = output_key(key, flag_of(recipe, "valid"))
            yield valid, OutputSpec(torch.bool, (None, None), None)
        return
    readings = {
        name: (routes.seen(key, name) or Seen()).holding(recipe.reading(options, name))
        for name in names
    }
    # The multiples of a Track are those of the recipe that it tracks.
    multiples = per_axis(getattr(recipe, "of", recipe).option("multiple"))
    longer = 1 + max([2, *filter(None, multiples)])
    probes = [
        recipe.lay_out([_rows(*each, recipe, count, length) for each in readings.items()], options)
        for count, length in [(2, 2), (3, longer), (1, 0)]
    ]
    for flag, tensor in probes[0].items():
        shape = _common_shape([probe[flag].shape for probe in probes])
        own = categories if flag in recipe.code_outputs else None
        yield output_key(key, flag), OutputSpec(tensor.dtype, shape, own)


def _categories(recipe: Recipe, names: Sequence[Hashable]) -> Categories:
    """One number if the sources share their codes, and else that of each."""
    sizes = {name: recipe.categories(name) for name in names if name not in recipe.aligned()}
    steps = recipe.steps_of()
    shares_steps = steps and not (recipe.column_widths() and width_of(steps))
    is_shared = recipe.option("vocabulary") is not None or shares_steps
    is_one = len(set(sizes.values())) == 1 and (is_shared or not any(sizes.values()))
    return next(iter(sizes.values())) if is_one else sizes


def _common_shape(shapes: list[torch.Size]) -> tuple[int | None, ...]:
    """With None where they differ, and for the ragged axis of a jagged tensor."""

    def is_fixed(axis: int, size: object) -> bool:
        return isinstance(size, int) and all(each[axis : axis + 1] == (size,) for each in shapes)

    return tuple(size if is_fixed(axis, size) else None for axis, size in enumerate(shapes[0]))


def _rows(name: Hashable, reading: Reading, recipe: Recipe, count: int, length: int) -> Ragged:
    """`count` rows whose lists are as near to `length` as the reading allows."""
    dtype, sizes = reading.dtype, []
    is_dense = reading.as_scalars or reading.side_by_side
    for axis in range(0 if is_dense else reading.ndim or reading.axes):
        limit = reading.limits[axis] if axis < len(reading.limits) else None
        fixed = reading.inner[axis - 1] if 0 < axis <= len(reading.inner) else None
        sizes.append(fixed or (length if limit is None else min(length, limit)))
    bounds = [
        np.arange(count * math.prod(sizes[:axis]) + 1) * size for axis, size in enumerate(sizes)
    ]
    width = (recipe.option("widths") or {}).get(name)
    shape: tuple[int, ...] = (count * math.prod(sizes),) if width is None else (count, width)
    if (spread := spread_of(reading.steps)) > 1:
        shape = (*shape, spread)
    values = np.full(shape, reading.is_mask, dtype.storage)  # a mask of zeros may be a bad row
    least = (0, *(size or 0 for size in reading.inner))[: len(bounds)]
    return Ragged(values, tuple(bounds), fresh=True, widths=least, name=name, dtype=dtype)
