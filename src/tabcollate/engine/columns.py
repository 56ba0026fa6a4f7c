"""Prepares the columns of one batch for their recipes, splitting and decoding each only once."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any

from tabcollate.codecs.numbers import Codec
from tabcollate.core.faults import HasFields
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.core.reshape import split_columns
from tabcollate.engine import stages
from tabcollate.engine.blocks import prepare_blocks
from tabcollate.engine.fields import Blanks, Fields, Wanted
from tabcollate.engine.read import read_column
from tabcollate.errors import CollateError, in_column, name_column
from tabcollate.recipes.base import Flag, Outputs, Recipe
from tabcollate.recipes.reading import Reading
from tabcollate.sources.batch import Batch, Names
from tabcollate.sources.column import Column, as_column
from tabcollate.sources.export import object_array, to_list
from tabcollate.sources.fields import split_fields, with_dicts_read
from tabcollate.sources.select import is_arrow_lists


def collate_column(
    recipe: Recipe, name: Hashable, column: Column, options: Options
) -> dict[Flag, Any]:
    """One column's outputs by flag, outside any batch."""
    outputs = ColumnReader(options).outputs(recipe, name, column, is_wrapper=True)
    if outputs is None:
        raise HasFields
    return {flag: values[0] for flag, values in outputs.items()}


class ColumnReader:
    """`wanted` has the names that may be fields, and `shared` those that are read several times."""

    def __init__(
        self,
        options: Options,
        wanted: Wanted = (),
        shared: Container[Hashable] = (),
        blanks: Blanks | None = None,
    ) -> None:
        self.options, self.wanted, self._shared, self._blanks = options, wanted, shared, blanks
        self._decoded: dict[Hashable, Ragged | None] = {}

    @cached_property
    def fields(self) -> Fields:
        return Fields(self.wanted, self.options, self._blanks)

    def outputs(
        self, recipe: Recipe, name: Hashable, column: Column, is_wrapper: bool = False
    ) -> Outputs | None:
        """None if the column has fields. A recipe with sources finds them among those."""
        if is_wrapper and (recipe.leader() is not None or recipe.aligned()):
            raise CollateError(
                "this recipe refers to another column, which a wrapper can't. Route it instead."
            )
        if sources := recipe.sources():
            fields = split_fields(with_dicts_read(column))
            batch = Batch(tuple(fields), list(fields.values()))
            return ColumnReader(self.options, sources).joined(recipe, sources, batch)
        if recipe.reads in ("nothing", "cells"):
            return self._cells(recipe, column if recipe.reads == "cells" else [])
        rows = self.prepare(name, column, recipe.reading(self.options))
        return None if rows is None else recipe.lay_out([rows], 1, self.options)

    def joined(
        self, recipe: Recipe, names: Names, batch: Batch, indices: list[int] | None = None
    ) -> Outputs:
        """`indices` are those of `names`, if all are known to be columns of the batch."""
        if indices is None:
            batch, indices = self.fields.gather(names, batch)
        if recipe.reads == "cells":
            return self._cells(recipe, as_column(batch.value(indices[0])))
        if recipe.reads_alike():
            columns = list(
                self._sources(batch, indices, names, recipe, recipe.reading(self.options))
            )
        else:
            columns = list(self._each_source(batch, indices, names, recipe))
        try:
            return recipe.lay_out(columns, 1, self.options)
        except CollateError as error:
            name_column(error, recipe.option("source"))
            raise

    def prepare(self, name: Hashable, column: Column, reading: Reading) -> Ragged | None:
        if (
            name in self._shared
            and not reading.shapes_only
            and not (reading.early_cut[0] and is_arrow_lists(column))
        ):
            # A fault may lie in a part that is cut off, which only reading with the cut shows.
            rows = self.decoded(name, column, reading.codec)
            if rows is not None and not rows.faults:
                return stages.finish(
                    replace(rows, fresh=False), name, column, reading, self.options
                )
        return stages.prepare(name, column, reading, self.options)

    def decoded(self, name: Hashable, column: Column, codec: Codec) -> Ragged | None:
        """The whole column, which must not be changed."""
        if (name, codec) not in self._decoded:
            self._decoded[name, codec] = read_column(column, codec)
        return self._decoded[name, codec]

    def _cells(self, recipe: Recipe, column: Column) -> Outputs:
        return recipe.lay_out([Ragged(object_array(to_list(column)))], 1, self.options)

    def _each_source(
        self, batch: Batch, indices: list[int], names: Sequence[Hashable], recipe: Recipe
    ) -> Iterator[Ragged]:
        """Neighbours that have one reading are still read together."""
        readings = [recipe.reading(self.options, name) for name in names]
        for reading, run in groupby(range(len(names)), readings.__getitem__):
            part = slice((places := list(run))[0], places[-1] + 1)
            yield from self._sources(batch, indices[part], names[part], recipe, reading)

    def _sources(
        self,
        batch: Batch,
        indices: list[int],
        names: Sequence[Hashable],
        recipe: Recipe,
        reading: Reading,
    ) -> Iterator[Ragged]:
        for part, block in prepare_blocks(batch, indices, names, reading, self.options, True):
            if block is not None:
                is_matrix = reading.side_by_side and not block.offsets
                yield from [block] if is_matrix else split_columns(block, len(part))
            for place in part if block is None else ():
                with in_column(name := names[place]):
                    column = as_column(batch.value(indices[place]))
                    if (rows := self.prepare(name, column, reading)) is not None:
                        yield rows
                    else:
                        fields, order = self.all_fields(name, column, reading)
                        yield from self._each_source(
                            fields, order, [fields.names[i] for i in order], recipe
                        )

    def all_fields(
        self, name: Hashable, column: Column, reading: Reading
    ) -> tuple[Batch, list[int]]:
        """Those of a source, and the order in which they are stacked."""
        fields = self.fields.of(name, column)
        if not (fields.names or self.options.fitting) or not reading.side_by_side:
            problem = "it has no fields to stack" if reading.side_by_side else "it has fields"
            raise CollateError(f"{problem}. Name them, as in 'parent.child'.")
        # By name, since the order of a dict's keys may change from batch to batch.
        order = sorted(range(len(fields.names)), key=lambda index: str(fields.names[index]))
        self.fields.check_padding(name, order, self.options)
        return fields, order
