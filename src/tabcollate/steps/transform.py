"""How a `transform`, which is a list of steps, is checked and run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from tabcollate.core.ragged import Ragged, row_sizes, rows_of
from tabcollate.errors import CollateError, CollateRuntimeError, first_of, quote, refuse_rows
from tabcollate.kernels.contract import Array
from tabcollate.steps.base import STEPS, NativeStep

Step: TypeAlias = Callable[[Array], Any]


def is_native(step: object) -> TypeGuard[NativeStep]:
    """Any other step is a function, which is called back with the values that are present."""
    return STEPS.get(type(step).__name__) is type(step)


def needs_statistics(step: object) -> TypeGuard[NativeStep]:
    return isinstance(step, NativeStep) and step.needs_fit()


def spread_of(steps: Sequence[Step]) -> int:
    """How many values they make of each."""
    return steps[-1].spread if steps and is_native(steps[-1]) else 1


def categories_of(steps: Sequence[Step]) -> int | None:
    return steps[-1].categories() if steps and is_native(steps[-1]) else None


def width_of(steps: Sequence[Step]) -> int | None:
    """How many columns they have statistics for. None if they treat all alike."""
    widths = {step.width for step in steps if is_native(step)} - {None}
    if len(widths) > 1:
        raise CollateError("the steps' statistics differ in length. Give one of each per column.")
    return next(iter(widths), None)


def check_width(steps: Sequence[Step], columns: int) -> None:
    if (width := width_of(steps)) not in (None, columns):
        raise CollateRuntimeError(
            f"the transform has {width} statistics, but there are {columns} columns. "
            "Give one for each, or fit the collator again."
        )


def parts_of(steps: Sequence[Step], start: int, stop: int) -> tuple[Step, ...]:
    """The steps for some of the columns that they have statistics for."""
    return tuple(step.for_columns(start, stop) if is_native(step) else step for step in steps)


def as_steps(given: Any) -> tuple[Step, ...]:
    if given is None:
        return ()
    steps = tuple(given) if isinstance(given, list | tuple) else (given,)
    places = {"first": 0, "last": len(steps) - 1}
    for place, step in enumerate(steps):
        if not callable(step) or isinstance(step, type):
            remedy = "Give a step, such as Standardize(), or a function."
            if isinstance(step, type) and issubclass(step, NativeStep):
                remedy = f"Write {step.__name__}()."
            raise CollateError(f"transform can't be {quote(step)}. {remedy}")
        if is_native(step) and step.place and place != places[step.place]:
            raise CollateError(
                f"{type(step).__name__} must be the {step.place} step of a transform. "
                f"Leave out those {'after' if step.place == 'last' else 'before'} it."
            )
    return steps


def transform_rows(rows: Ragged, step: Step, by_row: bool) -> Ragged:
    """For float64 rows. Statistics run along their last axis, or else along each whole row."""
    values, flags = rows.values, rows.flags
    if not is_native(step):
        values, present = values.copy(), ~np.isnan(values)
        if present.any():
            values[present] = _called(step, values[present])
    elif step.width is None:
        values = step(values)
    elif values.size:
        check = _check_rows if by_row else _check_last_axis
        check(rows, type(step).__name__, step.width)
        values = step(values.reshape(-1, step.width)).reshape(values.shape)
    if flags is not None and flags.shape != values.shape:
        flags = flags[..., None].repeat(values.shape[-1], -1)
    return replace(rows, values=values, flags=flags, fresh=True)


def _check_rows(rows: Ragged, name: str, width: int) -> None:
    sizes = row_sizes(rows)
    if odd := np.flatnonzero((sizes != width) & (sizes > 0)).tolist():
        problem = "{} has statistics for a width of {}, but this row has {}. Fix the row."
        raise first_of(
            CollateRuntimeError(problem.format(name, width, sizes[i]), row=i) for i in odd
        )


def _check_last_axis(rows: Ragged, name: str, width: int) -> None:
    problem = (
        f"{name} has statistics for a last axis of {width} entries, in rows of two or more "
        "axes. Fix the row, or give it statistics for all entries alike."
    )
    if not rows.rank or (rows.values.ndim > 1 and rows.values.shape[-1] != width):
        raise CollateRuntimeError(problem)
    if rows.values.ndim == 1:
        lengths = np.diff(rows.offsets[-1])
        odd = np.flatnonzero((lengths != width) & (lengths > 0))
        refuse_rows(rows_of(rows.offsets[:-1], odd), problem, CollateRuntimeError)


def _called(function: Step, values: Array) -> Array:
    count, result = len(values), np.asarray(function(values))
    if result.shape != (count,) or result.dtype.kind not in "biuf":
        raise CollateError(
            f"the transform {quote(function)} gave {result.dtype} of shape {result.shape} for "
            f"{count} values. Return one real number for each."
        )
    return result
