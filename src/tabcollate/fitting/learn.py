"""Turns findings into the options that `fit` gives each recipe."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable
from typing import Any

from tabcollate.codecs.label_codec import LabelCodec
from tabcollate.codecs.separators import is_uncertain, pick_separator
from tabcollate.codecs.time_objects import SECONDS
from tabcollate.codecs.times import TIME_UNITS
from tabcollate.codecs.vocabulary import Vocabulary, needs_labels, with_counted
from tabcollate.core.policy import Options
from tabcollate.engine.names import no_such_column
from tabcollate.engine.routes import Routes, is_dropped
from tabcollate.errors import CollateError, in_column
from tabcollate.fitting.counts import Tally
from tabcollate.fitting.distributions import count_labels
from tabcollate.fitting.findings import Facts, Findings, Splitting
from tabcollate.fitting.kinds import seen_in
from tabcollate.fitting.statistics import learnt_transform
from tabcollate.recipes.base import Recipe
from tabcollate.recipes.default import DEFAULT
from tabcollate.recipes.fitted import Fit, Fitted, Seen, parts_replaced
from tabcollate.sources.fields import parents_of


def learn(found: Findings, routes: Routes, options: Options, closes: bool) -> Fit:
    """It extends the `fit` of the routes. `closes` says whether any other column is an error."""
    if not found.rows:
        raise CollateError("there are no rows to fit on. Pass some.")
    earlier = routes.fit or Fit(
        {key: Fitted(recipe) for key, recipe in routes.columns.items()}, Fitted(routes.rest)
    )
    columns, inherited = dict(earlier.columns), dict(earlier.inherited)
    unrouted = dict(earlier.unrouted or {})
    seen, lengths = dict(earlier.seen), dict(earlier.lengths)
    counted: dict[int, tuple[Vocabulary, set[Splitting]]] = {}
    coded: list[tuple[Facts, Splitting, int]] = []  # with the id of the vocabulary
    by_key = _sources_by_key(found)
    for key, sources in by_key.items():
        recipe = _recipe_of(key, found, routes)
        is_opaque = any(facts.is_opaque for facts in sources.values())
        if key not in earlier.order and not is_opaque:
            seen[key] = _seen(recipe or DEFAULT, sources, options, closes)
        if routes.fit is None:
            lengths |= {n: f.lengths for n, f in sources.items() if f.lengths is not None}
        if recipe is None or is_opaque:
            fixed = {} if is_opaque else _default_options(sources[key])
            unrouted.setdefault(key, Fitted(DEFAULT, fixed))
            continue
        for name, facts in sources.items():
            if facts.counted is not None:
                vocabulary = recipe.option("vocabulary", name)
                counted.setdefault(id(vocabulary), (vocabulary, set()))[1].add(facts.counted)
                coded.append((facts, facts.counted, id(vocabulary)))
        is_declared = key not in inherited and key in columns and columns[key].recipe is recipe
        own = columns if is_declared else inherited
        with in_column(key):
            changes = _changes(key, recipe, sources, found, options)
            own[key] = earlier.split(recipe, own.get(key)).with_learnt(changes)
    tallies = {each: _tally(each, found) for _, own in counted.values() for each in own}
    learnt = {
        number: _with_labels(vocabulary, [tallies[each] for each in splittings])
        for number, (vocabulary, splittings) in counted.items()
    }
    for facts, splitting, number in coded:
        declared, splittings = counted[number]
        is_only = len(splittings) == 1 and needs_labels(declared)
        facts.values = count_labels(tallies[splitting], learnt[number], is_only)
    distributions = {key: dict(own) for key, own in earlier.distributions.items()}
    for key, sources in by_key.items():
        kept = {name: each.values.kept() for name, each in sources.items() if each.values}
        distributions |= {key: distributions.get(key, {}) | kept} if kept else {}

    def with_labels(fitted: Fitted) -> Fitted:
        changes = parts_replaced(fitted.recipe, ("vocabulary",), lambda v: learnt.get(id(v), v))
        return fitted.with_learnt(changes)

    for own in (columns, inherited):
        for key, fitted in own.items():
            with in_column(key):
                own[key] = with_labels(fitted)
    named = {*columns, *(name for _, name in found.facts)}
    named |= {parent for name in named for parent in parents_of(name)}
    lacking = (found.lacking & named) - found.parents.keys() if routes.fit is None else set()
    fit = Fit(
        columns,
        with_labels(earlier.rest),
        inherited,
        unrouted if closes else None,
        order=tuple(dict.fromkeys([*earlier.order, *by_key])),
        optional=(*earlier.optional, *sorted(lacking, key=str)),
        seen={key: own for key, own in seen.items() if own},
        lengths=lengths,
        distributions=distributions,
    )
    holders = set(found.parents.values())
    for key, recipe in fit.recipes().items():
        with in_column(key):
            _check_seen(key, recipe, found, holders, options, routes.fit is None)
    return fit


def _seen(
    recipe: Recipe, sources: dict[Hashable, Facts], options: Options, has_zones: bool
) -> dict[Hashable, Seen]:
    seen = {}
    for name, facts in sources.items():
        with in_column(name):
            seen[name] = seen_in(facts, recipe.reading(options, name), _unit(facts), has_zones)
    return {name: each for name, each in seen.items() if each != Seen()}


def _default_options(facts: Facts) -> dict[str, Any]:
    unit = _unit(facts)
    return {"ndim": facts.rank} | ({} if unit is None else {"time_unit": unit})


def _sources_by_key(found: Findings) -> dict[Hashable, dict[Hashable, Facts]]:
    by_key: dict[Hashable, dict[Hashable, Facts]] = {}
    holders = set(found.parents.values())
    for (key, name), facts in found.facts.items():
        if name in holders and facts.has_values:
            raise CollateError(
                "it has fields in some rows and values in others. Give all one form.", column=name
            )
        # In a piece where all its rows are missing, a struct shows no fields.
        if name not in holders or facts.is_opaque or facts.is_kept:
            by_key.setdefault(key, {})[name] = facts
    return by_key


def _recipe_of(key: Hashable, found: Findings, routes: Routes) -> Recipe | None:
    parent = found.parents.get(key)
    return routes.recipe(key, routes.rest if parent is None else _recipe_of(parent, found, routes))


def _changes(
    key: Hashable, recipe: Recipe, sources: dict[Hashable, Facts], found: Findings, options: Options
) -> dict[str, Any]:
    if recipe.reads != "values":
        return {}
    changes: dict[str, Any] = {}
    reading, has_several = (
        recipe.reading(options),
        bool(recipe.sources()) and recipe.option("source") is None,
    )
    aligned = {*recipe.aligned(), *recipe.companions_of(key)}
    sources = {name: facts for name, facts in sources.items() if name not in aligned}
    if reading.side_by_side:
        sources = _in_stacked_order(recipe, sources)
        changes |= _stack_changes(recipe, sources)
    elif reading.ndim is None and sources:
        changes["ndim"] = max(reading.axes, *(facts.rank for facts in sources.values()))
    learnt = {
        "separator": {name: _separator(name, recipe, found, options) for name in sources},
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
        changes |= learnt_transform(key, dataclasses.replace(recipe, **changes), sources, found)
    return changes


def _in_stacked_order(recipe: Recipe, sources: dict[Hashable, Facts]) -> dict[Hashable, Facts]:
    """A struct's fields take its place, so that the fitted layout names each."""
    ordered: dict[Hashable, Facts] = {}
    inside: dict[Hashable, list[Hashable]] = {}
    for name in sources:
        for parent in parents_of(name):
            inside.setdefault(parent, []).append(name)
    for source in recipe.sources():
        own = [source] if source in sources else inside.get(source, [source])
        for name in sorted(own, key=lambda name: str(name).split(".")):
            ordered[name] = sources.get(name, Facts())
    return ordered


