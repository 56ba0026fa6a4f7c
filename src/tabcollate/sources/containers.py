"""Takes any container of columns or of rows for a batch."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate import kernels
from tabcollate.core.faults import refuse_columns
from tabcollate.errors import CollateTypeError, quote
from tabcollate.sources.batch import Batch, IsUnread, Names, without_repeats
from tabcollate.sources.column import (
    TEXT,
    from_pandas,
    has_arrow_types,
    package_of,
    without_enums,
)
from tabcollate.sources.lazy import LazyColumns
from tabcollate.sources.table_batch import TableBatch
from tabcollate.sources.table_rows import IndexedColumns, columns_behind
from tabcollate.wrapped import Wrapped

_RARE = 16  # a key that fewer than one in so many rows have


class FrameBatch(Batch):
    """A pandas frame. Its index is not among its columns."""

    may_be_uneven = False

    def __init__(self, frame: Any, is_unread: IsUnread | None, stored_index: Names = ()) -> None:
        names = frame.columns.tolist()
        if (kept := without_repeats(names, is_unread)) is not None:
            frame, names = frame.iloc[:, kept], [names[index] for index in kept]
        self._frame = frame
        # Making a Series costs more than collating a short column.
        array_at = getattr(frame, "_get_column_array", None) or (lambda i: frame.iloc[:, i].array)
        super().__init__(tuple(names), list(map(array_at, range(len(names)))), stored_index)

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
        if not names:
            return self
        without_repeats(names, None)
        frame = self._frame.copy(deep=False)
        for name in names:
            frame[name] = index if index.nlevels == 1 else index.get_level_values(name)
        return FrameBatch(frame, None, tuple(names))

    def given(self, index: int) -> Any:
        return self._frame.iloc[:, index]


@dataclass(slots=True)
class _Sparse:
    """A column that is filled when it is asked for, since each row may have keys of its own."""

    cells: dict[int, Any]  # by row
    count: int

    def __len__(self) -> int:
        return self.count

    def filled(self) -> list[Any]:
        return list(map(self.cells.get, range(self.count)))


class RowsBatch(Batch):
    """A list of row mappings, as a DataLoader passes."""

    may_be_uneven = False

    def __init__(self, given: Sequence[Any]) -> None:
        self.lacking: set[int] = set()
        self._count = len(given)
        split = kernels.split_rows(given if type(given) is list else list(given))
        if split is None:
            rows = [dict(_as_mapping(row, i)) for i, row in enumerate(given)]
            split = kernels.split_rows(rows) or self._split_unlike(rows, given)
        super().__init__(tuple(split[0]), split[1])

    def _split_unlike(
        self, rows: list[dict[Any, Any]], given: Sequence[Any]
    ) -> tuple[list[Any], list[Any]]:
        self._rows, columns = rows, dict[Hashable, dict[int, Any]]()
        for number, row in enumerate(rows):
            for name, cell in row.items():
                columns.setdefault(name, {})[number] = cell
        self._strict = {
            i for i, row in enumerate(given) if not getattr(row, "allow_missing_keys", False)
        }
        values: list[Any] = []
        for index, cells in enumerate(columns.values()):
            if len(self._strict.intersection(cells)) < len(self._strict):
                self.lacking.add(index)
            column = _Sparse(cells, len(rows))
            is_wrapped = any(isinstance(cell, Wrapped) for cell in cells.values())
            is_rare = _RARE * len(cells) <= len(rows)
            values.append(column if is_rare and not is_wrapped else column.filled())
        return list(columns), values

    def rows_lacking(self, index: int) -> list[int]:
        return sorted(row for row in self._strict if self.names[index] not in self._rows[row])

    def row_count(self, indices: Sequence[int]) -> int:
        return self._count

    def excuse(self, indices: Iterable[int]) -> None:
        for index in indices:
            self.lacking.discard(index)

    def value(self, index: int) -> list[Any]:
        if index in self.lacking:
            raise self.lack_of(index)
        column = self._values[index]
        return column.filled() if type(column) is _Sparse else column


def _as_mapping(row: Any, index: int) -> Mapping[Any, Any]:
    if isinstance(row, Wrapped):
        return {key: row.member(value) for key, value in _as_mapping(row.obj, index).items()}
    if isinstance(row, Mapping):
        return row
    if isinstance(row, pa.ChunkedArray):
        refuse_columns()
    if hasattr(row, "_asdict"):
        return dict(row._asdict())
    if hasattr(row, "iloc"):
        return dict(row.items())
    raise CollateTypeError(
        f"expected a mapping from column names to values but found {quote(row)}. "
        "Return dicts from the dataset, or use tabcollate.collate.",
        row=index,
    )


def as_batch(data: Any, enums: bool = True, is_unread: IsUnread | None = None) -> Batch:
    """Without `enums`, those of polars become text, which is quicker where only values count.

    Several columns may have a name that `is_unread`. The first then stands for them all.
    """
    if type(data) is dict:
        return Batch(tuple(data), list(data.values()))
    if isinstance(data, pa.Table):
        return TableBatch(data, is_unread)
    if type(data) is pa.RecordBatch:
        return TableBatch(pa.Table.from_batches([data]), is_unread)
    if type(data) is list and data and type(data[0]) is dict:
        return RowsBatch(data)
    if type(data) is LazyColumns:
        data = data.unconverted()
    if isinstance(data, Mapping):
        index = data.stored_index if type(data) is IndexedColumns else ()
        return Batch(tuple(data), list(data.values()), index)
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
        return FrameBatch(data, is_unread)
    if package_of(data) == "polars" and hasattr(data, "get_columns"):
        data = data if enums else without_enums(data)
        if not has_arrow_types(data):
            return Batch(tuple(data.columns), data.get_columns())
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        with contextlib.suppress(pa.ArrowInvalid):  # a single column has the protocol too
            return TableBatch(pa.table(data), is_unread)
    is_path = isinstance(data, str | os.PathLike)
    remedy = "If it is a file, read it first" if is_path else "Put a single column in a dict"
    raise CollateTypeError(
        "expected a batch (a mapping of columns, an Arrow table, a pandas or polars frame, or a "
        f"list of row mappings) but found a {type(data).__name__}. {remedy}."
    )
