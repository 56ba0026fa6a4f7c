"""One batch on its way through a plan."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import torch

from tabcollate.core.faults import HasFields
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.engine import ties
from tabcollate.engine.blocks import code_block, prepare_blocks
from tabcollate.engine.columns import ColumnReader
from tabcollate.engine.fields import Blanks
from tabcollate.engine.names import no_such_column, not_fitted_on
from tabcollate.engine.outputs import Collector
from tabcollate.engine.plan import Group, Plan, plan_fields, wrapped_among
from tabcollate.engine.routes import Routes, is_dropped
from tabcollate.engine.stages import default_array
from tabcollate.errors import CollateError, first_of, name_column, siblings_of
from tabcollate.recipes.base import MAIN, Outputs, Recipe
from tabcollate.recipes.default import DEFAULT
from tabcollate.sources.batch import Batch
from tabcollate.sources.column import SingleValue, as_column
from tabcollate.sources.select import rows_with_values
from tabcollate.wrapped import unwrap

# Makes the tensor of a column that has no recipe, from its name and its value.
Hook: TypeAlias = Callable[[Hashable, Any], Any]


class Run(ColumnReader):
    def __init__(
        self,
        batch: Batch,
        plan: Plan,
        routes: Routes,
        options: Options,
        hook: Hook | None = None,
        blanks: Blanks | None = None,
        device: torch.device | None = None,
    ) -> None:
        ColumnReader.__init__(self, options, plan.wanted, plan.shared, blanks)
        self.batch, self.plan, self.routes = batch, plan, routes
        self.hook, self.device = hook, device
        self.fields_seen: list[Hashable] = []
        self._pairs: list[tuple[Hashable, Hashable]] = []  # of a key and the key that it is like

    def collate(self) -> dict[Any, Any]:
        batch, plan, groups = self.batch, self.plan, self.plan.groups
        if plan.dropped:
            groups = groups + wrapped_among(plan.dropped, batch)
        batch.will_read(plan.used)
        collected = self._groups(batch, groups)
        if (
            plan.fields
            and not self.routes.is_lenient
            and (absent := plan.fields.difference(self.fields_seen))
        ):
            raise no_such_column(min(absent, key=str), [*batch.names, *self.fields_seen])
        outputs = collected.result()
        if self._pairs:
            ties.share_offsets(outputs, self._pairs)
        return outputs

    def _groups(self, batch: Batch, groups: list[Group]) -> Collector:
        """Of several errors, that of the first step is raised. A quiet run looks for the others."""
        outputs, failures = Collector(self.device), dict[int, CollateError]()
        last = sys.maxsize  # the last place that is still of interest
        for group in groups:
            members: Sequence[int] = range(len(group.keys))
            if group.is_tied and not failures:
                self._tie(batch, group)
            elif group.is_tied:
                continue
            is_simple = group.together and (self.hook is None or group.steps[0].recipe is not None)
            if is_simple and not failures and batch.is_worth_blocks(len(members)):
                members = self.together(batch, group, outputs)
            for member in members:
                if (place := group.places[member]) > last:
                    break
                try:
                    if (made := self.directly(batch, group, member, is_simple)) is None:
                        self._alone(batch, group, member, outputs)
                    else:
                        outputs.add([place], [group.keys[member]], made)
                except CollateError as error:
                    name_column(error, group.keys[member])
                    failures[place], last = error, last if self.options.quiet else place
        if failures:
            raise first_of(_with_siblings(failures[place] for place in sorted(failures)))
        return outputs

    def _tie(self, batch: Batch, group: Group) -> None:
        for key, recipe in zip(group.keys, group.recipes, strict=True):
            for tie in ties.ties_of(key, recipe, batch, self.batch, self.routes, self.plan, self):
                self.check(tie)
                self._pairs.append((key, tie.leader_key))

    def refuse(self, error: CollateError) -> None:
        raise error

    def check(self, tie: ties.Tie) -> None:
        ties.check_tie(tie, self)

    def together(self, batch: Batch, group: Group, outputs: Collector) -> Sequence[int]:
        """Collates what it can of a group in blocks, and gives the members that are left."""
        if group.are_labels:
            done, block = code_block(batch, group.indices, group.names, group.readings)
            if block is None or not self._add_block(group, done, block, outputs):
                return range(len(group.keys))
            return (
                [] if len(done) == len(group.keys) else sorted({*range(len(group.keys))} - {*done})
            )
        left: list[int] = []
        for part, block in prepare_blocks(
            batch, group.indices, group.names, group.readings[0], self.options
        ):
            if block is None or not self._add_block(group, part, block, outputs):
                left += part
        return sorted(left)

    def _add_block(
        self, group: Group, part: Sequence[int], block: Ragged, outputs: Collector
    ) -> bool:
        try:
            made = group.recipes[0].lay_out([block], len(part), self.options)
        except CollateError:  # alone, a column is named in its error
            return False
        if len(part) == len(group.keys):
            outputs.add(group.places, group.keys, made)
        else:
            outputs.add([group.places[i] for i in part], [group.keys[i] for i in part], made)
        return True

    def directly(self, batch: Batch, group: Group, member: int, is_simple: bool) -> Outputs | None:
        """The outputs of a step that needs no look for wrappers, hooks or fields."""
        step, recipe = group.steps[member], group.recipes[member]
        if step.inputs:
            return self.joined(recipe, step.inputs, batch, step.indices)
        column = batch.value(step.column) if is_simple else None
        if type(column) is pa.ChunkedArray or (type(column) is np.ndarray and column.ndim):
            rows = self.prepare(step.name, column, group.readings[member])
            return None if rows is None else recipe.lay_out([rows], 1, self.options)
        return None

    def _alone(self, batch: Batch, group: Group, member: int, outputs: Collector) -> None:
        (name, index, routed, *_), place = group.steps[member], group.places[member]
        is_hooked = self.hook is not None and routed is None
        value, wrapper = unwrap(batch.given(index) if is_hooked else batch.value(index), None)
        wrapper = wrapper and self.routes.with_companions(name, wrapper, batch.indices)
        recipe, is_hooked = wrapper or group.recipes[member], is_hooked and wrapper is None
        has_values = not is_hooked and recipe.reads in ("values", "shapes")
        parents = self.plan.holders if has_values else self.plan.parents
        if name not in parents or not self.fields.of(name, value).names:
            # A hook sees a column with fields first, and may pass it on to the default.
            with contextlib.suppress(HasFields):
                if self.hook is not None and is_hooked:
                    outputs.add([place], [name], {MAIN: [self.hook(name, value)]}, move=False)
                    return
                if (made := self.of_value(recipe, name, value, wrapper is not None)) is not None:
                    outputs.add([place], [name], made)
                    return
        outputs.add_fields(
            place, self.of_fields(name, value, wrapper or routed, wrapper is not None)
        )

    def of_value(
        self, recipe: Recipe, name: Hashable, value: Any, is_wrapper: bool
    ) -> Outputs | None:
        column = [] if is_dropped(recipe) else as_column(value)
        if recipe is DEFAULT and isinstance(column, SingleValue):
            return {MAIN: self.options.dtype.tensors([default_array(name, column, self.options)])}
        return self.outputs(recipe, name, column, is_wrapper)

    def of_fields(
        self, name: Hashable, value: Any, recipe: Recipe | None, is_wrapper: bool
    ) -> Collector:
        fields = self.fields.of(name, value)
        self.fields_seen += fields.names
        groups, dropped, unknown = plan_fields(
            name, fields.names, recipe, self.plan, self.routes, self.options
        )
        for index in unknown:
            if rows := rows_with_values(as_column(fields.value(index))):
                self.refuse(first_of(not_fitted_on(fields.names[index], row) for row in rows))
        self.fields.check_padding(name, (i for each in groups for i in each.indices), self.options)
        return self._groups(fields, groups + wrapped_among(dropped, fields))


def _with_siblings(errors: Iterable[CollateError]) -> Iterator[CollateError]:
    for first, others in [(error, siblings_of(error)) for error in errors]:
        yield first
        for error in others:
            name_column(error, first.column)
            yield error
