"""Carries out the plan for a batch. The collator and the plain functions both run on this."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import torch

from tabcollate.core.faults import HasFields
from tabcollate.core.policy import Options, warn_once
from tabcollate.engine.blocks import prepare_blocks
from tabcollate.engine.columns import ColumnReader
from tabcollate.engine.names import check_lengths, no_such_column
from tabcollate.engine.outputs import Collector
from tabcollate.engine.plan import Group, Plan, Routes, Step, group_steps, is_dropped, make_plan
from tabcollate.engine.stages import default_array
from tabcollate.errors import CollateError, CollateKeyError, name_column, quote
from tabcollate.kernels.contract import Array
from tabcollate.recipes.base import DROP, MAIN, Outputs, Recipe
from tabcollate.recipes.default import DEFAULT
from tabcollate.sources.batch import Batch, Names, as_batch
from tabcollate.sources.column import SingleValue, as_column
from tabcollate.wrapped import unwrap

# Makes the tensor of a column that has no recipe, from its name and its value.
Hook: TypeAlias = Callable[[Hashable, Any], Any]
_PLANS_KEPT = 64


class Engine:
    def __init__(self, options: Options, routes: Routes, device: str | torch.device | None) -> None:
        routes.check(options)
        self.options = options
        self.routes = routes
        try:
            self.device = None if device is None or str(device) == "cpu" else torch.device(device)
        except (RuntimeError, TypeError) as error:
            raise CollateError(f"device={quote(device)} can't be used: {error}") from None
        self._plans: dict[Names, tuple[Plan, object]] = {}

    def plan(self, names: Names) -> Plan:
        """Made once for these names, unless `recipe_for` has come to answer otherwise."""
        routes, answers = self.routes, None
        if routes.override is not None:
            answers = {name: routes.override(name) for name in (*names, *routes.columns)}
            routes = Routes(routes.columns, routes.rest, answers.__getitem__)
        known = self._plans.get(names)
        if known is None or known[1] != answers:
            if len(self._plans) >= _PLANS_KEPT:
                self._plans.clear()
            known = self._plans[names] = make_plan(names, routes, self.options), answers
        return known[0]

    def plan_for(self, batch: Batch) -> Plan:
        try:
            plan = self.plan(batch.names)
        except CollateKeyError as error:
            if error.column not in batch.index_names():
                raise
            problem = "this is the frame's index, not a column. Call reset_index() first."
            raise CollateKeyError(problem, column=error.column) from None
        for name in batch.stored_index:
            recipe = self.routes.recipe(name, self.routes.rest)
            is_routed = name in self.routes.columns or recipe is not self.routes.rest
            if not (is_routed or is_dropped(recipe) or name in plan.sources):
                text = "it is a pandas index, and was made a feature. Route it, as with Drop()."
                warn_once(name, {"index": text}, self.options)
        return plan

    def tensor(self, array: Array) -> torch.Tensor:
        tensor = self.options.dtype.tensor(array)
        return tensor if self.device is None else tensor.to(self.device)

    def collate(self, data: Any, hook: Hook | None = None) -> dict[Any, Any]:
        batch = as_batch(data, enums=hook is not None)
        plan = self.plan_for(batch)
        groups, used = plan.groups, plan.used
        for group in plan.dropped:
            if batch.is_wrapped(group.indices[0]):
                groups, used = [*groups, group], [*used, *group.indices]
        if batch.may_be_uneven:
            check_lengths(batch, used)
        batch.will_read(plan.used)
        run = _Run(self, plan, hook)
        outputs = run.groups(batch, groups)
        if plan.fields and (absent := plan.fields.difference(run.fields_seen)):
            raise no_such_column(min(absent, key=str), [*batch.names, *run.fields_seen])
        return outputs.result()


class _Run(ColumnReader):
    """One batch on its way through a plan."""

    def __init__(self, engine: Engine, plan: Plan, hook: Hook | None) -> None:
        ColumnReader.__init__(self, engine.options, plan.wanted, plan.shared)
        self.engine, self.plan, self.hook = engine, plan, hook
        self.fields_seen: list[Hashable] = []

    def groups(self, batch: Batch, groups: list[Group]) -> Collector:
        """Of several errors, that of the first step is raised."""
        outputs, failed_at, failure = Collector(self.engine.device), sys.maxsize, None
        for group in groups:
            members: Sequence[int] = range(len(group.names))
            is_simple = group.together and (self.hook is None or group.recipe is not None)
            if is_simple and failure is None and batch.is_worth_blocks(len(members)):
                members = self._together(batch, group, outputs)
            for member in members:
                name, index, place = (
                    group.names[member],
                    group.indices[member],
                    group.places[member],
                )
                if place > failed_at:
                    break
                try:
                    made = self._directly(batch, group, name, index, is_simple)
                    if made is None:
                        self._alone(batch, group.recipe, name, index, place, outputs)
                    else:
                        outputs.add([place], [name], made)
                except CollateError as error:
                    name_column(error, name)
                    failed_at, failure = place, error
        if failure is not None:
            raise failure
        return outputs

    def _together(self, batch: Batch, group: Group, outputs: Collector) -> list[int]:
        """Collates what it can of a group in blocks, and gives the members that are left."""
        recipe, options, left = group.recipe or DEFAULT, self.options, list[int]()
        for part, block in prepare_blocks(
            batch, group.indices, group.names, group.reading, options
        ):
            places = (
                group.places if len(part) == len(group.places) else [group.places[i] for i in part]
            )
            try:
                if block is not None:
                    outputs.add(places, block.names, recipe.lay_out([block], len(part), options))
                    continue
            except CollateError:  # alone, a column is named in its error
                pass
            left += part
        return sorted(left)

    def _directly(
        self, batch: Batch, group: Group, name: Hashable, index: int, is_simple: bool
    ) -> Outputs | None:
        """The outputs of a step that needs no look for wrappers, hooks or fields."""
        recipe = group.recipe or DEFAULT
        if group.has_sources:
            return self.joined(recipe, batch, group.sources)
        column = batch.value(index) if is_simple else None
        if type(column) is pa.ChunkedArray or (type(column) is np.ndarray and column.ndim):
            rows = self.prepare(name, column, group.reading)
            return None if rows is None else recipe.lay_out([rows], 1, self.options)
        return None

    def _alone(
        self,
        batch: Batch,
        recipe: Recipe | None,
        name: Hashable,
        index: int,
        place: int,
        outputs: Collector,
    ) -> None:
        is_hooked = self.hook is not None and recipe is None
        value, recipe = unwrap(batch.given(index) if is_hooked else batch.value(index), recipe)
        has_values = not is_hooked and (recipe or DEFAULT).reads in ("values", "shapes")
        parents = self.plan.holders if has_values else self.plan.parents
        if name not in parents or not self.fields.of(name, value).names:
            # A hook sees a column with fields first, and may pass it on to the default.
            with contextlib.suppress(HasFields):
                if recipe is None and self.hook is not None:
                    outputs.add([place], [name], {MAIN: [self.hook(name, value)]}, move=False)
                    return
                if (made := self._outputs(recipe, name, value)) is not None:
                    outputs.add([place], [name], made)
                    return
        fields, steps = self.fields.of(name, value), []
        self.fields_seen += fields.names
        for i, child in enumerate(fields.names):
            inherited = DROP if child in self.plan.sources else recipe
            steps.append(Step(child, i, self.engine.routes.recipe(child, inherited)))
        groups, dropped = group_steps(steps, self.plan.parents, self.plan.holders, self.options)
        self.fields.check_padding(
            name, [i for group in groups for i in group.indices], self.options
        )
        wrapped = [group for group in dropped if fields.is_wrapped(group.indices[0])]
        outputs.add_fields(place, self.groups(fields, groups + wrapped))

    def _outputs(self, recipe: Recipe | None, name: Hashable, value: Any) -> Outputs | None:
        column = [] if is_dropped(recipe) else as_column(value)
        if recipe is None and isinstance(column, SingleValue):
            return {MAIN: self.options.dtype.tensors([default_array(name, column, self.options)])}
        return self.outputs(recipe or DEFAULT, name, column)
