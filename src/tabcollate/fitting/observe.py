"""Takes one piece of the data through the stages, and notes what it sees."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from tabcollate.codecs.label_codec import LabelCodec
from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.separators import LIST_LIKE, count_separators, pick_separator
from tabcollate.codecs.vocabulary import Hash, Vocabulary, needs_labels
from tabcollate.core.dtypes import FLOAT64, INT64
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.engine.bad_rows import BadRows
from tabcollate.engine.core import Engine
from tabcollate.engine.issues import Issues
from tabcollate.engine.machine import prepare
from tabcollate.engine.program import Key, Source
from tabcollate.engine.read import read_column
from tabcollate.engine.routes import Routes
from tabcollate.engine.run import Run
from tabcollate.engine.schema import names_of
from tabcollate.errors import CollateError, in_column
from tabcollate.fitting.counts import CountingCodec, LabelCounts, counted_cells
from tabcollate.fitting.distributions import Counted, count_column, count_rows, gives_values_as_read
from tabcollate.fitting.findings import Facts, Findings, Splitting
from tabcollate.fitting.labels import lacks_labels, only_tokens, refuse_missing_words
from tabcollate.fitting.seen import UnitCodec, hashed_lengths, note_shape, note_times
from tabcollate.kernels.contract import MISSING_CODE, Array
from tabcollate.recipes.base import Recipe
from tabcollate.recipes.reading import Reading
from tabcollate.recipes.stacking import shape_of
from tabcollate.sources.column import Column, SingleValue
from tabcollate.steps.summaries import Summary
from tabcollate.steps.transform import spread_of

Cells: TypeAlias = tuple[pa.Array, Array]  # a column's distinct ones, and how often each comes


@dataclass
class Observer:
    """The settings for observing pieces, which are pickled for Ray's tasks."""

    options: Options
    routes: Routes
    bad_rows: BadRows
    growing: list[Vocabulary]  # those that have labels, and are to get more
    is_hooked: bool  # unrouted columns are a subclass's business
    prepare: Callable[[Any], Any] | None  # what a subclass does to a batch before it is routed
    # By key and name, what the last pass found where this one is to look closer.
    earlier: dict[tuple[Hashable, Hashable], list[Summary]] = field(default_factory=dict)
    is_first_pass: bool = True

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self.options, self.routes, None, self.bad_rows)

    def observe(self, data: Any, is_delimited: bool = False) -> tuple[Findings, list[CollateError]]:
        """Also gives the bad cells that were left out."""
        engine = self._engine
        batch = engine.batch_of(self.prepare(data) if self.prepare else data, self.is_hooked)
        lacking = {batch.names[index] for index in batch.lacking}
        work = partial(self.findings, is_delimited=is_delimited)
        findings, bad_cells = engine.run(batch, work, self.is_hooked)
        findings.lacking |= lacking
        return findings, [] if bad_cells is None else bad_cells.errors()

    def findings(self, run: Run, is_delimited: bool) -> Findings:
        return _Observation(run, self, is_delimited).findings()


class Use(NamedTuple):
    """One column, as one key's recipe reads it."""

    name: Hashable
    column: Column
    recipe: Recipe
    reading: Reading
    earlier: list[Summary]


def _cells_to_split(use: Use) -> Cells | None:
    """None unless the column's separator is to be picked."""
    codec = use.reading.codec
    is_open = isinstance(codec, LabelCodec) and codec.needs_separator
    return counted_cells(use.column) if is_open else None


def _with_separator(reading: Reading, cells: pa.Array, votes: Counter[str | None]) -> Reading:
    """As far as this piece shows it."""
    separator = pick_separator(votes)
    if separator is None and not votes[LIST_LIKE]:
        rows = read_column(cells, reading.codec)
        if rows is not None and rows.faults:
            separator = "|"  # a label such as "(no genres listed)" is sound if others show one
    return replace(reading, codec=replace(reading.codec, separator=separator))


