"""The package's exception and warning."""

from __future__ import annotations

import ast
import contextlib
import numbers
import re
import reprlib
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any

_QUOTE_LIMIT = 60
_REPR = reprlib.Repr()
_REPR.maxlevel = 3
_REPR.maxstring = _REPR.maxother = _QUOTE_LIMIT
_IN_TRACEBACK = re.compile(
    r"^tabcollate\.errors\.\w+: "
    r"(?:column (?P<column>'.*?'|\".*?\"|-?\d+)[,:] )?(?:row (?P<row>\d+))?",
    re.MULTILINE,
)


class CollateError(ValueError):
    """Input that can't be collated, or an option that makes no sense. The message has a remedy.

    It is also a `KeyError`, `TypeError` or `RuntimeError` where torch would raise that.

    Attributes:
        column: The name of the column or field, or None where that is unknown.
        row: Counted from 0 in the batch, or None.
        identity: That row's values in the collator's `identify` columns.

    Examples:
        >>> try:
        ...     LiteralEvalFloat32Collate()({"x": [1, "?"]})
        ... except CollateError as error:
        ...     print(error.column, error.row)
        x 1
    """

    def __init__(
        self, message: str = "", *, column: Hashable | None = None, row: int | None = None
    ) -> None:
        super().__init__(message)
        self.column = column
        self.row = row
        self._character: int | None = None
        self._relayed = False
        self.identity: dict[Hashable, Any] = {}
        self._is_of_row = True
        self._others: Iterator[CollateError] | None = None
        # A DataLoader makes a worker's error anew from its traceback, so read the place back.
        if column is None and row is None and (found := list(_IN_TRACEBACK.finditer(str(message)))):
            self._relayed = True
            self.row = int(found[-1]["row"]) if found[-1]["row"] else None
            with contextlib.suppress(SyntaxError, ValueError):
                self.column = ast.literal_eval(found[-1]["column"] or "None")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, {**vars(self), "_others": None}

    def __str__(self) -> str:
        places = []
        if self.column is not None:
            places.append(f"column {self.column!r}")
        if self.row is not None:
            named = ", ".join(f"{key}={quote(v, 300)}" for key, v in self.identity.items())
            places.append(f"row {self.row} ({named})" if named else f"row {self.row}")
        if self._character is not None:
            places.append(f"character {self._character}")
        message = str(self.args[0]) if self.args else ""
        return f"{', '.join(places)}: {message}" if places and not self._relayed else message


class CollateWarning(UserWarning):
    """Something that you allowed has happened, such as loss or a skipped row, or may be of note.

    That includes what `fit` guessed about a file, and parsing without the kernel.

    Examples:
        >>> import warnings
        >>> warnings.simplefilter("error", CollateWarning)  # doctest: +SKIP
    """


# torch and the libraries we replace raise these built-in types, and callers catch them.
class CollateKeyError(CollateError, KeyError):
    """A sample lacks a key."""


class CollateTypeError(CollateError, TypeError):
    """A value is of a type that can't be collated."""


class CollateRuntimeError(CollateError, RuntimeError):
    """Shapes or lengths don't fit together."""


class CollateIndexError(CollateError, IndexError):
    """An index or an axis is out of range."""


def at_character(error: CollateError, position: int) -> CollateError:
    error._character = position
    return error


def batch_error(message: str, row: int | None = None, column: Hashable = None) -> CollateError:
    """An error that skipping rows must not hide. `row` only shows where to look."""
    error = CollateError(message, row=row, column=column)
    error._is_of_row = False
    return error


def is_of_row(error: CollateError) -> bool:
    return error.row is not None and error._is_of_row


def first_of(errors: Iterable[CollateError]) -> CollateError:
    """The first, from which `all_of` gives them all. The others are made only then."""
    others = iter(errors)
    first = next(others)
    first._others = others
    return first


def refuse_rows(
    rows: Collection[int], problem: str, cls: type[CollateError] = CollateError
) -> None:
    """Raises for all these rows together, if there are any."""
    if len(rows):
        raise first_of(cls(problem, row=int(row)) for row in rows)


def all_of(error: CollateError) -> list[CollateError]:
    """With the errors that were found together with it, which can be had once."""
    others, error._others = error._others, None
    return [error, *(others or ())]


def name_column(error: CollateError, column: Hashable | None) -> None:
    """Lower layers know the row only. The first handler that knows the column adds it."""
    if error.column is None:
        error.column = column


class in_column:
    """Names the column in errors from its block. A generator would cost several times as much."""

    __slots__ = ("_column",)

    def __init__(self, column: Hashable | None) -> None:
        self._column = column

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, CollateError):
            name_column(error, self._column)


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        listed = ", ".join(repr(choice) for choice in choices if choice is not None)
        raise CollateError(f"{name} must be one of {listed}, not {quote(value)}.")


def check_count(name: str, value: object, least: int = 1) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < least:
        raise CollateError(f"{name} must be an integer from {least} up, not {quote(value)}.")
    return int(value)


def quote(value: Any, limit: int = _QUOTE_LIMIT) -> str:
    """A short repr, whatever the size of the value."""
    if isinstance(value, int) and value.bit_length() > 256:
        return f"an integer of {value.bit_length()} bits"
    if isinstance(value, str | bytes):
        return repr(value[:limit]) + ("..." if len(value) > limit else "")
    try:
        text = _REPR.repr(value)
    except ValueError:  # Python refuses to print a vast integer inside a list
        text = f"a {type(value).__name__}"
    return text if len(text) <= _QUOTE_LIMIT else text[:_QUOTE_LIMIT] + "..."
