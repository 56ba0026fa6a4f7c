"""Turns a column's kind into a recipe that keeps its values, and lays lists out."""

from __future__ import annotations

import math
from collections.abc import Container, Hashable
from dataclasses import replace
from typing import cast

import numpy as np
import torch

from tabcollate.codecs.vocabulary import Vocabulary
from tabcollate.core.policy import Options
from tabcollate.core.ragged import MAX_PADDING_BYTES, missing_rows
from tabcollate.engine.core import Engine
from tabcollate.engine.routes import Routes
from tabcollate.errors import quote
from tabcollate.fitting.passes import fit
from tabcollate.kernels.contract import AMBIGUOUS
from tabcollate.recipes import Chain, Drop, Pad, Recipe, Scalar
from tabcollate.report import kinds
from tabcollate.report.code import recipe_code
from tabcollate.report.dtypes import exact_options
from tabcollate.report.findings import ColumnReport
from tabcollate.report.kinds import Inferred, Kind
from tabcollate.report.measure import MOST_BAD_CELLS, RecipeOptions, Values
from tabcollate.report.profile import is_blank

_MOST_LISTED = 100  # labels that are printed as code
_WASTEFUL = 0.9


def as_it_is(column: Inferred, taken: Container[Hashable]) -> ColumnReport:
    """With a recipe that keeps its values. `taken` has the keys that extra outputs must avoid."""
    values = column.values
    if column.kind is Kind.SETTLED:
        return column.report
    if "frombuffer" in values.options:
        return column.dropped(kinds.NPY_NOTE).report
    if column.kind is Kind.LABELS:
        column = _with_listed_labels(column, taken)
    elif (options := exact_options(column.profile, values, bool(column.report.loss))) is None:
        column = column.dropped("No dtype holds these numbers exactly. It is dropped.")
    else:
        column = laid_out(column, options, taken).noting(*_notes_on_lists(column))
    if column.report.bad_cell is None or column.kind is Kind.SETTLED:
        return column.report
    if values.bad_rows:
        why = f"Dropped for {count_of_bad_cells(values)}. Once it is fixed"
    elif values.flags & AMBIGUOUS:
        why = "Dropped, as it is ambiguous. If these are lists"
    else:
        why = "Dropped, as it is ambiguous. Once it is fixed"
    note = f"{why}, use {recipe_code(column.report.recipe)}."
    return replace(column.report, recipe=Drop(), notes=(note,))


def _with_listed_labels(column: Inferred, taken: Container[Hashable]) -> Inferred:
    values = column.values
    if column.profile.spelling == "bytes":
        return column.dropped(kinds.BYTES_NOTE)
    are_few = 2 <= len(values.counts) <= min(_MOST_LISTED, values.present.size / 2)
    labels = sorted_labels(values) if are_few else []
    if not labels or any(len(label) > 32 or len(label.split()) > 3 for label in labels):
        joined = [text for text in column.profile.texts[:1] if text.replace("_", "").isdigit()]
        note = f"Cells such as {quote(joined[0])} hold labels. " if joined else ""
        return column.dropped(note + kinds.TEXT_NOTE)
    other, blanks = len(labels), list(filter(is_blank, labels))
    fill = other if values.has_missing or blanks else None  # other readers make "NA" missing
    options = {"dtype": torch.int64, "vocabulary": labels, "unknown": other, "fill": fill}
    column = laid_out(column, values.options | options, taken)
    note = f"{quote(blanks)} count as labels. pandas.read_csv needs keep_default_na=False for that."
    return column.noting(note) if blanks else column


def sorted_labels(values: Values) -> list[str]:
    """Sorted, as `fit` finds them."""
    recipe = (Pad if values.rows.rank else Scalar)(
        vocabulary=Vocabulary(), missing=[], **values.options
    )
    engine = Engine(Options(), Routes({"x": recipe}, None), None)  # a collator would import Ray
    return sorted(
        cast(Recipe, fit({"x": values.cells}, engine).recipes()["x"]).option("vocabulary").labels
    )


def _notes_on_lists(column: Inferred) -> list[str]:
    rows, notes = column.values.rows, []
    if rows.rank and column.values.has_missing:
        notes.append(f"Values missing inside its lists: {rows.missing().sum():,}.")
    if rows.rank and column.profile.spelling in ("number", "separated"):
        longer = np.flatnonzero(rows.lengths() > 1)
        if 0 < len(longer) <= (~missing_rows(rows)).sum() / 10:
            notes.append(f"Most rows hold one number, but row {longer[0]} holds a list. Check it.")
    return notes


def count_of_bad_cells(values: Values) -> str:
    if (count := len(values.bad_rows)) >= MOST_BAD_CELLS:
        return f"{count:,} or more bad cells"
    return "1 bad cell" if count == 1 else f"{count} bad cells"


def laid_out(column: Inferred, options: RecipeOptions, taken: Container[Hashable]) -> Inferred:
    """As a Scalar, or padded, or else in the way that stays within the limit on padding."""
    values = column.values
    if not values.rows.rank:
        return column.reporting(recipe=Scalar(**options))

    def first_free(*flags: str) -> RecipeOptions:
        return next(({flag: True} for flag in flags if f"{column.name}_{flag}" not in taken), {})

    options = {**options, "ndim": values.rows.rank}
    is_uneven = any(axis.min < axis.max for axis in values.lengths[1:])
    marks = first_free("valid", "mask") if is_uneven else first_free("mask", "lengths", "valid")
    most = MAX_PADDING_BYTES // (options.get("dtype") or torch.float32).itemsize
    if math.prod(values.padded_shape) - values.rows.values.size <= most:
        column = column.reporting(recipe=Pad(**options, **(marks if values.padding else {})))
        note = "Nearly all of the tensor is padding. Consider max_length= or Chain()."
        return column.noting(note) if values.padding > _WASTEFUL else column
    if not is_uneven:
        options.pop("value", None)
        recipe = Chain(**options, **first_free("offsets", "lengths", "batch_index"))
        note = "Padding these rows would pass max_padding_bytes, so they are chained."
        return column.reporting(recipe=recipe).noting(note)
    limits = [max(axis.p99, 1) for axis in values.lengths]
    while len(values.rows) * math.prod(limits) > most and max(limits) > 1:
        limits[limits.index(max(limits))] //= 2
    note = "Padding these rows would pass max_padding_bytes, so long lists are cut."
    return column.reporting(recipe=Pad(**options, **marks, max_length=tuple(limits))).noting(note)
