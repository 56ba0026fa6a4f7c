"""The values that a recipe's `missing` lists."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate.codecs.formats import Format, TimeFormat
from tabcollate.codecs.label_table import LabelTable, cells_at
from tabcollate.codecs.label_text import LABELS, text_of
from tabcollate.core.dtypes import DType, as_number
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.cells import as_bytes
from tabcollate.kernels.contract import UNDECIDED, Array, Instruction
from tabcollate.kernels.iso_times import nanoseconds
from tabcollate.kernels.label_spelling import normal_form
from tabcollate.kernels.words import NUMBER
from tabcollate.sources import buffers
from tabcollate.sources.levels import Text, Times

_INTEGER = re.compile(rb"-?[0-9]+")


def as_missing(given: Any) -> tuple[str | int | float, ...]:
    """The option, as a recipe keeps it."""
    if not isinstance(given, list | tuple | np.ndarray):
        raise CollateError(f"missing must be a list, as in missing=[{quote(given)}].")
    return tuple(
        str(each) if isinstance(each, str) else as_number(each, "each of missing that is no text")
        for each in given
    )


@dataclass(frozen=True)
class Missing:
    """Words match trimmed text. Numbers match however they are typed or written."""

    values: tuple[str | int | float, ...]
    are_labels: bool  # then no parser finds the numbers in text

    @staticmethod
    def of(values: Iterable[str | int | float], are_labels: bool, stated: Format | None) -> Missing:
        """Words that are in the stated format stand for the numbers or times that they spell."""
        plain = (_plain(v, stated) if stated and isinstance(v, str) else v for v in values)
        return Missing(tuple(plain), are_labels or isinstance(stated, TimeFormat))

    def __reduce__(self) -> tuple[Any, ...]:
        return Missing, (self.values, self.are_labels)

    def instruction(self) -> Instruction:
        integers, singles, doubles = self._numbers
        table = self._table and self._table.for_kernels
        return table, tuple(integers.tolist()), singles.tobytes(), doubles.tobytes()

    def is_rounded_in(self, dtype: DType) -> bool:
        """Whether text that is parsed for it can't tell a listed integer from its neighbours."""
        integers = self._numbers[0]
        return dtype.parse_dtype == np.float32 and bool(
            (integers.astype(np.float32) != integers).any()
        )

    def among_numbers(self, values: Array, missing: Array | None = None) -> Array | None:
        """Adds to `missing`."""
        integers, singles, doubles = self._numbers
        if values.dtype.kind == "f":
            found = np.isin(values, singles if values.itemsize < 8 else doubles)
        elif values.dtype.kind == "b":
            return missing
        else:
            signed = values.astype(np.int64, copy=False)
            found = np.isin(signed, integers) & ((signed < 0) == (values < 0))
        if not found.any():
            return missing
        return found if missing is None else found | missing

    def among_texts(self, text: Text) -> Array:
        if self._table is None:
            return np.zeros(len(text), bool)
        codes = self._table.of_texts(text)
        return np.asarray((codes >= self._table.first) | (codes == UNDECIDED))

    def without_times(self, times: Times) -> Times:
        """A word may be a time, which some readers parse."""
        counts = [nanoseconds(each) for each in self.values if isinstance(each, str)]
        listed = np.array([count // 1000 for count in counts if count is not None], "M8[us]")
        if times.dtype.kind != "M" or not len(listed):
            return times
        found = np.isin(times.as_numpy().astype("M8[us]"), listed)
        return replace(times, missing=found if times.missing is None else found | times.missing)

    def without_words(self, text: Text) -> Text:
        """For the parser of numbers: also where they are items of a list."""
        if self._table is None:
            return text
        text = with_nulls(text, self.among_texts(text))
        words = b"|".join(map(re.escape, self._table.texts.to_pylist()))
        item = re.compile(
            rb"""(?<=[\[({,;|\s'"])(?:%s)(?=[\])},;|\s'"]|$)|^(?:%s)(?=[,;|\s])""" % (words, words)
        )
        cells = buffers.as_strings(text, LABELS)
        has_words = np.zeros(len(cells), bool)
        for word in self._table.texts.to_pylist():
            has_words |= np.asarray(pc.match_substring(cells, word).fill_null(False))
        if not (rows := np.flatnonzero(has_words).tolist()):
            return text
        plain = pa.array([item.sub(b"nan", cell) for cell in cells_at(text, rows)], LABELS)
        return Text(pc.replace_with_mask(cells, has_words, plain))

    @cached_property
    def _table(self) -> LabelTable | None:
        labels = dict.fromkeys(
            normal_form(as_bytes(each)) if isinstance(each, str) else text_of(each)
            for each in self.values
        )
        words = [w for w in labels if w.strip() and (self.are_labels or not _INTEGER.fullmatch(w))]
        from_numbers = self.are_labels and not all(isinstance(v, str) for v in self.values)
        return LabelTable(pa.array(words, LABELS), from_numbers=from_numbers) if words else None

    @cached_property
    def _numbers(self) -> tuple[Array, Array, Array]:
        """What integers, float32 and float64 are compared with."""
        numbers = [number for number in map(_as_number, self.values) if number is not None]
        whole = [int(n) for n in numbers if -(2**63) <= n < 2**63 and n == int(n)]
        doubles = np.array(numbers, np.float64)
        with np.errstate(over="ignore"):
            singles = doubles.astype(np.float32).astype(np.float64)
        is_held = np.isfinite(singles) == np.isfinite(doubles)
        # A float32 such as -9999.9 is often widened on its way.
        is_widened = is_held & ~np.isin(doubles, whole)
        return np.array(whole, np.int64), singles[is_held], np.append(doubles, singles[is_widened])


def _as_number(value: str | int | float) -> int | float | None:
    """None for a word, for NaN, and for what no float reaches."""
    word = value.strip() if isinstance(value, str) else None
    if word is not None and not NUMBER.fullmatch(word) and "inf" not in word.lower():
        return None
    with contextlib.suppress(ValueError, OverflowError):
        if not math.isnan(number := float(value)):
            is_integer = type(value) is int or _INTEGER.fullmatch(as_bytes(word or ""))
            return int(value) if is_integer else number
    return None


def _plain(word: str, stated: Format) -> str | int | float:
    with contextlib.suppress(CollateError, ValueError):
        plain = stated.rewrite(Text([word]), 1).at(0)
        if isinstance(stated, TimeFormat):
            return plain or word
        if plain != word:
            return int(plain) if _INTEGER.fullmatch(as_bytes(plain)) else float(plain)
    return word


def with_nulls(text: Text, where: Array) -> Text:
    if not where.any():
        return text
    # Before Arrow 24, `if_else` gives a slice of text the wrong offsets.
    rows = pa.array(np.arange(len(where)), mask=where)
    return Text(buffers.as_strings(text, LABELS).take(rows), flag=text.flag)
