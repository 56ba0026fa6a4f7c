"""Any kind of batch as named columns. A column is touched only when it is asked for."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tabcollate import kernels
from tabcollate.dtypes import FLOAT64
from tabcollate.errors import CollateError, CollateKeyError, CollateTypeError, quote
from tabcollate.kernels.contract import NO_SOURCE, SOURCE_CODES, Array
from tabcollate.read.arrow import NUMBER_DTYPES
from tabcollate.read.buffers import chunks_of
from tabcollate.read.column import TEXT, Whole, from_pandas, package_of
from tabcollate.read.names import field_name
from tabcollate.read.reader import Reader
from tabcollate.read.tensors import Unregistered
from tabcollate.wrapped import Wrapped

_ARROW_SOURCES = {id_: SOURCE_CODES.get(dtype, NO_SOURCE) for id_, dtype in NUMBER_DTYPES.items()}
_SCHEMAS_KEPT = 8


class Batch(ABC):
    names: tuple[Any, ...]
    # Per column: its code in the float32 kernels if it holds plain numbers, else NO_SOURCE.
    sources: bytes

    @abstractmethod
    def value(self, index: int) -> Any:
        """A column, in whatever container it has."""

    def given(self, index: int) -> Any:
        """The same, as the caller would have taken it from the batch."""
        return self.value(index)

    def is_wrapped(self, index: int) -> bool:
        return False

    def check_lengths(self, indices: Sequence[int]) -> None:  # noqa: B027
        """Refuses columns of different lengths. Tables and rows can't have any."""

    def to_float32(
        self, indices: tuple[int, ...], sources: bytes, stacked: bool
    ) -> tuple[Array, list[int]]:
        """Casts columns of plain numbers at once. Also gives those that need a closer look."""
        arrays = [np.ascontiguousarray(self.value(index)) for index in indices]
        out = _block(len(arrays[0]), len(arrays), stacked)
        return out, kernels.arrays_to_float32(arrays, sources, out, stacked)


def _block(rows: int, columns: int, stacked: bool) -> Array:
    return np.empty((rows, columns) if stacked else (columns, rows), np.float32)


class _Layout(NamedTuple):
    schema: Any
    names: tuple[Any, ...]
    sources: bytes
    unregistered: dict[int, Any]


class TableBatch(Batch):
    _layouts: tuple[_Layout, ...] = ()  # of recent schemas, which are slow to read from Python

    def __init__(self, table: Any) -> None:
        self.table = table
        schema = table.schema
        for layout in TableBatch._layouts:
            if layout.schema is schema or layout.schema.equals(schema, check_metadata=True):
                break
        else:
            fields = list(schema)
            types = {
                i: kind
                for i, field in enumerate(fields)
                if (kind := Unregistered.of(field)) is not None
            }
            sources = bytes(_ARROW_SOURCES.get(field.type.id, NO_SOURCE) for field in fields)
            layout = _Layout(schema, _distinct(schema.names), sources, types)
            TableBatch._layouts = (layout, *TableBatch._layouts[: _SCHEMAS_KEPT - 1])
        _, self.names, self.sources, self._unregistered = layout

    def value(self, index: int) -> Any:
        column = self.table.column(index)
        if index not in self._unregistered:
            return column
        return pa.chunked_array(list(map(self._unregistered[index].wrap_array, chunks_of(column))))

    def to_float32(
        self, indices: tuple[int, ...], sources: bytes, stacked: bool
    ) -> tuple[Array, list[int]]:
        table = self.table
        if NO_SOURCE in self.sources:  # exporting the other columns would cost more, or fail
            table, indices = table.select(indices), tuple(range(len(indices)))
        out = _block(table.num_rows, len(indices), stacked)
        return out, kernels.table_to_float32(table, indices, sources, out, stacked)


class ColumnsBatch(Batch):
    def __init__(self, names: tuple[Any, ...], values: list[Any]) -> None:
        self.names = names
        self._values = values
        self.sources = bytes(
            [
                SOURCE_CODES.get(value.dtype, NO_SOURCE)
                if type(value) is np.ndarray and value.ndim == 1
                else NO_SOURCE
                for value in values
            ]
        )

    def value(self, index: int) -> Any:
        return self._values[index]

    def is_wrapped(self, index: int) -> bool:
        value = self._values[index]
        return Wrapped in (map(type, value) if type(value) in (list, tuple) else [type(value)])

    def check_lengths(self, indices: Sequence[int]) -> None:
        lengths: dict[int, Any] = {}  # the first column of each
        for index in indices:
            value = self._values[index]
            if type(value) is list or (type(value) is np.ndarray and value.ndim):
                lengths.setdefault(len(value), self.names[index])
            elif len(indices) > 1 or not isinstance(value, TEXT):
                _note_lengths(self.names[index], value, lengths)
        if len(lengths) > 1:
            (expected, first), (found, name), *_ = lengths.items()
            raise CollateError(
                f"it has {found} rows, but column {first!r} has {expected}. "
                "Give all columns the same length.",
                column=name,
            )


