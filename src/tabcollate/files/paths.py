"""Chooses the reader for a file, or for the files of a folder."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from tabcollate.errors import CollateError
from tabcollate.files.delimited import read_delimited
from tabcollate.files.escapes import naming
from tabcollate.files.folders import files_in, with_partition_keys
from tabcollate.files.json_lines import read_json_lines
from tabcollate.files.parquet import read_parquet
from tabcollate.files.request import Request
from tabcollate.files.text import detect, lines_of

_PARQUET = (".parquet", ".pq")
_JSON = (".jsonl", ".ndjson", ".json")
_DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_BYTES_DETECTED = 1 << 25  # unless the caller holds the whole file anyway
# Mistakes that are likely, by the bytes that such a file starts with.
_OTHER_FORMATS = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "a zip archive or an Excel workbook",
    (b"ARROW1", b"\x93NUMPY", b"SQLite format"): "an Arrow, NumPy or SQLite file",
    (b"%PDF", b"<?xml", b"<!DOCTYPE", b"<html"): "a PDF, XML or HTML document",
    (b"version https://git-lfs",): "a Git LFS pointer, not the data",
}


def read_path(name: str, request: Request) -> Generator[tuple[Any, str], None, None]:
    """Batches, each with its file."""
    path = Path(os.path.expanduser(name))
    with naming(name):
        if not path.exists():
            raise CollateError("there is no such file. Give the path of a local file.")
        if path.is_dir():
            files, is_text = _tables_among(files_in(path), request.notes)
        elif path.is_file():
            files = [str(path)]
            is_text = _suffix(name) not in _PARQUET and _start(files[0], 4) != b"PAR1"
        else:
            raise CollateError("this is a pipe or a device. Save the data to a file first.")
    parts = (_read_texts if is_text else read_parquet)(files, request)
    yield from with_partition_keys(parts, path, files) if path.is_dir() else parts


def _tables_among(files: list[str], notes: list[str]) -> tuple[list[str], bool]:
    """The files to read, and whether they are text. Parquet files need no suffix."""
    if not files:
        raise CollateError("the folder holds no files. Give the path of a file.")
    texts = [file for file in files if _suffix(file) in (*_JSON, *_DELIMITERS)]
    if not texts or any(_suffix(file) in _PARQUET for file in files):
        return files, False
    if len({_suffix(file) in _JSON for file in texts}) > 1:
        raise CollateError("the folder holds both JSON and CSV files. Move one kind out of it.")
    if others := sorted({*files} - {*texts}):
        notes.append(f"Files of other kinds left out: {len(others):,}, such as {others[0]}.")
    # Spark writes an empty file for a partition without rows.
    return list(filter(os.path.getsize, texts)) or texts, True


def _codec(file: str) -> str | None:
    return _CODECS.get(Path(file).suffix.lower())


def _suffix(file: str) -> str:
    return Path(Path(file).stem if _codec(file) else file).suffix.lower()


def _start(file: str, count: int | None) -> bytes:
    with pa.input_stream(file, _codec(file)) as stream:
        return bytes(stream.read(count))


def _read_texts(files: list[str], request: Request) -> Iterator[tuple[Any, str]]:
    notes, noted = request.notes, dict[str, list[str]]()
    with request.bar(sum(map(os.path.getsize, files)), "B") as bar:
        for file in files:
            if request.rows_left <= 0:
                break
            before = len(notes)
            with naming(file):
                yield from ((batch, file) for batch in _read_text(file, request, bar))
            while len(files) > 1 and len(notes) > before:
                noted.setdefault(notes.pop(before), []).append(file)
    for note, (first, *more) in noted.items():  # files that were saved alike share a note
        notes.append(f"{first}{f' and {len(more):,} more' * bool(more)}: {note}")


def _read_text(file: str, request: Request, bar: Any) -> Iterator[Any]:
    start, suffix, options = _start(file, 1 << 16), _suffix(file), request.options
    for magic, kind in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise CollateError(f"this is {kind}. Give a Parquet, CSV, TSV or JSON Lines file.")
    detected = None if request.guesses_from_all else _BYTES_DETECTED
    encoding = options.encoding or detect(_start(file, detected), request.notes)
    is_object = start.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{")
    with contextlib.closing(lines_of(file, _codec(file), encoding, bar)) as lines:
        if suffix in _JSON or (suffix not in _DELIMITERS and is_object):
            options.refuse_layout("JSON Lines")
            yield from read_json_lines(lines, request)
        else:
            yield from read_delimited(lines, _DELIMITERS.get(suffix, ","), request)
