"""What a caller asks of the readers, and what they give back."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from tqdm import tqdm  # type: ignore[import-untyped,unused-ignore]

from tabcollate.errors import CollateError
from tabcollate.files.options import TextOptions

T = TypeVar("T")

ROWS, PIECE_BYTES = 131_072, 1 << 26
DELAY = 1.0  # seconds; in a shorter read, a discreet bar shows nothing
_STEP_ROWS = 4096


class Piece(NamedTuple):
    data: Any  # a batch
    file: str | None
    first_row: int  # within that file, or else within all the data


@dataclass(kw_only=True)
class Request:
    rows: int = ROWS  # per piece of a file or dataset. Batches come as they are.
    rows_left: int = sys.maxsize  # reading stops once so many have been given
    options: TextOptions = field(default_factory=TextOptions)
    # Receives the options that would confirm doubtful guesses. Without it, a doubt is an error.
    doubts: list[dict[str, Any]] | None = None
    takes_rows: bool = False  # whether a piece may be a list of dicts, if those share few keys
    progress: bool = False
    discreet: bool = False  # whether the bar is only for a long read on a terminal
    notes: list[str] = field(default_factory=list)  # what a reader guessed or left out
    lacking: set[str] = field(default_factory=set)  # the keys that some lines of JSON don't have
    delimiters: set[str] = field(default_factory=set)  # of the files that were read
    pickled: dict[str, str] = field(default_factory=dict)  # unread columns, and their types
    delimited: set[str] = field(default_factory=set)  # the files that were read as such

    def doubt(self, text: str, **confirming: Any) -> None:
        """A guess that may be wrong. `describe` shows what it gives, but nothing trains on it."""
        if self.doubts is None:
            raise CollateError(text)
        self.notes.append(text)
        self.doubts.append(confirming)

    def bar(self, total: int | None, unit: str = " rows") -> Any:
        style = {"delay": DELAY, "leave": False, "disable": None} if self.discreet else {}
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


def rows_and_bytes(table: Any) -> tuple[int, int]:
    return len(table), table.nbytes
