"""Takes one piece of the data through the stages, and notes what it sees."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.separators import LIST_LIKE, count_separators, pick_separator
from tabcollate.codecs.transforms import Step, as_steps, needs_statistics, transform
from tabcollate.codecs.vocabulary import Vocabulary, needs_labels
from tabcollate.codecs.vocabulary_codec import CodeCodec
from tabcollate.core.dtypes import FLOAT64, INT64
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.engine import stages
from tabcollate.engine.bad_rows import BadRows
from tabcollate.engine.core import Engine
from tabcollate.engine.fields import Blanks
from tabcollate.engine.outputs import Collector
from tabcollate.engine.plan import Plan
from tabcollate.engine.read import read_column
from tabcollate.engine.routes import Routes
from tabcollate.engine.walk import Use, Walk
from tabcollate.errors import CollateError
from tabcollate.fitting.counts import CountingCodec, LabelCounts
from tabcollate.fitting.findings import Facts, Findings
from tabcollate.fitting.moments import Moments
from tabcollate.kernels.contract import MISSING_CODE, Array
from tabcollate.recipes.base import Recipe
from tabcollate.recipes.reading import Reading
from tabcollate.recipes.stacking import grid_of
from tabcollate.sources.batch import Batch
from tabcollate.sources.column import SingleValue
from tabcollate.sources.levels import Times
from tabcollate.sources.select import text_cells


@dataclass
class Observer:
    """The settings for observing pieces, which are pickled for Ray's tasks."""

    options: Options
    routes: Routes
    bad_rows: BadRows
    growing: list[Vocabulary]  # those that have labels, and are to get more
    is_hooked: bool  # unrouted columns are a subclass's business
    prepare: Callable[[Any], Any] | None  # what a subclass does to a batch before it is routed

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self.options, self.routes, None, self.bad_rows)

    def observe(self, data: Any) -> tuple[Findings, list[CollateError]]:
        """Also gives the bad cells that were left out."""
        batch, plan = self._engine.open(
            self.prepare(data) if self.prepare else data, self.is_hooked
        )

        def attempt(rows: Batch, blanks: Blanks, options: Options) -> Findings:
            return _Observation(rows, plan, self, options, blanks).findings()

        return self._engine.run(attempt, batch, plan, self.is_hooked, _as_fitted)


def _bare_cells(use: Use) -> tuple[pa.Array, Array] | None:
    """The distinct cells and their counts, if the column is one whose separator is to be picked."""
    codec = use.reading.codec
    is_open = isinstance(codec, CodeCodec) and codec.expects_lists and codec.parse_lists
    if not is_open or codec.separator is not None or (cells := text_cells(use.column)) is None:
        return None
    counted = cells.drop_null().value_counts()
    return counted.field("values"), counted.field("counts").to_numpy()


def _with_separator(reading: Reading, cells: pa.Array, votes: Counter[str | None]) -> Reading:
    """As far as this piece shows it."""
    separator = pick_separator(votes)
    if (
        separator is None
        and not votes[LIST_LIKE]
        and getattr(read_column(cells, reading.codec), "faults", None)
    ):
        separator = "|"  # a label such as "(no genres listed)" is sound if other pieces show one
    return replace(reading, codec=replace(reading.codec, separator=separator))


def _as_fitted(use: Use) -> Reading:
    if (cells := _bare_cells(use)) is None:
        return use.reading
    return _with_separator(use.reading, cells[0], count_separators(*cells))


@dataclass(frozen=True, eq=False)
class _UnitCodec(Codec):
    units: set[str] = field(default_factory=set)

    joins_units: ClassVar[bool] = True  # the finest is pinned

    def times(self, times: Times) -> Ragged:
        self.units.add(np.datetime_data(times.dtype)[0])
        return super().times(times)


