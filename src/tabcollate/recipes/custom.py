"""The base of users' recipes."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch

from tabcollate.core.dtypes import dtype_of
from tabcollate.core.marks import MARK, WHOLE_BATCH, mark
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.errors import CollateError, CollateTypeError, quote
from tabcollate.recipes.base import MAIN, Flag, Key, Outputs, Recipe
from tabcollate.recipes.rows import RowsRecipe
from tabcollate.sources.fields import parents_of
from tabcollate.steps.transform import categories_of, is_native


@dataclass(frozen=True, kw_only=True, repr=False)
class SequenceRecipe(RowsRecipe):
    """The base of a recipe of your own: a frozen, keyword-only dataclass that defines `layout`.

    If you add `__post_init__`, call the base's. `output_spec` calls `layout` on a few rows of
    zeros, some of them empty, with masks of ones. `tabcollate.collate` refuses such a recipe if it
    has aligned columns, or if the samples need gradients or lie on a device, since a layout works
    in NumPy.

    Args:

    Examples:
        >>> from dataclasses import dataclass
        >>> @dataclass(frozen=True, kw_only=True)
        ... class Doubled(extend.SequenceRecipe):
        ...     def layout(self, rows):
        ...         return extend.pad(rows.with_values(rows.values * 2))
        >>> LiteralEvalFloat32Collate(rest=Doubled())({"x": ["[1, 2]", "[3]"]})["x"].tolist()
        [[2.0, 4.0], [6.0, 0.0]]
    """

    # The outputs that hold the vocabulary's codes, for which `output_spec` gives `categories`.
    code_outputs: ClassVar[tuple[Flag, ...]] = ()

    # Columns that are read as aligned ones if they lie beside the first source.
    companions: ClassVar[tuple[str, ...]] = ()
    # Those that the batch at hand has. It is no field, so it is neither shown nor saved.
    present: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        dtype = self.reads_as or self.dtype
        if dtype is None or dtype_of(dtype).is_float:
            return
        for steps in map(self.steps_of, self._named_sources()):
            fractional = [step for step in steps if is_native(step) and step.gives_fractions]
            if fractional and not categories_of(steps):
                raise CollateError(
                    f"{type(fractional[0]).__name__} gives fractions, but this "
                    f"{type(self).__name__} takes integers. Leave it out of transform=."
                )

    @abstractmethod
    def layout(self, *columns: Ragged) -> torch.Tensor | Mapping[Flag, torch.Tensor]:
        """Makes the outputs from `columns`: a `Ragged` per source, then one per aligned column.

        Each is already cut and cast, a source is also filled, and the layout may change them.

        A mapping's key `""` is the recipe's own key, `"name"` becomes `<key>_name`, and
        `Key("name")` is just that.
        """

    def sources(self) -> tuple[Hashable, ...]:
        """The columns or fields that `layout` gets. By default that of `source` or of its key."""
        return super().sources()

    def aligned(self) -> tuple[Hashable, ...]:
        """Further columns of numbers that `layout` gets, with an item for each of the first's.

        They are taken and cut as it is, but get no vocabulary, transform or `fill`.
        By default they are the companions that are `present`.
        """
        return self.present

    def masks(self) -> tuple[Hashable, ...]:
        """The aligned columns that `layout` gets as float64, so that it can refuse a fraction."""
        return ()

    def companions_of(self, key: Hashable) -> tuple[Hashable, ...]:
        if not self.companions:
            return ()
        first = (self.sources() or [key])[0]
        prefixes = ["", *(f"{parent}." for parent in parents_of(first))]
        names = (prefix + name for prefix in prefixes for name in self.companions)
        return tuple(name for name in names if name != first)

    def beside(self, present: tuple[Hashable, ...]) -> Recipe:
        recipe = copy.copy(self)
        recipe._set("present", present)
        return recipe

    def following(self, leader: Recipe) -> Recipe:
        follower = super().following(leader)
        return follower.beside(self.present) if self.present else follower

    def inputs(self, key: Hashable) -> tuple[Hashable, ...]:
        return (*(self.sources() or [key]), *self.aligned()) if self.aligned() else self.sources()

    def lay_out(self, columns: list[Ragged], options: Options) -> Outputs:
        outputs: Outputs = {}
        made = self.layout(*map(_private_copy, columns))
        for flag, tensor in (made if isinstance(made, Mapping) else {MAIN: made}).items():
            if not isinstance(tensor, torch.Tensor) or not isinstance(flag, str | Key):
                raise CollateTypeError(
                    f"{type(self).__name__}.layout gave {quote(made)}. "
                    "Return a tensor, or a dict from strings to tensors."
                )
            if self.reads_as is not None and flag == MAIN:
                tensor = tensor.to(dtype_of(self.dtype or options.dtype.torch).torch)
            outputs[flag] = tensor
        marked_unless_rows(list(outputs.values()), (len(columns[0]),), options)
        return outputs


def marked_unless_rows(
    tensors: list[torch.Tensor], rows: tuple[int, ...], options: Options
) -> list[torch.Tensor]:
    """Only the recipe knows how an output of another length relates to the rows."""
    for tensor in tensors:
        if tensor.shape[:1] not in (rows, ()) and not hasattr(tensor, MARK):
            mark(tensor, WHOLE_BATCH)
    return tensors


def _private_copy(rows: Ragged) -> Ragged:
    """A layout may change its values, or make a tensor on their memory."""
    values = rows.values if rows.fresh else np.array(rows.values, order="C")
    return replace(rows, values=values.view(rows.dtype.storage), fresh=False)
