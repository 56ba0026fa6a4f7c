"""Chooses the steps that bring numbers and times to a scale that a model can take.

`Bucketize` is not among them. Its codes need an embedding table, which is a choice of model, and
`Quantile` evens out the same distributions while the column stays in the matrix.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from tabcollate.codecs.time_objects import SECONDS
from tabcollate.kernels.contract import Array
from tabcollate.recipes import Recipe, Scalar
from tabcollate.report.kinds import FEW_ROWS, Inferred, Kind
from tabcollate.report.measure import read
from tabcollate.steps.calendar import Cyclic, Part, TimePart
from tabcollate.steps.quantiles import Clip, Quantile
from tabcollate.steps.scaling import Log1p, Standardize
from tabcollate.steps.transform import Step, as_steps

Steps: TypeAlias = Step | tuple[Step, ...]

_SKEWED = 2
LEAST_DISTINCT = 100  # values, to tell outliers and learn quantiles from
_FAR = 10  # times the width of the middle
_CLIPPED = (0.01, 0.99)
_DAY = 86400
# How many values each part takes, and the seconds in which it goes through them.
_CYCLES: dict[Part, tuple[int, int]] = {
    "hour": (24, _DAY),
    "weekday": (7, 7 * _DAY),
    "month": (12, 365 * _DAY),
}


def shared_transform(columns: list[Inferred]) -> Steps:
    """One transform serves the whole matrix, so it takes logarithms if a third of it needs them."""
    widths = [math.prod(column.values.padded_shape[1:]) for column in columns]
    are_skewed = [_has_long_tail(column.values.finite) for column in columns]
    needs_logs = np.average(are_skewed, weights=widths) >= 1 / 3
    return (Log1p(), Standardize()) if needs_logs else Standardize()


def own_transform(column: Inferred, usual: Steps) -> Steps:
    """Other steps, if the usual ones would leave values far out and the rest all but equal."""
    numbers = column.values.finite
    if column.kind is not Kind.NUMBERS or len(column.values.counts) < LEAST_DISTINCT:
        return usual
    steps = as_steps(usual)
    numbers = Log1p()(numbers) if Log1p() in steps else numbers
    if numbers.size == column.values.present.size and not _has_outliers(numbers):
        return usual
    clipped = numbers.clip(*np.quantile(numbers, _CLIPPED))
    if not clipped.std() or _has_outliers(clipped):
        return Quantile(output="normal")
    return Clip(quantiles=_CLIPPED), *steps


def calendar_keys(column: Inferred) -> Iterator[tuple[str, Recipe]]:
    """The places of times in each cycle that they go through at least twice."""
    values = column.values
    if column.kind is not Kind.TIMES or len(values.counts) < FEW_ROWS:
        return
    spanned = np.ptp(values.present) * float(SECONDS[values.options["time_unit"]])
    for part, (period, seconds) in _CYCLES.items():
        if spanned < 2 * seconds:
            continue
        parts = read(values.cells, {**values.options, "transform": TimePart(part)})
        # Durations have no calendar, and dates no hours.
        if not parts.bad_rows and len(np.unique(TimePart(part)(parts.present))) > 1:
            steps = TimePart(part), Cyclic(period)
            options = {**values.options, "source": column.name, "transform": steps, "fill": 0}
            yield f"{column.name}_{part}", Scalar(**options)


def _has_outliers(numbers: Array) -> bool:
    """Some lie far beyond the middle 90%."""
    low, high = np.quantile(numbers, (0.05, 0.95))
    return bool(max(numbers.max() - high, low - numbers.min()) > _FAR * (high - low))


def _has_long_tail(numbers: Array) -> bool:
    """One that logarithms shorten, as counts have but not timestamps."""
    skew = _skew(numbers)
    return skew > _SKEWED and _skew(Log1p()(numbers)) < 0.75 * skew


def _skew(numbers: Array) -> float:
    if not numbers.size or not (deviation := numbers.std()):
        return 0
    return float((((numbers - numbers.mean()) / deviation) ** 3).mean())
