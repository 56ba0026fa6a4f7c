"""The steps that scale values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch

from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import Array, Instruction
from tabcollate.steps.base import NativeStep
from tabcollate.steps.summaries import Extremes, Moments, span

Statistic: TypeAlias = float | Sequence[float] | None


@dataclass(frozen=True, repr=False)
class Log1p(NativeStep):
    """Gives `log(1 + |x|)`, with the sign of `x`.

    Examples:
        >>> LiteralEvalFloat32Collate(rest=Scalar(transform=Log1p()))({"x": [0, -9]})
        {'x': tensor([ 0.0000, -2.3026])}
    """

    def define(self, values: Array) -> Array:
        return np.asarray(np.copysign(np.log1p(np.abs(values)), values))

    def instruction(self) -> Instruction:
        return ("log1p",)

    def inverse(self, values: torch.Tensor) -> torch.Tensor:
        sign = torch.ones_like(values).copysign(values.detach())  # `abs` has no gradient at 0
        return (values * sign).expm1() * sign


class _Scale(NativeStep):
    """Gives `(x - origin) / unit`."""

    def _origin_and_unit(self) -> tuple[Array, Array]:
        raise NotImplementedError

    def _arrays(self) -> tuple[Array, Array]:
        origin, unit = self._origin_and_unit()
        return origin, np.where(unit == 0, 1.0, unit)

    def define(self, values: Array) -> Array:
        origin, unit = self._arrays()
        return np.reshape((values - origin) / unit, values.shape)

    def instruction(self) -> Instruction:
        return "scale", self.width or 0, *(each.tobytes() for each in self._arrays())

    def inverse(self, values: torch.Tensor) -> torch.Tensor:
        origin, unit = (values.new_tensor(each.squeeze()) for each in self._arrays())
        return values * unit + origin


@dataclass(frozen=True, repr=False)
class Standardize(_Scale):
    """Gives `(x - mean) / std`. The collator's `fit` learns whichever is not given.

    Args:
        mean: A number, or one for each column of a `Stack` or each entry of the rows' last axis.
        std: Likewise. `fit` learns the population deviation. 0 counts as 1.

    Examples:
        >>> LiteralEvalFloat32Collate(rest=Scalar(transform=Standardize(2, 4)))({"x": [0, 6]})
        {'x': tensor([-0.5000,  1.0000])}
    """

    mean: Statistic = None
    std: Statistic = None

    statistics = "mean", "std"
    learns_from = Moments

    def __post_init__(self) -> None:
        self._check_statistics()
        if self.std is not None and min(self._each("std"), default=0) < 0:
            raise CollateError(f"std must be a finite number from 0 up, not {quote(self.std)}.")

    def _origin_and_unit(self) -> tuple[Array, Array]:
        return np.array(self._each("mean")), np.array(self._each("std"))

    def learn(self, column: Moments, rows: int) -> dict[str, Any]:
        return {"mean": column.mean(), "std": column.deviation()}


@dataclass(frozen=True, repr=False)
class MinMax(_Scale):
    """Gives `(x - min) / (max - min)`, not clipped. `fit` learns whichever is not given.

    Args:
        min: A number, or one for each column.
        max: Likewise. A range of 0 counts as 1.

    Examples:
        >>> LiteralEvalFloat32Collate(rest=Scalar(transform=MinMax(2, 6)))({"x": [3, 10]})
        {'x': tensor([0.2500, 2.0000])}
    """

    min: Statistic = None
    max: Statistic = None

    statistics = "min", "max"
    learns_from = Extremes

    def __post_init__(self) -> None:
        self._check_statistics()
        check_bounds(self.min, self.max)
        if not self.needs_fit():
            span(self._each("min"), self._each("max"))

    def _origin_and_unit(self) -> tuple[Array, Array]:
        return np.array(self._each("min")), np.subtract(self._each("max"), self._each("min"))

    def learn(self, column: Extremes, rows: int) -> dict[str, Any]:
        return {"min": column.least, "max": column.most}


def check_bounds(least: Statistic, most: Statistic) -> None:
    if least is not None and most is not None and np.greater(least, most).any():
        raise CollateError(f"min is {quote(least)}, above the max of {quote(most)}. Change one.")
