"""Recipes for columns of one width."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import Array
from tabcollate.recipes import stacking
from tabcollate.recipes.base import MAIN, Outputs, as_names
from tabcollate.recipes.layouts import own_values, per_column
from tabcollate.recipes.values import TensorRecipe


@dataclass(frozen=True, kw_only=True, repr=False)
class Scalar(TensorRecipe):
    """Gives one number per row, as `(N,)`. A list in the column is an error.

    Args:
        valid: Adds `<key>_valid`: bool `(N,)`, False where the value is missing.

    Example:
        >>> LiteralEvalFloat32Collate(rest=Scalar(dtype=torch.int64, fill=0))({"x": ["7", ""]})
        {'x': tensor([7, 0])}
    """

    valid: bool = False

    moves = "dense"

    def _rows(self) -> dict[str, Any]:
        return {"ndim": 0}

    def lay_out(self, columns: list[Ragged], count: int, options: Options) -> Outputs:
        rows = columns[0]
        outputs = {MAIN: rows.dtype.tensors(per_column(own_values(rows), count))}
        if self.valid:
            outputs["valid"] = list(map(torch.from_numpy, per_column(~rows.missing(), count)))
        return outputs


@dataclass(frozen=True, kw_only=True, repr=False)
class Stack(TensorRecipe):
    """Makes one `(N, total width)` matrix from columns of scalars and of equal-length lists.

    Args:
        names: The columns or fields, in order. A struct gives all its fields, sorted by name.
        widths: A mapping from source to its width, for batches in which no row shows it.

    Example:
        >>> LiteralEvalFloat32Collate(columns={"x": Stack(["a", "b"])})({"a": [1], "b": ["[2, 3]"]})
        {'x': tensor([[1., 2., 3.]])}
    """

    names: Sequence[Hashable] = field(kw_only=False)
    widths: Mapping[Hashable, int] | None = field(default=None, hash=False)

    moves = "dense"

    def __post_init__(self) -> None:
        self._set("names", as_names(self.names, "Stack"))
        if self.widths is not None:
            self._set("widths", stacking.checked_widths(self.widths, self.names))
        super().__post_init__()

    def sources(self) -> tuple[Hashable, ...]:
        return tuple(self.names)

    def _rows(self) -> dict[str, Any]:
        return {"side_by_side": True}

    def lay_out(self, columns: list[Ragged], count: int, options: Options) -> Outputs:
        return {MAIN: [columns[0].dtype.tensor(self.matrix(columns, options))]}

    def matrix(self, columns: list[Ragged], options: Options) -> Array:
        first = columns[0]
        fill = None if self.fill is None else first.dtype.scalar(self.fill, "fill")
        if self.widths:
            columns = stacking.with_sources_apart(columns, self.widths)
        blocks = [stacking.block_of(rows, self.widths or {}, fill) for rows in columns]
        if len(first):
            stacking.check_layout(self.sources(), self.widths or {}, columns, blocks, options)
        if len(blocks) == 1 and first.fresh and blocks[0].flags.c_contiguous:
            return blocks[0]
        if len(set(map(len, blocks))) > 1:
            raise CollateError("the columns to stack differ in length. Give them the same length.")
        shape = len(first), sum(block.shape[1] for block in blocks)
        return np.concatenate(blocks, axis=1, out=np.empty(shape, first.dtype.storage))