class _Observation:
    """The program's last op for `fit`, in place of each layout."""

    def __init__(self, run: Run, observer: Observer, is_delimited: bool) -> None:
        self._earlier, self._is_delimited = observer.earlier, is_delimited
        self._is_first_pass = observer.is_first_pass
        self._only_tokens: CollateError | None = None  # which no policy for bad cells may skip
        self._run, self._growing, self.options = run, observer.growing, run.options
        # Rows of another width, which count only among rows that have no bad cell.
        self._odd_rows = Issues(run.issues.is_tolerant)
        self._taken = {each.field for each in run.program.sources if each.reading.take is not None}
        self._found = Findings(run.columns.batch.row_count(run.program.used))

    def findings(self) -> Findings:
        run, found = self._run, self._found
        for key in run.program.keys:
            self._observe_key(key)
        if self._only_tokens is not None:
            raise self._only_tokens
        if not run.nested:
            run.refuse_unexpected()
            run.align(run.program.alignments)
        if not run.issues:
            run.issues.update(self._odd_rows)
        found.names = dict.fromkeys(run.columns.batch.names)
        for parent, (children, _) in run.program.fields.items():
            found.parents |= dict.fromkeys(names_of(children), parent)
            found.names |= dict.fromkeys(run.columns.present(children))
        return found

    def _observe_key(self, key: Key) -> None:
        facts = self._found.facts
        if key.opaque is not None:
            if any(source.reading.needs_fit for source in key.sources):
                raise CollateError(
                    "a wrapper can't be fitted. Put its recipe in the collator's columns.",
                    column=key.name,
                )
            (name,) = key.opaque
            facts[name, name] = Facts(is_opaque=True)
            return
        added = self._run.program.plan.added
        if key.field is not None and key.field.name not in added:
            facts[key.name, key.field.name] = Facts(is_kept=True)
        for source in key.sources:
            name = source.field.name
            if name not in added and (seen := self._observe_source(key, source)) is not None:
                facts[key.name, name] = seen

    def _observe_source(self, key: Key, source: Source) -> Facts | None:
        run, name = self._run, source.field.name
        if (column := run.column(source.field)) is None:
            return None
        if isinstance(column, SingleValue):
            return Facts(is_opaque=True)
        earlier = self._earlier.get((key.name, name), [])
        use, facts = Use(name, column, key.recipe, source.reading, earlier), Facts()
        # A part of the rows, in search of bad cells, must be split as the whole is.
        with in_column(name):
            coding, codec = use.recipe.option("vocabulary", name), use.reading.codec
            takes_any = isinstance(coding, Hash) or self._is_learnt(coding)
            if self._is_delimited and takes_any and codec.reads_labels and codec.missing is None:
                refuse_missing_words(column)
            if (cells := _cells_to_split(use)) is None:
                reading = use.reading
            else:
                self._found.votes[name] = count_separators(*cells)
                reading = _with_separator(use.reading, cells[0], self._found.votes[name])

        def observe(column: Column) -> bool:
            return self._observe(use._replace(column=column), reading, cells, facts)

        has_values = run.issues.attempt(name, observe, column)
        if has_values is False:
            run.nested.append(source.field)
        elif has_values and reading.take is not None and len(self._taken) > 1:
            facts.lengths = hashed_lengths(source, column)
        return facts if has_values else None

    def _is_learnt(self, vocabulary: object) -> bool:
        return needs_labels(vocabulary) or any(vocabulary is each for each in self._growing)

    def _observe(self, use: Use, reading: Reading, cells: Cells | None, facts: Facts) -> bool:
        """False if the column has fields."""
        vocabulary = use.recipe.option("vocabulary", use.name)
        is_counted = reading.codec.reads_labels and self._is_learnt(vocabulary)
        counter = CountingCodec(**replace(reading.codec, dtype=INT64).settings())
        if type(reading.codec) is Codec:
            reading = replace(
                reading, codec=UnitCodec(**reading.codec.settings(), units=facts.units)
            )
        is_whole = reading.take is None and not any(each is not None for each in reading.limits)
        if is_counted and is_whole and cells is None:
            fill = None if reading.fill is None else np.array(MISSING_CODE)
            reading = replace(reading, codec=counter, fill=fill)
            if not reading.side_by_side and self._count_cells(use, reading, facts):
                return True
        if (rows := prepare(use.name, use.column, reading, self.options)) is None:
            return False
        if reading.codec.reads_labels and not is_counted and lacks_labels(vocabulary, rows):
            self._only_tokens = only_tokens(use.name, vocabulary)
        if spread_of(reading.steps) > 1:  # the axis that a step adds is not the column's
            note_shape(replace(rows, values=rows.values[..., 0], flags=None), facts)
        else:
            note_shape(rows, facts)
        if self._is_first_pass:
            note_times(use.column, reading, facts)
            if not is_counted and not reading.shapes_only:
                facts.values = self._count_values(use, reading, rows if is_whole else None)
        if is_counted:
            facts.counted = _splitting(use)
            if facts.counted not in self._found.counts:
                own = rows if reading.codec is counter else None
                self._found.counts[facts.counted] = self._label_counts(use, cells, counter, own)
        if reading.side_by_side:
            try:
                self._observe_block(use, facts, rows)
            except CollateError as error:
                self._odd_rows.note(use.name, error)
        elif reading.to_learn is not None:
            self._observe_rows(use, facts)
        return True

    def _count_values(self, use: Use, reading: Reading, rows: Ragged | None) -> Counted | None:
        """For `compare`. None if there are bad cells in what the recipe cuts off."""
        if rows is not None and gives_values_as_read(reading):
            return count_rows(rows, reading.codec)
        with contextlib.suppress(CollateError):
            return count_column(use.name, reading, self.options, None, use.column)
        return None

    def _count_cells(self, use: Use, reading: Reading, facts: Facts) -> bool:
        """Reads each distinct cell of text once. False leaves the column to be read row by row."""
        if (cells := counted_cells(use.column)) is None:
            return False
        codec, rows = CountingCodec(**reading.codec.settings(), distinct=cells[0]), None
        with contextlib.suppress(CollateError):  # which must name the cell's own row
            rows = prepare(use.name, cells[0], replace(reading, codec=codec), self.options)
        if rows is None:
            return False
        note_shape(rows, facts)
        facts.counted = _splitting(use)
        counts = self._found.counts[facts.counted] = LabelCounts(codec.missing)
        codec.count(rows, counts.labels, cells[1])
        return True

    def _label_counts(
        self, use: Use, cells: Cells | None, codec: CountingCodec, rows: Ragged | None
    ) -> LabelCounts:
        """Of the whole column. `rows` are that, if the codec has read it already."""
        counts = LabelCounts(codec.missing)
        if cells is not None:
            counts.cells.add(*cells)
        else:
            whole = Reading(codec, fill=np.array(MISSING_CODE))
            rows = prepare(use.name, use.column, whole, self.options) if rows is None else rows
            assert rows is not None
            codec.count(rows, counts.labels)
        return counts

    def _observe_block(self, use: Use, facts: Facts, rows: Ragged) -> None:
        if not facts.has_values and not (rows.rank and rows.values.size):
            return  # nothing shows its width
        block, reading = use.recipe.block(rows), use.reading
        _, facts.width, facts.grid = shape_of(rows, block, spread_of(reading.steps))
        facts.summaries = _summaries(use, block)
        facts.awaits_widths = reading.needs_fit and bool(reading.cast_to) and not reading.to_learn

    def _observe_rows(self, use: Use, facts: Facts) -> None:
        """Of whole rows, but with the inner axes as the statistics will meet them."""
        given = use.reading
        limits = (None, *given.limits[1:]) if given.limits else ()
        whole = Reading(
            given.codec,
            axes=given.axes,
            ndim=given.ndim,
            limits=limits,
            keep_last=given.keep_last,
            steps=given.steps,
            cast_to=FLOAT64,
            rounds=True,
        )
        rows = prepare(use.name, use.column, whole, self.options)
        if rows is None or not rows.values.size or rows.missing().all():
            return
        sizes = {rows.values.shape[-1]} if rows.values.ndim > 1 else set()
        if rows.rank > 1 and not sizes:
            sizes = set(np.unique(np.diff(rows.offsets[-1])).tolist()) - {0}
        width = sizes.pop() if rows.rank > 1 and len(sizes) == 1 else 1
        facts.summaries = _summaries(use, rows.values.reshape(-1, len(use.earlier) or width))


def _summaries(use: Use, values: Array) -> list[Summary]:
    if use.reading.to_learn is None or (kind := use.reading.to_learn.learns_from) is None:
        return []
    pairs = zip_longest(values.T, use.earlier)
    return [kind.of(column[np.isfinite(column)], earlier) for column, earlier in pairs]


def _splitting(use: Use) -> Splitting:
    codec = use.reading.codec
    return Splitting(use.name, codec.expects_lists, codec.separator, codec.missing)
