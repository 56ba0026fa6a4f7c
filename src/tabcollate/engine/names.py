"""Checks that a batch has the columns that are asked for, and that they are of one length."""

from __future__ import annotations

import contextlib
import difflib
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from tabcollate.codecs.numbers import Codec
from tabcollate.core.dtypes import FLOAT64
from tabcollate.engine.read import read_column
from tabcollate.errors import CollateError, CollateKeyError
from tabcollate.sources.batch import Batch
from tabcollate.sources.column import TEXT, SingleValue
from tabcollate.sources.fields import field_name
from tabcollate.wrapped import Wrapped

_NAMES_LISTED = 8


def no_such_column(name: Hashable, names: Iterable[Hashable], remedy: str = "") -> CollateError:
    spelled = {str(known).lower(): known for known in names}
    if nearest := difflib.get_close_matches(str(name).lower(), spelled, 1, 0.5):
        hint = f"Did you mean {spelled[nearest[0]]!r}?"
    else:
        listed = [repr(known)[:40] for known in spelled.values()]
        more = ", ..." if len(listed) > _NAMES_LISTED else ""
        hint = f"Use one of its names: {', '.join(listed[:_NAMES_LISTED]) or '(none)'}{more}."
    return CollateKeyError(f"the batch has no such column. {hint} {remedy}".rstrip(), column=name)


def not_fitted_on(name: Hashable, row: int | None = None) -> CollateError:
    return CollateKeyError(
        "the collator was fitted without this column. Route it, as with Drop(absent='skip'), or "
        "fit afresh on data that has it.",
        column=name,
        row=row,
    )


def has_new_fields(name: Hashable, row: int | None = None) -> CollateError:
    return CollateError(
        "it has fields here, but fit() saw plain values. Pass those, or fit afresh on such data.",
        column=name,
        row=row,
    )


def check_lengths(batch: Batch, indices: list[int] | None = None) -> None:
    """Refuses columns of different lengths, among these or among all."""
    lengths: dict[int, Hashable] = {}  # the first column of each
    indices = list(range(len(batch.names))) if indices is None else indices
    if not batch.may_be_uneven or batch.are_even_lists(indices):
        return
    for index in indices:
        value = batch.value(index)
        if type(value) is list or (type(value) is np.ndarray and value.ndim):
            lengths.setdefault(len(value), batch.names[index])
        elif len(indices) > 1 or not isinstance(value, TEXT):
            _note_lengths(batch.names[index], value, lengths)
    if len(lengths) > 1:
        (expected, first), (found, name), *_ = lengths.items()
        raise CollateError(
            f"it has {found} rows, but column {first!r} has {expected}. "
            "Give all columns the same length.",
            column=name,
        )


def _note_lengths(name: Hashable, value: Any, lengths: dict[int, Hashable]) -> None:
    while isinstance(value, Wrapped):
        value = value.obj
    if isinstance(value, Mapping):
        for key, field in value.items():
            _note_lengths(field_name(name, key), field, lengths)
        return
    # A bare scalar has no length, and bad text is refused when it is read.
    with contextlib.suppress(TypeError, CollateError):
        rows: Any = (
            read_column(SingleValue(value), Codec(FLOAT64)) if isinstance(value, TEXT) else value
        )
        if not getattr(rows, "faults", None):
            lengths.setdefault(len(rows), name)
