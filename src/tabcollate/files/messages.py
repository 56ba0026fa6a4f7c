"""Users' text and readers' errors, made fit to show."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import pyarrow as pa

from tabcollate.errors import CollateError


def printable(value: object, most: int | None = None) -> str:
    """One line with nothing that a terminal or an editor would act on."""
    text = "".join(mark if mark.isprintable() else repr(mark)[1:-1] for mark in str(value))
    return text if most is None or len(text) <= most else text[: most - 3] + "..."


@contextlib.contextmanager
def in_file(file: str) -> Iterator[None]:
    """Turns a failure to read into one line that starts with the file's name."""
    try:
        yield
    except (CollateError, OSError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise CollateError(printable(f"{file}: {cause}")) from error
