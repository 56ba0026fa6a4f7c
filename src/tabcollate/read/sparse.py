"""Reads Spark ML's vectors, dense or sparse, from their struct form."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tabcollate.dtypes import INT64
from tabcollate.kernels.contract import MISSING
from tabcollate.ragged import Ragged, offsets_of
from tabcollate.read.column import Column
from tabcollate.read.faults import HasFields, bad_sparse, too_sparse

if TYPE_CHECKING:
    from tabcollate.read.reader import Reader

SPARK_FIELDS = frozenset(["type", "size", "indices", "values"])
_SPARSE, _DENSE = 0, 1


def read_vectors(fields: dict[str, Column], reader: Reader, depth: int) -> Ragged:
    integers = reader.plain(INT64)
    kinds, sizes = (integers.read(fields[name], depth) for name in ("type", "size"))
    indices = integers.read(fields["indices"], depth).with_rank(1).with_levels(1)
    stored = reader.read(fields["values"], depth).with_rank(1).with_levels(1)
    if kinds.rank or sizes.rank or indices.rank > 1 or stored.rank > 1:
        raise HasFields
    sparse = (kinds.values == _SPARSE) & ~kinds.missing()
    counts = stored.lengths()
    wrong = sparse & (sizes.missing() | (sizes.values < 0) | (indices.lengths() != counts))
    wrong |= ~sparse & (kinds.values != _DENSE) & (counts > 0)
    if sizes.flags is not None:
        wrong |= sparse & (sizes.flags & ~np.uint8(MISSING) > 0)
    if wrong.any():
        raise bad_sparse(int(wrong.argmax()))
    if not sparse.any():
        return stored

    lengths = np.where(sparse, sizes.values, counts)
    if (lengths - counts).sum(dtype=np.float64) * stored.values.itemsize > reader.max_bytes:
        raise too_sparse(int(lengths.max()), int(lengths.argmax()), reader.max_bytes)
    rows = np.repeat(np.arange(len(counts)), counts)
    places = np.arange(len(rows)) - stored.offsets[0][rows]
    given = indices.take(np.flatnonzero(sparse))
    places[sparse[rows]] = (
        given.values if given.flags is None else np.where(given.flags, -1, given.values)
    )
    outside = (places < 0) | (places >= lengths[rows])
    offsets = offsets_of(lengths)
    places += offsets[rows]
    if not outside.any():
        ordered = np.sort(places)
        outside = np.isin(places, ordered[1:][ordered[1:] == ordered[:-1]])
    if outside.any():
        raise bad_sparse(int(rows[outside.argmax()]))

    dense = Ragged(np.zeros(offsets[-1], stored.values.dtype), (offsets,), fresh=True)
    dense.values[places] = stored.values
    if stored.flags is not None:
        dense.flags = np.zeros(offsets[-1], np.uint8)
        dense.flags[places] = stored.flags
    return dense
