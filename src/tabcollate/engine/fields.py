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
from tabcollate.kernels.contract import NOT_PLAIN
from tabcollate.sources.batch import Batch, Names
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
from tabcollate.sources.table_batch import TableBatch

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


class _ObjectBatch(Batch):
    """The fields of Python's dicts. A hook gets them as lists, though some are held in Arrow."""

    def given(self, index: int) -> Any:
        value = self.value(index)
        return value.to_pylist() if isinstance(value, pa.Array) else value


class _SparseBatch(Batch):
    """The fields of dicts with so many keys that each is made only while it is read."""

    may_have_wrappers = False

    def __init__(self, names: tuple[Hashable, ...], keys: list[Any], fields: DictFields) -> None:
        super().__init__(names, keys)
        self.fields = fields

    def value(self, index: int) -> Any:
        if type(key := Batch.value(self, index)) is list:
            return key  # it has been replaced
        return self.fields[key] if key in self.fields.counts else self.fields.blank

    def forms(self, indices: list[int]) -> bytes:
        return bytes([NOT_PLAIN]) * len(indices)


class Fields:
    """Splits each column of one batch into its fields at most once.

    A `wanted` field that no row has is missing.
    """

    def __init__(
        self,
        wanted: Wanted = (),
        options: Options | None = None,
        blanks: Blanks | None = None,
    ) -> None:
        self._wanted, self._options, self._blanks = wanted, options, blanks
        self._split: dict[Hashable, Batch] = {}
        self.parents: dict[Hashable, Hashable] = {}  # by field
        self.present: list[Hashable] = []  # the fields that some row has
        self._dicts: dict[Hashable, DictFields] = {}

    def of(self, parent: Hashable, value: Any) -> Batch:
        """The fields as a batch, under their full names."""
        if parent not in self._split:
            fields = self.split(parent, as_column(value))
            self._split[parent] = with_blanks(fields, self._blanks) if self._blanks else fields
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

    def gather(self, names: Names, batch: Batch) -> tuple[Batch, list[int]]:
        """A batch that has these columns or fields, and their indices in it."""
        self.find(names[0], batch)  # which splits its parent
        owner = self._split.get(self.parents[names[0]]) if names[0] in self.parents else None
        is_owned = type(owner) is TableBatch and owner.indices.keys() >= set(names)
        if owner and is_owned and batch.indices.keys().isdisjoint(names):
            return owner, list(map(owner.indices.__getitem__, names))
        return Batch(names, [self.find(name, batch) for name in names]), list(range(len(names)))

    def check_padding(self, parent: Hashable, indices: Iterable[int], options: Options) -> None:
        """Where a dict lacks a key, that field is padded. `indices` are of those to read."""
        if (dicts := self._dicts.get(parent)) is None:
            return
        counts = [dicts.counts[key] for key in dicts]
        absent = sum(dicts.places - counts[index] for index in indices if index < len(counts))
        if absent * options.dtype.torch.itemsize > options.max_padding_bytes:
            raise CollateError(
                f"its dicts have {len(dicts):,} different keys, and the entries that they lack "
                f"would take more than max_padding_bytes ({options.max_padding_bytes:,}). "
                "Drop() the column and route some fields, or store keys and values as two lists.",
                column=parent,
            )

    def split(self, parent: Hashable, given: Column) -> Batch:
        if (table := TableBatch.of_fields(parent, given)) is not None:
            absent = self._note(parent, given, table.names)
            if not absent:
                return table
            return Batch(table.names, table.table.columns).with_columns(
                dict.fromkeys(absent, absent_field(given))
            )
        column = with_dicts_read(given)
        fields = split_fields(column)
        names = tuple(field_name(parent, key) for key in fields)
        if self._options is not None:
            refuse_matrices(parent, fields, self._wanted)
        absent = self._note(parent, column, names)
        if isinstance(fields, DictFields):
            self._dicts[parent] = fields
            if fields.places * len(fields) > _MOST_AT_ONCE:
                return _SparseBatch(names + absent, [*fields, *[fields] * len(absent)], fields)
        blank = [getattr(fields, "blank", None) or absent_field(column)] if absent else []
        cls = _ObjectBatch if isinstance(column, list | np.ndarray) else Batch
        return cls(names + absent, [*fields.values(), *blank * len(absent)])

    def _note(self, parent: Hashable, column: Column, names: Names) -> Names:
        """Gives the wanted fields that are absent."""
        absent = self._absent(parent, column, names) if self._wanted else ()
        self.parents |= dict.fromkeys(names + absent, parent)
        self.present += names
        return absent

    def _absent(self, parent: Hashable, column: Column, names: Names) -> Names:
        prefix, present = f"{parent}.", set(names)
        lacking = _by_parent(self._wanted).get(str(parent), set()) - present
        absent = sorted(name for name in lacking if present.isdisjoint(parents_of(name)))
        if not absent or not _may_lack_fields(column, bool(names)):
            return ()
        unwanted = [str(name).removeprefix(prefix) for name in names if name not in self._wanted]
        for name in absent:
            if _is_misspelt(name.removeprefix(prefix), unwanted[:1000]):
                raise no_such_column(name, names)
        return tuple(absent)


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
