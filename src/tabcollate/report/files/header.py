"""Finds the delimiter and the header. csv.Sniffer is misled by the commas inside lists."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from tabcollate.errors import CollateError, quote
from tabcollate.kernels.reference.grammar import NUMBER
from tabcollate.report.files.text import COMMENT_MARKS

_DELIMITERS = ",;\t|"
_MOST_TITLES = 30  # lines that are neither blank nor comments
_ROWS_COMPARED = 20
_SEP = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)  # Excel's hint
_YEAR = re.compile(r"(?:1[89]|2[01])\d\d")
_LIST = re.compile(r"[\[({]+\s*[-+.]?\d.*[,\s]|\[[-+.\d]*\]$", re.DOTALL)


class Header(NamedTuple):
    line: int  # from 0
    delimiter: str
    fits: int  # how many of the next rows have its width


def records(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def is_comment(text: str) -> bool:
    return text.lstrip().startswith(COMMENT_MARKS)


def width_of(cells: list[str]) -> int:
    """Without the empty cells that a spreadsheet adds at the end."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def find_header(lines: list[str], usual: str) -> Header:
    """`lines` start the file, and `usual` is the delimiter that its name suggests."""
    if lines and (hint := _SEP.match(lines[0])):
        header = _find(lines[1:], hint[1]) or _first_line(lines[1:], hint[1])
        return header._replace(line=header.line + 1)
    found = [_find(lines, each) for each in dict.fromkeys(usual + _DELIMITERS)]
    headers = [header for header in found if header is not None]
    # The first of equals wins, so the usual delimiter is preferred.
    best = max(headers, key=lambda header: (header.fits, -header.line), default=None)
    return best or _first_line(lines, usual)


def _rows(lines: list[str], start: int, delimiter: str) -> Iterator[list[str]]:
    return (cells for cells in records(islice(lines, start, None), delimiter) if width_of(cells))


def is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.strip()) or _LIST.match(cell[:200]))


def _is_data(cells: list[str]) -> bool:
    """Years may name columns, and pandas names them 0, 1, 2."""
    filled = [cell for cell in cells if cell.strip()]
    if filled == list(map(str, range(len(filled)))):
        return False
    values = [cell for cell in filled if is_value(cell)]
    return len(values) == len(filled) or not all(cell.strip().isdigit() for cell in values)


def _find(lines: list[str], delimiter: str) -> Header | None:
    """The first line of several names that most of the rows below it fit."""
    titles = 0
    for number, line in enumerate(lines):
        if not line.strip(delimiter + ' \t\r\n"'):
            continue
        if is_comment(line) and not _is_commented_header(lines, number, delimiter):
            continue
        names, *rows = islice(_rows(lines, number, delimiter), _ROWS_COMPARED + 1)
        width = width_of(names)
        rows = [row for row in rows if len(row) >= width or not is_comment(row[0])]
        fits = sum(width_of(row) <= width <= len(row) for row in rows)
        # Below a title, a line with a number in it is more likely a row.
        numbers = [name for name in names if is_value(name) and not _YEAR.fullmatch(name)]
        is_row = _is_data(names) or (titles > 0 and bool(numbers))
        # And lines of words may be the cells of one column.
        stands_out = not titles or (
            fits > 0
            and (
                not lines[number - 1].strip(delimiter + " \t\r\n")
                or any(is_value(cell) for row in rows for cell in row)
            )
        )
        if width > 1 and 2 * fits >= len(rows) and not _is_title(lines, number, delimiter):
            if not is_row and stands_out:
                return Header(number, delimiter, fits)
            if is_row and (not titles or width > 2 or is_value(names[0])):
                return None
        titles += 1
        if titles > _MOST_TITLES:
            break
    return None


def _is_commented_header(lines: list[str], number: int, delimiter: str) -> bool:
    """As numpy.savetxt writes it, or with `#` as the first name: values follow at once."""
    following = next((line for line in islice(lines, number + 1, None) if line.strip()), "#")
    if is_comment(following):
        return False
    names, row = (next(records([line], delimiter)) for line in (lines[number], following))
    return len(names) == len(row) and (_is_data(row) or is_value(row[0]))


def _is_title(lines: list[str], number: int, delimiter: str) -> bool:
    """A title may have the table's width. Then a gap and a line of names follow, and values."""
    for gap in range(number + 1, min(number + 4, len(lines))):
        if not lines[gap].strip(delimiter + " \t\r\n"):
            above = list(_rows(lines[:gap], number, delimiter))
            below = _rows(lines, gap, delimiter)
            names, rows = next(below, []), list(islice(below, _ROWS_COMPARED))
            if not rows or any(map(is_value, names)) or not all(names[: width_of(names)]):
                return False
            return len(above) == 1 and any(
                all(place < len(row) and is_value(row[place]) for row in rows)
                for place in range(width_of(names))
            )
    return False


def _first_line(lines: list[str], usual: str) -> Header:
    """For a file of one column, and for one whose rows will be refused."""
    for number, line in enumerate(lines):
        if not line.strip(_DELIMITERS + ' \r\n"'):
            continue
        if is_comment(line) and not _is_commented_header(lines, number, usual):
            continue
        if _is_title(lines, number, usual):
            continue
        delimiter = max(usual + _DELIMITERS, key=lambda each: len(next(records([line], each))))
        if _is_data(next(_rows(lines, number, delimiter))):
            raise CollateError(
                f"line {number + 1} holds values where the header should be: "
                f"{quote(line.strip())}. Add a line of column names."
            )
        return Header(number, delimiter, 0)
    raise CollateError("the file is empty, or holds only comments. It needs a header.")
