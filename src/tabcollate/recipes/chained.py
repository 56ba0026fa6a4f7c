"""Recipes that join rows without padding."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tabcollate.errors import CollateError, CollateTypeError
from tabcollate.layout.chain import batch_index, chain, positions
from tabcollate.options import Options
from tabcollate.ragged import Ragged
from tabcollate.read.column import Column
from tabcollate.recipes.base import MAIN, Outputs
from tabcollate.recipes.rows import SequenceRecipe
from tabcollate.recipes.values import check_choice
from tabcollate.wrapped import Wrapped


def _join(
    recipe: SequenceRecipe, name: Any, column: Column, options: Options
) -> tuple[torch.Tensor, Ragged]:
    reader = recipe._reader(options)
    rows = recipe._settle(recipe._rows(column, reader), name, column, reader, options)
    return reader.target.tensor(chain(rows)), rows


@dataclass(frozen=True, kw_only=True, repr=False)
class Chain(SequenceRecipe):
    """Joins rows on axis 0.

    `offsets`, `lengths`, `batch_index` and `positions` each add `<name>_<flag>`.
    """

    offsets: bool = False
    offsets_dtype: torch.dtype = torch.int64
    lengths: bool = False
    batch_index: bool = False
    positions: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("offsets_dtype", self.offsets_dtype, (torch.int32, torch.int64))

    def __call__(self, obj: Any, allow_missing_keys: bool = False) -> Wrapped:
        """Wraps `obj`. With `allow_missing_keys`, a key joins the samples that have it."""
        if allow_missing_keys and not isinstance(obj, Mapping):
            raise CollateTypeError(
                f"allow_missing_keys is for dicts, but this is a {type(obj).__name__}. "
                "Leave it out."
            )
        return Wrapped(self, obj, allow_missing_keys)

    def _apply(self, name: Any, column: Column, options: Options) -> Outputs:
        values, rows = _join(self, name, column, options)
        offsets = rows.offsets[0]
        outputs = {MAIN: values}
        if self.offsets:
            if self.offsets_dtype == torch.int32 and len(values) > np.iinfo(np.int32).max:
                raise CollateError("the offsets don't fit int32. Use offsets_dtype=torch.int64.")
            outputs["offsets"] = torch.from_numpy(offsets).to(self.offsets_dtype)
        if self.lengths:
            outputs["lengths"] = torch.from_numpy(rows.lengths())
        if self.batch_index:
            outputs["batch_index"] = torch.from_numpy(batch_index(rows.lengths()))
        if self.positions:
            outputs["positions"] = torch.from_numpy(positions(offsets))
        return outputs


@dataclass(frozen=True, kw_only=True, repr=False)
class Jagged(SequenceRecipe):
    """A nested tensor in torch's jagged layout."""

    def _apply(self, name: Any, column: Column, options: Options) -> Outputs:
        values, rows = _join(self, name, column, options)
        return {MAIN: jagged(values, torch.from_numpy(rows.offsets[0]))}


def jagged(values: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
    """`offsets` are on the CPU. Torch would otherwise fetch the extreme lengths from the device."""
    lengths = offsets.diff().tolist()
    return torch.nested.nested_tensor_from_jagged(
        values,
        offsets.to(values.device),
        min_seqlen=min(lengths, default=0),
        max_seqlen=max(lengths, default=0),
    )
