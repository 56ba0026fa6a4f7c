"""Gives a `transform` the statistics of its first step that lacks them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

from tabcollate.errors import CollateError
from tabcollate.fitting.findings import Facts, Findings, merged
from tabcollate.recipes.base import Recipe
from tabcollate.steps.summaries import Summary
from tabcollate.steps.transform import as_steps, check_width, needs_statistics


def learnt_transform(
    key: Hashable, recipe: Recipe, sources: Mapping[Hashable, Facts], found: Findings
) -> dict[str, Any]:
    """The recipe's new `transform`, if this pass has taught it any. It must have its widths."""
    given, widths = getattr(recipe, "transform", None), recipe.column_widths()
    if widths is not None:
        sources = {name: sources.get(name, Facts()) for name in widths}
    if not isinstance(given, Mapping):
        shared = _learnt(key, given, sources, widths, found, widths is not None)
        return {} if shared is given else {"transform": shared}
    own = {name: recipe.option("transform", name) for name in sources}
    learnt = {
        name: _learnt(key, own[name], {name: facts}, widths, found, False)
        for name, facts in sources.items()
    }
    changes = {name: each for name, each in learnt.items() if each is not own[name]}
    return {"transform": {**given, **changes}} if changes else {}


def _learnt(
    key: Hashable,
    given: Any,
    sources: Mapping[Hashable, Facts],
    widths: Mapping[Hashable, int] | None,
    found: Findings,
    by_column: bool,
) -> Any:
    steps = list(as_steps(given))
    if widths is not None:
        sources = {name: facts for name, facts in sources.items() if widths[name]}
        check_width(steps, sum(widths[name] for name in sources))
    step = next(filter(needs_statistics, steps), None)
    if step is None or any(facts.awaits_widths for facts in sources.values()):
        return given
    summaries = {name: facts.summaries for name, facts in sources.items()}
    if widths is None:  # then the sources share their statistics
        columns = reduce(merged, summaries.values(), list[Summary]())
        summaries = dict.fromkeys(sources, columns)
    else:
        columns = [column for own in summaries.values() for column in own]
    for name, own in (summaries or {None: []}).items():
        if not own or not all(column.count for column in own):
            raise CollateError(
                "it has no value to learn statistics from. Fit on rows that have some, or give the "
                "statistics, as in Standardize(0, 1).",
                column=name,
            )
    if len(columns) > 1:
        check_width([step], len(columns))
    if (fitted := step.fitted(columns, found.rows, by_column or len(columns) > 1)) is None:
        found.too_coarse |= {(key, name): own for name, own in summaries.items()}
        return given
    if by_column and widths is not None:
        fitted = replace(fitted, sources=dict(widths))
    steps[list(map(id, steps)).index(id(step))] = fitted
    return tuple(steps) if isinstance(given, tuple) else steps[0]
