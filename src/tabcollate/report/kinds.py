"""Names a column's type, the spelling of its text, and the sort of values in it."""

from __future__ import annotations

import datetime
import re
from collections import Counter
from collections.abc import Mapping
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from tabcollate.codecs.times import TIME_UNITS
from tabcollate.kernels.words import NUMBER
from tabcollate.report.cells import as_text, is_missing
from tabcollate.sources.column import ARROW, Column, SingleValue
from tabcollate.sources.kinds import Kind, kind_of, scalars_in

_START = 400  # characters, which show a spelling
_LEAVES = 50  # per cell
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?, \d{{4}}"
)
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)? ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?)?"
# The first that matches the start of a cell names it.
_SPELLINGS = {
    name: re.compile(pattern, re.DOTALL)
    for name, pattern in {
        "boolean": r"(?i:true|false)$",
        "number": rf"(?i:{NUMBER.pattern}|[-+]?inf(?:inity)?)$",
        "time": rf"(?i:(?:{_DATE})(?:[T ]{_CLOCK})?|{_CLOCK})$",
        "torch repr": r"\[*(?:tensor\(|torch\.\w+\(|Parameter containing)",
        "NumPy repr": r"\[*(?:(?:np|numpy)\.\w+|array|masked_array|matrix)\(",
        "Spark": r"(?:Sparse|Dense)Vector\(|WrappedArray\(|Array(?:Seq|Buffer)\(|\(\d+,\[",
        "JSON object": r"""\{\s*["'][^"']*["']\s*:""",
        "braces": r"\{.*\}$|\{+[-+.\d]",
        "NumPy print": r"\[[^,]*[\w.'\]]\s+[-+\w.'\[][^,]*$",
        "list": r"\[.*\]$|\[[\[\s]*[-+.\d'\"]",
        "tuple": r"\([(\s]*(?:[-+.\d'\"]|\)$)",
        "separated": rf"{NUMBER.pattern}(?:[,;|\s]+{NUMBER.pattern})+[-+.,;|\seE]*$",
    }.items()
}
WORDS = "text"
_FRACTIONAL = re.compile(r"\d\.|\.\d|\d[eE][-+]?\d|inf", re.IGNORECASE)


class Sort(NamedTuple):
    """What the values are meant as. They may still turn out otherwise in rows not probed."""

    name: Literal["bool", "integer", "float", "time", "unknown"]
    time_unit: str | None = None


def type_name(column: Column) -> str:
    if isinstance(column, ARROW):
        return re.sub(r"(?<=list<)\w+: ", "", str(column.type))
    if isinstance(column, SingleValue | Mapping):
        return type(getattr(column, "value", column)).__name__.removesuffix("Type")
    if isinstance(column, np.ndarray) and column.dtype != object:
        name = {"U": "str", "S": "bytes"}.get(column.dtype.kind, str(column.dtype))
        return name + (str(list(column.shape[1:])) if column.ndim > 1 else "")
    types = Counter(map(type, column.flat if isinstance(column, np.ndarray) else column))
    names = [cls.__name__ for cls, _ in types.most_common() if cls is not type(None)]
    return " | ".join(names[:3]) or "None"


def spelling_of(probes: list[Any]) -> str | None:
    """The commonest spelling. None if no cell is text."""
    texts = (as_text(leaf) for leaf in _some_leaves(probes))
    seen = Counter(_spelling(text) for text in texts if text is not None)
    if len(seen) > 1 and seen.keys() <= {"list", "NumPy print"}:
        return "NumPy print"  # with one item or none, it looks like any list
    if seen.keys() == {"number", "separated"}:
        return "separated"
    return seen.most_common(1)[0][0] if seen else None


def _spelling(text: str) -> str:
    start = text.lstrip("\ufeff").strip()[:_START]
    return next((name for name, pattern in _SPELLINGS.items() if pattern.match(start)), WORDS)


def _some_leaves(probes: list[Any]) -> list[Any]:
    some = (leaf for cell in probes for leaf in islice(scalars_in([cell]), _LEAVES))
    return [leaf for leaf in some if not is_missing(leaf)]


def sort_of(column: Column, probes: list[Any]) -> Sort:
    """From the declared type where that tells, and else from some cells."""
    if isinstance(column, ARROW) and (sort := _arrow_sort(column.type)):
        return sort
    if isinstance(column, np.ndarray) and column.dtype.kind in "biufMm":
        return _leaf_sort(column.dtype.type(0) if column.dtype.kind in "biuf" else column.dtype)
    sorts = set(map(_leaf_sort, _some_leaves(probes)))
    if sorts and all(sort.name == "time" for sort in sorts):
        return max(sorts, key=lambda sort: (None, *TIME_UNITS).index(sort.time_unit))
    names = {sort.name for sort in sorts}
    if len(names) > 1:
        return Sort("float" if "float" in names else "integer")
    return sorts.pop() if sorts else Sort("unknown")


def _arrow_sort(kind: Any) -> Sort | None:
    while (inner := getattr(kind, "value_type", getattr(kind, "storage_type", None))) is not None:
        kind = inner
    if pa.types.is_date(kind):
        return Sort("time", "D" if pa.types.is_date32(kind) else "ms")
    if hasattr(kind, "unit"):
        return Sort("time", kind.unit)
    if pa.types.is_integer(kind):
        return Sort("integer")
    if pa.types.is_floating(kind):
        return Sort("float")
    return Sort("bool") if pa.types.is_boolean(kind) else None


def _leaf_sort(leaf: Any) -> Sort:
    leaf = getattr(leaf, "asm8", leaf)
    if isinstance(leaf, np.dtype | np.datetime64 | np.timedelta64):
        unit = np.datetime_data(getattr(leaf, "dtype", leaf))[0]
        return Sort("time", unit if unit in TIME_UNITS else None)
    kind = kind_of(type(leaf))
    if kind is Kind.TIME:
        return Sort("time", "D" if type(leaf) is datetime.date else "us")
    if kind is Kind.INTEGER:
        return Sort("bool" if isinstance(leaf, bool | np.bool_) else "integer")
    if kind not in (Kind.TEXT, Kind.EXACT):
        return Sort("float")
    text = (as_text(leaf) or str(leaf))[:_START]
    if _FRACTIONAL.search(text):
        return Sort("float")
    if any(map(str.isdigit, text)):
        return Sort("integer")
    # "[]" says nothing, and the weakest sort gives way to any other.
    return Sort("bool")
