"""Finds columns by name, where `parent.child` names a field."""

from __future__ import annotations

import contextlib
import difflib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tabcollate.dtypes import FLOAT64
from tabcollate.errors import CollateError, CollateKeyError
from tabcollate.kernels.contract import MAX_DEPTH
from tabcollate.read.column import Whole, as_column
from tabcollate.read.fields import split_fields
from tabcollate.read.reader import Reader

_NAMES_LISTED = 8


def field_name(parent: Any, child: Any) -> str:
    name = f"{parent}.{child}"
    if name.count(".") > 4 * MAX_DEPTH:  # a dict that holds itself
        raise CollateError("fields are nested too deep. Flatten them, or Drop() the column.")
    return name


def parents_of(name: Any) -> list[str]:
    """The names that this one could be a field of."""
    return [name[:i] for i, mark in enumerate(name) if mark == "."] if isinstance(name, str) else []


def fields_of(parent: str, value: Any, wanted: Iterable[str]) -> dict[Any, Any]:
    """If every row is missing, nothing shows the fields, and each that is wanted is missing too."""
    column = as_column(value)
    fields = split_fields(column)
    if fields or isinstance(column, Whole | Mapping):
        return fields
    with contextlib.suppress(CollateError):
        rows = Reader(FLOAT64, parse_lists=False).column(column)
        if rows.missing().all():
            prefix = f"{parent}."
            return {
                name.removeprefix(prefix): column
                for name in sorted(wanted)
                if name.startswith(prefix)
            }
    return {}


def find_column(
    name: Any, entries: Mapping[Any, Any], load: Callable[[Any], Any] = lambda x: x
) -> Any:
    """`load` turns the entry of a name into its column."""
    if name in entries:
        return load(entries[name])
    for parent in parents_of(name):
        if parent in entries:
            fields = fields_of(parent, load(entries[parent]), [name]).items()
            if children := {field_name(parent, key): field for key, field in fields}:
                return find_column(name, children)
    raise no_such_column(name, entries)


def no_such_column(name: Any, names: Iterable[Any]) -> CollateError:
    spelled = {str(known).lower(): known for known in names}
    if nearest := difflib.get_close_matches(str(name).lower(), spelled, 1, 0.5):
        hint = f"Did you mean {spelled[nearest[0]]!r}?"
    else:
        listed = [repr(known)[:40] for known in spelled.values()]
        more = ", ..." * (len(listed) > _NAMES_LISTED)
        hint = f"Use one of its names: {', '.join(listed[:_NAMES_LISTED]) or '(none)'}{more}."
    return CollateKeyError(f"the batch has no such column. {hint}", column=name)
