"""Any kind of batch as named columns. A column is touched only when it is asked for."""

from __future__ import annotations

import contextlib
import copy
import os
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from tabcollate import kernels
from tabcollate.errors import CollateError, CollateKeyError, CollateTypeError, first_of, quote
from tabcollate.kernels import contract
from tabcollate.kernels.contract import NOT_PLAIN, Array, PlainColumns
from tabcollate.sources.buffers import NUMBER_DTYPES, chunks_of
from tabcollate.sources.column import (
    ARROW,
    TEXT,
    from_pandas,
    has_arrow_types,
    package_of,
    without_enums,
)
from tabcollate.sources.extensions import Unregistered
from tabcollate.sources.lazy import LazyColumns
from tabcollate.sources.metadata import RECIPE, index_columns, name_of
from tabcollate.sources.select import rows_in
from tabcollate.sources.table_rows import columns_behind
from tabcollate.wrapped import Wrapped

Names: TypeAlias = tuple[Hashable, ...]

# A plain column's form is its rank, plus this if it is in Arrow.
IN_ARROW = 2
_CODES = {id_: contract.TYPE_CODES[dtype] for id_, dtype in NUMBER_DTYPES.items() if dtype != "f2"}
_CODES[pa.bool_().id] = contract.ARROW_BOOL
_LIST_CODES = {pa.ListType: contract.LIST_CODE, pa.LargeListType: contract.LARGE_LIST_CODE}
_FORM_OF_CODE = bytes(
    [IN_ARROW + (code >= contract.LIST_CODE) for code in range(255)] + [NOT_PLAIN]
)
_SCHEMAS_KEPT = 8
_SHORT_CHUNK = 128  # rows; below it, joining many chunks costs less than exporting them
_MANY_CHUNKS = 256
_MANY_ITEMS = 1 << 14
_MANY_COLUMNS, _FEW_ROWS = 16, 512
_FLOAT_CODES = _CODES[pa.float32().id], _CODES[pa.float64().id]


def _code_of(kind: pa.DataType) -> int:
    if (lists := _LIST_CODES.get(type(kind))) and kind.value_type.id in _CODES:
        return lists + _CODES[kind.value_type.id]
    return _CODES.get(kind.id, NOT_PLAIN)


def _exported(table: pa.Table) -> object:
    chunks = table.column(0).num_chunks
    if (
        chunks > 2
        and chunks * table.num_columns > _MANY_CHUNKS
        and len(table) < chunks * _SHORT_CHUNK
    ):
        with contextlib.suppress(pa.ArrowInvalid):  # corrupt, which reading will report
            table = table.combine_chunks()
    return kernels.export_table(table)


def _is_large(lists: pa.Array | pa.ChunkedArray, count: int) -> bool:
    """Whether a copy of the items would cost more than reading the column where it lies."""
    if getattr(lists, "num_chunks", 1) != 1:
        return False
    array = chunks_of(lists)[0]
    most = _MANY_ITEMS if count == 1 else 16 * _MANY_ITEMS  # a block also saves allocations
    return len(array.values) > most and array.offsets[-1].as_py() - array.offsets[0].as_py() > most


