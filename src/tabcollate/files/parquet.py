"""Reads a Parquet file. pyarrow.dataset would open it unguarded."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet

from tabcollate.errors import CollateError
from tabcollate.files.pickles import safe_metadata, safe_schema
from tabcollate.files.request import Bar, Request, rows_and_bytes

_STREAMING = {"buffer_size": 1 << 16, "pre_buffer": False}  # or Arrow holds whole row groups


def read_parquet(path: str, request: Request, bar: Bar) -> Iterator[pa.Table]:
    """Pickled columns are null."""
    request.options.refuse_layout("Parquet")
    with pa.OSFile(path) as file:
        schema, pickled = safe_schema(footer := safe_metadata(file))
        request.pickled.update(pickled)
        if len(set(schema.names)) < len(schema):
            raise CollateError("several columns have one name. Rename or remove some.")
        size = sum(footer.row_group(n).total_byte_size for n in range(footer.num_row_groups))
        reader = pyarrow.parquet.ParquetFile(file, metadata=footer, **_STREAMING)
        batches = reader.iter_batches(request.step(size, footer.num_rows), use_threads=False)
        for group in request.groups(batches, rows_and_bytes):
            table = pa.Table.from_batches(group) if group else schema.empty_table()
            yield with_schema(table.drop_columns(list(pickled)), schema)
            bar.update(file.size() * len(table) // max(footer.num_rows, 1))


def with_schema(table: pa.Table, schema: pa.Schema) -> pa.Table:
    found, absent = dict(zip(table.column_names, table.columns, strict=True)), pa.nulls(len(table))
    # This casts only where types differ. Arrow 18 crashes on other casts of lists of tensors.
    return pa.table([found.get(field.name, absent) for field in schema], schema=schema)
