"""Decides whether a column holds numbers or labels, and reads it as its recipe will."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from tabcollate.codecs.binary import NPY, BinaryCodec
from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.times import TimeCodec
from tabcollate.codecs.vocabulary import Hash, Vocabulary
from tabcollate.codecs.vocabulary_codec import code_codec
from tabcollate.core.dtypes import FLOAT64, INT64
from tabcollate.core.ragged import Ragged, flagged_rows, missing_rows
from tabcollate.engine.read import read_column
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import MISSING, UNDERSCORE, Array
from tabcollate.recipes import Drop
from tabcollate.report.bad_cells import bad_cell, try_read
from tabcollate.report.cells import as_text, cells_of, is_missing, is_npy, spread, take
from tabcollate.report.features import names, text
from tabcollate.report.features.feature import Feature, dropped, noted
from tabcollate.report.findings import ColumnReport
from tabcollate.report.labels import LIST_SPELLINGS, joined_digits
from tabcollate.report.shape import measured
from tabcollate.sources.column import Series
from tabcollate.sources.select import without_cells

_SAMPLED = 10_000
_TRIED = 1000
_MOST_LABELS = 100_000  # of a Vocabulary
_LEAST_BUCKETS = 2**18
_GREATEST = 1e150  # whose square still fits float64
_FINGERPRINT = Hash(2**32)


def feature_of(report: ColumnReport, column: Series, is_sample: bool) -> Feature:
    """`report` is what the plain description found, and `is_sample` says that rows are unseen."""
    if names.names_row_numbers(report.name) and report.rank == 0:
        return dropped(report, "The table's index is dropped.")
    texts = _texts(column)
    # Reading all of a column in the wrong way is slow, since each bad cell makes an error.
    trial = take(column, spread(np.arange(len(column)), _TRIED))
    if any(map(is_npy, cells_of(trial))):
        codec = BinaryCodec(FLOAT64, stored_as=NPY, is_base64=False)
        unread = dropped(report, "Arrays of np.save that hold no numbers are dropped.")
        return _if_mostly_good(report, column, trial, codec, {"frombuffer": NPY}) or unread
    if report.spelling == "bytes" and not all(
        each.isprintable() and "\ufffd" not in each for each in texts.values()
    ):
        return dropped(report)
    unit = report.recipe.option("time_unit")
    if unit is not None or report.spelling == "time":
        unit = unit or "us"
        times = TimeCodec(FLOAT64, unit=unit)
        return _if_mostly_good(report, column, trial, times, {"time_unit": unit}) or dropped(report)
    if names.names_a_tokenizers_output(report.name) and _are_integer_lists(report):
        return Feature("settled", noted(report, "A tokenizer's output is left as it is."))

    numbers = _numbers(report, trial, Codec(FLOAT64), {})
    if numbers and not (numbers.has_bad_cells and _are_codes(numbers, trial, _texts(trial))):
        numbers = _numbers(report, column, Codec(FLOAT64), {})
        if numbers and not _are_codes(numbers, column, texts):
            is_ambiguous = report.bad_cell is not None and not numbers.has_bad_cells  # as is 1,5
            is_joined = numbers.rows is not None and flagged_rows(numbers.rows, UNDERSCORE)
            return dropped(report) if is_ambiguous or is_joined else numbers
    if text.are_amounts(list(texts.values())):
        return dropped(report, "Numbers with units or signs such as $ are dropped. Strip those.")
    return _labels(report, column, list(texts.values()), numbers is not None, is_sample)


def _texts(column: Series) -> dict[int, str]:
    """A sample of the cells that hold text, by row."""
    rows = spread(np.arange(len(column)), _SAMPLED)
    cells = zip(rows.tolist(), map(as_text, cells_of(take(column, rows))), strict=True)
    return {row: cell.strip() for row, cell in cells if cell and not is_missing(cell)}


def _are_integer_lists(report: ColumnReport) -> bool:
    is_plain = report.recipe.option("vocabulary") is None
    return bool(report.rank) and is_plain and report.recipe.option("dtype") is torch.int64


def _read(column: Series, codec: Codec) -> tuple[Ragged, list[CollateError]] | None:
    """With the bad cells as missing."""
    try:
        rows = read_column(column, replace(codec, most_faults=sys.maxsize))
    except CollateError:
        return None
    if rows is None or not rows.faults:
        return rows if rows is None else (rows, [])
    if len(rows.faults) == len(column):
        return None
    rest = try_read(without_cells(column, {fault.row or 0 for fault in rows.faults}), codec)
    return (rest, list(rows.faults)) if isinstance(rest, Ragged) else None


def _with_bad_cells(feature: Feature, column: Series, faults: list[CollateError]) -> Feature:
    if not faults:
        return feature
    first = bad_cell(column, faults[0].row, faults[0])
    note = f'Bad cells: {len(faults):,}. errors="missing" reads them as missing.'
    report = noted(replace(feature.report, bad_cell=first), note)
    return replace(feature, report=report, has_bad_cells=True)


def _present(rows: Ragged) -> Array:
    return np.asarray(rows.values[~rows.missing()])


def _if_mostly_good(
    report: ColumnReport, column: Series, trial: Series, codec: Codec, options: dict[str, Any]
) -> Feature | None:
    read = _read(trial, codec)
    if read is None or len(read[1]) > (~missing_rows(read[0])).sum():
        return None
    return _numbers(report, column, codec, options)


def _numbers(
    report: ColumnReport, column: Series, codec: Codec, options: dict[str, Any]
) -> Feature | None:
    if (read := _read(column, codec)) is None:
        return None
    rows, faults = read
    values = _present(rows)
    if not values.size:
        return None if faults else dropped(report, "It has no values, and is dropped.")
    finite = np.isfinite(values)
    if np.abs(values[finite]).max(initial=0) > _GREATEST and not faults:
        return dropped(report, "Numbers too large to standardize are dropped.")
    found = replace(measured(report, rows), bad_cell=None, notes=())
    if not finite.all():
        found = noted(found, "It has infinities, which stay. Replace them before training.")
    return _with_bad_cells(Feature("numbers", found, rows, options), column, faults)


def _are_codes(numbers: Feature, column: Series, texts: dict[int, str]) -> bool:
    """Whether what can be read as numbers is meant as labels."""
    if (rows := numbers.rows) is None:
        return False
    values = _present(rows)
    is_whole = bool((values == np.trunc(values)).all())
    is_named = names.names_labels(numbers.report.name, rows.rank > 0)
    if numbers.has_bad_cells:
        blank = missing_rows(rows)
        good = [each for row, each in texts.items() if not blank[row]]
        bad = [each for row, each in texts.items() if blank[row]]
        if rows.rank or not texts:  # an empty list reads as numbers, and says nothing
            filled = rows.lengths() > 0 if rows.rank else ~blank
            if len(bad) > sum(filled[row] for row in texts) or not texts:
                return True
        elif not text.are_numbers_with_typos(good, bad):
            return True
    is_categorical = isinstance(getattr(column, "type", None), pa.DictionaryType)
    return is_whole and (
        is_named
        or (is_categorical and not texts)
        or text.has_leading_zeros(list(texts.values()))
        or (bool(texts) and joined_digits(list(texts.values())) is not None)
    )


def _labels(
    report: ColumnReport, column: Series, texts: list[str], has_numbers: bool, is_sample: bool
) -> Feature:
    is_bracketed = report.spelling in LIST_SPELLINGS
    separator = None if is_bracketed else text.separator_of(texts)
    if report.spelling == "separated" and has_numbers:
        separator = next((m for m in "|;, " if any(m in each for each in texts)), None)
    has_lists = is_bracketed or separator is not None
    is_named = names.names_labels(report.name, False)
    if texts and not has_lists and not is_named and not text.are_labels(texts):
        return dropped(report, "Free text is dropped. Tokenize it, or pass it through with Keep().")

    def read(has_lists: bool) -> tuple[Ragged, list[CollateError]] | None:
        numbers = Codec(INT64, expects_lists=has_lists, separator=separator)
        return _read(column, code_codec(numbers, _FINGERPRINT))

    found = read(has_lists)
    if found is not None and found[0].rank and not has_lists:  # as Pad would read it
        found = read(True)
    if found is None or 2 * len(found[1]) >= len(column) or not _present(found[0]).size:
        unread = None if report.recipe == Drop() else "It can't be read as labels, and is dropped."
        return dropped(report, unread)
    rows, faults = found
    if rows.flags is not None and (rows.flags > MISSING).any():
        return dropped(report, "These labels can't be told apart for sure, and are dropped.")
    report = replace(measured(report, rows), bad_cell=None, notes=())
    counts = np.unique(_present(rows), return_counts=True)[1]
    # Hashes may collide, so a few repeats prove nothing.
    is_unique = not rows.rank and len(counts) >= max(text.FEW_ROWS, 0.999 * counts.sum())
    if is_unique and (not is_sample or str(report.name).lower() in ("id", "row_id", "uuid")):
        feature = dropped(report, "It differs in every row, so it predicts nothing. It is dropped.")
        return replace(feature, is_row_id=names.names_ids(report.name))
    if text.has_leading_zeros(texts) and 2 * sum(map(str.isdigit, texts)) > len(texts):
        report = noted(report, "Leading zeros are part of a label. Have your reader keep it text.")
    options = {"vocabulary": _coding(counts, is_sample), "separator": separator}
    return _with_bad_cells(Feature("labels", report, rows, options), column, faults)


def _coding(counts: Array, is_sample: bool) -> Vocabulary | Hash:
    """Where most rows of a sample bring a new label, there is no telling how many there are."""
    is_open = is_sample and len(counts) >= text.FEW_ROWS and 2 * (counts == 1).sum() > counts.sum()
    if is_open or len(counts) > _MOST_LABELS:
        return Hash(max(_LEAST_BUCKETS, 1 << (2 * len(counts)).bit_length()))
    return Vocabulary()
