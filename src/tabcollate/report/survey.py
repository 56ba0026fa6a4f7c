"""Describes one column that has no fields."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace
from typing import Any

import numpy as np

from tabcollate.core.faults import HasFields
from tabcollate.core.ragged import Ragged, missing_rows
from tabcollate.errors import CollateError, quote
from tabcollate.recipes import Drop
from tabcollate.report import bad_cells, shape
from tabcollate.report.cells import cells_of, is_missing, is_npy, missing_among, spread, take
from tabcollate.report.code import recipe_code
from tabcollate.report.findings import BadCell, ColumnReport
from tabcollate.report.kinds import WORDS, sort_of, spelling_of, type_name
from tabcollate.report.labels import joined_digits, read_as_labels
from tabcollate.report.layouts import choose_layout
from tabcollate.report.numbers import choose_dtype, read_as_times
from tabcollate.sources.column import TEXT, Column, Series, SingleValue

# Spellings that are not a failed attempt at numbers.
_NOT_NUMBERS = {
    WORDS: "Text is dropped. Keep() passes it through, and vocabulary= codes labels.",
    "time": "Times not all in ISO 8601 are dropped. Have the file's reader parse them, then use "
    "Scalar(dtype=torch.int64).",
    "JSON object": "Dicts written as text are dropped. To read their fields, route each as "
    "'column.field'.",
    "bytes": "Bytes are dropped. If they are raw numbers, use Pad(frombuffer=...).",
}
_NPY = 'Cells written by np.save are dropped. If they hold numbers, use Pad(frombuffer="npy").'
_MOSTLY = 0.9


def survey(
    name: Any, column: Column, read: Ragged | CollateError, taken: Container[Any]
) -> ColumnReport:
    """`read` is the column as float64, or its refusal. `taken` has the keys of all outputs."""
    blank = ColumnReport(name=name, type=type_name(column))
    if isinstance(read, Ragged):
        report = _numbers(blank, column, read, taken)
        if (
            report.spelling
            and not isinstance(column, SingleValue)
            and (cell := joined_digits(column))
        ):
            return _digit_labels(blank, column, report, cell, taken)
        if ambiguous := bad_cells.ambiguous_cell(column, read):
            first, when = ambiguous
            return _held_back(report, first, f"Dropped, as it is ambiguous. {when}")
        return report
    if isinstance(column, SingleValue):
        return replace(blank, notes=("One value, not a column, is dropped.",))
    return _refused(blank, column, read, taken)


def _numbers(
    report: ColumnReport, column: Column, ragged: Ragged, taken: Container[Any]
) -> ColumnReport:
    report, present = shape.measured(report, ragged), np.flatnonzero(~missing_rows(ragged))
    probes = (
        [column.value]
        if isinstance(column, SingleValue)
        else cells_of(take(column, spread(present)))
    )
    sort = sort_of(column, probes)
    loss, options = choose_dtype(report.name, column, ragged, sort)
    report = replace(report, spelling=spelling_of(probes), loss=loss)
    if sort.name == "unknown" and not ragged.rank and not len(present):
        return replace(report, notes=("It has no values, and is dropped.",))
    if options is None:
        return replace(report, notes=("No dtype holds these numbers exactly. It is dropped.",))
    recipe, notes = choose_layout(report.name, ragged, report.lengths, options, taken)
    if ragged.rank and (holes := int(ragged.missing().sum())):
        notes.append(f"Values missing inside its lists: {holes:,}.")
    if ragged.rank and report.spelling in ("number", "separated"):
        longer = np.flatnonzero(ragged.lengths() > 1)
        if 0 < len(longer) <= (1 - _MOSTLY) * len(present):
            notes.append(f"Most rows hold one number, but row {longer[0]} holds a list. Check it.")
    return replace(report, recipe=recipe, notes=tuple(notes))


def _refused(
    report: ColumnReport, column: Series, refusal: CollateError, taken: Container[Any]
) -> ColumnReport:
    cells = cells_of(column)
    missing = missing_among(cells)
    present = np.flatnonzero(~missing)
    probed = spread(present).tolist()
    probes = [cells[row] for row in probed]
    spelling = spelling_of(probes)
    if spelling == WORDS and any(isinstance(p, TEXT) and not isinstance(p, str) for p in probes):
        spelling = "bytes"
    report = replace(report, spelling=spelling, missing=float(missing.mean()) if cells else 0.0)
    if isinstance(refusal, HasFields):  # any other fields have been split off
        return replace(report, spelling="JSON object", notes=(_NOT_NUMBERS["JSON object"],))
    if any(map(is_npy, probes)):
        return replace(report, notes=(_NPY,))
    # An empty list reads as numbers, and says nothing.
    reads = [bad_cells.try_read(column[row : row + 1]) for row in probed]
    votes = [isinstance(r, Ragged) for r in reads if not isinstance(r, Ragged) or r.values.size]
    readable = ([p] for p, r in zip(probes, reads, strict=True) if isinstance(r, Ragged))
    joined = sum(joined_digits(each) is not None for each in readable)
    mostly_numbers = 2 * (sum(votes) - joined) >= len(votes)

    decoded = None
    if not mostly_numbers and spelling == "time":
        decoded = read_as_times(column, probes)
    elif not mostly_numbers and spelling != "JSON object":
        decoded = read_as_labels(column, cells, spelling)
    if decoded:
        return _decoded(report, *decoded, taken)
    if not mostly_numbers and spelling in _NOT_NUMBERS:
        first = bad_cells.sift(column, refusal).first if any(votes) else None
        return replace(report, bad_cell=first, notes=(_NOT_NUMBERS[spelling],))

    first, count, good = bad_cells.sift(column, refusal)
    rest = take(column, good)
    if not missing[good].all() and isinstance(read := bad_cells.try_read(rest), Ragged):
        report = replace(_numbers(report, rest, read, taken), missing=report.missing)
    counted = f"{count:,}{' or more' * (count >= bad_cells.MOST_COUNTED)} bad cell"
    why = f"Dropped for {counted}{'s' * (count > 1)}" if count else "Dropped, as it can't be read"
    return _held_back(report, first, f"{why}. Once it is fixed")


def _decoded(
    report: ColumnReport, codes: Ragged, options: dict[str, Any], taken: Container[Any]
) -> ColumnReport:
    report = shape.measured(report, codes)
    recipe, notes = choose_layout(report.name, codes, report.lengths, options, taken)
    if words := list(filter(is_missing, options.get("vocabulary", ()))):
        notes.append(
            f"{quote(words)} count as labels. pandas.read_csv needs keep_default_na=False for that."
        )
    return replace(report, recipe=recipe, notes=tuple(notes))


def _digit_labels(
    blank: ColumnReport, column: Series, as_numbers: ColumnReport, cell: str, taken: Container[Any]
) -> ColumnReport:
    spelling = WORDS if as_numbers.spelling == "number" else as_numbers.spelling
    report = replace(blank, spelling=spelling, missing=as_numbers.missing)
    if decoded := read_as_labels(column, cells_of(column), spelling):
        return _decoded(report, *decoded, taken)
    note = f"Cells such as {quote(cell)} hold labels, and are dropped. vocabulary= codes them."
    return replace(report, notes=(note,))


def _held_back(report: ColumnReport, cell: BadCell, why: str) -> ColumnReport:
    """Drops the column, and tells the recipe that it would have had."""
    then = "describe it again" if report.recipe == Drop() else f"use {recipe_code(report.recipe)}"
    return replace(report, bad_cell=cell, recipe=Drop(), notes=(f"{why}, {then}.",))
