"""Reads NumPy arrays of any dtype, byte order and stride."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from tabcollate.kernels.contract import Array
from tabcollate.ragged import Ragged
from tabcollate.read.faults import HasFields, not_a_number, too_many_lists
from tabcollate.read.labels import read_labels
from tabcollate.read.times import read_times

if TYPE_CHECKING:
    from tabcollate.read.reader import Reader

_FEW = 1 << 24  # bytes of offsets, which are allowed under any limit


def read_numpy(array: Array, reader: Reader, depth: int) -> Ragged:
    kind = array.dtype.kind
    if kind == "O" and array.ndim == 1 and type(array) is np.ndarray:
        return reader.read(array.tolist(), depth)
    if array.dtype.names:
        raise HasFields
    if not array.size and math.prod(filter(None, array.shape[:-1])) * 8 > max(
        reader.max_bytes, _FEW
    ):
        raise too_many_lists(0)
    missing = None
    if type(array) is not np.ndarray:
        missing = np.ma.getmaskarray(array) if np.ma.is_masked(array) else None
        array = np.asarray(array)
    if reader.codes is None:
        if kind in "fiub":
            return reader.numbers(array, missing)
        if kind in "Mm":
            return read_times(array, missing, reader)
    if array.ndim > 1:
        return _read_flattened(
            array if missing is None else np.ma.array(array, mask=missing), reader, depth
        )
    if kind in "iu" and missing is None:  # labels: look each up once
        labels, firsts, places = np.unique(array, return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        codes = read_labels(labels[order].tolist(), reader, depth, firsts[order])
        return codes.take(np.argsort(order)[places])
    if kind == "c" and len(array):
        row = int((array.imag != 0).argmax())
        raise not_a_number(complex(array[row]), row)
    if kind == "S" and reader.frombuffer is not None:
        array = array.view(f"V{array.itemsize}")  # as text, trailing zero bytes would be dropped
    items = list(array) if kind in "Mm" else array.tolist()
    if missing is not None:
        items = [None if absent else item for item, absent in zip(items, missing, strict=True)]
    return reader.read(items, depth)


def _read_flattened(array: Array, reader: Reader, depth: int) -> Ragged:
    levels = [
        np.arange(math.prod(array.shape[:axis]) + 1, dtype=np.int64) * array.shape[axis]
        for axis in range(1, array.ndim)
    ]
    ragged = reader.read_lists(array.reshape(-1), depth, levels)
    ragged.widths = (*array.shape[1:], *ragged.widths[len(levels) :])
    return ragged
