"""One batch on its way through a program. Python runs whatever the machine has left."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch

from tabcollate import kernels
from tabcollate.core.faults import HasFields
from tabcollate.core.marks import keep_mark
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.engine import alignment
from tabcollate.engine.alone import default_array
from tabcollate.engine.delivery import to_device
from tabcollate.engine.issues import Issues
from tabcollate.engine.machine import Machine, heed, prepare
from tabcollate.engine.names import has_new_fields, not_fitted_on
from tabcollate.engine.ops import Given
from tabcollate.engine.program import Alignment, Key, Program, Source
from tabcollate.engine.schema import Columns, Field
from tabcollate.errors import CollateError, first_of
from tabcollate.kernels.contract import Export, Outcome
from tabcollate.recipes.base import MAIN, Outputs, Recipe, key_clash, output_key
from tabcollate.sources.column import Column, as_column
from tabcollate.sources.export import to_list
from tabcollate.sources.select import rows_in, rows_with_values, take_rows

# Makes the tensor of a column that has no recipe, from its name and its value.
Hook: TypeAlias = Callable[[Hashable, Any], Any]
# Makes the outputs of a wrapper whose recipe names its sources, from the column of those.
Join: TypeAlias = Callable[[Recipe, Hashable, Column, Options], Outputs]


class Run:
    """It stops short if it meets bad cells, or columns that turn out to have fields."""

    __slots__ = ("columns", "issues", "machine", "nested", "options", "program")

    def __init__(
        self, program: Program, machine: Machine, columns: Columns, options: Options, issues: Issues
    ) -> None:
        self.program, self.machine, self.columns = program, machine, columns
        self.options, self.issues = options, issues
        self.nested: list[Field] = []

    def collate(self, hook: Hook | None, join: Join, device: torch.device | None) -> dict[Any, Any]:
        program, machine = self.program, self.machine
        outcome = machine.run(self.columns)
        tensors = list(map(kernels.as_tensor, outcome.outputs))
        made: dict[int, Outputs] = {}
        if outcome.left or outcome.unaligned or program.unexpected or self.issues:
            made = self._lay_out_left(outcome, hook, join)
        if self.nested or self.issues:
            return {}
        if outcome.notes or machine.narrowed:
            tensors = self._finished(tensors, outcome)
        for report in outcome.reports:
            source = program.sources[report[0]]
            heed(report, source.field.name, source.reading, self.options)
        if device is not None:
            tensors = to_device(tensors, device)
            for number, outputs in made.items():
                if program.keys[number].call != "hook":
                    moved = to_device(list(outputs.values()), device)
                    outputs.update(zip(list(outputs), moved, strict=True))
        return {} if self.issues else self._as_dict(tensors, made)

    def find_bad_cells(self) -> None:
        """Those that are not left for a layout or a hook to see."""
        outcome = self.machine.run(self.columns)
        self._prepare_left(outcome)

    def rows_of(self, key: Key, exports: Mapping[int, Export]) -> list[Ragged]:
        """Those of its sources. Some lack if the run has stopped short."""
        found = (self._rows(source, exports.get(source.number)) for source in key.sources)
        return [rows for rows in found if rows is not None]

    def column(self, field: Field) -> Column | None:
        """None if some rows lack it, which is noted."""
        try:
            return self.columns.column(field)
        except CollateError as error:
            self.issues.note(field.name, error)
            return None

    def align(self, alignments: Iterable[Alignment]) -> None:
        """Rows with bad cells are passed over."""
        for each in alignments:
            fields = each.follower.field, each.leader.field
            follower, leader, rows = *map(self.column, fields), None
            if follower is None or leader is None:
                continue
            if bad := self.issues.rows_of(*(field.name for field in fields)):
                rows = np.setdiff1d(np.arange(rows_in(leader) or 0), bad)
                follower, leader = (as_column(take_rows(one, rows)) for one in (follower, leader))
            try:
                alignment.check(each, follower, leader, rows)
            except CollateError as error:
                self.issues.note(fields[0].name, error)

    def refuse_unexpected(self) -> None:
        for field in self.program.unexpected:
            if self.issues.rows_of(field.name):  # those go first, and may be all its dicts
                continue
            refusal = has_new_fields if field in self.program.had_values else not_fitted_on
            if rows := rows_with_values(self.columns.column(field)):
                self.issues.note(field.name, first_of(refusal(field.name, row) for row in rows))
            elif refusal is has_new_fields:  # its key would be lost
                raise has_new_fields(field.name)

    def _prepare_left(self, outcome: Outcome) -> dict[int, list[Ragged]]:
        program = self.program
        rows = {each: self.rows_of(program.keys[each], outcome.exports) for each in outcome.left}
        if not self.nested:
            self.refuse_unexpected()
            self.align(program.alignments[number] for number in outcome.unaligned)
        return rows

    def _rows(self, source: Source, export: Export | None) -> Ragged | None:
        name, compiled = source.field.name, self.machine.compiled[source.number]
        # The column is only wanted for the ops that are left, and is not always cheap to get.
        column = [] if export and compiled.is_whole() else self.column(source.field)
        if column is None:
            return None
        try:
            rows = compiled.finish(export, source.reading, Given(name, column, self.options))
        except CollateError as error:
            self.issues.search(name, error, partial(self._prepare_quietly, source), column)
            return None
        if rows is None:
            self.nested.append(source.field)
        return rows

    def _prepare_quietly(self, source: Source, column: Column) -> Ragged | None:
        return prepare(source.field.name, column, source.reading, replace(self.options, quiet=True))

    def _lay_out_left(self, outcome: Outcome, hook: Hook | None, join: Join) -> dict[int, Outputs]:
        keys, prepared, made = self.program.keys, self._prepare_left(outcome), {}
        if self.nested or self.issues:
            return {}
        for number, rows in prepared.items():
            key = keys[number]
            if key.field is not None:
                made[number] = self._call(key, key.field, hook, join) or {}
                continue
            try:
                made[number] = key.recipe.lay_out(rows, self.options)
            except CollateError as error:
                self._search_layout(key, error)
        return made

    def _search_layout(self, key: Key, error: CollateError) -> None:
        quiet = replace(self.options, quiet=True)

        def lay_out(*columns: Column) -> None:
            found = map(self._prepare_quietly, key.sources, columns)
            key.recipe.lay_out([rows for rows in found if rows is not None], quiet)

        source = key.recipe.option("source")
        columns = [self.columns.column(each.field) for each in key.sources]
        self.issues.search(key.name if source is None else source, error, lay_out, *columns)

    def _call(self, key: Key, field: Field, hook: Hook | None, join: Join) -> Outputs | None:
        name, options = key.name, self.options
        if key.call == "hook" and hook is not None:
            return self._hooked(field, hook)
        if (column := self.column(field)) is None:
            return None
        if key.call == "wrapper":
            return self.issues.attempt(
                name, lambda own: join(key.recipe, name, own, options), column
            )
        try:
            if key.call == "cells":
                return {MAIN: to_list(column)}
            return {MAIN: options.dtype.tensor(default_array(name, column, options))}
        except HasFields:
            self.nested.append(field)
        except CollateError as error:
            self.issues.note(field.name, error)
        return None

    def _hooked(self, field: Field, hook: Hook) -> Outputs | None:
        name, hooked = field.name, self.columns.hooked
        if name not in hooked and self.column(field) is not None:
            value = self.columns.given(field)
            try:
                hooked[name] = hook(name, value)
            except HasFields:  # the hook passed it on to the default, which takes each field
                self.nested.append(field)
            except CollateError as error:
                self.issues.search(name, error, partial(hook, name), value)
        return {MAIN: hooked[name]} if name in hooked else None

    def _finished(self, tensors: list[torch.Tensor], outcome: Outcome) -> list[torch.Tensor]:
        """The machine's outputs, after the last ops that their recipes have in Python."""
        machine = self.machine
        starts = machine.starts_without(outcome.left)
        for number, note in outcome.notes:
            layout = machine.layouts[number]
            if layout is not None and layout.finish is not None:
                part = slice(starts[number], starts[number] + len(layout.flags))
                try:
                    tensors[part] = layout.finish(tensors[part], note, self.options)
                except CollateError as error:
                    self._search_layout(self.program.keys[number], error)
        for number, dtype in machine.narrowed:
            if number not in outcome.left:
                main = tensors[starts[number]]
                tensors[starts[number]] = keep_mark(main, main.to(dtype))
        return tensors

    def _as_dict(self, tensors: Sequence[object], made: dict[int, Outputs]) -> dict[Any, Any]:
        keys, machine = self.program.keys, self.machine
        names = machine.all_names
        if made:
            names, values, done, taken = [], list[object](), 0, 0
            for number in [*made, len(keys)]:
                run = machine.all_names[machine.starts[done] : machine.starts[number]]
                own = made.get(number, {})
                names += [*run, *(output_key(keys[number].name, flag) for flag in own)]
                values += [*tensors[taken : taken + len(run)], *own.values()]
                done, taken = number + 1, taken + len(run)
            tensors = values
        outputs = dict(zip(names, tensors, strict=True))
        if len(outputs) < len(names):
            raise self._clash(made)
        if made and self.program.followers:
            alignment.share_offsets(outputs, self.program.followers)
        return outputs

    def _clash(self, made: dict[int, Outputs]) -> CollateError:
        seen, clashes = set[Hashable](), []
        for number, key in enumerate(self.program.keys):
            layout = self.machine.layouts[number]
            for flag in made.get(number, layout.flags if layout else ()):
                if (name := output_key(key.name, flag)) in seen:
                    clashes.append(key_clash(key.name, name))
                seen.add(name)
        return clashes[0]
