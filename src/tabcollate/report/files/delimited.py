"""Reads CSV and TSV. Every column stays text, so no guess at a type can damage an id."""

from __future__ import annotations

import csv
import re
import threading
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from tabcollate.errors import CollateError, quote
from tabcollate.report.files.header import find_header, is_comment, is_value, records, width_of

# How much is searched for the header.
_HEAD_LINES = 5000
_HEAD_CHARACTERS = 1 << 20
_FEWEST_HEAD_LINES = 10
_TOTAL = re.compile(r"\s*(?:grand )?(?:totals?|sum):?\s*", re.IGNORECASE)
_CHUNK_ROWS = 8192
_LARGEST_CELL = 2**31 - 1
_LIMIT_LOCK = threading.Lock()  # the csv module has one limit for the whole process


def read_delimited(
    lines: Iterator[str], rows: int | None, usual: str, notes: list[str]
) -> pa.Table:
    with _LIMIT_LOCK:
        limit = csv.field_size_limit(_LARGEST_CELL)
        try:
            return _read(lines, rows, usual, notes)
        finally:
            csv.field_size_limit(limit)


def _read(lines: Iterator[str], rows: int | None, usual: str, notes: list[str]) -> pa.Table:
    head, size = [], 0
    for line in islice(lines, _HEAD_LINES):
        head.append(line)
        if (size := size + len(line)) > _HEAD_CHARACTERS and len(head) > _FEWEST_HEAD_LINES:
            break
    start, delimiter, _ = find_header(head, usual)
    body = _Rows(chain(head[start:], lines), delimiter, start)
    chunks: list[list[Any]] = [[] for _ in body.names]
    wanted = islice(body, rows)
    while block := list(islice(wanted, _CHUNK_ROWS)):
        for column, cells in zip(chunks, zip(*block, strict=False), strict=False):
            array = pa.array([cell or None for cell in cells], pa.string())
            column += getattr(array, "chunks", [array])

    if delimiter != usual:
        notes.append(f"The delimiter is {delimiter!r}.")
    if start:
        notes.append(f"The header is on line {start + 1}.")
    names = [name.strip() for name in body.names]
    if names != body.names or (delimiter + " " in head[start] and '"' not in head[start]):
        notes.append("Spaces around names, and after delimiters, were removed.")
    if any(map(is_value, names)):
        notes.append(f"Line {start + 1} was taken for the header, though it holds numbers.")
    if head[start].startswith("# "):
        names[0] = names[0].removeprefix("# ")
    if body.skipped:
        notes.append(f"Blank rows, comments and repeated headers left out: {body.skipped:,}.")
    columns = [pa.chunked_array(each, pa.string()) for each in chunks]
    if any(len(each) > 1 and _TOTAL.fullmatch(each[-1].as_py() or "") for each in columns[:2]):
        notes.append("The last row looks like a row of totals, and was read as data. Check it.")
    kept = [i for i, column in enumerate(columns) if names[i] or column.null_count < len(column)]
    for name, count in Counter(names[i] for i in kept).most_common(1):
        if count > 1:
            raise CollateError(
                f"line {start + 1} names {count} columns {quote(name)}. Rename them."
            )
    return pa.table([columns[i] for i in kept], names=[names[i] for i in kept])


class _Rows:
    """The rows below the header, each at least as wide as it."""

    def __init__(self, lines: Iterator[str], delimiter: str, start: int) -> None:
        self._reader = records(lines, delimiter, strict=True)
        self._start = start
        self._line = start + 1  # where the latest record began
        self.skipped = 0
        header = self._next() or []
        self.names = header[: width_of(header)]

    def _next(self) -> list[str] | None:
        self._line = self._start + self._reader.line_num + 1
        try:
            return next(self._reader, None)
        except csv.Error as error:
            raise CollateError(
                f"the row on line {self._line} has a stray or unclosed quote ({error}). "
                'Put such a cell in quotes, and write each quote inside it as "".'
            ) from None

    def __iter__(self) -> Iterator[list[str]]:
        width = len(self.names)
        while (cells := self._next()) is not None:
            filled = width_of(cells)
            # In a file of one column, "" is how a missing cell is written.
            if (not filled and (width, cells) != (1, [""])) or cells[:width] == self.names:
                self.skipped += bool(cells)  # every reader skips an empty line
            elif filled <= width <= len(cells):
                yield cells
            elif is_comment(cells[0]):
                self.skipped += 1
            else:
                remedy = (
                    "Put quotes around cells that hold the delimiter."
                    if filled > width
                    else "Complete the row, or remove it."
                )
                raise CollateError(
                    f"line {self._line} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the "
                    f"header on line {self._start + 1} has {width}. {remedy}"
                )
