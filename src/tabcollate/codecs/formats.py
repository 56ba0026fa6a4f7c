"""Rewrites numbers and times that are in a stated format as the text that every codec reads."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from datetime import datetime, timezone
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate.errors import CollateError, check_choice, first_of, quote
from tabcollate.kernels.words import Word, classify
from tabcollate.sources.buffers import as_strings
from tabcollate.sources.dict_text import is_dict_text
from tabcollate.sources.levels import Text

# Each mark, with those that spreadsheets write for it.
THOUSANDS = {",": ",", ".": ".", " ": " \u00a0\u202f", "'": "'\u2019", "_": "_"}
_SAMPLE = datetime(2001, 11, 22, 13, 44, 55, tzinfo=timezone.utc)
_CLOCK = frozenset("HIMSfzXc")
_DIRECTIVE = re.compile(r"%(.)")


class NumberFormat(NamedTuple):
    decimal: str = "."
    thousands: str = ""

    def __str__(self) -> str:
        given = (f"{k}={v!r}" for k, v in self._asdict().items() if v != self._field_defaults[k])
        return ", ".join(given)

    def instruction(self) -> tuple[object, ...]:
        return "number", self.decimal.encode(), self.thousands.encode()

    def pattern(self) -> str:
        """One number without its sign and exponent, for `re` and for Arrow."""
        whole, point = "[0-9]+", re.escape(self.decimal)
        if self.thousands:
            mark = f"[{THOUSANDS[self.thousands]}]"
            whole = f"(?:[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{2,3}})*{mark}[0-9]{{3}}|[0-9]+)"
        return f"(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)"

    def rewrite(self, text: Text, most_faults: int) -> Text:
        cells = as_strings(text)
        plain, marks = cells, THOUSANDS.get(self.thousands, "")
        for old, new in [*((mark, "") for mark in marks), (self.decimal, ".")]:
            plain = pc.replace_substring(plain, old, new)
        is_lone = pc.match_substring_regex(cells, f"^[-+]?{self.pattern()}$").fill_null(True)
        if not len(rows := np.flatnonzero(~np.asarray(is_lone))):
            return Text(plain)
        fit, table = re.compile(self.pattern()), str.maketrans(self.decimal, ".", marks)
        # A comma that no digit follows may part the items of a list.
        numbers = re.compile(f"(?:[.,](?=[0-9]))?[0-9](?:[.,{marks}]?[0-9])*")

        def number(match: re.Match[str]) -> str:
            if not fit.fullmatch(match[0]):
                raise ValueError
            return match[0].translate(table)

        def rewritten(cell: str) -> str:
            return cell if is_dict_text(cell) else numbers.sub(number, cell)

        others = _each(text, rows.tolist(), rewritten, self, most_faults)
        return Text(pc.replace_with_mask(plain, pc.invert(is_lone), pa.array(others, plain.type)))


class TimeFormat(NamedTuple):
    format: str

    def __str__(self) -> str:
        return f"time_format={self.format!r}"

    def instruction(self) -> tuple[object, ...]:
        return "time", self.format.encode(errors="replace")

    @property
    def unit(self) -> str:
        """The coarsest that holds its times, short of days."""
        return "us" if "f" in _DIRECTIVE.findall(self.format) else "s"

    @property
    def has_clock(self) -> bool:
        return not _CLOCK.isdisjoint(_DIRECTIVE.findall(self.format))

    @property
    def has_zone(self) -> bool:
        return "z" in _DIRECTIVE.findall(self.format)

    def with_zeros(self, text: Text) -> Text:
        """A reader that took 05012024 for a number has dropped its zero."""
        width = len(_SAMPLE.strftime(self.format))
        return Text([cell and cell.zfill(width) for cell in text.cells])

    def rewrite(self, text: Text, most_faults: int) -> Text:
        has_clock = self.has_clock
        # As in a number, 130 under %H%M has lost its zero. strptime would make it 13:00.
        width = 0 if self.unit == "us" else len(_SAMPLE.strftime(self.format))

        def iso(cell: str) -> str | None:
            if not (cell := cell.strip()) or classify(cell) is Word.MISSING:
                return None
            if is_dict_text(cell):
                return cell
            time = datetime.strptime(cell.zfill(width) if cell.isdigit() else cell, self.format)
            return (time if has_clock else time.date()).isoformat()

        return Text(_each(text, list(range(len(text))), iso, self, most_faults))


Format = NumberFormat | TimeFormat


def number_format(decimal: object, thousands: object) -> NumberFormat | None:
    check_choice("decimal", decimal, (None, ".", ","))
    check_choice("thousands", thousands, (None, *THOUSANDS))
    given = NumberFormat(str(decimal or "."), str(thousands or ""))
    if given.decimal == given.thousands:
        other = "," if thousands == "." else "."
        raise CollateError(
            f"{thousands!r} can't mark both thousands and decimals. Give decimal={other!r}."
        )
    return None if given == NumberFormat() else given


def time_format(given: object) -> TimeFormat | None:
    if given is None:
        return None
    remedy = "Give a format of datetime.strptime, such as '%d/%m/%Y %H:%M'."
    if not isinstance(given, str) or not (parts := set(_DIRECTIVE.findall(given)) - {"%"}):
        raise CollateError(f"time_format={quote(given)} names no part of a time. {remedy}")
    if "Z" in parts:  # which strptime reads and then ignores
        raise CollateError("time_format can't read a zone's name. Use %z, or write UTC for %Z.")
    try:
        datetime.strptime(_SAMPLE.strftime(given), given)
    except (ValueError, re.error) as error:
        raise CollateError(
            f"time_format={quote(given)} can't be used ({error}). {remedy}"
        ) from None
    return TimeFormat(given)


def _each(
    text: Text, rows: list[int], rewrite: Callable[[str], str | None], stated: Format, most: int
) -> list[str | None]:
    """`rewrite` raises ValueError for a cell that does not fit."""
    cells = text.cells
    if not isinstance(cells, list):
        cells = as_strings(text, pa.large_binary()).to_pylist()
    rewrite, made, faults = functools.cache(rewrite), [], list[CollateError]()
    for row in rows:
        if not isinstance(cell := cells[row], str):
            cell = str(cell or b"", "utf-8", "replace")
        try:
            made.append(rewrite(cell))
        except ValueError:
            problem = f"{quote(cell)} does not fit {stated}. Fix the cell, or give its format."
            faults.append(CollateError(problem, row=row))
            if len(faults) >= most:
                break
    if faults:
        raise first_of(faults)
    return made
