"""Ready-made recipes, under torch_brain's names."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from tabcollate.codecs.shapes import ShapeCodec
from tabcollate.core.dtypes import FLOAT32
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.errors import CollateError
from tabcollate.recipes import layouts
from tabcollate.recipes.base import MAIN, Outputs, Recipe
from tabcollate.recipes.chained import Chain
from tabcollate.recipes.padded import Pad
from tabcollate.recipes.reading import Reading
from tabcollate.recipes.rows import per_axis
from tabcollate.wrapped import Wrapped

pad = Pad()
pad8 = Pad(multiple=8)
pad2d = Pad(multiple=(1, 1))
pad2d8 = Pad(multiple=(1, 8))
chain = Chain()


@dataclass(frozen=True, kw_only=True, repr=False)
class Track(Recipe):
    """Where another recipe puts the values: a `Pad`'s mask, or a `Chain`'s batch index."""

    of: Pad | Chain

    reads = "shapes"

    @cached_property
    def _has_two_axes(self) -> bool:
        return self.of.reading(Options()).axes == 2

    def __call__(self, input: Any) -> Wrapped:
        if self._has_two_axes and getattr(input, "ndim", 2) != 2 and _holds_numbers(input):
            raise CollateError(
                f"expected an array of 2 dimensions but found {input.ndim}. "
                "Use track_mask for others."
            )
        return Wrapped(self, input)

    def reading(self, options: Options, source: Hashable = None) -> Reading:
        codec = ShapeCodec(FLOAT32, options.max_padding_bytes, options.parse_lists, True)
        return replace(self.of.reading(options), codec=codec, shapes_only=True)

    def lay_out(self, columns: list[Ragged], options: Options) -> Outputs:
        (rows,) = columns
        if isinstance(self.of, Chain):
            return {MAIN: torch.from_numpy(layouts.batch_index(rows))}
        multiples = per_axis(self.of.multiple)
        if self._has_two_axes and rows.rank != 2:
            raise CollateError(
                f"expected rows of 2 dimensions but found {rows.rank}. Use track_mask."
            )
        widths = layouts.padded_shape(rows, (), multiples)[: len(multiples) or 1]
        return {MAIN: torch.from_numpy(layouts.pad(rows, None, widths, b"\0"))}


def _holds_numbers(array: object) -> bool:
    """A column of lists or text has one axis, whatever its rows have."""
    return isinstance(array, torch.Tensor) or (
        isinstance(array, np.ndarray) and array.dtype.kind in "biufc"
    )


track_mask = Track(of=pad)
track_mask8 = Track(of=pad8)
track_mask2d = Track(of=pad2d)
track_mask2d8 = Track(of=pad2d8)
track_batch = Track(of=chain)
