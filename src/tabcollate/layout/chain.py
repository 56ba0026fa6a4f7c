"""Joins rows on their first axis."""

from __future__ import annotations

import numpy as np

from tabcollate.errors import CollateRuntimeError
from tabcollate.kernels.contract import Array
from tabcollate.layout.pad import own_values
from tabcollate.ragged import Ragged


def chain(ragged: Ragged) -> Array:
    """The rows' items must all have one shape, since nothing would mark padding."""
    box = ragged.box()[1:] if len(ragged.offsets) > 1 else []
    row = ragged.odd_row([0, *box], first_level=1)
    if row is not None:
        raise CollateRuntimeError(
            "only the first axis may differ, but this row's inner lists differ from others. "
            "Use Pad(), or cut them to one length with max_length=(None, ...).",
            row=row,
        )
    return own_values(ragged).reshape(int(ragged.offsets[0][-1]), *box, *ragged.values.shape[1:])


def batch_index(lengths: Array) -> Array:
    """The row of each item."""
    return np.repeat(np.arange(len(lengths), dtype=np.int64), lengths)


def positions(offsets: Array) -> Array:
    """The place of each item in its row."""
    places = np.arange(int(offsets[-1]), dtype=np.int64)
    places -= np.repeat(offsets[:-1], np.diff(offsets))
    return places
