"""Takes any container of columns or of rows for a batch."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate import kernels
from tabcollate.errors import CollateTypeError, quote
from tabcollate.sources.batch import Batch, distinct_names
from tabcollate.sources.column import (
    TEXT,
    from_pandas,
    has_arrow_types,
    package_of,
    without_enums,
)
from tabcollate.sources.lazy import LazyColumns
from tabcollate.sources.table_batch import TableBatch
from tabcollate.sources.table_rows import columns_behind
from tabcollate.wrapped import Wrapped


class FrameBatch(Batch):
    """A pandas frame. Its index is not among its columns."""

    may_be_uneven = False

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        # Making a Series costs more than collating a short column.
        array_at = getattr(frame, "_get_column_array", None) or (lambda i: frame.iloc[:, i].array)
        names = distinct_names(frame.columns.tolist())
        super().__init__(names, list(map(array_at, range(len(names)))))

    def value(self, index: int) -> Any:
        if hasattr(array := self._values[index], "isna"):  # one of pandas' own arrays
            return from_pandas(array)
        return array

    def kinds(self) -> bytes:
        return kernels.kinds_of(self._values, Wrapped)  # none is a mapping or a single value

    def row_count(self, indices: Sequence[int]) -> int:
        return len(self._frame)

    def with_index(self, wanted: Container[Hashable]) -> Batch:
        index = self._frame.index
        names = [n for n in index.names if n is not None and n in wanted and n not in self.indices]
        if not distinct_names(names):
            return self
        frame = self._frame.copy(deep=False)
        for name in names:
            frame[name] = index.get_level_values(name)
        return FrameBatch(frame)

    def given(self, index: int) -> Any:
        return self._frame.iloc[:, index]


class RowsBatch(Batch):
    """A list of row mappings, as a DataLoader passes."""

    may_be_uneven = False

    def __init__(self, given: Sequence[Any]) -> None:
        self.lacking: dict[int, list[int]] = {}
        self._count = len(given)
        split = kernels.split_rows(given if type(given) is list else list(given))
        if split is None:
            rows = [dict(_as_mapping(row, i)) for i, row in enumerate(given)]
            split = kernels.split_rows(rows) or self._split_unlike(rows, given)
        super().__init__(tuple(split[0]), split[1])

    def _split_unlike(
        self, rows: list[dict[Any, Any]], given: Sequence[Any]
    ) -> tuple[list[Any], list[list[Any]]]:
        names = list(dict.fromkeys(name for row in rows for name in row))
        strict = [i for i, row in enumerate(given) if not getattr(row, "allow_missing_keys", False)]
        for index, name in enumerate(names):
            if lacking := [i for i in strict if name not in rows[i]]:
                self.lacking[index] = lacking
        return names, [[row.get(name) for row in rows] for name in names]

    def row_count(self, indices: Sequence[int]) -> int:
        return self._count

    def excuse(self, indices: Iterable[int]) -> None:
        for index in indices:
            self.lacking.pop(index, None)

    def value(self, index: int) -> list[Any]:
        if index in self.lacking:
            raise self.lack_of(index)
        return self._values[index]  # type: ignore[no-any-return]


def _as_mapping(row: Any, index: int) -> Mapping[Any, Any]:
    if isinstance(row, Wrapped):
        return {key: row.member(value) for key, value in _as_mapping(row.obj, index).items()}
    if isinstance(row, Mapping):
        return row
    if hasattr(row, "_asdict"):
        return dict(row._asdict())
    if hasattr(row, "iloc"):
        return dict(row.items())
    raise CollateTypeError(
        f"expected a mapping from column names to values but found {quote(row)}. "
        "Return dicts from the dataset, or use tabcollate.collate.",
        row=index,
    )


def as_batch(data: Any, enums: bool = True) -> Batch:
    """Without `enums`, those of polars become text, which is quicker where only values count."""
    if isinstance(data, pa.Table):
        return TableBatch(data)
    if type(data) is list and data and type(data[0]) is dict:
        return RowsBatch(data)
    if type(data) is LazyColumns:
        data = data.unconverted()
    if type(data) is dict or isinstance(data, Mapping):
        return Batch(tuple(data), list(data.values()))
    if isinstance(data, Batch):
        return data
    if isinstance(data, Wrapped):
        inner = as_batch(data.obj)
        return Batch(inner.names, [data.member(inner.value(i)) for i in range(len(inner.names))])
    if isinstance(data, np.ndarray) and data.dtype.names:
        return Batch(data.dtype.names, [data[name] for name in data.dtype.names])
    if isinstance(data, Sequence) and not isinstance(data, TEXT):
        columns = columns_behind(data)
        return RowsBatch(data) if columns is None else as_batch(columns)
    if hasattr(data, "iloc") and data.ndim == 2:
        return FrameBatch(data)
    if package_of(data) == "polars" and hasattr(data, "get_columns"):
        data = data if enums else without_enums(data)
        if not has_arrow_types(data):
            return Batch(tuple(data.columns), data.get_columns())
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        with contextlib.suppress(pa.ArrowInvalid):  # a single column has the protocol too
            return TableBatch(pa.table(data))
    is_path = isinstance(data, str | os.PathLike)
    remedy = "If it is a file, read it first" if is_path else "Put a single column in a dict"
    raise CollateTypeError(
        "expected a batch (a mapping of columns, an Arrow table, a pandas or polars frame, or a "
        f"list of row mappings) but found a {type(data).__name__}. {remedy}."
    )
