"""What `errors`, `on_error` and `identify` do."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias, TypeVar, get_args

import numpy as np

from tabcollate.core.policy import Options, warn_once
from tabcollate.engine import ties
from tabcollate.engine.fields import Blanks, Fields, with_blanks
from tabcollate.engine.plan import Plan, read_by
from tabcollate.engine.routes import Routes
from tabcollate.engine.survey import BadCells, Survey, sift
from tabcollate.engine.walk import Use
from tabcollate.errors import CollateError, check_choice, is_of_row, quote
from tabcollate.kernels.contract import Array
from tabcollate.recipes.reading import Reading
from tabcollate.sources.batch import Batch
from tabcollate.sources.column import as_column
from tabcollate.sources.export import to_list
from tabcollate.sources.select import take_rows
from tabcollate.wrapped import unwrap

T = TypeVar("T")
Errors: TypeAlias = Literal["raise", "skip", "missing"]
# Does the caller's work on some rows, with some cells of fields to be read as missing.
Attempt: TypeAlias = Callable[[Batch, Blanks, Options], T]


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
    placed = [error for error in errors if error.row is not None]
    for name in names if placed else ():
        cells = cells_at(batch, name, [error.row or 0 for error in placed])
        for error, cell in zip(placed, cells or (), strict=False):
            error.identity = {**error.identity, name: cell}


class Sieve:
    """Does some work on a batch that has bad cells, without them or without their rows."""

    def __init__(
        self,
        batch: Batch,
        plan: Plan,
        routes: Routes,
        options: Options,
        policy: BadRows,
        is_hooked: bool,
        adapt: Callable[[Use], Reading] | None = None,
    ) -> None:
        self._batch, self._policy, self._options = batch, policy, options
        self._quiet = replace(options, quiet=True)
        self._read = read_by(plan, batch)
        self._count, self._is_hooked = batch.row_count(plan.used), is_hooked
        survey = Survey(batch, plan, routes, self._quiet, is_hooked, adapt)
        self._found: BadCells = survey.survey()
        self._tied = survey.tied

    def bad_cells(self) -> list[CollateError]:
        errors = sorted(self._found.values(), key=lambda error: error.row or 0)
        identify(errors, self._batch, self._policy.identify)
        return errors

    def good_rows(self) -> Array:
        bad = [row for _, row in self._found] if self._policy.errors == "skip" else []
        return np.delete(np.arange(self._count), bad)

    def run(self, attempt: Attempt[T]) -> T:
        """Layouts and hooks may find more bad cells than the survey did."""
        while True:
            rows, blanks = self.good_rows(), self.blanks()
            try:
                return attempt(*self._view(rows, blanks), self._options)
            except CollateError as error:
                if error.row is not None:
                    error.row = int(rows[error.row]) if error.row < len(rows) else None
                known = len(self._found)
                if is_of_row(error) and (error.column, error.row) not in self._found:
                    for each in sift(partial(self._trial, attempt, blanks), rows):
                        self._found.setdefault((each.column, each.row or 0), each)
                if len(self._found) == known:
                    first = self._found.get((error.column, error.row or 0))
                    if first and is_of_row(error):
                        error.args = (
                            f"{first.args[0]} It can't be read as missing: {error.args[0]}",
                        )
                    identify([error], self._batch, self._policy.identify)
                    raise

    def blanks(self) -> dict[Hashable, dict[int, int]]:
        blanks: dict[Hashable, dict[int, int]] = {}
        for name, row in self._found if self._policy.errors == "missing" else ():
            blanks.setdefault(name, {})[row] = 0
        # Tied rows keep one length: a follower's items are missing, or else the rows of both are.
        for tie, _, _ in self._tied:
            reading = tie.follower.reading
            holds_nan = (reading.cast_to or reading.codec.dtype).is_float and not reading.is_mask
            if reading.fill is None and not holds_nan:
                blanks.setdefault(tie.leader.name, {}).update(blanks.get(tie.follower.name, {}))
        for tie, rows, lengths in self._tied if blanks else ():
            before = ties.lengths_before(tie.follower.reading.take, lengths)
            wanted = dict(zip(rows.tolist(), before.tolist(), strict=True))
            own = {row: wanted.get(row, 0) for row in blanks.get(tie.follower.name, ())}
            blanks[tie.follower.name] = own | dict.fromkeys(blanks.get(tie.leader.name, ()), 0)
        return blanks

    def _trial(self, attempt: Attempt[T], blanks: Blanks, rows: Array) -> None:
        attempt(*self._view(rows, blanks), self._quiet)

    def _view(self, rows: Array, blanks: Blanks) -> tuple[Batch, Blanks]:
        batch = self._batch
        if len(rows) < self._count or self._is_hooked:
            values: list[Any] = [None] * len(batch.names)
            for index in self._read:
                values[index] = take_rows(
                    batch.given(index) if self._is_hooked else batch.value(index), rows
                )
            batch = Batch(batch.names, values)
            places = dict(zip(rows.tolist(), range(len(rows)), strict=True)) if blanks else {}
            blanks = {
                name: {place: cells[row] for row, place in places.items() if row in cells}
                for name, cells in blanks.items()
            }
        return with_blanks(batch, blanks), blanks
