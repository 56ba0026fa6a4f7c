"""A vocabulary's labels, checked once, with the table that finds them."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch

from tabcollate import kernels
from tabcollate.codecs.time_objects import time_key
from tabcollate.core.dtypes import as_number
from tabcollate.errors import CollateError, quote
from tabcollate.sources.column import ARROW
from tabcollate.sources.export import to_list
from tabcollate.sources.kinds import TIME_TYPES

Labels: TypeAlias = Sequence[Any] | Mapping[Any, int]


def label_key(label: Any) -> Any:
    """Libraries hash the same time differently."""
    if isinstance(label, torch.Tensor) and label.ndim == 0:
        return label.item()
    return time_key(label) if isinstance(label, TIME_TYPES) else label


class LabelTable:
    """Finds a label's position. Get one from `table_of`."""

    def __init__(self, labels: tuple[Hashable, ...]) -> None:
        types = kernels.types_of(list(labels))
        keys = labels if types <= {str, int} else tuple(map(label_key, labels))
        self.positions = dict(zip(keys, range(len(keys)), strict=True))
        if len(self.positions) < len(keys):
            repeated = next(labels[i] for i, key in enumerate(keys) if self.positions[key] != i)
            raise CollateError(f"the label {quote(repeated)} is repeated. List it once.")
        if keys is not labels and any(k is None or (isinstance(k, float) and k != k) for k in keys):
            raise CollateError("a missing value is no label. Give its code as fill= instead.")

    @functools.cached_property
    def has_brackets(self) -> bool:
        """Whether some label could be taken for a list."""
        texts = (label for label in self.positions if isinstance(label, str | bytes))
        return any(
            text[:1] in ("[", b"[") and text[-1:] in ("]", b"]") and not text[1:-1].isalpha()
            for text in texts
        )

    @functools.cached_property
    def for_kernels(self) -> object:
        return kernels.make_label_table(self.positions)


# Recipes with the same labels, such as a collator's copies in one process, share their table.
_TABLES: weakref.WeakValueDictionary[tuple[Hashable, ...], LabelTable] = (
    weakref.WeakValueDictionary()
)


def table_of(labels: tuple[Hashable, ...]) -> LabelTable:
    try:
        table = _TABLES.get(labels)
    except TypeError:
        raise CollateError("labels must be hashable. Use strings or numbers.") from None
    return _TABLES.setdefault(labels, LabelTable(labels)) if table is None else table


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


def codes_of(vocabulary: Labels) -> list[int | float] | None:
    """The code at each position, or None where the positions are the codes."""
    if not isinstance(vocabulary, Mapping):
        return None
    codes: list[Any] = list(vocabulary.values())
    if not kernels.types_of(codes) <= {int, float}:
        codes = [as_number(code, "a vocabulary's code") for code in codes]
    return None if codes == list(range(len(codes))) else codes
