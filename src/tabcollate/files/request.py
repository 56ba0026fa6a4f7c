"""What a caller asks of the readers, and what they give back."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar

import pyarrow as pa
from tqdm import tqdm  # type: ignore[import-untyped,unused-ignore]

from tabcollate.errors import CollateError
from tabcollate.files.options import TextOptions

T = TypeVar("T")
Bar: TypeAlias = Any  # of tqdm, which has no types

ROWS, PIECE_BYTES = 131_072, 1 << 26
DELAY = 1.0  # seconds; in a shorter read, a delayed bar shows nothing
_STEP_ROWS = 4096


class Piece(NamedTuple):
    data: Any  # a batch
    file: str | None = None
    first_row: int = 0  # within that file, or else within all the data


@dataclass(kw_only=True)
class Request:
    rows: int = ROWS  # per piece of a file or dataset. Batches come as they are.
    rows_left: int = sys.maxsize  # reading stops once so many have been given
    options: TextOptions = field(default_factory=TextOptions)
    may_guess: bool = False  # otherwise a file that can be read in two ways is an error
    takes_rows: bool = False  # whether a piece may be a list of dicts, if those share few keys
    progress: bool = False
    delays_bar: bool = False  # whether the bar is only for a long read on a terminal

    # What the readers give back, beside the pieces.
    notes: list[str] = field(default_factory=list)  # what was guessed or left out
    guessed: dict[str, Any] = field(default_factory=dict)  # the options that confirm the guesses
    lacking: set[str] = field(default_factory=set)  # the keys that some lines of JSON don't have
    pickled: dict[str, str] = field(default_factory=dict)  # unread columns, and their types
    delimited: dict[str, str] = field(default_factory=dict)  # CSV files, and their delimiters

    def ambiguous(self, problem: str, **guess: object) -> None:
        """`describe` shows what the guess gives, but nothing may train on it."""
        if not self.may_guess:
            raise CollateError(problem)
        self.notes.append(problem)
        self.guessed = guess | self.guessed

    def bar(self, total: int | None, unit: str = " rows") -> Bar:
        style = {"delay": DELAY, "leave": False, "disable": None} if self.delays_bar else {}
        style = style if self.progress else {"disable": True}
        return tqdm(desc="Reading", total=total, unit=unit, unit_scale=True, **style)

    def step(self, size: int = 0, rows: int = 0) -> int:
        """How many rows to decode at once. They are few, since a stored size can mislead."""
        fitting = PIECE_BYTES * rows // (4 * size) if size else _STEP_ROWS
        return max(1, min(self.rows, self.rows_left, _STEP_ROWS, fitting))

    def groups(
        self, items: Iterable[T], measure: Callable[[T], tuple[int, int]]
    ) -> Iterator[list[T]]:
        """A piece's worth at a time, and at least once. `measure` gives rows and bytes."""
        group: list[T] = []
        rows, size, is_first = 0, 0, True
        for item in items:
            group.append(item)
            more_rows, more_size = measure(item)
            rows, size = rows + more_rows, size + more_size
            if rows + more_rows > self.rows or rows >= self.rows_left or size >= PIECE_BYTES:
                yield group
                group, rows, size, is_first = [], 0, 0, False
                if self.rows_left <= 0:
                    break
        if group or is_first:
            yield group


def rows_and_bytes(table: pa.Table | pa.RecordBatch) -> tuple[int, int]:
    return len(table), table.nbytes
