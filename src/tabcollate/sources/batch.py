"""A batch as named columns. A column is touched only when it is asked for."""

from __future__ import annotations

import contextlib
import copy
from collections import Counter
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import pyarrow as pa

from tabcollate import kernels
from tabcollate.errors import CollateError
from tabcollate.kernels import contract
from tabcollate.kernels.contract import NOT_PLAIN, Array, PlainColumns
from tabcollate.sources.buffers import NUMBER_DTYPES, chunks_of
from tabcollate.sources.column import (
    ARROW,
)
from tabcollate.sources.select import rows_in
from tabcollate.wrapped import Wrapped

Names: TypeAlias = tuple[Hashable, ...]

# A plain column's form is its rank, plus this if it is in Arrow.
IN_ARROW = 2
_CODES = {id_: contract.TYPE_CODES[dtype] for id_, dtype in NUMBER_DTYPES.items() if dtype != "f2"}
_CODES[pa.bool_().id] = contract.ARROW_BOOL
_LIST_CODES = {pa.ListType: contract.LIST_CODE, pa.LargeListType: contract.LARGE_LIST_CODE}
FORM_OF_CODE = bytes([IN_ARROW + (code >= contract.LIST_CODE) for code in range(255)] + [NOT_PLAIN])
_SHORT_CHUNK = 128  # rows; below it, joining many chunks costs less than exporting them
_MANY_CHUNKS = 256
_MANY_ITEMS = 1 << 14


def code_of(kind: pa.DataType) -> int:
    if (lists := _LIST_CODES.get(type(kind))) and kind.value_type.id in _CODES:
        return lists + _CODES[kind.value_type.id]
    return _CODES.get(kind.id, NOT_PLAIN)


def exported(table: pa.Table) -> object:
    chunks = table.column(0).num_chunks
    if (
        chunks > 2
        and chunks * table.num_columns > _MANY_CHUNKS
        and len(table) < chunks * _SHORT_CHUNK
    ):
        with contextlib.suppress(pa.ArrowInvalid):  # corrupt, which reading will report
            table = table.combine_chunks()
    return kernels.export_table(table)


def is_large(lists: pa.Array | pa.ChunkedArray, count: int) -> bool:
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
    may_have_wrappers = True
    # The columns that were the index of a pandas frame.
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

    def with_index(self, wanted: Container[Hashable]) -> Batch:
        """With these levels of a frame's index as its last columns."""
        return self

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
        if not self.may_have_wrappers:
            return False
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
            FORM_OF_CODE[code_of(value.type)]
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
            form & 1 and not is_cut and is_large(values[0], len(values))
        ):
            return None
        table = pa.Table.from_arrays(values, names=[""] * len(values))
        codes = bytes(code_of(value.type) for value in values)
        return exported(table), list(range(len(values))), codes


def distinct_names(names: Sequence[Hashable]) -> Names:
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise CollateError("several columns have this name. Rename or remove one.", column=name)
    return tuple(names)
