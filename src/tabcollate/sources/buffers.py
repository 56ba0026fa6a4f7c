"""Arrow's buffers as NumPy arrays, with slices and nulls honoured and offsets checked."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate import kernels
from tabcollate.core.ragged import offsets_of
from tabcollate.errors import CollateError
from tabcollate.kernels.cells import bytes_of
from tabcollate.kernels.contract import TYPE_CODES, Array, NumpyType, corrupt
from tabcollate.sources.levels import TEXT_WIDTHS, Text

NUMBER_DTYPES = {pa.from_numpy_dtype(dtype).id: dtype for dtype in TYPE_CODES if dtype.kind != "b"}
LARGE_STRING = pa.large_string()
ENCODED_TYPES = (pa.DictionaryType, pa.RunEndEncodedType)
OFFSET_WIDTHS = {pa.ListType: 4, pa.MapType: 4, pa.LargeListType: 8}
LIST_TYPES = frozenset(
    [*OFFSET_WIDTHS, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType]
)


BFLOAT16 = "lance.bfloat16"


def from_bfloat16(array: pa.Array) -> pa.Array:
    """Lance's numbers, which are stored as two bytes each, as float32."""
    return pa.array(
        (fixed_width(array, np.dtype("<u2")).astype(np.uint32) << 16).view(np.float32),
        mask=nulls(array),
    )


def _as_declared(items: pa.Array, field: pa.Field) -> pa.Array:
    """Where Lance is not loaded, only the field's metadata tells its numbers from bytes."""
    name = (field.metadata or {}).get(b"ARROW:extension:name")
    return from_bfloat16(items) if name == BFLOAT16.encode() else items


def chunks_of(column: pa.Array | pa.ChunkedArray) -> list[pa.Array]:
    """At least one chunk, so that an empty column still shows its type."""
    if not isinstance(column, pa.ChunkedArray):
        return [column]
    count = column.num_chunks
    if count == 1:
        return [column.chunk(0)]
    return column.chunks if count else [pa.nulls(0, column.type)]


def can_join(kind: pa.DataType) -> bool:
    """Where Arrow merges dictionaries of float16, it takes their bits for their values."""
    if type(kind) is pa.DictionaryType:
        return not pa.types.is_float16(kind.value_type)
    kind = getattr(kind, "storage_type", kind)
    return all(can_join(kind.field(place).type) for place in range(kind.num_fields))


def concat(chunks: list[pa.Array]) -> pa.Array:
    if len(chunks) == 1 or can_join(chunks[0].type):
        return pa.concat_arrays(chunks)
    return pa.array([cell for chunk in chunks for cell in chunk.to_pylist()])


def fixed_width(array: pa.Array, dtype: NumpyType, buffer: int = 1) -> Array:
    """A view of the array's numbers. What stands at a null is arbitrary."""
    count = len(array)
    if not count:
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[buffer], dtype, count, array.offset * dtype.itemsize)


def bits(array: pa.Array, buffer: int) -> Array:
    if not len(array):
        return np.empty(0, bool)
    skipped, first = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[buffer], np.uint8, offset=skipped)
    return np.unpackbits(packed, count=first + len(array), bitorder="little")[first:].view(bool)


def nulls(array: pa.Array) -> Array | None:
    return ~bits(array, 0) if array.null_count else None


def validated(array: pa.Array) -> pa.Array:
    """Arrow's own functions trust offsets, so check before calling them."""
    try:
        array.validate(full=True)
    except (pa.ArrowInvalid, pa.ArrowIndexError) as error:
        if "UTF8" not in str(error):
            raise corrupt(None) from error
    return array


def checked_offsets(array: pa.Array, width: int, limit: int) -> tuple[Array, int]:
    """The array's offsets, counted from the first, and that first one."""
    if not len(array):
        return np.zeros(1, np.int64), 0
    offsets = np.empty(len(array) + 1, np.int64)
    row, start = kernels.rebase(array.buffers()[1], width, array.offset, limit, offsets)
    if row >= 0:
        raise corrupt(row)
    return offsets, start


def list_parts(array: pa.Array) -> tuple[Array, pa.Array]:
    """The offsets and the items of any kind of list. A null list is empty."""
    offsets, items = _list_parts(array)
    is_bytes = type(items) is pa.FixedSizeBinaryArray
    return offsets, _as_declared(items, array.type.value_field) if is_bytes else items


def _list_parts(array: pa.Array) -> tuple[Array, pa.Array]:
    kind, items = type(array.type), array.values
    if kind in OFFSET_WIDTHS:
        offsets, start = checked_offsets(array, OFFSET_WIDTHS[kind], len(items))
    elif kind is pa.FixedSizeListType:
        offsets = np.arange(len(array) + 1, dtype=np.int64) * array.type.list_size
        start = array.offset * array.type.list_size
    else:
        return _view_parts(array)
    count = int(offsets[-1])
    if count != len(items):
        items = items.slice(start, count)
    null = nulls(array)
    if null is None:
        return offsets, items
    lengths = offsets[1:] - offsets[:-1]
    if lengths[null].any():  # a null row can span real values
        items = stretches(items, offsets[:-1], lengths * ~null)
    return offsets_of(lengths * ~null), items


