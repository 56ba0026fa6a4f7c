"""Takes the targets out of a routing, and gives the other keys what was held back for them."""

from __future__ import annotations

import textwrap
from collections.abc import Hashable, Sequence
from dataclasses import replace

from tabcollate.engine.routes import Routes, is_dropped
from tabcollate.errors import CollateError, CollateKeyError
from tabcollate.recipes.base import Drop, Recipe
from tabcollate.recipes.default import DEFAULT
from tabcollate.sources.fields import parents_of

_IGNORED = Drop(absent="skip")


def without_targets(routes: Routes, targets: Sequence[Hashable]) -> dict[Hashable, Recipe | None]:
    """The `columns` for serving."""
    recipes = {key: routes.recipe(key, routes.rest) for key in routes.columns}
    recipes = dict.fromkeys(routes.unrouted or ()) | recipes
    keys = [key for key, recipe in recipes.items() if not is_dropped(recipe)]
    listed = textwrap.shorten(", ".join(map(repr, keys)), 300, placeholder=" ..")
    if not targets:
        raise CollateError(f"for_serving needs the targets. Name some of {listed}.")
    is_ignored = is_dropped(routes.rest) and routes.override is None  # any other column
    for key in targets:
        if key not in keys and (is_ignored or routes.unrouted is not None or key in recipes):
            raise CollateKeyError(f"no key has this name. Use one of {listed}.", column=key)
    kept = {key: recipe for key, recipe in recipes.items() if key not in targets}
    for key, recipe in kept.items():
        if recipe is not None and recipe.leader() in targets:
            kept[key] = replace(routes.with_sizes(recipe), like=None)  # type: ignore[call-arg]
    held = {key: _held_back(recipes.get(key)) for key in targets}
    for key, recipe in kept.items():
        if recipe is None or (take := recipe.option("take")) is None:
            continue
        counts = [n for target, n in held.items() if _are_aligned(key, target, recipes, routes)]
        if (whole := _with_items(take, max(counts, key=abs, default=0))) != take:
            kept[key] = replace(recipe, take=whole)  # type: ignore[call-arg]
    columns = {key: recipe for key, recipe in kept.items() if key in routes.columns}
    read = {name for key in keys if key in kept for name in _sources(key, kept[key])}
    read |= {parent for name in read for parent in parents_of(name)}
    # A request may still have a target's column, which must not go to `rest`.
    for key in targets:
        for name in _sources(key, recipes.get(key)):
            if name not in read and not (is_ignored and not parents_of(name)):
                columns[name] = _IGNORED
    return columns


def _sources(key: Hashable, recipe: Recipe | None) -> tuple[Hashable, ...]:
    return (recipe or DEFAULT).columns_of(key)


def _held_back(target: Recipe | None) -> int:
    """How many of a row's last items a target needs or, negated, how many of its first."""
    take = None if target is None else target.option("take")
    if take is None:
        return 0
    if not isinstance(take, slice):
        return int(-take if take < 0 else -take - 1)
    start, stop = take.start or 0, take.stop
    if start < 0 or stop is None:  # such as [1:], each item's successor
        return int(abs(start))
    return -max(int(stop), 0)


def _with_items(take: int | slice, count: int) -> int | slice | None:
    """The `take` for rows that lack the items that `_held_back` counts."""
    if not isinstance(take, slice):
        is_beside = take < -count if count > 0 else take >= -count
        return take + count if is_beside else take
    start, stop = take.start or 0, take.stop
    if count > 0 and stop is not None and stop < 0:
        start, stop = min(start + count, -1) if start < 0 else start, min(stop + count, 0) or None
    elif count < 0 and start > 0:
        start, stop = max(start + count, 0), stop and (max(stop + count, 1) if stop > 0 else stop)
    else:
        return take
    whole = slice(start or None, stop, take.step)
    return None if whole == slice(None) else whole


def _are_aligned(
    key: Hashable, target: Hashable, recipes: dict[Hashable, Recipe | None], routes: Routes
) -> bool:
    """Whether their lists run side by side: as `like` says, or as `fit` saw."""

    def linked(key: Hashable) -> set[Hashable]:
        recipe = recipes.get(key)
        leader = recipe and recipe.leader()
        return {*_sources(key, recipe), *(() if leader is None else linked(leader))}

    own, theirs = linked(key), linked(target)
    groups = [linked(each) for each in recipes]
    if any(not group.isdisjoint(own) and not group.isdisjoint(theirs) for group in groups):
        return True
    if routes.fit is None or not routes.fit.lengths:
        return True  # nothing says otherwise, and there is no other reason to hold items back
    lengths = routes.fit.lengths
    mine, others = ({lengths[name] for name in each & lengths.keys()} for each in (own, theirs))
    return not mine.isdisjoint(others)
