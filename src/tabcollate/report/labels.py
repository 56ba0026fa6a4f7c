"""Tells a few recurring labels, which get a vocabulary, from free text."""

from __future__ import annotations

import re
from collections import Counter
from itertools import chain, filterfalse
from typing import Any

import pyarrow as pa
import pyarrow.compute
import torch

from tabcollate.codecs.own_codes import table_of
from tabcollate.codecs.own_codes_codec import LabelCodec
from tabcollate.core.dtypes import INT64
from tabcollate.core.ragged import Ragged
from tabcollate.kernels.contract import UNKNOWN
from tabcollate.kernels.reference.grammar import Refused
from tabcollate.kernels.reference.label_grammar import split_labels
from tabcollate.report.bad_cells import try_read
from tabcollate.report.cells import cells_of, is_blank, is_missing
from tabcollate.sources.column import ARROW, Column, Series
from tabcollate.sources.kinds import scalars_in

_MOST_LABELS = 100  # they are printed as code
_MOST_CHARACTERS = 32
_MOST_WORDS = 3
# Underscores that don't group thousands.
_JOINED = re.compile(r"(?<![\w.])(?!\d{1,3}(?:_\d{3}){1,100}(?![\d_]))\d+_\d")
LIST_SPELLINGS = ("list", "tuple", "braces", "NumPy print", "NumPy repr")


def joined_digits(column: Series) -> str | None:
    """A cell such as 430548_1007, which Python reads as a number, though it is a label."""
    if isinstance(column, ARROW) and column.type in (pa.string(), pa.large_string()):
        column = column.filter(pyarrow.compute.match_substring(column, "_"))
    texts = (leaf for leaf in scalars_in(cells_of(column)) if isinstance(leaf, str))
    return next((text for text in texts if "_" in text and _JOINED.search(text)), None)


def read_as_labels(
    column: Column, cells: list[Any], spelling: str | None
) -> tuple[Ragged, dict[str, Any]] | None:
    """The codes and the options that give them. "NA" is a label, unless it stands for a list."""
    lists = spelling in LIST_SPELLINGS
    seen = _count_labels(list(filterfalse(is_missing, cells)) if lists else cells, lists)
    if seen is None or not 2 <= len(seen) <= seen.total() / 2:
        return None
    labels = sorted(seen)
    table = table_of(tuple(labels))
    ragged = try_read(column, LabelCodec(INT64, table=table, expects_lists=lists))
    if isinstance(ragged, Ragged) and ragged.rank and not lists:  # as Pad would read it
        ragged = try_read(column, LabelCodec(INT64, table=table, expects_lists=True))
    if not isinstance(ragged, Ragged) or (
        ragged.flags is not None and (ragged.flags & UNKNOWN).any()
    ):
        return None
    other = len(labels)
    # Other readers make missing values of labels such as "NA".
    fill = other if ragged.missing().any() or any(map(is_missing, labels)) else None
    return ragged, {"dtype": torch.int64, "vocabulary": labels, "unknown": other, "fill": fill}


def _count_labels(cells: list[Any], lists: bool) -> Counter[str] | None:
    seen: Counter[str] = Counter()
    texts = Counter(cell for cell in cells if isinstance(cell, str))
    others = ((cell, 1) for cell in cells if not isinstance(cell, str))
    for cell, count in chain(texts.items(), others):
        if isinstance(cell, str):
            try:
                split = split_labels(cell, lambda label: False, lists)
            except Refused:
                return None
            cell = cell if split is None else split
        for label in scalars_in([cell]):
            if isinstance(label, str) and label in seen:
                seen[label] += count
            elif not is_blank(label):
                if not _is_label(label) or len(seen) == _MOST_LABELS:
                    return None
                seen[str(label)] = count
    return seen


def _is_label(value: Any) -> bool:
    return (
        isinstance(value, str)
        and len(value) <= _MOST_CHARACTERS
        and len(value.split()) <= _MOST_WORDS
    )
