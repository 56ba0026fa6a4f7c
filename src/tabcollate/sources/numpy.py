"""Opens NumPy arrays of any dtype, byte order and stride."""

from __future__ import annotations

import math

import numpy as np

from tabcollate.core.faults import not_a_number, too_many_lists
from tabcollate.kernels.contract import Array
from tabcollate.sources.column import Column
from tabcollate.sources.levels import Level, Numbers, Records, Text, Times, regular

_FEW = 1 << 24  # bytes of offsets, which are allowed under any limit


def open_numpy(given: Array, max_bytes: int) -> Level | Column:
    if given.dtype.names:
        return Records()
    if not given.size and math.prod(filter(None, given.shape[:-1])) * 8 > max(max_bytes, _FEW):
        raise too_many_lists(0)
    array, kind = np.asarray(given), given.dtype.kind
    missing = np.ma.getmaskarray(given) if array is not given and np.ma.is_masked(given) else None
    if kind in "fiub":
        return Numbers(array, missing)
    if kind in "Mm":
        return open_times(array, missing)
    if array.ndim > 1:
        flat = array if missing is None else np.ma.array(array, mask=missing)
        return regular(flat.reshape(-1), len(array), array.shape[1:])
    if kind == "c" and len(array):
        row = int((array.imag != 0).argmax())
        raise not_a_number(complex(array[row]), row)
    items = array.tolist()
    if missing is not None:
        items = [None if absent else item for item, absent in zip(items, missing, strict=True)]
    return Text(items, array) if kind == "S" else items


def open_times(times: Array, missing: Array | None = None) -> Times:
    unit, step = np.datetime_data(times.dtype)
    if step != 1:
        times = times.astype(f"{times.dtype.kind}8[{unit}]")
    absent = np.isnat(times) if missing is None else np.isnat(times) | missing
    dtype = times.dtype.newbyteorder("=")
    return Times(times.astype(np.int64), absent if absent.any() else None, dtype)
