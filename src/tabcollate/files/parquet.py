"""Reads Parquet files. pyarrow.dataset would open them unguarded."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from tabcollate.errors import CollateError
from tabcollate.files.escapes import naming
from tabcollate.files.pickles import safe_metadata, safe_schema
from tabcollate.files.request import Request, rows_and_bytes

_BUFFER = 1 << 16  # per column; without it Arrow holds a whole row group


def read_parquet(files: list[str], request: Request) -> Iterator[tuple[pa.Table, str]]:
    """The first file gives the schema. Pickled columns are null."""
    with naming(files[0]), pa.OSFile(files[0]) as file:
        request.options.refuse_layout("Parquet")
        schema, pickled = safe_schema(safe_metadata(file))
    request.pickled.update(pickled)
    total = min(sum(map(_count_rows, files)), request.rows_left) if request.progress else None
    with request.bar(total) as bar:
        for name in files:
            if request.rows_left <= 0:
                break
            with naming(name), pa.OSFile(name) as file:
                for group in request.groups(_batches(file, request), rows_and_bytes):
                    table = pa.Table.from_batches(group) if group else pa.table({})
                    found = {key: table[key] for key in table.column_names if key not in pickled}
                    absent = pa.nulls(len(table))
                    columns = [found.get(field.name, absent).cast(field.type) for field in schema]
                    yield pa.table(columns, schema=schema), name
                    bar.update(len(table))


def _count_rows(name: str) -> int:
    with naming(name), pa.OSFile(name) as file:
        return int(safe_metadata(file).num_rows)


def _batches(file: pa.NativeFile, request: Request) -> Iterator[Any]:
    footer = safe_metadata(file)
    reader = pyarrow.parquet.ParquetFile(
        file, metadata=footer, buffer_size=_BUFFER, pre_buffer=False
    )
    if len(set(reader.schema_arrow.names)) < len(reader.schema_arrow):
        raise CollateError("several columns have one name. Rename or remove some.")
    size = sum(footer.row_group(n).total_byte_size for n in range(footer.num_row_groups))
    yield from reader.iter_batches(request.step(size, footer.num_rows), use_threads=False)
