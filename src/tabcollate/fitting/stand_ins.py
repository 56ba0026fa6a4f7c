"""What `super().collate_batch` gives an override that `fit` or `check` runs for its batch."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from tabcollate.codecs.vocabulary import Hash, needs_labels
from tabcollate.core.policy import Options
from tabcollate.engine.bad_rows import BadRows
from tabcollate.engine.core import Engine
from tabcollate.engine.routes import Routes
from tabcollate.engine.run import Hook
from tabcollate.errors import CollateError
from tabcollate.recipes.base import Recipe
from tabcollate.recipes.fitted import parts_replaced


def stand_in_outputs(batch: Any, engine: Engine, hook: Hook | None) -> dict[Any, Any]:
    """The usual keys, but without what is still to be learnt. Empty if there can be none."""
    options, routes = replace(engine.options, quiet=True, lossy="allow"), engine.routes

    def answer(key: Hashable) -> Recipe | None:
        recipe = routes.recipe(key, routes.rest)
        return rest if recipe is routes.rest else _usable(key, recipe, options)

    try:
        rest = _usable(None, routes.rest, options)
        columns = {key: answer(key) for key in routes.columns}
        usable = Routes(columns, rest, routes.override and answer, None, True)
        silent = BadRows("skip", lambda error: None)
        return Engine(options, usable, engine.device, silent).collate(batch, hook)
    except CollateError:
        return {}  # `fit` or `check` will meet the same


def _usable(key: Hashable, recipe: Recipe | None, options: Options) -> Recipe | None:
    if recipe is None:
        return None
    if labels := parts_replaced(recipe, ("vocabulary",), _with_codes):
        recipe = replace(recipe, **labels)
    if recipe.needs_fit(key, options):
        return replace(recipe, transform=None)  # type: ignore[call-arg]
    return recipe


def _with_codes(vocabulary: object) -> object:
    return Hash(1) if needs_labels(vocabulary) else vocabulary
