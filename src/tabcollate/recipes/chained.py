"""Recipes that join rows without padding."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tabcollate.core.dtypes import dtype_of
from tabcollate.core.jagged import jagged_tensor
from tabcollate.core.marks import WHOLE_BATCH, mark
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged, typed
from tabcollate.core.reshape import split_columns
from tabcollate.errors import CollateError, CollateTypeError, check_choice
from tabcollate.kernels.contract import Array
from tabcollate.recipes import layouts
from tabcollate.recipes.base import MAIN, Key, Outputs, flag_of
from tabcollate.recipes.rows import RowsRecipe
from tabcollate.wrapped import Wrapped


@dataclass(frozen=True, kw_only=True, repr=False)
class Chain(RowsRecipe):
    """Joins rows on axis 0, without padding. Inner axes must have one size.

    Args:
        offsets: Adds `<key>_offsets`: `(N + 1,)`, where each row starts. Like every such flag,
            it may be a string, which is then the key.
        offsets_dtype: torch.int64 or torch.int32.
        lengths: Adds `<key>_lengths`: int64 `(N,)`.
        batch_index: Adds `<key>_batch_index`: each value's row.
        positions: Adds `<key>_positions`: each value's place in its row, after the cut.

    Examples:
        >>> LiteralEvalFloat32Collate(rest=Chain(offsets=True))({"x": ["[1, 2]", "[3]"]})
        {'x': tensor([1., 2., 3.]), 'x_offsets': tensor([0, 2, 3])}
    """

    offsets: bool | str = False
    offsets_dtype: torch.dtype = torch.int64
    lengths: bool | str = False
    batch_index: bool | str = False
    positions: bool | str = False

    moves = "chained"

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.offsets_dtype, str):
            self._set("offsets_dtype", dtype_of(self.offsets_dtype).torch)
        check_choice("offsets_dtype", self.offsets_dtype, (torch.int32, torch.int64))

    def __call__(self, obj: Any, allow_missing_keys: bool = False) -> Wrapped:
        """Wraps `obj`. With `allow_missing_keys`, a key joins the samples that have it."""
        if allow_missing_keys and not isinstance(obj, Mapping):
            raise CollateTypeError(
                f"allow_missing_keys is for dicts, but this is a {type(obj).__name__}. "
                "Leave it out."
            )
        return Wrapped(self, obj, allow_missing_keys)

    def lay_out(self, columns: list[Ragged], count: int, options: Options) -> Outputs:
        parts = split_columns(columns[0], count)
        outputs: Outputs = {MAIN: columns[0].dtype.tensors(map(layouts.chain, parts))}
        for flag, make in [
            ("offsets", self._offsets),
            ("lengths", Ragged.lengths),
            ("batch_index", layouts.batch_index),
            ("positions", layouts.positions),
        ]:
            if getattr(self, flag):
                outputs[flag_of(self, flag)] = [torch.from_numpy(make(rows)) for rows in parts]
        self._mark(parts, outputs)
        return outputs

    def _mark(self, parts: Sequence[Ragged], outputs: Outputs) -> None:
        """`nested` can't tell values that are as many as the rows, nor flags with other keys."""
        is_renamed = any(isinstance(flag, Key) for flag in outputs)
        for rows, values in zip(parts, outputs[MAIN], strict=True):
            if is_renamed or (len(values) == len(rows) and (rows.lengths() != 1).any()):
                mark(values)
        for name in (self.offsets, self.batch_index) if is_renamed else ():
            for tensor in outputs[Key(name)] if name and isinstance(name, str) else ():
                mark(tensor, WHOLE_BATCH)

    def _offsets(self, rows: Ragged) -> Array:
        if self.offsets_dtype == torch.int32 and rows.offsets[0][-1] > np.iinfo(np.int32).max:
            raise CollateError("the offsets don't fit int32. Use offsets_dtype=torch.int64.")
        return rows.offsets[0].astype(np.int32 if self.offsets_dtype == torch.int32 else np.int64)


@dataclass(frozen=True, kw_only=True, repr=False)
class Jagged(RowsRecipe):
    """Gives a nested tensor in torch's jagged layout. Inner axes must have one size.

    Args:

    Examples:
        >>> LiteralEvalFloat32Collate(rest=Jagged())({"x": ["[1, 2]", "[3]"]})["x"].unbind()
        (tensor([1., 2.]), tensor([3.]))
    """

    moves = "jagged"

    def lay_out(self, columns: list[Ragged], count: int, options: Options) -> Outputs:
        return {MAIN: list(map(jagged, split_columns(columns[0], count)))}


def jagged(rows: Ragged) -> torch.Tensor:
    """The `rows` as a nested tensor in torch's jagged layout.

    Examples:
        >>> rows = extend.Ragged(np.float32([7, 8, 9]), (np.int64([0, 2, 3]),))
        >>> extend.jagged(rows).unbind()
        (tensor([7., 8.]), tensor([9.]))
    """
    values = typed(rows).dtype.tensor(layouts.chain(rows))
    return jagged_tensor(values, torch.from_numpy(rows.offsets[0].copy()))
