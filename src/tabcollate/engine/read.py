"""Reads any column: opens a column level by level, cuts it, and has a codec decode its leaves."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.sparse import densify
from tabcollate.codecs.text import settle_lists
from tabcollate.codecs.times import TimeCodec
from tabcollate.core.dtypes import INT64
from tabcollate.core.faults import too_deep, too_sparse
from tabcollate.core.ragged import Ragged, offsets_of, refused, row_of, row_ranks, with_flag
from tabcollate.core.reshape import concat, items_of, nested, take, window, with_levels, with_rank
from tabcollate.errors import CollateError, CollateTypeError, all_of, quote
from tabcollate.kernels.contract import MAX_DEPTH, MIXED_UNITS
from tabcollate.recipes.reading import PerAxis
from tabcollate.sources.column import Column, SingleValue
from tabcollate.sources.levels import (
    LEAVES,
    Extension,
    Level,
    Lists,
    Numbers,
    Parts,
    SparkVectors,
    Text,
)
from tabcollate.sources.opening import ends_in_a_record, may_hold_lists, open_level, take_stretches


def read_column(
    column: Column, codec: Codec, limits: PerAxis = (), last: bool = False
) -> Ragged | None:
    """The decoded rows or their faults, or None if the column has fields.

    Lists are cut to `limits` before they are decoded, wherever that can be done. One item always
    stays, since it may be all that shows the rank or the fields.
    """
    reader = _Reader(codec, () if isinstance(column, SingleValue) else limits, last)
    try:
        rows = reader.read([column.value] if isinstance(column, SingleValue) else column, 0)
    except pa.ArrowNotImplementedError as error:
        raise CollateTypeError(
            f"pyarrow can't work on this type ({str(error)[:150]}). Cast it to a plainer one."
        ) from error
    if rows is None or rows.faults:
        return rows
    if isinstance(column, SingleValue):
        if rows.rank == 0:
            raise CollateError(
                f"expected a column but found {quote(column.value)}. Put it in a list."
            )
        rows = items_of(rows)
    rows.unit = reader.unit
    if rows.rank > MAX_DEPTH:
        return refused([too_deep(row) for row in deeper_rows(rows, MAX_DEPTH)[: codec.most_faults]])
    return rows if rows.flags is None or codec.reads_labels else settle_lists(rows)


def deeper_rows(rows: Ragged, rank: int) -> list[int]:
    """The rows with more axes than `rank`. If only the column's type has them, the first row."""
    return np.flatnonzero(row_ranks(rows) > rank).tolist() or [0]


def _may_be_lists(items: Ragged | None) -> bool:
    return (
        items is not None
        and not items.faults
        and bool(not items.values.size or items.missing().any())
    )


