"""What `fit` notes of a source so that later batches can be held to it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from tabcollate.codecs.clock import ClockCodec
from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.time_kinds import INSTANTS, TimeKind, kinds_of
from tabcollate.codecs.times import TimeCodec
from tabcollate.core.dtypes import FLOAT64
from tabcollate.core.ragged import Ragged
from tabcollate.engine.alignment import lengths_of
from tabcollate.engine.program import Source
from tabcollate.engine.read import read_column
from tabcollate.fitting.findings import Facts
from tabcollate.recipes.fitted import Seen
from tabcollate.recipes.reading import Reading
from tabcollate.recipes.stacking import MAX_WIDTH
from tabcollate.sources.column import Column
from tabcollate.sources.levels import Leaves, Times


@dataclass(frozen=True, eq=False)
class UnitCodec(Codec):
    """Reads numbers, and notes the units of any times among them."""

    units: set[str] = field(default_factory=set)

    joins_units: ClassVar[bool] = True  # `fit` fixes the finest

    def times(self, times: Times) -> Ragged:
        self.units.add(np.datetime_data(times.dtype)[0])
        return super().times(times)


@dataclass(frozen=True, eq=False)
class _KindCodec(TimeCodec):
    """Reads times, and notes their kinds and zones."""

    facts: Facts = field(kw_only=True)

    def _judged(self, leaves: Leaves, rows: Ragged) -> Ragged:
        self.facts.time_kinds |= (kinds := int(np.bitwise_or.reduce(kinds_of(leaves, rows))))
        if kinds & TimeKind.ZONED:
            self.facts.zones.add(leaves.zone if isinstance(leaves, Times) else None)
        return rows


def note_times(column: Column, reading: Reading, facts: Facts) -> None:
    codec = reading.codec
    if facts.units or isinstance(codec, TimeCodec):
        unit = (codec.unit if isinstance(codec, TimeCodec) else "") or "s"
        noting = _KindCodec(**replace(codec, dtype=FLOAT64).settings(), unit=unit, facts=facts)
        read_column(column, noting, *reading.early_cut)


def note_shape(rows: Ragged, facts: Facts) -> None:
    facts.rank, facts.has_values, facts.sizes = rows.rank, not rows.missing().all(), {}
    if rows.values.size:
        lengths = [np.unique(np.diff(offsets))[:3].tolist() for offsets in rows.offsets[1:]]
        regular = [[size] for size in rows.values.shape[1 if rows.offsets else 2 :]]
        sizes = [[], *lengths, *regular]
        facts.sizes = {(rows.rank, axis): set(each) for axis, each in enumerate(sizes)}


def hashed_lengths(source: Source, column: Column) -> int | None:
    """The same for columns whose lists run side by side, in any order of the rows."""
    whole = replace(source, reading=replace(source.reading, take=None))
    if (lengths := lengths_of(whole, column)) is None:
        return None
    scattered = (lengths.astype(np.uint64) * np.uint64(0x9E3779B1)) ** 2 >> np.uint64(16)
    return int(scattered.sum()) % 2**32


def seen_in(facts: Facts, reading: Reading, unit: str | None, has_zones: bool) -> Seen:
    """`unit` is the one that was learnt. NumPy, which hooks get in place of Arrow, has no zones."""
    kinds = facts.time_kinds
    if kinds & INSTANTS and not has_zones:
        kinds |= INSTANTS
    times = tuple(name.lower() for name, kind in TimeKind.__members__.items() if kind & kinds)
    has_zone = isinstance(reading.codec, ClockCodec) and len(facts.zones) == 1
    return Seen(_inner(facts, reading), times, next(iter(facts.zones)) if has_zone else None, unit)


def _inner(facts: Facts, reading: Reading) -> tuple[int | None, ...]:
    if {rank for rank, _ in facts.sizes} != {facts.rank}:
        return ()
    inner = []
    for axis in range(1, facts.rank):
        sizes = facts.sizes[facts.rank, axis]
        size = max(sizes) if len(sizes - {0}) == 1 else None
        # Beside points an empty list is a missing one. Beside labels or lone items it is short.
        is_point = size != 1 and reading.dtype.is_float and not reading.codec.reads_labels
        inner.append(size if is_point or 0 not in sizes else None)
    return tuple(inner) if any(inner) and math.prod(filter(None, inner)) <= MAX_WIDTH else ()
