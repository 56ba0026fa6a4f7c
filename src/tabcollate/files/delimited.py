"""Reads CSV and TSV. Every column stays text, so no guess at a type can damage an id."""

from __future__ import annotations

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, chain, islice, pairwise

import pyarrow as pa
import pyarrow.csv

from tabcollate.errors import CollateError, quote
from tabcollate.files.header import Header, csv, find_header, is_data, is_value, records, width_of
from tabcollate.files.request import Request
from tabcollate.files.text import COMMENT_MARKS, MOST_CHARACTERS, MOST_LINES, too_long

_HEAD_LINES, _HEAD_CHARACTERS = 5000, 1 << 20  # how much is searched for the header
_TOTALS = (
    "The last row looks like a row of totals. Remove it from the file or, if it is data, read the "
    "file yourself and pass the table."
)
_TOTAL = re.compile(r"\s*(?:grand )?(?:totals?|sum):?\s*", re.IGNORECASE)
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")
_LARGEST = 2**31 - 1
_NO_HEADER = "If the file has no column names, give --no-header, or no_header=True in Python."
_HEADER_LINE = "If the header is on another line, give --header-line, or header_line= in Python."


def read_delimited(
    file: str, lines: Iterator[str], usual: str, request: Request
) -> Iterator[pa.Table]:
    """`usual` is the delimiter that the file's name suggests."""
    head = _head(lines, request.options.header_line or 1)
    header, names = _header_in(head, usual, request)
    start, delimiter = header.line, header.delimiter
    request.delimited[file] = delimiter
    count, kept = 0, {i for i, name in enumerate(names) if name}
    body = _Rows(chain(head[start:], lines), header, len(names))
    for rows in request.groups(body, lambda row: (1, 2 * len(row))):
        columns = _split(rows, delimiter, len(names))
        rows.clear()
        kept |= {i for i, column in enumerate(columns) if column.null_count < len(column)}
        for name, times in Counter(names[i] for i in kept).most_common(1):
            if times > 1:
                raise CollateError(
                    f"line {start + 1} names {times} columns {quote(name)}. Rename them. "
                    + _NO_HEADER
                )
        count += len(columns[0])
        yield pa.table({names[i]: columns[i] for i in sorted(kept)})
    if body.left_out:
        request.notes.append(
            f"Blank rows, comments and repeated headers left out: {body.left_out:,}."
        )
    if count > 1 and any(_TOTAL.fullmatch(each[-1].as_py() or "") for each in columns[:2]):
        request.ambiguous(_TOTALS)


def _head(lines: Iterator[str], header_line: int) -> list[str]:
    """The lines up to that one, and some more. Ten more are taken even if they are long."""
    head, size = list(islice(lines, min(header_line, _LARGEST))), 0
    for count, line in enumerate(islice(lines, _HEAD_LINES)):
        head.append(line)
        if (size := size + len(line)) > (_HEAD_CHARACTERS if count >= 10 else MOST_CHARACTERS):
            break
    return head


def _header_in(head: list[str], usual: str, request: Request) -> tuple[Header, list[str]]:
    """Also the columns' names. It notes whatever it had to find out."""
    options, notes = request.options, request.notes
    # Vast rows are only read, not compared under each delimiter.
    searched = bisect(list(accumulate(map(len, head))), 2 * _HEAD_CHARACTERS)
    header = find_header(head[: max(searched, options.header_line or 1)], usual, options)
    number, text, delimiter = header.line + 1, head[header.line], header.delimiter
    names = [name.strip() for name in header.names]
    if delimiter != (options.delimiter or usual):
        notes.append(f"The delimiter is {delimiter!r}.")
    if number != (options.header_line or 1):
        first = "first row" if options.no_header else "header"
        notes.append(f"The {first} is on line {number}.")
    if names != header.names or (delimiter + " " in text and '"' not in text):
        notes.append("Spaces around names, and after delimiters, were removed.")
    if options.no_header:  # Arrow's and Ray's names for such columns
        return header._replace(names=[]), [f"f{n}" for n in range(len(names))]
    if not options.header_line:
        for problem in _other_readings(header, head):
            request.ambiguous(
                f"{problem} If line {number} is right, give --header-line {number}, or "
                f"header_line={number} in Python.",
                header_line=number,
            )
    return header, [names[0].removeprefix("# "), *names[1:]]


