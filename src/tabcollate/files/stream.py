"""One pass over data of any kind, in pieces that fit in memory."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence, Sized
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.errors import CollateError, CollateTypeError, quote
from tabcollate.files.datasets import read_arrow_dataset, read_hugging_face
from tabcollate.files.escapes import naming
from tabcollate.files.folders import read_folder
from tabcollate.files.formats import read_file
from tabcollate.files.request import Piece, Request
from tabcollate.sources.batch import Batch
from tabcollate.sources.column import TEXT
from tabcollate.wrapped import Wrapped


def read_pieces(data: Any, request: Request) -> Generator[Piece, None, None]:
    """The data, once through. A later piece may have columns that earlier ones lack.

    It is a batch, an iterable of batches, a path, or a pyarrow or Hugging Face dataset.
    """
    request.options.check(is_path := isinstance(data, str | os.PathLike))
    parts = _read_path(os.fsdecode(data), request) if is_path else _read_object(data, request)
    rows_before, last_file = 0, None
    with contextlib.closing(parts):
        for batch, file in parts:
            first_row = rows_before if file == last_file else 0
            count = batch_length(batch)
            rows_before, last_file = first_row + count, file
            request.rows_left -= count
            yield Piece(batch, file, first_row)


def is_ray_dataset(data: Any) -> bool:
    return _is(data, "ray.data", "Dataset")


def batch_length(batch: Any) -> int:
    if isinstance(batch, Wrapped):
        return batch_length(batch.obj)
    if isinstance(batch, Mapping):
        return max(map(batch_length, batch.values()), default=0)
    return len(batch) if _has_rows(batch) else 0


def _has_rows(value: Any) -> bool:
    is_scalar = isinstance(value, TEXT) or getattr(value, "shape", None) == ()
    return isinstance(value, Sized | Wrapped) and not is_scalar


def _is(data: Any, module: str, name: str) -> bool:
    """An object can't be of a library that has not been imported."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _is_table(data: Any) -> bool:
    if hasattr(data, "iloc"):  # a Series is a row, or a column
        return bool(data.ndim == 2)
    if isinstance(data, np.ndarray):
        return bool(data.dtype.names)
    return hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")


def _read_path(name: str, request: Request) -> Generator[tuple[Any, str | None], None, None]:
    path = Path(os.path.expanduser(name))
    with naming(name):
        if not name or not path.exists():
            raise CollateError("there is no such file. Give the path of a local file.")
        if path.is_file():
            with request.bar(path.stat().st_size, "B") as bar:
                yield from ((batch, str(path)) for batch in read_file(str(path), request, bar))
            return
        if not path.is_dir():
            raise CollateError("this is a pipe or a device. Save the data to a file first.")
    yield from read_folder(path, request)


def _read_object(data: Any, request: Request) -> Generator[tuple[Any, str | None], None, None]:
    parts: Iterable[tuple[Any, str | None]]
    total = None
    if _is(data, "datasets", "DatasetDict") or _is(data, "datasets", "IterableDatasetDict"):
        raise CollateTypeError(f"this has the splits {quote(list(data))}. Pass one of them.")
    if _is(data, "pyarrow.dataset", "Dataset"):
        parts = read_arrow_dataset(data, request)
    elif _is(data, "datasets.arrow_dataset", "Dataset"):
        parts, total = read_hugging_face(data, request), len(data)
    elif _is(data, "datasets.iterable_dataset", "IterableDataset"):
        parts = read_hugging_face(data, request)
    else:
        parts = ((batch, None) for batch in _batches(data))
    with request.bar(total) as bar:
        for part in parts:
            yield part
            bar.update(batch_length(part[0]))
            if request.rows_left <= 0:
                break


def _batches(data: Any) -> Iterator[Any]:
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, Sized | pa.RecordBatchReader):
        data = pa.RecordBatchReader.from_stream(data)
    if isinstance(data, pa.RecordBatchReader):
        tables = map(pa.table, data)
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


def _is_one_batch(data: Any) -> bool:
    if isinstance(data, Sequence) and not isinstance(data, TEXT):
        return not data or not _is_table(data[0])
    return isinstance(data, Mapping | Wrapped | Batch) or _is_table(data)


def _checked(batch: Any) -> Any:
    is_row = isinstance(batch, Mapping) and not all(map(_has_rows, batch.values()))
    if is_row or not _is_one_batch(batch):
        raise CollateTypeError(
            f"expected tables, frames or dicts of columns but found {quote(batch)}. "
            "If these are rows, put them in a list."
        )
    return batch if _has_rows(batch) else pa.table(batch)  # a stream can be read only once
