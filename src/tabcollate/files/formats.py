"""Chooses the reader for a file."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from tabcollate.errors import CollateError
from tabcollate.files.delimited import read_delimited
from tabcollate.files.json_lines import read_json_lines
from tabcollate.files.parquet import read_parquet
from tabcollate.files.request import Bar, Request
from tabcollate.files.text import guess_encoding, lines_of

PARQUET, JSON = (".parquet", ".pq"), (".jsonl", ".ndjson", ".json")
DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_BYTES_DETECTED = 1 << 25
# Mistakes that are likely, by the bytes that such a file starts with.
_OTHER_FORMATS = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "a zip archive or an Excel workbook",
    (b"ARROW1", b"\x93NUMPY", b"SQLite format"): "an Arrow, NumPy or SQLite file",
    (b"%PDF", b"<?xml", b"<!DOCTYPE", b"<html"): "a PDF, XML or HTML document",
    (b"version https://git-lfs",): "a Git LFS pointer, not the data",
}


def suffix_of(file: str) -> str:
    """The one before that of any compression."""
    path = Path(file.lower())
    return Path(path.stem).suffix if path.suffix in _CODECS else path.suffix


def read_file(file: str, request: Request, bar: Bar) -> Iterator[Any]:
    """Batches. `bar` counts the file's bytes."""
    suffix, options = suffix_of(file), request.options
    codec = _CODECS.get(Path(file).suffix.lower())
    if suffix in PARQUET or (start := _start(file, codec, 1 << 16)).startswith(b"PAR1"):
        yield from read_parquet(file, request, bar)
        return
    for magic, kind in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise CollateError(f"this is {kind}. Give a Parquet, CSV, TSV or JSON Lines file.")
    encoding = options.encoding or guess_encoding(_start(file, codec, _BYTES_DETECTED), request)
    is_object = start.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{")
    with contextlib.closing(lines_of(file, codec, encoding, bar)) as lines:
        if suffix in JSON or (suffix not in DELIMITERS and is_object):
            options.refuse_layout("JSON Lines")
            yield from read_json_lines(lines, request)
        else:
            yield from read_delimited(file, lines, DELIMITERS.get(suffix, ","), request)


def _start(file: str, codec: str | None, count: int) -> bytes:
    with pa.input_stream(file, codec) as stream:
        return bytes(stream.read(count))
