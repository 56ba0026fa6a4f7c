"""The options of recipes whose rows are sequences: their rank, and where they are cut."""

from __future__ import annotations

import numbers
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, ClassVar, Literal, TypeAlias, TypeGuard

from tabcollate.errors import CollateError, check_choice, quote
from tabcollate.kernels.contract import MAX_DEPTH
from tabcollate.recipes.base import Recipe, check_name
from tabcollate.recipes.reading import PerAxis, Reading
from tabcollate.recipes.values import TensorRecipe

# An int for the first axis, or an entry per axis.
Sizes: TypeAlias = int | tuple[int | None, ...] | None
_SIZES = ("max_length", "length", "multiple")


@dataclass(frozen=True, kw_only=True, repr=False)
class RowsRecipe(TensorRecipe):
    """
    Args:
        take: A slice of each row, which is taken before the cut.
        like: Another key, whose sizes, `keep` and `side` this one shares. A row whose length
            differs from that key's, after `take`, is an error.
        max_length: Longer rows are cut. An int for the first axis, or an int or None per axis.
        keep: Whether a cut keeps the "first" or the "last" items, on every axis.
        ndim: The number of axes of one row. Give it where a whole batch may be empty or missing.
    """

    take: slice | None = field(default=None, hash=False)
    like: Hashable = None
    max_length: Sizes = None
    keep: Literal["first", "last"] = "first"
    ndim: int | None = None

    _least_sizes: ClassVar[dict[str, int]] = {"max_length": 0}  # of each option that is a size

    def __post_init__(self) -> None:
        check_choice("keep", self.keep, ("first", "last"))
        check_name(self.like, "like")
        if self.take is not None:
            self._set("take", checked_slice(self.take))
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
        if self.like is not None and any(self._first_size(name) is not None for name in _SIZES):
            raise CollateError(
                f"like= gives the sizes of the first axis. Put them on {self.like!r}."
            )
        super().__post_init__()

    def _first_size(self, name: str) -> int | None:
        return next(iter(per_axis(getattr(self, name, None))), None)

    def leader(self) -> Hashable:
        return self.like

    def following(self, leader: Recipe) -> Recipe:
        if not isinstance(leader, RowsRecipe):
            return self
        shared: dict[str, Any] = {"like": None}
        for name, default in [("keep", "first"), ("side", "right")]:
            if hasattr(self, name) and hasattr(leader, name):
                shared[name] = getattr(leader, name)
                if getattr(self, name) not in (default, shared[name]):
                    raise CollateError(f"like= gives {name} too. Put it on {self.like!r}.")
        for name in filter(lambda name: hasattr(self, name), _SIZES):
            is_only_cut = name == "max_length" and not hasattr(self, "length")
            theirs = leader._limits() if is_only_cut else per_axis(getattr(leader, name, None))
            pairs = zip_longest(per_axis(getattr(self, name)), theirs[: self.ndim])
            sizes = [other if own is None else own for own, other in pairs]
            while sizes and sizes[-1] is None:
                sizes.pop()
            shared[name] = tuple(sizes) or None
        follower = replace(self, **shared)
        follower._set("like", self.like)
        return follower

    def _limits(self) -> PerAxis:
        return per_axis(self.max_length)

    def _axes(self) -> int:
        """Those that it gives sizes for, and at least one."""
        return max(1, *(len(per_axis(getattr(self, name))) for name in self._least_sizes))

    def _with_rows(self, reading: Reading) -> Reading:
        return replace(
            reading,
            axes=self._axes(),
            ndim=self.ndim,
            take=self.take,
            limits=self._limits(),
            keep_last=self.keep == "last",
        )


def checked_slice(given: object) -> slice:
    if isinstance(given, slice) and given.step != 0:
        bounds = given.start, given.stop, given.step
        if all(each is None or is_index(each) for each in bounds):
            return slice(*(None if each is None else int(each) for each in bounds))
    raise CollateError(
        f"take must be a slice of integers, not {quote(given)}. For one item, use Scalar."
    )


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
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        return False
    return least <= int(value) < 2**62


def is_index(value: object) -> TypeGuard[int]:
    return is_size(value, -(2**62))
