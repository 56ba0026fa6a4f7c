"""Recognises what a model is to predict, and gives it a recipe."""

from __future__ import annotations

from collections.abc import Container, Hashable, Sequence

import torch

from tabcollate.codecs.vocabulary import Vocabulary
from tabcollate.errors import CollateError, quote
from tabcollate.models import MultiHot
from tabcollate.report import kinds, names
from tabcollate.report.kinds import FEW_ROWS, Inferred, Kind
from tabcollate.report.labels import is_set, label_options
from tabcollate.report.layout import laid_out

_MOST_CLASSES = 1000
IGNORED = -100  # the label that cross-entropy leaves out


def recognised_targets(columns: Sequence[Inferred], needs_one: bool) -> list[Hashable]:
    """Those that are named like one. With `needs_one`, it asks unless one is sure."""
    given = [column.name for column in columns]
    coordinates = ("x", "y") if "x" in given else ()
    targets = [name for name in given if names.is_target(name) and name not in coordinates]
    if not needs_one:
        return targets
    if len(targets) == 1 and _is_sure_target(given.index(targets[0]), columns):
        return targets
    problem = "no column is named like a target"
    if targets:
        problem = f"{quote(targets)} may be the target, or only be named like one"
    raise CollateError(
        f"{problem}, and a target among the features would leak into the model. Name it with "
        "target= (--target NAME), or say that there is none with target=[] (--target ''). "
        f"The columns: {quote(given)}"
    )


def _is_sure_target(place: int, columns: Sequence[Inferred]) -> bool:
    """Ratings, classes and sales targets are often features, and so is a record's label."""
    named = columns[place]
    name = str(named.name).lower()
    if name in ("label", "labels", "target") and len(named.values.counts) <= 2:
        return True
    others = [column for column in columns if column is not named]
    if any(_may_be_outcome(column) for column in others):
        return False
    if name == "rating":  # of an item by a user
        return sum(names.is_id(column.name) for column in others) >= 2
    if name == "class":
        return all(column.kind is Kind.SETTLED for column in columns[place + 1 :])
    return names.is_outcome(name)


def _may_be_outcome(column: Inferred) -> bool:
    """A column of 0 and 1, or of yes and no."""
    values = column.values
    if values.rows.rank or len(values.counts) != 2:
        return False
    return values.is_binary or {text.lower() for text in column.profile.texts} == {"yes", "no"}


def as_target(column: Inferred, taken: Container[Hashable]) -> Inferred:
    """Not scaled. Cross-entropy takes int64 codes from 0, and the other losses take floats."""
    if _has_numbered_classes(column):
        column = kinds.relabelled(column)
    values = column.values
    options = {**values.options, "absent": "skip"}
    if column.kind is Kind.LABELS:
        vocabulary = Vocabulary(closed=len(values.counts) <= _MOST_CLASSES)
        options |= label_options(column, vocabulary, is_target=True)
        if is_set(column) and not values.has_missing:
            return column.reporting(recipe=MultiHot(**options))
    if column.kind in (Kind.LABELS, Kind.TOKENS):
        has_missing = values.has_missing or options.get("missing")
        options |= {"dtype": torch.int64, "fill": IGNORED if has_missing else None}
        if values.rows.rank:
            options["value"] = IGNORED
    elif values.is_large:
        options["dtype"] = torch.float64
    if values.has_missing:
        column = column.noting(f"Missing targets are {options.get('fill', 'NaN')}.")
    return laid_out(column, options, taken)


def _has_numbered_classes(column: Inferred) -> bool:
    """Zeros and ones stay floats, as binary cross-entropy takes them."""
    values = column.values
    if column.kind is not Kind.NUMBERS or values.rows.rank or not values.is_whole:
        return False
    has_two = len(values.counts) == 2 and values.present.size >= FEW_ROWS
    is_named = names.is_class(column.name) and len(values.counts) <= _MOST_CLASSES
    return (has_two or is_named) and not values.is_binary
