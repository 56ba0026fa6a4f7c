"""Reads numbers and lists that were written as text."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate import kernels
from tabcollate.codecs.base import Decoding
from tabcollate.codecs.sparse import scatter
from tabcollate.codecs.spellings import Vector, as_vector, implied_size, respell
from tabcollate.codecs.text_errors import explain
from tabcollate.core.dtypes import FLOAT64
from tabcollate.core.faults import HasFields, too_sparse
from tabcollate.core.ragged import Ragged, flagged_rows, moved, refused, row_ranks, with_flag
from tabcollate.core.reshape import replace_rows
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import (
    AMBIGUOUS,
    FRACTION,
    ITEM_IN_PARENTHESES,
    LIST_OR_NUMBER,
    OVERFLOW,
    PARENTHESES,
    RANGE,
    UNDERSCORE,
    VIEW_WIDTH,
    Array,
    Fault,
    joined_flags,
    mark_missing,
)
from tabcollate.sources.buffers import as_strings, take_text, without_views
from tabcollate.sources.column import Series
from tabcollate.sources.dict_text import DICT_START, is_dict_text, read_dicts
from tabcollate.sources.levels import TEXT_WIDTHS, Records, Text

# A list without brackets that is also one number, with digit groups or a decimal comma.
_ONE_NUMBER = (
    r"^\s*[(+-]?(?:"
    r"[1-9]\d{0,2}(?:(?:,\d{3})+|(?: \d{3})+|(?:,\d{2})+,\d{3})(?:\.\d+)?"
    r"|(?:\d+|[1-9]\d{0,2}\.\d{3}),\d+(?:[eE][+-]?\d+)?"
    r")\)?\s*$"
)
_LARGE_AMOUNT = re.compile(r"\s*\([1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?\)")
_MOST_GROUPS = 7  # of digits in one number
# One number to Python, but seldom to whoever wrote it. 1_000 is not among them.
_JOINED_DIGITS = re.compile(r"(?<![\w.])(?![1-9]\d{0,2}(?:_\d{3})+(?:\.\d*)?(?![\w.]))[\d.]+_[\d.]")
_AMOUNT = re.compile(r"^\s*\(\s*[\d.]+\s*\)\s*$")
_VECTOR_KEYS = re.compile(r"""(?s)(?=.*?['"]type['"]\s*:\s*[01]\b)(?=.*?['"]values['"])""")
_EMPTY = r"(?i)^(?:[\s\[\](){},]|none|null|nan)*$"
_LONGEST_WORD = 200
_WRITTEN_BYTES = 128  # what an item that is written out as text counts for, time included


def read_text(text: Text, decoding: Decoding, depth: int = 0, marks: Array | None = None) -> Ragged:
    """`depth` counts the lists around the cells, and `marks` are extra flags.

    Raises HasFields if the cells are dicts.
    """
    dtype = decoding.dtype
    parsed = kernels.parse_text(text.for_kernels(), dtype.parse_dtype, dtype.precision)
    values, flags = dtype.cast(parsed.values)
    marks = joined_flags(parsed.flags, marks)
    flags = joined_flags(flags, marks)
    if (listed := _listed_as_missing(text, parsed.values, marks, decoding)) is not None:
        values, flags = mark_missing(values, flags, listed)
    if flags is not None and dtype.name == "bool":
        values |= flags & FRACTION > 0  # NumPy makes any fraction True
    rows = Ragged(values, parsed.offsets, flags, parsed.ranks, fresh=True)
    if (depth or not decoding.expects_lists) and _may_be_numbers(rows, text, parsed.bare):
        _mark_ambiguous(rows, text)
    if parsed.faults:
        rows = _read_rare(rows, text, parsed.faults, decoding, depth)
    if rows.offsets and (not decoding.parse_lists or decoding.separator is not None):
        problem = "is a list, but parse_string_with_literal_eval is off. Turn it on to read lists."
        if decoding.separator is not None:
            problem = "lies between separators, but is not one number. Fix it, or separator=."
        lists = np.flatnonzero(row_ranks(rows))[: decoding.most_faults].tolist()
        return refused([CollateError(f"{quote(text.at(row))} {problem}", row=row) for row in lists])
    return rows


def _listed_as_missing(
    text: Text, values: Array, flags: Array | None, decoding: Decoding
) -> Array | None:
    """Which of the values that were parsed from the text the recipe's `missing` lists."""
    if decoding.missing is None:
        return None
    if decoding.missing.is_rounded_in(decoding.dtype):
        values = kernels.parse_text(
            text.for_kernels(), FLOAT64.parse_dtype, FLOAT64.precision
        ).values
    listed = decoding.missing.among_numbers(values)
    if listed is None or flags is None:
        return listed
    return np.asarray(listed & (flags & (FRACTION | RANGE | OVERFLOW) == 0))  # as it was written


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


def has_dicts(text: Text) -> bool:
    """Whether most of the cells that hold anything are dicts."""
    cells = as_strings(text)
    dicts, empty = (
        pc.sum(pc.match_substring_regex(cells, each)).as_py() or 0 for each in (DICT_START, _EMPTY)
    )
    return bool(2 * dicts > len(cells) - cells.null_count - empty)


def open_dicts(text: Text, precision: int) -> Series | Records:
    """Only Spark's vectors are not records, and only those need to be read here."""
    cells = (text.at(row) for row in range(len(text)))
    first = next(filter(is_dict_text, cells), "")
    return read_dicts(text, precision) if _VECTOR_KEYS.match(first) else Records()


def settle_lists(rows: Ragged) -> Ragged:
    """Cells that may be a list or a number are lists, if another of the column can only be one."""
    if rows.flags is None or not rows.offsets:
        return rows
    if ambiguous := int(np.bitwise_or.reduce(rows.flags, axis=None)) & LIST_OR_NUMBER:
        others = np.delete(row_ranks(rows), flagged_rows(rows, ambiguous))
        if (others == rows.rank).any():
            rows.flags = rows.flags - (rows.flags & ambiguous)
    return rows


def _read_rare(
    rows: Ragged, text: Text, faults: Sequence[Fault], decoding: Decoding, depth: int
) -> Ragged:
    """Rewrites the cells that the kernel left in a spelling that it knows, and reads just those."""
    first, is_bool = text.at(faults[0][0]), decoding.dtype.name == "bool"
    is_word = len(first) < _LONGEST_WORD and not {"(", "{"} & set(first)
    is_enough = is_word and decoding.most_faults == 1  # so a column of words costs no more
    if is_enough and respell(first, faults[0], is_bool) in (None, first):
        return refused([explain(first, faults[0])])
    cells = {fault[0]: text.at(fault[0]) for fault in faults}
    if any(map(is_dict_text, cells.values())) and has_dicts(text):
        raise HasFields
    respelled, vectors, errors = dict[int, str](), dict[int, Vector](), []
    for fault in faults:
        with contextlib.suppress(CollateError):  # respell refuses it again
            if vector := as_vector(cells[fault[0]], fault):
                vectors[fault[0]] = vector
    implied = _charge({r: c for r, c in cells.items() if r not in vectors}, vectors, decoding)
    for fault in faults:
        row, cell = fault[0], cells[fault[0]]
        try:
            plain = vectors[row].values if row in vectors else respell(cell, fault, is_bool)
            if plain is None or plain == cell:
                raise explain(cell, fault)
            respelled[row] = plain
        except CollateError as error:
            errors.append(error.with_traceback(None))
            if len(errors) >= decoding.most_faults:
                break
    places = list(respelled)
    rare = read_text(Text(list(respelled.values())), decoding, depth)
    if errors := errors + moved(rare.faults, places):
        return refused(errors)
    rows = replace_rows(rows, places, rare)
    in_parentheses = ITEM_IN_PARENTHESES if depth else PARENTHESES
    for flag, mark, pattern in [(UNDERSCORE, "_", _JOINED_DIGITS), (in_parentheses, "(", _AMOUNT)]:
        if found := [row for row in places if mark in cells[row] and pattern.search(cells[row])]:
            rows = with_flag(rows, flag, np.array(found))
    rows = _with_zeros(rows, vectors, decoding.max_bytes) if vectors else rows
    rows.implied = implied
    return rows


def _charge(cells: dict[int, str], vectors: dict[int, Vector], decoding: Decoding) -> int:
    """Refuses before anything is written out."""
    sizes = {row: size for row, cell in cells.items() if (size := implied_size(cell))}
    total = sum(sizes.values()) * _WRITTEN_BYTES
    total += sum(vector.size for vector in vectors.values()) * decoding.dtype.storage.itemsize
    if total > decoding.max_bytes:
        sizes |= {row: vector.size for row, vector in vectors.items()}
        row = max(sizes, key=sizes.__getitem__)
        raise too_sparse(sizes[row], row, decoding.max_bytes)
    return total


def _with_zeros(rows: Ragged, vectors: dict[int, Vector], max_bytes: int) -> Ragged:
    if rows.rank > 1:
        problem = "this sparse vector is flat, but other rows are nested. Give all the same depth."
        return refused([CollateError(problem, row=row) for row in vectors])
    sizes = np.full(len(rows), -1)
    sizes[list(vectors)] = [vector.size for vector in vectors.values()]
    indices = np.array([index for each in vectors.values() for index in each.indices], np.int64)
    return scatter(rows, sizes >= 0, sizes, indices, max_bytes)


def _may_be_numbers(rows: Ragged, text: Text, has_bare_lists: bool) -> bool:
    """Whether it is worth looking for cells that were read as lists, but may be one number."""
    if has_bare_lists or (rows.ranks is not None and rows.lengths()[rows.ranks == 0].any()):
        return True
    are_short = len(rows.offsets) == 1 and 0 < len(rows.values) <= _MOST_GROUPS * len(rows)
    return are_short and bool(_LARGE_AMOUNT.match(text.at(int(rows.lengths().argmax()))))


def _mark_ambiguous(rows: Ragged, text: Text) -> None:
    lengths = rows.lengths()
    short = np.flatnonzero((lengths > 1) & (lengths <= _MOST_GROUPS))
    if len(short):
        with_flag(rows, AMBIGUOUS, short[matches(some_cells(text, short.tolist()), _ONE_NUMBER)])
