"""Reads binary cells as raw numbers, for recipes with `frombuffer`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tabcollate.errors import CollateError
from tabcollate.kernels.contract import Array
from tabcollate.ragged import Ragged, offsets_of
from tabcollate.read import buffers

if TYPE_CHECKING:
    from tabcollate.read.reader import Reader


def read_binary(cells: Any, reader: Reader, depth: int) -> Ragged:
    dtype = np.dtype(reader.frombuffer)
    offsets, data = (
        _join(cells) if isinstance(cells, list) else _parts(buffers.without_views(cells))
    )
    sizes = offsets[1:] - offsets[:-1]
    if (uneven := sizes % dtype.itemsize != 0).any():
        row = int(uneven.argmax())
        raise CollateError(
            f"{sizes[row]} bytes are not a whole number of {dtype} values. Check frombuffer=.",
            row=row,
        )
    values = np.frombuffer(data, dtype)
    if reader.expects_lists or (sizes > dtype.itemsize).any():
        return reader.numbers(values).under(offsets // dtype.itemsize)
    scalars = np.zeros(len(sizes), dtype)
    scalars[sizes > 0] = values
    return reader.numbers(scalars, sizes == 0, fresh=True)


def _join(cells: list[Any]) -> tuple[Array, Any]:
    for row, cell in enumerate(cells):
        if isinstance(cell, str):
            raise _not_binary(row)
    cells = [cell or b"" for cell in cells]
    return offsets_of(list(map(len, cells))), b"".join(cells)


def _parts(array: Any) -> tuple[Array, Any]:
    large = pa.types.is_large_binary(array.type)
    if not large and not pa.types.is_binary(array.type):
        raise _not_binary(0)
    data = memoryview(array.buffers()[2] or b"")
    offsets, start = buffers.checked_offsets(array, 8 if large else 4, len(data))
    null = buffers.nulls(array)
    if null is not None and np.diff(offsets)[null].any():
        return _join(array.to_pylist())
    return offsets, data[start : start + offsets[-1]]


def _not_binary(row: int) -> CollateError:
    return CollateError("frombuffer needs binary cells, but this is text. Leave it out.", row=row)
