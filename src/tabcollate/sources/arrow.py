"""Opens Arrow arrays of every type."""

from __future__ import annotations

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate.sources import buffers, extensions, levels
from tabcollate.sources.column import Column
from tabcollate.sources.levels import SPARK_FIELDS, TEXT_WIDTHS, Level, Lists, Numbers, Parts

_DATE_UNITS = {pa.date32().id: "D", pa.date64().id: "ms"}
# Below either, joining chunks costs less than visiting them.
_SHORT_CHUNK, _SMALL_CHUNK = 64, 1 << 16  # rows, bytes


def open_arrow(array: pa.Array | pa.ChunkedArray, max_bytes: int) -> Level | Column:
    if type(array) is pa.ChunkedArray:
        if (count := array.num_chunks) > 1 and buffers.can_join(array.type):
            with contextlib.suppress(pa.ArrowException):  # too large, corrupt, or of a rare type
                array = array.combine_chunks() if _has_small_chunks(array, count) else array
        chunks = [array.chunk(0)] if count == 1 else buffers.chunks_of(array)
        if len(chunks) > 1:
            return Parts(chunks)
        array = chunks[0]
    kind = array.type
    cls, type_id = type(kind), kind.id
    if cls in buffers.LIST_TYPES and cls is not pa.MapType:
        return _open_lists(array, kind)
    if (dtype := buffers.NUMBER_DTYPES.get(type_id)) is not None:
        return Numbers(buffers.fixed_width(array, dtype), buffers.nulls(array))
    if type_id in TEXT_WIDTHS:
        return levels.Text(array)
    if cls is pa.StructType and {field.name for field in kind} == SPARK_FIELDS:
        return levels.SparkVectors(buffers.struct_fields(array))
    if cls is pa.StructType and kind.num_fields == 2 and (dense := _dense_vectors(array)):
        return dense
    if cls in (pa.StructType, pa.MapType):
        return levels.Records()
    if cls in buffers.ENCODED_TYPES:
        entries, places = buffers.encoded_parts(array)
        return Parts([entries], places)
    if isinstance(kind, pa.BaseExtensionType):
        return _open_extension(array, max_bytes)
    return _other_leaves(array)


def _has_small_chunks(array: pa.ChunkedArray, count: int) -> bool:
    if count > 2 and len(array) < _SHORT_CHUNK * count:
        return True
    if array.type.id in buffers.NUMBER_DTYPES:
        return bool(len(array) * array.type.byte_width < _SMALL_CHUNK * count)
    array.validate()  # since measuring follows the outer offsets
    return bool(array.nbytes < _SMALL_CHUNK * count)


def _dense_vectors(array: pa.StructArray) -> Level | None:
    if {field.name for field in array.type} != levels.DENSE_FIELDS:
        return None
    fields = buffers.struct_fields(array)
    kinds, items = fields["type"], getattr(fields["values"].type, "value_type", pa.bool_())
    if not pa.types.is_integer(kinds.type) or not (
        pa.types.is_floating(items) or items == pa.null()
    ):
        return None
    is_dense = set(kinds.unique().to_pylist()) <= {1, None}
    absent = pa.nulls(len(array))
    return levels.SparkVectors({**fields, "size": absent, "indices": absent}) if is_dense else None


def _open_lists(array: pa.Array, kind: pa.DataType) -> Level | Column:
    nulls, width = buffers.nulls(array), kind.list_size if type(kind) is pa.FixedSizeListType else 0
    if nulls is None and (size := buffers.OFFSET_WIDTHS.get(type(kind))):
        items = array.values
        dtype = buffers.NUMBER_DTYPES.get(items.type.id)
        if dtype is not None and not items.null_count:  # NumPy slices quicker than Arrow does
            offsets, start = buffers.checked_offsets(array, size, len(items))
            return Lists(
                offsets,
                Numbers(buffers.fixed_width(items, dtype)[start : start + offsets.item(-1)]),
            )
    offsets, items = buffers.list_parts(array)
    if nulls is None and type(kind) is pa.FixedSizeListType:
        return levels.regular(_if_numbers(items), len(array), [width])
    return Lists(offsets, items, width, nulls)


def _if_numbers(items: pa.Array) -> Level | Column:
    """Numbers are opened at once, so that regular axes around them need no offsets."""
    kind = items.type
    while type(kind) is pa.FixedSizeListType:
        kind = kind.value_type
    return open_arrow(items, 0) if kind.id in buffers.NUMBER_DTYPES else items


def _other_leaves(array: pa.Array) -> Level:
    kind = array.type
    if pa.types.is_null(kind):
        return Numbers(np.zeros(len(array), bool), np.ones(len(array), bool), fresh=True)
    if pa.types.is_fixed_size_binary(kind):
        return levels.Text(array.cast(pa.large_binary()))
    if pa.types.is_boolean(kind):
        return Numbers(buffers.bits(array, 1), buffers.nulls(array), fresh=True)
    if unit := _DATE_UNITS.get(kind.id) or getattr(kind, "unit", None):
        counts = buffers.fixed_width(array, np.dtype(f"i{kind.byte_width}"))
        letter = "M" if pa.types.is_date(kind) or pa.types.is_timestamp(kind) else "m"
        dtype = np.dtype(f"{letter}8[{unit}]")
        return levels.Times(counts, buffers.nulls(array), dtype, getattr(kind, "tz", None))
    return levels.Objects(array)


def _open_extension(array: pa.ExtensionArray, max_bytes: int) -> Level | Column:
    name = array.type.extension_name
    if name in extensions.TENSORS:
        return _open_tensors(array, max_bytes)
    if name == extensions.PICKLED:
        return extensions.pickled_objects(array)
    if name == buffers.BFLOAT16:
        return buffers.from_bfloat16(array.storage)
    if name == "arrow.uuid" or name.startswith("pandas."):  # the latter: intervals and periods
        return levels.Extension(array)
    return pc.not_equal(array.storage, 0) if name == "arrow.bool8" else array.storage


def _open_tensors(array: pa.ExtensionArray, max_bytes: int) -> Level | Column:
    items, shapes, present = extensions.tensor_parts(array)
    nulls = None if present.all() else ~present
    if array.type.extension_name not in extensions.FIXED_TENSORS:
        lists = levels.shaped(items, shapes, max_bytes, keep_widths=False)
        return Lists(lists.offsets, lists.items, 0, nulls)
    order = getattr(array.type, "permutation", None) or range(shapes.shape[1])
    shape = [array.type.shape[axis] for axis in order]
    if nulls is None:
        return levels.regular(_if_numbers(items), len(array), shape)
    width = shape[0] if shape else 1
    inner = levels.regular(_if_numbers(items), int(present.sum()) * width, shape[1:])
    return Lists(np.concatenate([[0], np.cumsum(present * width)]), inner, width, nulls)
