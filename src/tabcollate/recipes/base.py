"""What all recipes share, and the two that make no tensor."""

from __future__ import annotations

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from tabcollate.errors import CollateError, quote
from tabcollate.options import Options
from tabcollate.read.column import Column
from tabcollate.read.export import to_list
from tabcollate.wrapped import Wrapped

# By flag. The main output is under MAIN.
Outputs: TypeAlias = dict[str, Any]
MAIN = ""


@dataclass(frozen=True, kw_only=True, repr=False)
class Recipe(ABC):
    """The base of all recipes, for annotations and `isinstance`."""

    def __call__(self, obj: Any) -> Wrapped:
        """Marks a whole column, or a field of one sample, to be collated by this recipe."""
        return Wrapped(self, obj)

    def __repr__(self) -> str:
        """Code that makes the recipe, without the options that have their default."""
        fields = [field for field in dataclasses.fields(self) if field.init]
        shown = [
            f"{field.name}={_source(value)}"
            for field in sorted(fields, key=lambda field: field.kw_only is True)
            if repr(value := getattr(self, field.name)) != repr(field.default)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    @abstractmethod
    def _apply(self, name: Any, column: Column, options: Options) -> Outputs:
        """Collates one column. Tensors are on the CPU."""

    def _check(self, options: Options) -> None:  # noqa: B027
        """Refuses what makes no sense once the collator's dtype is known."""

    def _flags(self) -> list[str]:
        """The extra outputs that are asked for."""
        names = ("mask", "offsets", "lengths", "valid", "batch_index", "positions")
        return [name for name in names if getattr(self, name, False)]

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)


def _source(value: Any) -> str:
    if isinstance(value, float) and value - value != 0:
        return f"float('{value}')"
    return (
        repr(str(value))
        if hasattr(value, "newbyteorder") and not hasattr(value, "item")
        else repr(value)
    )


@dataclass(frozen=True, kw_only=True, repr=False)
class Keep(Recipe):
    """The values as a list. Ray moves no tensor to the device if the batch also holds a list."""

    def _apply(self, name: Any, column: Column, options: Options) -> Outputs:
        return {MAIN: to_list(column)}


@dataclass(frozen=True, kw_only=True, repr=False)
class Drop(Recipe):
    """Nothing. The column is never read."""

    def _apply(self, name: Any, column: Column, options: Options) -> Outputs:
        return {}


def as_recipe(value: Any, column: Any = None) -> Recipe | None:
    if value is None or isinstance(value, Recipe):
        return value
    is_class = isinstance(value, type) and issubclass(value, Recipe)
    remedy = (
        f"Write {value.__name__}()." if is_class else "Use one such as Pad() or Scalar(dtype=...)."
    )
    raise CollateError(f"expected a recipe but found {quote(value)}. {remedy}", column=column)


def put_outputs(result: dict[Any, Any], name: Any, outputs: Mapping[str, Any]) -> None:
    """Extra outputs are sibling keys, since Ray would join a tuple into one tensor."""
    for flag, output in outputs.items():
        key = f"{name}_{flag}" if flag else name
        if key in result:
            raise key_clash(name, key)
        result[key] = output


def key_clash(name: Any, key: Any) -> CollateError:
    return CollateError(
        f"two outputs would have the key {key!r}. Rename a column, or Drop() one.", column=name
    )
