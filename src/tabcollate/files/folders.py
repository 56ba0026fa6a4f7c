"""Lists a folder's files, and reads the columns that its `key=value` folders stand for."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

_NULL = "__HIVE_DEFAULT_PARTITION__"


def files_in(folder: Path) -> list[str]:
    """At any depth, without names that start with a dot or an underscore."""
    import pyarrow.dataset  # which imports pandas

    # With a schema, this only lists the files.
    return list(pyarrow.dataset.dataset(folder, pa.schema([]), format="parquet").files)


def with_partition_keys(
    parts: Iterator[tuple[Any, str]], folder: Path, files: list[str]
) -> Iterator[tuple[Any, str]]:
    """A file's own column wins over a key of the same name."""
    keys = _partition_keys([file.removeprefix(f"{folder}/") for file in files])
    numbers = {file: number for number, file in enumerate(files)}
    for batch, file in parts:
        for key, values in keys.items():
            value = values[numbers[file]]
            if isinstance(batch, dict):
                batch.setdefault(key, [value.as_py()] * max(map(len, batch.values()), default=0))
            elif key not in batch.column_names:
                batch = batch.append_column(key, pa.repeat(value, len(batch)))
        yield batch, file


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
