"""A batch as named columns. A column is touched only when it is asked for."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Collection, Container, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tabcollate import kernels
from tabcollate.errors import CollateError, CollateKeyError, first_of
from tabcollate.kernels.contract import ColumnKind
from tabcollate.sources.column import for_kernels
from tabcollate.sources.select import rows_in
from tabcollate.wrapped import Wrapped

Names: TypeAlias = tuple[Hashable, ...]
IsUnread: TypeAlias = Callable[[Hashable], bool]
# The fields of an Arrow struct, each with its own if it is a struct too. Lists may lie between.
Struct: TypeAlias = "tuple[tuple[str, Struct | None], ...]"
_OTHER = int(ColumnKind.OTHER)  # an enum's member is slow to get


class Schema(NamedTuple):
    """All of a batch that decides its program. It is cheap to compare."""

    names: Names
    kinds: bytes  # a ColumnKind for each
    stored_index: Names
    structs: tuple[tuple[int, Struct], ...] | None  # by column. None unless it is an Arrow table.


class KernelInputs(NamedTuple):
    """How batches of one schema hand their columns to the machine."""

    converted: Sequence[int] = ()  # those that are in a container that it does not know
    selected: Mapping[int, int] | None = None  # the place of each, if not all are handed over

    def place_of(self, index: int) -> int:
        return index if self.selected is None else self.selected[index]


class Batch:
    """Named columns, each in a container of its own."""

    # Whether the kind of batch lets columns differ in length.
    may_be_uneven = True
    # By index, the recipe that `parse` found a column wrapped in, as JSON.
    declared: Mapping[int, bytes] = {}
    # The columns whose key some row dicts lack.
    lacking: Collection[int] = ()

    def __init__(self, names: Names, values: list[Any], stored_index: Names = ()) -> None:
        """`stored_index` has the columns that were the index of a pandas frame."""
        self.names, self._values, self.stored_index = names, values, stored_index

    @cached_property
    def indices(self) -> dict[Hashable, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    @property
    def schema(self) -> Schema:
        return tuple.__new__(Schema, (self.names, self.kinds(), self.stored_index, None))

    def kinds(self) -> bytes:
        kinds = kernels.kinds_of(self._values, Wrapped)
        if _OTHER not in kinds:
            return kinds
        pairs = zip(kinds, self._values, strict=True)
        return bytes(_kind_of(value) if kind == _OTHER else kind for kind, value in pairs)

    def present_names(self) -> Names:
        """Without those that only stand in for what is routed."""
        return self.names

    def length(self, index: int) -> int:
        return len(self._values[index])

    def are_even_lists(self, indices: list[int]) -> bool:
        """Whether these columns are plain lists or arrays of one length, as is quick to see."""
        if len(indices) == 1 and type(self._values[indices[0]]) in (list, np.ndarray):
            return True
        values = [self._values[index] for index in indices]
        kinds = kernels.kinds_of(values, Wrapped)  # which does not take a mapping for RECORDS
        return max(kinds, default=0) <= ColumnKind.RECORDS and len(set(map(len, values))) < 2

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

    def rows_lacking(self, index: int) -> list[int]:
        return []

    def lack_of(self, index: int) -> CollateError:
        problem = "the row lacks this key, which other rows have. Give it the value None."
        name, rows = self.names[index], self.rows_lacking(index)
        return first_of(CollateKeyError(problem, column=name, row=i) for i in rows)

    def value(self, index: int) -> Any:
        return self._values[index]

    def given(self, index: int) -> Any:
        """A column as the caller would have taken it from the batch."""
        return self.value(index)

    def is_wrapped(self, index: int) -> bool:
        return kernels.kinds_of([self._values[index]], Wrapped)[0] == ColumnKind.WRAPPED

    def kernel_inputs(self, indices: list[int]) -> KernelInputs:
        """For a program that reads these columns."""
        kinds = self.kinds()
        return KernelInputs([index for index in indices if kinds[index] == _OTHER])

    def for_kernels(self, inputs: KernelInputs) -> object:
        if not inputs.converted:
            return self._values
        values = self._values.copy()
        for index in inputs.converted:
            values[index] = for_kernels(self.value(index))
        return values


def _kind_of(value: object) -> ColumnKind:
    if isinstance(value, Mapping):
        return ColumnKind.RECORDS
    has_rows = hasattr(type(value), "__len__") and rows_in(value) is not None
    return ColumnKind.OTHER if has_rows else ColumnKind.SINGLE


def without_repeats(names: Sequence[Hashable], is_unread: IsUnread | None) -> list[int] | None:
    """The first column of each name, or None if all differ. Refuses a repeated one that is read."""
    if len(set(names)) == len(names):
        return None
    for name, count in Counter(names).items():
        if count > 1 and not (is_unread and is_unread(name)):
            raise CollateError("several columns have this name. Rename or remove one.", column=name)
    return sorted({name: index for index, name in reversed(list(enumerate(names)))}.values())
