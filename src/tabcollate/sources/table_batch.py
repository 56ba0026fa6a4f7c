"""An Arrow table as a batch, which goes to the machine whole."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from tabcollate import kernels
from tabcollate.kernels.contract import MAX_DEPTH, ColumnKind
from tabcollate.sources.batch import Batch, IsUnread, KernelInputs, Schema, Struct, without_repeats
from tabcollate.sources.buffers import chunks_of
from tabcollate.sources.extensions import Unregistered, fixed_shape
from tabcollate.sources.metadata import RECIPE, index_columns, name_of

_SCHEMAS_KEPT = 32
_SHORT_CHUNK = 16  # rows; below it, joining chunks costs less than exporting them
_MANY_COLUMNS, _FEW_ROWS = 16, 256
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


class _Known(NamedTuple):
    """What was read from an Arrow schema, which is slow from Python."""

    arrow: pa.Schema
    schema: Schema
    indices: dict[Hashable, int]
    unregistered: dict[int, Unregistered]
    declared: dict[int, bytes]
    # By the columns selected: their types as the machine has them, and `_are_many_floats`.
    types: dict[tuple[int, ...] | None, tuple[object, bool]]


def _read_schema(arrow: pa.Schema) -> _Known:
    fields = list(arrow)
    names = tuple(map(name_of, fields))
    unregistered = {i: kind for i, f in enumerate(fields) if (kind := Unregistered.of(f))}
    structs = {i: _struct_of(f.type, 0) for i, f in enumerate(fields) if i not in unregistered}
    schema = Schema(
        names,
        bytes([ColumnKind.VALUES]) * len(names),
        tuple(name for name in index_columns(arrow) if name in names),
        tuple((index, struct) for index, struct in structs.items() if struct is not None),
    )
    declared = {i: f.metadata[RECIPE] for i, f in enumerate(fields) if RECIPE in (f.metadata or ())}
    return _Known(arrow, schema, Batch(names, []).indices, unregistered, declared, {})


def _struct_of(kind: pa.DataType, depth: int) -> Struct | None:
    """None also where only the cells can tell, as for Spark's vectors, which have "values"."""
    while type(kind) in _LISTS:
        kind = kind.value_type
    if type(kind) is not pa.StructType or depth > MAX_DEPTH:
        return None
    with contextlib.suppress(UnicodeError):
        fields = {field.name: field.type for field in kind}
        if "values" not in fields and len(fields) == kind.num_fields:
            return tuple((name, _struct_of(inner, depth + 1)) for name, inner in fields.items())
    return None


def _are_many_floats(arrow: pa.Schema) -> bool:
    is_plain = not any(field.metadata for field in arrow)
    is_alike = set(map(str, arrow.types)) in ({"float"}, {"double"})
    can_copy = hasattr(pa.Table, "to_tensor")  # older versions have it only for record batches
    return can_copy and len(arrow) >= _MANY_COLUMNS and is_alike and is_plain


class TableBatch(Batch):
    may_be_uneven = False
    _known: _Known
    _recent: tuple[_Known, ...] = ()

    def __init__(self, table: pa.Table, is_unread: IsUnread | None = None) -> None:
        arrow = table.schema
        for known in TableBatch._recent:
            if known.arrow is arrow or known.arrow.equals(arrow, check_metadata=True):
                break
        else:
            known = _read_schema(arrow)
            TableBatch._recent = (known, *TableBatch._recent[: _SCHEMAS_KEPT - 1])
        if len(known.indices) < len(known.schema.names):
            table = table.select(without_repeats(known.schema.names, is_unread))
            known = TableBatch(table)._known
        self.table = table
        self._known, self.indices, self.declared = known, known.indices, known.declared
        self.names, self.stored_index = known.schema.names, known.schema.stored_index

    @property
    def schema(self) -> Schema:
        return self._known.schema

    def value(self, index: int) -> pa.ChunkedArray:
        column = self.table.column(index)
        if (kind := self._known.unregistered.get(index)) is None:
            return column
        return pa.chunked_array(list(map(kind.wrap_array, chunks_of(column))))

    def length(self, index: int) -> int:
        return int(self.table.num_rows)

    def row_count(self, indices: Sequence[int]) -> int:
        return int(self.table.num_rows)

    def is_wrapped(self, index: int) -> bool:
        return False

    def with_columns(self, columns: Mapping[Hashable, Any]) -> Batch:
        values = list(map(self.value, range(len(self.names))))
        return Batch(self.names, values, self.stored_index).with_columns(columns)

    def kernel_inputs(self, indices: list[int]) -> KernelInputs:
        """Selecting a column costs a third of what exporting it does."""
        if 3 * len(indices) > 2 * len(self.names):
            return KernelInputs()
        return KernelInputs(selected={index: place for place, index in enumerate(indices)})

    def for_kernels(self, inputs: KernelInputs) -> object:
        table, types = self.table, self._known.types
        selected = None if inputs.selected is None else tuple(inputs.selected)
        if selected is not None:
            table = table.select(selected)
        if selected not in types:
            arrow = table.schema
            shapes = tuple(map(fixed_shape, arrow.types))
            types[selected] = kernels.arrow_types(arrow, shapes), _are_many_floats(arrow)
        native_types, are_many_floats = types[selected]
        chunks = table.column(0).num_chunks if table.num_columns else 0
        # Arrow copies a short table of floats in less time than it exports it.
        if are_many_floats and 0 < table.num_rows <= _FEW_ROWS:
            return table.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        if chunks > 2 and table.num_rows < chunks * _SHORT_CHUNK:
            with contextlib.suppress(pa.ArrowException):  # corrupt, which reading will report
                table.validate(full=True)
                table = table.combine_chunks()
        return table, native_types
