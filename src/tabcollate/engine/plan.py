"""Decides, from the names of a batch's columns alone, which recipe takes each, and with which."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from tabcollate.codecs.vocabulary_codec import CodeCodec
from tabcollate.core.dtypes import INT64
from tabcollate.core.policy import Options
from tabcollate.engine.names import no_such_column, not_fitted_on
from tabcollate.engine.routes import Routes, is_dropped
from tabcollate.errors import in_column
from tabcollate.recipes.base import DROP, Recipe, key_clash
from tabcollate.recipes.default import DEFAULT
from tabcollate.recipes.reading import Reading
from tabcollate.sources.batch import Batch, Names
from tabcollate.sources.fields import parents_of
from tabcollate.sources.metadata import is_index

_PARENTS_KEPT = 256


class Step(NamedTuple):
    name: Hashable  # its key
    column: int  # its index, or that of the first input
    recipe: Recipe | None
    inputs: Names = ()  # what it reads, if not the column of its name
    indices: list[int] | None = None  # those of the inputs, unless some are fields


@dataclass(slots=True)
class Group:
    """Steps with like recipes. The lists have an entry for each."""

    together: bool  # whether their columns may be read as one
    are_labels: bool  # one a row; their recipes may then differ in the vocabulary
    is_tied: bool  # whether the lengths of their rows are to be checked
    steps: list[Step] = field(default_factory=list)
    recipes: list[Recipe] = field(default_factory=list)  # never None, and with the sizes of `like`
    readings: list[Reading] = field(default_factory=list)
    keys: list[Hashable] = field(default_factory=list)
    names: list[Hashable] = field(default_factory=list)  # of the columns
    indices: list[int] = field(default_factory=list)
    places: list[int] = field(default_factory=list)  # among all steps


class FieldPlan(NamedTuple):
    groups: list[Group]
    dropped: list[Group]
    unknown: list[int]  # the fields that `fit` did not see


class Plan(NamedTuple):
    steps: list[Step]
    groups: list[Group]
    dropped: list[Group]  # which are read only if they are wrapped
    used: list[int]  # the columns that are read
    added: dict[Hashable, Hashable]  # columns to append, all missing, each with a key that reads it
    skipped: frozenset[Hashable]  # keys without outputs, since the batch lacks their columns
    optional: list[int]  # the columns that a row dict may lack
    sources: frozenset[Hashable]
    fields: frozenset[Hashable]  # routed names that must turn out to be fields
    parents: frozenset[Hashable]  # what routed names are fields of
    holders: frozenset[Hashable]  # those, and what sources are fields of
    wanted: frozenset[Hashable]  # the fields that are missing if no row has them
    shared: frozenset[Hashable]  # the columns that are read more than once
    joins: frozenset[Hashable]  # the keys of the steps that have inputs
    searched: list[str]  # the parents among whose fields a companion may be
    of_fields: dict[Hashable, tuple[Names, Recipe | None, FieldPlan]]  # the last, by parent


def make_plan(
    names: Names, routes: Routes, options: Options, stored_index: Names, known_fields: Names = ()
) -> Plan:
    keys = dict.fromkeys([*names, *routes.columns, *(routes.pinned or ())])
    recipes = {key: routes.recipe(key, routes.rest) for key in keys}
    companions, available = set[Hashable](), {*names, *known_fields}
    for key, recipe in recipes.items():
        if recipe is None or not (wanted := recipe.companions_of(key)):
            continue
        # `rest` may have given this recipe to one of the companions too.
        if key in routes.columns or key not in recipe.companions_of(None):
            recipes[key] = routes.with_companions(key, recipe, available)
            companions.update(wanted)
    added, skipped = _absent(names, recipes, routes)
    # What only a skipped key would have read is still no column for `rest`.
    unread = {name for key in skipped if (each := recipes[key]) for name in each.inputs(key)}
    recipes = {key: recipe for key, recipe in recipes.items() if key not in skipped}
    indices = {name: index for index, name in enumerate([*names, *added])}
    joins = {key: inputs for key, each in recipes.items() if each and (inputs := each.inputs(key))}
    uses = [source for each in joins.values() for source in each]
    sources = frozenset(uses) | unread
    routed = {key for key in recipes if key not in indices and key not in joins}
    parents = frozenset(parent for name in routed for parent in parents_of(name))
    holders = parents.union(*(parents_of(name) for name in uses if name not in indices))
    fields = frozenset(key for key in routed if _if_absent(recipes[key]) != "skip")

    def index_of(name: Hashable) -> int:
        return next(indices[each] for each in (name, *parents_of(name)) if each in indices)

    used, steps = set(map(index_of, [*routed, *uses])), []
    for key, own in joins.items():
        if (
            key in indices
            and key not in sources
            and key not in holders
            and not is_dropped(routes.rest)
        ):
            raise key_clash(key, key)
        found = [indices[name] for name in own] if indices.keys() >= set(own) else None
        steps.append(Step(key, min(map(index_of, own)), recipes[key], own, found))
    for name, index in indices.items():
        is_unused = name in sources or (is_index(name, stored_index) and name not in routes.named)
        recipe = routes.recipe(name, DROP) if is_unused else recipes.get(name, DROP)
        if (
            name in joins
            or name in skipped
            or (is_unused and recipe is DROP and name not in parents)
        ):
            continue
        steps.append(Step(name, index, recipe))
        if not is_dropped(recipe):
            if not is_known(name, routes, holders):
                raise not_fitted_on(name)
            used.add(index)
            uses.append(name)
    for key, recipe in recipes.items():
        if recipe is not None and recipe.leader() is not None:
            with in_column(key):
                leader, its = routes.leader_of(recipe)
            if leader not in skipped:
                name = (its.inputs(leader) or [leader])[0]
                if indices.keys().isdisjoint([name, *parents_of(name)]):
                    raise no_such_column(name, names)
                used.add(index_of(name))
                uses += [name, *(recipe.inputs(key) or [key])]
        uses += joins.get(key, ()) if recipe is not None and recipe.aligned() else ()
    steps.sort(key=lambda step: (step.column, bool(step.inputs)))
    optional = [
        index
        for step in steps
        if routes.is_lenient or _if_absent(step.recipe) != "raise"
        for index in step.indices or [step.column]
    ]
    return Plan(
        steps,
        *group_steps(steps, routes, parents, holders, options),
        used=sorted(used),
        added=added,
        skipped=frozenset(skipped),
        optional=optional,
        sources=sources,
        fields=fields,
        parents=parents,
        holders=holders,
        wanted=fields | sources,
        shared=frozenset(name for name, count in Counter(uses).items() if count > 1),
        joins=frozenset(joins),
        searched=sorted({parent for name in companions for parent in parents_of(name)}),
        of_fields={},
    )


def read_by(plan: Plan, batch: Batch) -> list[int]:
    """The columns that are used, and those that are dropped but have a wrapper."""
    return plan.used + [each.indices[0] for each in wrapped_among(plan.dropped, batch)]


def wrapped_among(dropped: list[Group], batch: Batch) -> list[Group]:
    if not batch.may_have_wrappers:
        return []
    return [each for each in dropped if batch.is_wrapped(each.indices[0])]


def plan_fields(
    parent: Hashable,
    names: Names,
    recipe: Recipe | None,
    plan: Plan,
    routes: Routes,
    options: Options,
) -> FieldPlan:
    """`recipe` is the parent's, which its fields take unless they have their own."""
    known = plan.of_fields.get(parent)
    if known and known[0] == names and known[1] is recipe and routes.override is None:
        return known[2]
    steps, unknown = [], []
    for index, name in enumerate(names):
        inherited = DROP if name in plan.sources else recipe
        own = routes.recipe(name, inherited)
        if name in plan.joins or (own is not None and own.inputs(name)):
            own = inherited  # it is the key of several columns' outputs, or of another's
        # Only the fields of a name that is a string can be routed, and so pinned.
        if not isinstance(parent, str) or is_dropped(own) or is_known(name, routes, plan.holders):
            steps.append(Step(name, index, own))
        else:
            unknown.append(index)
    made = FieldPlan(*group_steps(steps, routes, plan.parents, plan.holders, options), unknown)
    if len(plan.of_fields) >= _PARENTS_KEPT:  # keys of dicts may be each batch's own
        plan.of_fields.clear()
    plan.of_fields[parent] = names, recipe, made
    return made


