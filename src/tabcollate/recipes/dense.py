"""Recipes for columns of one width."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from tabcollate.codecs.transforms import as_steps, transform
from tabcollate.codecs.vocabulary import Coding
from tabcollate.core.dtypes import FLOAT64, dtype_of
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import MISSING_CODE, Array
from tabcollate.recipes import stacking
from tabcollate.recipes.base import MAIN, Outputs, as_names, flag_of
from tabcollate.recipes.layouts import own_values, per_column
from tabcollate.recipes.reading import Reading
from tabcollate.recipes.rows import is_size
from tabcollate.recipes.values import TensorRecipe


@dataclass(frozen=True, kw_only=True, repr=False)
class Scalar(TensorRecipe):
    """Gives one number per row, as `(N,)`. A list in the column is an error.

    Args:
        take: The column has lists, and this is the index of the item. Too short a row is missing.
        valid: Adds `<key>_valid`, or this key: bool `(N,)`, False where the value is missing.

    Examples:
        >>> LiteralEvalFloat32Collate(rest=Scalar(dtype=torch.int64, fill=0))({"x": ["7", ""]})
        {'x': tensor([7, 0])}
    """

    take: int | None = None
    valid: bool | str = False

    moves = "dense"

    def __post_init__(self) -> None:
        if self.take is not None and not is_size(self.take, -(2**62)):
            raise CollateError(
                f"take must be an index, not {quote(self.take)}. For a slice, use Pad(take=)."
            )
        super().__post_init__()

    @property
    def _expects_lists(self) -> bool:  # type: ignore[override]
        return self.take is not None

    def _rows(self) -> dict[str, Any]:
        if self.take is None:
            return {"ndim": 0}
        index = int(self.take)
        return {"axes": 1, "ndim": 1, "take": slice(index, index + 1 or None), "as_scalars": True}

    def lay_out(self, columns: list[Ragged], count: int, options: Options) -> Outputs:
        rows = columns[0]
        outputs: Outputs = {MAIN: rows.dtype.tensors(per_column(own_values(rows), count))}
        if self.valid:
            outputs[flag_of(self, "valid")] = list(
                map(torch.from_numpy, per_column(~rows.missing(), count))
            )
        return outputs


@dataclass(frozen=True, kw_only=True, repr=False)
class Stack(TensorRecipe):
    """Makes one `(N, total width)` matrix from columns of scalars and of equal-length lists.

    Args:
        names: The columns or fields, in order. A struct gives all its fields, sorted by name.
        widths: A mapping from source to its width, for batches in which no row shows it.

    Examples:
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

    def _reading(self, options: Options, source: Hashable, role: object) -> Reading:
        lists = frozenset(name for name, width in (self.widths or {}).items() if width > 1)
        reading = replace(super()._reading(options, source, role), rounds=True, lists=lists)
        if reading.cast_to is None:
            return reading
        # Statistics are per column of the matrix, so the transform, cast and fill wait for that.
        return replace(reading, steps=(), cast_to=FLOAT64, fill=None)

    def lay_out(self, columns: list[Ragged], count: int, options: Options) -> Outputs:
        first, widths = columns[0], self.widths or {}
        columns = stacking.with_sources_apart(columns, widths) if widths else columns
        blocks = list(map(self.block, columns))
        if len(first):
            # Stacks that split the same cells in different ways have different layouts.
            key = self.sources(), str(self.separator), str(self.frombuffer)
            stacking.check_layout(key, widths, columns, blocks, options)
        matrix = self._joined(first, blocks)
        if not self.transform:
            return {MAIN: [first.dtype.tensor(matrix)]}
        dtype = dtype_of(self.dtype or options.dtype.torch)
        fill = None if self.fill is None else dtype.scalar(self.fill, "fill")
        values = transform(matrix, as_steps(self.transform)) if len(matrix) else matrix
        return {MAIN: [dtype.tensor(stacking.cast(values, dtype, fill, columns, blocks, options))]}

    def block(self, rows: Ragged) -> Array:
        return stacking.block_of(rows, self.widths or {}, self._fill(rows))

    def _fill(self, rows: Ragged) -> float | None:
        if self.fill is None:
            is_coded = self.vocabulary is not None and isinstance(
                self.option("vocabulary", rows.names[0]), Coding
            )
            return MISSING_CODE if is_coded else None
        return math.nan if self.transform else self.fill

    def _joined(self, first: Ragged, blocks: list[Array]) -> Array:
        if len(blocks) == 1 and first.fresh and blocks[0].flags.c_contiguous:
            return blocks[0]
        if len(set(map(len, blocks))) > 1:
            raise CollateError("the columns to stack differ in length. Give them the same length.")
        shape = len(first), sum(block.shape[1] for block in blocks)
        return np.concatenate(blocks, axis=1, out=np.empty(shape, first.dtype.storage))
