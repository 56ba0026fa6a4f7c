"""Recipes that pad."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Literal

import torch

from tabcollate.dtypes import as_number
from tabcollate.errors import CollateError
from tabcollate.layout.pad import pad, pad_marks
from tabcollate.options import Options
from tabcollate.ragged import Ragged
from tabcollate.read.column import Column
from tabcollate.recipes.base import MAIN, Outputs
from tabcollate.recipes.rows import PerAxis, SequenceRecipe, Sizes
from tabcollate.recipes.values import check_choice


@dataclass(frozen=True, kw_only=True, repr=False)
class Pad(SequenceRecipe):
    """Pads rows on every axis, to `(N, L, ...)`.

    `length` is exact and cuts too. `max_length` only cuts, and `multiple` then rounds up. `side`
    and `keep` hold for every axis. `mask`, `lengths` and `valid` each add `<name>_<flag>`.
    """

    value: float = 0
    length: Sizes = None
    multiple: Sizes = None
    side: Literal["right", "left"] = "right"
    mask: bool = False
    lengths: bool = False
    valid: bool = False

    _exact: PerAxis = field(default=(), init=False, compare=False)
    _multiples: PerAxis = field(default=(), init=False, compare=False)

    def __post_init__(self) -> None:
        as_number(self.value, "value")
        super().__post_init__()
        check_choice("side", self.side, ("right", "left"))
        self._set("_exact", self._per_axis("length", least=0))
        self._set("_multiples", self._per_axis("multiple", least=1))
        limits = []
        for exact, limit, multiple in zip_longest(self._exact, self._limits, self._multiples):
            if exact is not None and limit is not None:
                raise CollateError(
                    "length cuts rows too, so max_length has no use. Give one of them."
                )
            if exact is not None and exact % (multiple or 1):
                raise CollateError(
                    f"length {exact} is exact, and no multiple of {multiple}. Give one of them."
                )
            limits.append(limit if exact is None else exact)
        self._set("_limits", tuple(limits))

    def _box(self, ragged: Ragged) -> list[int]:
        box = ragged.box()
        for axis, exact in enumerate(self._exact):
            box[axis] = box[axis] if exact is None else exact
        for axis, multiple in enumerate(self._multiples):
            box[axis] += -box[axis] % (multiple or 1)
        return box

    def _apply(self, name: Any, column: Column, options: Options) -> Outputs:
        reader = self._reader(options)
        target, left = reader.target, self.side == "left"
        rows = self._rows(column, reader)
        box = self._box(rows)
        value = target.scalar(self.value, "value").tobytes()
        present = ~rows.missing() if self.valid else None
        rows = self._settle(rows, name, column, reader, options)
        outputs = {
            MAIN: target.tensor(pad(rows, box, value, target, options.max_padding_bytes, left))
        }
        if self.mask:
            outputs["mask"] = torch.from_numpy(pad_marks(rows, box[:1], None, left))
        if self.lengths:
            outputs["lengths"] = torch.from_numpy(rows.lengths())
        if self.valid:
            outputs["valid"] = torch.from_numpy(pad_marks(rows, box, present, left))
        return outputs