def _if_absent(recipe: Recipe | None) -> str:
    return "raise" if recipe is None else recipe.if_absent()


def _absent(
    names: Names, recipes: dict[Hashable, Recipe | None], routes: Routes
) -> tuple[dict[Hashable, Hashable], set[Hashable]]:
    """The columns to add, and the keys to skip."""
    present, added, skipped = set(names), dict[Hashable, Hashable](), set[Hashable]()
    for key, recipe in recipes.items():
        for name in (recipe and recipe.inputs(key)) or [key]:
            if name in present or not present.isdisjoint(parents_of(name)):
                continue
            if _if_absent(recipe) == "raise" and not routes.is_lenient:
                raise no_such_column(name, names)
            if _if_absent(recipe) == "skip" or is_dropped(recipe):
                skipped.add(key)
            else:
                added.setdefault(name, key)
    # Where a struct and its fields are both routed, the fields stand for it.
    inner = {parent for name in added for parent in parents_of(name)}
    skipped |= {name for name, key in added.items() if name in inner and name == key}
    return {name: key for name, key in added.items() if key not in skipped}, skipped


def is_known(name: Hashable, routes: Routes, holders: Container[Hashable]) -> bool:
    """A fitted collator gives the same keys for every batch, so it takes no other columns."""
    if routes.pinned is None or name in routes.columns or name in holders:
        return True
    return name in routes.pinned or any(
        routes.pinned[parent] == DEFAULT for parent in parents_of(name) if parent in routes.pinned
    )  # a hook or a wrapper reads that parent


