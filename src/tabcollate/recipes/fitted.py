"""What `fit` leaves: each recipe as it was declared, and apart from that what was learnt."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from tabcollate.codecs.separators import LearntSeparator
from tabcollate.codecs.time_kinds import TimeKind
from tabcollate.codecs.times import TimeCodec
from tabcollate.codecs.vocabulary import Vocabulary
from tabcollate.errors import check_choice
from tabcollate.recipes.base import DROP, Recipe
from tabcollate.recipes.reading import PerAxis, Reading
from tabcollate.recipes.rows import is_size, per_axis
from tabcollate.recipes.stacking import MAX_WIDTH
from tabcollate.steps.base import NativeStep

T = TypeVar("T")
# These hold objects that were learnt, which a user may copy to other keys.
_SHAREABLE = ("transform", "vocabulary")


@dataclass(frozen=True, eq=False)
class Fitted:
    """One recipe. `recipe` is the declared one with the learnt options."""

    declared: Recipe | None
    learnt: Mapping[str, Any] = field(default_factory=dict)
    recipe: Recipe | None = field(init=False)

    def __post_init__(self) -> None:
        declared, learnt = self.declared, self.learnt
        if "separator" in learnt:
            given = getattr(declared, "separator", None)
            learnt = {**learnt, "separator": _as_learnt(learnt["separator"], given)}
        recipe = replace(declared, **learnt) if declared is not None and learnt else declared
        object.__setattr__(self, "recipe", recipe)

    def with_learnt(self, options: Mapping[str, Any]) -> Fitted:
        return Fitted(self.declared, {**self.learnt, **options}) if options else self

    def origins(self) -> Iterator[tuple[object, object]]:
        """Each step and vocabulary that was learnt, with the one that was declared."""
        for name in self.learnt.keys() & _SHAREABLE:
            learnt, declared = (_parts(getattr(r, name)) for r in (self.recipe, self.declared))
            if len(learnt) == len(declared):
                yield from (p for p in zip(learnt, declared, strict=True) if p[0] is not p[1])


@dataclass(frozen=True)
class Seen:
    """What `fit` saw of one source of one key, and holds later batches to."""

    inner: PerAxis = ()  # the one size, if there is one, of each axis of a row after its first

    times: tuple[str, ...] = ()  # the names of its `TimeKind`s
    zone: str | None = None  # of the times, if Arrow's types gave all the same
    unit: str | None = None  # the `time_unit`, if it was learnt

    def __post_init__(self) -> None:
        object.__setattr__(self, "inner", per_axis(tuple(self.inner) or None, "inner", 1))
        if math.prod(filter(None, self.inner)) > MAX_WIDTH:
            raise ValueError(f"inner sizes may make {MAX_WIDTH:,} values")
        object.__setattr__(self, "times", tuple(self.times))
        for name in self.times:
            check_choice("times", name, [each.lower() for each in TimeKind.__members__])
        if not isinstance(self.zone, str | None) or not isinstance(self.unit, str | None):
            raise TypeError("zone and unit must be text")

    def holding(self, reading: Reading) -> Reading:
        """The reading that holds a batch to this."""
        if self.times and isinstance(codec := reading.codec, TimeCodec):
            kinds = sum(TimeKind[name.upper()].value for name in set(self.times))
            codec = codec.after_fit(kinds, self.zone, self.unit == codec.unit)
            reading = replace(reading, codec=codec)
        # An axis that the recipe gives sizes for is one that may vary.
        inner = tuple(n if axis >= reading.axes else None for axis, n in enumerate(self.inner, 1))
        return replace(reading, inner=inner) if any(inner) and not reading.shapes_only else reading


@dataclass(frozen=True)
class Distribution:
    """How one source's values, or their codes, were spread in `fit`."""

    missing: int = 0
    unknown: int = 0
    edges: tuple[float, ...] = ()
    counts: tuple[int, ...] = (0,)  # below the first edge, and from each

    def __post_init__(self) -> None:
        object.__setattr__(self, "edges", edges := tuple(map(float, self.edges)))
        object.__setattr__(self, "counts", tuple(self.counts))
        is_sound = all(is_size(count, 0) for count in (self.missing, self.unknown, *self.counts))
        if not is_sound or len(self.counts) != len(edges) + 1 or edges != tuple(sorted(edges)):
            raise ValueError("a distribution needs edges in order, and a count around each")


