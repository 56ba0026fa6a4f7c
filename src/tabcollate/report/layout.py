"""Chooses how a column is laid out."""

from __future__ import annotations

import math
from collections.abc import Container, Hashable

import torch

from tabcollate.core.ragged import MAX_PADDING_BYTES
from tabcollate.recipes import Chain, Pad, Scalar
from tabcollate.report.kinds import Inferred
from tabcollate.report.measure import RecipeOptions

_WASTEFUL = 0.9  # a share of padding


def laid_out(column: Inferred, options: RecipeOptions, taken: Container[Hashable]) -> Inferred:
    """As a Scalar, or padded, or else in the way that stays within the limit on padding."""
    values = column.values
    if not values.rows.rank:
        return column.reporting(recipe=Scalar(**options))

    def first_free(*flags: str) -> RecipeOptions:
        """The first flag whose key is not in `taken`, if there is one."""
        return next(({flag: True} for flag in flags if f"{column.name}_{flag}" not in taken), {})

    options = {**options, "ndim": values.rows.rank}
    is_uneven = any(axis.min < axis.max for axis in values.lengths[1:])
    marks = first_free("valid", "mask") if is_uneven else first_free("mask", "lengths", "valid")
    most = MAX_PADDING_BYTES // (options.get("dtype") or torch.float32).itemsize
    if math.prod(values.padded_shape) - values.rows.values.size <= most:
        column = column.reporting(recipe=Pad(**options, **(marks if values.padding else {})))
        note = "Nearly all of the tensor is padding. Consider max_length= or Chain()."
        return column.noting(note) if values.padding > _WASTEFUL else column
    if not is_uneven:
        options.pop("value", None)
        recipe = Chain(**options, **first_free("offsets", "lengths", "batch_index"))
        note = "Padding these rows would pass max_padding_bytes, so they are chained."
        return column.reporting(recipe=recipe).noting(note)
    limits = [max(axis.p99, 1) for axis in values.lengths]
    while len(values.rows) * math.prod(limits) > most and max(limits) > 1:
        limits[limits.index(max(limits))] //= 2
    note = "Padding these rows would pass max_padding_bytes, so long lists are cut."
    return column.reporting(recipe=Pad(**options, **marks, max_length=tuple(limits))).noting(note)
