"""Prepares the columns of one batch for their recipes, splitting and decoding each only once."""

from __future__ import annotations

from collections.abc import Collection, Container, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from tabcollate.core.faults import HasFields
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.core.reshape import split_columns
from tabcollate.engine import stages
from tabcollate.engine.blocks import prepare_blocks
from tabcollate.engine.fields import Fields
from tabcollate.engine.read import read_column
from tabcollate.errors import CollateError, in_column
from tabcollate.recipes.base import Outputs, Reading, Recipe
from tabcollate.sources.batch import Batch
from tabcollate.sources.column import Column, as_column
from tabcollate.sources.export import object_array, to_list
from tabcollate.sources.fields import split_fields, with_dicts_read


def collate_column(
    recipe: Recipe, name: Hashable, column: Column, options: Options
) -> dict[str, Any]:
    """One column's outputs by flag, outside any batch."""
    outputs = ColumnReader(options).outputs(recipe, name, column)
    if outputs is None:
        raise HasFields
    return {flag: values[0] for flag, values in outputs.items()}


class ColumnReader:
    """`wanted` has the names that may be fields, and `shared` those that several steps read."""

    def __init__(
        self, options: Options, wanted: Collection[Hashable] = (), shared: Container[Hashable] = ()
    ) -> None:
        self.options, self._wanted, self._shared = options, wanted, shared
        self._decoded: dict[Hashable, Ragged | None] = {}

    @cached_property
    def fields(self) -> Fields:
        return Fields(self._wanted, self.options)

    def outputs(self, recipe: Recipe, name: Hashable, column: Column) -> Outputs | None:
        """None if the column has fields. A recipe with sources finds them among those."""
        if recipe.reads in ("nothing", "cells"):
            cells = object_array(to_list(column) if recipe.reads == "cells" else [])
            return recipe.lay_out([Ragged(cells)], 1, self.options)
        if sources := recipe.sources():
            fields = split_fields(with_dicts_read(column))
            batch = Batch(tuple(fields), list(fields.values()))
            return ColumnReader(self.options, sources).joined(recipe, batch)
        rows = self.prepare(name, column, recipe.reading(self.options))
        return None if rows is None else recipe.lay_out([rows], 1, self.options)

    def joined(self, recipe: Recipe, batch: Batch, indices: list[int] | None = None) -> Outputs:
        """`indices` are those of the sources, if all are known to be columns of the batch."""
        names = recipe.sources()
        if indices is None:
            batch = Batch(names, [self.fields.find(name, batch) for name in names])
            indices = list(range(len(names)))
        columns = list(self._sources(batch, indices, names, recipe.reading(self.options)))
        return recipe.lay_out(columns, 1, self.options)

    def prepare(self, name: Hashable, column: Column, reading: Reading) -> Ragged | None:
        if name in self._shared and not reading.shapes_only:
            if (key := (name, reading.codec)) not in self._decoded:
                self._decoded[key] = read_column(column, reading.codec)
            # A fault may lie in a part that is cut off, which only reading with the cut shows.
            if (rows := self._decoded[key]) is not None and not rows.faults:
                return stages.finish(
                    replace(rows, fresh=False), name, column, reading, self.options
                )
        return stages.prepare(name, column, reading, self.options)

    def _sources(
        self, batch: Batch, indices: list[int], names: Sequence[Hashable], reading: Reading
    ) -> Iterator[Ragged]:
        for part, block in prepare_blocks(batch, indices, names, reading, self.options, True):
            if block is not None:
                is_matrix = reading.side_by_side and not block.offsets
                yield from [block] if is_matrix else split_columns(block, len(part))
            for place in part if block is None else ():
                with in_column(name := names[place]):
                    column = as_column(batch.value(indices[place]))
                    rows = self.prepare(name, column, reading)
                    yield from self._all_fields(name, column, reading) if rows is None else [rows]

    def _all_fields(self, name: Hashable, column: Column, reading: Reading) -> Iterator[Ragged]:
        fields = self.fields.of(name, column)
        if not fields.names or not reading.side_by_side:
            problem = "it has no fields to stack" if reading.side_by_side else "it has fields"
            raise CollateError(f"{problem}. Name them, as in 'parent.child'.")
        # By name, since the order of a dict's keys may change from batch to batch.
        order = sorted(range(len(fields.names)), key=lambda index: str(fields.names[index]))
        self.fields.check_padding(name, order, self.options)
        return self._sources(fields, order, [fields.names[index] for index in order], reading)
