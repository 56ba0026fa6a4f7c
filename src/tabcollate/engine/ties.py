"""Columns whose rows must be as long as another's: those of `like`, and aligned ones."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tabcollate.codecs.shapes import ShapeCodec
from tabcollate.core.dtypes import FLOAT32
from tabcollate.core.jagged import jagged_tensor
from tabcollate.core.reshape import slice_bounds, with_rank
from tabcollate.engine.columns import ColumnReader
from tabcollate.engine.plan import Plan
from tabcollate.engine.read import read_column
from tabcollate.engine.routes import Routes
from tabcollate.errors import CollateRuntimeError, first_of, in_column
from tabcollate.kernels.contract import Array
from tabcollate.recipes.base import Recipe
from tabcollate.recipes.reading import Reading
from tabcollate.sources.batch import Batch
from tabcollate.sources.column import Column, as_column
from tabcollate.sources.select import list_lengths


class End(NamedTuple):
    name: Hashable
    column: Column
    reading: Reading


class Tie(NamedTuple):
    follower: End
    leader: End
    leader_key: Hashable
    is_optional: bool = False  # the follower is a companion


def ties_of(
    key: Hashable,
    recipe: Recipe,
    batch: Batch,
    whole: Batch,
    routes: Routes,
    plan: Plan,
    reader: ColumnReader,
) -> Iterator[Tie]:
    """`batch` has the key's columns, and is `whole` or some column's fields."""

    def end(name: Hashable, its: Recipe, among: Batch) -> End:
        with in_column(name):
            return End(
                name, as_column(reader.fields.find(name, among)), its.reading(reader.options, name)
            )

    names = recipe.inputs(key) or (key,)
    if recipe.leader() is not None:
        leader, its = routes.leader_of(recipe)
        for name in () if leader in plan.skipped else names:
            yield Tie(
                end(name, recipe, batch),
                end((its.inputs(leader) or [leader])[0], its, whole),
                leader,
            )
    for name in recipe.aligned():
        is_optional = name in recipe.companions_of(key)
        yield Tie(end(name, recipe, batch), end(names[0], recipe, batch), key, is_optional)


def lengths_of(end: End, reader: ColumnReader) -> Array | None:
    """After `take`. None if the column has fields, or cells that its own step will refuse."""
    name, column, reading = end
    with in_column(name):
        if (lengths := list_lengths(column)) is None:
            rows, codec = reader.decoded(name, column, reading.codec), reading.codec
            if rows is not None and rows.faults:  # which may lie in what is cut off
                rows = read_column(
                    column,
                    ShapeCodec(
                        FLOAT32, codec.max_bytes, codec.parse_lists, True, 1, codec.separator
                    ),
                )
            if rows is None or rows.faults:
                return None
            lengths = with_rank(rows, 1).lengths()
    return lengths if reading.take is None else slice_bounds(lengths, reading.take)[1]


def check_tie(tie: Tie, reader: ColumnReader) -> None:
    own, theirs = lengths_of(tie.follower, reader), lengths_of(tie.leader, reader)
    if own is None or theirs is None or np.array_equal(own, theirs):
        return
    otherwise = ", or route this column to Drop() by name" if tie.is_optional else ""
    raise first_of(
        CollateRuntimeError(
            f"this row has {own[row]} items, but that of {tie.leader_key!r} has {theirs[row]}. "
            f"Give them the same length{otherwise}.",
            column=tie.follower.name,
            row=row,
        )
        for row in np.flatnonzero(own != theirs).tolist()
    )


def lengths_before(take: slice | None, lengths: Array) -> Array:
    """How long rows must be for `take` to leave these lengths."""
    if take is None:
        return lengths
    most = (
        int(lengths.max(initial=0)) * abs(take.step or 1)
        + abs(take.start or 0)
        + abs(take.stop or 0)
    )
    left = slice_bounds(np.arange(min(most, 1 << 22) + 1), take)[1]
    return np.asarray(np.searchsorted(np.maximum.accumulate(left), lengths))


def share_offsets(outputs: dict[Any, Any], pairs: list[tuple[Hashable, Hashable]]) -> None:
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
