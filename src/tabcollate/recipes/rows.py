"""The options of recipes whose rows are sequences: their rank, and where they are cut."""

from __future__ import annotations

import numbers
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypeAlias

from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import MAX_DEPTH
from tabcollate.ragged import Ragged
from tabcollate.read.column import Column
from tabcollate.read.reader import Reader
from tabcollate.recipes.values import TensorRecipe, check_choice

# An int for the first axis, or an entry per axis.
Sizes: TypeAlias = int | tuple[int | None, ...] | None
PerAxis: TypeAlias = tuple[int | None, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class SequenceRecipe(TensorRecipe):
    max_length: Sizes = None
    keep: Literal["first", "last"] = "first"
    ndim: int | None = None

    _limits: PerAxis = field(default=(), init=False, compare=False)
    _axes: int = field(default=1, init=False, compare=False)  # that the sizes speak of
    _expects_lists: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("keep", self.keep, ("first", "last"))
        if self.ndim is not None and not (_is_size(self.ndim, 1) and self.ndim <= MAX_DEPTH):
            raise CollateError(
                f"ndim must be from 1 to {MAX_DEPTH}, not {quote(self.ndim)}. For 0, use Scalar()."
            )
        self._set("_limits", self._per_axis("max_length", least=0))

    def _per_axis(self, name: str, least: int) -> PerAxis:
        given = getattr(self, name)
        if given is None:
            return ()
        if isinstance(given, list):
            self._set(name, given := tuple(given))
        sizes = given if isinstance(given, tuple) else (given,)
        if not sizes or not all(size is None or _is_size(size, least) for size in sizes):
            raise CollateError(
                f"{name} must be an integer from {least} up, or a tuple with one or None per axis, "
                f"not {quote(given)}."
            )
        if len(sizes) > (self.ndim or MAX_DEPTH):
            raise CollateError(
                f"{name} has {len(sizes)} entries, more than ndim. Give one per axis."
            )
        self._set("_axes", max(self._axes, len(sizes)))
        return tuple(None if size is None else int(size) for size in sizes)

    def _rows(self, column: Column, reader: Reader) -> Ragged:
        """The rows at their rank, with offsets for each axis that has a size, and cut."""
        ragged = self._at_rank(reader.column(column), column, reader).with_levels(self._axes)
        return ragged.cut(self._limits, last=self.keep == "last") if self._limits else ragged

    def _at_rank(self, ragged: Ragged, column: Column, reader: Reader) -> Ragged:
        rank = ragged.rank
        if self.ndim is not None and rank > self.ndim:
            raise CollateError(
                f"expected rows of {self.ndim} axes but found {rank}. "
                "Mend the row, or change ndim.",
                row=reader.first_deeper_row(column, self.ndim),
            )
        if self.ndim is None and max(rank, 1) < self._axes and not ragged.missing().all():
            raise CollateError(
                f"expected rows of at least {self._axes} dimensions but found {rank}. "
                "Use a recipe with one size per axis."
            )
        return ragged.with_rank(self.ndim or self._axes)


def _is_size(value: Any, least: int) -> bool:
    return (
        isinstance(value, numbers.Integral)
        and not isinstance(value, bool)
        and least <= int(value) < 2**62
    )
