"""What is seen in some of the data. Findings merge, in any order, to those of all of it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import add
from typing import NamedTuple

from tabcollate.codecs.missing import Missing
from tabcollate.errors import CollateError, in_column
from tabcollate.fitting.counts import LabelCounts
from tabcollate.fitting.distributions import Counted
from tabcollate.recipes.stacking import other_grid
from tabcollate.steps.summaries import Summary


class Splitting(NamedTuple):
    """A column, and all that decides which labels its cells hold."""

    name: Hashable
    expects_lists: bool
    separator: str | None
    missing: Missing | None


@dataclass
class Facts:
    """Of one column, as one key reads it."""

    rank: int = 0
    has_values: bool = False
    units: set[str] = field(default_factory=set)  # of times that were read without a time_unit
    width: int | None = None  # in a Stack
    grid: tuple[int, ...] | None = None  # likewise, the shape of rows that have several axes
    summaries: list[Summary] = field(default_factory=list)  # by column, for the step to learn
    awaits_widths: bool = False  # without which the steps before that one can't run
    # By rank and axis, the lengths of the lists inside rows that have values. A few are enough.
    sizes: dict[tuple[int, int], set[int]] = field(default_factory=dict)
    values: Counted | None = None  # unless they are labels that are being learnt
    time_kinds: int = 0  # `TimeKind`s
    zones: set[str | None] = field(default_factory=set)  # of those times that are not in UTC
    lengths: int | None = None  # under a `take`, the sum of a hash of each row's
    counted: Splitting | None = None  # under which its labels are counted
    is_kept: bool = False  # as cells, with any fields
    is_opaque: bool = False  # a wrapper or a hook decides how it is read

    def merge(self, other: Facts) -> None:
        if None not in (self.width, other.width) and self.width != other.width:
            raise CollateError(
                f"it is {self.width} wide in some rows and {other.width} in others. Give the "
                "Stack widths= to find the odd rows, or route the column with Pad()."
            )
        if self.grid and other.grid and self.grid != other.grid:
            raise other_grid(None, other.grid, self.grid, None)
        self.grid = self.grid or other.grid
        self.rank, self.units = max(self.rank, other.rank), self.units | other.units
        for place, sizes in other.sizes.items():
            self.sizes[place] = set(sorted(self.sizes.get(place, set()) | sizes)[:3])
        self.time_kinds, self.zones = self.time_kinds | other.time_kinds, self.zones | other.zones
        if other.values is not None:
            self.values = other.values if self.values is None else self.values + other.values
        if other.lengths is not None:
            self.lengths = ((self.lengths or 0) + other.lengths) % 2**32
        self.has_values |= other.has_values
        self.is_kept |= other.is_kept
        self.is_opaque |= other.is_opaque
        self.width = other.width if self.width is None else self.width
        self.counted = self.counted or other.counted
        self.summaries = merged(self.summaries, other.summaries)
        self.awaits_widths |= other.awaits_widths


def merged(ours: list[Summary], theirs: list[Summary]) -> list[Summary]:
    """Columns are kept apart only as long as both have as many."""
    if len(ours) == len(theirs):
        return list(map(add, ours, theirs))
    return [reduce(add, ours + theirs)] if ours and theirs else ours or theirs


@dataclass
class Findings:
    rows: int = 0
    names: dict[Hashable, None] = field(default_factory=dict)  # of the columns and fields
    lacking: set[Hashable] = field(default_factory=set)  # the columns that some rows don't have
    parents: dict[Hashable, Hashable] = field(default_factory=dict)  # by field
    facts: dict[tuple[Hashable, Hashable], Facts] = field(default_factory=dict)  # by key and name
    counts: dict[Splitting, LabelCounts] = field(default_factory=dict)
    votes: defaultdict[Hashable, Counter[str | None]] = field(
        default_factory=partial(defaultdict, Counter)
    )

    # By key and name, the summaries that `learn` found too coarse, for the next pass to refine.
    too_coarse: dict[tuple[Hashable, Hashable], list[Summary]] = field(default_factory=dict)

    def merge(self, other: Findings) -> None:
        self.lacking |= other.lacking
        if self.rows and other.rows:
            self.lacking |= self.names.keys() ^ other.names.keys()
        self.rows += other.rows
        self.names |= other.names
        self.parents |= other.parents
        for name, votes in other.votes.items():
            self.votes[name].update(votes)
        for (key, name), facts in other.facts.items():
            with in_column(name):
                self.facts.setdefault((key, name), Facts()).merge(facts)
        for splitting, counts in other.counts.items():
            with in_column(splitting.name):
                self.counts.setdefault(splitting, LabelCounts()).merge(counts)
                self.counts[splitting].bound(self.votes.get(splitting.name, Counter()))