def _other_readings(header: Header, head: list[str]) -> Iterator[str]:
    """Says where the header may be a row or a title, and refuses one that is plainly a row."""
    line, delimiter, names, rows, _ = header
    if is_data(names):
        raise CollateError(
            f"line {line + 1} holds values where the header should be: "
            f"{quote(head[line].strip())}. {_NO_HEADER} {_HEADER_LINE}"
        )
    taken = f"Line {line + 1} was taken for the header, though"
    pairs = (pair for row in rows if row != names for pair in zip(names, row, strict=False))
    values = [name.strip() for name in names if is_value(name) or _DATE.match(name)]
    if values and not _count_up(values):
        yield f"{taken} it holds numbers. {_NO_HEADER}"
    elif any(name == cell != "" for name, cell in pairs):
        yield f"{taken} a row repeats one of its cells. {_NO_HEADER}"
    has_gap = rows and head[line][-1] == "\n" and not head[line + 1].strip(delimiter + " \r\n")
    if has_gap and not any(map(is_value, rows[0])):
        yield f"{taken} a blank row follows it. {_HEADER_LINE}"
    if len(names) == 1 and len(rows) > 1:
        for mark in ";\t".replace(delimiter, ""):
            counts = {row[0].count(mark) for row in rows}
            if len(counts) == 1 and 0 not in counts:
                remedy = f"To split it at {mark!r}, give --delimiter, or delimiter=."
                yield f"Read as one column. {remedy}"


def _count_up(names: list[str]) -> bool:
    """Columns are often named 0, 1, 2, or by years."""
    are_counts = len(names) > 1 and all(name.isdecimal() and len(name) < 10 for name in names)
    return are_counts and all(int(b) - int(a) == 1 for a, b in pairwise(names))


@dataclass
class _Rows:
    """The rows, each `width` wide. Arrow would refuse untidy rows, and accept bad quotes."""

    lines: Iterator[str]  # from the header on
    header: Header
    width: int
    left_out: int = 0  # rows below the header's own

    def __iter__(self) -> Iterator[str]:
        lines, width = self.lines, self.width
        number, delimiter, names, *_ = self.header
        mark, spaced = re.escape(delimiter), f"{delimiter} "
        # Each repeat takes memory. A cell with more quotes than this goes to the csv reader.
        quoted = re.compile(rf'"(?<![^{mark}]")[^"]*(?:""[^"]*){{0,10000}}"(?![^{mark}\r\n])')
        again = mark.join('"?' + re.escape(name).replace('"', '"+') + '"?' for name in names)
        suspect = re.compile(rf"[{mark}\s\"]*$| |{again or ' '}")  # blank, indented, or the header
        for line in lines:
            number += 1
            bare = quoted.sub("", line) if '"' in line else line
            has_width = bare.count(delimiter) == width - 1
            if has_width and '"' not in bare and spaced not in bare and not suspect.match(line):
                yield line
                continue
            cells, line_count = _cells(chain([line], lines), delimiter, number)
            if self._is_row(cells, number):
                in_quotes = ('"' + cell.replace('"', '""') + '"' for cell in cells[:width])
                yield delimiter.join(in_quotes) + "\n"
            elif cells and number > self.header.line + 1:  # every reader skips empty lines
                self.left_out += 1
            number += line_count - 1

    def _is_row(self, cells: list[str], number: int) -> bool:
        """As opposed to a blank row, the header or a comment. Anything else is refused."""
        width, filled = self.width, width_of(cells)
        is_missing_cell = width == 1 and cells == [""]  # as a file of one column writes it
        if (not filled and not is_missing_cell) or cells[:width] == self.header.names:
            return False
        if filled <= width <= len(cells):
            return True
        if cells[0].startswith(COMMENT_MARKS):
            return False
        remedy = "Complete the row, or remove it."
        if filled > width:
            remedy = "Put quotes around cells that hold the delimiter."
        no_header = f" {_NO_HEADER}" if width == 1 and self.header.names else ""
        raise CollateError(
            f"line {number} has {len(cells)} cell{'s' * (len(cells) > 1)}, but line "
            f"{self.header.line + 1} has {width}. {remedy} {_HEADER_LINE}{no_header}"
        )


def _cells(lines: Iterator[str], delimiter: str, number: int) -> tuple[list[str], int]:
    """Those of the row that starts on line `number`, and how many lines it takes."""
    reader = records(_one_row(lines, number), delimiter, strict=True)
    try:
        return next(reader), reader.line_num
    except csv.Error as error:
        raise CollateError(
            f"the row on line {number} has a stray or unclosed quote ({error}). "
            'Put such a cell in quotes, and write each quote inside it as "".'
        ) from None


def _one_row(lines: Iterator[str], number: int) -> Iterator[str]:
    """As many as a row may take. The csv reader would go on to the end for an unclosed quote."""
    size = 0
    for count, line in enumerate(lines):
        if (size := size + len(line)) > MOST_CHARACTERS or count == MOST_LINES:
            raise too_long(f"the row on line {number}", "Close its quote, or store it as Parquet.")
        yield line


def _split(rows: list[str], delimiter: str, width: int) -> list[pa.ChunkedArray]:
    types = dict.fromkeys(map(str, range(width)), pa.string())
    table = pyarrow.csv.read_csv(
        pa.py_buffer("".join(["\n", *rows]).encode()),  # Arrow refuses no bytes at all
        pyarrow.csv.ReadOptions(use_threads=False, block_size=_LARGEST, column_names=list(types)),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
    )
    return list(table.columns)