def group_steps(
    steps: Iterable[Step],
    routes: Routes,
    parents: Container[Hashable],
    holders: Container[Hashable],
    options: Options,
) -> tuple[list[Group], list[Group]]:
    """The groups that give outputs, in the order of their first steps, and the dropped steps."""
    groups: dict[Hashable, Group] = {}
    for place, step in enumerate(steps):
        name = step.inputs[0] if step.inputs else step.name
        with in_column(step.name):
            recipe = routes.default(name) if step.recipe is None else routes.with_sizes(step.recipe)
            reading = recipe.reading(options)
        is_single = not step.inputs or (
            step.indices is not None and step.inputs == (recipe.option("source"),)
        )
        together = recipe.reads in ("values", "shapes") and is_single and name not in holders
        together = together and recipe.reads_alike()
        are_labels = together and _is_one_label(recipe, reading)
        key: Hashable = recipe.likeness if together else place
        if are_labels:
            key = tuple(each for each in recipe.likeness if each[0] != "vocabulary")
        if (group := groups.get(key)) is None:
            is_tied = recipe.leader() is not None or bool(recipe.aligned())
            group = groups[key] = Group(together, are_labels, is_tied)
        group.steps.append(step)
        group.recipes.append(recipe)
        group.readings.append(reading)
        group.keys.append(step.name)
        group.names.append(name)
        group.indices.append(step.column)
        group.places.append(place)
    parts: tuple[list[Group], list[Group]] = [], []
    for group in groups.values():
        parts[is_dropped(group.recipes[0]) and group.names[0] not in parents].append(group)
    return parts


def _is_one_label(recipe: Recipe, reading: Reading) -> bool:
    codec = reading.codec
    is_plain = isinstance(codec, CodeCodec) and codec.dtype is INT64 and codec.separator is None
    return is_plain and reading.ndim == 0 and not reading.needs_fit
