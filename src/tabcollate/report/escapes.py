"""Users' text, made fit to show."""

from __future__ import annotations

from typing import Any


def printable(value: Any, most: int | None = None) -> str:
    """One line with nothing that a terminal or an editor would act on."""
    text = "".join(mark if mark.isprintable() else repr(mark)[1:-1] for mark in str(value))
    return text if most is None or len(text) <= most else text[: most - 3] + "..."
