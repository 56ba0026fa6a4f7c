"""The codec of a plain list or mapping as `vocabulary`, whose codes are the user's own."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate import kernels
from tabcollate.codecs.labels import BaseLabelCodec
from tabcollate.codecs.numbers import Codec, Decoded
from tabcollate.codecs.own_codes import LabelTable, label_key
from tabcollate.codecs.separators import split_items, split_quoted, split_text
from tabcollate.codecs.text import has_dicts, some_cells
from tabcollate.codecs.text_errors import explain
from tabcollate.core.faults import no_order
from tabcollate.core.ragged import Ragged, from_parsed, moved, refused
from tabcollate.core.reshape import replace_rows, reshaped
from tabcollate.errors import CollateError
from tabcollate.kernels import reference
from tabcollate.kernels.contract import (
    MISSING,
    MISSING_LABEL,
    UNKNOWN_LABEL,
    Array,
    Split,
    label_flags,
)
from tabcollate.kernels.grammar import Refused
from tabcollate.kernels.reference.labels import find, find_each, labels_in
from tabcollate.sources import buffers
from tabcollate.sources.column import Column
from tabcollate.sources.dict_text import is_dict_text
from tabcollate.sources.kinds import scalars_in
from tabcollate.sources.levels import Level, Records, Text, Times


@dataclass(frozen=True, kw_only=True, eq=False)
class LabelCodec(BaseLabelCodec):
    table: LabelTable
    unknown: int = UNKNOWN_LABEL  # the position of any other label
    codes: Array | None = field(default=None, compare=False)  # by position, if they differ from it

    __eq__, __hash__ = object.__eq__, object.__hash__

    def _of_integers(self, rows: Ragged) -> Ragged | None:
        flags, labels = rows.flags, rows.values.reshape(-1)
        if flags is not None and flags.max(initial=0) > MISSING:
            return None  # some are no integers
        found = kernels.find_integers(self.table.for_kernels, labels, self.unknown)
        positions, marks = found.values, found.flags
        if found.undecided:
            positions, _, marks, *_ = reference.find_integers(
                self.table.positions, labels, self.unknown
            )
        coded = reshaped(self._coded(Ragged(positions, (), marks), flags), *rows.values.shape)
        coded.offsets, coded.ranks = rows.offsets, rows.ranks
        return coded

    def unwrap(self, array: pa.ExtensionArray) -> Column:
        return list(array.to_pandas())

    def items_in(self, cell: Any) -> Iterator[Any]:
        with contextlib.suppress(Refused):
            cell = self.labels_in(cell)
        return scalars_in([cell])

    def labels_of(self, text: Text) -> Column | Level:
        if self.separator is not None:
            return split_text(text, self.separator)
        found = {cell: self.labels_in(cell) for cell in set(map(text.at, range(len(text))))}
        for cell, labels in found.items():
            if not isinstance(labels, list):
                found[cell] = [labels] * (find(self.table.positions, labels) != MISSING_LABEL)
        return [found[text.at(row)] for row in range(len(text))]

    def labels_in(self, cell: Any) -> Any:
        """The labels that a cell spells, as nested lists, or the cell if it is one label."""
        if self.separator is not None and isinstance(cell, str | bytes):
            return split_items(cell, self.separator)
        cell = str(cell, "utf-8", "replace") if isinstance(cell, bytes) else cell
        return (
            labels_in(self.table.positions, cell, self._split(0)) if isinstance(cell, str) else cell
        )

    def times(self, times: Times) -> Ragged:
        return self._each_distinct(times.counts.astype(np.int64).view(times.dtype), times.missing)

    def objects(self, items: pa.Array | list[Any]) -> Ragged:
        labels = items if isinstance(items, list) else buffers.validated(items).to_pylist()
        if sets := [row for row, label in enumerate(labels) if self._is_set(label)]:
            return refused([no_order(row) for row in sets])
        positions = find_each(self.table.positions, list(map(label_key, labels)), self.unknown)
        return self._coded(Ragged(positions, (), label_flags(positions)))

    def _is_set(self, label: Any) -> bool:
        is_frozen = isinstance(label, frozenset) and label not in self.table.positions
        return is_frozen or isinstance(label, set)

    def text(self, text: Text, depth: int) -> Decoded:
        split = self._split(depth)
        may_nest = split is Split.IF_POSSIBLE and not self.table.has_brackets
        if may_nest and (lists := split_quoted(text, "[[")) is not None:
            return lists
        found = kernels.find_labels(self.table.for_kernels, text.for_kernels(), self.unknown, split)
        if split is not Split.NEVER and (
            found.undecided or found.faults or kernels.backend() == "python"
        ):
            cells = map(text.at, found.undecided or range(len(text)))
            if any(is_dict_text(c) and c not in self.table.positions for c in cells) and has_dicts(
                text
            ):
                return Records()
        rows, faults = from_parsed(found), [explain(text.at(f[0]), f) for f in found.faults]
        if places := found.undecided:
            rare = some_cells(text, places)
            found = reference.find_labels(
                self.table.positions, rare.for_kernels(), self.unknown, split
            )
            faults = moved([explain(rare.at(f[0]), f) for f in found.faults], places)
            rows = replace_rows(rows, places, from_parsed(found))
        return refused(faults) if faults else self._coded(rows)

    def _split(self, depth: int) -> Split:
        if depth or not self.parse_lists:
            return Split.NEVER
        return Split.IF_POSSIBLE if self.expects_lists else Split.IF_CONVINCING

    def _each_distinct(self, values: Array, missing: Array | None) -> Ragged:
        distinct, places = np.unique(values.reshape(-1), return_inverse=True)
        labels = list(map(label_key, distinct)) if values.dtype.kind in "Mmf" else distinct.tolist()
        positions = find_each(self.table.positions, labels, self.unknown)[places]
        rows = self._coded(Ragged(positions, (), label_flags(positions)), missing)
        return reshaped(rows, *values.shape)

    def _coded(self, rows: Ragged, missing: Array | None = None) -> Ragged:
        """Turns positions into codes. The recipe has checked that the dtype holds them all."""
        if missing is not None:
            flags = np.uint8(0) if rows.flags is None else rows.flags
            rows.flags = np.where(missing.reshape(-1), np.uint8(MISSING), flags)
        rows.values = (
            self.dtype.cast(rows.values)[0] if self.codes is None else self.codes[rows.values]
        )
        if rows.flags is not None and self.dtype.is_float:
            rows.values[rows.flags & MISSING > 0] = np.nan
            rows.flags -= rows.flags & MISSING
        rows.fresh = True
        return rows


def label_codec(
    numbers: Codec, table: LabelTable, codes: list[int | float] | None, unknown: float | None
) -> LabelCodec:
    """With the settings of `numbers`. Refuses codes that its dtype can't hold."""
    dtype, count = numbers.dtype, len(table.positions)
    other = None if unknown is None else dtype.scalar(unknown, "unknown")
    if codes is None:
        held = numbers.numbers(np.arange(count))
    else:
        array = np.array(codes)
        is_exact = array.dtype.kind == "i" or kernels.types_of(codes) == {float}
        held = numbers.numbers(array) if is_exact else numbers.objects(codes)
    if held.flags is not None:
        raise CollateError(
            f"{dtype.name} can't hold every code of the vocabulary. Choose a wider dtype."
        )
    if codes is None and (unknown is None or (type(unknown) is int and 0 <= unknown < 2**62)):
        return LabelCodec(
            **vars(numbers), table=table, unknown=UNKNOWN_LABEL if unknown is None else unknown
        )
    if other is None:
        return LabelCodec(**vars(numbers), table=table, codes=held.values)
    return LabelCodec(
        **vars(numbers), table=table, unknown=count, codes=np.append(held.values, other)
    )
