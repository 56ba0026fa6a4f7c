"""Values that JSON lacks, such as slices and dates, as objects with a "type"."""

from __future__ import annotations

import datetime
import math
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import torch

from tabcollate import kernels
from tabcollate.codecs.separators import LearntSeparator
from tabcollate.core.dtypes import dtype_of
from tabcollate.errors import CollateError, quote

# By type: the class, its value as text, and the way back. A subclass comes before its base.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "datetime64": (np.datetime64, str, np.datetime64),
}
_ATOMS = frozenset([str, int, bool, type(None)])
_MOST_REPEATED = 100_000  # values, beyond ten times those that are written out


def type_of(data: Any) -> str | None:
    """An object whose "type" is not a string is a mapping that happens to have such a key."""
    return data["type"] if isinstance(data, Mapping) and isinstance(data.get("type"), str) else None


def check_keys(data: Any, known: Any, what: str) -> None:
    if not isinstance(data, Mapping):
        raise CollateError(
            f"expected a mapping for {what} but found {quote(data)}. Fix the config."
        )
    for key in data:
        if key not in known:
            names = ", ".join(sorted(set(known) - {"type"})) or "none"
            raise CollateError(f"{what} has the unknown key {quote(key)}. It may have: {names}.")


def check_repeats(config: object) -> None:
    """YAML's aliases let a short text stand for vast data, in which one object is many times."""
    sizes: dict[int, int] = {}
    written = 0

    def size_of(data: object) -> int:
        nonlocal written
        if not isinstance(data, Mapping | list | tuple):
            return 0
        if id(data) not in sizes:
            members = list(data.values() if isinstance(data, Mapping) else data)
            is_flat = kernels.types_of(members) <= {*_ATOMS, float}
            written += len(members)
            sizes[id(data)] = len(members) + (0 if is_flat else sum(map(size_of, members)))
        return sizes[id(data)]

    if size_of(config) > 10 * written + _MOST_REPEATED:
        raise CollateError(
            f"the config's aliases repeat more than {_MOST_REPEATED:,} values. "
            "Put long lists of labels under vocabularies, and share those."
        )


def as_mapping(pairs: list[list[Any]]) -> dict[str, Any]:
    """Of keys and values that are plain data already."""
    is_plain = all(type(key) is str for key, _ in pairs) and type_of(dict(pairs)) is None
    return dict(pairs) if is_plain else {"type": "dict", "items": pairs}


def write_value(value: Any, write: Callable[[Any], Any]) -> Any:
    """`write` takes the members of containers. NotImplemented if the value is of another type."""
    value = getattr(value, "asm8", value)  # pandas' times have nanoseconds
    if isinstance(value, np.number | np.bool_ | np.str_ | np.bytes_) and not isinstance(
        value, np.timedelta64
    ):
        value = value.item()
    if isinstance(value, np.ndarray | torch.Tensor):
        return write(value.tolist())
    if isinstance(value, LearntSeparator):
        return str(value)
    if type(value) in _ATOMS or (type(value) is float and math.isfinite(value)):
        return value
    if isinstance(value, torch.dtype):
        return {"type": "dtype", "value": str(value).removeprefix("torch.")}
    if isinstance(value, slice):
        bounds = {name: getattr(value, name) for name in ("start", "stop", "step")}
        return {"type": "slice"} | {name: write(n) for name, n in bounds.items() if n is not None}
    if type(value) in (list, tuple):
        items = _each(write, value)
        return items if type(value) is list else {"type": "tuple", "items": items}
    if isinstance(value, Mapping):
        return as_mapping([[write(key), write(member)] for key, member in value.items()])
    for name, (cls, as_text, _) in _AS_TEXT.items():
        if isinstance(value, cls):
            return {"type": name, "value": as_text(value)}
    return NotImplemented


def read_value(data: Any, read: Callable[[Any], Any]) -> Any:
    """The inverse, with NotImplemented for an object of another type."""
    if type(data) in _ATOMS or type(data) is float:
        return data
    if isinstance(data, list | tuple):
        return _each(read, data)
    if not isinstance(data, Mapping):
        raise CollateError(f"a config holds only JSON's values, not {quote(data)}. Fix it.")
    if (kind := type_of(data)) is None:
        return {key: read(member) for key, member in data.items()}
    if kind == "slice":
        check_keys(data, ("type", "start", "stop", "step"), "a slice")
        return slice(*map(data.get, ("start", "stop", "step")))
    if kind in ("tuple", "dict"):
        check_keys(data, ("type", "items"), f"a {kind}")
        return (tuple if kind == "tuple" else dict)(read(data["items"]))
    if kind != "dtype" and kind not in _AS_TEXT:
        return NotImplemented
    check_keys(data, ("type", "value"), f"a {kind}")
    return dtype_of(data["value"]).torch if kind == "dtype" else _AS_TEXT[kind][2](data["value"])


def _each(convert: Callable[[Any], Any], given: Iterable[Any]) -> list[Any]:
    """A million labels are plain data already, and are not looked at one by one."""
    items = list(given)
    return items if kernels.types_of(items) <= _ATOMS else list(map(convert, items))
