"""The bad cells of one run, as data."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from tabcollate.errors import CollateError, all_of, is_of_row, name_column
from tabcollate.kernels.contract import Array
from tabcollate.sources.select import rows_in, take_rows

T = TypeVar("T")
_WHOLE_ATTEMPTS = 4


class Issues(dict[tuple[Hashable, int], CollateError]):
    """By column and row. Unless it is tolerant, the first is raised instead."""

    __slots__ = ("is_tolerant",)

    def __init__(self, is_tolerant: bool) -> None:
        self.is_tolerant = is_tolerant

    def note(self, name: Hashable, error: CollateError) -> None:
        """With those that were found together with it. What is no row's fault is raised."""
        name_column(error, name)
        if not self.is_tolerant or not is_of_row(error):
            raise error
        self._add(error.column, all_of(error))

    def rows_of(self, *names: Hashable) -> list[int]:
        return [row for name, row in self if name in names]

    def attempt(self, name: Hashable, work: Callable[..., T], *columns: Any) -> T | None:
        """What `work` gives for the columns. None if it meets bad cells, which are all noted."""
        try:
            return work(*columns)
        except CollateError as error:
            self.search(name, error, work, *columns)
            return None

    def search(
        self, name: Hashable, first: CollateError, work: Callable[..., object], *columns: Any
    ) -> None:
        """Notes an error of `work`, and any that it would have for the other rows."""
        name_column(first, name)
        count = rows_in(columns[0]) if self.is_tolerant and is_of_row(first) else None
        if count is None or (first.row or 0) >= count:
            raise first
        pending, attempts = [self._without(np.arange(count), first)], 0
        while pending:
            if not len(rows := pending.pop()):
                continue
            try:
                work(*map(partial(take_rows, rows=rows), columns))
            except CollateError as error:
                name_column(error, name)
                # There may be more than were told of, so halving bounds the work. At first the
                # rows stay together, since one cell may show how another is to be read.
                attempts += 1
                parts = 1 if attempts < _WHOLE_ATTEMPTS else 2
                pending += np.array_split(self._without(rows, error), parts)

    def _without(self, rows: Array, first: CollateError) -> Array:
        """Notes errors that count among `rows`, and gives the rows that are still to be tried.

        What is no row's fault is left for the whole batch to raise, since a part may lack what the
        whole has.
        """
        errors = [each for each in all_of(first) if is_of_row(each) and (each.row or 0) < len(rows)]
        places = [error.row or 0 for error in errors]
        for error, place in zip(errors, places, strict=True):
            error.row = int(rows[place])
        self._add(first.column, errors)
        return np.delete(rows, places) if errors else rows[:0]

    def _add(self, name: Hashable, errors: Iterable[CollateError]) -> None:
        for error in errors:
            name_column(error, name)
            self.setdefault((error.column, error.row or 0), error.with_traceback(None))
