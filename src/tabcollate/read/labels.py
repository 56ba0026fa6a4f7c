"""Turns labels into their codes, for recipes with a vocabulary."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import Array
from tabcollate.kernels.words import Word, classify
from tabcollate.ragged import Ragged
from tabcollate.read import buffers
from tabcollate.read.label_text import split_labels
from tabcollate.read.times import TIME_TYPES, time_key

if TYPE_CHECKING:
    from tabcollate.read.reader import Reader

_BOOLEANS = {Word.TRUE: True, Word.FALSE: False}
_MAX_DIGITS = 40


def read_arrow_labels(array: Any, reader: Reader, depth: int) -> Ragged:
    """Looks each distinct label up once."""
    array = buffers.validated(array)
    if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
        array = array.cast(pa.large_binary())  # its UTF-8 may be invalid
    try:
        encoded = buffers.without_views(array).dictionary_encode(null_encoding="encode")
    except pa.ArrowNotImplementedError:
        return read_labels(array.to_pylist(), reader, depth)
    places = encoded.indices.to_numpy()
    firsts = np.unique(places, return_index=True)[1]
    return read_labels(encoded.dictionary.to_pylist(), reader, depth, firsts).take(places)


def read_labels(labels: list[Any], reader: Reader, depth: int, rows: Array | None = None) -> Ragged:
    """`rows` says where each label stands, if not at its own place."""
    codes = []
    for place, label in enumerate(labels):
        try:
            codes.append(_encode(cell_labels(label, reader) if depth == 0 else label, reader))
        except CollateError as error:
            error.row = place if rows is None else int(rows[place])
            raise
    return reader.plain().read(codes, depth)


def cell_labels(cell: Any, reader: Reader) -> Any:
    """The labels that a cell spells, as nested lists, or the cell if it is one label."""
    codes = reader.codes or {}
    text = str(cell, "utf-8", "replace") if isinstance(cell, bytes) else cell
    if not isinstance(text, str) or not reader.parse_lists or _find(cell, codes) is not None:
        return cell
    known = functools.cache(lambda label: _find(label, codes) is not None)

    def check(label: str) -> None:
        """Refuses at the first unknown label, and not after megabytes of them."""
        if not known(label):
            _encode(label, reader)

    labels = split_labels(text, known, reader.expects_lists, check)
    return cell if labels is None else labels


def _encode(label: Any, reader: Reader) -> Any:
    if isinstance(label, list):
        return [_encode(item, reader) for item in label]
    code = _find(label, reader.codes or {})
    if code is not None:
        return code
    if isinstance(label, bytes):
        label = str(label, "utf-8", "replace")
    if label is None or label != label:
        return None
    if isinstance(label, str) and (not label.strip() or classify(label.strip()) is Word.MISSING):
        return None
    if reader.unknown is None:
        raise CollateError(
            f"{quote(label)} is not in the vocabulary. "
            "Add it, or give unknown= a code for such labels."
        )
    return reader.unknown


def label_key(label: Any) -> Any:
    """Libraries hash the same time differently."""
    return time_key(label) if isinstance(label, TIME_TYPES) else label


def _find(label: Any, codes: Mapping[Any, int | float]) -> int | float | None:
    """Text and the number that it spells find each other, since CSV readers guess at types."""
    try:
        code = codes.get(label_key(label))
    except TypeError:  # not hashable
        return None
    if code is not None:
        return code
    if isinstance(label, np.generic) and not isinstance(label.item(), np.generic):
        return _find(label.item(), codes)
    if isinstance(label, bytes):
        return _find(str(label, "utf-8", "replace"), codes)
    if type(label) in (int, float) and abs(label) < 2**64 and label == int(label):
        return codes.get(str(int(label)))
    if not isinstance(label, str):
        return None
    if (code := codes.get(label.encode("utf-8", "replace"))) is not None:
        return code
    if len(label) > _MAX_DIGITS or "_" in label:
        return None
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return codes.get(number(label))
    word = classify(label)
    return codes.get(_BOOLEANS[word]) if word in _BOOLEANS else None
