"""Reads a Parquet file, or a folder of them. pyarrow.dataset would open them unguarded."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from tabcollate.errors import CollateError
from tabcollate.report.files.progress import progress_bar

_BATCH_ROWS = 16_384
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(path: Path, rows: int | None, progress: bool, pickled: dict[str, str]) -> pa.Table:
    """The first file gives the schema. Columns added to `pickled`, with their type, are null."""
    import pyarrow.dataset  # which imports pandas

    from tabcollate.report.files.pickles import pickled_type, restored, safe_metadata

    # With a schema, this only lists the files.
    names = pyarrow.dataset.dataset(path, pa.schema([]), format="parquet").files
    if not names:
        raise CollateError("the folder holds no Parquet files. Give the path of a file.")
    footers = {name: safe_metadata(name) for name in names}
    stored = footers[names[0]].schema.to_arrow_schema()
    pickled.update({field.name: kind for field in stored if (kind := pickled_type(field))})
    keys = _partition_keys([name.removeprefix(f"{path}/") for name in names])
    keys = keys.select([name for name in keys.column_names if name not in stored.names])
    schema = pa.schema([*map(restored, stored), *keys.schema], stored.metadata)

    def batches() -> Iterator[Any]:
        for number, (name, footer) in enumerate(footers.items()):
            with pyarrow.parquet.ParquetFile(name, metadata=footer) as file:
                for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                    found = dict(zip(batch.schema.names, batch.columns, strict=True))
                    found = {key: found[key] for key in found.keys() - pickled.keys()}
                    found |= {k: pa.repeat(keys[k][number], len(batch)) for k in keys.column_names}
                    absent = pa.nulls(len(batch))
                    columns = [found.get(field.name, absent).cast(field.type) for field in schema]
                    yield pa.record_batch(columns, schema=schema)

    total = sum(footer.num_rows for footer in footers.values())
    read, count = [], 0
    with progress_bar(min(rows or total, total), " rows", progress) as bar:
        for batch in batches():
            read.append(batch)
            bar.update(len(batch))
            if (count := count + len(batch)) >= (rows or total):
                break
    return pa.Table.from_batches(read, schema)


def _partition_keys(paths: list[str]) -> pa.Table:
    """A row for each file, from folders named `key=value`."""
    folders = [
        [part.split("=", 1) for part in path.split("/")[:-1] if "=" in part] for path in paths
    ]
    rows = [{unquote(key): unquote(value) for key, value in pairs} for pairs in folders]
    columns = {}
    for key in dict.fromkeys(key for row in rows for key in row):
        values = [None if row.get(key) == _NO_VALUE else row.get(key) for row in rows]
        columns[key] = pa.array(values, pa.string())
        with contextlib.suppress(pa.ArrowInvalid):
            columns[key] = columns[key].cast(pa.int32())
    return pa.table(columns)