class _Observation(Walk):
    def __init__(
        self, batch: Batch, plan: Plan, observer: Observer, options: Options, blanks: Blanks
    ) -> None:
        hook = self._hooked if observer.is_hooked else None
        super().__init__(batch, plan, observer.routes, options, hook, blanks)
        self._growing = observer.growing
        self._found = Findings(batch.row_count(plan.used))

    def findings(self) -> Findings:
        found = self._found
        self.walk()
        found.names |= dict.fromkeys(
            name for name in self.batch.names if name not in self.plan.added
        )
        found.names |= dict.fromkeys(self.fields.present)
        found.parents = self.fields.parents
        return found

    def _hooked(self, name: Hashable, value: Any) -> None:
        self._found.facts[name, name] = Facts(is_opaque=True)

    def of_fields(
        self, name: Hashable, value: Any, recipe: Recipe | None, is_wrapper: bool
    ) -> Collector:
        if is_wrapper or not isinstance(name, str):
            self._hooked(name, value)
            return Collector(None)
        return super().of_fields(name, value, recipe, is_wrapper)

    def visit(self, use: Use) -> bool:
        facts = Facts(is_opaque=use.is_wrapped or isinstance(use.column, SingleValue))
        facts.is_kept = use.recipe.reads == "cells"
        if use.is_wrapped and use.reading.needs_fit:
            raise CollateError(
                "a wrapper can't be fitted. Put its recipe in the collator's columns."
            )
        if use.name in self.plan.added:
            return True
        if not facts.is_kept and not facts.is_opaque and not self._observe(use, facts):
            return False
        self._found.facts[use.key, use.name] = facts
        return True

    def _observe(self, use: Use, facts: Facts) -> bool:
        reading, vocabulary = use.reading, use.recipe.option("vocabulary", use.name)
        is_counted = reading.codec.reads_labels and (
            needs_labels(vocabulary) or any(vocabulary is each for each in self._growing)
        )
        if (cells := _bare_cells(use)) is not None:
            reading = _with_separator(reading, cells[0], votes := count_separators(*cells))
        counter = CountingCodec(**{**_settings(reading.codec), "dtype": INT64})
        if type(reading.codec) is Codec:
            reading = replace(
                reading, codec=_UnitCodec(**_settings(reading.codec), units=facts.units)
            )
        is_whole = reading.take is None and not any(each is not None for each in reading.limits)
        if is_counted and is_whole and cells is None:
            reading = replace(reading, codec=counter, fill=np.array(MISSING_CODE))
        if (rows := stages.prepare(use.name, use.column, reading, self.options)) is None:
            return False
        facts.rank = rows.rank
        facts.has_values = not rows.missing().all()
        if cells is not None:
            self._found.votes[use.name] = votes
        if is_counted:
            facts.counted = use.name, use.reading.codec.expects_lists, use.reading.codec.separator
            if facts.counted not in self._found.counts:
                self._count(use, facts, cells, counter, rows if reading.codec is counter else None)
        steps = as_steps(use.recipe.option("transform")) if reading.cast_to else ()
        unfitted = next((place for place, step in enumerate(steps) if needs_statistics(step)), None)
        if reading.side_by_side:
            self._observe_block(use, facts, rows, None if unfitted is None else steps[:unfitted])
        elif unfitted is not None:
            self._observe_rows(use, facts, steps[:unfitted])
        return True

    def _count(
        self,
        use: Use,
        facts: Facts,
        cells: tuple[pa.Array, Array] | None,
        codec: CountingCodec,
        rows: Ragged | None,
    ) -> None:
        counts = LabelCounts()
        if cells is not None:
            counts.cells.add(*cells)
        else:
            whole = Reading(codec, fill=np.array(MISSING_CODE))
            rows = (
                stages.prepare(use.name, use.column, whole, self.options) if rows is None else rows
            )
            assert rows is not None
            codec.count(rows, counts.labels)
        assert facts.counted is not None
        self._found.counts[facts.counted] = counts

    def _observe_block(
        self, use: Use, facts: Facts, rows: Ragged, steps: tuple[Step, ...] | None
    ) -> None:
        if not facts.has_values and not (rows.rank and rows.values.size):
            return  # nothing shows its width
        block = use.recipe.block(rows)
        facts.width, facts.grid = block.shape[1], grid_of(rows)
        if steps is not None:
            facts.moments = Moments.of(transform(block, steps))

    def _observe_rows(self, use: Use, facts: Facts, steps: tuple[Step, ...]) -> None:
        """Of whole rows, but with the inner axes as the statistics will meet them."""
        given = use.reading
        limits = (None, *given.limits[1:]) if given.limits else ()
        whole = Reading(
            given.codec,
            given.axes,
            given.ndim,
            None,
            limits,
            given.keep_last,
            steps=steps,
            cast_to=FLOAT64,
            rounds=True,
        )
        rows = stages.prepare(use.name, use.column, whole, self.options)
        if rows is None or not rows.values.size or rows.missing().all():
            return
        sizes = {rows.values.shape[-1]} if rows.values.ndim > 1 else set()
        if rows.rank > 1 and not sizes:
            sizes = set(np.unique(np.diff(rows.offsets[-1])).tolist()) - {0}
        facts.moments = Moments.of(
            rows.values.reshape(-1, sizes.pop() if rows.rank > 1 and len(sizes) == 1 else 1)
        )


def _settings(codec: Codec) -> dict[str, Any]:
    return {each.name: getattr(codec, each.name) for each in fields(Codec)}
