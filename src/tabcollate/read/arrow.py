"""Reads Arrow arrays of every type that holds numbers."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate.errors import CollateTypeError
from tabcollate.ragged import Ragged, concat
from tabcollate.read import buffers, tensors
from tabcollate.read.binary import read_binary
from tabcollate.read.faults import HasFields
from tabcollate.read.labels import read_arrow_labels
from tabcollate.read.sparse import SPARK_FIELDS, read_vectors
from tabcollate.read.text import TEXT_WIDTHS, read_text
from tabcollate.read.times import read_counts

if TYPE_CHECKING:
    from tabcollate.read.reader import Reader

_NUMBER_NAMES = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
NUMBER_DTYPES = {pa.from_numpy_dtype(name).id: np.dtype(name) for name in _NUMBER_NAMES}
_DATE_UNITS = {pa.date32().id: "D", pa.date64().id: "ms"}
_SHORT_CHUNK = 64  # rows; below it, joining chunks costs less than visiting them


def read_arrow(column: Any, reader: Reader, depth: int) -> Ragged:
    array = column
    if type(column) is pa.ChunkedArray:
        chunks = buffers.chunks_of(column)
        if len(chunks) > 1:
            return _read_chunks(column, chunks, reader, depth)
        array = chunks[0]
    kind = array.type
    if read_container := _CONTAINERS.get(type(kind)):
        return read_container(array, reader, depth)
    if reader.codes is None and (dtype := NUMBER_DTYPES.get(kind.id)) is not None:
        return reader.numbers(buffers.fixed_width(array, dtype), buffers.nulls(array))
    if isinstance(kind, pa.BaseExtensionType):
        return _read_extension(array, reader, depth)
    if pa.types.is_null(kind):
        return reader.read([None] * len(array), depth)
    if reader.codes is not None:
        return read_arrow_labels(array, reader, depth)
    return _read_other_leaf(array, reader, depth)


def _read_chunks(column: Any, chunks: list[Any], reader: Reader, depth: int) -> Ragged:
    if column.type.id in NUMBER_DTYPES and len(column) < _SHORT_CHUNK * len(chunks):
        return read_arrow(pa.concat_arrays(chunks), reader, depth)
    parts, start = [], 0
    for chunk in chunks:
        parts.append(reader.read_part(chunk, depth, start.__add__))
        start += len(chunk)
    return concat(parts)


def _read_other_leaf(array: Any, reader: Reader, depth: int) -> Ragged:
    kind = array.type
    if pa.types.is_fixed_size_binary(kind):
        return read_arrow(array.cast(pa.large_binary()), reader, depth)
    if kind.id in TEXT_WIDTHS:
        return (read_text if reader.frombuffer is None else read_binary)(array, reader, depth)
    if pa.types.is_boolean(kind):
        return reader.numbers(buffers.bits(array, 1), buffers.nulls(array), fresh=True)
    if pa.types.is_decimal(kind):
        return _read_decimals(array, reader.plain())
    if unit := _DATE_UNITS.get(kind.id) or getattr(kind, "unit", None):
        counts = buffers.fixed_width(array, np.dtype(f"i{kind.byte_width}"))
        return read_counts(counts, buffers.nulls(array), unit, reader)
    raise CollateTypeError(
        f"Arrow's type {str(kind)[:80]} does not hold numbers. "
        "Cast the column first, or route it with Keep() or Drop()."
    )


def _read_decimals(array: Any, reader: Reader) -> Ragged:
    """Arrow's own cast to a float does not round correctly, but its text is exact."""
    if not 0 <= array.type.scale <= array.type.precision:  # Arrow misprints these, or can't
        return reader.read(_unusual_decimals(array), 0)
    if reader.target.is_float:
        text = pc.replace_substring_regex(array.cast(pa.large_string()), r"\.0+$", "")
        return reader.read(text, 0)
    with contextlib.suppress(pa.ArrowInvalid):  # a fraction, or beyond int64
        return reader.read(array.cast(pa.int64()), 0)
    return reader.read(array.to_pylist(), 0)


def _unusual_decimals(array: Any) -> list[Any]:
    cells = array.view(pa.binary(array.type.byte_width)).to_pylist()
    unit = Fraction(10) ** -array.type.scale
    return [cell and int.from_bytes(cell, sys.byteorder, signed=True) * unit for cell in cells]


def _read_list(array: Any, reader: Reader, depth: int) -> Ragged:
    offsets, items = buffers.list_parts(array)
    return reader.read_lists(items, depth, (offsets,))


def _read_fixed_size_list(array: Any, reader: Reader, depth: int) -> Ragged:
    offsets, items = buffers.list_parts(array)
    ragged = reader.read_lists(items, depth, (offsets,), array.type.list_size)
    if array.null_count or len(ragged.offsets) > 1:
        return ragged
    return ragged.items().reshaped(len(array), array.type.list_size, *ragged.values.shape[1:])


def _read_encoded(array: Any, reader: Reader, depth: int) -> Ragged:
    entries, places = buffers.encoded_parts(array)
    return reader.read_part(entries, depth, lambda entry: (places == entry).argmax()).take(places)


def _read_struct(array: Any, reader: Reader, depth: int) -> Ragged:
    if {field.name for field in array.type} != SPARK_FIELDS:
        raise HasFields
    return read_vectors(buffers.struct_fields(array), reader, depth)


def _read_map(array: Any, reader: Reader, depth: int) -> Ragged:
    raise HasFields


def _read_extension(array: Any, reader: Reader, depth: int) -> Ragged:
    name = array.type.extension_name
    if name in tensors.NAMES:
        return tensors.read_tensors(array, reader, depth)
    if name == tensors.PICKLED:
        return reader.read(tensors.pickled_objects(array), depth)
    if name == "pandas.period" and reader.time_unit:
        raise CollateTypeError("periods have no time_unit. Convert them with .dt.to_timestamp().")
    if name.startswith("pandas.") and reader.codes is not None:  # intervals and periods
        return reader.read(list(array.to_pandas()), depth)
    if name == "arrow.bool8":
        return reader.read(pc.not_equal(array.storage, 0), depth)
    return reader.read(array.storage, depth)


_CONTAINERS: dict[type, Callable[[Any, Reader, int], Ragged]] = {
    **dict.fromkeys(buffers.LIST_TYPES, _read_list),
    pa.FixedSizeListType: _read_fixed_size_list,
    pa.MapType: _read_map,
    pa.StructType: _read_struct,
    pa.DictionaryType: _read_encoded,
    pa.RunEndEncodedType: _read_encoded,
}
