"""Decides, from the names and types of a batch's columns alone, what is done with each."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from tabcollate.dtypes import FLOAT32
from tabcollate.errors import CollateError, name_column
from tabcollate.kernels.contract import NO_SOURCE
from tabcollate.options import Options
from tabcollate.read.names import no_such_column, parents_of
from tabcollate.recipes import Drop, Recipe, Stack
from tabcollate.recipes.base import as_recipe, key_clash

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
DROP = Drop()


def is_pandas_index(name: Any) -> bool:
    """Arrow stores the unnamed index of a pandas frame under such a name. It is not a column."""
    return isinstance(name, str) and bool(_PANDAS_INDEX.fullmatch(name))


@dataclass(frozen=True, slots=True)
class Routes:
    columns: Mapping[Any, Recipe | None]
    rest: Recipe | None
    override: Callable[[Any], Recipe | None] | None = None  # a subclass's recipe_for

    def check(self, options: Options) -> None:
        if isinstance(self.rest, Stack):
            raise CollateError("a Stack needs a key of its own. Put it in columns, not in rest.")
        for name, recipe in [*self.columns.items(), (None, self.rest)]:
            _checked(name, recipe, options)

    def recipe(self, name: Any, otherwise: Recipe | None, options: Options) -> Recipe | None:
        """The recipe that is meant for this very name, if there is one."""
        if self.override is None:
            return self.columns.get(name, otherwise)
        recipe = _checked(name, self.override(name), options)
        is_own = name in self.columns or recipe is not self.rest
        return recipe if is_own and (recipe is not None or otherwise is self.rest) else otherwise


def _checked(name: Any, value: Any, options: Options) -> Recipe | None:
    recipe = as_recipe(value, name)
    if recipe is not None:
        try:
            recipe._check(options)
        except CollateError as error:
            name_column(error, name)
            raise
    return recipe


class Plain(NamedTuple):
    """Columns of plain numbers that the kernel can cast to float32 in one call."""

    names: tuple[Any, ...]
    indices: tuple[int, ...]
    sources: bytes


class Step(NamedTuple):
    name: Any
    index_: int  # of the column, or of a Stack's first source
    recipe: Recipe | None
    plain: Plain | None = None  # of a Stack's sources


class Plan(NamedTuple):
    steps: list[Step]
    places: dict[Any, int]
    used: list[int]  # the columns that are read
    dropped: list[int]  # those that are not, unless they are wrapped
    plain: Plain  # of the columns without a recipe
    stacked: frozenset[Any]
    fields: frozenset[Any]  # routed names that must turn out to be fields
    parents: frozenset[Any]  # what those are fields of


def make_plan(names: tuple[Any, ...], sources: bytes, routes: Routes, options: Options) -> Plan:
    places = {name: index for index, name in enumerate(names)}
    recipes = {
        name: routes.recipe(name, routes.rest, options) for name in [*names, *routes.columns]
    }
    stacks = {name: recipe for name, recipe in recipes.items() if isinstance(recipe, Stack)}
    stacked = frozenset(source for stack in stacks.values() for source in stack.names)

    def place_of(name: Any) -> int:
        for candidate in (name, *parents_of(name)):
            if candidate in places:
                return places[candidate]
        raise no_such_column(name, names)

    def plain(chosen: Any, target: Any) -> Plain:
        found = [
            n
            for n in chosen
            if target is FLOAT32 and n in places and sources[places[n]] != NO_SOURCE
        ]
        indices = tuple(places[name] for name in found)
        return Plain(tuple(found), indices, bytes(sources[index] for index in indices))

    fields = frozenset(name for name in recipes if name not in places and name not in stacks)
    used = {place_of(name) for name in [*recipes, *stacked] if name in fields or name in stacked}
    steps = []
    for name, stack in stacks.items():
        if name in places and name not in stacked and not isinstance(routes.rest, Drop):
            raise key_clash(name, name)
        target = (stack._target or options.target) if stack.vocabulary is None else None
        steps.append(Step(name, min(map(place_of, stack.names)), stack, plain(stack.names, target)))
    for name, index in places.items():
        skipped = name in stacked or is_pandas_index(name)
        recipe = routes.recipe(name, DROP, options) if skipped else recipes[name]
        if name not in stacks and not (skipped and recipe is DROP and name not in _parents(fields)):
            steps.append(Step(name, index, recipe))
            used |= set() if isinstance(recipe, Drop) else {index}
    steps.sort(key=lambda step: (step.index_, step.plain is not None))
    unrouted = plain([step.name for step in steps if step.recipe is None], options.target)
    dropped = [step.index_ for step in steps if step.index_ not in used]
    return Plan(steps, places, sorted(used), dropped, unrouted, stacked, fields, _parents(fields))


def _parents(fields: frozenset[Any]) -> frozenset[Any]:
    return frozenset(parent for name in fields for parent in parents_of(name))
