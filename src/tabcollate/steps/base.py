"""What a built-in step of `transform` is. A subclass needs no entry anywhere else."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import torch

from tabcollate import kernels
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import Array, Instruction
from tabcollate.steps.summaries import Summary

if TYPE_CHECKING:
    from typing_extensions import Self

STEPS: dict[str, type[NativeStep]] = {}  # by the name that they are saved under


@dataclass(frozen=True, repr=False)
class NativeStep(ABC):
    """Changes each float64 value by itself. NaN is missing, and stays so.

    Its fields are its saved form. Columns run along the last axis of the values. A step that can be
    undone also has `inverse`, from a tensor to a tensor.
    """

    # The width of each source that `fit` learnt its columns from, in their order.
    sources: Mapping[Hashable, int] | None = field(
        default=None, kw_only=True, compare=False, repr=False
    )

    statistics: ClassVar[tuple[str, ...]] = ()  # the options that may differ by column
    has_tables: ClassVar[bool] = False  # a column's statistic is a list, and not one number
    # What `fit` must find out about a column, if a statistic is None.
    learns_from: ClassVar[type[Summary] | None] = None
    place: ClassVar[Literal["first", "last", None]] = None
    spread: ClassVar[int] = 1  # the size of a new last axis, if above 1
    gives_fractions: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        # A subclass of a user's is called as a function.
        if cls.__module__.startswith("tabcollate.") and not cls.__name__.startswith("_"):
            STEPS[cls.__name__] = cls

    def __repr__(self) -> str:
        options = ((each, getattr(self, each.name)) for each in fields(self) if each.repr)
        given = (f"{each.name}={value!r}" for each, value in options if value != each.default)
        return f"{type(self).__name__}({', '.join(given)})"

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __call__(self, values: Array) -> Array:
        name, values = type(self).__name__, np.asarray(values, np.float64)
        if self.needs_fit():
            raise CollateError(f"this {name} has no statistics yet. Call the collator's fit().")
        if self.width is not None and values.shape[-1:] != (self.width,):
            raise CollateError(
                f"{name} has statistics for {self.width} columns, but the values have the shape "
                f"{values.shape}. Give it as many."
            )
        # The kernel serves Python too, so that a row has the same bytes whichever runs it.
        out = np.empty((*values.shape, self.spread) if self.spread > 1 else values.shape)
        if not values.size or kernels.apply_step(self.instruction(), values, out):
            return out
        with np.errstate(all="ignore"):
            return np.asarray(self.define(values))

    @abstractmethod
    def define(self, values: Array) -> Array:
        """What it gives, in NumPy."""

    @abstractmethod
    def instruction(self) -> Instruction:
        """For `make_step` in kernels/cpp/steps.h."""

    def categories(self) -> int | None:
        """The size of an embedding table, if it gives codes."""
        return None

    def needs_fit(self) -> bool:
        return any(getattr(self, name) is None for name in self.statistics)

    def learn(self, column: Any, rows: int) -> dict[str, Any] | None:
        """Its options for one column, from `learns_from`. None if that needs a closer look."""
        raise NotImplementedError

    def fitted(self, columns: Sequence[Summary], rows: int, by_column: bool) -> Self | None:
        """With the statistics that were not given. None if they take another pass."""
        parts = (self.for_columns(place, place + 1) for place in range(len(columns)))
        found = [part.learn(column, rows) for part, column in zip(parts, columns, strict=True)]
        learnt = [options for options in found if options is not None]
        if len(learnt) < len(found):
            return None
        changes = dict(learnt[0])
        for name in self.statistics:
            if getattr(self, name) is not None:
                del changes[name]
            elif by_column:
                changes[name] = [options[name] for options in learnt]
        return replace(self, **changes)

    @cached_property
    def _by_column(self) -> dict[str, tuple[Any, ...]]:
        return {
            name: value
            for name in self.statistics
            if isinstance(value := getattr(self, name), tuple)
            and (not self.has_tables or isinstance(value[0], tuple))
        }

    @property
    def width(self) -> int | None:
        """How many columns it has statistics for. None if it treats all alike."""
        return next(map(len, self._by_column.values()), None)

    def for_columns(self, start: int, stop: int) -> Self:
        """For some of its columns."""
        if self.width is None or start == stop:
            return self
        which = start if stop == start + 1 else slice(start, stop)
        own = {name: value[which] for name, value in self._by_column.items()}
        return replace(self, **own, sources=None)

    def for_sources(self, names: Sequence[Hashable]) -> Self:
        """With its columns in the order of these sources, where it knows them by name."""
        known = self.sources or {}
        if self.width is None or list(known) == list(names):
            return self
        if unknown := [name for name in names if name not in known]:
            pairs = zip(names, known, strict=False)
            if all(name == own or name not in known for name, own in pairs):
                return self  # some were renamed, and the others have kept their places
            raise CollateError(
                f"{type(self).__name__} has no statistics for {quote(unknown[0])}, but for "
                f"{quote(list(known))}. Give the recipe a new step, and fit again."
            )
        if sum(known.values()) != self.width or min(known.values()) < 0:
            raise CollateError("a step's sources must be as wide as its statistics. Fit again.")
        starts = dict(zip(known, accumulate(known.values(), initial=0), strict=False))
        places = [starts[name] + place for name in names for place in range(known[name])]
        own = {name: [value[i] for i in places] for name, value in self._by_column.items()}
        return replace(self, **own, sources={name: known[name] for name in names})

    def is_part_of(self, other: object) -> bool:
        if type(other) is not type(self) or not self.sources or not other.sources:
            return False
        names = list(self.sources)
        return other.sources.keys() >= set(names) and other.for_sources(names) == self

    def _each(self, name: str) -> tuple[Any, ...]:
        """A statistic of each column, or the one of all."""
        return self._by_column.get(name, (getattr(self, name),) * (self.width or 1))

    def _check_statistics(self, allows_infinity: bool = False) -> None:
        """Checks them, and makes them floats and tuples."""
        for name in self.statistics:
            if (given := getattr(self, name)) is None:
                continue
            if (numbers := as_numbers(given, self.has_tables, allows_infinity)) is None:
                kind = "a list of finite numbers" if self.has_tables else "a finite number"
                raise CollateError(
                    f"{name} must be {kind}, or one for each column, not {quote(given)}."
                )
            object.__setattr__(self, name, numbers)
        if len(set(map(len, self._by_column.values()))) > 1:
            names = " and ".join(self.statistics)
            raise CollateError(f"{names} differ in length. Give one of each per column.")


def as_numbers(given: Any, is_table: bool = False, allows_infinity: bool = False) -> Any:
    """A number or a table, or a list of them, as floats and tuples. None if it is no such."""
    given = given.tolist() if isinstance(given, torch.Tensor | np.ndarray) else given
    if is_table and isinstance(given, Sequence) and given and np.iterable(given[0]):
        tables = tuple(map(as_numbers, given))
        return tables if all(table and type(table) is tuple for table in tables) else None
    array = np.array(None)
    with contextlib.suppress(ValueError, TypeError):
        array = np.array(given)
    is_flat = array.ndim == 1 and array.size > 0 if is_table else array.ndim <= 1
    if array.dtype.kind not in "iuf" or not is_flat:
        return None
    if np.isnan(array).any() or (np.isinf(array).any() and not allows_infinity):
        return None
    return tuple(array.astype(float).tolist()) if array.ndim else float(array)
