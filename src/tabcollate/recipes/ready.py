"""Ready-made recipes, under torch_brain's names."""

from __future__ import annotations

from dataclasses import dataclass, replace
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
import torch

from tabcollate.dtypes import FLOAT32, target_of
from tabcollate.errors import CollateError
from tabcollate.layout.chain import batch_index
from tabcollate.layout.pad import pad as pad_rows
from tabcollate.options import Options
from tabcollate.ragged import Ragged, offsets_of
from tabcollate.read.column import Column
from tabcollate.read.faults import HasFields
from tabcollate.read.reader import MAX_PADDING_BYTES, Reader
from tabcollate.read.tensors import levels_of
from tabcollate.recipes.base import MAIN, Outputs, Recipe
from tabcollate.recipes.chained import Chain
from tabcollate.recipes.padded import Pad
from tabcollate.wrapped import Wrapped

pad = Pad()
pad8 = Pad(multiple=8)
pad2d = Pad(multiple=(1, 1))
pad2d8 = Pad(multiple=(1, 8))
chain = Chain()

_BOOL = target_of(torch.bool)


@dataclass(frozen=True, kw_only=True, repr=False)
class Track(Recipe):
    """Where another recipe puts the values: a `Pad`'s mask, or a `Chain`'s batch index."""

    of: Pad | Chain

    def __call__(self, input: Any) -> Wrapped:
        if self.of._axes == 2 and getattr(input, "ndim", 2) != 2 and _holds_numbers(input):
            raise CollateError(
                f"expected an array of 2 dimensions but found {input.ndim}. "
                "Use track_mask for others."
            )
        return Wrapped(self, input)

    def _apply(self, name: Any, column: Column, options: Options) -> Outputs:
        rows = self._structure(column, options)
        if isinstance(self.of, Chain):
            return {MAIN: torch.from_numpy(batch_index(rows.lengths()))}
        axes = self.of._axes
        if axes == 2 and rows.rank != 2:
            raise CollateError(
                f"expected rows of 2 dimensions but found {rows.rank}. Use track_mask."
            )
        offsets = rows.offsets[:axes]
        ones = Ragged(np.ones(offsets[-1][-1], bool), offsets, None, True, rows.widths[:axes])
        mask = pad_rows(ones, self.of._box(ones), b"\0", _BOOL, options.max_padding_bytes)
        return {MAIN: torch.from_numpy(mask)}

    def _structure(self, column: Column, options: Options) -> Ragged:
        """The rows' shapes. Their values don't matter, and may be labels."""
        if isinstance(column, list) and set(map(type, column)) <= {np.ndarray, torch.Tensor}:
            shapes = list(map(attrgetter("shape"), column))
            ranks = set(map(len, shapes))
            if ranks == {2} or (self.of._axes == 1 and min(ranks, default=0) > 0):
                return _from_shapes(shapes, self.of._axes)
        reader = Reader(FLOAT32, options.max_padding_bytes, options.parse_lists, expects_lists=True)
        try:
            return self.of._rows(column, reader)
        except HasFields:
            raise
        except CollateError as error:
            try:
                return self.of._rows(column, replace(reader, codes={}, unknown=0))
            except CollateError:
                raise error from None


def _from_shapes(shapes: list[Any], axes: int) -> Ragged:
    sizes = np.stack([np.fromiter(map(itemgetter(axis), shapes), np.int64) for axis in range(axes)])
    levels = [offsets_of(sizes[0])] if axes == 1 else levels_of(sizes.T, MAX_PADDING_BYTES)
    return Ragged(np.empty(0), tuple(levels), widths=tuple(sizes.max(axis=1).tolist()))


def _holds_numbers(array: Any) -> bool:
    """A column of lists or text has one axis, whatever its rows have."""
    return isinstance(array, torch.Tensor) or (
        isinstance(array, np.ndarray) and array.dtype.kind in "biufc"
    )


track_mask = Track(of=pad)
track_mask8 = Track(of=pad8)
track_mask2d = Track(of=pad2d)
track_mask2d8 = Track(of=pad2d8)
track_batch = Track(of=chain)
