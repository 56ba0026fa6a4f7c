"""The text that a value has as a label. These rules never change."""

from __future__ import annotations

import binascii
import contextlib
import datetime
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from numbers import Number
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from tabcollate import kernels
from tabcollate.codecs.time_objects import time_key
from tabcollate.core.faults import no_order
from tabcollate.errors import CollateTypeError, quote
from tabcollate.kernels.cells import as_bytes
from tabcollate.kernels.iso_times import iso_texts
from tabcollate.kernels.label_spelling import as_label
from tabcollate.sources import buffers
from tabcollate.sources.kinds import CONTAINERS, Kind, is_missing, kind_of
from tabcollate.sources.levels import Text

LABELS = pa.large_binary()


def text_of(value: Any, row: int = 0) -> bytes:
    """Empty if the value is missing."""
    if isinstance(value, torch.Tensor) and value.ndim == 0:
        value = value.numpy(force=True)[()]
    kind = kind_of(type(value))
    if is_missing(value):
        return b""
    if kind is Kind.TEXT:
        return as_label(as_bytes(value) if isinstance(value, str) else bytes(value))
    if isinstance(value, bool | np.bool_):
        return b"true" if value else b"false"
    if kind in (Kind.INTEGER, Kind.FLOAT, Kind.EXACT):
        return _number_text(value, row).encode()
    if isinstance(value, set | frozenset):
        raise no_order(row)
    if isinstance(value, datetime.time):
        return value.isoformat().encode()
    if kind is Kind.TIME:
        is_calendar = str(getattr(value, "dtype", "")) in ("datetime64[Y]", "datetime64[M]")
        time = value.astype("M8[D]") if is_calendar else value
        if isinstance(key := time_key(time), tuple) and key[0] == "M":
            return iso_texts(int(key[1] * 10**9))[0].encode()
    elif kind not in CONTAINERS and _has_own_text(type(value)):  # a UUID, say
        return as_label(as_bytes(str(value)))
    raise CollateTypeError(
        f"the {type(value).__name__} {quote(value)} is no label. Convert it to text first.", row=row
    )


def _has_own_text(cls: type) -> bool:
    return any("__str__" in vars(each) for each in cls.__mro__[:-1])


def _number_text(number: Any, row: int) -> str:
    if isinstance(number, Decimal) and abs(number.adjusted()) < 4000:
        if number.is_nan() or number.is_zero():
            return "" if number.is_nan() else "0"
        text = format(number, "f").replace("Infinity", "inf")
        return text.rstrip("0").rstrip(".") if "." in text else text
    if isinstance(number, int | np.integer) and abs(int(number)) < 2**4000:
        return str(int(number))
    if isinstance(number, int | Decimal | Fraction):
        raise CollateTypeError(f"{quote(number)} is no label. Convert it to text first.", row=row)
    if abs(float(number)) < 2**63 and number == int(number):
        return str(int(number))
    return repr(float(str(number)))  # a float32 keeps its own shortest digits


def texts_of(values: list[Any]) -> pa.Array:
    """The same for many, but text stays as it is written."""
    types = kernels.types_of(values)
    with contextlib.suppress(UnicodeError, OverflowError):
        if types == {int}:
            return pa.array(values, pa.int64()).cast(pa.large_string()).cast(LABELS)
        if types <= {str}:
            return pa.array(values, LABELS)
    return pa.array([_as_written(value, row) for row, value in enumerate(values)], LABELS)


def _as_written(value: object, row: int) -> bytes | None:
    if isinstance(value, str):
        return as_bytes(value)
    return value if isinstance(value, bytes) else text_of(value, row) or None


def uuid_texts(raw: pa.Array) -> pa.Array:
    """From their 16 bytes each, as `str` writes UUIDs."""
    data = np.frombuffer(raw.buffers()[1] or b"", "V16", len(raw), 16 * raw.offset)
    digits = np.frombuffer(binascii.hexlify(data.tobytes()), np.uint8).reshape(-1, 32)
    written = np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1)
    texts = buffers.from_bytes(np.arange(len(raw) + 1) * 36, written.tobytes())
    return pc.if_else(raw.is_valid(), texts, None)


def has_numbers(values: list[Any]) -> bool:
    """Bools count too."""
    return any(
        issubclass(cls, Number | np.bool_ | torch.Tensor) for cls in kernels.types_of(values)
    )


def rewritten(texts: pa.Array, rule: Callable[[bytes], bytes]) -> pa.Array:
    """By `as_label` or `normal_form`. The array has no nulls, and is kept if nothing changes."""
    if not (changes := changed_rows(texts, rule)):
        return texts
    order = np.arange(len(texts))
    order[list(changes)] = np.arange(len(changes)) + len(texts)
    return pa.concat_arrays([texts, pa.array(list(changes.values()), LABELS)]).take(order)


def changed_rows(texts: pa.Array, rule: Callable[[bytes], bytes]) -> dict[int, bytes]:
    rows = kernels.rewritten_labels(Text(texts).for_kernels())
    given = zip(rows, texts.take(rows).to_pylist() if rows else (), strict=True)
    return {row: label for row, text in given if (label := rule(text)) != text}
