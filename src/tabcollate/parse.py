"""Parses text ahead of collating, and changes nothing else."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.engine import Engine
from tabcollate.errors import CollateError, name_column
from tabcollate.loss import report_loss
from tabcollate.options import Options
from tabcollate.ragged import Ragged
from tabcollate.read.arrow import NUMBER_DTYPES
from tabcollate.read.batch import TableBatch, as_batch
from tabcollate.read.buffers import LIST_TYPES
from tabcollate.read.column import TEXT, Column, as_column
from tabcollate.read.export import to_list
from tabcollate.read.faults import HasFields
from tabcollate.read.labels import cell_labels
from tabcollate.read.reader import Reader
from tabcollate.read.text import TEXT_WIDTHS
from tabcollate.read.to_arrow import list_array, to_arrow
from tabcollate.recipes import Drop, Recipe, Scalar, Stack
from tabcollate.recipes.rows import SequenceRecipe
from tabcollate.recipes.values import TensorRecipe


def parse_batch(data: Any, engine: Engine, *, unrouted: bool) -> pa.Table:
    """`unrouted` says whether columns without a recipe are parsed too."""
    batch = as_batch(data)
    plan = engine.plan(batch)
    batch.check_lengths(range(len(batch.names)))
    users: dict[Any, list[Recipe | None]] = {name: [] for name in batch.names}
    for step in plan.steps:
        for name in step.recipe.names if isinstance(step.recipe, Stack) else [step.name]:
            if name in users and not isinstance(step.recipe, Drop):
                users[name].append(step.recipe)

    table = batch.table if isinstance(batch, TableBatch) else None
    columns = {}
    for index, name in enumerate(batch.names):
        try:
            column = as_column(batch.value(index))
            arrow = to_arrow(column)
            # Recipes may read one column in different ways, and only text serves them all.
            if len(users[name]) == 1 and (unrouted or users[name][0] is not None):
                parsed = _parse(name, column, arrow, users[name][0], engine.options)
                if parsed is not None and table is not None:
                    table = table.set_column(index, name, parsed)
                arrow = arrow if parsed is None else parsed
            if arrow is None:
                raise CollateError(
                    "Arrow can't hold this column. Give its cells one type, or remove it."
                )
        except CollateError as error:
            name_column(error, name)
            raise
        columns[str(name)] = arrow
    if table is None:
        return pa.table(columns)
    # pandas' description of the old types would mislead to_pandas().
    metadata = table.schema.metadata or {}
    if b"pandas" in metadata and table is not getattr(batch, "table", None):
        return table.replace_schema_metadata({k: v for k, v in metadata.items() if k != b"pandas"})
    return table


def _parse(name: Any, column: Column, arrow: Any, recipe: Recipe | None, options: Options) -> Any:
    """The parsed column, or None to leave it."""
    if recipe is not None and (
        not isinstance(recipe, TensorRecipe) or recipe.frombuffer is not None
    ):
        return None
    if not _needs_parsing(arrow, recipe):
        return None
    reader = options.reader if recipe is None else recipe._reader(options)
    if reader.codes is not None:
        return _parse_labels(column, arrow, reader) if isinstance(recipe, SequenceRecipe) else None
    try:
        ragged = reader.column(column)
    except HasFields:
        return None
    if isinstance(recipe, SequenceRecipe):
        ragged = recipe._at_rank(ragged, column, reader)
    elif isinstance(recipe, Scalar) and ragged.rank:
        recipe._apply(name, column, options)  # refuses it, while the row can still be told
    elif not isinstance(recipe, Scalar) and ragged.rank == 0 and ragged.missing().all():
        return pa.nulls(len(ragged))  # other blocks may hold lists, and null unifies with any type
    report_loss(ragged, name, column, reader, options)  # later it could not be seen
    return _to_arrow(ragged)


def _needs_parsing(arrow: Any, recipe: TensorRecipe | None) -> bool:
    if arrow is None:  # mixed cells, which Arrow can hold only once they are read
        return True
    kind = arrow.type
    # A CSV reader gives a block of blank cells no type, and one of single numbers a number type.
    if pa.types.is_null(kind):
        return recipe is not None and not isinstance(recipe, Stack) and recipe.time_unit is None
    if kind.id in NUMBER_DTYPES:
        return isinstance(recipe, SequenceRecipe)
    while (
        type(kind) in (*LIST_TYPES, pa.DictionaryType, pa.RunEndEncodedType)
        and type(kind) is not pa.MapType
    ):
        kind = kind.value_type
    return kind.id in TEXT_WIDTHS or getattr(kind, "extension_name", None) == "arrow.json"


def _to_arrow(ragged: Ragged) -> Any:
    ragged = ragged.with_levels(ragged.rank)
    missing = None if ragged.values.dtype.kind == "f" else ragged.missing()
    array = pa.array(np.ascontiguousarray(ragged.values), mask=missing)
    for offsets in reversed(ragged.offsets):
        array = list_array(offsets, array)
    return array


def _parse_labels(column: Column, arrow: Any, reader: Reader) -> Any:
    """As lists of labels, not of codes, since collating looks them up."""
    if arrow is None or type(arrow.type) in LIST_TYPES:
        return None
    reader.column(column)  # refuses what collating would
    try:
        cells = [cell_labels(cell, reader) for cell in to_list(column)]
        absent = reader.read(
            [None if isinstance(cell, list) else cell for cell in cells], 1
        ).missing()
        parsed = pa.array(list(map(_as_label_list, cells, absent)))
    except pa.ArrowException:  # lists beside labels
        return None
    flat = parsed.type in (pa.null(), pa.list_(pa.null()))
    return parsed.cast(pa.list_(pa.string())) if flat else parsed


def _as_label_list(cell: Any, missing: bool) -> list[Any]:
    if isinstance(cell, list):
        return cell
    if missing:
        return []
    return [cell if isinstance(cell, TEXT) else str(cell)]
