"""Measures a column that has been read."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from tabcollate.core.ragged import Ragged, missing_rows, padded_widths
from tabcollate.core.reshape import with_levels
from tabcollate.kernels.contract import Array
from tabcollate.report.findings import ColumnReport, Lengths


def measured(report: ColumnReport, ragged: Ragged) -> ColumnReport:
    missing = missing_rows(ragged)
    return replace(
        report,
        rank=ragged.rank,
        lengths=_lengths_per_axis(ragged, missing),
        missing=float(missing.mean()) if len(missing) else 0.0,
        padding=padding_share(ragged),
    )


def _lengths_per_axis(ragged: Ragged, missing: Array) -> tuple[Lengths, ...]:
    axes = [np.diff(offsets) for offsets in with_levels(ragged, ragged.rank).offsets]
    return tuple(_summary(each if axis else each[~missing]) for axis, each in enumerate(axes))


def _summary(lengths: Array) -> Lengths:
    counts = np.unique(lengths, return_counts=True)
    if not len(lengths):
        return Lengths(0, 0.0, 0, 0, counts)
    p99 = int(np.percentile(lengths, 99, method="inverted_cdf"))
    return Lengths(int(lengths.min()), float(np.median(lengths)), p99, int(lengths.max()), counts)


def padded_shape(ragged: Ragged) -> list[int]:
    return [len(ragged), *padded_widths(ragged)[0], *ragged.values.shape[1:]]


def padding_share(ragged: Ragged) -> float:
    size = math.prod(padded_shape(ragged))
    return (size - int(ragged.values.size)) / size if size else 0.0
