"""The way back, from a key's values to its column's own units or labels."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from tabcollate.codecs.vocabulary import Hash, Vocabulary, needs_labels
from tabcollate.core.jagged import jagged_tensor
from tabcollate.engine.ops import not_fitted
from tabcollate.engine.routes import Routes
from tabcollate.errors import CollateError, CollateKeyError, CollateTypeError, in_column, quote
from tabcollate.recipes.base import MAIN, Recipe
from tabcollate.sources.fields import parents_of
from tabcollate.steps.transform import Step, is_native, needs_statistics, width_of


def inverse(routes: Routes, key: Hashable, values: Any) -> Any:
    with in_column(key):
        recipe = _recipe_of(key, routes)
        if isinstance(values, torch.Tensor):
            return _inverse(recipe, values)
        try:
            tensor = torch.from_numpy(np.array(values, order="C"))
        except (TypeError, ValueError):
            raise CollateTypeError(
                f"expected numbers of one shape but found {quote(values)}. Pass a tensor."
            ) from None
        result = _inverse(recipe, tensor)
        return result.numpy() if isinstance(result, torch.Tensor) else result


def _recipe_of(key: Hashable, routes: Routes) -> Recipe:
    recipe = routes.rest if routes.fit is None else None
    for name in (*parents_of(key), key):
        recipe = routes.recipe(name, recipe)
    if key in (routes.unrouted or ()) or (recipe is None and key in routes.columns):
        return routes.default(key)
    if recipe is None or recipe.reads != "values":
        raise CollateKeyError("no recipe gives values under this key. Pass a key of columns=.")
    if recipe.moves is None and MAIN not in recipe.code_outputs:
        raise CollateError(
            f"{type(recipe).__name__} does not give its column's values. For the labels of codes, "
            "use the vocabulary's decode()."
        )
    return recipe


def _inverse(recipe: Recipe, values: torch.Tensor) -> Any:
    if values.is_nested:
        flat = _inverse(recipe, values.values())
        if isinstance(flat, torch.Tensor):
            return jagged_tensor(flat, values.offsets())  # type: ignore[attr-defined]
        return [_inverse(recipe, row) for row in values.unbind()]
    given = (
        name for name in ("transform", "vocabulary") if getattr(recipe, name, None) is not None
    )
    if all(recipe.option(name) is not None for name in given):
        return _of_source(recipe, None, values)
    if (widths := recipe.column_widths()) is None:
        raise CollateError("its sources each have their own way back. Give each its own key.")
    if (total := sum(widths.values())) == 1:
        return _of_source(recipe, next(filter(widths.get, widths)), values)
    for source in widths:  # before the shape is judged, which such a step may have changed
        _check_steps(recipe.steps_of(source))
    _check_shape(values, total)
    pairs = zip(widths, torch.split(values, list(widths.values()), -1), strict=True)
    parts = [_of_source(recipe, *pair) for pair in pairs]
    if all(isinstance(part, torch.Tensor) for part in parts):
        return torch.cat(parts, -1)
    cells = (part.tolist() if isinstance(part, torch.Tensor) else part for part in parts)
    return np.concatenate([np.array(each, object) for each in cells], -1).tolist()


def _of_source(recipe: Recipe, source: Hashable, values: torch.Tensor) -> Any:
    values = _undone(recipe.steps_of(source), values)
    if (vocabulary := recipe.option("vocabulary", source)) is None:
        return values
    if isinstance(vocabulary, Vocabulary):
        if not vocabulary.closed or needs_labels(vocabulary):
            return vocabulary.decode(values)
        vocabulary = vocabulary.labels  # whose recipe has codes of its own, as a list's does
    if isinstance(vocabulary, Hash):
        raise CollateError("a Hash keeps no labels. Use a Vocabulary.")
    codes = vocabulary.values() if isinstance(vocabulary, Mapping) else range(len(vocabulary))
    labels = dict.fromkeys(recipe.option(name, source) for name in ("unknown", "fill", "value"))
    labels.update(reversed(list(zip(codes, vocabulary, strict=True))))  # the first of a code wins
    given = values.flatten().tolist()
    if strays := set(given) - labels.keys():
        raise CollateError(
            f"no label has the code {strays.pop()}. Pass codes, such as an argmax gives."
        )
    return np.fromiter(map(labels.get, given), object).reshape(values.shape).tolist()


def _undone(steps: Sequence[Step], values: torch.Tensor) -> torch.Tensor:
    if not steps:
        return values
    _check_steps(steps)
    if (width := width_of(steps) or 1) > 1:
        _check_shape(values, width)
    result = values.float() if values.is_mps else values.double()  # Apple's GPUs lack float64
    for step in reversed(steps):
        result = step.inverse(result)  # type: ignore[attr-defined]
    return result.to(torch.promote_types(values.dtype, torch.float32))


def _check_steps(steps: Sequence[Step]) -> None:
    if any(map(needs_statistics, steps)):
        raise not_fitted()
    for step in reversed(steps):
        if not is_native(step) or not hasattr(step, "inverse"):
            name = getattr(step, "__name__", type(step).__name__)
            raise CollateError(f"its step {name} has no inverse. Predict a key without that step.")


def _check_shape(values: torch.Tensor, width: int) -> None:
    if values.shape[-1:] != (width,):
        raise CollateError(
            f"expected a last axis of {width} columns, but the shape is {tuple(values.shape)}. "
            "Pass values that are laid out as the key's are."
        )