def _note_lengths(name: Any, value: Any, lengths: dict[int, Any]) -> None:
    while isinstance(value, Wrapped):
        value = value.obj
    if isinstance(value, Mapping):
        for key, field in value.items():
            _note_lengths(field_name(name, key), field, lengths)
        return
    # A bare scalar has no length, and bad text is refused when it is read.
    with contextlib.suppress(TypeError, CollateError):
        rows = Reader(FLOAT64).column(Whole(value)) if isinstance(value, TEXT) else value
        lengths.setdefault(len(rows), name)


class FrameBatch(ColumnsBatch):
    """A pandas frame. Its index is not a column."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        # Making a Series costs more than collating a short column.
        array_at = getattr(frame, "_get_column_array", None) or (lambda i: frame.iloc[:, i].array)
        super().__init__(
            _distinct(frame.columns.tolist()), list(map(array_at, range(frame.shape[1])))
        )

    def value(self, index: int) -> Any:
        return from_pandas(self._values[index])

    def given(self, index: int) -> Any:
        return self._frame.iloc[:, index]

    def check_lengths(self, indices: Sequence[int]) -> None:
        return


class RowsBatch(Batch):
    """A list of row mappings, as a DataLoader passes."""

    def __init__(self, rows: Sequence[Any]) -> None:
        self._rows = [
            row if type(row) is dict else _as_mapping(row, i) for i, row in enumerate(rows)
        ]
        names = dict.fromkeys(self._rows[0] if rows else ())
        for row in self._rows:
            if row.keys() != names.keys():
                names.update(dict.fromkeys(row))
        self.names = tuple(names)
        self.sources = bytes([NO_SOURCE]) * len(names)
        self._optional = {
            i for i, row in enumerate(rows) if getattr(row, "allow_missing_keys", False)
        }

    def value(self, index: int) -> Any:
        name = self.names[index]
        for i, row in enumerate(self._rows):
            if name not in row and i not in self._optional:
                raise CollateKeyError(
                    "the row lacks this key, which other rows have. Give it the value None.",
                    column=name,
                    row=i,
                )
        return [row.get(name) for row in self._rows]

    def is_wrapped(self, index: int) -> bool:
        return any(type(row.get(self.names[index])) is Wrapped for row in self._rows)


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


def _distinct(names: Sequence[Any]) -> tuple[Any, ...]:
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise CollateError("several columns have this name. Rename or remove one.", column=name)
    return tuple(names)


def as_batch(data: Any) -> Batch:
    if isinstance(data, pa.Table):
        return TableBatch(data)
    if type(data) is dict or isinstance(data, Mapping):
        return ColumnsBatch(tuple(data), list(data.values()))
    if isinstance(data, Batch):
        return data
    if isinstance(data, Wrapped):
        inner = as_batch(data.obj)
        return ColumnsBatch(
            inner.names, [data.member(inner.value(i)) for i in range(len(inner.names))]
        )
    if isinstance(data, np.ndarray) and data.dtype.names:
        return ColumnsBatch(data.dtype.names, [data[name] for name in data.dtype.names])
    if isinstance(data, Sequence) and not isinstance(data, TEXT):
        return RowsBatch(data)
    if hasattr(data, "iloc") and data.ndim == 2:
        return FrameBatch(data)
    if package_of(data) == "polars" and hasattr(data, "get_columns"):
        spelled = str(set(data.dtypes))
        if "Object" in spelled or "Int128" in spelled:  # Arrow has no type for these
            return ColumnsBatch(tuple(data.columns), data.get_columns())
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        with contextlib.suppress(pa.ArrowInvalid):  # a single column has the protocol too
            return TableBatch(pa.table(data))
    raise CollateTypeError(
        "expected a batch (a mapping of columns, an Arrow table, a pandas or polars frame, or a "
        f"list of row mappings) but found a {type(data).__name__}. Put a single column in a dict."
    )
