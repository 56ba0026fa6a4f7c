"""Turns a column's kind into a recipe that keeps its values."""

from __future__ import annotations

from collections.abc import Container, Hashable
from dataclasses import replace

import numpy as np
import torch

from tabcollate.core.ragged import missing_rows
from tabcollate.errors import quote
from tabcollate.kernels.contract import AMBIGUOUS
from tabcollate.recipes import Drop
from tabcollate.report import kinds
from tabcollate.report.code import recipe_code
from tabcollate.report.dtypes import exact_options
from tabcollate.report.findings import ColumnReport
from tabcollate.report.kinds import Inferred, Kind
from tabcollate.report.layout import laid_out
from tabcollate.report.profile import is_blank

_MOST_LISTED = 100  # labels that are printed as code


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
        why = f"Dropped for {values.bad_cells_in_words}. Once it is fixed"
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
    labels = values.labels if are_few else []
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


def _notes_on_lists(column: Inferred) -> list[str]:
    rows, notes = column.values.rows, []
    if rows.rank and column.values.has_missing:
        notes.append(f"Values missing inside its lists: {rows.missing().sum():,}.")
    if rows.rank and column.profile.spelling in ("number", "separated"):
        longer = np.flatnonzero(rows.lengths() > 1)
        if 0 < len(longer) <= (~missing_rows(rows)).sum() / 10:
            notes.append(f"Most rows hold one number, but row {longer[0]} holds a list. Check it.")
    return notes
