"""An Arrow table as a batch, whose plain columns are exported together."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import pyarrow as pa

from tabcollate.kernels.contract import NOT_PLAIN, Array, PlainColumns
from tabcollate.sources.batch import (
    FORM_OF_CODE,
    Batch,
    Names,
    code_of,
    distinct_names,
    exported,
    is_large,
)
from tabcollate.sources.buffers import chunks_of
from tabcollate.sources.column import (
    ARROW,
)
from tabcollate.sources.extensions import Unregistered
from tabcollate.sources.metadata import RECIPE, index_columns, name_of

_SCHEMAS_KEPT = 32
_MANY_COLUMNS, _FEW_ROWS = 16, 512
_FLOAT_CODES = code_of(pa.float32()), code_of(pa.float64())


class _Schema(NamedTuple):
    schema: pa.Schema
    names: Names
    indices: dict[Hashable, int]
    codes: bytes
    forms: bytes
    unregistered: dict[int, Unregistered]
    stored_index: Names
    declared: dict[int, bytes]


class TableBatch(Batch):
    may_be_uneven = may_have_wrappers = False
    _recent: tuple[_Schema, ...] = ()  # since a schema is slow to read from Python

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        schema = table.schema
        for known in TableBatch._recent:
            if known.schema is schema or known.schema.equals(schema, check_metadata=True):
                break
        else:
            fields = list(schema)
            types = {
                i: kind for i, f in enumerate(fields) if (kind := Unregistered.of(f)) is not None
            }
            codes = bytes(
                NOT_PLAIN if i in types else code_of(f.type) for i, f in enumerate(fields)
            )
            names = distinct_names(list(map(name_of, fields)))
            known = _Schema(
                schema,
                names,
                Batch(names, []).indices,
                codes,
                codes.translate(FORM_OF_CODE),
                types,
                tuple(name for name in index_columns(schema) if name in names),
                {
                    i: f.metadata[RECIPE]
                    for i, f in enumerate(fields)
                    if RECIPE in (f.metadata or ())
                },
            )
            TableBatch._recent = (known, *TableBatch._recent[: _SCHEMAS_KEPT - 1])
        _, self.names, self.indices, self._codes, self._forms, self._unregistered = known[:6]
        self.stored_index, self.declared = known.stored_index, known.declared
        self._wanted: list[int] = []
        self._export: tuple[object, dict[int, int] | None, bytes] | None = None

    @staticmethod
    def of_fields(parent: Hashable, column: object) -> TableBatch | None:
        """Those of a wide struct of plain columns, which Arrow parts quicker than Python does."""
        kind: Any = column.type if isinstance(column, ARROW) else None
        if type(parent) is not str or type(kind) is not pa.StructType or len(kind) < _MANY_COLUMNS:
            return None
        with contextlib.suppress(pa.ArrowException, UnicodeError):
            batch = TableBatch(pa.table([column], names=[parent]).flatten())
            batch.will_read(list(range(len(batch.names))))
            return None if NOT_PLAIN in batch._codes else batch
        return None

    def value(self, index: int) -> pa.ChunkedArray:
        column = self.table.column(index)
        if index not in self._unregistered:
            return column
        return pa.chunked_array(list(map(self._unregistered[index].wrap_array, chunks_of(column))))

    def length(self, index: int) -> int:
        return int(self.table.num_rows)

    def row_count(self, indices: Sequence[int]) -> int:
        return int(self.table.num_rows)

    def with_columns(self, columns: Mapping[Hashable, Any]) -> Batch:
        table = self.table
        for name, column in columns.items():
            if not isinstance(column, ARROW) or not isinstance(name, str):
                values = list(map(self.value, range(len(self.names))))
                return Batch(self.names, values).with_columns(columns)
            if name in self.indices:
                table = table.set_column(self.indices[name], name, column)
            else:
                table = table.append_column(name, column)
        batch = TableBatch(table)
        batch.will_read(self._wanted)
        return batch

    def is_worth_blocks(self, count: int) -> bool:
        return count > 1 or len(self._wanted) > 2

    def will_read(self, indices: list[int]) -> None:
        self._wanted = indices

    def forms(self, indices: list[int]) -> bytes:
        if self._forms.count(self._forms[0]) == len(self._forms):
            return self._forms[: len(indices)]
        return bytes(itemgetter(0, *indices)(self._forms))[1:]  # the 0 makes it give a tuple

    def floats(self, indices: list[int], by_rows: bool) -> Array | None:
        """Arrow copies a short table of one float type in less time than it exports it."""
        codes, table = self._codes, self.table
        is_whole = len(indices) == len(codes) == codes.count(codes[0]) >= _MANY_COLUMNS
        if not is_whole or codes[0] not in _FLOAT_CODES or not 0 < len(table) <= _FEW_ROWS:
            return None
        if (
            indices != list(range(len(codes)))
            or table.column(0).num_chunks > 1
            or len(batches := table.to_batches()) > 1
        ):
            return None
        matrix: Array = batches[0].to_tensor(null_to_nan=True, row_major=False).to_numpy()
        return matrix if by_rows else matrix.T.reshape(-1)

    def plain_columns(self, indices: list[int], form: int, is_cut: bool) -> PlainColumns | None:
        """All are exported at once, when the first are asked for."""
        if form & 1 and not is_cut and is_large(self.table.column(indices[0]), len(indices)):
            return None
        if self._export is None:
            table, places, codes = self.table, None, self._codes
            if NOT_PLAIN in codes or len(self._wanted) < len(
                codes
            ):  # the others would cost, or fail
                plain = [index for index in self._wanted if codes[index] != NOT_PLAIN]
                table, codes = table.select(plain), bytes(map(codes.__getitem__, plain))
                places = {index: place for place, index in enumerate(plain)}
            self._export = exported(table), places, codes
        export, places, codes = self._export
        indices = indices if places is None else [places[index] for index in indices]
        return export, indices, codes
