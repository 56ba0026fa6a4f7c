"""Reads the cells of a text column one by one, wherever they lie."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tabcollate.kernels.contract import VIEW_WIDTH, Cells, Texts, corrupt


def as_bytes(text: str) -> bytes:
    """Bytes that are not UTF-8 were kept as surrogates."""
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "surrogatepass")


def texts_of(cells: Cells) -> Iterator[str | None]:
    for cell in cells if isinstance(cells, list) else arrow_cells(*cells):
        yield cell if cell is None or isinstance(cell, str) else str(cell, "utf-8", "replace")


def bytes_of(cells: Cells) -> Iterator[bytes]:
    """A null is empty."""
    for cell in cells if isinstance(cells, list) else arrow_cells(*cells):
        yield cell.encode("utf-8", "surrogatepass") if isinstance(cell, str) else bytes(cell or b"")


def joined(texts: Sequence[bytes | memoryview]) -> Texts:
    return np.cumsum([0, *map(len, texts)], dtype=np.int64), b"".join(texts)


def arrow_cells(
    rows: int, offset: int, width: int, buffers: list[Any], chosen: list[int] | None = None
) -> Iterator[memoryview | None]:
    views = [memoryview(b"" if buffer is None else buffer).cast("B") for buffer in buffers]
    validity, index = views[:2]
    stop = offset + rows
    if rows and (
        len(index) < (stop + (width != VIEW_WIDTH)) * width or 0 < 8 * len(validity) < stop
    ):
        raise corrupt(0)
    for row in range(offset, stop) if chosen is None else [offset + row for row in chosen]:
        null = len(validity) > 0 and not validity[row >> 3] >> (row & 7) & 1
        if width != VIEW_WIDTH:
            buffer = 2
            start, end = struct.unpack_from("ii" if width == 4 else "qq", index, row * width)
        elif null:
            buffer = start = end = 0
        else:
            size, _, number, start = struct.unpack_from("iiIi", index, row * width)
            buffer, start = (1, row * width + 4) if size <= 12 else (2 + number, start)
            end = start + size
        if buffer >= len(views) or not 0 <= start <= end <= len(views[buffer]):
            raise corrupt(row - offset)
        yield None if null else views[buffer][start:end]