@dataclass(slots=True)
class _Reader:
    codec: Codec
    limits: PerAxis
    last: bool
    implied: int = 0  # bytes so far, since the limit is on the column and not on its parts
    unit: str | None = None  # of the first times, likewise

    def read(self, items: Column | Level, depth: int) -> Ragged | None:
        """Reads items inside `depth` levels of lists. A fault's row counts these items."""
        if depth > MAX_DEPTH:
            return refused([too_deep(0)])
        limit = self.limits[depth] if depth < len(self.limits) else None
        if not depth and ends_in_a_record(items, self.last):
            return None
        limit = None if limit is None else max(limit, 1)
        try:
            level = open_level(items, depth, self.codec.max_bytes)
            if isinstance(level, Lists):
                return self._lists(level, depth, limit)
            if (
                limit
                and isinstance(level, Numbers)
                and level.values.ndim > 1
                and level.missing is None
            ):
                kept = slice(-limit, None) if self.last else slice(limit)
                level = Numbers(level.values[:, kept])
                if not isinstance(self.codec, TimeCodec):
                    return self.codec.numbers(level.values)
            if isinstance(level, LEAVES):
                decoded = self.codec.decode(level, depth)
                if not isinstance(decoded, Ragged):
                    return self.read(decoded, depth)
                flag = level.flag if isinstance(level, Text) else 0
                self.unit = self.unit or decoded.unit
                if decoded.unit not in (None, self.unit):
                    flag = MIXED_UNITS
                return self._charged(with_flag(decoded, flag) if flag else decoded)
            if isinstance(level, Parts):
                return self._parts(level, depth)
            if isinstance(level, Extension):
                return self.read(self.codec.unwrap(level.array), depth)
            return self._vectors(level, depth) if isinstance(level, SparkVectors) else None
        except CollateError as error:
            if error.row is None:
                raise
            return refused(all_of(error))

    def _charged(self, rows: Ragged) -> Ragged:
        if rows.implied:
            self.implied += rows.implied
            if self.implied > self.codec.max_bytes:
                lengths = rows.lengths()
                raise too_sparse(int(lengths.max()), int(lengths.argmax()), self.codec.max_bytes)
        return rows

    def _lists(self, lists: Lists, depth: int, limit: int | None) -> Ragged | None:
        kept = None if limit is None else window(lists.offsets, limit, self.last)
        whole = lists
        if kept is not None:
            offsets = offsets_of(kept[1] - kept[0])
            if (shorter := take_stretches(lists.items, kept[0], offsets)) is not None:
                lists = replace(lists, offsets=offsets, items=shorter)
        items = self.read(lists.items, depth + 1)
        # Where what is kept is missing or empty, the items that are cut off show the rank.
        if lists is not whole and _may_be_lists(items) and may_hold_lists(whole.items):
            uncut = self.read(whole.items, depth + 1)
            if uncut is None or not uncut.faults:
                lists, items = whole, uncut
        if items is None:
            return None
        if not items.faults:
            return nested(items, lists.offsets, lists.width, lists.nulls)
        for fault in items.faults:
            fault.row = min(row_of([lists.offsets], fault.row or 0), len(lists.offsets) - 2)
        return refused(list({fault.row: fault for fault in reversed(items.faults)}.values()))

    def _parts(self, level: Parts, depth: int) -> Ragged | None:
        parts, faults, start, before = [], dict[int, CollateError](), 0, self.implied
        for column in level.parts:
            if (rows := self.read(column, depth)) is None:
                return None
            parts.append(rows)
            faults |= {start + (fault.row or 0): fault for fault in rows.faults}
            start += len(column)
            if self.implied > self.codec.max_bytes:
                break
        if not faults:
            rows = concat(parts)
            if level.order is not None and self.implied > before:  # rows may share an entry
                sizes = rows.lengths()[level.order]
                self.implied += int(sizes.sum() - rows.offsets[0][-1]) * rows.values.itemsize
                if self.implied > self.codec.max_bytes:
                    raise too_sparse(int(sizes.max()), int(sizes.argmax()), self.codec.max_bytes)
            return rows if level.order is None else take(rows, level.order)
        order = np.arange(start) if level.order is None else level.order
        found = []
        for row in np.flatnonzero(np.isin(order, list(faults)))[: self.codec.most_faults].tolist():
            found.append(copy.copy(faults[order[row]]))  # rows may share one dictionary entry
            found[-1].row = row
        return refused(found)

    def _vectors(self, level: SparkVectors, depth: int) -> Ragged | None:
        integers, fields = Codec(INT64, self.codec.max_bytes), []
        for name, rank in [("type", 0), ("size", 0), ("indices", 1), ("values", 1)]:
            codec = self.codec if name == "values" else integers
            rows = _Reader(codec, (), False).read(level.fields[name], depth)
            if rows is None or rows.faults or rows.rank > rank:
                return rows if rows is not None and rows.faults else None
            fields.append(with_levels(with_rank(rows, rank), rank))
        kinds, sizes, indices, stored = fields
        return self._charged(densify(kinds, sizes, indices, stored, self.codec.max_bytes))
