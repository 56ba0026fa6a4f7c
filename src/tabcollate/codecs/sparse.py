"""Writes Spark ML's vectors, dense or sparse, as dense rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tabcollate.core.faults import bad_sparse, too_sparse
from tabcollate.core.ragged import Ragged, offsets_of, refused
from tabcollate.core.reshape import take
from tabcollate.kernels.contract import MISSING, Array

_SPARSE, _DENSE = 0, 1


def densify(
    kinds: Ragged, sizes: Ragged, indices: Ragged, stored: Ragged, max_bytes: int
) -> Ragged:
    """From the decoded fields `type`, `size`, `indices` and `values`."""
    sparse = (kinds.values == _SPARSE) & ~kinds.missing()
    counts = stored.lengths()
    wrong = sparse & (sizes.missing() | (sizes.values < 0) | (indices.lengths() != counts))
    wrong |= ~sparse & (kinds.values != _DENSE) & (counts > 0)
    if sizes.flags is not None:
        wrong |= sparse & (sizes.flags & ~np.uint8(MISSING) > 0)
    if wrong.any():
        return refused([bad_sparse(row) for row in np.flatnonzero(wrong).tolist()])
    ranks = (~kinds.missing()).view(np.uint8)
    if not sparse.any():
        return replace(stored, ranks=ranks)

    given = take(indices, np.flatnonzero(sparse))
    places = given.values if given.flags is None else np.where(given.flags, -1, given.values)
    return scatter(replace(stored, ranks=ranks), sparse, sizes.values, places, max_bytes)


def scatter(stored: Ragged, sparse: Array, sizes: Array, indices: Array, max_bytes: int) -> Ragged:
    """Puts the values of the `sparse` rows at `indices`, amid zeros."""
    counts = stored.lengths()
    lengths = np.where(sparse, sizes, counts)
    implied = int((lengths - counts).sum(dtype=np.float64)) * stored.values.itemsize
    if implied > max_bytes:
        raise too_sparse(int(lengths.max()), int(lengths.argmax()), max_bytes)
    rows = np.repeat(np.arange(len(counts)), counts)
    places = np.arange(len(rows)) - stored.offsets[0][rows]
    places[sparse[rows]] = indices
    outside = (places < 0) | (places >= lengths[rows])
    offsets = offsets_of(lengths)
    places += offsets[rows]
    if not outside.any():
        ordered = np.sort(places)
        outside = np.isin(places, ordered[1:][ordered[1:] == ordered[:-1]])
    if outside.any():
        return refused([bad_sparse(row) for row in np.unique(rows[outside]).tolist()])

    dense = Ragged(np.zeros(offsets[-1], stored.values.dtype), (offsets,), fresh=True)
    dense.ranks, dense.implied = stored.ranks, implied
    dense.values[places] = stored.values
    if stored.flags is not None:
        dense.flags = np.zeros(offsets[-1], stored.flags.dtype)
        dense.flags[places] = stored.flags
    return dense
