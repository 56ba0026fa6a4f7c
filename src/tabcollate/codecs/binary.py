"""The codec of `frombuffer`: binary cells as raw numbers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pyarrow as pa

from tabcollate.codecs.numbers import Codec
from tabcollate.core.ragged import Ragged, refused
from tabcollate.core.reshape import nested
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import Array, NumpyType
from tabcollate.sources import buffers
from tabcollate.sources.levels import TEXT_WIDTHS, Text

_NOT_BINARY = "frombuffer needs binary cells, but this is text. Leave it out."


@dataclass(frozen=True)
class BinaryCodec(Codec):
    stored_as: NumpyType = field(kw_only=True)
    parses_ahead: ClassVar[bool] = False

    def text(self, text: Text, depth: int) -> Ragged:
        cells, dtype = text.cells, self.stored_as
        if text.padded is not None:
            whole = text.padded.view(f"V{text.padded.itemsize}").tolist()
            cells = [cell if cell is None else raw for cell, raw in zip(cells, whole, strict=True)]
        if isinstance(cells, list):
            if wrong := [row for row, cell in enumerate(cells) if isinstance(cell, str)]:
                return refused(
                    [CollateError(_NOT_BINARY, row=row) for row in wrong[: self.most_faults]]
                )
            cells = pa.array(cells, pa.large_binary())
        offsets, data = _bytes_of(buffers.without_views(cells))
        sizes = offsets[1:] - offsets[:-1]
        if uneven := np.flatnonzero(sizes % dtype.itemsize)[: self.most_faults].tolist():
            problem = f"bytes are not a whole number of {dtype} values. Check frombuffer=."
            return refused([CollateError(f"{sizes[row]} {problem}", row=row) for row in uneven])
        values = np.frombuffer(data, dtype)
        if self.expects_lists or (sizes > dtype.itemsize).any():
            rows = nested(self.numbers(values), offsets // dtype.itemsize)
            rows.ranks = (sizes > (0 if self.expects_lists else dtype.itemsize)).view(np.uint8)
            return rows
        scalars = np.zeros(len(sizes), dtype)
        scalars[sizes > 0] = values
        return self.numbers(scalars, sizes == 0, fresh=True)


def _bytes_of(array: pa.Array) -> tuple[Array, memoryview]:
    if "binary" not in str(array.type):
        raise CollateError(_NOT_BINARY, row=0)
    if array.null_count:  # a null can span real bytes
        array = buffers.take_text(array, np.arange(len(array)))
    data = memoryview(array.buffers()[2] or b"")
    offsets, start = buffers.checked_offsets(array, TEXT_WIDTHS[array.type.id], len(data))
    return offsets, data[start : start + offsets[-1]]