@dataclass(frozen=True, eq=False)
class Fit:
    """A whole collator's."""

    columns: Mapping[Hashable, Fitted]
    rest: Fitted
    # The keys whose recipe came from `rest`, a parent or `recipe_for`. They outrank `columns`.
    inherited: Mapping[Hashable, Fitted] = field(default_factory=dict)
    # The columns that have no recipe. None if a subclass makes the columns, so any may come.
    unrouted: Mapping[Hashable, Fitted] | None = None
    order: tuple[Hashable, ...] = ()  # of the keys
    optional: tuple[Hashable, ...] = ()  # the columns that some rows lacked, so any batch may
    seen: Mapping[Hashable, Mapping[Hashable, Seen]] = field(default_factory=dict)  # by key, source
    # Of each column under a `take`, a sum over its rows that only equal lengths make equal.
    lengths: Mapping[Hashable, int] = field(default_factory=dict)
    distributions: Mapping[Hashable, Mapping[Hashable, Distribution]] = field(default_factory=dict)

    def recipes(self) -> dict[Hashable, Recipe | None]:
        """What the collator shows as its `columns`."""
        return {key: each.recipe for key, each in {**self.columns, **self.inherited}.items()}

    def declared(self) -> dict[Hashable, Recipe | None]:
        return {key: each.declared for key, each in self.columns.items()}

    def vocabularies(self) -> list[Vocabulary]:
        """Those that were learnt."""
        return [learnt for learnt, _ in self._origins.values() if isinstance(learnt, Vocabulary)]

    def edited(self, columns: Mapping[Hashable, Recipe | None], rest: Recipe | None) -> Fit:
        """For a routing that the user may have changed since. Such changes are declared."""
        own, inherited = dict[Hashable, Fitted](), dict[Hashable, Fitted]()
        shown = self.recipes()
        for key, recipe in columns.items():
            if key not in shown or shown[key] is not recipe:
                own[key] = self.split(recipe, self.inherited.get(key) or self.columns.get(key))
                if key in self.inherited:
                    inherited[key] = own[key]
                continue
            if key in self.columns:
                own[key] = self.columns[key]
            if key in self.inherited:
                inherited[key] = self.inherited[key]
        # The counts of a key that is gone, or that now reads other codes, say nothing about it.
        kept = {
            key: each
            for key, each in self.distributions.items()
            if key not in shown or _reads_alike(shown[key], columns.get(key, DROP))
        }
        split = self.split(rest, self.rest)
        return replace(self, columns=own, inherited=inherited, rest=split, distributions=kept)

    def without(self, keys: Container[Hashable]) -> Fit:
        """Without what it holds for these keys beside their recipes."""

        def others(by_key: Mapping[Hashable, T]) -> dict[Hashable, T]:
            return {key: each for key, each in by_key.items() if key not in keys}

        unrouted = self.unrouted and others(self.unrouted)
        return replace(
            self,
            unrouted=unrouted,
            seen=others(self.seen),
            distributions=others(self.distributions),
        )

    def split(self, recipe: Recipe | None, earlier: Fitted | None) -> Fitted:
        """A recipe that may have been made from `earlier`, or from parts of other fitted ones."""
        if earlier is not None and earlier.recipe is recipe:
            return earlier
        declared = parts_replaced(recipe, _SHAREABLE, self._origin)
        if earlier is not None:
            for name in earlier.learnt:
                now, then = getattr(recipe, name, None), getattr(earlier.recipe, name)
                if now is then or (name not in _SHAREABLE and now == then):
                    declared[name] = getattr(earlier.declared, name)
        if recipe is None or not declared:
            return Fitted(recipe)
        learnt = {name: getattr(recipe, name) for name in declared}
        return Fitted(replace(recipe, **declared), learnt)

    def _origin(self, part: object) -> object:
        """By identity, since an equal step or vocabulary that the user made is declared."""
        if id(part) in self._origins:
            return self._origins[id(part)][1]
        if isinstance(part, NativeStep) and part.sources:  # which a recipe may have rearranged
            return next((was for now, was in self._origins.values() if part.is_part_of(now)), part)
        return part

    @cached_property
    def _origins(self) -> dict[int, tuple[object, object]]:
        every = (*self.columns.values(), *self.inherited.values(), self.rest)
        return {id(pair[0]): pair for each in every for pair in each.origins()}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_origins"}


def _as_learnt(separator: object, declared: object) -> object:
    if isinstance(separator, Mapping):
        given = declared if isinstance(declared, Mapping) else {}
        return {name: _as_learnt(each, given.get(name)) for name, each in separator.items()}
    is_learnt = isinstance(separator, str) and declared is None
    return LearntSeparator(separator) if is_learnt else separator


def _reads_alike(first: Recipe | None, second: Recipe | None) -> bool:
    options = ("reads", "source", "vocabulary", "time_unit")
    return all(getattr(first, name, None) == getattr(second, name, None) for name in options)


def parts_replaced(
    recipe: Recipe | None, options: tuple[str, ...], change: Callable[[object], object]
) -> dict[str, Any]:
    """Those of the options in which `change` replaces a step or a vocabulary, as they then are."""
    given = {name: getattr(recipe, name, None) for name in options}
    return {
        name: _mapped(value, change)
        for name, value in given.items()
        if any(change(part) is not part for part in _parts(value))
    }


def _parts(value: object) -> list[object]:
    """An option may list several, and may map each source to its own."""
    if isinstance(value, Mapping):
        value = tuple(value.values())
    return [part for each in value for part in _parts(each)] if type(value) is tuple else [value]


def _mapped(value: object, change: Callable[[object], object]) -> object:
    if isinstance(value, Mapping):
        return {name: _mapped(each, change) for name, each in value.items()}
    return tuple(_mapped(each, change) for each in value) if type(value) is tuple else change(value)
