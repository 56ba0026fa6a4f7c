"""Which recipe is meant for each name."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from tabcollate.core.policy import Options
from tabcollate.errors import CollateError, in_column
from tabcollate.recipes.base import Recipe, as_recipe
from tabcollate.recipes.default import DEFAULT
from tabcollate.recipes.fitted import Fit, Seen
from tabcollate.recipes.reading import Reading
from tabcollate.sources.fields import parents_of

T = TypeVar("T")


def is_dropped(recipe: Recipe | None) -> bool:
    return recipe is not None and recipe.reads == "nothing"


@dataclass(frozen=True)
class Routes:
    columns: Mapping[Hashable, Recipe | None]
    rest: Recipe | None
    override: Callable[[Hashable], Recipe | None] | None = None  # a subclass's recipe_for
    fit: Fit | None = None
    is_lenient: bool = False  # a column that the batch lacks is missing, whatever its recipe says
    _followers: dict[tuple[int, int], tuple[Recipe, ...]] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[object, ...]:
        return Routes, (self.columns, self.rest, self.override, self.fit, self.is_lenient)

    def check(self, options: Options) -> None:
        for name, given in [*self.columns.items(), (None, self.rest)]:
            if (recipe := as_recipe(given, name)) is not None:
                with in_column(name):
                    self.with_sizes(recipe).reading(options)
        if self.rest is not None and (self.rest.sources() or self.rest.aligned()):
            name = type(self.rest).__name__
            raise CollateError(
                f"a {name} with sources needs a key of its own. Put it in columns, not in rest."
            )

    def recipe(self, name: Hashable, otherwise: Recipe | None) -> Recipe | None:
        """The recipe that is meant for this very name, if there is one."""
        if self.override is None or (self.fit is not None and name in self.fit.inherited):
            return self.columns.get(name, otherwise)
        recipe = as_recipe(self.override(name), name)
        is_own = name in self.columns or recipe is not self.rest
        return recipe if is_own and (recipe is not None or otherwise is self.rest) else otherwise

    @cached_property
    def unrouted(self) -> Mapping[Hashable, Recipe] | None:
        """After `fit`, what takes each column that has no recipe. Any other is then an error."""
        if self.fit is None or self.fit.unrouted is None:
            return None
        return {name: each.recipe or DEFAULT for name, each in self.fit.unrouted.items()}

    @cached_property
    def named(self) -> frozenset[Hashable]:
        """The columns that the routing or `fit` asks for by name."""
        inputs = (name for key, each in self.columns.items() if each for name in each.inputs(key))
        return frozenset([*self.columns, *(self.unrouted or ()), *inputs])

    def is_unread(self, name: Hashable) -> bool:
        """Whether a column is dropped, and no key reads it or a field of it."""
        read = (
            source
            for key, each in self.columns.items()
            if not is_dropped(each)
            for source in (each or DEFAULT).columns_of(key)
        )
        is_source = any(name in (source, *parents_of(source)) for source in read)
        return is_dropped(self.recipe(name, self.rest)) and not is_source

    def may_keep_part_of(self, name: Hashable) -> bool:
        """Whether some key may give the cells of this column, or of a field of it, as they are."""
        if self.override is not None or (self.rest is not None and self.rest.reads == "cells"):
            return True
        family = {name, *parents_of(name)}
        return any(kept in family or name in parents_of(kept) for kept in self._kept)

    @cached_property
    def _kept(self) -> list[Hashable]:
        keeping = ((k, each) for k, each in self.columns.items() if each and each.reads == "cells")
        return [name for key, each in keeping for name in each.columns_of(key)]

    def may_lack(self, name: Hashable) -> bool:
        """Whether this column is missing where a batch lacks it, whatever its recipe says."""
        return self.is_lenient or not self._optional.isdisjoint([name, *parents_of(name)])

    @cached_property
    def _optional(self) -> frozenset[Hashable]:
        return frozenset(self.fit.optional if self.fit else ())

    def seen(self, key: Hashable, source: Hashable) -> Seen | None:
        return None if self.fit is None else self.fit.seen.get(key, {}).get(source)

    def had_values(self, key: Hashable, source: Hashable) -> bool:
        """Whether `fit` read values of this source, so that it can't have fields."""
        return self.fit is not None and source in self.fit.distributions.get(key, ())

    def held(self, source: Hashable, reading: Reading) -> Reading:
        """As `fit` holds a source under all its keys."""
        for seen in self._seen_by_source.get(source, ()):
            reading = seen.holding(reading)
        return reading

    @cached_property
    def _seen_by_source(self) -> dict[Hashable, list[Seen]]:
        by_source: dict[Hashable, list[Seen]] = {}
        if self.fit is None:
            return by_source
        for own in self.fit.seen.values():
            for source, seen in own.items():
                by_source.setdefault(source, []).append(seen)
        return by_source

    def in_order(self, keys: Iterable[T], name_of: Callable[[T], Hashable]) -> list[T]:
        """In that of `fit`, whatever order a batch's columns have."""
        if self.fit is None:
            return list(keys)
        places = {key: place for place, key in enumerate(self.fit.order)}
        return sorted(keys, key=lambda key: places.get(name_of(key), len(places)))

    def with_companions(self, key: Hashable, recipe: Recipe, names: Container[Hashable]) -> Recipe:
        """Those among `names`, unless they are dropped by name. `rest` has no say."""
        found = (name for name in recipe.companions_of(key) if name in names)
        present = tuple(name for name in found if not is_dropped(self.recipe(name, None)))
        return recipe.beside(present) if present else recipe

    def default(self, name: Hashable) -> Recipe:
        return DEFAULT if self.unrouted is None else self.unrouted.get(name, DEFAULT)

    def leader_of(self, recipe: Recipe) -> tuple[Hashable, Recipe]:
        """The key at the end of a chain of `like`, and its recipe."""
        seen: list[Hashable] = []
        while (key := recipe.leader()) is not None:
            if key in seen:
                raise CollateError(
                    f"like= leads round in a circle, through {key!r}. Take it off that key."
                )
            seen.append(key)
            recipe = as_recipe(self.recipe(key, self.rest), key) or self.default(key)
        if recipe.moves == "dense" or (len(recipe.sources()) > 1 and not recipe.zips()):
            raise CollateError(
                f"like= needs a key of sequences, which {seen[-1]!r} is not. Name another."
            )
        return seen[-1], recipe

    def with_sizes(self, recipe: Recipe) -> Recipe:
        """With those of the key that it is `like`."""
        if recipe.leader() is None:
            return recipe
        leader = self.leader_of(recipe)[1]
        if (key := (id(recipe), id(leader))) not in self._followers:
            self._followers[key] = recipe.following(leader), recipe, leader  # which keeps the ids
        return self._followers[key][0]
