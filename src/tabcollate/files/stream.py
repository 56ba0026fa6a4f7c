"""One pass over data of any kind, in pieces that fit in memory."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence, Sized
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.errors import CollateError, CollateTypeError, quote
from tabcollate.files.datasets import read_arrow_dataset, read_hugging_face
from tabcollate.files.folders import read_folder
from tabcollate.files.formats import read_file
from tabcollate.files.libraries import (
    is_arrow_dataset,
    is_hugging_face,
    is_hugging_face_stream,
    refuse_splits,
)
from tabcollate.files.messages import in_file
from tabcollate.files.request import Piece, Request
from tabcollate.sources.batch import Batch
from tabcollate.sources.column import TEXT
from tabcollate.sources.select import rows_in
from tabcollate.wrapped import Wrapped


def read_pieces(data: Any, request: Request) -> Generator[Piece, None, None]:
    """The data, once through. A later piece may have columns that earlier ones lack.

    It is a batch, an iterable of batches, a path, or a pyarrow or Hugging Face dataset.
    """
    request.options.check(is_path := isinstance(data, str | os.PathLike))
    pieces = _read_path(os.fsdecode(data), request) if is_path else _read_object(data, request)
    rows_before, last_file = 0, None
    with contextlib.closing(pieces):
        for batch, file, _ in pieces:
            first_row = rows_before if file == last_file else 0
            count = rows_in(batch) or 0
            rows_before, last_file = first_row + count, file
            request.rows_left -= count
            yield Piece(batch, file, first_row)


def _is_table(data: Any) -> bool:
    if hasattr(data, "iloc"):  # a Series is a row, or a column
        return bool(data.ndim == 2)
    if isinstance(data, np.ndarray):
        return bool(data.dtype.names)
    return hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")


def _read_path(name: str, request: Request) -> Generator[Piece, None, None]:
    path = Path(os.path.expanduser(name))
    with in_file(name):
        if not name or not path.exists():
            raise CollateError("there is no such file. Give the path of a local file.")
        if path.is_file():
            with request.bar(path.stat().st_size, "B") as bar:
                yield from (Piece(batch, str(path)) for batch in read_file(str(path), request, bar))
            return
        if not path.is_dir():
            raise CollateError("this is a pipe or a device. Save the data to a file first.")
    yield from read_folder(path, request)


def _read_object(data: Any, request: Request) -> Generator[Piece, None, None]:
    pieces: Iterable[Piece]
    total = None
    refuse_splits(data)
    if is_arrow_dataset(data):
        pieces = read_arrow_dataset(data, request)
    elif is_hugging_face(data):
        pieces, total = read_hugging_face(data, request), len(data)
    elif is_hugging_face_stream(data):
        pieces = read_hugging_face(data, request)
    else:
        pieces = map(Piece, _batches(data))
    with request.bar(total) as bar:
        for piece in pieces:
            yield piece
            bar.update(rows_in(piece.data) or 0)
            if request.rows_left <= 0:
                break


def _batches(data: Any) -> Iterator[Any]:
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, Sized | pa.RecordBatchReader):
        data = pa.RecordBatchReader.from_stream(data)
    if isinstance(data, pa.RecordBatchReader):
        tables = (pa.Table.from_batches([batch]) for batch in data)
        yield next(tables, data.schema.empty_table())
        yield from tables
    elif _is_one_batch(data):
        yield data
    elif isinstance(data, Iterable) and not hasattr(data, "__array__"):
        yield from map(_checked, data)
    else:
        raise CollateTypeError(
            "expected a batch, an iterable of batches, a path or a dataset but found a "
            f"{type(data).__name__}. Put a single column in a dict."
        )


def _is_one_batch(data: object) -> bool:
    if isinstance(data, Sequence) and not isinstance(data, TEXT):
        return not data or not _is_table(data[0])
    return isinstance(data, Mapping | Wrapped | Batch) or _is_table(data)


def _checked(batch: Any) -> Any:
    is_row = isinstance(batch, Mapping) and any(map(_is_one_value, batch.values()))
    if is_row or not _is_one_batch(batch):
        raise CollateTypeError(
            f"expected tables, frames or dicts of columns but found {quote(batch)}. "
            "If these are rows, put them in a list."
        )
    is_stream = not isinstance(batch, Sized | Wrapped | Batch)
    return pa.table(batch) if is_stream else batch  # which can be read only once


def _is_one_value(column: object) -> bool:
    return not isinstance(column, Mapping | Wrapped) and rows_in(column) is None
