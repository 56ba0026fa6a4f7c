"""Finds columns by name, where `parent.child` names a field."""

from __future__ import annotations

import contextlib
import difflib
import functools
import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from tabcollate.codecs.numbers import Codec
from tabcollate.core.dtypes import FLOAT64
from tabcollate.core.policy import Options
from tabcollate.engine.names import no_such_column
from tabcollate.engine.read import read_column
from tabcollate.errors import CollateError, in_column
from tabcollate.kernels.contract import ColumnKind
from tabcollate.sources.batch import Batch, KernelInputs, Names
from tabcollate.sources.column import Column, SingleValue, as_column
from tabcollate.sources.dicts import DictFields
from tabcollate.sources.fields import (
    absent_field,
    field_name,
    parents_of,
    refuse_matrices,
    split_fields,
    with_dicts_read,
)
from tabcollate.sources.select import with_missing_items

# The cells to read as missing: by column and row, how many missing items stand in for each.
Blanks: TypeAlias = Mapping[Hashable, Mapping[int, int]]
Wanted: TypeAlias = frozenset[Hashable] | Names
_MOST_AT_ONCE = 1 << 22  # entries of all fields
_DIGITS = re.compile(r"\d+")


def with_blanks(batch: Batch, blanks: Blanks) -> Batch:
    changed = {
        name: with_missing_items(batch.value(batch.indices[name]), rows)
        for name, rows in blanks.items()
        if name in batch.indices and rows
    }
    return batch.with_columns(changed) if changed else batch


class _FieldBatch(Batch):
    """The fields of a column. The last are routed ones that no row has, and are missing."""

    def __init__(
        self, names: Names, values: list[Any], present: int, dicts: DictFields | None = None
    ) -> None:
        super().__init__(names, values)
        self.present, self.dicts = present, dicts

    def present_names(self) -> Names:
        return self.names[: self.present]


class _ObjectBatch(_FieldBatch):
    """The fields of Python's dicts. A hook gets them as lists, though some are held in Arrow."""

    def given(self, index: int) -> Any:
        value = self.value(index)
        return value.to_pylist() if isinstance(value, pa.Array) else value


class _SparseBatch(_FieldBatch):
    """The fields of dicts with so many keys that each is made only while it is read."""

    def value(self, index: int) -> Any:
        if type(key := Batch.value(self, index)) is list or self.dicts is None:
            return key  # it has been replaced
        return self.dicts[key] if key in self.dicts.counts else self.dicts.blank

    def kinds(self) -> bytes:
        return bytes([ColumnKind.VALUES]) * len(self.names)

    def for_kernels(self, inputs: KernelInputs) -> object:
        return [None] * len(self.names)


def check_padding(parent: Hashable, fields: Batch, read: Iterable[int], options: Options) -> None:
    """Where a dict lacks a key, that field is padded. `read` has the indices of those to read."""
    if not isinstance(fields, _FieldBatch) or (dicts := fields.dicts) is None:
        return
    counts = [dicts.counts[key] for key in dicts]
    absent = sum(dicts.places - counts[index] for index in read if index < len(counts))
    if absent * options.dtype.torch.itemsize > options.max_padding_bytes:
        raise CollateError(
            f"its dicts have {len(dicts):,} different keys, and the entries that they lack "
            f"would take more than max_padding_bytes ({options.max_padding_bytes:,}). "
            "Drop() the column and route some fields, or store keys and values as two lists.",
            column=parent,
        )


class Fields:
    """Splits each column of one batch into its fields at most once.

    A `wanted` field that no row has is missing. `precision` is as for `read_dicts`.
    """

    def __init__(
        self, wanted: Wanted = (), precision: int | None = None, refuses_matrices: bool = False
    ) -> None:
        self._wanted, self._precision, self._refuses_matrices = wanted, precision, refuses_matrices
        self._split: dict[Hashable, Batch] = {}

    def of(self, parent: Hashable, value: Any) -> Batch:
        """The fields as a batch, under their full names."""
        if parent not in self._split:
            self._split[parent] = self.split(parent, as_column(value))
        return self._split[parent]

    def find(self, name: Hashable, batch: Batch) -> Any:
        if name in batch.indices:
            return batch.value(batch.indices[name])
        for parent in parents_of(name):
            if parent in batch.indices:
                with in_column(parent):
                    fields = self.of(parent, self.find(parent, batch))
                if fields.names:
                    return self.find(name, fields)
        raise no_such_column(name, batch.names)

    def split(self, parent: Hashable, given: Column) -> Batch:
        column = with_dicts_read(given, self._precision)
        fields = split_fields(column)
        names = tuple([field_name(parent, key) for key in fields])
        if self._refuses_matrices:
            refuse_matrices(parent, fields, self._wanted)
        absent = self._absent(parent, column, names) if self._wanted else ()
        dicts = fields if isinstance(fields, DictFields) else None
        if dicts is not None and dicts.places * len(dicts) > _MOST_AT_ONCE:
            return _SparseBatch(names + absent, [*dicts, *[dicts] * len(absent)], len(names), dicts)
        blank = [getattr(fields, "blank", None) or absent_field(column)] if absent else []
        cls = _ObjectBatch if isinstance(column, list | np.ndarray) else _FieldBatch
        return cls(names + absent, [*fields.values(), *blank * len(absent)], len(names), dicts)

    def _absent(self, parent: Hashable, column: Column, names: Names) -> Names:
        absent = lacking_fields(parent, names, self._wanted)
        if not absent or not _may_lack_fields(column, bool(names)):
            return ()
        prefix = f"{parent}."
        unwanted = [str(name).removeprefix(prefix) for name in names if name not in self._wanted]
        for name in absent:
            if _is_misspelt(name.removeprefix(prefix), unwanted[:1000]):
                raise no_such_column(name, names)
        return tuple(absent)


def lacking_fields(parent: Hashable, names: Names, wanted: Wanted) -> list[str]:
    """The wanted fields of a column that are neither among `names` nor inside one of them."""
    present = set(names)
    lacking = _by_parent(wanted).get(str(parent), set()) - present
    return sorted([name for name in lacking if present.isdisjoint(parents_of(name))])


@functools.lru_cache(maxsize=64)
def _by_parent(names: Wanted) -> dict[str, set[str]]:
    by_parent: dict[str, set[str]] = {}
    for name in names:
        for parent in parents_of(name):
            by_parent.setdefault(parent, set()).add(str(name))
    return by_parent


def _may_lack_fields(column: Column, has_some: bool) -> bool:
    """Whether other rows could have more fields. A map's are always `key` and `value`."""
    if isinstance(column, SingleValue | Mapping) or (
        isinstance(column, np.ndarray) and column.dtype.names
    ):
        return False
    if has_some:
        kind = getattr(column, "type", None)
        while type(kind) is not pa.MapType and hasattr(kind, "value_type"):
            kind = kind.value_type  # type: ignore[union-attr]
        return type(kind) is not pa.MapType
    with contextlib.suppress(CollateError):
        rows = read_column(column, Codec(FLOAT64))
        return rows is None or (not rows.faults and bool(rows.missing().all()))
    return False


def _is_misspelt(key: str, others: list[str]) -> bool:
    """Keys such as `f1` and `f2` are alike on purpose."""
    stem = _DIGITS.sub("", key)
    unlike = [other.lower() for other in others if _DIGITS.sub("", other) != stem]
    return bool(difflib.get_close_matches(key.lower(), unlike, 1, 0.8))
