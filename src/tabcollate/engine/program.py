"""A routing as it runs on batches of one schema."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from tabcollate.engine.ops import Op
from tabcollate.engine.plan import Plan
from tabcollate.engine.schema import Field
from tabcollate.recipes.base import Recipe
from tabcollate.recipes.reading import Reading


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    """A column, read as `reading` says and taken through `ops`. The result is a `Ragged`."""

    number: int
    field: Field
    reading: Reading
    ops: tuple[Op, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Alignment:
    """Two sources whose rows must have the same lengths, after `take`."""

    follower: Source
    leader: Source
    leader_key: Hashable
    is_optional: bool = False  # the follower is a companion


@dataclass(frozen=True, slots=True, eq=False)
class Key:
    """A recipe that lays out its sources, or else something that is called with a whole column."""

    name: Hashable
    recipe: Recipe
    sources: tuple[Source, ...] = ()
    call: Literal["hook", "cells", "wrapper", "single value"] | None = None
    field: Field | None = None  # which is passed to `call`
    # The column whose outputs the routing can't know: that of a wrapper, say.
    opaque: tuple[Hashable] | None = None


@dataclass(eq=False)
class Program:
    plan: Plan
    sources: list[Source] = field(default_factory=list)
    alignments: list[Alignment] = field(default_factory=list)
    keys: list[Key] = field(default_factory=list)  # in the order of their outputs
    # Followers that the batch lacks. They get as many missing items as their leaders have.
    stand_ins: list[Alignment] = field(default_factory=list)
    followers: list[tuple[Hashable, Hashable]] = field(default_factory=list)  # keys, and `like`'s
    unexpected: list[Field] = field(default_factory=list)  # which `fit` did not see
    had_values: set[Field] = field(default_factory=set)  # those of them that now have fields
    # The fields of each column that has any, and those of them that are read.
    fields: dict[Hashable, tuple[list[Field], set[int]]] = field(default_factory=dict)
    used: list[int] = field(default_factory=list)  # the batch's columns that are read

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        for source in self.sources:
            yield f"%{source.number} = read {source.field.name!r} as {source.reading.codec}"
            yield from (f"%{source.number} = {op}" for op in source.ops)
        for each in self.alignments:
            yield f"align %{each.follower.number} with %{each.leader.number}"
        for key in self.keys:
            if key.field is not None:
                yield f"{key.name!r} = call {key.call} with {key.field.name!r}"
            else:
                sources = " ".join(f"%{source.number}" for source in key.sources)
                yield f"{key.name!r} = lay out {sources} as {key.recipe!r}"
