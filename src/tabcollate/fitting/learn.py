"""Turns findings into the options that `fit` gives each recipe."""

from __future__ import annotations

from collections.abc import Container, Hashable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from tabcollate.codecs.time_objects import SECONDS
from tabcollate.codecs.times import TIME_UNITS
from tabcollate.core.policy import Options
from tabcollate.engine.names import no_such_column
from tabcollate.engine.routes import Routes, is_dropped
from tabcollate.errors import CollateError, in_column
from tabcollate.fitting.findings import Facts, Findings
from tabcollate.fitting.labels import learnt_separator, learnt_vocabularies
from tabcollate.fitting.seen import seen_in
from tabcollate.fitting.statistics import learnt_transform
from tabcollate.recipes.base import Recipe
from tabcollate.recipes.default import DEFAULT
from tabcollate.recipes.fitted import Distribution, Fit, Fitted, Seen, parts_replaced
from tabcollate.sources.fields import parents_of

Sources: TypeAlias = dict[Hashable, Facts]  # of one key, by name
ByKey: TypeAlias = dict[Hashable, Sources]
Recipes: TypeAlias = dict[Hashable, Recipe | None]  # by key


def learn(found: Findings, routes: Routes, options: Options, sees_all: bool) -> Fit:
    """It extends the `fit` of the routes.

    `sees_all` is false if a subclass makes the batches: any column may then come, and as NumPy.
    """
    if not found.rows:
        raise CollateError("there are no rows to fit on. Pass some.")
    earlier = routes.fit or Fit(
        {key: Fitted(recipe) for key, recipe in routes.columns.items()}, Fitted(routes.rest)
    )
    by_key = _sources_by_key(found)
    recipes = {key: _recipe_of(key, found, routes) for key in by_key}
    fit = _with_options(earlier, recipes, by_key, found, options)
    fit = _with_vocabularies(fit, recipes, by_key, found)
    fit = replace(
        fit,
        unrouted=fit.unrouted if sees_all else None,
        order=tuple(dict.fromkeys([*earlier.order, *by_key])),
        seen=dict(earlier.seen) | _seen(recipes, by_key, earlier.order, options, sees_all),
        distributions=_distributions(earlier, by_key),
    )
    if routes.fit is None:
        every = (pair for sources in by_key.values() for pair in sources.items())
        lengths = {name: facts.lengths for name, facts in every if facts.lengths is not None}
        fit = replace(fit, optional=_optional(found, fit), lengths=lengths)
    structs = set(found.parents.values())
    for key, recipe in fit.recipes().items():
        with in_column(key):
            _check_present(key, recipe, found, structs, options, routes.fit is None)
    return fit


def _is_opaque(sources: Sources) -> bool:
    return any(facts.is_opaque for facts in sources.values())


def _with_options(
    fit: Fit, recipes: Recipes, by_key: ByKey, found: Findings, options: Options
) -> Fit:
    """With all that each key learns by itself, which leaves the vocabularies."""
    columns, inherited, unrouted = dict(fit.columns), dict(fit.inherited), dict(fit.unrouted or {})
    for key, sources in by_key.items():
        if _is_opaque(sources):
            unrouted.setdefault(key, Fitted(DEFAULT))
        elif (recipe := recipes[key]) is None:
            unrouted.setdefault(key, Fitted(DEFAULT, _default_options(sources[key])))
        else:
            is_declared = key not in inherited and key in columns and columns[key].recipe is recipe
            own = columns if is_declared else inherited
            with in_column(key):
                changes = _changes(key, recipe, sources, found, options)
                own[key] = fit.split(recipe, own.get(key)).with_learnt(changes)
    return replace(fit, columns=columns, inherited=inherited, unrouted=unrouted)


def _with_vocabularies(fit: Fit, recipes: Recipes, by_key: ByKey, found: Findings) -> Fit:
    counted = [
        (recipe.option("vocabulary", name), facts.counted, facts)
        for key, recipe in recipes.items()
        if recipe is not None and not _is_opaque(by_key[key])
        for name, facts in by_key[key].items()
        if facts.counted is not None
    ]
    learnt = learnt_vocabularies(counted, found)

    def with_labels(key: Hashable, fitted: Fitted) -> Fitted:
        changes = parts_replaced(fitted.recipe, ("vocabulary",), lambda v: learnt.get(id(v), v))
        with in_column(key):
            return fitted.with_learnt(changes)

    return replace(
        fit,
        columns={key: with_labels(key, each) for key, each in fit.columns.items()},
        inherited={key: with_labels(key, each) for key, each in fit.inherited.items()},
        rest=with_labels(None, fit.rest),
    )


def _distributions(earlier: Fit, by_key: ByKey) -> dict[Hashable, Mapping[Hashable, Distribution]]:
    distributions = dict(earlier.distributions)
    for key, sources in by_key.items():
        if kept := {name: each.values.kept() for name, each in sources.items() if each.values}:
            distributions[key] = {**distributions.get(key, {}), **kept}
    return distributions


def _optional(found: Findings, fit: Fit) -> tuple[Hashable, ...]:
    """The columns that are read, and that some rows lacked."""
    named = {*fit.columns, *(name for _, name in found.facts)}
    named |= {parent for name in named for parent in parents_of(name)}
    return tuple(sorted((found.lacking & named) - found.parents.keys(), key=str))


