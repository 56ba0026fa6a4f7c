"""Allocates for the C++ kernels. Each function is defined by its namesake in `reference`."""

from __future__ import annotations

from datetime import date, datetime, timezone
from enum import IntEnum
from fractions import Fraction
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import torch

from tabcollate.kernels import _native, casts, iso_times
from tabcollate.kernels.contract import (
    TYPE_CODES,
    Array,
    Cells,
    Format,
    Instruction,
    Items,
    NumpyType,
    Outcome,
    Parsed,
    Role,
    Texts,
    corrupt,
)

_HEADROOM = 1.125  # over the estimate from a sample of the rows
_SMALL = 1 << 12  # so many entries are always allocated, if the text could hold them
_LACKS_BUFFERS = int(pa.__version__.partition(".")[0]) < 25


def _can_export_views(data: pa.Table | pa.ChunkedArray | pa.Array) -> bool:
    """An older Arrow's cast to a view type may leave a buffer out, and its export then crashes."""
    if not _LACKS_BUFFERS:
        return True
    if isinstance(data, pa.StringViewArray | pa.BinaryViewArray):
        return all(buffer is not None for buffer in data.buffers()[2:])
    if isinstance(data, pa.Table | pa.ChunkedArray):
        parts = data.columns if isinstance(data, pa.Table) else data.chunks
    elif isinstance(data, pa.StructArray | pa.UnionArray):
        parts = map(data.field, range(data.type.num_fields))
    else:
        parts = (getattr(data, n) for n in ("storage", "dictionary", "values") if hasattr(data, n))
    return all(map(_can_export_views, parts))


_native.know_classes(
    *(np.ndarray, np.generic, np.float64, np.str_, pa.ChunkedArray, datetime, date),
    *(datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=timezone.utc), date(1970, 1, 1)),
    *("tzinfo", "days", "seconds", "microseconds"),
    _can_export_views,
)
rebase, longest_lists, gather, pad = (
    _native.rebase,
    _native.longest_lists,
    _native.gather,
    _native.pad,
)
compile_program, arrow_types = _native.compile_program, _native.arrow_types
kinds_of = _native.kinds_of
split_rows, types_of = _native.split_rows, _native.types_of
make_code_table, code_integers = _native.make_code_table, _native.code_integers
rewritten_labels = _native.rewritten_labels


def _rows(cells: Cells) -> int:
    return len(cells) if isinstance(cells, list) else cells[0]


def _bytes(buffer: bytearray | None) -> Array | None:
    return None if buffer is None else np.frombuffer(buffer, np.uint8)


def cast(values: Array, target: Format) -> tuple[Array, Array | None]:
    code = TYPE_CODES.get(values.dtype)
    if code is None or values.dtype == np.float16:
        return casts.cast(values, target)
    out = None if values.dtype == target.storage else np.empty(values.shape, target.storage)
    flags = _bytes(_native.cast(np.ascontiguousarray(values), code, target, out))
    return values if out is None else out, None if flags is None else flags.reshape(values.shape)


def apply_step(instruction: Instruction, values: Array, out: Array) -> bool:
    _native.apply_step(instruction, np.ascontiguousarray(values), out)
    return True


def exact_sums(values: Array) -> tuple[Fraction, Fraction]:
    least, sums = _native.exact_sums(np.ascontiguousarray(values))
    total = squares = 0
    for words in reversed(np.frombuffer(sums, np.uint64).reshape(-1, 7).tolist()):
        total = 2 * total + words[0] - words[2] + (words[1] - words[3] << 64)
        squares = 4 * squares + words[4] + (words[5] << 64) + (words[6] << 128)
    unit = Fraction(2) ** (least - 1075)
    return total * unit, squares * unit**2


def magnitude_range(values: Array) -> tuple[int, int]:
    least, most = _native.magnitude_range(np.ascontiguousarray(values))
    return least, most


def count_magnitudes(values: Array, shift: int, first: int, counts: Array) -> None:
    _native.count_magnitudes(np.ascontiguousarray(values), shift, first, counts)


def run_program(program: object, groups: tuple[object, ...]) -> Outcome:
    return tuple.__new__(Outcome, _native.run_program(program, groups, torch.get_num_threads))


def parse_text(cells: Cells, dtype: NumpyType, precision: int) -> Parsed:
    """A wrong guess of rank or size costs one more pass each."""
    corrupt_row, size, rank, value_count, list_count = _native.sample_text(cells)
    if corrupt_row >= 0:
        raise corrupt(corrupt_row)
    rows = _rows(cells)
    most = size // 2 + rows + 8  # vector code writes eight values at a time
    value_room = min(most, int(value_count * _HEADROOM) + _SMALL)
    list_room = min(most, int(list_count * _HEADROOM) + _SMALL)
    ranks = np.empty(rows, np.uint8)
    while True:
        room = value_room if rank else rows
        values = np.empty(room, dtype)
        flags = np.empty(room, np.uint8)  # np.zeros would give up the GIL
        offsets = [np.empty(rows + 1, np.int64)] if rank else []
        while len(offsets) < rank:
            offsets.append(np.empty(list_room + 1, np.int64))
        depth, counts, faults, flagged, uneven, bare = _native.parse_text(
            cells, dtype.kind, dtype.itemsize, precision, values, flags, ranks, offsets
        )
        count, lists = counts[-1], max(counts[1:-1]) if rank > 1 else 0
        if depth == rank and count <= room and lists <= list_room:
            break
        list_room = max(list_room, lists) if depth == rank else list_room
        rank, value_room = depth, max(value_room, count)
        del values, flags, offsets
    for level in range(1, rank):
        offsets[level] = offsets[level][: counts[level] + 1]
    # The values may become a tensor as they are, which should not keep much unused memory.
    values = values[:count] if 4 * count > 3 * room else values[:count].copy()
    marks = flags[:count] if flagged else None
    return Parsed(values, tuple(offsets), marks, ranks if uneven else None, faults, bare > 0)


