"""The kernels in NumPy. They define the native ones, and serve where there is no compiler."""

from __future__ import annotations

from typing import Any

import numpy as np

from tabcollate.kernels.contract import Array


def rebase(source: Any, width: int, first: int, limit: int, out: Array) -> tuple[int, int]:
    """Copies Arrow's offsets from `first` on, less the first of them.

    Gives the first row that is out of order or past `limit` (or -1), and that first offset.
    """
    if source is None or len(source) < (first + len(out)) * width:
        return 0, 0
    out[:] = np.frombuffer(source, np.int32 if width == 4 else np.int64, len(out), first * width)
    start = int(out[0])
    if (
        start < 0
        or out[-1] > limit
        or (len(out) > 2 and (out[1:] < out[:-1]).any())
        or out[-1] < start
    ):
        wrong = (out > limit) | (out < np.concatenate([[0], out[:-1]]))
        return max(int(wrong.argmax()) - 1, 0), 0
    if start:
        out -= start
    return -1, start


def extent(offsets: Array) -> int:
    """The length of the longest list."""
    if len(offsets) <= 2:
        return int(offsets[-1] - offsets[0])
    return int((offsets[1:] - offsets[:-1]).max())


def gather(values: Array, item_bytes: int, starts: Array, offsets: Array, out: Array) -> None:
    """Copies stretches that begin at `starts` to the places in `out` that `offsets` give."""
    shifts = np.repeat(starts - offsets[:-1], offsets[1:] - offsets[:-1])
    np.take(values, np.arange(len(out)) + shifts, axis=0, out=out)


def pad(
    values: Array,
    offsets: tuple[Array, ...],
    widths: list[int],
    value: bytes,
    left: bool,
    out: Array,
) -> None:
    """Writes each list to the start of its place in `out`, or to the end, and `value` around."""
    out[...] = np.frombuffer(value, out.dtype)[0]
    inside = np.ones(len(out), bool)
    for level, width in zip(offsets, widths, strict=True):
        lengths = np.zeros(inside.shape, np.min_scalar_type(width))
        lengths[inside] = level[1:] - level[:-1]
        places = np.arange(width, dtype=lengths.dtype)
        inside = (places[::-1] if left else places) < lengths[..., None]
    out[inside] = values


def arrays_to_float32(arrays: list[Array], sources: bytes, out: Array, stacked: bool) -> list[int]:
    """Casts columns into `out`: one after another, or side by side if `stacked`.

    Gives the places of those that hold an integer beyond 2**24 or a double beyond float32.
    What `out` holds for them means nothing.
    """
    columns = out.reshape(-1, len(arrays)).T if stacked else out.reshape(len(arrays), -1)
    if not out.size:
        return []
    with np.errstate(all="ignore"):
        for column, values in zip(columns, arrays, strict=True):
            column[...] = values.ravel()
    large = np.flatnonzero((np.abs(columns) >= 2**24).any(axis=1))
    return [int(i) for i in large if _is_doubtful(arrays[i], columns[i])]


def _is_doubtful(values: Array, cast: Array) -> bool:
    if values.dtype.kind == "f":
        return values.itemsize == 8 and bool(np.isinf(cast).any())
    return int(values.min()) < -(2**24) or int(values.max()) >= 2**24


def table_to_float32(
    table: Any, indices: tuple[int, ...], sources: bytes, out: Array, stacked: bool
) -> list[int]:
    """The same for columns of an Arrow table. Null becomes NaN."""
    arrays, nulls = [], {}
    columns = table.select(indices).columns
    for place, column in enumerate(columns):
        if column.null_count:
            nulls[place] = column.is_null().to_numpy()
        arrays.append((column.fill_null(0) if place in nulls else column).to_numpy())
    doubtful = arrays_to_float32(arrays, sources, out, stacked)
    for place, null in nulls.items():
        (out[:, place] if stacked else out[place])[null] = np.nan
    return doubtful
