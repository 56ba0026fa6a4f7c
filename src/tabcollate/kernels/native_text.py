"""Allocates for the native parser, whose output sizes are known only once it has run."""

from __future__ import annotations

from typing import Any

import numpy as np

from tabcollate.kernels import _native
from tabcollate.kernels.contract import Array, Cells, Parsed, corrupt

_HEADROOM = 1.125  # over the estimate from a sample of the rows
_SMALL = 1 << 12  # so many entries are always allocated, if the text could hold them


def parse_text(cells: Cells, dtype: np.dtype[Any], precision: int) -> Parsed:
    """As `twin_text.parse_text`. A wrong guess of rank or size costs one more pass each."""
    corrupt_row, size, rank, value_count, list_count = _native.survey_text(cells)
    if corrupt_row >= 0:
        raise corrupt(corrupt_row)
    rows = len(cells) if isinstance(cells, list) else cells[0]
    most = size // 2 + rows + 8  # vector code writes eight values at a time
    value_room = min(most, int(value_count * _HEADROOM) + _SMALL)
    list_room = min(most, int(list_count * _HEADROOM) + _SMALL)
    while True:
        rooms = [rows, *[list_room] * (rank - 1), value_room] if rank else [rows]
        values = np.empty(rooms[-1], dtype)
        flags = np.empty(rooms[-1], np.uint8)  # np.zeros would give up the GIL
        offsets = [np.empty(room + 1, np.int64) for room in rooms[:-1]]
        depth, counts, faults, flagged, bare = _native.parse_text(
            cells, dtype.kind, dtype.itemsize, precision, values, flags, offsets
        )
        if depth == rank and all(map(int.__le__, counts, rooms)):
            break
        if depth == rank:
            list_room = max(counts[:-1])
        rank, value_room = depth, max(value_room, counts[-1])
        del values, flags, offsets
    count = counts.pop()
    levels = tuple([level[: lists + 1] for level, lists in zip(offsets, counts, strict=True)])
    return Parsed(
        _fit(values, count), levels, flags[:count] if flagged else None, faults, bool(bare)
    )


def _fit(values: Array, count: int) -> Array:
    """The values may become a tensor as they are, which should not keep much unused memory."""
    return values[:count] if 4 * count > 3 * len(values) else values[:count].copy()
