"""Recipes that pad."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any, ClassVar, Literal

import torch

from tabcollate.core.dtypes import DType, as_number
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.errors import CollateError, check_choice
from tabcollate.recipes import layouts
from tabcollate.recipes.base import MAIN, NativeLayout, Outputs, as_names, flag_of, flags_of
from tabcollate.recipes.reading import PerAxis, Reading
from tabcollate.recipes.rows import RowsRecipe, Sizes, per_axis
from tabcollate.steps.transform import check_width


@dataclass(frozen=True, kw_only=True, repr=False)
class Pad(RowsRecipe):
    """Pads rows on every axis, to `(N, L, ...)`.

    With a list as `source`, those columns' lists lie side by side, as `(N, L, F)`.

    A size is an int for the first axis, or a tuple with an int or None per axis. On one axis,
    `length` goes with neither `max_length` nor a `multiple` that does not divide it.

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

    source: Hashable | list[Hashable] = field(default=None, hash=False)  # type: ignore[assignment]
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
        if self.zips():
            self._set("source", list(as_names(self.source, "source")))
        super().__post_init__()
        if self.zips() and max(self.ndim or 1, self._axes()) > 1:
            raise CollateError("several sources must be flat lists. Give sizes for one axis only.")
        if self._width is not None:
            check_width(self.steps_of(), len(self.sources()))

    def zips(self) -> bool:
        return isinstance(self.source, list)  # a tuple may be one column's name

    def sources(self) -> tuple[Hashable, ...]:
        return tuple(self.source) if isinstance(self.source, list) else super().sources()

    def column_widths(self) -> Mapping[Hashable, int] | None:
        return dict.fromkeys(self.sources(), 1) if self.zips() else None

    def option(self, name: str, source: Hashable = None) -> Any:
        return None if name == "source" and self.zips() else super().option(name, source)

    def _with_rows(self, reading: Reading) -> Reading:
        reading = super()._with_rows(reading)
        return replace(reading, ndim=1) if self.zips() else reading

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

    def lay_out(self, columns: list[Ragged], options: Options) -> Outputs:
        rows, left = layouts.zipped(columns) if self.zips() else columns[0], self.side == "left"
        widths = layouts.padded_shape(rows, *self._sizes)
        value = rows.dtype.scalar(self.value, "value").tobytes()
        main = rows.dtype.tensor(layouts.pad(rows, rows.values, widths, value, left))
        extras = {}
        if self.mask:
            extras["mask"] = layouts.pad(rows, None, widths[:1], b"\0", left)
        if self.lengths:
            extras["lengths"] = rows.lengths()
        if self.valid:
            extras["valid"] = layouts.pad(rows, ~rows.missing(), widths, b"\0", left)
        tensors = {flag_of(self, flag): torch.from_numpy(each) for flag, each in extras.items()}
        return {MAIN: main, **tensors}

    def native_layout(
        self, names: Sequence[Hashable], dtype: DType, options: Options
    ) -> NativeLayout | None:
        padding = layouts.pad_instruction(
            options,
            dtype.scalar(self.value, "value").tobytes(),
            sizes=self._sizes,
            left=self.side == "left",
            extras=(self.mask, self.lengths, self.valid),
            zips=self.zips(),
        )
        return NativeLayout(padding, flags_of(self, "mask", "lengths", "valid"), dtype)