def take_text(cells: Cells, rows: Array) -> Texts:
    offsets = np.empty(len(rows) + 1, np.int64)
    text = _native.take_text(cells, rows, offsets)
    if isinstance(text, int):
        raise corrupt(None)
    return offsets, text


def parse_times(cells: Cells) -> tuple[Array, list[int]]:
    counts = np.empty(_rows(cells), np.int64)
    for unit in ("us", "ns"):
        result = _native.parse_times(cells, unit == "ns", counts)
        if result is None:
            return iso_times.parse_times(cells)
        if not result[0]:
            break
    return counts.view(f"M8[{unit}]"), result[1]


def parse_dicts(cells: Cells, precision: int) -> pa.Array | None:
    if (parsed := _native.parse_dicts(cells, precision)) is None:
        return None
    try:
        return _as_arrow(parsed)
    except (pa.ArrowInvalid, UnicodeError):  # some text is not UTF-8
        return None


class _Kind(IntEnum):
    """As in dict_parser.h."""

    NULLS, BOOLS, INTEGERS, DOUBLES, TEXTS, LISTS, STRUCTS = range(7)


_ParsedColumn: TypeAlias = "tuple[int, bytes, bytes, bytes, bytes, list[_ParsedColumn]]"


def _as_arrow(column: _ParsedColumn) -> pa.Array:
    kind, _, entry_bytes, nulls, text, children = column
    entries, validity = np.frombuffer(entry_bytes, np.int64), None
    length = len(entries) - 1
    if kind == _Kind.NULLS:
        return pa.nulls(length)
    if nulls:
        is_valid = np.ones(length, bool)
        is_valid[np.frombuffer(nulls, np.int64)] = False
        validity = pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    inner = list(map(_as_arrow, children))
    if kind == _Kind.STRUCTS:
        names = [child[1].decode() for child in children]
        struct = pa.struct([(name, each.type) for name, each in zip(names, inner, strict=True)])
        return pa.Array.from_buffers(struct, length, [validity], children=inner)
    if kind in (_Kind.LISTS, _Kind.TEXTS):
        buffers = [validity, pa.py_buffer(entries.astype(np.int32))]
        if kind == _Kind.LISTS:
            return pa.Array.from_buffers(pa.list_(inner[0].type), length, buffers, children=inner)
        texts = pa.Array.from_buffers(pa.string(), length, [*buffers, pa.py_buffer(text)])
        texts.validate(full=True)
        return texts
    leaves = pa.float64() if kind == _Kind.DOUBLES else pa.int64()
    numbers = pa.Array.from_buffers(leaves, length, [validity, pa.py_buffer(entries[1:])])
    return numbers.cast(pa.bool_()) if kind == _Kind.BOOLS else numbers


def split_lists(cells: Cells, rank: int) -> Items:
    states = np.empty(_rows(cells), np.uint8)
    levels, items = _native.split_lists(cells, rank, states)
    return Items([np.frombuffer(each, np.int64) for each in levels], states, _texts(*items))


def split_at(cells: Cells, separator: bytes) -> tuple[Array, Texts]:
    offsets = np.empty(_rows(cells) + 1, np.int64)
    return offsets, _texts(*_native.split_at(cells, separator, offsets))


def distinct_texts(cells: Cells) -> tuple[Array, Texts]:
    places = np.empty(_rows(cells), np.int64)
    return places, _texts(*_native.distinct_texts(cells, places)[1])


def count_texts(cells: Cells) -> tuple[Array, Texts]:
    counts, texts = _native.distinct_texts(cells, None)
    return np.frombuffer(counts, np.int64), _texts(*texts)


def _texts(corrupt_row: int, offsets: bytes, text: bytes) -> Texts:
    if corrupt_row >= 0:
        raise corrupt(corrupt_row)
    return np.frombuffer(offsets, np.int64), text


def rank_texts(cells: Cells, counts: Array) -> Array:
    order = np.empty(len(counts), np.int64)
    _native.rank_texts(cells, np.ascontiguousarray(counts, np.int64), order)
    return order


def code_texts(
    table: object, cells: Cells, role: Role, has_missing_words: bool, out: Array
) -> None:
    if (row := _native.code_texts(table, cells, role, has_missing_words, out)) >= 0:
        raise corrupt(row)
