"""Chooses the recipe that lays a column out."""

from __future__ import annotations

import math
from collections.abc import Container
from typing import Any

import numpy as np
import torch

from tabcollate.core.ragged import MAX_PADDING_BYTES, Ragged
from tabcollate.recipes import Chain, Pad, Recipe, Scalar
from tabcollate.report.findings import Lengths
from tabcollate.report.shape import padded_shape, padding_share

_WASTEFUL = 0.9


def choose_layout(
    name: Any,
    ragged: Ragged,
    lengths: tuple[Lengths, ...],
    options: dict[str, Any],
    taken: Container[Any],
) -> tuple[Recipe, list[str]]:
    """`options` say how values are read. `taken` has the keys that an extra output must avoid."""
    if not ragged.rank:
        return Scalar(**options), []

    def first_free(*flags: str) -> dict[str, Any]:
        return next(({flag: True} for flag in flags if f"{name}_{flag}" not in taken), {})

    options = {**options, "ndim": ragged.rank}
    rows, *box = padded_shape(ragged)
    inner_lists = ragged.offsets[1:]
    uneven = any((np.diff(each) != box[axis]).any() for axis, each in enumerate(inner_lists, 1))
    share = padding_share(ragged)
    if share:  # the pad value could be taken for data
        marks = first_free("valid", "mask") if uneven else first_free("mask", "lengths", "valid")
    else:
        marks = {}
    most = MAX_PADDING_BYTES // options.get("dtype", torch.float32).itemsize
    if rows * math.prod(box) - ragged.values.size <= most:
        note = "Nearly all of the tensor is padding. Consider max_length= or Chain()."
        return Pad(**options, **marks), [note] * (share > _WASTEFUL)
    if not uneven:
        marks = first_free("offsets", "lengths", "batch_index")
        note = "Padding these rows would pass max_padding_bytes, so they are chained."
        return Chain(**options, **marks), [note]
    limits = [max(each.p99, 1) for each in lengths]
    while rows * math.prod(limits) > most and max(limits) > 1:
        limits[limits.index(max(limits))] //= 2
    note = "Padding these rows would pass max_padding_bytes, so long lists are cut."
    return Pad(**options, **marks, max_length=tuple(limits)), [note]
