"""Parses text ahead of collating, and changes nothing else."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import pyarrow as pa

from tabcollate.config.recipes import recipe_as_text
from tabcollate.engine.bad_rows import identify
from tabcollate.engine.core import Engine
from tabcollate.engine.fields import with_blanks
from tabcollate.engine.names import check_lengths
from tabcollate.engine.parse_column import parse_column
from tabcollate.engine.parse_fields import typed_fields
from tabcollate.engine.plan import Plan, make_plan, recipe_of_field
from tabcollate.engine.routes import is_dropped
from tabcollate.engine.run import Run
from tabcollate.errors import CollateError, in_column
from tabcollate.recipes.base import Recipe
from tabcollate.sources.batch import Batch
from tabcollate.sources.buffers import chunks_of
from tabcollate.sources.column import Column, SingleValue, as_column
from tabcollate.sources.containers import as_batch
from tabcollate.sources.export import to_list
from tabcollate.sources.fields import holds_text, split_fields
from tabcollate.sources.metadata import RECIPE, field_named, with_types_changed
from tabcollate.sources.select import take_rows
from tabcollate.sources.table_batch import TableBatch
from tabcollate.sources.to_arrow import as_text, to_arrow
from tabcollate.wrapped import unwrap


def parse_batch(data: Any, engine: Engine, *, unrouted: bool) -> pa.Table:
    """`unrouted` says whether columns without a recipe are parsed too."""
    given = as_batch(data, is_unread=engine.routes.is_unread).with_index(engine.routes.named)
    batch = engine.batch_of(given, True)
    plan = make_plan(batch.names, engine.routes, batch.stored_index)
    batch.excuse(plan.optional)
    check_lengths(batch)
    errors: list[CollateError] = []
    if engine.bad_rows.errors != "raise":
        batch, errors = _without_bad_cells(batch, engine, unrouted)
    try:
        table = _parse_all(given, batch, plan, engine, unrouted)
    except CollateError as error:
        identify([error], batch, engine.bad_rows.identify)
        raise
    engine.bad_rows.report(errors, engine.options)
    return table


def _without_bad_cells(
    batch: Batch, engine: Engine, unrouted: bool
) -> tuple[Batch, list[CollateError]]:
    """What only a layout can find is left for collating, as is a field to read as missing."""
    if (bad_cells := engine.run(batch, Run.find_bad_cells, not unrouted)[1]) is None:
        return batch, []
    errors = bad_cells.errors()
    if engine.bad_rows.errors == "missing":
        of_columns = [error for error in errors if error.column in batch.indices]
        return with_blanks(batch, bad_cells.blanks), of_columns
    batch.excuse(indices := range(len(batch.names)))
    return Batch(batch.names, [take_rows(batch.value(i), bad_cells.rows) for i in indices]), errors


def _parse_all(given: Batch, batch: Batch, plan: Plan, engine: Engine, unrouted: bool) -> pa.Table:
    users: dict[Hashable, list[Recipe | None]] = {name: [] for name in batch.names}
    for planned in plan.keys:
        for name in planned.inputs or [planned.name]:
            if name in users and not is_dropped(planned.recipe):
                users[name].append(planned.recipe)
    schema = given.table.schema if isinstance(given, TableBatch) else None
    fields, columns, changed = [], [], []
    for index, name in enumerate(batch.names):
        with in_column(name):
            if not users[name] and name not in plan.parents:
                batch.excuse([index])
            value, wrapper = unwrap(batch.value(index), None)
            array = _parsed(name, as_column(value), users[name], wrapper, plan, engine, unrouted)
            if schema is not None and array.type == given.value(index).type:
                field, array = schema.field(index), _as_stored(array, schema.field(index))
                field = field.with_nullable(True) if array.null_count else field
            else:
                field = _changed_field(name, array.type, schema and schema.field(index).metadata)
                changed.append(field.name)
            if wrapper is not None:
                noted = {RECIPE: recipe_as_text(wrapper)}
                field = field.with_metadata((field.metadata or {}) | noted)
        fields.append(field)
        columns.append(array)
    if len({field.name for field in fields}) < len(fields):
        raise CollateError("two columns have names with the same text. Rename one.")
    metadata = schema and schema.metadata and with_types_changed(schema.metadata, changed)
    return pa.Table.from_arrays(columns, schema=pa.schema(fields, metadata or None))


def _parsed(
    name: Hashable,
    column: Column,
    users: list[Recipe | None],
    wrapper: Recipe | None,
    plan: Plan,
    engine: Engine,
    unrouted: bool,
) -> pa.Array:
    """`users` are the recipes that read the column, for which a wrapper stands in."""
    if wrapper is not None:
        users = [] if is_dropped(wrapper) else [wrapper]
    array, has_fields = to_arrow(column), name in plan.parents
    if unrouted or None not in users:
        recipes = [engine.routes.default(name) if each is None else each for each in users]
        parsed = parse_column(name, column, array, recipes, has_fields, engine)
        array = array if parsed is None else parsed
        if wrapper is None and _are_dicts(array, parsed is not None, has_fields):
            routed = recipe_of_field(name, engine.routes.rest, plan, engine.routes)
            typed = typed_fields(name, array, routed, plan, engine)
            array = array if typed is None else typed
    return _as_text(column, bool(users) or has_fields) if array is None else array


def _changed_field(
    name: Hashable, kind: pa.DataType, metadata: dict[bytes, bytes] | None
) -> pa.Field:
    """Without the metadata that described its old type."""
    field = field_named(name, kind)
    if not metadata:
        return field
    return field.with_metadata({k: v for k, v in metadata.items() if not k.startswith(b"ARROW:")})


def _are_dicts(array: pa.Array | None, is_parsed: bool, has_fields: bool) -> bool:
    """Whether dicts were read from text, or would have been if this block had any."""
    if array is None or is_parsed:
        return is_parsed and bool(split_fields(array))
    may_be_text = has_fields and (holds_text(array.type) or pa.types.is_null(array.type))
    return may_be_text and all((cell or "") in ("", "{}", "[]", "null") for cell in to_list(array))


def _as_stored(array: pa.Array, field: pa.Field) -> pa.Array:
    """An extension type that is not registered goes back to being the field's metadata."""
    if array.type == field.type:
        return array
    return pa.chunked_array([chunk.storage for chunk in chunks_of(array)], field.type)


def _as_text(column: Column, is_read: bool) -> pa.Array:
    if is_read or isinstance(column, SingleValue):
        raise CollateError("Arrow can't hold this column. Give its cells one type, or Drop() it.")
    return as_text(to_list(column))
