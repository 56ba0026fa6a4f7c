"""The steps of `transform`, which change float64 values before they are cast."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import torch

from tabcollate import kernels
from tabcollate.core.ragged import Ragged, rows_of
from tabcollate.errors import CollateError, CollateRuntimeError, first_of, quote
from tabcollate.kernels.contract import Array, Instruction

Step: TypeAlias = Callable[[Array], Any]


@dataclass(frozen=True)
class Log1p:
    """Gives `log(1 + |x|)`, with the sign of `x`.

    Examples:
        >>> LiteralEvalFloat32Collate(rest=Scalar(transform=Log1p()))({"x": [0, -9]})
        {'x': tensor([ 0.0000, -2.3026])}
    """

    def __call__(self, values: Array) -> Array:
        return kernels.signed_log1p(values)

    def instruction(self) -> Instruction:
        return ("log1p",)


@dataclass(frozen=True)
class Standardize:
    """Gives `(x - mean) / std`. The collator's `fit` learns whichever is not given.

    Args:
        mean: A number, or one for each column of a `Stack` or each entry of the rows' last axis.
        std: Likewise. `fit` learns the population deviation. 0 counts as 1.

    Examples:
        >>> LiteralEvalFloat32Collate(rest=Scalar(transform=Standardize(2, 4)))({"x": [0, 6]})
        {'x': tensor([-0.5000,  1.0000])}
    """

    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None

    def __post_init__(self) -> None:
        for name in ("mean", "std"):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, _statistic(given, name))
        if len({len(each) for each in (self.mean, self.std) if isinstance(each, tuple)}) > 1:
            raise CollateError("mean and std differ in length. Give one of each per entry.")

    def __repr__(self) -> str:
        given = (f"{k}={v!r}" for k, v in self.__getstate__().items() if v is not None)
        return f"Standardize({', '.join(given)})"

    def __getstate__(self) -> dict[str, Any]:
        return {"mean": self.mean, "std": self.std}

    def __call__(self, values: Array) -> Array:
        if needs_statistics(self):
            raise CollateError("this Standardize has no statistics yet. Call the collator's fit().")
        mean, std = self._arrays
        with np.errstate(invalid="ignore"):  # a file may hold a signalling NaN
            return np.asarray((values - mean) / std)

    def instruction(self) -> Instruction | None:
        if needs_statistics(self) or () in (self.mean, self.std):
            return None
        mean, std = np.broadcast_arrays(*self._arrays)
        return "standardize", _width(self), mean.tobytes(), std.tobytes()

    @cached_property
    def _arrays(self) -> tuple[Array, Array]:
        std = np.array(self.std)
        return np.array(self.mean), np.where(std == 0, 1.0, std)


def needs_statistics(step: object) -> bool:
    return isinstance(step, Standardize) and (step.mean is None or step.std is None)


def _statistic(given: Any, name: str) -> float | tuple[float, ...]:
    array = np.array(None)
    with contextlib.suppress(ValueError, TypeError):
        array = np.array(given.tolist() if isinstance(given, torch.Tensor) else given)
    is_sound = array.dtype.kind in "iuf" and array.ndim < 2 and np.isfinite(array).all()
    if not is_sound or (name == "std" and (array < 0).any()):
        kind = "a finite number" + " from 0 up" * (name == "std")
        raise CollateError(f"{name} must be {kind}, or a list of them, not {quote(given)}.")
    return tuple(map(float, array)) if array.ndim else float(array)


def as_steps(given: Any) -> tuple[Step, ...]:
    steps = () if given is None else tuple(given) if isinstance(given, list | tuple) else (given,)
    for step in steps:
        if not callable(step) or isinstance(step, type):
            remedy = (
                f"Write {step.__name__}()."
                if step in (Log1p, Standardize)
                else "Give Standardize(), Log1p() or a function."
            )
            raise CollateError(f"transform can't be {quote(step)}. {remedy}")
    if sum(map(needs_statistics, steps)) > 1:
        raise CollateError("one pass can fit only one Standardize of a transform. Leave one out.")
    return steps


def is_by_value(step: Step) -> bool:
    """Whether each result surely depends on one value alone."""
    return type(step) in (Log1p, Standardize)


def step_instruction(step: Step) -> Instruction | None:
    """The step as the machine has it. None for a function, which is called back."""
    return (
        step.instruction() if isinstance(step, Log1p | Standardize) and is_by_value(step) else None
    )


def transform_rows(rows: Ragged, steps: Sequence[Step]) -> Array:
    """The new values of float64 rows."""
    width = max(map(_width, steps), default=0)
    if not width or not rows.values.size:
        return transform(rows.values, steps) if rows.values.size else rows.values.copy()
    problem = (
        f"Standardize has statistics for a last axis of {width} entries, in rows of two or more "
        "axes. Fix the row, or give one mean and one std."
    )
    if not rows.rank or (rows.values.ndim > 1 and rows.values.shape[-1] != width):
        raise CollateRuntimeError(problem)
    if rows.values.ndim == 1:
        lengths = np.diff(rows.offsets[-1])
        if odd := rows_of(rows.offsets[:-1], np.flatnonzero((lengths != width) & (lengths > 0))):
            raise first_of(CollateRuntimeError(problem, row=row) for row in odd)
    return transform(rows.values.reshape(-1, width), steps).reshape(rows.values.shape)


def transform(values: Array, steps: Sequence[Step]) -> Array:
    """Statistics run along the last axis. NaN stands for missing, and the input is not written."""
    given = values
    for step in steps:
        if is_by_value(step):
            if (width := _width(step)) and width != values.shape[-1]:
                raise CollateRuntimeError(
                    f"Standardize has {width} statistics, but there are {values.shape[-1]} "
                    "columns. Give one for each, or fit the collator again."
                )
            values = step(values)
        elif (present := ~np.isnan(values)).any():
            values = values.copy() if values is given else values
            values[present] = _called(step, values[present])
    return values.copy() if values is given else values


def _width(step: Step) -> int:
    statistics = (step.mean, step.std) if isinstance(step, Standardize) else ()
    return max((len(each) for each in statistics if isinstance(each, tuple)), default=0)


def _called(function: Step, values: Array) -> Array:
    count, result = len(values), np.asarray(function(values))
    if result.shape != (count,) or result.dtype.kind not in "biuf":
        raise CollateError(
            f"the transform {quote(function)} gave {result.dtype} of shape {result.shape} for "
            f"{count} values. Return one real number for each."
        )
    return result
