"""Finds every bad cell of a batch, column by column, in time that is linear in the rows."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tabcollate.core.policy import Options
from tabcollate.engine import stages, ties
from tabcollate.engine.columns import ColumnReader
from tabcollate.engine.fields import Fields, Wanted
from tabcollate.engine.plan import Plan
from tabcollate.engine.routes import Routes
from tabcollate.engine.walk import Use, Walk
from tabcollate.errors import CollateError, CollateKeyError, all_of, is_of_row, name_column
from tabcollate.kernels.contract import Array
from tabcollate.recipes.reading import Reading
from tabcollate.sources.batch import Batch, Names
from tabcollate.sources.column import Column, SingleValue
from tabcollate.sources.select import rows_in, take_rows, without_cells

BadCells = dict[tuple[Hashable, int], CollateError]  # by column and row
_WHOLE_ATTEMPTS = 5


def sift(attempt: Callable[[Array], object], rows: Array) -> list[CollateError]:
    """The errors that `attempt` has for some of these rows, which it counts from 0.

    What is no row's fault is left for the caller's own attempt, since a part may lack what the
    whole has.
    """
    found: list[CollateError] = []
    pending, attempts = [rows], 0
    while pending:
        rows, attempts = pending.pop(), attempts + 1
        try:
            attempt(rows)
        except CollateError as first:
            errors = [
                each for each in all_of(first) if is_of_row(each) and (each.row or 0) < len(rows)
            ]
            places = [error.row or 0 for error in errors]
            for error, place in zip(errors, places, strict=True):
                name_column(error, first.column)
                error.row = int(rows[place])
                found.append(error.with_traceback(None))
            # There may be more than were told of, so halving bounds the work. At first the rows
            # stay together, since one cell may show how another is to be read.
            parts = np.array_split(np.delete(rows, places), 1 if attempts < _WHOLE_ATTEMPTS else 2)
            pending += [part for part in parts if len(part) and errors]
    return found


class Survey(Walk):
    """Notes errors in `found` and goes on. It does not see what only a layout would."""

    def __init__(
        self,
        batch: Batch,
        plan: Plan,
        routes: Routes,
        options: Options,
        is_hooked: bool,
        adapt: Callable[[Use], Reading] | None,
    ) -> None:
        """What a hook would get is passed over. `adapt` gives another way to read a column."""
        super().__init__(
            batch, plan, routes, options, (lambda name, value: None) if is_hooked else None
        )
        self._adapt = adapt
        self.found: BadCells = {}
        # Each with some rows, and the leader's lengths there.
        self.tied: list[tuple[ties.Tie, Array, Array]] = []
        self._ties: list[ties.Tie] = []
        self._bad_rows: dict[Hashable, list[int]] = {}

    def survey(self) -> BadCells:
        for index in self.plan.used:
            try:
                self.batch.value(index)
            except CollateError as error:  # some row dicts lack the key
                name, errors = self.batch.names[index], all_of(error)
                is_expected = (
                    name in self.routes.columns
                    or name in (self.routes.pinned or ())
                    or name in self.plan.sources
                )
                if not is_expected and 2 * len(errors) > self.batch.length(index):
                    problem = (
                        "only a few rows have this key. Give it a recipe with absent='missing'."
                    )
                    raise CollateKeyError(problem, column=name) from None
                self.note(name, errors)
                self.batch.excuse([index])
        self.walk()
        for tie in self._ties:
            self._survey_tie(tie)
        return self.found

    def note(self, name: Hashable, errors: list[CollateError]) -> None:
        for error in errors:
            name_column(error, name)
            self.found.setdefault((error.column, error.row or 0), error)
            self._bad_rows.setdefault(error.column, []).append(error.row or 0)

    @cached_property
    def fields(self) -> Fields:
        return _TolerantFields(self.wanted, self.note)

    def visit(self, use: Use) -> bool:
        if use.recipe.reads == "cells" or isinstance(use.column, SingleValue):
            return True
        reading = use.reading if self._adapt is None else self._adapt(use)
        reading = replace(reading, codec=replace(reading.codec, most_faults=sys.maxsize))
        count, has_fields = rows_in(use.column) or 0, False

        def attempt(rows: Array) -> None:
            nonlocal has_fields
            has_fields |= (
                stages.prepare(use.name, _some(use.column, rows), reading, self.options) is None
            )

        self.note(use.name, sift(attempt, np.arange(count)))
        return not has_fields

    def refuse(self, error: CollateError) -> None:
        if not is_of_row(error):
            raise error
        self.note(error.column, all_of(error))

    def check(self, tie: ties.Tie) -> None:
        self._ties.append(tie)  # for when the bad cells of both are known

    def _survey_tie(self, tie: ties.Tie) -> None:
        everywhere = np.arange(rows_in(tie.leader.column) or 0)
        good = {
            end.name: np.setdiff1d(everywhere, self._bad_rows.get(end.name, [])) for end in tie[:2]
        }

        def at(end: ties.End, rows: Array) -> ties.End:
            return end._replace(column=_some(end.column, rows))

        def attempt(rows: Array) -> None:
            some = tie._replace(follower=at(tie.follower, rows), leader=at(tie.leader, rows))
            ties.check_tie(some, ColumnReader(self.options))

        self.note(
            tie.follower.name,
            sift(attempt, np.intersect1d(good[tie.leader.name], good[tie.follower.name])),
        )
        rows = good[tie.leader.name]
        if (
            lengths := ties.lengths_of(at(tie.leader, rows), ColumnReader(self.options))
        ) is not None:
            self.tied.append((tie, rows, lengths))


def field_names(batch: Batch, parents: Iterable[Hashable]) -> Names:
    """What can't be split is reported later, when it is read."""
    fields = _TolerantFields((), lambda name, errors: None)
    for parent in parents:
        with contextlib.suppress(CollateError):
            fields.of(parent, fields.find(parent, batch))
    return tuple(fields.present)


def _some(column: Column, rows: Array) -> Any:
    return column if len(rows) == rows_in(column) else take_rows(column, rows)


class _TolerantFields(Fields):
    def __init__(
        self, wanted: Wanted, on_errors: Callable[[Hashable, list[CollateError]], None]
    ) -> None:
        super().__init__(wanted)
        self._on_errors = on_errors

    def split(self, parent: Hashable, given: Column) -> Batch:
        try:
            return Fields.split(self, parent, given)
        except CollateError as error:
            if not is_of_row(error):
                raise
        everywhere = np.arange(rows_in(given) or 0)
        errors = sift(lambda rows: Fields().split(parent, _some(given, rows)), everywhere)
        self._on_errors(parent, errors)
        return Fields.split(
            self, parent, without_cells(given, {error.row or 0 for error in errors})
        )
