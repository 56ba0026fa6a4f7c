"""Reads numbers and lists that were written as text."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate import kernels
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import DOUBT, FRACTION, VIEW_WIDTH, Array, Cells, Fault
from tabcollate.ragged import Ragged, interleave
from tabcollate.read.buffers import validated, without_views
from tabcollate.read.spellings import check_sparse_sizes, respell
from tabcollate.read.text_errors import explain
from tabcollate.read.times import parse_iso

if TYPE_CHECKING:
    from tabcollate.read.reader import Reader

TEXT_WIDTHS = {
    kind.id: width
    for width, kinds in {
        4: (pa.string(), pa.binary()),
        8: (pa.large_string(), pa.large_binary()),
        VIEW_WIDTH: (pa.string_view(), pa.binary_view()),
    }.items()
    for kind in kinds
}

# A list without brackets that is also one number, with digit groups or a decimal comma.
_ONE_NUMBER = (
    r"^\s*[+-]?(?:"
    r"[1-9]\d{0,2}(?:(?:,\d{3})+|(?: \d{3})+|(?:,\d{2})+,\d{3})(?:\.\d+)?"
    r"|(?:\d+|[1-9]\d{0,2}\.\d{3}),\d+(?:[eE][+-]?\d+)?"
    r")\s*$"
)
_ONE_NUMBER_RE = re.compile(_ONE_NUMBER)


def read_text(cells: Any, reader: Reader, depth: int, marks: Array | None = None) -> Ragged:
    """From an Arrow array of text, or a list of str, bytes and None. `marks` are extra flags."""
    target = reader.target
    if reader.time_unit:
        _refuse_own_units(cells)
    source: Cells = cells
    if not isinstance(cells, list):
        source = (len(cells), cells.offset, TEXT_WIDTHS[cells.type.id], cells.buffers())
    parsed = kernels.parse_text(source, target.parse_dtype, target.precision)
    values, flags = target.cast(parsed.values)
    for more in (parsed.flags, marks):
        if more is not None:
            flags = more if flags is None else flags | more
    if flags is not None and target.name == "bool":
        values |= flags & FRACTION > 0  # NumPy makes any fraction True
    ragged = Ragged(values, parsed.offsets, flags, True)
    if parsed.bare and not reader.expects_lists:
        _mark_doubt(ragged, cells)
    if parsed.faults:
        ragged = _read_rare(ragged, cells, parsed.faults, reader, depth)
    if ragged.offsets and not reader.parse_lists:
        row = reader.first_deeper_row(cells, 0) or 0
        raise CollateError(
            f"{quote(_cell(cells, row))} is a list, but parse_string_with_literal_eval is off. "
            "Turn it on to read lists from text.",
            row=row,
        )
    return ragged


def _refuse_own_units(cells: Any) -> None:
    """The parser would read the count in timedelta64(5, 's'), and drop its unit."""
    if isinstance(cells, list):
        found = ["timedelta64" in _cell(cells, row) for row in range(len(cells))]
    else:
        found = _matches(validated(cells), "timedelta64").tolist()
    if any(found):
        raise CollateError(
            "printed timedelta64 values can't be converted to time_unit. Leave that out.",
            row=found.index(True),
        )


def _matches(cells: Any, pattern: str) -> Array:
    if TEXT_WIDTHS[cells.type.id] == VIEW_WIDTH:
        cells = without_views(cells.view(pa.binary_view()))
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def _cell(cells: Any, row: int) -> str:
    cell = cells[row] if isinstance(cells, list) else cells[row].as_buffer().to_pybytes()
    return cell if isinstance(cell, str) else str(cell or b"", "utf-8", "replace")


def _read_rare(
    ragged: Ragged, cells: Any, faults: list[Fault], reader: Reader, depth: int
) -> Ragged:
    """Rewrites the cells that the kernel left in a spelling that it knows, and reads just those."""
    rows = [fault[0] for fault in faults]
    check_sparse_sizes(((row, _cell(cells, row)) for row in rows), reader)
    texts: list[Any] = []
    for fault in faults:
        text = _cell(cells, fault[0])
        time = parse_iso(text) if reader.time_unit else None
        plain = respell(text, fault) if time is None else time
        if plain is None or (time is None and plain == text):
            reader.read_part(texts, depth, rows.__getitem__)  # an earlier row may be at fault
            raise explain(text, fault)
        texts.append(plain)
    rare = reader.read_part(texts, depth, rows.__getitem__)
    return interleave([ragged, rare], [np.arange(len(ragged)), rows], len(ragged))


def _mark_doubt(ragged: Ragged, cells: Any) -> None:
    lengths = ragged.lengths()
    rows = np.flatnonzero((lengths > 1) & (lengths < 8))
    if not len(rows):
        return
    if isinstance(cells, list):
        found = next(
            (row for row in rows.tolist() if _ONE_NUMBER_RE.match(_cell(cells, row))), None
        )
    else:
        found = next(iter(rows[_matches(cells, _ONE_NUMBER)[rows]]), None)
    if found is not None:
        for offsets in ragged.offsets:
            found = offsets[found]
        if ragged.flags is None:
            ragged.flags = np.zeros(len(ragged.values), np.uint8)
        ragged.flags[found] |= DOUBT
