"""Parses text ahead of collating, and changes nothing else."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.codecs.labels import LabelCodec
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged, missing_rows
from tabcollate.core.reshape import with_levels
from tabcollate.engine import stages
from tabcollate.engine.names import check_lengths
from tabcollate.engine.plan import is_dropped
from tabcollate.engine.read import read_column
from tabcollate.engine.run import Engine
from tabcollate.errors import CollateError, in_column
from tabcollate.recipes.base import Reading, Recipe
from tabcollate.recipes.default import DEFAULT
from tabcollate.sources.batch import TableBatch, as_batch
from tabcollate.sources.buffers import ENCODED_TYPES, LIST_TYPES, NUMBER_DTYPES
from tabcollate.sources.column import TEXT, Column, as_column
from tabcollate.sources.export import to_list
from tabcollate.sources.levels import TEXT_WIDTHS
from tabcollate.sources.to_arrow import list_array, to_arrow


def parse_batch(data: Any, engine: Engine, *, unrouted: bool) -> pa.Table:
    """`unrouted` says whether columns without a recipe are parsed too."""
    batch = as_batch(data)
    plan = engine.plan(batch.names)
    check_lengths(batch)
    users: dict[Hashable, list[Recipe | None]] = {name: [] for name in batch.names}
    for step in plan.steps:
        for name in step.recipe.sources() if step.recipe and step.has_sources else [step.name]:
            if name in users and not is_dropped(step.recipe):
                users[name].append(step.recipe)

    table = batch.table if isinstance(batch, TableBatch) else None
    columns = {}
    for index, name in enumerate(batch.names):
        with in_column(name):
            column = as_column(batch.value(index))
            arrow = to_arrow(column)
            # Recipes may read one column in different ways, and only text serves them all.
            if len(users[name]) == 1 and (unrouted or users[name][0] is not None):
                parsed = _parse(name, column, arrow, users[name][0] or DEFAULT, engine.options)
                if parsed is not None and table is not None:
                    table = table.set_column(index, name, parsed)
                arrow = arrow if parsed is None else parsed
            if arrow is None:
                raise CollateError(
                    "Arrow can't hold this column. Give its cells one type, or remove it."
                )
        columns[str(name)] = arrow
    if table is None:
        return pa.table(columns)
    # pandas' description of the old types would mislead to_pandas().
    metadata = table.schema.metadata or {}
    if b"pandas" in metadata and table is not getattr(batch, "table", None):
        return table.replace_schema_metadata({k: v for k, v in metadata.items() if k != b"pandas"})
    return table


def _parse(
    name: Hashable, column: Column, arrow: pa.Array | None, recipe: Recipe, options: Options
) -> pa.Array | None:
    """The parsed column, or None to leave it. Nothing is cut, and missing values stay so."""
    reading = replace(recipe.reading(options), limits=(), fill=np.zeros(()))
    codec = reading.codec
    if (
        recipe.reads != "values"
        or not codec.parses_ahead
        or not _needs_parsing(arrow, reading, recipe)
    ):
        return None
    is_labels = isinstance(codec, LabelCodec)
    if is_labels and (not reading.axes or arrow is None or type(arrow.type) in LIST_TYPES):
        return None
    if (rows := read_column(column, codec)) is None:
        return None
    if rows.faults:
        raise rows.faults[0]
    if not reading.axes and reading.ndim is None and not rows.rank and rows.missing().all():
        return pa.nulls(len(rows))  # other blocks may hold lists, and null unifies with any type
    rows = stages.shape(rows, reading, column, [name])
    if rows.flags is not None:
        stages.judge(rows, column, reading, options)  # later, loss could not be seen
    return _label_lists(column, rows, codec) if isinstance(codec, LabelCodec) else _to_arrow(rows)


def _needs_parsing(arrow: pa.Array | None, reading: Reading, recipe: Recipe) -> bool:
    if arrow is None:  # mixed cells, which Arrow can hold only once they are read
        return True
    kind = arrow.type
    # A CSV reader gives a block of blank cells no type, and one of single numbers a number type.
    if pa.types.is_null(kind):
        return (reading.axes > 0 or reading.ndim == 0) and getattr(
            recipe, "time_unit", None
        ) is None
    if kind.id in NUMBER_DTYPES:
        return reading.axes > 0
    while type(kind) in (*LIST_TYPES, *ENCODED_TYPES) and type(kind) is not pa.MapType:
        kind = kind.value_type
    return kind.id in TEXT_WIDTHS or getattr(kind, "extension_name", None) == "arrow.json"


def _to_arrow(rows: Ragged) -> pa.Array:
    rows = with_levels(rows, rows.rank)
    missing = None if rows.values.dtype.kind == "f" else rows.missing()
    array = pa.array(np.ascontiguousarray(rows.values), mask=missing)
    for offsets in reversed(rows.offsets):
        array = list_array(offsets, array)
    return array


def _label_lists(column: Column, rows: Ragged, codec: LabelCodec) -> pa.Array | None:
    """As lists of labels, not of codes, since collating looks them up."""
    lists = []
    for cell, missing in zip(to_list(column), missing_rows(rows), strict=True):
        labels = codec.labels_in(cell)
        single = [] if missing else [cell if isinstance(cell, TEXT) else str(cell)]
        lists.append(labels if isinstance(labels, list) else single)
    try:
        parsed = pa.array(lists)
    except pa.ArrowException:  # lists beside labels
        return None
    is_untyped = parsed.type in (pa.null(), pa.list_(pa.null()))
    return parsed.cast(pa.list_(pa.string())) if is_untyped else parsed
