"""Carries out the plan for a batch. The collator and the plain functions both run on this."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import torch

from tabcollate.errors import CollateError, name_column, quote
from tabcollate.kernels.contract import Array
from tabcollate.options import Options
from tabcollate.plan import DROP, Plain, Plan, Routes, make_plan
from tabcollate.read.batch import Batch, as_batch
from tabcollate.read.column import as_column
from tabcollate.read.faults import HasFields
from tabcollate.read.fields import split_fields
from tabcollate.read.names import field_name, fields_of, find_column, no_such_column
from tabcollate.recipes import Drop, Recipe, Stack
from tabcollate.recipes.base import MAIN, Outputs, put_outputs
from tabcollate.recipes.default import default_array
from tabcollate.wrapped import unwrap

# Makes the tensor of a column that has no recipe, from its name and its value.
Hook: TypeAlias = Callable[[Any, Any], Any]
_PLANS_KEPT = 64


class Engine:
    def __init__(self, options: Options, routes: Routes, device: Any) -> None:
        routes.check(options)
        self.options = options
        self.routes = routes
        try:
            self.device = None if device is None or str(device) == "cpu" else torch.device(device)
        except (RuntimeError, TypeError) as error:
            raise CollateError(f"device={quote(device)} can't be used: {error}") from None
        self._plans: dict[tuple[Any, bytes], Plan] = {}

    def plan(self, batch: Batch) -> Plan:
        key = (batch.names, batch.sources)
        plan = self._plans.get(key)
        if plan is None:
            plan = make_plan(batch.names, batch.sources, self.routes, self.options)
            if self.routes.override is None:  # which may answer differently each time
                if len(self._plans) >= _PLANS_KEPT:
                    self._plans.clear()
                self._plans[key] = plan
        return plan

    def tensor(self, array: Array) -> torch.Tensor:
        tensor = self.options.target.tensor(array)
        return tensor if self.device is None else tensor.to(self.device)

    def collate(self, data: Any, hook: Hook | None = None) -> dict[Any, Any]:
        batch = as_batch(data)
        plan = self.plan(batch)
        wrapped = list(filter(batch.is_wrapped, plan.dropped)) if plan.dropped else []
        batch.check_lengths(plan.used + wrapped)
        ready = self._cast_together(batch, plan.plain) if plan.plain.names and hook is None else {}
        if len(ready) == len(plan.steps):
            return ready
        run = _Run(self, plan, hook)
        for name, index, recipe, plain in plan.steps:
            if name in ready:
                put_outputs(run.result, name, {MAIN: ready[name]})
            elif isinstance(recipe, Stack) and plain is not None:
                run.put(name, self._stack(recipe, plain, batch, plan))
            elif not isinstance(recipe, Drop) or name in plan.parents or index in wrapped:
                given = hook is not None and recipe is None
                run.column(name, batch.given(index) if given else batch.value(index), recipe)
        for name in plan.fields:
            if name not in run.fields:
                raise no_such_column(name, [*batch.names, *run.fields])
        return run.result

    def _cast_together(self, batch: Batch, plain: Plain) -> dict[Any, Any]:
        block, doubtful = batch.to_float32(plain.indices, plain.sources, stacked=False)
        # Not torch's unbind, whose views share a version counter and refuse in-place autograd.
        tensors = map(torch.from_numpy, block[..., None] if self.options.reshape else block)
        ready = dict(zip(plain.names, tensors, strict=True))
        for place in doubtful:
            del ready[plain.names[place]]
        if self.device is not None:
            return {name: tensor.to(self.device) for name, tensor in ready.items()}
        return ready

    def _stack(self, stack: Stack, plain: Plain, batch: Batch, plan: Plan) -> Outputs:
        ready = {}
        if plain.names:
            matrix, doubtful = batch.to_float32(plain.indices, plain.sources, stacked=True)
            if stack.fill is not None:
                np.copyto(matrix, stack.fill, where=np.isnan(matrix))
            if len(plain.names) == len(stack.names) and not doubtful:
                return {MAIN: torch.from_numpy(matrix)}
            ready = dict(zip(plain.names, matrix.T[..., None], strict=True))
            for place in doubtful:
                del ready[plain.names[place]]
        blocks = [
            ready[name]
            if name in ready
            else stack._block(name, find_column(name, plan.places, batch.value), self.options)
            for name in stack.names
        ]
        return stack._join(blocks, self.options)


class _Run:
    """The outputs of one batch, as they come."""

    __slots__ = ("engine", "fields", "hook", "plan", "result")

    def __init__(self, engine: Engine, plan: Plan, hook: Hook | None) -> None:
        self.engine, self.plan, self.hook = engine, plan, hook
        self.result: dict[Any, Any] = {}
        self.fields: list[str] = []

    def put(self, name: Any, outputs: Outputs) -> None:
        if (device := self.engine.device) is not None:
            outputs = {
                flag: output.to(device) if isinstance(output, torch.Tensor) else output
                for flag, output in outputs.items()
            }
        put_outputs(self.result, name, outputs)

    def column(self, name: Any, value: Any, recipe: Recipe | None) -> None:
        try:
            value, recipe = unwrap(value, recipe)
            fields = fields_of(name, value, self.plan.fields) if name in self.plan.parents else None
            if not fields:
                try:
                    self._apply(name, value, recipe)
                    return
                except HasFields:
                    fields = split_fields(as_column(value))
            for key, field in fields.items():
                child = field_name(name, key)
                self.fields.append(child)
                inherited = DROP if child in self.plan.stacked else recipe
                self.column(
                    child, field, self.engine.routes.recipe(child, inherited, self.engine.options)
                )
        except CollateError as error:
            name_column(error, name)
            raise

    def _apply(self, name: Any, value: Any, recipe: Recipe | None) -> None:
        options = self.engine.options
        if recipe is None and self.hook is not None:
            put_outputs(self.result, name, {MAIN: self.hook(name, value)})
        elif recipe is None:
            array = default_array(name, as_column(value), options)
            put_outputs(self.result, name, {MAIN: self.engine.tensor(array)})
        elif not isinstance(recipe, Drop):
            self.put(name, recipe._apply(name, as_column(value), options))
