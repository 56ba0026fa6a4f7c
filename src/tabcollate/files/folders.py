"""Reads the files of a folder as one table, with a column for each `key=value` in their paths."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from tabcollate.errors import CollateError, quote
from tabcollate.files.escapes import naming
from tabcollate.files.formats import DELIMITERS, JSON, PARQUET, read_file, suffix_of
from tabcollate.files.parquet import read_parquet, with_schema
from tabcollate.files.request import Request

_NULL = "__HIVE_DEFAULT_PARTITION__"


def read_folder(folder: Path, request: Request) -> Iterator[tuple[Any, str]]:
    """Batches, each with its file."""
    with naming(str(folder)):
        files, is_text = _tables_in(folder, request.notes)
    keys = _partition_keys([file.removeprefix(f"{folder}/") for file in files])
    notes, noted, schema = request.notes, dict[str, list[str]](), None
    with request.bar(sum(map(os.path.getsize, files)), "B") as bar:
        for number, file in enumerate(files):
            before = len(notes)
            with naming(file):
                for batch in (read_file if is_text else read_parquet)(file, request, bar):
                    if not is_text:
                        schema = _shared_schema(schema, batch.schema, notes)
                        batch = _like_the_first(batch, schema)
                    yield _with_keys(batch, {key: keys[key][number] for key in keys}), file
            for note in dict.fromkeys(notes[before:]):
                noted.setdefault(note, []).append(file)
            del notes[before:]
            if request.rows_left <= 0:
                break
    for note, (first, *more) in noted.items():  # files that were saved alike share a note
        notes.append(f"{first}{f' and {len(more):,} more' if more else ''}: {note}")


def _tables_in(folder: Path, notes: list[str]) -> tuple[list[str], bool]:
    """The files to read, at any depth, and whether they are text. Parquet files need no suffix."""
    import pyarrow.dataset  # which imports pandas

    # With a schema, this only lists the files, without those that start with `.` or `_`.
    files = list(pyarrow.dataset.dataset(folder, pa.schema([]), format="parquet").files)
    if not files:
        raise CollateError("the folder holds no files. Give the path of a file.")
    if any(suffix_of(file) in PARQUET for file in files):
        texts, tables = [], [file for file in files if _is_parquet(file)]
    else:
        texts = [file for file in files if suffix_of(file) in (*JSON, *DELIMITERS)]
        tables = texts or files
    if len({suffix_of(file) in JSON for file in texts}) > 1:
        raise CollateError("the folder holds both JSON and CSV files. Move one kind out of it.")
    if others := sorted({*files} - {*tables}):
        notes.append(f"Files of other kinds left out: {len(others):,}, such as {others[0]}.")
    # Spark writes an empty text file for a partition without rows.
    return list(filter(os.path.getsize, texts)) or tables, bool(texts)


def _is_parquet(file: str) -> bool:
    with open(file, "rb") as stream:
        return suffix_of(file) in PARQUET or stream.read(4) == b"PAR1"


def _shared_schema(first: pa.Schema | None, later: pa.Schema, notes: list[str]) -> pa.Schema:
    """The first file's, as in Arrow's reader. A column without values takes the later type."""
    if first is None or first.equals(later):
        return later if first is None else first
    if extra := [name for name in later.names if name not in first.names]:
        notes.append(f"Columns that the first file lacks were left out: {quote(extra)}.")
    untyped = {field.name for field in first if pa.types.is_null(field.type)} & {*later.names}
    fields = [later.field(field.name) if field.name in untyped else field for field in first]
    return pa.schema(fields, first.metadata)


def _like_the_first(table: pa.Table, schema: pa.Schema) -> pa.Table:
    try:
        return with_schema(table, schema)
    except pa.ArrowException as error:
        names = [f.name for f in table.schema if f.name in schema.names and f not in schema]
        raise CollateError(
            f"the first file has another type for {quote(names)} ({error}). "
            "Write all files with one schema."
        ) from None


def _with_keys(batch: Any, keys: dict[str, pa.Scalar]) -> Any:
    """A file's own column wins over a key of the same name."""
    for key, value in keys.items():
        if isinstance(batch, dict):
            batch.setdefault(key, [value.as_py()] * max(map(len, batch.values()), default=0))
        elif key not in batch.column_names:
            batch = batch.append_column(key, pa.repeat(value, len(batch)))
    return batch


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
