"""What a recipe tells the engine, and the two recipes that make no tensor."""

from __future__ import annotations

import dataclasses
import math
from abc import ABC
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from torch import Tensor

from tabcollate.codecs.numbers import Codec
from tabcollate.core.dtypes import DType
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.errors import CollateError, check_choice, quote
from tabcollate.kernels.contract import Array, Instruction
from tabcollate.recipes.reading import Reading
from tabcollate.steps.transform import Step, as_steps
from tabcollate.wrapped import Wrapped

Absent: TypeAlias = Literal["raise", "skip", "missing"]


@dataclass(frozen=True, slots=True)
class Key:
    """An output's whole key, `name`, where a string would be appended to the recipe's key.

    Examples:
        >>> class Sized(extend.SequenceRecipe):
        ...     def layout(self, rows):
        ...         return {extend.Key("size"): torch.tensor(rows.lengths())}
        >>> LiteralEvalFloat32Collate(rest=Sized())({"x": ["[1, 2]", "[3]"]})
        {'size': tensor([2, 1])}
    """

    name: str


Flag: TypeAlias = str | Key
Outputs: TypeAlias = dict[Flag, Any]
MAIN = ""  # the flag of the output under the column's own key


class NativeLayout(NamedTuple):
    """A recipe's layout as the machine has it."""

    instruction: Instruction
    flags: tuple[Flag, ...]  # of its outputs, in their order
    dtype: DType  # of the first
    # What is left to do where the machine gives a note: from the outputs and that, the outputs.
    finish: Callable[[list[Tensor], tuple[int, ...], Options], list[Tensor]] | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Recipe(ABC):  # noqa: B024
    """The base of all recipes, for annotations and `isinstance`.

    To write one, see `tabcollate.extend`. The members here, but for calling it, are the engine's.

    Examples:
        >>> isinstance(Pad(), Recipe)
        True
    """

    reads: ClassVar[Literal["nothing", "cells", "shapes", "values"]] = "values"
    # What the main output does with the rows' values, if all it does is to move them.
    moves: ClassVar[Literal["padded", "chained", "jagged", "dense"] | None] = None
    # The flags of the outputs that hold a vocabulary's codes.
    code_outputs: ClassVar[tuple[Flag, ...]] = (MAIN,)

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
        caches = {
            k for k in vars(self) if isinstance(getattr(type(self), k, None), cached_property)
        }
        return {name: value for name, value in vars(self).items() if name not in caches}

    def sources(self) -> tuple[Hashable, ...]:
        """The columns that it makes one set of outputs from, if not from its key's own."""
        return ()

    def inputs(self, key: Hashable) -> tuple[Hashable, ...]:
        """All the columns that it reads under this key. Empty if that is just the key's."""
        return self.sources()

    def columns_of(self, key: Hashable) -> tuple[Hashable, ...]:
        """The same, with the key's own column in that case."""
        return self.inputs(key) or (key,)

    def if_absent(self) -> Absent:
        return "raise"

    def needs_fit(self, key: Hashable, options: Options) -> bool:
        return any(self.reading(options, name).needs_fit for name in self.columns_of(key))

    def reading(self, options: Options, source: Hashable = None) -> Reading:
        """Also refuses what makes no sense once the collator's dtype is known."""
        return Reading(Codec(options.dtype))

    def block(self, rows: Ragged) -> Array:
        """One source's part of the matrix, for a recipe that reads its sources side by side."""
        raise NotImplementedError

    def column_widths(self) -> Mapping[Hashable, int] | None:
        """If its sources lie along the last axis, how many of a step's columns each has."""
        return None

    def zips(self) -> bool:
        """Whether the rows of all its sources must be equally long."""
        return False

    def categories(self, source: Hashable = None) -> int | None:
        return None

    def leader(self) -> Hashable:
        """The key whose rows have the same lengths, or None."""
        return None

    def following(self, leader: Recipe) -> Recipe:
        """This recipe with the sizes of its leader's."""
        return self

    def aligned(self) -> tuple[Hashable, ...]:
        """Further columns for the layout, whose rows must be as long as those of its own."""
        return ()

    def companions_of(self, key: Hashable) -> tuple[Hashable, ...]:
        """Aligned columns that it reads only where a batch has them, and doesn't drop them."""
        return ()

    def beside(self, present: tuple[Hashable, ...]) -> Recipe:
        """This recipe for a batch that has these of its companions."""
        return self

    def option(self, name: str, source: Hashable = None) -> Any:
        """Its value for this source. None if the recipe has no such option."""
        return None

    def steps_of(self, source: Hashable = None) -> tuple[Step, ...]:
        """Those of this source's `transform`, or without one, those that all sources share."""
        return as_steps(self.option("transform", source))

    def lay_out(self, columns: list[Ragged], options: Options) -> Outputs:
        """The outputs, from the rows of each source."""
        raise NotImplementedError

    def native_layout(
        self, names: Sequence[Hashable], dtype: DType, options: Options
    ) -> NativeLayout | None:
        """`lay_out` for the machine, for sources of these names whose values are of `dtype`."""
        return None

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


