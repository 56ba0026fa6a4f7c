"""Splits a column of structs, maps or dicts, also inside lists, into one column per field."""

from __future__ import annotations

import contextlib
from collections.abc import Container, Hashable, Mapping
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate import kernels
from tabcollate.core.ragged import offsets_of
from tabcollate.errors import CollateError, batch_error
from tabcollate.kernels.contract import MAX_DEPTH, Array
from tabcollate.sources import buffers, extensions
from tabcollate.sources.column import ARROW, Column, Series, SingleValue
from tabcollate.sources.dict_text import DICT_START, is_dict_text, read_dicts
from tabcollate.sources.dicts import DictFields
from tabcollate.sources.export import to_list
from tabcollate.sources.kinds import is_missing
from tabcollate.sources.levels import TEXT_WIDTHS, Text
from tabcollate.sources.to_arrow import list_array

_MOST_LISTS = 2  # around dicts that are split the quick way
_SPARK_MATRIX = frozenset(["numRows", "numCols", "values", "isTransposed"])
_PLAIN = {int: pa.int64(), float: pa.float64(), str: pa.large_string()}


def field_name(parent: Hashable, child: Hashable) -> str:
    name = f"{parent}.{child}"
    if name.count(".") > 4 * MAX_DEPTH:  # a dict that holds itself
        raise CollateError("fields are nested too deep. Flatten them, or Drop() the column.")
    return name


def parents_of(name: Hashable) -> list[str]:
    """The names that this one could be a field of."""
    return [name[:i] for i, mark in enumerate(name) if mark == "."] if isinstance(name, str) else []


def refuse_matrices(
    parent: Hashable, fields: Mapping[Any, Column], routed: Container[Hashable]
) -> None:
    """The fields of Spark's matrices would pass for features, unless they were asked for."""
    if fields.keys() >= _SPARK_MATRIX and not any(field_name(parent, k) in routed for k in fields):
        raise batch_error(
            "it holds Spark's matrices, whose `values` are column by column, or only the stored "
            "ones. Write them as lists with toArray().tolist(). For those very values, route "
            f"{field_name(parent, 'values')!r} and Drop() the column.",
            row=0,
            column=parent,
        )


def with_dicts_read(column: Column, precision: int | None) -> Column:
    """The column after `read_dicts`, if it has dicts that are written as text."""
    if isinstance(column, ARROW):
        if getattr(column.type, "extension_name", None) == extensions.PICKLED:
            return with_dicts_read(to_list(column), precision)
        if not holds_text(column.type):
            return column
        if column.type.id in TEXT_WIDTHS:
            first, *others = buffers.chunks_of(column)
            if not others and len(first) and is_dict_text(Text(first).at(0)):
                return read_dicts(Text(first), precision)
            cells = buffers.concat([buffers.as_strings(Text(each)) for each in (first, *others)])
            has_dicts = pc.any(pc.match_substring_regex(cells, DICT_START)).as_py()
            return read_dicts(Text(cells), precision) if has_dicts else column
    elif not isinstance(column, list) and not _may_hold_text(column):
        return column
    cells = column if isinstance(column, list) else to_list(column)
    types = kernels.types_of(cells)
    if types <= {str, float, type(None)} and any(map(is_dict_text, cells)):
        texts = [None if is_missing(c) else str(c) for c in cells] if float in types else cells
        return read_dicts(Text(texts), precision)
    return cells


def _may_hold_text(column: Column) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind in "OUST"


def holds_text(kind: pa.DataType) -> bool:
    """Whether it is text, or lists of it."""
    if hasattr(kind, "storage_type"):
        return holds_text(kind.storage_type)
    if hasattr(kind, "value_type") and type(kind) is not pa.MapType:
        return holds_text(kind.value_type)
    return kind.id in TEXT_WIDTHS


def split_fields(column: Column) -> Mapping[Any, Column]:
    """The columns of the outermost fields. Empty if there are none."""
    if isinstance(column, Mapping):
        return dict(column)
    if isinstance(column, np.ndarray) and column.dtype.names:
        return {name: column[name] for name in column.dtype.names}
    if isinstance(column, ARROW):
        first, *others = parts = list(map(_split_arrow, buffers.chunks_of(column)))
        return {n: pa.chunked_array([p[n] for p in parts]) for n in first} if others else first
    if isinstance(column, SingleValue) or getattr(column, "dtype", object) != np.dtype(object):
        return {}
    return _split_alike(list(column)) or DictFields(list(column))


def _split_alike(cells: list[Any]) -> dict[Any, Series] | None:
    """The quick way, for dicts that all have the same keys, also inside lists."""
    levels: list[Array] = []
    while not (split := kernels.split_rows(cells)):
        types = kernels.types_of(cells)
        if not cells or not types <= {list, np.ndarray} or len(levels) > _MOST_LISTS:
            return None
        if np.ndarray in types:
            if {(c.ndim, c.dtype.kind) for c in cells if type(c) is not list} != {(1, "O")}:
                return None
            cells = [c if type(c) is list else c.tolist() for c in cells]  # quicker to go through
        levels.append(offsets_of(list(map(len, cells))))
        cells = list(chain.from_iterable(cells))
    return {key: _in_lists(values, levels) for key, values in zip(*split, strict=True)}


def _in_lists(values: list[Any], levels: list[Array]) -> Series:
    """In Arrow if they are plain, which spares making the lists and taking them apart again."""
    types = kernels.types_of(values)
    if levels and len(types) == 1 and (kind := _PLAIN.get(types.pop())):
        with contextlib.suppress(OverflowError, UnicodeError):
            array = pa.array(values, kind)
            for offsets in reversed(levels):
                array = list_array(offsets, array)
            return array
    for offsets in reversed(levels):
        values = [values[start:stop] for start, stop in pairwise(offsets.tolist())]
    return values


def absent_field(column: Series) -> Series:
    """What a field gives that no row has: a missing value in the place of each struct or dict."""
    if isinstance(column, ARROW) and pa.types.is_struct(column.type):
        return pa.nulls(len(column))
    return DictFields(to_list(column)).blank


def _split_arrow(array: pa.Array) -> dict[str, pa.Array]:
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return {} if kind.extension_name in extensions.TENSORS else _split_arrow(array.storage)
    if type(kind) in buffers.ENCODED_TYPES:
        entries, places = buffers.encoded_parts(array)
        fields = _split_arrow(entries).items()
        return {name: pa.DictionaryArray.from_arrays(places, field) for name, field in fields}
    if type(kind) is pa.StructType:
        return buffers.struct_fields(array)
    if type(kind) not in buffers.LIST_TYPES:
        return {}
    offsets, items = buffers.list_parts(array)
    is_map = type(kind) is pa.MapType
    inner = (
        dict(zip(("key", "value"), items.flatten(), strict=True)) if is_map else _split_arrow(items)
    )
    null = array.is_null() if array.null_count else None
    return {
        name: pa.LargeListArray.from_arrays(offsets, field, mask=null)
        for name, field in inner.items()
    }
