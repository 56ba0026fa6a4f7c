"""Recipes that pad."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import ClassVar, Literal

import torch

from tabcollate.core.dtypes import as_number
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.errors import CollateError, check_choice
from tabcollate.recipes import layouts
from tabcollate.recipes.base import MAIN, Outputs, flag_of
from tabcollate.recipes.reading import PerAxis
from tabcollate.recipes.rows import RowsRecipe, Sizes, per_axis


@dataclass(frozen=True, kw_only=True, repr=False)
class Pad(RowsRecipe):
    """Pads rows on every axis, to `(N, L, ...)`.

    Args:
        value: What is padded with.
        length: The exact size, to which longer rows are cut.
        multiple: Rounds the size up, after the cut.
        side: Whether the padding goes on the "right" or the "left", on every axis.
        mask: Adds `<key>_mask`: bool `(N, L)`, True inside the row. Like every such flag, it
            may be a string, which is then the key.
        lengths: Adds `<key>_lengths`: int64 `(N,)`, after the cut.
        valid: Adds `<key>_valid`: False at padding and at missing values.

    Examples:
        >>> LiteralEvalFloat32Collate(rest=Pad(dtype=torch.int64))({"x": ["[1, 2]", "[3]"]})
        {'x': tensor([[1, 2], [3, 0]])}
    """

    value: float = 0
    length: Sizes = None
    multiple: Sizes = None
    side: Literal["right", "left"] = "right"
    mask: bool | str = False
    lengths: bool | str = False
    valid: bool | str = False

    moves = "padded"
    _least_sizes: ClassVar[dict[str, int]] = {"max_length": 0, "length": 0, "multiple": 1}

    def __post_init__(self) -> None:
        as_number(self.value, "value")
        check_choice("side", self.side, ("right", "left"))
        super().__post_init__()

    @cached_property
    def _sizes(self) -> tuple[PerAxis, PerAxis]:
        return per_axis(self.length), per_axis(self.multiple)

    def _limits(self) -> PerAxis:
        limits = []
        for limit, exact, multiple in zip_longest(super()._limits(), *self._sizes):
            if exact is not None and limit is not None:
                raise CollateError(
                    "length cuts rows too, so max_length has no use. Give one of them."
                )
            if exact is not None and exact % (multiple or 1):
                raise CollateError(
                    f"length {exact} is exact, and no multiple of {multiple}. Give one of them."
                )
            limits.append(limit if exact is None else exact)
        return tuple(limits)

    def lay_out(self, columns: list[Ragged], count: int, options: Options) -> Outputs:
        rows, left = columns[0], self.side == "left"
        shapes = layouts.padded_shapes(rows, count, *self._sizes)
        value = rows.dtype.scalar(self.value, "value").tobytes()
        outputs: Outputs = {
            MAIN: rows.dtype.tensors(layouts.pad(rows, rows.values, shapes, value, left))
        }
        extras = {}
        if self.mask:
            outer = shapes if len(rows.offsets) == 1 else [widths[:1] for widths in shapes]
            extras["mask"] = layouts.pad(rows, None, outer, b"\0", left)
        if self.lengths:
            extras["lengths"] = layouts.per_column(rows.lengths(), count)
        if self.valid:
            extras["valid"] = layouts.pad(rows, ~rows.missing(), shapes, b"\0", left)
        return outputs | {
            flag_of(self, flag): list(map(torch.from_numpy, each)) for flag, each in extras.items()
        }
