"""What `fit` remembers beside the recipes: its pins, and how to undo it."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, TypedDict

from tabcollate.codecs.transforms import as_steps, is_by_value, needs_statistics
from tabcollate.codecs.vocabulary import Vocabulary, without_labels
from tabcollate.recipes.base import Recipe
from tabcollate.recipes.default import Default


class Pins(TypedDict):
    """A plain dict, since it is pickled and saved."""

    # `Default`'s options for each column without a recipe. None if a subclass makes the columns.
    unrouted: dict[Hashable, dict[str, Any]] | None
    added: dict[Hashable, Recipe | None]  # keys of `columns` that came from `rest` or a parent
    changed: dict[Hashable, dict[str, list[Any]]]  # by key and option: its value before and after
    learnt: list[Vocabulary]


class Fitted(NamedTuple):
    columns: dict[Hashable, Recipe | None]
    rest: Recipe | None
    pins: Pins | None


def pinned_recipes(pins: Pins | None) -> dict[Hashable, Recipe] | None:
    if pins is None or pins["unrouted"] is None:
        return None
    return {name: Default(**options) for name, options in pins["unrouted"].items()}


def with_vocabularies(recipe: Recipe | None, by_id: Mapping[int, Vocabulary]) -> Recipe | None:
    given: Any = getattr(recipe, "vocabulary", None)
    if recipe is None or given is None:
        return recipe
    if id(given) in by_id:
        return dataclasses.replace(recipe, vocabulary=by_id[id(given)])  # type: ignore[call-arg]
    if recipe.option("vocabulary") is None and not by_id.keys().isdisjoint(map(id, given.values())):
        each = {name: by_id.get(id(own), own) for name, own in given.items()}
        return dataclasses.replace(recipe, vocabulary=each)  # type: ignore[call-arg]
    return recipe


def unfitted(fitted: Fitted) -> Fitted:
    """As before `fit`, but with whatever the user has changed since."""
    columns, rest, pins = fitted
    if pins is None:
        return fitted
    blank = {id(each): without_labels(each) for each in pins["learnt"]}
    transforms = [own["transform"] for own in pins["changed"].values() if "transform" in own]
    pairs = (
        pair for old, new in transforms for pair in zip(as_steps(new), as_steps(old), strict=True)
    )
    unlearnt = {new: old for new, old in pairs if needs_statistics(old)}
    earlier: dict[Hashable, Recipe | None] = {}
    for key, recipe in columns.items():
        if key in pins["added"] and pins["added"][key] == recipe:
            continue
        changed = pins["changed"].get(key, {}).items()
        undone = {
            name: old for name, (old, new) in changed if _is_same(getattr(recipe, name, None), new)
        }
        # A learnt step may have been copied to another key, or put among other steps.
        given = getattr(recipe, "transform", None)
        steps = tuple(
            unlearnt.get(step, step) if is_by_value(step) else step for step in as_steps(given)
        )
        if steps != as_steps(given):
            undone["transform"] = steps if isinstance(given, tuple) else steps[0]
        recipe = dataclasses.replace(recipe, **undone) if recipe and undone else recipe
        earlier[key] = with_vocabularies(recipe, blank)
    return Fitted(earlier, with_vocabularies(rest, blank), None)


def _is_same(value: Any, pinned: Any) -> bool:
    return bool(value == (tuple(pinned) if isinstance(pinned, list) else pinned))