def _seen(
    recipes: Recipes, by_key: ByKey, known: Container[Hashable], options: Options, has_zones: bool
) -> dict[Hashable, dict[Hashable, Seen]]:
    """Of the keys that are not `known` from an earlier pass."""
    seen: dict[Hashable, dict[Hashable, Seen]] = {}
    for key, sources in by_key.items():
        if key in known or _is_opaque(sources):
            continue
        for name, facts in sources.items():
            with in_column(name):
                reading = (recipes[key] or DEFAULT).reading(options, name)
                if (own := seen_in(facts, reading, _unit(facts), has_zones)) != Seen():
                    seen.setdefault(key, {})[name] = own
    return seen


def _default_options(facts: Facts) -> dict[str, Any]:
    unit = _unit(facts)
    return {"ndim": facts.rank} | ({} if unit is None else {"time_unit": unit})


def _sources_by_key(found: Findings) -> ByKey:
    by_key: ByKey = {}
    structs = set(found.parents.values())
    for (key, name), facts in found.facts.items():
        if name in structs and facts.has_values:
            raise CollateError(
                "it has fields in some rows and values in others. Give all one form.", column=name
            )
        # In a piece where all its rows are missing, a struct shows no fields.
        if name not in structs or facts.is_opaque or facts.is_kept:
            by_key.setdefault(key, {})[name] = facts
    return by_key


def _recipe_of(key: Hashable, found: Findings, routes: Routes) -> Recipe | None:
    parent = found.parents.get(key)
    return routes.recipe(key, routes.rest if parent is None else _recipe_of(parent, found, routes))


def _changes(
    key: Hashable, recipe: Recipe, sources: Sources, found: Findings, options: Options
) -> dict[str, Any]:
    if recipe.reads != "values":
        return {}
    changes: dict[str, Any] = {}
    reading = recipe.reading(options)
    has_several = bool(recipe.sources()) and recipe.option("source") is None
    aligned = {*recipe.aligned(), *recipe.companions_of(key)}
    sources = {name: facts for name, facts in sources.items() if name not in aligned}
    if reading.side_by_side:
        sources = _in_stacked_order(recipe, sources)
        changes |= _stack_changes(recipe, sources)
    elif reading.ndim is None and sources:
        changes["ndim"] = max(reading.axes, *(facts.rank for facts in sources.values()))
    codecs = {name: recipe.reading(options, name).codec for name in sources}
    learnt = {
        "separator": {name: learnt_separator(name, codecs[name], found) for name in sources},
        "time_unit": {name: _unit(facts) for name, facts in sources.items()},
    }
    for option, by_name in learnt.items():
        if any(each is not None for each in by_name.values()):
            every = {
                name: recipe.option(option, name) if own is None else own
                for name, own in by_name.items()
            }
            every = {name: each for name, each in every.items() if each is not None}
            changes[option] = every if has_several else next(iter(every.values()))
    if getattr(recipe, "transform", None):
        changes |= learnt_transform(key, replace(recipe, **changes), sources, found)
    return changes


def _in_stacked_order(recipe: Recipe, sources: Sources) -> Sources:
    """A struct's fields take its place, so that the fitted layout names each."""
    ordered: Sources = {}
    inside: dict[Hashable, list[Hashable]] = {}
    for name in sources:
        for parent in parents_of(name):
            inside.setdefault(parent, []).append(name)
    for source in recipe.sources():
        own = [source] if source in sources else inside.get(source, [source])
        for name in sorted(own, key=lambda name: str(name).split(".")):
            ordered[name] = sources.get(name, Facts())
    return ordered


def _stack_changes(recipe: Recipe, sources: Sources) -> dict[str, Any]:
    given, widths = recipe.option("widths") or {}, {}
    for name, facts in sources.items():
        if facts.width is None and facts.rank and name not in given:
            raise CollateError(
                "all its lists are empty, so nothing shows their width. Give widths=.", column=name
            )
        widths[name] = given.get(name, 1) if facts.width is None else facts.width
    changes = {"names": tuple(sources), "widths": widths}
    return {name: value for name, value in changes.items() if value != getattr(recipe, name)}


def _unit(facts: Facts) -> str | None:
    """The finest. Units that `time_unit` lacks go to the next that holds them."""
    if not (units := facts.units - {"generic"}):
        return None
    if facts.summaries and (len(units) > 1 or not units <= set(TIME_UNITS)):
        raise CollateError("its times are of several units, or of a rare one. Give time_unit=.")
    finest = min(SECONDS.get(unit, SECONDS["D"]) for unit in units)
    return next((unit for unit in TIME_UNITS if SECONDS[unit] <= finest), TIME_UNITS[-1])


def _check_present(
    key: Hashable,
    recipe: Recipe | None,
    found: Findings,
    structs: set[Hashable],
    options: Options,
    is_first: bool,
) -> None:
    """Any piece may lack a column, but not all of them."""
    if recipe is not None and (is_dropped(recipe) or (key in structs and not recipe.inputs(key))):
        return
    for name in (recipe or DEFAULT).columns_of(key):
        is_required = is_first and (recipe is None or recipe.if_absent() == "raise")
        needs_fit = recipe is not None and recipe.reading(options, name).needs_fit
        if (needs_fit and (key, name) not in found.facts) or (
            is_required and name not in found.names
        ):
            raise no_such_column(name, found.names)
