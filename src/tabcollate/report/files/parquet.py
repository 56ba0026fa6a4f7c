"""Reads a Parquet file, or a folder of them. pyarrow.dataset would open them unguarded."""

from __future__ import annotations

import contextlib
import re
import sys
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from tabcollate.errors import CollateError
from tabcollate.report.files.progress import progress_bar

_BATCH_ROWS = 16_384
_NULL = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(path: Path, rows: int | None, progress: bool) -> tuple[pa.Table, dict[str, str]]:
    """The first file gives the schema. Also gives the types of pickled columns, which are null."""
    import pyarrow.dataset  # which imports pandas

    from tabcollate.report.files.pickles import safe_metadata, safe_schema

    # With a schema, this only lists the files.
    names = pyarrow.dataset.dataset(path, pa.schema([]), format="parquet").files
    if not names:
        raise CollateError("the folder holds no Parquet files. Give the path of a file.")
    footers = {name: safe_metadata(name) for name in names}
    stored, pickled = safe_schema(footers[names[0]])
    keys = _partition_keys([name.removeprefix(f"{path}/") for name in names])
    added = [pa.field(key, values.type) for key, values in keys.items() if key not in stored.names]
    schema = pa.schema([*stored, *added], stored.metadata)
    total, wanted = sum(footer.num_rows for footer in footers.values()), rows or sys.maxsize
    read, count = [], 0
    with progress_bar(min(total, wanted), " rows", progress) as bar:
        for number, name in enumerate(names):
            with pyarrow.parquet.ParquetFile(name, metadata=footers[name]) as file:
                if len(set(file.schema_arrow.names)) < len(file.schema_arrow):
                    raise CollateError("several columns have one name. Rename or remove some.")
                batches = file.iter_batches(_BATCH_ROWS, use_threads=False)
                while count < wanted and (batch := next(batches, None)) is not None:
                    found = {key: pa.repeat(keys[key][number], len(batch)) for key in keys}
                    found |= {key: batch[key] for key in batch.schema.names if key not in pickled}
                    absent = pa.nulls(len(batch))
                    columns = [found.get(field.name, absent).cast(field.type) for field in schema]
                    read.append(pa.record_batch(columns, schema=schema))
                    count += len(batch)
                    bar.update(len(batch))
    return pa.Table.from_batches(read, schema), pickled


def _partition_keys(paths: list[str]) -> dict[str, Any]:
    """A value for each file, from folders named `key=value`."""
    rows = [dict(re.findall(r"([^/=]+)=([^/]*)/", path)) for path in paths]
    keys = {}
    for key in dict.fromkeys(key for row in rows for key in row):
        values = [None if (v := row.get(key, _NULL)) == _NULL else unquote(v) for row in rows]
        keys[unquote(key)] = text = pa.array(values, pa.string())
        with contextlib.suppress(pa.ArrowInvalid):
            keys[unquote(key)] = text.cast(pa.int32())
    return keys