def _view_parts(array: pa.Array) -> tuple[Array, pa.Array]:
    dtype = np.dtype(np.int32 if type(array.type) is pa.ListViewType else np.int64)
    starts, sizes = (fixed_width(array, dtype, buffer).astype(np.int64) for buffer in (1, 2))
    wrong = (starts < 0) | (sizes < 0) | (sizes > len(array.values) - starts)
    if wrong.any():
        raise corrupt(int(wrong.argmax()))
    null = nulls(array)
    sizes = sizes if null is None else sizes * ~null
    return offsets_of(sizes), stretches(array.values, starts, sizes)


def stretches(items: pa.Array, starts: Array, sizes: Array) -> pa.Array:
    """Arrow's flatten() fails on maps, and on some types when nothing is left."""
    if not sizes.any():
        return items.slice(0, 0)
    if items.type.id in TEXT_WIDTHS:
        return take_text(items, places_in(starts, sizes))
    return pa.LargeListViewArray.from_arrays(starts, sizes, validated(items)).flatten()


def places_in(starts: Array, sizes: Array) -> Array:
    """The place of each item of these stretches."""
    offsets = offsets_of(sizes)
    return np.asarray(np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes))


def take_text(array: pa.Array, rows: Array) -> pa.Array:
    """Checks only the rows that it takes, where Arrow's own `take` needs all of them checked."""
    offsets, text = kernels.take_text(Text(array).for_kernels(), rows.astype(np.int64))
    valid = np.packbits(bits(array, 0)[rows], bitorder="little") if array.null_count else None
    kind = pa.large_string() if "string" in str(array.type) else pa.large_binary()
    parts = [None if each is None else pa.py_buffer(each) for each in (valid, offsets, text)]
    return pa.Array.from_buffers(kind, len(rows), parts)


def struct_fields(array: pa.Array) -> dict[str, pa.Array]:
    """Each is null where the struct is."""
    fields = {}
    for place, (field, column) in enumerate(zip(array.type, array.flatten(), strict=True)):
        if array.null_count and type(field.type) is pa.RunEndEncodedType:  # it has no null bits
            entries, places = encoded_parts(array.field(place))
            column = pa.DictionaryArray.from_arrays(pa.array(places, mask=nulls(array)), entries)
        is_bytes = type(column) is pa.FixedSizeBinaryArray
        fields[field.name] = _as_declared(column, field) if is_bytes else column
    if len(fields) < array.type.num_fields:
        raise CollateError("two of its fields have the same name. Rename one.")
    return fields


def as_strings(text: Text, kind: pa.DataType = LARGE_STRING) -> pa.Array:
    """As large_string, in which bytes that are not UTF-8 are replaced, or as large_binary."""
    cells = text.cells
    with contextlib.suppress(pa.ArrowException, UnicodeError):
        array = pa.array(cells, kind) if isinstance(cells, list) else validated(cells).cast(kind)
        array.validate(full=True)
        return array
    if kind != LARGE_STRING:
        return pa.array(list(bytes_of(text.for_kernels())), kind)
    return pa.array([text.at(row).encode("utf-8", "replace") for row in range(len(text))], kind)


def from_bytes(offsets: Array, text: Any) -> pa.Array:
    parts = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, parts)


def encoded_parts(array: pa.Array) -> tuple[pa.Array, Array]:
    """The entries that a dictionary or run-end array uses, and each row's place among them."""
    if type(array.type) is pa.RunEndEncodedType:
        validated(array)
        ends = array.run_ends.to_numpy()
        places = np.searchsorted(ends, np.arange(len(array)) + array.offset, side="right")
        first = int(places[0]) if len(places) else 0
        return array.values[first : first + len(np.unique(places))], places - first
    entries = array.dictionary
    indices = fixed_width(array, np.dtype(array.type.index_type.to_pandas_dtype())).astype(np.int64)
    null = nulls(array)
    wrong = (indices < 0) | (indices >= len(entries))
    if null is not None:
        wrong &= ~null
        indices[null] = -1
    if wrong.any():
        raise corrupt(int(wrong.argmax()))
    # In order of first use, so that an error names the first bad row.
    encoded = pa.array(indices, mask=null).dictionary_encode(null_encoding="encode")
    used = encoded.dictionary
    if entries.type.id in TEXT_WIDTHS and len(entries) > 4 * len(array):
        entries = take_text(entries, np.asarray(used.fill_null(0)))
        used = pa.array(np.arange(len(used)), mask=nulls(used))
    return without_views(validated(entries)).take(used), encoded.indices.to_numpy()


def decoded(array: pa.Array) -> pa.Array:
    """The values of a dictionary or run-end array, one for each row."""
    entries, places = encoded_parts(array)
    return entries.take(places)


def without_views(array: pa.Array) -> pa.Array:
    """Most of Arrow's functions don't take view types."""
    kind = _type_without_views(array.type)
    return array if kind == array.type else validated(array).cast(kind)


def _type_without_views(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if pa.types.is_map(kind):
        return pa.map_(
            *(f.with_type(_type_without_views(f.type)) for f in (kind.key_field, kind.item_field)),
            kind.keys_sorted,
        )
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_type_without_views(field.type)) for field in kind])
    if type(kind) in (pa.ListType, pa.LargeListType, pa.FixedSizeListType):
        field = kind.value_field.with_type(_type_without_views(kind.value_type))
        if type(kind) is pa.LargeListType:
            return pa.large_list(field)
        return pa.list_(field, getattr(kind, "list_size", -1))
    return kind
