"""The options of recipes whose rows are sequences: their rank, and where they are cut."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias

from tabcollate.errors import CollateError, check_choice, quote
from tabcollate.kernels.contract import MAX_DEPTH
from tabcollate.recipes.base import PerAxis
from tabcollate.recipes.values import TensorRecipe

# An int for the first axis, or an entry per axis.
Sizes: TypeAlias = int | tuple[int | None, ...] | None


@dataclass(frozen=True, kw_only=True, repr=False)
class RowsRecipe(TensorRecipe):
    """
    Args:
        max_length: Longer rows are cut. An int for the first axis, or an int or None per axis.
        keep: Whether a cut keeps the "first" or the "last" items, on every axis.
        ndim: The number of axes of one row. Give it where a whole batch may be empty or missing.
    """

    max_length: Sizes = None
    keep: Literal["first", "last"] = "first"
    ndim: int | None = None

    _expects_lists: ClassVar[bool] = True
    _least_sizes: ClassVar[dict[str, int]] = {"max_length": 0}  # of each option that is a size

    def __post_init__(self) -> None:
        check_choice("keep", self.keep, ("first", "last"))
        if self.ndim is not None and not (is_size(self.ndim, 1) and self.ndim <= MAX_DEPTH):
            raise CollateError(
                f"ndim must be from 1 to {MAX_DEPTH}, not {quote(self.ndim)}. For 0, use Scalar()."
            )
        for name, least in self._least_sizes.items():
            if isinstance(given := getattr(self, name), list):
                self._set(name, given := tuple(given))
            if len(sizes := per_axis(given, name, least)) > (self.ndim or MAX_DEPTH):
                raise CollateError(
                    f"{name} has {len(sizes)} entries, more than ndim. Give one per axis."
                )
        self._limits()
        super().__post_init__()

    def _limits(self) -> PerAxis:
        return per_axis(self.max_length)

    def _rows(self) -> dict[str, Any]:
        axes = max(1, *(len(per_axis(getattr(self, name))) for name in self._least_sizes))
        return {
            "axes": axes,
            "ndim": self.ndim,
            "limits": self._limits(),
            "keep_last": self.keep == "last",
        }


def per_axis(given: Sizes, name: str = "", least: int = 0) -> PerAxis:
    if given is None:
        return ()
    sizes = given if isinstance(given, tuple) else (given,)
    if not sizes or not all(size is None or is_size(size, least) for size in sizes):
        raise CollateError(
            f"{name} must be an integer from {least} up, or a tuple with one or None per axis, "
            f"not {quote(given)}."
        )
    return tuple(None if size is None else int(size) for size in sizes)


def is_size(value: object, least: int) -> bool:
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    return is_integer and least <= int(value) < 2**62  # type: ignore[call-overload]