class Batch:
    """Named columns, each in a container of its own."""

    # Whether the kind of batch lets columns differ in length.
    may_be_uneven = True
    # The columns that were the named index of a pandas frame.
    stored_index: Names = ()
    # By index, the recipe that `parse` found a column wrapped in, as JSON.
    declared: Mapping[int, bytes] = {}

    def __init__(self, names: Names, values: list[Any]) -> None:
        self.names = names
        self._values = values

    @cached_property
    def indices(self) -> dict[Hashable, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    def length(self, index: int) -> int:
        return len(self._values[index])

    def index_names(self) -> list[Hashable]:
        return []

    def row_count(self, indices: Sequence[int]) -> int:
        """By the first of these columns that has rows, or else of any."""
        for index in (*indices, *range(len(self.names))):
            if (count := rows_in(self._values[index])) is not None:
                return count
        return 0

    def with_columns(self, columns: Mapping[Hashable, Any]) -> Batch:
        """A batch that has these too, at its end or in place of their namesakes."""
        batch = copy.copy(self)
        vars(batch).pop("indices", None)
        values = dict(zip(self.names, self._values, strict=True)) | dict(columns)
        batch.names, batch._values = tuple(values), list(values.values())
        return batch

    def excuse(self, indices: Iterable[int]) -> None:
        """A row that lacks the key of one of these columns is missing there, and no error."""

    def is_worth_blocks(self, count: int) -> bool:
        """Whether reading so many like columns together is quicker than reading each."""
        return count > 1

    def value(self, index: int) -> Any:
        return self._values[index]

    def given(self, index: int) -> Any:
        """A column as the caller would have taken it from the batch."""
        return self.value(index)

    def is_wrapped(self, index: int) -> bool:
        value = self._values[index]
        return Wrapped in (
            kernels.types_of(list(value)) if type(value) in (list, tuple) else [type(value)]
        )

    def will_read(self, indices: list[int]) -> None:
        """Says which columns `plain_columns` may be asked for."""

    def forms(self, indices: list[int]) -> bytes:
        """Per column: NOT_PLAIN, or what it must share with others to be read with them."""
        forms = kernels.plain_ranks([self._values[index] for index in indices])
        if NOT_PLAIN not in forms:
            return forms
        return bytes(
            _FORM_OF_CODE[_code_of(value.type)]
            if form == NOT_PLAIN and isinstance(value := self.value(index), ARROW)
            else form
            for index, form in zip(indices, forms, strict=True)
        )

    def floats(self, indices: list[int], by_rows: bool) -> Array | None:
        """Scalar columns as a matrix, or one after another, where that beats `plain_columns`."""
        return None

    def plain_columns(self, indices: list[int], form: int, is_cut: bool) -> PlainColumns | None:
        """Columns of one form as the kernels take them. None if they are better read singly."""
        values = [self._values[index] for index in indices]
        if form < IN_ARROW:
            return values
        if len(set(map(len, values))) > 1 or (
            form & 1 and not is_cut and _is_large(values[0], len(values))
        ):
            return None
        table = pa.Table.from_arrays(values, names=[""] * len(values))
        codes = bytes(_code_of(value.type) for value in values)
        return _exported(table), list(range(len(values))), codes


class _Schema(NamedTuple):
    schema: pa.Schema
    names: Names
    indices: dict[Hashable, int]
    codes: bytes
    forms: bytes
    unregistered: dict[int, Unregistered]
    stored_index: Names
    declared: dict[int, bytes]


class TableBatch(Batch):
    may_be_uneven = False
    _recent: tuple[_Schema, ...] = ()  # since a schema is slow to read from Python

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        schema = table.schema
        for known in TableBatch._recent:
            if known.schema is schema or known.schema.equals(schema, check_metadata=True):
                break
        else:
            fields = list(schema)
            types = {
                i: kind for i, f in enumerate(fields) if (kind := Unregistered.of(f)) is not None
            }
            codes = bytes(
                NOT_PLAIN if i in types else _code_of(f.type) for i, f in enumerate(fields)
            )
            names = _distinct(list(map(name_of, fields)))
            known = _Schema(
                schema,
                names,
                Batch(names, []).indices,
                codes,
                codes.translate(_FORM_OF_CODE),
                types,
                tuple(name for name in index_columns(schema) if name in names),
                {
                    i: f.metadata[RECIPE]
                    for i, f in enumerate(fields)
                    if RECIPE in (f.metadata or ())
                },
            )
            TableBatch._recent = (known, *TableBatch._recent[: _SCHEMAS_KEPT - 1])
        _, self.names, self.indices, self._codes, self._forms, self._unregistered = known[:6]
        self.stored_index, self.declared = known.stored_index, known.declared
        self._wanted: list[int] = []
        self._export: tuple[object, dict[int, int] | None, bytes] | None = None

    def value(self, index: int) -> pa.ChunkedArray:
        column = self.table.column(index)
        if index not in self._unregistered:
            return column
        return pa.chunked_array(list(map(self._unregistered[index].wrap_array, chunks_of(column))))

    def length(self, index: int) -> int:
        return int(self.table.num_rows)

    def row_count(self, indices: Sequence[int]) -> int:
        return int(self.table.num_rows)

    def with_columns(self, columns: Mapping[Hashable, Any]) -> Batch:
        table = self.table
        for name, column in columns.items():
            if not isinstance(column, ARROW) or not isinstance(name, str):
                values = list(map(self.value, range(len(self.names))))
                return Batch(self.names, values).with_columns(columns)
            if name in self.indices:
                table = table.set_column(self.indices[name], name, column)
            else:
                table = table.append_column(name, column)
        return TableBatch(table)

    def is_worth_blocks(self, count: int) -> bool:
        return count > 1 or len(self._wanted) > 2

    def is_wrapped(self, index: int) -> bool:
        return False

    def will_read(self, indices: list[int]) -> None:
        self._wanted = indices

    def forms(self, indices: list[int]) -> bytes:
        if self._forms.count(self._forms[0]) == len(self._forms):
            return self._forms[: len(indices)]
        return bytes(itemgetter(0, *indices)(self._forms))[1:]  # the 0 makes it give a tuple

    def floats(self, indices: list[int], by_rows: bool) -> Array | None:
        """Arrow copies a short table of one float type in less time than it exports it."""
        codes, table = self._codes, self.table
        is_whole = len(indices) == len(codes) == codes.count(codes[0]) >= _MANY_COLUMNS
        if not is_whole or codes[0] not in _FLOAT_CODES or not 0 < len(table) <= _FEW_ROWS:
            return None
        if (
            indices != list(range(len(codes)))
            or table.column(0).num_chunks > 1
            or len(batches := table.to_batches()) > 1
        ):
            return None
        matrix: Array = batches[0].to_tensor(null_to_nan=True, row_major=by_rows).to_numpy()
        return matrix if by_rows else matrix.T.reshape(-1)

    def plain_columns(self, indices: list[int], form: int, is_cut: bool) -> PlainColumns | None:
        """All are exported at once, when the first are asked for."""
        if form & 1 and not is_cut and _is_large(self.table.column(indices[0]), len(indices)):
            return None
        if self._export is None:
            table, places, codes = self.table, None, self._codes
            if NOT_PLAIN in codes or len(self._wanted) < len(
                codes
            ):  # the others would cost, or fail
                plain = [index for index in self._wanted if codes[index] != NOT_PLAIN]
                table, codes = table.select(plain), bytes(map(codes.__getitem__, plain))
                places = {index: place for place, index in enumerate(plain)}
            self._export = _exported(table), places, codes
        export, places, codes = self._export
        indices = indices if places is None else [places[index] for index in indices]
        return export, indices, codes


class FrameBatch(Batch):
    """A pandas frame. Its index is not a column."""

    may_be_uneven = False

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        # Making a Series costs more than collating a short column.
        array_at = getattr(frame, "_get_column_array", None) or (lambda i: frame.iloc[:, i].array)
        names = _distinct(frame.columns.tolist())
        super().__init__(names, list(map(array_at, range(len(names)))))

    def value(self, index: int) -> Any:
        if hasattr(self._values[index], "isna"):  # one of pandas' own arrays
            self._values[index] = from_pandas(self._values[index])
        return self._values[index]

    def row_count(self, indices: Sequence[int]) -> int:
        return len(self._frame)

    def index_names(self) -> list[Hashable]:
        return [name for name in self._frame.index.names if name is not None]

    def given(self, index: int) -> Any:
        return self._frame.iloc[:, index]


class RowsBatch(Batch):
    """A list of row mappings, as a DataLoader passes."""

    may_be_uneven = False

    def __init__(self, given: Sequence[Any]) -> None:
        self._lacking: dict[int, list[int]] = {}  # by column, the rows that lack it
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
                self._lacking[index] = lacking
        return names, [[row.get(name) for row in rows] for name in names]

    def row_count(self, indices: Sequence[int]) -> int:
        return self._count

    def excuse(self, indices: Iterable[int]) -> None:
        for index in indices:
            self._lacking.pop(index, None)

    def value(self, index: int) -> list[Any]:
        if index in self._lacking:
            problem = "the row lacks this key, which other rows have. Give it the value None."
            rows, name = self._lacking[index], self.names[index]
            raise first_of(CollateKeyError(problem, column=name, row=row) for row in rows)
        return self._values[index]  # type: ignore[no-any-return]

    def forms(self, indices: list[int]) -> bytes:
        return (
            super().forms(indices)
            if self._lacking.keys().isdisjoint(indices)
            else bytes([NOT_PLAIN]) * len(indices)
        )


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


def _distinct(names: Sequence[Hashable]) -> Names:
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise CollateError("several columns have this name. Rename or remove one.", column=name)
    return tuple(names)


def as_batch(data: Any, enums: bool = True) -> Batch:
    """Without `enums`, those of polars become text, which is quicker where only values count."""
    if isinstance(data, pa.Table):
        return TableBatch(data)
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
