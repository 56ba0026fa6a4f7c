"""An object marked with the recipe that should collate it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tabcollate import kernels
from tabcollate.errors import CollateError


@dataclass(slots=True, eq=False)
class Wrapped:
    """What calling a recipe gives. `collate` and the collator unwrap it."""

    recipe: Any
    obj: Any
    allow_missing_keys: bool = False

    def member(self, value: Any) -> Wrapped:
        """A member has its container's recipe, unless it has its own."""
        if isinstance(value, Wrapped):
            return value
        return Wrapped(self.recipe, value, self.allow_missing_keys and isinstance(value, Mapping))


def unwrap_cells(cells: Sequence[Any]) -> tuple[Wrapped, list[Any]]:
    """The first wrapper, and the objects. All must be wrapped alike, but None may be bare."""
    first = next(cell for cell in cells if type(cell) is Wrapped)
    recipe, allowed = first.recipe, first.allow_missing_keys
    objects = [
        cell.obj
        for cell in cells
        if type(cell) is Wrapped and cell.recipe is recipe and cell.allow_missing_keys is allowed
    ]
    if len(objects) == len(cells):
        return first, objects
    for row, cell in enumerate(cells):
        if type(cell) is not Wrapped:
            if cell is None:
                continue
            problem = "this sample is not wrapped in a recipe, but others are"
        elif cell.recipe != recipe and repr(cell.recipe) != repr(recipe):  # NaN is not equal
            problem = f"this sample is wrapped in {cell.recipe!r}, but another in {recipe!r}"
        elif cell.allow_missing_keys != allowed:
            problem = "allow_missing_keys is set on some samples only"
        else:
            continue
        raise CollateError(f"{problem}. Wrap every sample alike.", row=row)
    return first, [None if cell is None else cell.obj for cell in cells]


def unwrap(value: Any, recipe: Any) -> tuple[Any, Any]:
    """A wrapper on the column, or on its cells, decides over the routing. The innermost wins."""
    while True:
        if type(value) is Wrapped:
            value, recipe = value.obj, value.recipe
        elif type(value) in (list, tuple) and Wrapped in kernels.types_of(
            value if type(value) is list else list(value)
        ):
            first, value = unwrap_cells(value)
            recipe = first.recipe
        else:
            return value, recipe
