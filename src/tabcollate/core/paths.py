"""Errors that name the key path."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NoReturn

from tabcollate.errors import (
    CollateError,
    CollateIndexError,
    CollateRuntimeError,
    CollateTypeError,
    name_column,
)

Path = tuple[Hashable, ...]


_WRAPPERS: dict[type, type[CollateError]] = {
    IndexError: CollateIndexError,
    RuntimeError: CollateRuntimeError,
    TypeError: CollateTypeError,
    ValueError: CollateError,
}


def column_of(path: Path) -> Hashable | None:
    """A top-level key as it is, a deeper one as text such as `user.clicks[0]`."""
    if len(path) <= 1:
        return path[0] if path else None
    steps = (f".{key}" if isinstance(key, str) else f"[{key!r}]" for key in path)
    return "".join(steps).removeprefix(".")


def raise_at(error: Exception, path: Path) -> NoReturn:
    """Raise an error from one leaf again, with its key path and as the same built-in type."""
    column = column_of(path)
    if isinstance(error, CollateError):
        name_column(error, column)
    elif wrapper := _WRAPPERS.get(type(error)):
        raise wrapper(str(error), column=column) from error
    elif path:  # Callers catch the likes of OutOfMemoryError by their exact type.
        # As `add_note` does, which Python 3.10 lacks.
        vars(error).setdefault("__notes__", []).append(f"in column {column!r}")
    raise error
