"""Recipes for columns of one width."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged, odd_row, padded_widths
from tabcollate.core.reshape import take
from tabcollate.errors import CollateError, CollateRuntimeError, quote
from tabcollate.kernels.contract import Array
from tabcollate.recipes.base import MAIN, Outputs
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

    Example:
        >>> LiteralEvalFloat32Collate(columns={"x": Stack(["a", "b"])})({"a": [1], "b": ["[2, 3]"]})
        {'x': tensor([[1., 2., 3.]])}
    """

    names: Sequence[Hashable] = field(kw_only=False)

    moves = "dense"

    def __post_init__(self) -> None:
        given: object = self.names
        is_ordered = isinstance(given, Iterable) and not isinstance(
            given, str | bytes | set | frozenset
        )
        names = tuple(self.names) if is_ordered else ()
        if not names or not all(isinstance(name, Hashable) for name in names):
            raise CollateError(f"Stack needs a list of column names, not {quote(given)}.")
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise CollateError(f"the column {name!r} is repeated in Stack. List it once.")
        self._set("names", names)
        super().__post_init__()

    def sources(self) -> tuple[Hashable, ...]:
        return tuple(self.names)

    def _rows(self) -> dict[str, Any]:
        return {"side_by_side": True}

    def lay_out(self, columns: list[Ragged], count: int, options: Options) -> Outputs:
        first, blocks = columns[0], list(map(self._block, columns))
        if len(blocks) == 1 and first.fresh and blocks[0].flags.c_contiguous:
            return {MAIN: [first.dtype.tensor(blocks[0])]}
        if len(set(map(len, blocks))) > 1:
            raise CollateError("the columns to stack differ in length. Give them the same length.")
        matrix = np.empty(
            (len(first), sum(block.shape[1] for block in blocks)), first.dtype.storage
        )
        return {MAIN: [first.dtype.tensor(np.concatenate(blocks, axis=1, out=matrix))]}

    def _block(self, rows: Ragged) -> Array:
        """One row of equal width for each. A missing row, which is an empty one, needs `fill`."""
        widths = padded_widths(rows)[0]
        width = math.prod(widths) * math.prod(rows.values.shape[1:])
        if rows.values.size == len(rows) * width:
            return rows.values.reshape(len(rows), width)
        lengths = rows.lengths()
        present = np.arange(len(lengths)) if self.fill is None else np.flatnonzero(lengths)
        if (row := odd_row(take(rows, present), widths)) is not None:
            row = int(present[row])
            remedy = "Give fill= for missing rows" if lengths[row] == 0 else "Fix the row"
            raise CollateRuntimeError(
                f"Stack needs lists of one shape, but this row, of length {lengths[row]}, differs "
                f"from others. {remedy}, or route the column with Pad().",
                column=rows.names[0],
                row=row,
            )
        out = np.full((len(rows), width), rows.dtype.scalar(self.fill, "fill"))
        out[present] = rows.values.reshape(len(present), width)
        return out
