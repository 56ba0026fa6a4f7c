"""Reads CSV and TSV. Every column stays text, so no guess at a type can damage an id."""

from __future__ import annotations

import csv
import re
import threading
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

import pyarrow as pa
import pyarrow.csv

from tabcollate.errors import CollateError, quote
from tabcollate.report.files.header import (
    Header,
    TextOptions,
    find_header,
    is_data,
    is_value,
    records,
    width_of,
)
from tabcollate.report.files.text import COMMENT_MARKS

_HEAD_LINES, _HEAD_CHARACTERS = 5000, 1 << 20  # how much is searched for the header
_TOTAL = re.compile(r"\s*(?:grand )?(?:totals?|sum):?\s*", re.IGNORECASE)
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")
_CHUNK_ROWS = 8192
_LARGEST = 2**31 - 1
_LIMIT_LOCK = threading.Lock()  # the csv module has one limit on cells for the whole process
_NO_HEADER = "If the file has no column names, give --no-header, or no_header=True in Python."
_HEADER_LINE = "If the header is on another line, give --header-line, or header_line= in Python."


def read_delimited(
    lines: Iterator[str], rows: int | None, usual: str, options: TextOptions, notes: list[str]
) -> pa.Table:
    with _LIMIT_LOCK:
        limit = csv.field_size_limit(_LARGEST)
        try:
            return _read(lines, rows, usual, options, notes)
        finally:
            csv.field_size_limit(limit)


def _read(
    lines: Iterator[str], rows: int | None, usual: str, options: TextOptions, notes: list[str]
) -> pa.Table:
    head, size = list(islice(lines, min((options.header_line or 0) + 10, _LARGEST))), 0
    for line in islice(lines, _HEAD_LINES):
        head.append(line)
        if (size := size + len(line)) > _HEAD_CHARACTERS:
            break
    header = find_header(head, usual, options)
    start, delimiter = header.line, header.delimiter
    names = [name.strip() for name in header.names]
    if delimiter != (options.delimiter or usual):
        notes.append(f"The delimiter is {delimiter!r}.")
    if start + 1 != (options.header_line or 1):
        first = "first row" if options.no_header else "header"
        notes.append(f"The {first} is on line {start + 1}.")
    if names != header.names or (delimiter + " " in head[start] and '"' not in head[start]):
        notes.append("Spaces around names, and after delimiters, were removed.")
    if options.no_header:  # Arrow's and Ray's names for such columns
        names, header = [f"f{n}" for n in range(len(names))], header._replace(names=[])
    elif not options.header_line:
        notes += _doubts(header, head)
    names[0] = names[0].removeprefix("# ")

    skipped: list[int] = []  # line numbers, with the header's own
    body = _tidy(chain(head[start:], lines), header, len(names), skipped)
    columns = _split(islice(body, rows), delimiter, len(names)).columns
    if count := sum(number > start + 1 for number in skipped):
        notes.append(f"Blank rows, comments and repeated headers left out: {count:,}.")
    if any(len(each) > 1 and _TOTAL.fullmatch(each[-1].as_py() or "") for each in columns[:2]):
        notes.append("The last row looks like a row of totals, and was read as data. Check it.")
    kept = [i for i, column in enumerate(columns) if names[i] or column.null_count < len(column)]
    for name, count in Counter(names[i] for i in kept).most_common(1):
        if count > 1:
            raise CollateError(
                f"line {start + 1} names {count} columns {quote(name)}. Rename them. {_NO_HEADER}"
            )
    return pa.table({names[i]: columns[i] for i in kept})


