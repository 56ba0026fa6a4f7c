"""Finds the delimiter and the header. csv.Sniffer is misled by the commas inside lists."""

from __future__ import annotations

import importlib.util
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from tabcollate.errors import CollateError
from tabcollate.files.options import TextOptions
from tabcollate.files.text import COMMENT_MARKS
from tabcollate.kernels.words import NUMBER

_DELIMITERS = ",;\t|"
_MOST_TITLES, _ROWS_COMPARED = 30, 20
_SEP = re.compile(r'"?sep=([\t -~])"?[\s,;]*$', re.IGNORECASE)  # Excel's hint
_YEAR = re.compile(r"(?:1[89]|2[01])\d\d")
_LIST = re.compile(r"[\[({]+\s*[-+.]?\d.*[,\s]|\[[-+.\d]*\]$", re.DOTALL)

# A private instance of the csv module, since its limit on a cell's size is one per instance.
_SPEC: Any = importlib.util.find_spec("_csv")
csv: Any = importlib.util.module_from_spec(_SPEC)
_SPEC.loader.exec_module(csv)
csv.field_size_limit(2**31 - 1)


class Header(NamedTuple):
    line: int  # from 0
    delimiter: str
    names: list[str]
    rows: list[list[str]]  # some of those below it
    fits: int  # how many of them have its width


def records(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def width_of(cells: list[str]) -> int:
    """Without the empty cells that a spreadsheet adds at the end."""
    return next((width for width in range(len(cells), 0, -1) if cells[width - 1].strip()), 0)


def is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.strip()) or _LIST.match(cell[:200]))


def is_data(cells: list[str]) -> bool:
    """Whole numbers may name columns, beside words or as pandas' 0, 1, 2."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    values = list(filter(is_value, filled))
    is_numbered = filled == list(map(str, range(len(filled))))
    return not is_numbered and (values == filled or not all(map(str.isdigit, values)))


def find_header(lines: list[str], usual: str, options: TextOptions) -> Header:
    """The first line of names that most rows below it fit. The file's name suggests `usual`."""
    hint = _SEP.match(lines[0]) if lines else None
    given = options.delimiter or (hint and hint[1])
    first = options.header_line - 1 if options.header_line else int(bool(hint))
    found = []  # with scores: several columns beat one, then more rows that fit, then higher up
    for delimiter in given or dict.fromkeys(usual + _DELIMITERS):
        starts = list(islice(_starts(lines, first, delimiter, options), _MOST_TITLES))
        if header := _choose(starts, lines, delimiter == (given or usual), options):
            found.append(((1, header.fits, -header.line), header))
        elif starts:  # one column, or rows that will be refused
            cells = next(records([lines[starts[0].line]], delimiter))
            found.append(((0, len(cells), -starts[0].line), starts[0]))
    if not found:
        raise CollateError(f"the file has no table from line {first + 1} on: it is empty there.")
    return max(found, key=lambda each: each[0])[1]  # the first of equals has the usual delimiter


def _starts(lines: list[str], first: int, delimiter: str, options: TextOptions) -> Iterator[Header]:
    """The lines where the table may start."""
    for number in range(first, len(lines)):
        if not lines[number].strip(delimiter + _DELIMITERS + ' \r\n"'):
            continue
        reader = records(islice(lines, number, None), delimiter)
        names, next_row = next(reader), next(reader, [""])
        rows = list(islice(filter(width_of, chain([next_row], reader)), _ROWS_COMPARED))
        width = len(names) if options.no_header else width_of(names)
        below = rows[0] if rows else ["#"]
        if not options.header_line and lines[number].lstrip().startswith(COMMENT_MARKS):
            # numpy.savetxt comments the header out, and `#` may be the first name.
            text = next(filter(None, map(str.strip, islice(lines, number + 1, None))), "#")
            has_values = is_value(below[0]) or is_data(below)
            if len(below) != len(names) or text.startswith(COMMENT_MARKS) or not has_values:
                continue
        elif not options.header_line and not width_of(next_row) and _is_table(rows):
            continue  # a title may have the table's width
        rows = [row for row in rows if len(row) >= width or not row[0].startswith(COMMENT_MARKS)]
        fits = sum(width_of(row) <= width <= len(row) for row in rows)
        yield Header(number, delimiter, names[:width], rows, fits)
        if options.header_line:
            return


def _is_table(rows: list[list[str]]) -> bool:
    """Whether these are names above a column of values."""
    if len(rows) < 2 or (rows[0][0].startswith(COMMENT_MARKS) and len(rows[0]) != len(rows[1])):
        return False
    names = rows[0][: width_of(rows[0])]
    has_values = any(all(map(is_value, cells[1:])) for cells in zip(names, *rows[1:], strict=False))
    return has_values and all(names) and not any(map(is_value, names))


def _choose(
    starts: list[Header], lines: list[str], is_usual: bool, options: TextOptions
) -> Header | None:
    """The first that is a table of several columns. `is_usual` is about the delimiter."""
    for above, start in zip([None, *starts], starts, strict=False):
        if len(start.names) < 2 or 2 * start.fits < len(start.rows):
            continue
        if above is None or options.no_header:
            return start
        # Below a title, a line with a number is more likely a row, or a title such as "Rows:,3".
        if is_data(start.names) or any(is_value(n) and not _YEAR.fullmatch(n) for n in start.names):
            if len(start.names) > 2 or is_value(start.names[0]):
                return None
            continue
        # And lines of words may be the cells of one column.
        is_below_title = is_usual and len(above.names) == 1
        is_below_blank = not lines[start.line - 1].strip(start.delimiter + " \t\r\n")
        has_values = any(is_value(cell) for row in start.rows for cell in row)
        if start.fits and (is_below_title or is_below_blank or has_values):
            return start
    return None
