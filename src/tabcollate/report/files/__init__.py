"""Reads a file as a batch, and leaves every value as it was written."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from tabcollate.errors import CollateError
from tabcollate.report.escapes import printable
from tabcollate.report.files.delimited import read_delimited
from tabcollate.report.files.json_lines import read_json_lines
from tabcollate.report.files.parquet import read_parquet
from tabcollate.report.files.text import TextFile

_PARQUET = (".parquet", ".pq")
_JSON = (".jsonl", ".ndjson", ".json")
_DELIMITED = (".csv", ".tsv", ".tab")
# Mistakes that are likely, by the bytes that such a file starts with.
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"ARROW1": "an Arrow file",
    b"\x93NUMPY": "a NumPy file",
    b"SQLite format": "an SQLite database",
    b"%PDF": "a PDF file",
    b"<?xml": "XML",
    b"<!DOCTYPE": "HTML",
    b"<html": "HTML",
    b"version https://git-lfs": "a Git LFS pointer, not the data",
}


def read_file(
    name: str,
    rows: int | None,
    encoding: str | None,
    progress: bool,
    notes: list[str],
    pickled: dict[str, str],
) -> Any:
    """Reads up to `rows`, and adds to `notes` what another reader would have to be told."""
    try:
        return _read(Path(os.path.expanduser(name)), rows, encoding, progress, notes, pickled)
    except (CollateError, OSError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise CollateError(printable(f"{name}: {cause}")) from error


def _read(
    path: Path,
    rows: int | None,
    encoding: str | None,
    progress: bool,
    notes: list[str],
    pickled: dict[str, str],
) -> Any:
    if path.is_dir():
        return read_parquet(path, rows, progress, pickled)
    if not path.is_file():
        raise CollateError(
            "this is a pipe or a device. Save the data to a file first."
            if path.exists()
            else "there is no such file. Give the path of a local file."
        )
    file = TextFile(path, encoding, progress)
    if file.start.startswith(b"PAR1") or file.suffix in _PARQUET:
        return read_parquet(path, rows, progress, pickled)
    for magic, kind in _OTHER_FORMATS.items():
        if file.start.startswith(magic):
            raise CollateError(f"this is {kind}. Give a Parquet, CSV, TSV or JSON Lines file.")
    is_json = file.suffix in _JSON or (
        file.suffix not in _DELIMITED and file.start.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{")
    )
    if is_json:
        return file.read(lambda lines: read_json_lines(lines, rows), notes)
    usual = "\t" if file.suffix in (".tsv", ".tab") else ","
    return file.read(lambda lines: read_delimited(lines, rows, usual, notes), notes)
