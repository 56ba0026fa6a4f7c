"""Makes a column into a block of a matrix."""

from __future__ import annotations

import math

import numpy as np

from tabcollate.errors import CollateRuntimeError
from tabcollate.kernels.contract import Array
from tabcollate.ragged import Ragged


def as_matrix(ragged: Ragged, fill: Array | None) -> Array:
    """One row of equal width for each. A missing row, which is an empty one, needs `fill`."""
    box = ragged.box()
    width = math.prod(box) * math.prod(ragged.values.shape[1:])
    if ragged.values.size == len(ragged) * width:
        return ragged.values.reshape(len(ragged), width)
    lengths = ragged.lengths()
    present = np.flatnonzero(lengths) if fill is not None else np.arange(len(lengths))
    row = ragged.take(present).odd_row(box)
    if row is not None:
        row = int(present[row])
        remedy = "Give fill= for missing rows" if lengths[row] == 0 else "Mend the row"
        raise CollateRuntimeError(
            f"Stack needs lists of one shape, but this row, of length {lengths[row]}, differs from "
            f"others. {remedy}, or route the column with Pad().",
            row=row,
        )
    out = np.full((len(ragged), width), fill, ragged.values.dtype)
    out[present] = ragged.values.reshape(len(present), width)
    return out
