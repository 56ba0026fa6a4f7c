"""A collator's settings at work. The collator and the plain functions both run on this."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch.utils.data import get_worker_info

from tabcollate.config.recipes import recipe_from_text
from tabcollate.core.faults import HasFields
from tabcollate.core.policy import Options
from tabcollate.engine import alignment
from tabcollate.engine.bad_rows import RAISE, BadCells, BadRows, identify, note_lacking_keys
from tabcollate.engine.compiler import Compiler, refuse_references
from tabcollate.engine.delivery import WorkerOutputs
from tabcollate.engine.fields import check_padding
from tabcollate.engine.issues import Issues
from tabcollate.engine.machine import Machine, prepare
from tabcollate.engine.names import check_lengths
from tabcollate.engine.program import Program
from tabcollate.engine.routes import Routes
from tabcollate.engine.run import Hook, Run
from tabcollate.engine.schema import Columns, Request
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import Array
from tabcollate.recipes.base import DROP, MAIN, Outputs, Recipe
from tabcollate.sources.batch import Batch
from tabcollate.sources.column import Column
from tabcollate.sources.containers import as_batch
from tabcollate.sources.export import to_list
from tabcollate.sources.fields import split_fields, with_dicts_read
from tabcollate.wrapped import Wrapped

T = TypeVar("T")
# Of programs, and of all their sources, since the keys of dicts may be each batch's own.
_PROGRAMS_KEPT, _SOURCES_KEPT = 64, 1 << 16


@dataclass(frozen=True, slots=True)
class _Compiled:
    program: Program
    requests: tuple[Request, ...]
    machine: Machine | None  # once there are no requests
    answers: dict[Hashable, Recipe | None]  # those of `recipe_for` that it rests on
    wrappers: object  # kept, since the schema has their ids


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
        self._is_tolerant = bad_rows.errors != "raise"
        self._programs: dict[tuple[Hashable, bool], _Compiled] = {}

    @cached_property
    def checking(self) -> Engine:
        """One that goes past every bad cell, and says nothing."""
        quiet = replace(self.options, quiet=True)
        return Engine(quiet, self.routes, None, replace(self.bad_rows, errors="skip"))

    def tensor(self, array: Array) -> torch.Tensor:
        tensor = self.options.dtype.tensor(array)
        return tensor if self.device is None else tensor.to(self.device)

    def batch_of(self, data: Any, enums: bool = False) -> Batch:
        batch = as_batch(data, enums, self.routes.is_unread).with_index(self.routes.named)
        if not batch.declared:
            return batch
        recipes = {index: recipe_from_text(text) for index, text in batch.declared.items()}
        wrapped = {batch.names[i]: Wrapped(each, batch.value(i)) for i, each in recipes.items()}
        return batch.with_columns(wrapped)

    def collate(self, data: Any, hook: Hook | None = None) -> dict[Any, Any]:
        outputs, bad_cells = self.run(
            self.batch_of(data, hook is not None),
            lambda run: run.collate(hook, collate_column, self.device),
            hook is not None,
        )
        if bad_cells is not None:
            self.bad_rows.report(bad_cells.errors(), self.options)
        return outputs if get_worker_info() is None else WorkerOutputs(outputs)

    def program_for(self, data: Any) -> Program:
        """To be printed."""

        def final(run: Run) -> Program:
            run.find_bad_cells()  # which finds the fields that only the cells show
            return run.program

        return self.run(self.batch_of(data), final, False)[0]

    def run(
        self, batch: Batch, work: Callable[[Run], T], is_hooked: bool
    ) -> tuple[T, BadCells | None]:
        """Does some work as `errors` says. Also gives the bad cells that it went past, if any."""
        columns, issues, bad_cells = Columns(batch), Issues(self._is_tolerant), None
        try:
            while True:
                run = self._start(columns, issues, is_hooked)
                result = work(run)
                if run.nested:
                    for field in dict.fromkeys(run.nested):
                        request = Request("nested", field, run.program.plan.wanted)
                        self._answer(request, columns, issues, is_hooked)
                elif issues:
                    bad_cells = bad_cells or BadCells(batch, run.program, self.bad_rows, is_hooked)
                    columns, issues = bad_cells.without(run), Issues(True)
                else:
                    return result, bad_cells
        except CollateError as error:
            if bad_cells is not None:
                bad_cells.place(error)
            identify([error], batch, self.bad_rows.identify)
            raise

    def _start(self, columns: Columns, issues: Issues, is_hooked: bool) -> Run:
        compiled = self._compiled(columns, is_hooked)
        batch, program = columns.batch, compiled.program
        if batch.lacking:
            note_lacking_keys(batch, program.plan, self.routes, issues)
        if batch.may_be_uneven:
            check_lengths(batch, program.used)
        while compiled.machine is None:
            for request in compiled.requests:
                self._answer(request, columns, issues, is_hooked)
            compiled = self._compiled(columns, is_hooked)
        program = compiled.program
        for name, (fields, read) in program.fields.items():
            if fields and fields[0].parent is None:
                check_padding(name, columns.groups[fields[0].group], read, self.options)
        for each in program.stand_ins:
            lengths = alignment.wanted_lengths(each, columns.column(each.leader.field))
            if lengths is not None:
                field = each.follower.field
                group = columns.groups[field.group]
                stand_in = {field.name: alignment.missing_items(lengths)}
                columns.groups[field.group] = group.with_columns(stand_in)
        return Run(program, compiled.machine, columns, self.options, issues)

    def _answer(self, request: Request, columns: Columns, issues: Issues, is_hooked: bool) -> None:
        name = request.field and request.field.name
        columns.answer(request, issues, None if is_hooked else self.precision_for(name))

    def precision_for(self, name: Hashable) -> int | None:
        """That of the tensors of a column's fields, unless some field's cells may be kept."""
        return None if self.routes.may_keep_part_of(name) else self.options.dtype.precision

    def _compiled(self, columns: Columns, is_hooked: bool) -> _Compiled:
        """Made once for a schema, unless `recipe_for` has come to answer otherwise."""
        known, ask = self._programs.get(key := (columns.schema, is_hooked)), self.routes.override
        if known and (ask is None or known.answers == {name: ask(name) for name in known.answers}):
            return known
        answers: dict[Hashable, Recipe | None] = {}

        def remembered(name: Hashable) -> Recipe | None:
            if name not in answers:
                answers[name] = ask and ask(name)
            return answers[name]

        routes = self.routes if ask is None else replace(self.routes, override=remembered)
        compiler = Compiler(columns, routes, self.options, is_hooked, self._is_tolerant)
        program, requests = compiler.compile(), tuple(compiler.requests.values())
        machine = None if requests else Machine(program, columns, self.options)
        kept = list(self._programs.values())
        if len(kept) >= _PROGRAMS_KEPT or sum(len(k.program.sources) for k in kept) > _SOURCES_KEPT:
            self._programs.clear()
        known = _Compiled(program, requests, machine, answers, dict(columns.answers))
        self._programs[key] = known
        return known


def collate_column(recipe: Recipe, name: Hashable, column: Column, options: Options) -> Outputs:
    """One column's outputs by flag, outside any batch. Sources are found among its fields."""
    refuse_references(recipe)
    if recipe.sources():
        return _join_fields(recipe, name, column, options)
    if recipe.reads in ("nothing", "cells"):
        return {MAIN: to_list(column)} if recipe.reads == "cells" else {}
    if (rows := prepare(name, column, recipe.reading(options), options)) is None:
        raise HasFields
    return recipe.lay_out([rows], options)


def _join_fields(recipe: Recipe, name: Hashable, column: Column, options: Options) -> Outputs:
    def outputs(run: Run) -> Outputs:
        key = next((key for key in run.program.keys if key.name == name), None)
        if key is None or key.field is not None:
            return {MAIN: to_list(run.columns.column(key.field))} if key and key.field else {}
        rows = run.rows_of(key, {})
        return {} if run.nested else recipe.lay_out(rows, options)

    fields = split_fields(with_dicts_read(column, None))
    engine = Engine(options, Routes({name: recipe}, DROP), None)
    return engine.run(Batch(tuple(fields), list(fields.values())), outputs, False)[0]
