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
from tabcollate.files.formats import DELIMITERS, JSON, PARQUET, read_file, suffix_of
from tabcollate.files.messages import in_file
from tabcollate.files.parquet import read_parquet, with_schema
from tabcollate.files.pickles import safe_metadata, safe_schema
from tabcollate.files.request import Piece, Request
from tabcollate.sources.metadata import index_columns

_NULL = "__HIVE_DEFAULT_PARTITION__"


def read_folder(folder: Path, request: Request) -> Iterator[Piece]:
    with in_file(str(folder)):
        files, is_text = _tables_in(folder, request)
    keys = _partition_keys([file.removeprefix(f"{folder}/") for file in files])
    notes, noted = request.notes, dict[str, list[str]]()
    schema = None if is_text else _union(files)
    with request.bar(sum(map(os.path.getsize, files)), "B") as bar:
        for number, file in enumerate(files):
            before = len(notes)
            with in_file(file):
                for batch in (read_file if is_text else read_parquet)(file, request, bar):
                    batch = batch if schema is None else with_schema(batch, schema)
                    yield Piece(_with_keys(batch, {key: keys[key][number] for key in keys}), file)
            for note in dict.fromkeys(notes[before:]):
                noted.setdefault(note, []).append(file)
            del notes[before:]
            if request.rows_left <= 0:
                break
    for note, (first, *more) in noted.items():  # files that were saved alike share a note
        others = f" and {len(more):,} more" if more else ""
        notes.append(f"{first}{others}: {note}")


def _tables_in(folder: Path, request: Request) -> tuple[list[str], bool]:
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
        request.notes.append(
            f"Files of other kinds left out: {len(others):,}, such as {others[0]}."
        )
    if beside := [file for file in others if suffix_of(file) in DELIMITERS]:
        request.ambiguous(f"{beside[0]} lies beside Parquet files. Move it out of the folder.")
    # Spark writes an empty text file for a partition without rows.
    return list(filter(os.path.getsize, texts)) or tables, bool(texts)


def _is_parquet(file: str) -> bool:
    with open(file, "rb") as stream:
        return suffix_of(file) in PARQUET or stream.read(4) == b"PAR1"


def _union(files: list[str]) -> pa.Schema:
    """Every file's columns and fields, in types that hold the values of all."""
    fields, first = dict[str, pa.Field](), None
    for file in files:
        with in_file(file), pa.OSFile(file) as stream:
            schema = safe_schema(safe_metadata(stream))[0]
            for field in schema:
                known = fields.setdefault(field.name, field.with_nullable(True))
                if known.type != field.type:
                    fields[field.name] = _wider(known, field)
        # pandas stores no index for the files in which it is a range.
        if first is None or len(index_columns(schema)) > len(index_columns(first)):
            first = schema
    return pa.schema(fields.values(), None if first is None else first.metadata)


def _wider(*fields: pa.Field) -> pa.Field:
    kinds = (f.type.value_type if pa.types.is_dictionary(f.type) else f.type for f in fields)
    schemas = [pa.schema([fields[0].with_type(kind)]) for kind in kinds]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive")[0]
    except pa.ArrowException:
        raise CollateError(
            f"the column {quote(fields[0].name)} is {fields[1].type}, but {fields[0].type} in "
            "an earlier file. Write it with one type."
        ) from None


def _with_keys(batch: Any, keys: dict[str, pa.Scalar]) -> Any:
    """A file's own column wins over a key of the same name."""
    for key, value in keys.items():
        if isinstance(batch, dict):
            batch.setdefault(key, [value.as_py()] * max(map(len, batch.values()), default=0))
        elif isinstance(batch, list):
            batch = [{key: value.as_py()} | row for row in batch]
        elif key not in batch.column_names:
            batch = batch.append_column(key, pa.repeat(value, len(batch)))
    return batch


def _partition_keys(paths: list[str]) -> dict[str, pa.Array]:
    """A value for each file, from folders named `key=value`."""
    rows = [dict(re.findall(r"([^/=]+)=([^/]*)/", path)) for path in paths]
    keys = {}
    for key in dict.fromkeys(key for row in rows for key in row):
        values = [None if (v := row.get(key, _NULL)) == _NULL else unquote(v) for row in rows]
        keys[unquote(key)] = text = pa.array(values, pa.string())
        with contextlib.suppress(pa.ArrowInvalid):
            if (numbers := text.cast(pa.int32())).cast(pa.string()) == text:  # 007 stays text
                keys[unquote(key)] = numbers
    return keys
