"""Recipes that join rows without padding."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tabcollate.core.dtypes import DType, dtype_of
from tabcollate.core.marks import WHOLE_BATCH, mark
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.errors import CollateError, CollateTypeError, check_choice
from tabcollate.kernels.contract import Array
from tabcollate.recipes import layouts
from tabcollate.recipes.base import MAIN, Key, NativeLayout, Outputs, flags_of
from tabcollate.recipes.rows import RowsRecipe
from tabcollate.wrapped import Wrapped

_EXTRAS = "offsets", "lengths", "batch_index", "positions"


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

    def lay_out(self, columns: list[Ragged], options: Options) -> Outputs:
        (rows,) = columns
        tensors = [rows.dtype.tensor(layouts.chain(rows))]
        makers = self._offsets, Ragged.lengths, layouts.batch_index, layouts.positions
        for option, make in zip(_EXTRAS, makers, strict=True):
            if getattr(self, option):
                tensors.append(torch.from_numpy(make(rows)))
        looks_like_rows = len(tensors[0]) == len(rows) and (rows.lengths() != 1).any()
        tensors = self._marked(tensors, (int(looks_like_rows),), options)
        return dict(zip(flags_of(self, *_EXTRAS), tensors, strict=True))

    def native_layout(
        self, names: Sequence[Hashable], dtype: DType, options: Options
    ) -> NativeLayout:
        offsets = self.offsets_dtype.itemsize if self.offsets else 0
        flags = self.lengths, self.batch_index, self.positions, self._is_renamed()
        instruction = "chain", offsets, *map(bool, flags)
        return NativeLayout(instruction, flags_of(self, *_EXTRAS), dtype, self._marked)

    def _is_renamed(self) -> bool:
        return any(isinstance(flag, Key) for flag in flags_of(self, *_EXTRAS))

    def _marked(
        self, tensors: list[torch.Tensor], note: tuple[int, ...], options: Options
    ) -> list[torch.Tensor]:
        """`nested` can't tell values that are as many as the rows, nor flags with other keys."""
        (looks_like_rows,) = note
        if looks_like_rows or self._is_renamed():
            mark(tensors[0])
        extras = (option for option in _EXTRAS if getattr(self, option))
        for option, tensor in zip(extras, tensors[1:], strict=True):
            if option in ("offsets", "batch_index") and isinstance(getattr(self, option), str):
                mark(tensor, WHOLE_BATCH)
        return tensors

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

    def lay_out(self, columns: list[Ragged], options: Options) -> Outputs:
        return {MAIN: layouts.jagged(columns[0])}
