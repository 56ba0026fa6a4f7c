"""Reads numbers and lists that were written as text."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate import kernels
from tabcollate.codecs.base import Decoding
from tabcollate.codecs.spellings import check_sparse_sizes, respell
from tabcollate.codecs.text_errors import explain
from tabcollate.core.ragged import Ragged, moved, refused, row_ranks
from tabcollate.core.reshape import replace_rows
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import AMBIGUOUS, FRACTION, VIEW_WIDTH, Array, Fault
from tabcollate.sources.buffers import take_text, without_views
from tabcollate.sources.levels import TEXT_WIDTHS, Text

# A list without brackets that is also one number, with digit groups or a decimal comma.
_ONE_NUMBER = (
    r"^\s*[+-]?(?:"
    r"[1-9]\d{0,2}(?:(?:,\d{3})+|(?: \d{3})+|(?:,\d{2})+,\d{3})(?:\.\d+)?"
    r"|(?:\d+|[1-9]\d{0,2}\.\d{3}),\d+(?:[eE][+-]?\d+)?"
    r")\s*$"
)


def read_text(text: Text, decoding: Decoding, marks: Array | None = None) -> Ragged:
    """`marks` are extra flags."""
    dtype = decoding.dtype
    parsed = kernels.parse_text(text.for_kernels(), dtype.parse_dtype, dtype.precision)
    values, flags = dtype.cast(parsed.values)
    for more in (parsed.flags, marks):
        if more is not None:
            flags = more if flags is None else flags | more
    if flags is not None and dtype.name == "bool":
        values |= flags & FRACTION > 0  # NumPy makes any fraction True
    rows = Ragged(values, parsed.offsets, flags, parsed.ranks, True)
    if parsed.bare and not decoding.expects_lists:
        _mark_ambiguous(rows, text)
    if parsed.faults:
        rows = _read_rare(rows, text, parsed.faults, decoding)
    if rows.offsets and not decoding.parse_lists:
        problem = "is a list, but parse_string_with_literal_eval is off. Turn it on to read lists."
        lists = np.flatnonzero(row_ranks(rows))[: decoding.most_faults].tolist()
        return refused([CollateError(f"{quote(text.at(row))} {problem}", row=row) for row in lists])
    return rows


def some_cells(text: Text, rows: Sequence[int]) -> Text:
    """`rows` ascend."""
    if len(rows) == len(text):
        return text
    if isinstance(text.cells, list):
        return Text([text.cells[row] for row in rows])
    return Text(take_text(text.cells, np.array(rows)))


def matches(text: Text, pattern: str) -> Array:
    """Which cells hold the pattern. A kernel has checked their offsets."""
    cells = text.cells
    if isinstance(cells, list):
        search = re.compile(pattern).search
        return np.array([bool(search(text.at(row))) for row in range(len(cells))], bool)
    if TEXT_WIDTHS[cells.type.id] == VIEW_WIDTH:
        cells = without_views(cells.view(pa.binary_view()))
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def _read_rare(rows: Ragged, text: Text, faults: Sequence[Fault], decoding: Decoding) -> Ragged:
    """Rewrites the cells that the kernel left in a spelling that it knows, and reads just those."""
    cells = ((fault[0], text.at(fault[0])) for fault in faults)
    check_sparse_sizes(cells, decoding.dtype.parse_dtype.itemsize, decoding.max_bytes)
    respelled, errors = {}, []
    for fault in faults:
        cell = text.at(fault[0])
        try:
            plain = respell(cell, fault)
            if plain is None or plain == cell:
                raise explain(cell, fault)
            respelled[fault[0]] = plain
        except CollateError as error:
            errors.append(error.with_traceback(None))
            if len(errors) >= decoding.most_faults:
                break
    places = list(respelled)
    rare = read_text(Text(list(respelled.values())), decoding)
    errors += moved(rare.faults, places)
    return refused(errors) if errors else replace_rows(rows, places, rare)


def _mark_ambiguous(rows: Ragged, text: Text) -> None:
    lengths = rows.lengths()
    short = np.flatnonzero((lengths > 1) & (lengths < 8))
    firsts = short[matches(some_cells(text, short.tolist()), _ONE_NUMBER)] if len(short) else short
    if len(firsts):
        for offsets in rows.offsets:
            firsts = offsets[firsts]
        if rows.flags is None:
            rows.flags = np.zeros(len(rows.values), np.uint8)
        rows.flags[firsts] |= AMBIGUOUS