def _stack_changes(recipe: Recipe, sources: dict[Hashable, Facts]) -> dict[str, Any]:
    given, widths = recipe.option("widths") or {}, {}
    for name, facts in sources.items():
        if facts.width is None and facts.rank and name not in given:
            raise CollateError(
                "all its lists are empty, so nothing shows their width. Give widths=.", column=name
            )
        widths[name] = given.get(name, 1) if facts.width is None else facts.width
    changes = {"names": tuple(sources), "widths": widths}
    return {name: value for name, value in changes.items() if value != getattr(recipe, name)}


def _separator(name: Hashable, recipe: Recipe, found: Findings, options: Options) -> str | None:
    codec = recipe.reading(options, name).codec
    if name not in found.votes or not isinstance(codec, LabelCodec) or not codec.needs_separator:
        return None
    votes = found.votes[name]
    if (separator := pick_separator(votes)) is not None and is_uncertain(separator, votes):
        raise CollateError(
            f"its cells may be lists of labels between {separator!r}, but that is not certain. "
            f"For such lists, give separator={separator!r}, and for others their own. "
            "For one label a cell, give a separator= that no cell has.",
            column=name,
        )
    return separator


def _unit(facts: Facts) -> str | None:
    """The finest. Units that `time_unit` lacks go to the next that holds them."""
    if not (units := facts.units - {"generic"}):
        return None
    if facts.summaries and (len(units) > 1 or not units <= set(TIME_UNITS)):
        raise CollateError("its times are of several units, or of a rare one. Give time_unit=.")
    finest = min(SECONDS.get(unit, SECONDS["D"]) for unit in units)
    return next((unit for unit in TIME_UNITS if SECONDS[unit] <= finest), TIME_UNITS[-1])


def _tally(splitting: Splitting, found: Findings) -> Tally:
    with in_column(name := splitting[0]):
        return found.counts[splitting].totals(pick_separator(found.votes[name]))


def _with_labels(vocabulary: Vocabulary, tallies: list[Tally]) -> Vocabulary:
    tally = Tally()
    for each in tallies:
        tally.merge(each)
    return with_counted(vocabulary, *tally.totals(), tally.has_numbers)


def _check_seen(
    key: Hashable,
    recipe: Recipe | None,
    found: Findings,
    holders: set[Hashable],
    options: Options,
    is_first: bool,
) -> None:
    """Any piece may lack a column, but not all of them."""
    if recipe is not None and (is_dropped(recipe) or (key in holders and not recipe.inputs(key))):
        return
    for name in (recipe and recipe.inputs(key)) or [key]:
        is_required = is_first and (recipe is None or recipe.if_absent() == "raise")
        needs_fit = recipe is not None and recipe.reading(options, name).needs_fit
        if (needs_fit and (key, name) not in found.facts) or (
            is_required and name not in found.names
        ):
            raise no_such_column(name, found.names)
