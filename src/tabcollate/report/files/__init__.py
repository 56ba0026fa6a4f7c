"""Reads a file as a batch, and leaves every value as it was written."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from tabcollate.errors import CollateError
from tabcollate.report.escapes import printable
from tabcollate.report.files.delimited import read_delimited
from tabcollate.report.files.header import TextOptions
from tabcollate.report.files.json_lines import read_json_lines
from tabcollate.report.files.parquet import read_parquet
from tabcollate.report.files.progress import progress_bar
from tabcollate.report.files.text import detect, lines_of

_PARQUET = (".parquet", ".pq")
_JSON = (".jsonl", ".ndjson", ".json")
_DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_BYTES_DETECTED = 1 << 25  # when only the first rows are wanted
# Mistakes that are likely, by the bytes that such a file starts with.
_OTHER_FORMATS = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "a zip archive or an Excel workbook",
    (b"ARROW1", b"\x93NUMPY", b"SQLite format"): "an Arrow, NumPy or SQLite file",
    (b"%PDF", b"<?xml", b"<!DOCTYPE", b"<html"): "a PDF, XML or HTML document",
    (b"version https://git-lfs",): "a Git LFS pointer, not the data",
}


def read_file(
    name: str, rows: int | None, options: TextOptions, progress: bool, notes: list[str]
) -> tuple[Any, dict[str, str]]:
    """Up to `rows`, and the types of pickled columns. `notes` gets what other readers need."""
    try:
        return _read(Path(os.path.expanduser(name)), rows, options, progress, notes)
    except (CollateError, OSError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise CollateError(printable(f"{name}: {cause}")) from error


def _read(
    path: Path, rows: int | None, options: TextOptions, progress: bool, notes: list[str]
) -> tuple[Any, dict[str, str]]:
    if not path.exists():
        raise CollateError("there is no such file. Give the path of a local file.")
    if not path.is_file() and not path.is_dir():
        raise CollateError("this is a pipe or a device. Save the data to a file first.")
    codec = _CODECS.get(path.suffix.lower())
    suffix = (Path(path.stem) if codec else path).suffix.lower()

    def first_bytes(count: int | None) -> Any:
        with pa.input_stream(path, codec) as stream:
            return stream.read(count)

    if path.is_dir() or suffix in _PARQUET or (start := first_bytes(1 << 16)).startswith(b"PAR1"):
        options.refuse_layout("Parquet")
        return read_parquet(path, rows, progress)
    for magic, kind in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise CollateError(f"this is {kind}. Give a Parquet, CSV, TSV or JSON Lines file.")
    encoding = options.encoding or detect(first_bytes(rows and _BYTES_DETECTED), notes)
    with path.open("rb") as raw, progress_bar(path.stat().st_size, "B", progress) as bar:
        lines = lines_of(pa.CompressedInputStream(raw, codec) if codec else raw, encoding, raw, bar)
        is_object = start.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{")
        if suffix in _JSON or (suffix not in _DELIMITERS and is_object):
            options.refuse_layout("JSON Lines")
            return read_json_lines(lines, rows), {}
        return read_delimited(lines, rows, _DELIMITERS.get(suffix, ","), options, notes), {}
