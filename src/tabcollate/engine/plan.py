"""Decides, from the names of a batch's columns alone, which recipe takes each, and with which."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tabcollate.core.policy import Options
from tabcollate.engine.names import no_such_column
from tabcollate.errors import CollateError, in_column
from tabcollate.recipes.base import DROP, Reading, Recipe, as_recipe, key_clash
from tabcollate.recipes.default import DEFAULT
from tabcollate.sources.batch import Names
from tabcollate.sources.fields import parents_of
from tabcollate.sources.metadata import is_pandas_index


def is_dropped(recipe: Recipe | None) -> bool:
    return recipe is not None and recipe.reads == "nothing"


@dataclass(frozen=True, slots=True)
class Routes:
    columns: Mapping[Hashable, Recipe | None]
    rest: Recipe | None
    override: Callable[[Hashable], Recipe | None] | None = None  # a subclass's recipe_for

    def check(self, options: Options) -> None:
        for name, given in [*self.columns.items(), (None, self.rest)]:
            if (recipe := as_recipe(given, name)) is not None:
                with in_column(name):
                    recipe.reading(options)
        if self.rest is not None and self.rest.sources():
            name = type(self.rest).__name__
            raise CollateError(f"a {name} needs a key of its own. Put it in columns, not in rest.")

    def recipe(self, name: Hashable, otherwise: Recipe | None) -> Recipe | None:
        """The recipe that is meant for this very name, if there is one."""
        if self.override is None:
            return self.columns.get(name, otherwise)
        recipe = as_recipe(self.override(name), name)
        is_own = name in self.columns or recipe is not self.rest
        return recipe if is_own and (recipe is not None or otherwise is self.rest) else otherwise


class Step(NamedTuple):
    name: Hashable
    column: int  # its index, or that of the first source
    recipe: Recipe | None
    has_sources: bool = False  # it reads those from the batch, not a column of its name


@dataclass(slots=True)
class Group:
    """Steps with like recipes. `places` says where each stands among all steps."""

    recipe: Recipe | None
    reading: Reading
    has_sources: bool
    together: bool
    names: list[Hashable] = field(default_factory=list)
    indices: list[int] = field(default_factory=list)
    places: list[int] = field(default_factory=list)
    sources: list[int] | None = None  # their indices, unless some are fields


class Plan(NamedTuple):
    steps: list[Step]
    groups: list[Group]
    dropped: list[Group]  # which are read only if they are wrapped
    used: list[int]  # the columns that are read
    sources: frozenset[Hashable]
    fields: frozenset[Hashable]  # routed names that must turn out to be fields
    parents: frozenset[Hashable]  # what those are fields of
    holders: frozenset[Hashable]  # those, and what sources are fields of
    wanted: frozenset[Hashable]  # the names that may be fields
    shared: frozenset[Hashable]  # the columns that several steps read


def make_plan(names: Names, routes: Routes, options: Options) -> Plan:
    indices = {name: index for index, name in enumerate(names)}
    recipes = {name: routes.recipe(name, routes.rest) for name in [*names, *routes.columns]}
    joins = {name: each.sources() for name, each in recipes.items() if each and each.sources()}
    uses = [source for each in joins.values() for source in each]
    sources = frozenset(uses)
    fields = frozenset(name for name in recipes if name not in indices and name not in joins)
    parents = frozenset(parent for name in fields for parent in parents_of(name))
    holders = parents.union(*(parents_of(name) for name in sources if name not in indices))

    def index_of(name: Hashable) -> int:
        for candidate in (name, *parents_of(name)):
            if candidate in indices:
                return indices[candidate]
        raise no_such_column(name, names)

    used = {index_of(name) for name in [*recipes, *uses] if name in fields or name in sources}
    steps = []
    for name, own in joins.items():
        if name in indices and name not in sources and not is_dropped(routes.rest):
            raise key_clash(name, name)
        steps.append(Step(name, min(map(index_of, own)), recipes[name], True))
    for name, index in indices.items():
        skipped = name in sources or is_pandas_index(name)
        recipe = routes.recipe(name, DROP) if skipped else recipes[name]
        if name not in joins and not (skipped and recipe is DROP and name not in parents):
            steps.append(Step(name, index, recipe))
            if not is_dropped(recipe):
                used.add(index)
                uses.append(name)
    steps.sort(key=lambda step: (step.column, step.has_sources))
    groups, dropped = group_steps(steps, parents, holders, options)
    for group in groups:
        own = joins[group.names[0]] if group.has_sources else ()
        group.sources = [indices[name] for name in own] if indices.keys() >= set(own) else None
    shared = frozenset(name for name, count in Counter(uses).items() if count > 1)
    return Plan(
        steps,
        groups,
        dropped,
        sorted(used),
        sources,
        fields,
        parents,
        holders,
        fields | sources,
        shared,
    )


def group_steps(
    steps: Iterable[Step],
    parents: Container[Hashable],
    holders: Container[Hashable],
    options: Options,
) -> tuple[list[Group], list[Group]]:
    """The groups that give outputs, in the order of their first steps, and the dropped steps."""
    groups: dict[Hashable, Group] = {}
    for place, (name, index, recipe, has_sources) in enumerate(steps):
        has_values = recipe is None or (
            recipe.reads in ("values", "shapes") and not recipe.sources()
        )
        together = has_values and name not in holders
        key = (recipe and recipe.likeness) if together else place
        if key not in groups:
            with in_column(name):
                reading = (recipe or DEFAULT).reading(options)
            groups[key] = Group(recipe, reading, has_sources, together)
        groups[key].names.append(name)
        groups[key].indices.append(index)
        groups[key].places.append(place)
    parts: tuple[list[Group], list[Group]] = [], []
    for group in groups.values():
        parts[is_dropped(group.recipe) and group.names[0] not in parents].append(group)
    return parts
