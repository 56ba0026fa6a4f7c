"""Drops the columns that a model can't use, and notes what to know about the others."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tabcollate.errors import quote
from tabcollate.report import kinds, names
from tabcollate.report.code import builtin_name
from tabcollate.report.kinds import FEW_ROWS, Inferred, Kind
from tabcollate.report.labels import input_label_options
from tabcollate.report.measure import read
from tabcollate.report.scaling import LEAST_DISTINCT

_GREATEST = 1e150  # whose square still fits float64
_PLACEHOLDERS = frozenset(["?", "-", ".", "n.a.", "unknown", "missing"])
_SENTINELS = (-99, -200, -999, -9999, -99999)
UNIQUE_NOTE = "It differs in every row, so it predicts nothing. It is dropped."


def screened(column: Inferred, is_target: bool, is_categorical: bool, is_sample: bool) -> Inferred:
    """With codes read as labels, and dropped if a model can't use it."""
    if (name := builtin_name(column.name)) is None:
        return column.dropped("Code can't spell its name, so it is dropped. Rename it.")
    if column.kind is Kind.CODES or (is_categorical and column.profile is not kinds.NO_PROFILE):
        column = kinds.relabelled(column)
    column = _with_missing(column) if column.kind is Kind.NUMBERS else column
    column, values = column.reporting(name=name), column.values
    if column.kind is Kind.SETTLED:
        return column
    if not values.present.size:
        return column.dropped("It has no values, and is dropped.")
    if values.ambiguous_cell is not None:
        return column.dropped("Dropped, as it is ambiguous.")
    if not is_target and not is_categorical and (why := _why_useless(column, is_sample)):
        return column.dropped(why)
    if values.bad_rows:
        note = f'errors="missing" reads its {values.bad_cells_in_words} as missing.'
        column = column.noting(note)
    return column.noting(*_cautions(column, is_target, is_sample))


def _with_missing(column: Inferred) -> Inferred:
    """A word such as "?" among numbers, or a recurring -999 far below all others, means missing."""
    values = column.values
    texts = column.profile.texts if values.bad_rows else []
    listed: list[object] = [*sorted({text for text in texts if text.lower() in _PLACEHOLDERS})]
    if (least := values.present.min(initial=0)) in _SENTINELS:
        others = values.present[values.present != least]
        recurs = values.present.size - others.size > 1
        if recurs and others.size >= FEW_ROWS and others.min() > least / 4:
            listed.append(int(least))
    if not listed or values.rows.rank:
        return column
    values = read(column.profile.cells, {**values.options, "missing": listed})
    column = replace(column, values=values).noting(f"{quote(listed)} is taken to mean missing.")
    return column.reporting(
        missing=values.missing, bad_cell=values.bad_cell or values.ambiguous_cell
    )


def _why_useless(column: Inferred, is_sample: bool) -> str | None:
    values, name = column.values, column.name
    count, distinct = values.present.size, len(values.counts)
    if names.is_row_number(name) and not values.rows.rank:
        return "The table's index is dropped."
    if column.kind is Kind.LABELS and kinds.are_amounts(column.profile.texts):
        return "Numbers with units or signs such as $ are dropped. Strip those."
    if column.is_quantity and np.abs(values.finite).max(initial=0) > _GREATEST:
        return "Numbers too large to standardize are dropped."
    if values.rows.rank:
        return None
    # A time that never changed in training is far off in every later request.
    is_time = column.kind is Kind.TIMES or (names.is_time(name) and values.is_large)
    is_certain = count >= FEW_ROWS and not is_sample and not values.has_missing
    is_constant = distinct == 1 and not values.bad_rows and column.kind is not Kind.MASK
    if is_constant and (is_certain or (is_time and count > 1)):
        return "It is the same in every row, so it predicts nothing. It is dropped."
    # Hashes may collide, so a few repeats prove nothing.
    is_unique = column.kind is Kind.LABELS and distinct >= max(FEW_ROWS, 0.999 * count)
    if is_unique and (not is_sample or str(name).lower() in ("id", "row_id", "uuid")):
        return UNIQUE_NOTE
    return None


def _cautions(column: Inferred, is_target: bool, is_sample: bool) -> Iterator[str]:
    values, texts = column.values, column.profile.texts
    are_digits = 2 * sum(map(str.isdigit, texts)) > len(texts)
    if column.kind is Kind.LABELS and are_digits and kinds.has_leading_zeros(texts):
        yield "Leading zeros are part of a label. Have your reader keep it text."
    is_coded = column.kind is Kind.LABELS and not is_target
    if is_coded and (words := input_label_options(column, is_sample).get("missing")):
        yield f"{quote(words)} is taken to mean missing. For a label, write missing=[]."
    is_clipped = not is_target and len(values.counts) >= LEAST_DISTINCT
    if np.isinf(values.present).any() and not is_clipped:
        yield "It has infinities, which stay. Replace them before training."
    if column.kind is Kind.NUMBERS and column.profile.leaf_type == "integer" and not is_target:
        do_recur = 2 < len(values.counts) <= values.present.size / 2
        if do_recur and values.present.min() >= 0:
            yield "Integers are taken for quantities. Name codes in categorical= (--categorical)."
