"""Parses one column into Arrow. Nothing is cut or transformed, and missing values stay so."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.codecs.formats import TimeFormat
from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.time_kinds import TimeKind
from tabcollate.codecs.times import TimeCodec
from tabcollate.core.dtypes import INT64
from tabcollate.core.ragged import Ragged
from tabcollate.core.reshape import with_levels, with_rank
from tabcollate.engine import ops
from tabcollate.engine.core import Engine
from tabcollate.engine.machine import prepare
from tabcollate.engine.read import read_column
from tabcollate.errors import CollateError, first_of
from tabcollate.recipes.base import Recipe
from tabcollate.recipes.reading import Reading
from tabcollate.sources import buffers
from tabcollate.sources.buffers import LIST_TYPES, NUMBER_DTYPES
from tabcollate.sources.column import TEXT, Column
from tabcollate.sources.export import to_list
from tabcollate.sources.fields import holds_text, with_dicts_read
from tabcollate.sources.kinds import cell_is_nested_subsequence, is_missing
from tabcollate.sources.levels import Lists, Parts, Text
from tabcollate.sources.select import text_cells
from tabcollate.sources.to_arrow import list_array, to_arrow


def parse_column(
    name: Hashable,
    column: Column,
    arrow: pa.Array | None,
    recipes: list[Recipe],
    has_fields: bool,
    engine: Engine,
) -> pa.Array | None:
    """None leaves the column as it is. `arrow` is that, if Arrow can hold it."""
    if any(recipe.reads != "values" for recipe in recipes):
        return None
    if has_fields:
        return as_structs(column, arrow, engine.precision_for(name))
    options = engine.options
    readings = [engine.routes.held(name, recipe.reading(options, name)) for recipe in recipes]
    if any(reading.needs_fit for reading in readings):
        raise ops.not_fitted()
    # Recipes may read one column in different ways, and only text serves them all.
    if len({reading.codec for reading in readings}) != 1:
        return None
    ranks = {
        "axes": max(r.axes for r in readings),
        "ndim": readings[0].ndim if len(readings) == 1 else None,
    }
    reading = replace(
        Reading(readings[0].codec, **ranks, fill=np.zeros(())),  # type: ignore[arg-type]
        rounds=all(each.rounds for each in readings),
        lists=frozenset.intersection(*(each.lists for each in readings)),
    )
    codec = reading.codec
    if not codec.parses_ahead or not _needs_parsing(arrow, reading):
        return None
    leaf = None
    if isinstance(codec, TimeCodec) and isinstance(codec.format, TimeFormat):
        # As timestamps, since a count would be read as a date.
        leaf = pa.timestamp("us", "UTC" if codec.format.has_zone else None)
        reading = replace(reading, codec=(codec := replace(codec, dtype=INT64, unit="us")))
    elif isinstance(codec, TimeCodec) and (codec.refused & TimeKind.NUMBER or codec.missing):
        return None  # a count would be refused under a learnt unit, or be one that `missing` lists
    if (rows := read_column(column, codec)) is None:
        return as_structs(column, arrow, engine.precision_for(name))
    if (
        codec.reads_labels
        and arrow is not None
        and (type(arrow.type) in LIST_TYPES or not reading.axes)
    ):
        return None
    try:
        if rows.faults:
            raise first_of(rows.faults)
        if not reading.axes and reading.ndim is None and not rows.rank and rows.missing().all():
            return pa.nulls(len(rows))  # other blocks may hold lists, and null unifies with any
        given = ops.Given(name, column, options)
        for op in ops.ops_of(reading):  # with the check, since loss could not be seen later
            rows = rows if isinstance(op, ops.Fill) else op(rows, given)
    except CollateError:
        if arrow is None or any(not any(each.limits) and each.take is None for each in readings):
            raise
        for each in readings:  # what is cut off does not count
            prepare(name, column, replace(each, fill=np.zeros((), each.dtype.storage)), options)
        return None
    return _labels(column, rows, reading) if codec.reads_labels else _numbers(rows, leaf)


def _needs_parsing(arrow: pa.Array | None, reading: Reading) -> bool:
    has_time_format = isinstance(reading.codec.format, TimeFormat)
    if arrow is None:  # mixed cells, which Arrow can hold only once they are read
        return not has_time_format  # some may be durations, or finer than timestamps
    # A CSV reader gives a block of blank cells no type, and one of single numbers a number type.
    if pa.types.is_null(arrow.type):
        return (reading.axes > 0 or reading.ndim is not None) and not hasattr(reading.codec, "unit")
    if arrow.type.id in NUMBER_DTYPES:
        return reading.axes > 0 or bool(reading.ndim) or has_time_format
    is_other = getattr(arrow.type, "extension_name", "arrow.json") != "arrow.json"
    return holds_text(arrow.type) and not is_other


def as_structs(column: Column, arrow: pa.Array | None, precision: int | None) -> pa.Array | None:
    """None unless it has dicts as text, which Arrow can hold."""
    if arrow is not None and not holds_text(arrow.type):
        return None
    read = with_dicts_read(column, precision)
    return None if read is column else to_arrow(read)


def _numbers(rows: Ragged, leaf: pa.DataType | None) -> pa.Array:
    rows = with_levels(rows, rows.rank)
    missing = None if rows.values.dtype.kind == "f" else rows.missing()
    array = pa.array(np.ascontiguousarray(rows.values), leaf, mask=missing)
    for offsets in reversed(rows.offsets):
        array = list_array(offsets, array)
    return array


def _labels(column: Column, rows: Ragged, reading: Reading) -> pa.Array | None:
    """As text, not as codes, since collating looks them up. None unless that gives these codes."""
    codec = reading.codec
    with contextlib.suppress(pa.ArrowException, UnicodeError):
        if reading.axes and (cells := text_cells(column)) is not None:
            parsed = _texts(codec.labels_of(Text(cells)))
        else:
            cells = list(column) if isinstance(column, np.ndarray) else to_list(column)
            parsed = pa.array([_as_texts(cell, codec, bool(reading.axes)) for cell in cells])
        if parsed.type in (pa.null(), pa.list_(pa.null())):
            parsed = parsed.cast(pa.list_(pa.string()) if reading.axes else pa.string())
        again = read_column(parsed, codec)
        if again is not None and not again.faults and _are_equal(with_rank(again, rows.rank), rows):
            return parsed
    return None


def _texts(labels: Any) -> pa.Array:
    if isinstance(labels, Text):
        return buffers.as_strings(labels).cast(pa.string())
    if isinstance(labels, Lists):
        return list_array(labels.offsets, _texts(labels.items))
    if isinstance(labels, Parts):
        return pa.concat_arrays(list(map(_texts, labels.parts))).take(labels.order)
    lists = pa.array(labels)
    is_flat = not pa.types.is_list(getattr(lists.type, "value_type", lists.type))
    return lists.cast(pa.list_(pa.string())) if is_flat else lists


def _as_texts(cell: Any, codec: Codec, is_row: bool) -> Any:
    if is_row and isinstance(cell, TEXT):
        return _texts(codec.labels_of(Text([cell]))).to_pylist()[0]
    if cell_is_nested_subsequence(cell):
        return [_as_texts(item, codec, False) for item in cell]
    label = None if is_missing(cell) else cell if isinstance(cell, TEXT) else codec.label_text(cell)
    if not is_row:
        return label
    return [] if label is None else [label]


def _are_equal(first: Ragged, second: Ragged) -> bool:
    if first.rank != second.rank:
        return False
    parts = (
        [*each.offsets, each.values[~each.missing()], each.missing()]
        for each in (with_levels(first, first.rank), with_levels(second, second.rank))
    )
    return all(np.array_equal(a, b, equal_nan=True) for a, b in zip(*parts, strict=True))