def _as_code(value: object) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(str(value) if isinstance(value, np.dtype) else value)


@dataclass(frozen=True, kw_only=True, repr=False)
class Drop(Recipe):
    """Gives nothing. The column is not decoded.

    Args:
        absent: Whether a batch that lacks the column is an error: "raise", or else "skip".

    Examples:
        >>> LiteralEvalFloat32Collate(columns={"note": Drop()})({"note": ["a"], "x": [1]})
        {'x': tensor([[1.]])}
    """

    absent: Absent = "raise"

    reads = "nothing"

    def __post_init__(self) -> None:
        check_choice("absent", self.absent, get_args(Absent))

    def if_absent(self) -> Absent:
        return "raise" if self.absent == "raise" else "skip"


@dataclass(frozen=True, kw_only=True, repr=False)
class Keep(Recipe):
    """Gives the cells as a list. Ray moves no tensor to the device if the batch holds a list.

    Args:
        source: The column to read, if not the key's.
        absent: If the batch lacks the column: "raise", "skip" for no output, or "missing".

    Examples:
        >>> LiteralEvalFloat32Collate(rest=Keep())({"note": ["a"]})
        {'note': ['a']}
    """

    source: Hashable = None
    absent: Absent = "raise"

    reads = "cells"

    def __post_init__(self) -> None:
        check_choice("absent", self.absent, get_args(Absent))
        check_name(self.source, "source")

    def sources(self) -> tuple[Hashable, ...]:
        return () if self.source is None else (self.source,)

    def if_absent(self) -> Absent:
        return self.absent


DROP = Drop()


def is_recipe(value: object) -> bool:
    return isinstance(value, Recipe)


def as_recipe(value: object, column: Hashable = None) -> Recipe | None:
    if value is None or isinstance(value, Recipe):
        return value
    remedy = "Use one such as Pad() or Scalar(dtype=...)."
    if isinstance(value, type) and issubclass(value, Recipe):
        remedy = f"Write {value.__name__}()."
    raise CollateError(f"expected a recipe but found {quote(value)}. {remedy}", column=column)


def output_key(name: Hashable, flag: Flag) -> Hashable:
    """Extra outputs are sibling keys, since Ray would join a tuple into one tensor."""
    if isinstance(flag, Key):
        return flag.name
    return name if flag == MAIN else f"{name}_{flag}"


def flag_of(recipe: Recipe, option: str) -> Flag:
    """A flag that is given a string names its output."""
    return Key(given) if isinstance(given := getattr(recipe, option), str) else option


def flags_of(recipe: Recipe, *options: str) -> tuple[Flag, ...]:
    """The main output's, and those of these options that are on."""
    return MAIN, *(flag_of(recipe, option) for option in options if getattr(recipe, option))


def check_name(name: object, option: str) -> None:
    if not isinstance(name, Hashable):
        raise CollateError(f"{option} must be the name of one column, not {quote(name)}.")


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
