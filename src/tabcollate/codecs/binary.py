"""The codec of `frombuffer`: binary cells as raw numbers."""

from __future__ import annotations

import base64
import contextlib
import functools
import io
import math
import tokenize
from dataclasses import dataclass, field
from typing import Any, ClassVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate.codecs.numbers import Codec, Decoded
from tabcollate.core.ragged import Ragged, refused
from tabcollate.core.reshape import nested
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import Array, NumpyType
from tabcollate.kernels.words import Word, classify
from tabcollate.sources import buffers, syntax
from tabcollate.sources.export import to_list
from tabcollate.sources.levels import TEXT_WIDTHS, Text

BFLOAT16, NPY = "bfloat16", "npy"
_MAGIC = b"\x93NUMPY"


@dataclass(frozen=True)
class BinaryCodec(Codec):
    stored_as: NumpyType | str = field(kw_only=True)
    is_base64: bool = field(kw_only=True)
    parses_ahead: ClassVar[bool] = False

    def text(self, text: Text, depth: int) -> Decoded:
        cells = text.cells
        if text.padded is not None and not self.is_base64:
            whole = text.padded.view(f"V{text.padded.itemsize}").tolist()
            cells = [cell if cell is None else raw for cell, raw in zip(cells, whole, strict=True)]
        is_npy = isinstance(self.stored_as, str) and self.stored_as == NPY
        is_binary = not isinstance(cells, list) and "binary" in str(cells.type)
        if is_binary and not is_npy and not self.is_base64:
            return self._raw(buffers.without_views(cells))
        decoded, faults = [], []
        for row, cell in enumerate(cells if isinstance(cells, list) else to_list(cells)):
            try:
                raw = self._bytes(cell)
                decoded.append(_array_in(raw) if is_npy and raw else raw or None)
            except CollateError as error:
                faults.append(CollateError(str(error), row=row))
        if faults:
            return refused(faults)
        return decoded if is_npy else self._raw(pa.array(decoded, pa.large_binary()))

    def _bytes(self, cell: str | bytes | None) -> bytes | None:
        if isinstance(cell, str):
            text = cell.strip()
            could_be_base64 = self.is_base64 and len(text) % 4 == 0
            if not text or (classify(text[:16]) is Word.MISSING and not could_be_base64):
                return None
            if (printed := _printed_bytes(text)) is None and not self.is_base64:
                raise CollateError(
                    f"frombuffer needs binary cells, but {quote(text)} is text. "
                    "If it is base64, give base64=True. If it is numbers, leave frombuffer out."
                )
            cell = text.encode("utf-8", "replace") if printed is None else printed
        if not self.is_base64 or cell is None:
            return cell
        try:
            letters = b"".join(cell.split()).rstrip(b"=")
            return base64.b64decode(letters + b"=" * (-len(letters) % 4), b"-_", validate=True)
        except ValueError:
            raise CollateError(
                f"{quote(cell)} is not base64. Fix it, or leave base64= out."
            ) from None

    def _raw(self, cells: pa.Array) -> Ragged:
        dtype = np.dtype("<u2") if isinstance(self.stored_as, str) else self.stored_as
        offsets, data = _bytes_of(cells)
        sizes = offsets[1:] - offsets[:-1]
        saved = np.flatnonzero(pc.starts_with(cells, _MAGIC).fill_null(False))
        if len(saved):
            problem = (
                "np.save wrote this cell, with a header. For its array, give frombuffer='npy'. "
                "For its very bytes, convert it first with np.frombuffer(cell, 'uint8')."
            )
            return refused([CollateError(problem, row=row) for row in saved.tolist()])
        if uneven := np.flatnonzero(sizes % dtype.itemsize)[: self.most_faults].tolist():
            problem = f"bytes are not a whole number of {self.stored_as} values. Check frombuffer=."
            return refused([CollateError(f"{sizes[row]} {problem}", row=row) for row in uneven])
        values = np.frombuffer(data, dtype)
        if isinstance(self.stored_as, str):
            values = (values.astype(np.uint32) << 16).view(np.float32)
        if self.expects_lists or (sizes > dtype.itemsize).any():
            rows = nested(self.numbers(values), offsets // dtype.itemsize)
            rows.ranks = (sizes > (0 if self.expects_lists else dtype.itemsize)).view(np.uint8)
            return rows
        scalars = np.zeros(len(sizes), values.dtype)
        scalars[sizes > 0] = values
        return self.numbers(scalars, sizes == 0, fresh=True)


def _printed_bytes(text: str) -> bytes | None:
    """What `b'..'` spells."""
    if text[:2] in ("b'", 'b"'):
        with contextlib.suppress(*syntax.ERRORS):
            if isinstance(value := getattr(syntax.tree_of(text, len(text)), "value", None), bytes):
                return value
    return None


def _array_in(cell: bytes) -> Array:
    start = 10 if cell[6:7] == b"\x01" else 12
    start += int.from_bytes(cell[8:start], "little")
    try:
        shape, by_column, dtype = _npy_header(cell[:start])
        if dtype.kind in "biuf" and len(cell) - start == math.prod(shape) * dtype.itemsize:
            view: Array = np.ndarray(shape, dtype, cell, start, order="F" if by_column else "C")
            return view
    except (*syntax.ERRORS, tokenize.TokenError):
        pass
    raise CollateError(
        f"{quote(cell)} is not one whole array of numbers as np.save writes it. Pickles are never "
        "read. Fix the cell or, for raw numbers, give frombuffer= their dtype."
    )


@functools.lru_cache(maxsize=1024)
def _npy_header(header: bytes) -> Any:
    stream, formats = io.BytesIO(header), cast(Any, np.lib.format)
    is_first = formats.read_magic(stream) == (1, 0)
    return (formats.read_array_header_1_0 if is_first else formats.read_array_header_2_0)(stream)


def _bytes_of(array: pa.Array) -> tuple[Array, memoryview]:
    if array.null_count:  # a null can span real bytes
        array = buffers.take_text(array, np.arange(len(array)))
    data = memoryview(array.buffers()[2] or b"")
    offsets, start = buffers.checked_offsets(array, TEXT_WIDTHS[array.type.id], len(data))
    return offsets, data[start : start + offsets[-1]]
