"""Loops over arrays: checks, measures and follows offsets, pads, and adds."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np

from tabcollate.kernels.contract import Array, Instruction


def rebase(source: Any, width: int, first: int, limit: int, out: Array) -> tuple[int, int]:
    """Copies Arrow's offsets from `first` on, less the first of them.

    Gives the first row that is out of order or past `limit` (or -1), and that first offset.
    """
    if source is None or len(source) < (first + len(out)) * width:
        return 0, 0
    out[:] = np.frombuffer(source, np.int32 if width == 4 else np.int64, len(out), first * width)
    start = int(out[0])
    if start < 0 or out[-1] > limit or (out[1:] < out[:-1]).any():
        wrong = (out > limit) | (out < np.concatenate([[0], out[:-1]]))
        return max(int(wrong.argmax()) - 1, 0), 0
    if start:
        out -= start
    return -1, start


def longest_lists(offsets: tuple[Array, ...]) -> list[int]:
    """The length of the longest on each level."""
    return [int((level[1:] - level[:-1]).max(initial=0)) for level in offsets]


def gather(values: Array, item_bytes: int, starts: Array, offsets: Array, out: Array) -> None:
    """Copies stretches that begin at `starts` to the places in `out` that `offsets` give."""
    shifts = np.repeat(starts - offsets[:-1], offsets[1:] - offsets[:-1])
    np.take(values, np.arange(len(out)) + shifts, axis=0, out=out)


def pad(
    values: Array | None, offsets: tuple[Array, ...], value: bytes, left: bool, out: Array
) -> None:
    """Writes each list to the start of its place, or to the end, and `value` around.

    Without `values`, every value is True.
    """
    out[...] = np.frombuffer(value, out.dtype)[0]
    inside = np.ones(len(out), bool)
    for level, width in zip(offsets, out.shape[1:], strict=False):
        lengths = np.zeros(inside.shape, np.min_scalar_type(width))
        lengths[inside] = level[1:] - level[:-1]
        places = np.arange(width, dtype=lengths.dtype)
        inside = (places[::-1] if left else places) < lengths[..., None]
    out[inside] = True if values is None else values[level[0] : level[-1]]


def apply_step(instruction: Instruction, values: Array, out: Array) -> bool:
    """Whether it wrote what the step gives into `out`. Here that is left to the step's `define`."""
    return False


def exact_sums(values: Array) -> tuple[Fraction, Fraction]:
    """Of finite float64 values, and of their squares."""
    significands, exponents = np.frexp(values)
    whole = (significands * 2.0**53).astype(np.int64).tolist()
    least = int(exponents.min(initial=0))
    integers = list(map(int.__lshift__, whole, (exponents - least).tolist()))
    unit = Fraction(2) ** (least - 53)
    return sum(integers) * unit, sum(each * each for each in integers) * unit**2


def magnitude_range(values: Array) -> tuple[int, int]:
    """The bits of the least and of the greatest magnitude among float64s that are finite and not 0.

    Without any, they are those of infinity and of 0.
    """
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    least, most = np.array([sizes.min(initial=np.inf), sizes.max(initial=0)]).view(np.int64)
    return int(least), int(most)


def count_magnitudes(values: Array, shift: int, first: int, counts: Array) -> None:
    """Adds the finite float64s to `counts`, which has 0 in its middle and as many bins each side.

    A value's bin is the bits of its magnitude `>> shift`, less `first`, or else the nearest.
    """
    finite, bins = values[np.isfinite(values)], (len(counts) - 1) // 2
    places = np.clip((np.abs(finite).view(np.int64) >> shift) - first, 0, bins - 1) + 1
    counts += np.bincount(bins + places * np.sign(finite).astype(np.int64), minlength=len(counts))
