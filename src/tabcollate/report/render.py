"""The report as text, HTML and plain data."""

from __future__ import annotations

import dataclasses
import textwrap
import unicodedata
from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

from tabcollate.files.messages import printable
from tabcollate.report.code import recipe_code
from tabcollate.report.findings import BadCell, ColumnReport, place_of

_STATISTICS = ("min", "median", "p99", "max")
_HEADINGS = ("column", "type", "spelling", "rank", *_STATISTICS, "missing", "padding", "float32")
_NUMERIC = range(3, 10)  # these columns are aligned right
_NONE = "-"
_WIDTH = 100


class Contents(NamedTuple):
    columns: list[ColumnReport]
    rows: int
    sampled: bool
    is_random: bool
    notes: tuple[str, ...]
    code: str
    hints: tuple[str, ...]


def as_text(report: Contents) -> str:
    rows = [list(_HEADINGS), *map(_cells, report.columns)]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    table = [
        "  ".join(
            _aligned(cell, widths[place], place in _NUMERIC) for place, cell in enumerate(row)
        ).rstrip()
        for row in rows
    ]
    remarks = [
        textwrap.fill(remark, _WIDTH, subsequent_indent="    ", break_on_hyphens=False)
        for remark in _remarks(report)
    ]
    head = [_title(report), *map(printable, report.notes)]
    blocks = [head, table, remarks, list(report.hints), [report.code]]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def as_html(report: Contents) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        sides = ("right" if place in _NUMERIC else "left" for place in range(len(cells)))
        pairs = zip(sides, map(escape, cells), strict=True)
        inner = "".join(f'<{tag} style="text-align:{side}">{cell}</{tag}>' for side, cell in pairs)
        return f"<tr>{inner}</tr>"

    lines = (_title(report), *map(printable, report.notes))
    remarks = "".join(f"<li>{escape(remark)}</li>" for remark in _remarks(report))
    hints = "".join(f"<p>{escape(hint)}</p>" for hint in report.hints)
    # The classes keep MathJax from typesetting what stands between two dollar signs.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p>{'<br>'.join(map(escape, lines))}</p>"
        f"<table><thead>{row('th', _HEADINGS)}</thead>"
        f"<tbody>{''.join(row('td', _cells(column)) for column in report.columns)}</tbody></table>"
        f"<ul>{remarks}</ul>{hints}<pre><code>{escape(report.code)}</code></pre></div>"
    )


def as_dict(report: Contents) -> dict[str, Any]:
    return {
        "rows": report.rows,
        "sampled": report.sampled,
        "columns": [
            {
                "name": str(column.name),
                "type": column.type,
                "spelling": column.spelling,
                "rank": column.rank,
                "lengths": [
                    {name: getattr(axis, name) for name in _STATISTICS} for axis in column.lengths
                ],
                "missing": column.missing,
                "padding": column.padding,
                "loss": column.loss,
                "bad_cell": column.bad_cell and _cell_as_dict(column.bad_cell),
                "recipe": recipe_code(column.recipe),
                "notes": list(column.notes),
            }
            for column in report.columns
        ],
        "code": report.code,
    }


def _cell_as_dict(cell: BadCell) -> dict[str, Any]:
    found = dataclasses.asdict(cell)
    if cell.file is None:
        del found["file"], found["row_in_file"]
    return found


def _title(report: Contents) -> str:
    rows = f"{report.rows:,} row{'s' * (report.rows != 1)}"
    columns = f"{len(report.columns):,} column{'s' * (len(report.columns) != 1)}"
    if report.sampled:
        rows = f"A random sample of {rows}" if report.is_random else f"The first {rows}"
    return f"{rows}, {columns}"


def _cells(column: ColumnReport) -> list[str]:
    lengths = [
        " x ".join(f"{getattr(axis, name):.1f}".removesuffix(".0") for axis in column.lengths)
        for name in _STATISTICS
    ]
    cells = [
        printable(column.name, 48) or "''",
        printable(column.type, 28),
        column.spelling,
        None if column.rank is None else str(column.rank),
        *lengths,
        _percent(column.missing),
        _percent(column.padding) if column.rank else None,
        column.loss or (None if column.rank is None else "ok"),
    ]
    return [cell or _NONE for cell in cells]


def _percent(share: float | None) -> str | None:
    """Never rounds some to none, or most to all."""
    if share is None:
        return None
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _remarks(report: Contents) -> list[str]:
    """Bad cells come first. Columns with the same note share a line."""
    remarks: list[str] = []
    noted: dict[str, list[str]] = {}
    for column in report.columns:
        if (cell := column.bad_cell) is not None:
            place = "" if cell.row is None else f", row {place_of(cell)}"
            quoted = "" if cell.cell is None or cell.cell in cell.problem else f" ({cell.cell})"
            remarks.append(f"{column.name}{place}{quoted}: {cell.problem}")
        for note in column.notes:
            noted.setdefault(note, []).append(str(column.name))
    remarks += [f"{', '.join(names)}: {note}" for note, names in noted.items()]
    return list(map(printable, remarks))


def _width(text: str) -> int:
    """In a terminal's cells."""
    wide = sum(unicodedata.east_asian_width(mark) in "WF" for mark in text)
    return len(text) + wide - sum(unicodedata.combining(mark) > 0 for mark in text)


def _aligned(text: str, width: int, right: bool) -> str:
    gap = " " * (width - _width(text))
    return gap + text if right else text + gap
