"""Decides, from the names of a batch's columns alone, which recipe takes each."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from tabcollate.engine.names import no_such_column, not_fitted_on
from tabcollate.engine.routes import Routes, is_dropped
from tabcollate.errors import in_column
from tabcollate.recipes.base import DROP, Recipe, key_clash
from tabcollate.recipes.default import DEFAULT
from tabcollate.sources.batch import Names
from tabcollate.sources.fields import parents_of
from tabcollate.sources.metadata import is_index

_Recipes: TypeAlias = dict[Hashable, Recipe | None]


class PlannedKey(NamedTuple):
    name: Hashable
    column: int  # its index, or that of the first input
    recipe: Recipe | None
    inputs: Names = ()  # what it reads, if not the column of its name
    indices: list[int] | None = None  # those of the inputs, unless some are fields


class Plan(NamedTuple):
    keys: list[PlannedKey]
    used: list[int]  # the columns that are read
    added: dict[Hashable, Hashable]  # columns to append, all missing, each with a key that reads it
    skipped: frozenset[Hashable]  # keys without outputs, since the batch lacks their columns
    optional: list[int]  # the columns that a row dict may lack
    sources: frozenset[Hashable]
    fields: frozenset[Hashable]  # routed names that must turn out to be fields
    routed_parents: frozenset[Hashable]  # what routed names are fields of
    parents: frozenset[Hashable]  # those, and what sources are fields of
    wanted: frozenset[Hashable]  # the fields that are missing if no row has them
    joins: frozenset[Hashable]  # the keys that have inputs


def make_plan(
    names: Names, routes: Routes, stored_index: Names, known_fields: Iterable[Hashable] = ()
) -> Plan:
    recipes = _recipes_by_key(names, routes, known_fields)
    added, skipped = _absent(names, recipes, routes)
    # What only a skipped key would have read is still no column for `rest`.
    unread = {name for key in skipped if (each := recipes[key]) for name in each.inputs(key)}
    recipes = {key: recipe for key, recipe in recipes.items() if key not in skipped}
    indices = {name: index for index, name in enumerate([*names, *added])}
    joins = {key: inputs for key, each in recipes.items() if each and (inputs := each.inputs(key))}
    uses = [source for each in joins.values() for source in each]
    sources = frozenset(uses) | unread
    routed = {key for key in recipes if key not in indices and key not in joins}
    routed_parents = frozenset(parent for name in routed for parent in parents_of(name))
    parents = routed_parents.union(*(parents_of(name) for name in uses if name not in indices))
    fields = frozenset(key for key in routed if _if_absent(recipes[key]) != "skip")

    def index_of(name: Hashable) -> int:
        for each in (name, *parents_of(name)):
            if each in indices:
                return indices[each]
        raise no_such_column(name, names)

    used, keys = set(map(index_of, [*routed, *uses])), []
    for key, own in joins.items():
        hides_column = key in indices and key not in sources and key not in parents
        if hides_column and not is_dropped(routes.rest):
            raise key_clash(key, key)
        found = [indices[name] for name in own] if indices.keys() >= set(own) else None
        keys.append(PlannedKey(key, min(map(index_of, own)), recipes[key], own, found))
    for name, index in indices.items():
        # `rest` passes over another key's source, and over a frame's index.
        is_spared = name in sources or (is_index(name, stored_index) and name not in routes.named)
        recipe = routes.recipe(name, DROP) if is_spared else recipes.get(name, DROP)
        has_no_key = is_spared and recipe is DROP and name not in routed_parents
        if has_no_key or name in joins or name in skipped:
            continue
        keys.append(PlannedKey(name, index, recipe))
        if not is_dropped(recipe):
            if not is_known(name, routes, parents):
                raise not_fitted_on(name)
            used.add(index)
    used.update(map(index_of, _leading_columns(recipes, routes, skipped)))
    keys.sort(key=lambda planned: (planned.column, bool(planned.inputs)))
    optional = [index for name, index in indices.items() if routes.may_lack(name)]
    for planned in keys:
        if _if_absent(planned.recipe) != "raise":
            optional += planned.indices or [planned.column]
    return Plan(
        keys,
        used=sorted(used),
        added=added,
        skipped=frozenset(skipped),
        optional=optional,
        sources=sources,
        fields=fields,
        routed_parents=routed_parents,
        parents=parents,
        wanted=fields | sources,
        joins=frozenset(joins),
    )


def _recipes_by_key(names: Names, routes: Routes, known_fields: Iterable[Hashable]) -> _Recipes:
    """Of the batch's columns, and of all that the routing or `fit` names."""
    keys = dict.fromkeys([*names, *routes.columns, *(routes.unrouted or ())])
    recipes = {key: routes.recipe(key, routes.rest) for key in keys}
    available = {*names, *known_fields}
    for key, recipe in recipes.items():
        if recipe is None or not recipe.companions_of(key):
            continue
        # `rest` may have given this recipe to one of the companions too.
        if key in routes.columns or key not in recipe.companions_of(None):
            recipes[key] = routes.with_companions(key, recipe, available)
    return recipes


def _leading_columns(
    recipes: _Recipes, routes: Routes, skipped: set[Hashable]
) -> Iterator[Hashable]:
    """Those that a `like` leads to. They are read even if they are dropped."""
    for key, recipe in recipes.items():
        if recipe is not None and recipe.leader() is not None:
            with in_column(key):
                leader, its = routes.leader_of(recipe)
            if leader not in skipped:
                yield its.columns_of(leader)[0]


def recipe_of_field(
    name: Hashable, inherited: Recipe | None, plan: Plan, routes: Routes
) -> Recipe | None:
    """A field takes its parent's recipe, unless it has its own or is some key's source."""
    otherwise = DROP if name in plan.sources else inherited
    own = routes.recipe(name, otherwise)
    is_other_key = name in plan.joins or (own is not None and own.inputs(name))
    return otherwise if is_other_key else own


def _if_absent(recipe: Recipe | None) -> str:
    return "raise" if recipe is None else recipe.if_absent()


def _absent(
    names: Names, recipes: _Recipes, routes: Routes
) -> tuple[dict[Hashable, Hashable], set[Hashable]]:
    """The columns to add, and the keys to skip."""
    present, added, skipped = set(names), dict[Hashable, Hashable](), set[Hashable]()
    for key, recipe in recipes.items():
        for name in (recipe or DEFAULT).columns_of(key):
            if name in present or not present.isdisjoint(parents_of(name)):
                continue
            if _if_absent(recipe) == "raise" and not routes.may_lack(name):
                choices = "'skip'" if is_dropped(recipe) else "'missing' or 'skip'"
                remedy = f"If a batch may lack it, give it a recipe with absent={choices}."
                raise no_such_column(name, names, remedy)
            if _if_absent(recipe) == "skip" or is_dropped(recipe):
                skipped.add(key)
            else:
                added.setdefault(name, key)
    # Where a struct and its fields are both routed, the fields stand for it.
    inner = {parent for name in added for parent in parents_of(name)}
    skipped |= {name for name, key in added.items() if name in inner and name == key}
    return {name: key for name, key in added.items() if key not in skipped}, skipped


def is_known(name: Hashable, routes: Routes, parents: Container[Hashable]) -> bool:
    """A fitted collator gives the same keys for every batch, so it takes no other columns."""
    if routes.unrouted is None or name in routes.columns or name in parents:
        return True
    return name in routes.unrouted or any(
        routes.unrouted[parent] == DEFAULT
        for parent in parents_of(name)
        if parent in routes.unrouted
    )  # a hook or a wrapper reads that parent
