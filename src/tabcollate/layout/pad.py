"""Pads rows to one box."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tabcollate import kernels
from tabcollate.dtypes import Target
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import Array
from tabcollate.ragged import Ragged

_CACHE_LINE = 64
_WORTH_ALIGNING = 1 << 18
_MAX_AXES = 64 if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else 32


def own_values(ragged: Ragged) -> Array:
    """The values, contiguous, writable and sharing no memory with the input."""
    values = ragged.values
    return values if ragged.fresh and values.flags.c_contiguous else values.copy()


def pad(
    ragged: Ragged,
    box: list[int],
    value: bytes | None,
    target: Target,
    max_bytes: int,
    left: bool = False,
) -> Array:
    """`box` has the width of each level, and `value` is one item of the values' dtype."""
    values = ragged.values
    shape = (len(ragged), *box, *values.shape[1:])
    if len(shape) > _MAX_AXES:
        raise CollateError(f"this NumPy allows only {_MAX_AXES} axes. Flatten the lists.")
    padding = math.prod(shape) - values.size
    if padding == 0:
        return own_values(ragged).reshape(shape)
    if padding * target.torch.itemsize > max_bytes:
        raise _too_much(ragged, shape, padding * target.torch.itemsize, max_bytes)
    if value is None:
        raise CollateError(
            f"rows differ in length, and {target.name} has no default pad value. "
            "Give one, as in Pad(value=0).",
            row=ragged.odd_row(box),
        )
    out = _aligned(shape, values.dtype, (padding + values.size) * values.itemsize)
    kernels.pad(np.ascontiguousarray(values), ragged.offsets, box, value, left, out)
    return out


def _aligned(shape: tuple[int, ...], dtype: np.dtype[Any], size: int) -> Array:
    """NumPy aligns to 16 bytes only, and a vector store across two cache lines is slower."""
    if size < _WORTH_ALIGNING:
        return np.empty(shape, dtype)
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)


def pad_marks(ragged: Ragged, box: list[int], marks: Array | None, left: bool) -> Array:
    """Lays out a bool (by default True) per item of the last level in `box`, with False around."""
    offsets = ragged.offsets[: len(box)]
    if marks is None:
        marks = np.ones(offsets[-1][-1], bool)
    out = np.empty((len(ragged), *box, *marks.shape[1:]), bool)
    kernels.pad(np.ascontiguousarray(marks), offsets, box, b"\0", left, out)
    return out


def _too_much(ragged: Ragged, shape: tuple[int, ...], size: int, max_bytes: int) -> CollateError:
    lengths = [np.diff(offsets) for offsets in ragged.offsets]
    # The axis to cut is the one whose longest list stands out most.
    skews = [each.max() / (each.mean() + 1) if len(each) else 0 for each in lengths]
    level = int(np.argmax(skews))
    longest = int(lengths[level].argmax()) if len(lengths[level]) else None
    axes = ", ".join(map(str, shape[:6])) + ", ..." * (len(shape) > 6)
    return CollateError(
        f"padding to shape ({axes}) would take {float(min(size, 10**99)):.3g} bytes, more than "
        f"max_padding_bytes ({max_bytes:,}). This row is the longest on axis {level + 1}, with "
        f"{lengths[level].max(initial=0):,} items. "
        "Cut it with Pad(max_length=...), or use Chain().",
        row=None if longest is None else ragged.row_of(longest, level),
    )
