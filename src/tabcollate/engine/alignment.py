"""Columns whose rows must be as long as another's: those of `like`, and aligned ones."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.codecs.shapes import ShapeCodec
from tabcollate.core.dtypes import FLOAT32
from tabcollate.core.jagged import jagged_tensor
from tabcollate.core.ragged import offsets_of
from tabcollate.core.reshape import slice_bounds, with_rank
from tabcollate.engine.program import Alignment, Source
from tabcollate.engine.read import read_column
from tabcollate.errors import CollateRuntimeError, first_of, in_column
from tabcollate.kernels.contract import Array
from tabcollate.sources.column import Column
from tabcollate.sources.select import list_lengths
from tabcollate.sources.to_arrow import list_array


def lengths_of(source: Source, column: Column) -> Array | None:
    """After `take`. None if the column has fields, or cells that its own ops will refuse."""
    codec, take = source.reading.codec, source.reading.take
    with in_column(source.field.name):
        if (lengths := list_lengths(column)) is None:
            rows = read_column(column, codec)
            if rows is not None and rows.faults:  # which may lie in what is cut off
                shapes = ShapeCodec(
                    FLOAT32, codec.max_bytes, codec.parse_lists, True, 1, codec.separator
                )
                rows = read_column(column, shapes)
            if rows is None or rows.faults:
                return None
            lengths = with_rank(rows, 1).lengths()
    return lengths if take is None else slice_bounds(lengths, take)[1]


def check(alignment: Alignment, follower: Column, leader: Column, rows: Array | None) -> None:
    """`rows` says which of the batch's the columns hold, if not all."""
    own, theirs = lengths_of(alignment.follower, follower), lengths_of(alignment.leader, leader)
    if own is None or theirs is None or np.array_equal(own, theirs):
        return
    otherwise = ", or route this column to Drop() by name" if alignment.is_optional else ""
    raise first_of(
        CollateRuntimeError(
            f"this row has {own[place]} items, but that of {alignment.leader_key!r} has "
            f"{theirs[place]}. Give them the same length{otherwise}.",
            column=alignment.follower.field.name,
            row=place if rows is None else int(rows[place]),
        )
        for place in np.flatnonzero(own != theirs).tolist()
    )


def wanted_lengths(alignment: Alignment, leader: Column) -> Array | None:
    """How long the follower's rows must be for its `take` to leave the leader's lengths."""
    lengths, take = lengths_of(alignment.leader, leader), alignment.follower.reading.take
    if take is None or lengths is None:
        return lengths
    longest = int(lengths.max(initial=0))
    most = longest * abs(take.step or 1) + abs(take.start or 0) + abs(take.stop or 0)
    left = slice_bounds(np.arange(min(most, 1 << 22) + 1), take)[1]
    return np.asarray(np.searchsorted(np.maximum.accumulate(left), lengths))


def missing_items(lengths: Array) -> pa.ChunkedArray:
    offsets = offsets_of(lengths)
    return pa.chunked_array([list_array(offsets, pa.nulls(int(offsets[-1])))])


def share_offsets(outputs: dict[Any, Any], pairs: Iterable[tuple[Hashable, Hashable]]) -> None:
    """Torch adds two jagged tensors only if they have the very same offsets."""
    firsts: dict[Hashable, Any] = {}
    for key, leader in pairs:
        own, theirs = outputs.get(key, ()), outputs.get(leader, ())
        if getattr(own, "is_nested", False):
            offsets = firsts.setdefault(
                leader, (theirs if getattr(theirs, "is_nested", False) else own).offsets()
            )
            if offsets is not own.offsets() and (offsets.is_meta or offsets.equal(own.offsets())):
                outputs[key] = jagged_tensor(own.values(), offsets)
