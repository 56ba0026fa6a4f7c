"""Rewrites rare spellings as text that the kernel reads, so that there is one number parser."""

from __future__ import annotations

import re
from typing import NamedTuple

from tabcollate.codecs.literals import implied_items, respell_literal
from tabcollate.core.faults import bad_sparse
from tabcollate.kernels.contract import Fault, Problem
from tabcollate.kernels.words import NUMBER

_LOOKALIKES = {"\u2212": "-"} | dict.fromkeys(
    map(chr, [0xFEFF, 0xA0, *range(0x2000, 0x200C), 0x202F, 0x3000]), " "
)
_BYTES = re.compile(r"\bb(?=['\"])")
_YES_NO = re.compile(r"\b(?:[tfyn]|yes|no)\b(?![(/])", re.IGNORECASE)
_FRACTION = re.compile(r"\bFraction\((-?\d{1,300}), ?([1-9]\d{0,299})\)")
# torch's parameters, and Postgres's array constructor and index bounds.
_PREFIX = re.compile(r"\s*(?:Parameter containing:|ARRAY(?=\[)|(?:\[-?\d+:-?\d+\]){1,100}=)")
_SPARSE = re.compile(
    r"(?<![\w.])(?P<name>SparseVector)?\(\s*(?P<size>\d{1,30}),\s*(?:"
    r"\[(?P<indices>[-\d,\s]*)\],\s*\[(?P<values>[^\[\]()]*)\]|\{(?P<pairs>[^{}()]*)\}"
    r")\s*\)",
    re.ASCII,
)
_VALUE = re.compile(rf"{NUMBER.pattern}|[+-]?(?:nan|inf|infinity)", re.IGNORECASE)
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")


def respell(text: str, fault: Fault, is_bool: bool) -> str | None:
    """One step nearer to the kernel's grammar, or None if no rule applies."""
    row, position, problem, _ = fault
    if problem == Problem.TOO_DEEP:
        return None
    # These keep the length, so that a later fault has the right position.
    plain = text
    for lookalike, character in _LOOKALIKES.items():
        plain = plain.replace(lookalike, character)
    if text.startswith(("b'", 'b"'), position):
        plain = _BYTES.sub(" ", plain)
    if prefix := _PREFIX.match(plain):
        plain = " " * prefix.end() + plain[prefix.end() :]
    if plain == text and _may_be_sparse(text, position):
        plain = _SPARSE.sub(lambda match: _dense(match, row), _NUMPY_SCALAR.sub(r"\1", text))
    if plain == text and is_bool:
        plain = _YES_NO.sub(lambda match: "1" if match[0][0] in "tTyY" else "0", text)
    if plain == text and text.startswith("Fraction", position):
        plain = _FRACTION.sub(_quotient, text)
    return plain if plain != text else respell_literal(text)


def _quotient(match: re.Match[str]) -> str:
    return match[1] if match[2] == "1" else repr(int(match[1]) / int(match[2]))


def _may_be_sparse(text: str, position: int) -> bool:
    opens = text.startswith("SparseVector", position) or text[position - 1 : position] == "("
    return opens and _is_closed(text)


class Vector(NamedTuple):
    size: int
    indices: list[int]
    values: str  # the text of a list


def as_vector(text: str, fault: Fault) -> Vector | None:
    """The cell's parts, if it is one sparse vector."""
    if not _may_be_sparse(text, fault[1]) or text.rstrip()[-1] != ")":
        return None
    match = _SPARSE.fullmatch(_NUMPY_SCALAR.sub(r"\1", text).strip())
    if match is None or not _is_vector(match):
        return None
    if (entries := _entries(match)) is None:
        raise bad_sparse(fault[0])
    values = ",".join(value for _, value in entries)
    return Vector(int(match["size"]), [place for place, _ in entries], f"[{values}]")


def implied_size(text: str) -> int:
    """How many items `respell` would write out."""
    matches = _SPARSE.finditer(_NUMPY_SCALAR.sub(r"\1", text)) if _is_closed(text) else ()
    return implied_items(text) + sum(int(match["size"]) for match in matches if _is_vector(match))


def _is_closed(text: str) -> bool:
    """Junk at the end of a vast cell is refused before anything in it is looked at."""
    return ")" in text and text.rstrip()[-1] in ")]}'\""


def _is_vector(match: re.Match[str]) -> bool:
    """Python prints a tuple with spaces. Spark does not, and its values are always floats."""
    if match["name"] or match["values"] is None:
        return bool(match["name"])
    if " " not in match[0]:
        return True
    entries = _entries(match)
    return bool(entries) and not any(value.lstrip("+-").isdigit() for _, value in entries or ())


def _split(text: str) -> list[str]:
    return [piece.strip() for piece in text.replace(":", ",").split(",")] if text.strip() else []


def _entries(match: re.Match[str]) -> list[tuple[int, str]] | None:
    """Each index and its value, in order. None if they make no vector."""
    if match["pairs"] is None:
        if match["indices"].count(",") != match["values"].count(","):
            return None
        indices, values = _split(match["indices"]), _split(match["values"])
    else:
        pairs = _split(match["pairs"])
        indices, values = pairs[::2], pairs[1::2]
    places = [int(index) for index in indices if index.isdecimal() and len(index) <= 30]
    sound = len(set(places)) == len(indices) == len(values) and all(map(_VALUE.fullmatch, values))
    if not sound or max(places, default=-1) >= int(match["size"]):
        return None
    return sorted(zip(places, values, strict=True))


def _dense(match: re.Match[str], row: int) -> str:
    if not _is_vector(match):
        return match[0]
    entries = _entries(match)
    if entries is None:
        raise bad_sparse(row)
    pieces, done = ["["], 0
    for place, value in entries:
        pieces += ["0," * (place - done), value, ","]
        done = place + 1
    return "".join([*pieces, "0," * (int(match["size"]) - done), "]"])
