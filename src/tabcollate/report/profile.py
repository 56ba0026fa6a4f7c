"""Looks at a sample of a column's cells: their type, and how their text is spelt."""

from __future__ import annotations

import datetime
import re
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa

from tabcollate.codecs.times import TIME_UNITS
from tabcollate.kernels.words import NUMBER, Word, classify
from tabcollate.loading.joining import cells_of
from tabcollate.sources.column import ARROW, TEXT, Column, SingleValue
from tabcollate.sources.kinds import Kind, is_missing, kind_of, scalars_in
from tabcollate.sources.select import rows_in, take_rows

LeafType: TypeAlias = Literal["bool", "integer", "float", "time"]
_LEAF_TYPES: tuple[LeafType, ...] = ("float", "integer", "time", "bool")  # the first prevails

MOST_SAMPLED = 10_000
_MOST_PROBED = 200  # cells that show the spelling and the leaves' type
_MOST_LEAVES = 50  # of each
_START = 400  # characters, which show a spelling
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?, \d{{4}}"
)
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)? ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?)?"
# The first that matches the start of a cell names it.
_SPELLINGS = {
    "boolean": r"(?i:true|false)$",
    "number": rf"(?i:{NUMBER.pattern}|[-+]?inf(?:inity)?)$",
    "time": rf"(?i:(?:{_DATE})(?:[T ]{_CLOCK})?|{_CLOCK})$",
    "torch repr": r"\[*(?:tensor\(|torch\.\w+\(|Parameter containing)",
    "NumPy repr": r"\[*(?:(?:np|numpy)\.\w+|array|masked_array|matrix)\(",
    "Spark": r"(?:Sparse|Dense)Vector\(|WrappedArray\(|Array(?:Seq|Buffer)\(|\(\d+,\[",
    "JSON object": r"""\[*\{\s*["'][^"']*["']\s*:""",
    "braces": r"\{.*\}$|\{+[-+.\d]",
    "NumPy print": r"\[[^,]*[\w.'\]]\s+[-+\w.'\[][^,]*$",
    "list": r"\[.*\]$|\[[\[\s]*[-+.\d'\"]",
    "tuple": r"\([(\s]*(?:[-+.\d'\"]|\)$)",
    "separated": rf"{NUMBER.pattern}(?:[,;|^\s]+{NUMBER.pattern})+[,;|^\s]*$",
}
_PATTERNS = {name: re.compile(pattern, re.DOTALL) for name, pattern in _SPELLINGS.items()}
_FRACTIONAL = re.compile(r"\d\.|\.\d|\d[eE][-+]?\d|inf", re.IGNORECASE)


@dataclass(frozen=True)
class Profile:
    name: Hashable
    cells: Column
    type: str
    texts: list[str]  # a sample of the cells that are text, without the missing ones
    spelling: str | None
    leaf_type: LeafType | None  # rows outside the sample may hold others
    time_unit: str | None  # of typed times
    has_decimal_commas: bool = False  # as its file shows


def profile_of(name: Hashable, column: Column, has_decimal_commas: bool) -> Profile:
    present = _present(sample(column, _MOST_PROBED))
    if any(isinstance(cell, TEXT) for cell in present) or 2 * len(present) < _MOST_PROBED:
        # Text needs more cells, and a column may be missing in nearly every row.
        present = _present(sample(column, MOST_SAMPLED)) or _present(column)
    probes = cells_of(sample(present, _MOST_PROBED))
    leaves = [leaf for cell in probes for leaf in islice(scalars_in([cell]), _MOST_LEAVES)]
    leaves = [leaf for leaf in leaves if not is_blank(leaf)]
    types = set(map(_leaf_type, leaves))
    leaf_type = next((each for each in _LEAF_TYPES if each in types), None)
    time_unit = _time_unit(column, leaves)
    texts = [as_text(cell).strip() for cell in present if isinstance(cell, TEXT)]
    spelling = _commonest_spelling(leaves)
    return Profile(
        name, column, type_name(column), texts, spelling, leaf_type, time_unit, has_decimal_commas
    )


def _present(column: Column) -> list[object]:
    return [cell for cell in cells_of(column) if not is_blank(cell)]


def sample(column: Column, most: int) -> Column:
    """At random, since even steps could keep hitting one phase of a pattern."""
    count = rows_in(column) or 0
    if count <= most:
        return column
    taken: Column = take_rows(column, np.sort(np.random.default_rng(0).choice(count, most, False)))
    return taken


def as_text(cell: str | bytes | bytearray | memoryview) -> str:
    return cell if isinstance(cell, str) else str(cell, "utf-8", "replace")


def is_blank(cell: object) -> bool:
    """Missing, or text that is missing among numbers."""
    if not isinstance(cell, TEXT):
        return is_missing(cell)
    text = as_text(cell).strip()
    return not text or (len(text) < _START and classify(text) is Word.MISSING)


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


def _commonest_spelling(leaves: list[object]) -> str | None:
    seen = Counter(_spelling(leaf) for leaf in leaves if isinstance(leaf, TEXT))
    if seen.keys() == {"list", "NumPy print"}:
        return "NumPy print"  # with one item or none, it looks like any list
    if seen.keys() == {"number", "separated"}:
        return "separated"
    return seen.most_common(1)[0][0] if seen else None


def _spelling(leaf: str | bytes | bytearray | memoryview) -> str:
    text = as_text(leaf).lstrip("\ufeff").strip()
    if len(text) > _START:
        text = text[:_START].rstrip("-+.eE")  # the cut may fall inside a number
    otherwise = "text" if isinstance(leaf, str) else "bytes"
    return next((name for name, pattern in _PATTERNS.items() if pattern.match(text)), otherwise)


def _leaf_type(leaf: object) -> LeafType:
    kind = kind_of(type(leaf))
    if kind is Kind.TIME:
        return "time"
    if kind is Kind.INTEGER:
        return "bool" if isinstance(leaf, bool | np.bool_) else "integer"
    if kind not in (Kind.TEXT, Kind.EXACT):
        return "float"
    text = (as_text(leaf) if isinstance(leaf, TEXT) else str(leaf))[:_START]
    if _FRACTIONAL.search(text):
        return "float"
    return "integer" if any(map(str.isdigit, text)) else "bool"


def _time_unit(column: Column, leaves: list[object]) -> str | None:
    """The declared unit, or else the finest among the leaves."""
    if isinstance(column, ARROW):
        kind = column.type
        while hasattr(kind, "value_type"):
            kind = kind.value_type
        if pa.types.is_temporal(kind):
            return {pa.date32(): "D", pa.date64(): "ms"}.get(kind, getattr(kind, "unit", None))
    if isinstance(column, np.ndarray) and column.dtype.kind in "Mm":
        leaves = list(column.flat[:1])
    units = set()
    for leaf in leaves:
        if isinstance(time := getattr(leaf, "asm8", leaf), np.datetime64 | np.timedelta64):
            units.add(np.datetime_data(time.dtype)[0])
        elif kind_of(type(leaf)) is Kind.TIME:
            units.add("D" if type(leaf) is datetime.date else "us")
    return next((unit for unit in reversed(TIME_UNITS) if unit in units), "s" if units else None)
