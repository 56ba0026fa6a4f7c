"""Labels as a user lists them: in a sequence, or in a mapping to their codes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from datetime import date
from numbers import Number
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import torch

from tabcollate import kernels
from tabcollate.codecs.label_table import LabelTable, digest_of, shared_table
from tabcollate.codecs.label_text import LABELS, has_numbers, text_of, texts_of
from tabcollate.codecs.time_objects import time_key
from tabcollate.core.dtypes import as_number
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.cells import as_bytes
from tabcollate.kernels.label_spelling import BOOLS
from tabcollate.sources.column import ARROW, TEXT
from tabcollate.sources.export import to_list
from tabcollate.sources.kinds import TIME_TYPES, is_missing

Labels: TypeAlias = Sequence[Any] | Mapping[Any, int]
NO_TEXT = b"\xff\x00no text\x00"  # no UTF-8, so that no cell spells it
_SPELLED = (str, bytes, Number, np.bool_, torch.Tensor, date, np.datetime64)


def copy_vocabulary(given: Any) -> tuple[Hashable, ...] | dict[Hashable, int]:
    """As a recipe keeps it, safe from later changes to the caller's."""
    if isinstance(given, Mapping):
        return dict(given)
    given = given.tolist() if isinstance(given, torch.Tensor) and given.ndim == 1 else given
    if isinstance(given, str | bytes | set | frozenset) or not hasattr(given, "__len__"):
        raise CollateError(
            f"vocabulary must be a list of labels, or map labels to codes, not {quote(given)}."
        )
    if hasattr(given, "iloc") and given.index.dtype.kind not in "iu":
        raise CollateError("this Series may be labels or codes. Pass list(it) or it.to_dict().")
    return tuple(to_list(given) if isinstance(given, (np.ndarray, *ARROW)) else given)


class Listed(NamedTuple):
    table: LabelTable
    codes: list[int | float] | None  # by position, unless that is the code
    by_value: dict[Hashable, bytes] | None  # the table's text by `key_of`, if text won't do


def listed(vocabulary: Labels) -> Listed:
    labels = list(vocabulary)
    codes: list[Any] | None = None
    if isinstance(vocabulary, Mapping):
        codes = list(vocabulary.values())
        if not kernels.types_of(codes) <= {int, float}:
            codes = [as_number(code, "a vocabulary's code") for code in codes]
    is_plain = kernels.types_of(labels) in ({str}, {int})
    texts, by_value = (texts_of(labels), None) if is_plain else _named(labels)
    table = shared_table(texts, digest_of(texts), 1, has_numbers(labels))
    are_positions = codes is None or codes == list(range(len(codes)))
    return Listed(table, None if are_positions else codes, by_value)


def key_of(label: Any) -> Any:
    """Libraries hash the same time differently."""
    if isinstance(label, torch.Tensor) and label.ndim == 0:
        return label.item()
    return time_key(label) if isinstance(label, TIME_TYPES) else label


def _named(labels: list[Any]) -> tuple[pa.Array, dict[Hashable, bytes] | None]:
    """A label gets a name in place of a text that it lacks, or that another has taken."""
    texts, taken = [b""] * len(labels), set[bytes]()
    by_value: dict[Hashable, bytes] = {}
    repeated, is_text_enough = [], True
    for place, label in sorted(enumerate(labels), key=lambda pair: not isinstance(pair[1], TEXT)):
        if label is None or (isinstance(label, float) and label != label):
            raise CollateError("a missing value is no label. Give its code as fill= instead.")
        if (text := _own_text(label)) is None or text in taken:
            text, is_text_enough = NO_TEXT + b"%d" % place, False
        is_text_enough &= isinstance(label, _SPELLED)
        texts[place] = text
        taken.add(text)
        try:
            if not is_missing(label) and by_value.setdefault(key_of(label), text) != text:
                repeated.append(label)
        except TypeError:
            raise CollateError("labels must be hashable. Use strings or numbers.") from None
    if repeated and not is_text_enough:
        raise CollateError(f"the label {quote(repeated[0])} is repeated. List it once.")
    # True equals 1, so it must find that before the text "true".
    has_twins = any({word, number} <= taken for word, number in BOOLS.items())
    is_text_enough &= not has_twins or bool(repeated)
    return pa.array(texts, LABELS), None if is_text_enough else by_value


def _own_text(label: Any) -> bytes | None:
    if isinstance(label, str | bytes):
        return as_bytes(label) if isinstance(label, str) else label
    try:
        return text_of(label) or None
    except CollateError:
        return None
