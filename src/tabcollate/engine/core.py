"""A collator's settings at work. The collator and the plain functions both run on this."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import torch

from tabcollate.config.recipes import recipe_from_text
from tabcollate.core.policy import Options
from tabcollate.core.ragged import offsets_of
from tabcollate.engine import stages, ties
from tabcollate.engine.bad_rows import RAISE, Attempt, BadRows, Sieve, identify
from tabcollate.engine.columns import ColumnReader
from tabcollate.engine.fields import Blanks
from tabcollate.engine.names import check_lengths
from tabcollate.engine.plan import Plan, make_plan, read_by
from tabcollate.engine.routes import Routes
from tabcollate.engine.run import Hook, Run
from tabcollate.engine.survey import field_names
from tabcollate.engine.walk import Use
from tabcollate.errors import CollateError, is_of_row, name_column, quote
from tabcollate.kernels.contract import Array
from tabcollate.recipes.base import output_key
from tabcollate.recipes.reading import Reading
from tabcollate.sources.batch import Batch, Names
from tabcollate.sources.containers import as_batch
from tabcollate.sources.to_arrow import list_array
from tabcollate.wrapped import Wrapped

T = TypeVar("T")
_PLANS_KEPT = 64


class Engine:
    def __init__(
        self,
        options: Options,
        routes: Routes,
        device: str | torch.device | None,
        bad_rows: BadRows = RAISE,
    ) -> None:
        routes.check(options)
        self.options, self.routes, self.bad_rows = options, routes, bad_rows
        try:
            self.device = None if device is None or str(device) == "cpu" else torch.device(device)
        except (RuntimeError, TypeError) as error:
            raise CollateError(f"device={quote(device)} can't be used: {error}") from None
        self._plans: dict[Hashable, tuple[Plan, object]] = {}

    @cached_property
    def quiet(self) -> Options:
        return replace(self.options, quiet=True)

    def plan(self, names: Names, index: Names, fields: Names = ()) -> Plan:
        """Made once for these names, unless `recipe_for` has come to answer otherwise."""
        routes, answers = self.routes, None
        if (override := routes.override) is not None:
            answers = {name: override(name) for name in (*names, *routes.columns)}
        known = self._plans.get(key := (names, index, fields))
        if known is None or known[1] != answers:
            if len(self._plans) >= _PLANS_KEPT:
                self._plans.clear()
            if (given := answers) is not None and override is not None:
                routes = replace(routes, override=lambda n: given[n] if n in given else override(n))
            plan = make_plan(names, routes, self.options, index, fields)
            known = self._plans[key] = plan, answers
        return known[0]

    def open(self, data: Any, enums: bool = False) -> tuple[Batch, Plan]:
        """The batch with the columns that its plan adds, all of one length."""
        batch = as_batch(data, enums).with_index(self.routes.named)
        plan = self.plan(batch.names, batch.stored_index)
        if plan.searched:
            plan = self.plan(batch.names, batch.stored_index, field_names(batch, plan.searched))
        if batch.declared:
            declared = {i: recipe_from_text(text) for i, text in batch.declared.items()}
            batch = batch.with_columns(
                {batch.names[i]: Wrapped(recipe, batch.value(i)) for i, recipe in declared.items()}
            )
        if plan.optional:
            batch.excuse(plan.optional)
        if plan.added:
            batch = self._completed(batch, plan)
        if batch.may_be_uneven:
            check_lengths(batch, read_by(plan, batch))
        return batch, plan

    def tensor(self, array: Array) -> torch.Tensor:
        tensor = self.options.dtype.tensor(array)
        return tensor if self.device is None else tensor.to(self.device)

    def collate(self, data: Any, hook: Hook | None = None) -> dict[Any, Any]:
        batch, plan = self.open(data, hook is not None)

        def attempt(rows: Batch, blanks: Blanks, options: Options) -> dict[Any, Any]:
            is_lone = len(plan.steps) == 1 and hook is None
            made = self._lone(rows, plan, options) if is_lone else None
            return (
                made or Run(rows, plan, self.routes, options, hook, blanks, self.device).collate()
            )

        outputs, bad_cells = self.run(attempt, batch, plan, hook is not None)
        if bad_cells:
            self.bad_rows.report(bad_cells, self.options)
        return outputs

    def run(
        self,
        attempt: Attempt[T],
        batch: Batch,
        plan: Plan,
        is_hooked: bool,
        adapt: Callable[[Use], Reading] | None = None,
    ) -> tuple[T, list[CollateError]]:
        """Does some work as `errors` says. Also gives the bad cells that it went past."""
        try:
            return attempt(batch, {}, self.options), []
        except CollateError as error:
            if self.bad_rows.errors == "raise" or not is_of_row(error):
                identify([error], batch, self.bad_rows.identify)
                raise
        sieve = Sieve(batch, plan, self.routes, self.options, self.bad_rows, is_hooked, adapt)
        return sieve.run(attempt), sieve.bad_cells()

    @cached_property
    def checking(self) -> Engine:
        """One that goes past every bad cell, and says nothing."""
        return Engine(self.quiet, self.routes, None, replace(self.bad_rows, errors="skip"))

    def _lone(self, batch: Batch, plan: Plan, options: Options) -> dict[Any, Any] | None:
        """For one ordinary column, setting up a `Run` would cost as much as a short batch does."""
        (name, index, _, inputs, _), group = plan.steps[0], plan.groups and plan.groups[0]
        if not group or not group.together or group.is_tied or inputs or self.device is not None:
            return None
        column = batch.value(index)
        if type(column) is not pa.ChunkedArray and not (type(column) is np.ndarray and column.ndim):
            return None
        try:
            if (rows := stages.prepare(name, column, group.readings[0], options)) is None:
                return None
            made = group.recipes[0].lay_out([rows], 1, options)
        except CollateError as error:
            name_column(error, name)
            raise
        outputs = {output_key(name, flag): values[0] for flag, values in made.items()}
        return outputs if len(outputs) == len(made) else None  # `Run` names a clash of keys

    def _completed(self, batch: Batch, plan: Plan) -> Batch:
        count = batch.row_count([index for index in plan.used if index < len(batch.names)])
        batch = batch.with_columns(dict.fromkeys(plan.added, pa.nulls(count)))
        reader, tied = ColumnReader(self.quiet, plan.wanted), {}
        for name, key in plan.added.items():
            recipe = self.routes.recipe(key, self.routes.rest)
            if recipe is None or recipe.leader() is None:
                continue
            # Its rows must be as long as their leaders, so it is their items that are missing.
            tie = next(ties.ties_of(key, recipe, batch, batch, self.routes, plan, reader), None)
            if tie and (lengths := ties.lengths_of(tie.leader, reader)) is not None:
                offsets = offsets_of(ties.lengths_before(tie.follower.reading.take, lengths))
                tied[name] = list_array(offsets, pa.nulls(int(offsets[-1])))
        return batch.with_columns(tied) if tied else batch
