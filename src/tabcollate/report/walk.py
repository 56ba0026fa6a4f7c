"""Goes through a batch's columns, and their fields, under the names that the collator gives."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tabcollate.core.faults import HasFields
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.engine.fields import Fields
from tabcollate.engine.names import check_lengths
from tabcollate.engine.plan import make_plan
from tabcollate.engine.routes import Routes
from tabcollate.errors import CollateError
from tabcollate.report.bad_cells import bad_cell, try_read
from tabcollate.report.findings import ColumnReport
from tabcollate.report.kinds import type_name
from tabcollate.report.survey import survey
from tabcollate.sources.batch import as_batch
from tabcollate.sources.column import Column, SingleValue, as_column
from tabcollate.wrapped import unwrap

_MOST_KEYS = 1000  # splitting dicts takes rows times keys


class _Leaf(NamedTuple):
    name: Any
    column: Column
    dropped: ColumnReport | None = None  # set if it has fields that can't be routed


def describe_columns(data: Any) -> tuple[int, tuple[ColumnReport, ...]]:
    """The number of rows, and a report per column or field."""
    batch = as_batch(data)
    plan = make_plan(batch.names, Routes({}, None), Options())
    check_lengths(batch, plan.used)
    found: list[_Leaf] = []
    wrappers = {}
    for step in plan.steps:
        try:
            value, wrapper = unwrap(batch.value(step.column), None)
            column = as_column(value)
        except CollateError as error:
            error.column = None
            found.append(_dropped(step.name, SingleValue(None), "It can't be read.", error))
            continue
        leaves = list(_leaves(step.name, column))
        names = Counter(leaf.name for leaf in leaves if leaf.name != step.name)
        others = {*batch.names, *(leaf.name for leaf in found)} if names else set()
        if any(count > 1 or name in others for name, count in names.items()):
            leaves = [_dropped(step.name, column, "Its fields' names clash with other keys.")]
        found += leaves
        wrappers.update({leaf.name: wrapper for leaf in leaves if wrapper is not None})

    taken = {leaf.name for leaf in found}
    reports, rows = [], len(data) if isinstance(data, list | tuple) else 0
    for name, column, report in found:
        read = None if report else try_read(column)
        if isinstance(read, Ragged):
            rows = len(read)
        elif not isinstance(column, SingleValue | Mapping):
            rows = len(column)
        if read is not None:
            report = survey(name, column, read, taken)
        assert report is not None
        if name not in batch.indices:  # splitting has made every list a large one
            report = replace(report, type=report.type.replace("large_list<", "list<"))
        if name in wrappers:  # a wrapper decides over any routing
            report = replace(report, recipe=wrappers[name], notes=())
        reports.append(report)
    return rows, tuple(reports)


def _leaves(name: Any, column: Column) -> Iterator[_Leaf]:
    if not _has_fields(column):
        yield _Leaf(name, column)
    elif not isinstance(name, str):
        yield _dropped(name, column, "Only a column named by a string can have its fields routed.")
    elif _count_keys(column) > _MOST_KEYS:
        yield _dropped(name, column, f"Its dicts have over {_MOST_KEYS:,} different keys.")
    else:
        try:
            fields = Fields().of(name, column)
            children = [(child, as_column(fields.value(i))) for i, child in enumerate(fields.names)]
        except CollateError as error:
            yield _dropped(name, column, "It can't be split into fields.", error)
            return
        if not children:
            yield _dropped(name, column, "It has no fields.")
        for child, field in children:
            yield from _leaves(child, field)


def _has_fields(column: Column) -> bool:
    if isinstance(column, Mapping):
        return True
    if isinstance(column, SingleValue):
        return False
    # A type shows in one row. Python objects must all be seen.
    typed = not isinstance(column, list) and getattr(column, "dtype", None) != np.dtype(object)
    pickled = "pickled" in getattr(getattr(column, "type", None), "extension_name", "")
    return isinstance(try_read(column[:1] if typed and not pickled else column), HasFields)


def _count_keys(column: Column) -> int:
    cells = column if isinstance(column, list | np.ndarray) else ()
    return len({key for cell in cells if isinstance(cell, Mapping) for key in cell})


def _dropped(name: Any, column: Column, why: str, error: CollateError | None = None) -> _Leaf:
    cell = None if error is None else bad_cell(column, error.row, error)
    notes = (f"{why} It is dropped.",)
    return _Leaf(
        name, column, ColumnReport(name=name, type=type_name(column), bad_cell=cell, notes=notes)
    )
