"""A batch as a program sees it: columns in groups, and a schema that is cheap to compare."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

from tabcollate.engine.fields import Blanks, Fields, Wanted, with_blanks
from tabcollate.engine.issues import Issues
from tabcollate.errors import in_column
from tabcollate.kernels.contract import ColumnKind
from tabcollate.recipes.base import Recipe
from tabcollate.sources.batch import Batch, Names, Struct
from tabcollate.sources.column import Column, as_column
from tabcollate.sources.fields import field_name
from tabcollate.sources.select import without_cells
from tabcollate.wrapped import unwrap


@dataclass(frozen=True, slots=True, eq=False)
class Field:
    """A column, or a field of one."""

    name: Hashable
    kind: ColumnKind
    group: int
    index: int
    struct: Struct | None = None  # its own fields, where Arrow's type has them
    path: tuple[int, ...] = ()  # from the group's column to it, through such structs
    parent: Field | None = None  # the last of them


class Request(NamedTuple):
    """What only the batch can tell, and the compiler must know.

    "split" asks for a column's fields, if it has any, and "nested" says that it has.
    """

    what: Literal["split", "nested", "unwrap", "add"]
    field: Field | None = None
    names: Wanted = ()  # the fields that are routed, or the columns to add
    used: Sequence[int] = ()  # the columns that those must be as long as


class Columns:
    """The first group is the batch. Each request that was answered has added one."""

    __slots__ = ("_blanks", "_fields", "answers", "batch", "groups", "hooked", "schema")

    def __init__(self, batch: Batch, blanks: Blanks | None = None) -> None:
        self.batch, self.groups, self._blanks = batch, [batch], blanks
        self.schema: Hashable = batch.schema
        # By what was asked and of which column: the group, and a wrapper's recipe.
        self.answers: dict[tuple[str, Hashable], tuple[int, Recipe | None]] = {}
        self.hooked: dict[Hashable, object] = {}  # so that a hook is called once for a column
        self._fields: dict[Field, Batch] | None = None

    def fields_in(self, group: int) -> list[Field]:
        names, kinds, _, structs = self.groups[group].schema
        by_index = dict(structs or ())
        return [
            Field(name, ColumnKind(kinds[index]), group, index, by_index.get(index))
            for index, name in enumerate(names)
        ]

    def present(self, fields: list[Field]) -> Names:
        """Those of one column's fields that some row has."""
        is_split = fields and fields[0].parent is None
        return self.groups[fields[0].group].present_names() if is_split else names_of(fields)

    def answer(self, request: Request, issues: Issues, precision: int | None) -> None:
        """`precision` is as for `read_dicts`."""
        what, field, names, _ = request
        recipe, name = None, field and field.name
        if field is None:
            count = self.batch.row_count(request.used)
            group = Batch(tuple(names), [[None] * count for _ in names])
        elif what == "unwrap":
            with in_column(name):
                value, recipe = unwrap(self.value(field), None)
            group = Batch((name,), [value])
        elif (split := self.answers.get(("split", name))) is not None:
            group = self.groups[split[0]]
        else:
            group = self._split(field, Fields(names, precision, refuses_matrices=True), issues)
        self.answers[what, name] = len(self.groups), recipe
        self.groups.append(group)
        # Equal recipes may differ, as 0.0 and -0.0 do. The program keeps the recipe, and its id.
        self.schema = self.schema, what, name, group.schema, len(group.present_names()), id(recipe)

    def value(self, field: Field) -> Any:
        if field.parent is None:
            return self.groups[field.group].value(field.index)
        if self._fields is None:
            self._fields = {}
        if (parent := field.parent) not in self._fields:
            self._fields[parent] = Fields().split(parent.name, self.column(parent))
        return self._fields[parent].value(field.path[-1])

    def given(self, field: Field) -> Any:
        """As the caller would have taken it from the batch."""
        return self.value(field) if field.parent else self.groups[field.group].given(field.index)

    def column(self, field: Field) -> Column:
        with in_column(field.name):
            value = self.value(field)
            if field.kind is not ColumnKind.WRAPPED:
                unwrap(value, None)  # which refuses wrappers on some cells only
            return as_column(value)

    def _split(self, field: Field, splitter: Fields, issues: Issues) -> Batch:
        split = partial(splitter.split, field.name)
        with in_column(field.name):
            column = as_column(self.value(field))
            if (fields := issues.attempt(field.name, split, column)) is None:
                fields = split(as_column(without_cells(column, issues.rows_of(field.name))))
        return with_blanks(fields, self._blanks) if self._blanks else fields


def fields_of_struct(field: Field, struct: Struct) -> list[Field]:
    return [
        Field(
            field_name(field.name, name),
            ColumnKind.VALUES,
            field.group,
            field.index,
            inner,
            (*field.path, place),
            field,
        )
        for place, (name, inner) in enumerate(struct)
    ]


def names_of(fields: list[Field]) -> Names:
    return tuple(field.name for field in fields)
