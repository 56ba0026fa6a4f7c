"""Where `collate` follows torch_brain: its wrappers leave scalars and text as they are."""

from __future__ import annotations

from typing import Any

import numpy as np

from tabcollate.errors import CollateError, CollateTypeError, quote
from tabcollate.recipes import Recipe, ready
from tabcollate.sources.column import TEXT
from tabcollate.sources.kinds import Kind, kind_of

NUMBER_KINDS = (Kind.FLOAT, Kind.INTEGER, Kind.EXACT)
_WRAPPERS = (ready.pad, ready.pad8, ready.pad2d, ready.pad2d8, ready.chain)
_READING_OPTIONS = (
    "dtype",
    "fill",
    "vocabulary",
    "time_unit",
    "time_format",
    "decimal",
    "thousands",
    "frombuffer",
    "separator",
    "transform",
    "take",
)


def passes_scalars_and_text(recipe: Recipe, inherited: bool) -> bool:
    """Its own wrappers do, and so does a container's recipe that only lays values out."""
    only_lays_out = inherited and recipe.moves in ("padded", "chained")
    return recipe in _WRAPPERS or (
        only_lays_out and all(getattr(recipe, name) is None for name in _READING_OPTIONS)
    )


def is_empty(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and not len(value)
    return isinstance(value, list | tuple) and not value


def is_scalar(value: Any) -> bool:
    return (
        kind_of(type(value)) in (*NUMBER_KINDS, Kind.NONE, Kind.ABSENT)
        or getattr(value, "ndim", None) == 0
    )


def is_text(value: Any) -> bool:
    """Text, or a flat list of it."""
    if isinstance(value, np.ndarray):
        kind = value.dtype.kind
        return kind in "UST" or (kind == "O" and is_text(value.tolist()))
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return bool(value) and all(isinstance(each, TEXT) for each in value)
    return isinstance(value, TEXT)


def chained_texts(objects: list[Any]) -> list[Any]:
    texts = []
    for row, each in enumerate(objects):
        if each is None or isinstance(each, TEXT):
            texts.append(each)
        elif is_text(each) or is_empty(each):
            texts += each.tolist() if isinstance(each, np.ndarray) else each
        else:
            raise unlike(each, "text", row)
    return texts


def unlike(item: Any, expected: str, row: int) -> CollateError:
    return CollateTypeError(
        f"expected {expected}, as in other samples, but found {quote(item)}. "
        "Make the samples alike.",
        row=row,
    )
