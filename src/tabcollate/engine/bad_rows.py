"""What `errors`, `on_error` and `identify` do."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from tabcollate.core.policy import Options, warn_once
from tabcollate.engine import alignment
from tabcollate.engine.fields import Fields, with_blanks
from tabcollate.engine.issues import Issues
from tabcollate.engine.plan import Plan
from tabcollate.engine.program import Alignment, Program
from tabcollate.engine.routes import Routes
from tabcollate.engine.run import Run
from tabcollate.engine.schema import Columns
from tabcollate.errors import CollateError, CollateKeyError, check_choice, quote
from tabcollate.sources.batch import Batch
from tabcollate.sources.column import as_column
from tabcollate.sources.export import to_list
from tabcollate.sources.select import take_rows
from tabcollate.wrapped import unwrap

Errors: TypeAlias = Literal["raise", "skip", "missing"]


@dataclass(frozen=True, slots=True)
class BadRows:
    errors: Errors = "raise"
    on_error: Callable[[CollateError], object] | None = None
    identify: tuple[Hashable, ...] = ()

    def __post_init__(self) -> None:
        check_choice("errors", self.errors, get_args(Errors))
        if self.on_error is not None and not callable(self.on_error):
            raise CollateError(f"on_error must be a function, not {quote(self.on_error)}.")

    def report(self, errors: Iterable[CollateError], options: Options) -> None:
        done = "skipped with their rows" if self.errors == "skip" else "read as missing"
        for error in errors:
            if self.on_error is not None:
                self.on_error(error)
            elif (error.column, "bad") not in (options.warned or ()):
                text = f"bad cells are {done}. Pass on_error= to see each. The first: {error}"
                warn_once(error.column, {"bad": text}, options)

    def count_good(self, rows: int, errors: Iterable[CollateError]) -> int:
        """How many of the `rows` that were kept had none of these bad cells."""
        return rows if self.errors == "skip" else rows - len({error.row for error in errors})


RAISE = BadRows()


def no_good_row(first: CollateError) -> CollateError:
    error = copy.copy(first)  # `on_error` may have kept it
    error.args = (f"{first.args[0]} No row of the data is good, so there is nothing to fit on.",)
    return error


def cells_at(batch: Batch, name: Hashable, rows: Sequence[int]) -> list[Any] | None:
    """None if they can't be had. That must not hide the error that they are wanted for."""
    distinct, places = np.unique(np.array(rows, np.int64), return_inverse=True)
    with contextlib.suppress(CollateError, IndexError):
        batch.excuse([batch.indices[name]] if name in batch.indices else [])
        cells = to_list(as_column(take_rows(unwrap(Fields().find(name, batch), None)[0], distinct)))
        return [cells[place] for place in places]
    return None


def identify(errors: Sequence[CollateError], batch: Batch, names: Sequence[Hashable]) -> None:
    """A column that the batch lacks is left out, as a request may well lack its id."""
    if not (placed := [error for error in errors if error.row is not None]):
        return
    for name in names:
        cells = cells_at(batch, name, [error.row or 0 for error in placed])
        for error, cell in zip(placed, cells or (), strict=False):
            error.identity = {**error.identity, name: cell}


def note_lacking_keys(batch: Batch, plan: Plan, routes: Routes, issues: Issues) -> None:
    """Row dicts that lack a key that is read. After this they are missing there."""
    batch.excuse(plan.optional)
    for index in [each for each in plan.used if each in batch.lacking]:
        name, rows = batch.names[index], batch.rows_lacking(index)
        is_expected = name in routes.named or name in plan.sources
        if issues.is_tolerant and not is_expected and 2 * len(rows) > batch.length(index):
            problem = "only a few rows have this key. Give it a recipe with absent='missing'."
            raise CollateKeyError(problem, column=name)
        issues.note(name, batch.lack_of(index))
        batch.excuse([index])


class BadCells:
    """Those of one batch, whose rows are left out or which are made missing."""

    def __init__(self, batch: Batch, program: Program, policy: BadRows, is_hooked: bool) -> None:
        self._batch, self._used = batch, program.used
        self._policy, self._is_hooked = policy, is_hooked
        self._found: dict[tuple[Hashable, int], CollateError] = {}
        self.rows = np.arange(batch.row_count(program.used))  # those that are kept
        # By column and row, how many missing items stand in for the cell.
        self.blanks: dict[Hashable, dict[int, int]] = {}

    def errors(self) -> list[CollateError]:
        errors = sorted(self._found.values(), key=lambda error: error.row or 0)
        identify(errors, self._batch, self._policy.identify)
        return errors

    def place(self, error: CollateError) -> None:
        """Counts its row in the whole batch, not among those that are kept."""
        if error.row is not None:
            error.row = int(self.rows[error.row]) if error.row < len(self.rows) else None

    def without(self, run: Run) -> Columns:
        """The columns that are read, without the bad cells of this run or of an earlier one."""
        self._take_in(run)
        batch, get = self._batch, self._batch.given if self._is_hooked else self._batch.value
        values: list[object] = [None] * len(batch.names)
        for index in self._used:
            values[index] = get(index) if self.blanks else take_rows(get(index), self.rows)
        kept = Batch(batch.names, values, batch.stored_index)
        return Columns(with_blanks(kept, self.blanks), self.blanks)

    def _take_in(self, run: Run) -> None:
        issues = run.issues
        if self._policy.errors == "skip":
            for error in issues.values():
                self.place(error)
                self._found[error.column, error.row or 0] = error
            self.rows = np.delete(self.rows, [row for _, row in issues])
            return
        if issues.keys() <= self._found.keys():
            place, error = next(iter(issues.items()))
            first = self._found[place].args[0]
            error.args = (f"{first} It can't be read as missing: {error.args[0]}",)
            raise error
        for (name, row), error in issues.items():
            self._found.setdefault((name, row), error)
            self.blanks.setdefault(name, {})[row] = 0
        # Aligned rows keep one length: a follower's items are missing, or else both rows are.
        for each in run.program.alignments:
            reading = each.follower.reading
            if reading.fill is None and (reading.is_mask or not reading.dtype.is_float):
                rows = self.blanks.get(each.follower.field.name, ())
                self.blanks.setdefault(each.leader.field.name, {}).update(dict.fromkeys(rows, 0))
        for each in run.program.alignments:
            self._blank_follower(each, run.columns)

    def _blank_follower(self, each: Alignment, columns: Columns) -> None:
        own = self.blanks.setdefault(each.follower.field.name, {})
        theirs = self.blanks.get(each.leader.field.name, {})
        if rows := sorted(own.keys() - theirs.keys()):
            leader = as_column(take_rows(columns.column(each.leader.field), np.array(rows)))
            if (lengths := alignment.wanted_lengths(each, leader)) is not None:
                own.update(zip(rows, lengths.tolist(), strict=True))
        own.update(dict.fromkeys(theirs, 0))
