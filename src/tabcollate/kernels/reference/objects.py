"""Loops over Python's own containers."""

from __future__ import annotations

from typing import Any


def types_of(items: list[Any]) -> set[type]:
    return set(map(type, items))


def split_rows(rows: list[Any]) -> tuple[list[Any], list[list[Any]]] | None:
    """The keys and the columns of dicts that all have the same keys. None for other rows."""
    if types_of(rows) != {dict} or any(row.keys() != rows[0].keys() for row in rows):
        return None
    return list(rows[0]), [[row[name] for row in rows] for name in rows[0]]