def _doubts(header: Header, head: list[str]) -> Iterator[str]:
    """Says where the header may be a row or a title, and refuses one that is plainly a row."""
    line, delimiter, names, rows, _ = header
    if is_data(names):
        raise CollateError(
            f"line {line + 1} holds values where the header should be: "
            f"{quote(head[line].strip())}. {_NO_HEADER} {_HEADER_LINE}"
        )
    taken = f"Line {line + 1} was taken for the header, though"
    pairs = (pair for row in rows if row != names for pair in zip(names, row, strict=False))
    if any(is_value(name) or _DATE.match(name) for name in names):
        yield f"{taken} it holds numbers. {_NO_HEADER}"
    elif any(name == cell != "" for name, cell in pairs):
        yield f"{taken} a row repeats one of its cells. {_NO_HEADER}"
    has_gap = rows and head[line][-1] == "\n" and not head[line + 1].strip(delimiter + " \r\n")
    if has_gap and not any(map(is_value, rows[0])):
        yield f"{taken} a blank row follows it. {_HEADER_LINE}"
    for mark in ";\t|" if len(names) == 1 and len(rows) > 1 else "":
        if mark != delimiter and all(mark in row[0] for row in rows):
            yield f"Read as one column. To split it at {mark!r}, give --delimiter, or delimiter=."


def _tidy(lines: Iterator[str], header: Header, width: int, skipped: list[int]) -> Iterator[str]:
    """The rows, each `width` wide. Arrow would refuse untidy rows, and accept bad quotes."""
    number, delimiter, names, *_ = header
    mark, spaced = re.escape(delimiter), f"{delimiter} "
    quoted = re.compile(rf'"(?<![^{mark}]")(?:[^"]++|"")*+"(?![^{mark}\r\n])')
    again = mark.join('"?' + re.escape(name).replace('"', '"+') + '"?' for name in names)
    suspect = re.compile(rf"[{mark}\s\"]*+$| |{again or ' '}")  # blank, indented, or the header
    for line in lines:
        number += 1
        bare = quoted.sub("", line) if '"' in line else line
        is_simple = bare.count(delimiter) == width - 1 and '"' not in bare and spaced not in bare
        if is_simple and not suspect.match(line):
            yield line
            continue
        reader = records(chain([line], lines), delimiter, strict=True)
        try:
            cells = next(reader)
        except csv.Error as error:
            raise CollateError(
                f"the row on line {number} has a stray or unclosed quote ({error}). "
                'Put such a cell in quotes, and write each quote inside it as "".'
            ) from None
        filled = width_of(cells)
        # In a file of one column, "" is how a missing cell is written.
        if (not filled and (width, cells) != (1, [""])) or cells[:width] == names:
            skipped += [number] * bool(cells)  # every reader skips an empty line
        elif filled <= width <= len(cells):
            yield (
                delimiter.join('"' + cell.replace('"', '""') + '"' for cell in cells[:width]) + "\n"
            )
        elif cells[0].startswith(COMMENT_MARKS):
            skipped.append(number)
        else:
            remedy = (
                "Put quotes around cells that hold the delimiter."
                if filled > width
                else "Complete the row, or remove it."
            )
            raise CollateError(
                f"line {number} has {len(cells)} cell{'s' * (len(cells) > 1)}, but line "
                f"{header.line + 1} has {width}. {remedy} {_HEADER_LINE}"
                + f" {_NO_HEADER}"
                * (width == 1 and bool(names))
            )
        number += reader.line_num - 1


def _split(rows: Iterator[str], delimiter: str, width: int) -> pa.Table:
    schema = pa.schema([(str(number), pa.string()) for number in range(width)])
    parse = pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True)
    convert = pyarrow.csv.ConvertOptions(
        column_types=schema, null_values=[""], strings_can_be_null=True
    )
    read = pyarrow.csv.ReadOptions(
        use_threads=False, block_size=_LARGEST, column_names=schema.names
    )
    tables = [schema.empty_table()]
    while block := "".join(islice(rows, _CHUNK_ROWS)).encode():
        tables.append(pyarrow.csv.read_csv(pa.py_buffer(block), read, parse, convert))
    return pa.concat_tables(tables)
