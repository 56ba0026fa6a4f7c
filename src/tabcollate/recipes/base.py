"""What a recipe tells the engine, and the two recipes that make no tensor."""

from __future__ import annotations

import dataclasses
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from tabcollate.codecs.numbers import Codec
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import Array
from tabcollate.wrapped import Wrapped

PerAxis: TypeAlias = tuple[int | None, ...]
# By flag, an output for each of the columns that were laid out together.
Outputs: TypeAlias = dict[str, list[Any]]
MAIN = ""  # the flag of the output under the column's own key

# What release 0.1 derived from the options, and pickled.
_RELEASED_CACHES = ("_target", "_codes", "_limits", "_axes", "_exact", "_multiples")


@dataclass(frozen=True, slots=True)
class Reading:
    """What the engine does to a column before the recipe lays it out."""

    codec: Codec
    fill: Array | None = None
    axes: int = 0  # rows have at least so many, each with offsets
    ndim: int | None = None  # rows have exactly so many
    limits: PerAxis = ()
    keep_last: bool = False
    side_by_side: bool = False  # sources of scalars may come as one matrix, and structs as fields
    shapes_only: bool = False


@dataclass(frozen=True, kw_only=True, repr=False)
class Recipe(ABC):
    """The base of all recipes, for annotations and `isinstance`.

    To write one, see `tabcollate.extend`. The members here, but for calling it, are the engine's.
    """

    reads: ClassVar[Literal["nothing", "cells", "shapes", "values"]] = "values"
    # What the main output does with the rows' values, if all it does is to move them.
    moves: ClassVar[Literal["padded", "chained", "jagged", "dense"] | None] = None

    def __call__(self, obj: Any) -> Wrapped:
        """Marks a whole column, or a field of one sample, to be collated by this recipe."""
        return Wrapped(self, obj)

    def __repr__(self) -> str:
        """Code that makes the recipe, without the options that have their default."""
        fields = [field for field in dataclasses.fields(self) if field.init]
        shown = [
            f"{field.name}={_as_code(value)}"
            for field in sorted(fields, key=lambda field: field.kw_only is True)
            if repr(value := getattr(self, field.name)) != repr(field.default)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __getstate__(self) -> dict[str, Any]:
        cls = type(self)
        return {
            k: v
            for k, v in vars(self).items()
            if not isinstance(getattr(cls, k, None), cached_property)
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({k: v for k, v in state.items() if k not in _RELEASED_CACHES})

    def sources(self) -> tuple[Hashable, ...]:
        """The columns that it makes one set of outputs from, if not from its key's own."""
        return ()

    def reading(self, options: Options) -> Reading:
        """Also refuses what makes no sense once the collator's dtype is known."""
        return Reading(Codec(options.dtype))

    @abstractmethod
    def lay_out(self, columns: list[Ragged], count: int, options: Options) -> Outputs:
        """`columns` has an entry per source, which holds `count` columns one after another."""

    @cached_property
    def likeness(self) -> Hashable:
        """Equal for recipes whose columns may be collated together. `==` takes 0.0 for -0.0."""
        return type(self), *(
            (name, self._likeness_of(v)) for name, v in self.__getstate__().items()
        )

    def _likeness_of(self, value: object) -> Hashable:
        is_short = type(value) is tuple and len(value) <= 8
        return repr(value) if is_short or type(value) in (int, float, str) else id(value)

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


def _as_code(value: object) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(str(value) if isinstance(value, np.dtype) else value)


@dataclass(frozen=True, kw_only=True, repr=False)
class Drop(Recipe):
    """Gives nothing. The column is not decoded."""

    reads = "nothing"

    def lay_out(self, columns: list[Ragged], count: int, options: Options) -> Outputs:
        return {}


@dataclass(frozen=True, kw_only=True, repr=False)
class Keep(Recipe):
    """Gives the cells as a list. Ray moves no tensor to the device if the batch holds a list."""

    reads = "cells"

    def lay_out(self, columns: list[Ragged], count: int, options: Options) -> Outputs:
        return {MAIN: [columns[0].values.tolist()]}


DROP = Drop()


def as_recipe(value: object, column: Hashable = None) -> Recipe | None:
    if value is None or isinstance(value, Recipe):
        return value
    remedy = "Use one such as Pad() or Scalar(dtype=...)."
    if isinstance(value, type) and issubclass(value, Recipe):
        remedy = f"Write {value.__name__}()."
    raise CollateError(f"expected a recipe but found {quote(value)}. {remedy}", column=column)


def output_key(name: Hashable, flag: str) -> Hashable:
    """Extra outputs are sibling keys, since Ray would join a tuple into one tensor."""
    return f"{name}_{flag}" if flag else name


def key_clash(name: Hashable, key: Hashable) -> CollateError:
    return CollateError(
        f"two outputs would have the key {key!r}. Rename a column, or Drop() one.", column=name
    )


def as_names(given: object, user: str) -> tuple[Hashable, ...]:
    """Distinct column names, in order."""
    is_ordered = not isinstance(given, str | bytes | set | frozenset)
    names = tuple(given) if is_ordered and isinstance(given, Iterable) else ()
    if not names or not all(isinstance(name, Hashable) for name in names):
        raise CollateError(f"{user} needs a list of column names, not {quote(given)}.")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise CollateError(f"the column {name!r} is repeated in {user}. List it once.")
    return names
