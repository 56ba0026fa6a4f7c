"""Goes through the columns and fields that a plan reads, and makes no outputs."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from tabcollate.engine.outputs import Collector
from tabcollate.engine.plan import Group
from tabcollate.engine.routes import is_dropped
from tabcollate.engine.run import Run
from tabcollate.errors import in_column
from tabcollate.recipes.base import Outputs, Recipe
from tabcollate.recipes.reading import Reading
from tabcollate.sources.batch import Batch
from tabcollate.sources.column import Column, as_column


class Use(NamedTuple):
    """One column, as one key's recipe reads it."""

    key: Hashable
    name: Hashable
    column: Column
    recipe: Recipe
    reading: Reading
    is_wrapped: bool = False


class Walk(Run):
    def visit(self, use: Use) -> bool:
        """False if the column turns out to have fields, which are then visited."""
        raise NotImplementedError

    def walk(self) -> None:
        self.collate()

    def together(self, batch: Batch, group: Group, outputs: Collector) -> Sequence[int]:
        return range(len(group.keys))

    def directly(self, batch: Batch, group: Group, member: int, is_simple: bool) -> Outputs | None:
        step = group.steps[member]
        for name in step.inputs:
            self._visit_source(
                step.name, name, self.fields.find(name, batch), group.recipes[member]
            )
        return {} if step.inputs else None

    def of_value(
        self, recipe: Recipe, name: Hashable, value: Any, is_wrapper: bool
    ) -> Outputs | None:
        if is_dropped(recipe) or recipe.sources():
            return {}
        use = Use(name, name, as_column(value), recipe, recipe.reading(self.options), is_wrapper)
        return {} if self.visit(use) else None

    def _visit_source(self, key: Hashable, name: Hashable, value: Any, recipe: Recipe) -> None:
        with in_column(name):
            use = Use(key, name, as_column(value), recipe, recipe.reading(self.options, name))
            if not self.visit(use):
                fields, order = self.all_fields(name, use.column, use.reading)
                for index in order:
                    self._visit_source(key, fields.names[index], fields.value(index), recipe)
