"""Measures a column that has been read."""

from __future__ import annotations

import math

import numpy as np

from tabcollate.kernels.contract import Array
from tabcollate.ragged import Ragged
from tabcollate.read import buffers
from tabcollate.read.column import ARROW, Column, Whole
from tabcollate.report.cells import cells_of, missing_among, take
from tabcollate.report.findings import Lengths


def missing_rows(column: Column, ragged: Ragged) -> Array:
    """`Ragged` has made missing rows empty lists, so this asks the column which they were."""
    if not ragged.rank:
        return ragged.missing()
    if not ragged.offsets or isinstance(column, Whole):
        return np.zeros(len(ragged), bool)
    if isinstance(column, ARROW) and type(column.type) in buffers.LIST_TYPES:
        return np.asarray(column.is_null().to_numpy(zero_copy_only=False))
    missing: Array = ragged.lengths() == 0
    empty = np.flatnonzero(missing)
    missing[empty] = missing_among(cells_of(take(column, empty)))
    return missing


def lengths_per_axis(ragged: Ragged, missing: Array) -> tuple[Lengths, ...]:
    axes = [np.diff(offsets) for offsets in ragged.with_levels(ragged.rank).offsets]
    return tuple(_summary(each if axis else each[~missing]) for axis, each in enumerate(axes))


def _summary(lengths: Array) -> Lengths:
    counts = np.unique(lengths, return_counts=True)
    if not len(lengths):
        return Lengths(0, 0.0, 0, 0, counts)
    p99 = int(np.percentile(lengths, 99, method="inverted_cdf"))
    return Lengths(int(lengths.min()), float(np.median(lengths)), p99, int(lengths.max()), counts)


def padded_shape(ragged: Ragged) -> list[int]:
    return [len(ragged), *ragged.box(), *ragged.values.shape[1:]]


def padding_share(ragged: Ragged) -> float:
    size = math.prod(padded_shape(ragged))
    return (size - int(ragged.values.size)) / size if size else 0.0
