"""The codec of recipes that name no other: numbers as they are, as text, and as objects."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate import kernels
from tabcollate.codecs.base import Decoding
from tabcollate.codecs.formats import Format, TimeFormat
from tabcollate.codecs.label_text import text_of
from tabcollate.codecs.missing import with_nulls
from tabcollate.codecs.separators import split_quoted, split_text
from tabcollate.codecs.text import open_dicts, read_text
from tabcollate.codecs.time_objects import join_times
from tabcollate.core.faults import HasFields, not_a_number
from tabcollate.core.ragged import Ragged, refused, rows_of, with_flag
from tabcollate.errors import CollateError, CollateTypeError
from tabcollate.kernels.cells import as_bytes
from tabcollate.kernels.contract import (
    FRACTION,
    MIXED_UNITS,
    TYPE_CODES,
    UNEXPECTED_TIME,
    Array,
    Instruction,
    add_flag,
)
from tabcollate.kernels.words import NUMBER
from tabcollate.sources import buffers
from tabcollate.sources.column import Column
from tabcollate.sources.dict_text import is_dict_text
from tabcollate.sources.kinds import Kind, kind_of, scalars_in
from tabcollate.sources.levels import Leaves, Level, Numbers, Text, Times, regular
from tabcollate.sources.numpy import open_times

# The values, or what the leaves turned out to hold, which is then read in their place.
Decoded: TypeAlias = Ragged | Column | Level
_FEW = 32
_VAST = 10**400  # beyond every dtype, and still short enough for Python to print


@dataclass(frozen=True)
class Codec(Decoding):
    """Turns leaves into numbers of `dtype`. Other codecs override what they read differently."""

    # Whether `parse` may replace text by the numbers that it spells.
    parses_ahead: ClassVar[bool] = True
    reads_labels: ClassVar[bool] = False
    # Whether times of several units end up in one that does not depend on the batch.
    joins_units: ClassVar[bool] = False

    def __str__(self) -> str:
        return self.dtype.name

    def instruction(self) -> Instruction | None:
        """Its decoder in the machine. A subclass reads in another way, so it inherits none."""
        is_rounded = self.missing is not None and self.missing.is_rounded_in(self.dtype)
        return self._instruction("numbers") if type(self) is Codec and not is_rounded else None

    def _instruction(self, name: str, *own: object) -> Instruction:
        separator = None if self.separator is None else as_bytes(self.separator)
        dtype, settings = self.dtype, (self.parse_lists, self.expects_lists, self.is_fitted)
        own = (
            self.format and self.format.instruction(),
            self.missing and self.missing.instruction(),
            *own,
        )
        return name, dtype.format, TYPE_CODES[dtype.parse_dtype], separator, *settings, *own

    def decode(self, leaves: Leaves, depth: int) -> Decoded:
        """`depth` counts the lists around the leaves."""
        if isinstance(leaves, Numbers):
            if isinstance(self.format, TimeFormat):
                return self._formatted_numbers(leaves, self.format, depth)
            if self.splits_numbers and not depth and leaves.values.ndim == 1:
                return _as_written(leaves)
            return self.numbers(leaves.values, leaves.missing, leaves.fresh)
        if isinstance(leaves, Text):
            leaves = self._without_missing(leaves, depth)
            if self.separator is not None and not depth:
                return split_text(leaves, self.separator)
            if self.format is not None:
                return self._formatted(leaves, self.format, depth)
            return self.text(leaves, depth)
        if isinstance(leaves, Times):
            return self._unlisted_times(leaves)
        return self.objects(leaves.items)

    def _unlisted_times(self, times: Times) -> Ragged:
        """A listed number is no time, although some day is 999 days before 1970."""
        if self.missing is None:
            return self.times(times)
        return replace(self, missing=None).times(self.missing.without_times(times))

    def _without_missing(self, text: Text, depth: int) -> Text:
        if self.missing is None:
            return text
        if self.reads_labels or (self.separator is not None and not depth):
            return with_nulls(text, self.missing.among_texts(text))
        return self.missing.without_words(text)

    def _formatted(self, text: Text, stated: Format, depth: int) -> Decoded:
        may_split = isinstance(stated, TimeFormat) and self.parse_lists and not depth
        if may_split and (lists := split_quoted(text)) is not None:
            return lists
        return replace(self, format=None).decode(stated.rewrite(text, self.most_faults), depth)

    def _formatted_numbers(self, numbers: Numbers, stated: TimeFormat, depth: int) -> Decoded:
        """Readers make numbers of dates such as 20240105."""
        values, missing = numbers.values, numbers.missing
        if values.dtype.kind == "f":
            missing = np.isnan(values) if missing is None else missing | np.isnan(values)
        flat = Numbers(values.ravel(), None if missing is None else missing.ravel())
        text = stated.with_zeros(_as_written(flat))
        if values.ndim > 1:
            return regular(text, len(values), values.shape[1:])
        return self.decode(text, depth)

    def unwrap(self, array: pa.ExtensionArray) -> Column:
        return array.storage

    def items_in(self, cell: Any) -> Iterator[Any]:
        """What a cell holds as it was given, so that an error can quote one item."""
        for item in scalars_in([cell]):
            yield from NUMBER.findall(item) if isinstance(item, str) and not self.format else [item]

    def numbers(self, values: Array, missing: Array | None = None, fresh: bool = False) -> Ragged:
        if self.missing is not None:
            missing = self.missing.among_numbers(values, missing)
        out, flags = self.dtype.cast(values, missing)
        return Ragged(out, flags=flags, fresh=fresh or out is not values)

    def text(self, text: Text, depth: int) -> Decoded:
        if len(text) > _FEW and all(is_dict_text(text.at(row)) for row in (0, len(text) // 2, -1)):
            # This spares the parser a fault for every cell.
            return open_dicts(text, self.dtype.precision)
        try:
            return read_text(text, self, depth)
        except HasFields:
            return open_dicts(text, self.dtype.precision)

    def labels_of(self, text: Text) -> Column | Level | None:
        """For `parse`: cells as the lists of labels that they spell, if this codec reads labels."""
        return None

    def label_text(self, value: Any) -> str | None:
        """For `parse`: text that is the same label."""
        return str(value)

    def times(self, times: Times) -> Ragged:
        rows = self.numbers(times.counts, times.missing)
        present = ~rows.missing()
        if self.is_fitted:
            rows.flags = add_flag(present, UNEXPECTED_TIME, rows.flags)
        if not self.joins_units and present.any():
            rows.unit = np.datetime_data(times.dtype)[0]
        return rows

    def objects(self, items: pa.Array | list[Any]) -> Ragged:
        if not isinstance(items, list):
            return self._decimals(items)
        kind = kind_of(type(items[0]))
        if kind is Kind.TIME:
            times, coarser, faults = join_times(items)
            if faults:
                return refused(faults)
            rows = self._unlisted_times(open_times(times))
            if coarser and not self.joins_units:
                rows = with_flag(rows, MIXED_UNITS, np.array(coarser))
            return rows
        if kind is not Kind.OTHER:
            return self._exact(items)
        junk = items[: self.most_faults]
        return refused([not_a_number(item, row) for row, item in enumerate(junk)])

    def _unless(self, is_bad: Array, problem: str, rows: Ragged) -> Ragged:
        """The rows, or a fault for each that has a bad value."""
        bad = rows_of(rows.offsets, np.nonzero(is_bad)[0])[: self.most_faults]
        return refused([CollateError(problem, row=row) for row in bad]) if bad else rows

    def _decimals(self, array: pa.Array) -> Ragged:
        """Arrow's own cast to a float does not round correctly, but its text is exact."""
        kind = array.type
        if not pa.types.is_decimal(kind):
            raise CollateTypeError(
                f"Arrow's type {str(kind)[:80]} does not hold numbers. "
                "Cast the column first, or route it with Keep() or Drop()."
            )
        if not 0 <= kind.scale <= kind.precision:  # Arrow misprints these, or can't
            cells = array.view(pa.binary(kind.byte_width)).to_pylist()
            unit = Fraction(10) ** -kind.scale
            counts = (cell and int.from_bytes(cell, sys.byteorder, signed=True) for cell in cells)
            return self._exact([count and count * unit for count in counts])
        if self.dtype.is_float:
            text = pc.replace_substring_regex(array.cast(pa.large_string()), r"\.0+$", "")
            return read_text(Text(text), self)
        with contextlib.suppress(pa.ArrowInvalid):  # a fraction, or beyond int64
            whole = array.cast(pa.int64())
            return self.numbers(
                buffers.fixed_width(whole, np.dtype(np.int64)), buffers.nulls(whole)
            )
        return self._exact(array.to_pylist())

    def _exact(self, items: list[Any]) -> Ragged:
        """As text, which holds any integer, and which the parser judges for loss."""
        if self.dtype.is_float and kernels.types_of(items) == {Decimal}:
            with contextlib.suppress(ValueError):  # a signalling NaN
                floats = np.fromiter(map(float, items), np.float64, len(items))
                if (np.abs(floats) < 2**self.dtype.precision).all():  # so no integer is rounded
                    return self.numbers(floats, fresh=True)
        written = [_exact_text(each, self.dtype.is_float) for each in items]
        are_cut = np.array([is_cut for _, is_cut in written], bool)
        return read_text(
            Text([text for text, _ in written]), self, marks=add_flag(are_cut, FRACTION)
        )


def _exact_text(number: Any, is_for_float: bool) -> tuple[str, bool]:
    """Its digits, and whether a fraction was cut off them."""
    if number is None or (number.is_nan() if isinstance(number, Decimal) else number != number):
        return "nan", False
    if isinstance(number, Decimal | np.longdouble) and abs(float(number)) == np.inf:
        sign = "-" if number < 0 else ""
        return sign + ("inf" if number in (np.inf, -np.inf) else "1e400"), False
    if not isinstance(number, np.generic | Decimal):
        number = max(min(number, _VAST), -_VAST)
    whole = int(number)
    if not is_for_float:
        return str(whole), whole != number
    is_float = whole != number or isinstance(number, np.floating)
    return repr(float(number)) if is_float and abs(whole) < 2**1023 else str(whole), False


def _as_written(numbers: Numbers) -> Text:
    missing = np.zeros(len(numbers.values), bool) if numbers.missing is None else numbers.missing
    pairs = zip(numbers.values, missing, strict=True)
    return Text([None if is_null else text_of(number) for number, is_null in pairs])
