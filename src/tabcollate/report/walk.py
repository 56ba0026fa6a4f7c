"""Goes through a batch's columns, and their fields, under the names that the collator gives."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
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
from tabcollate.report.cells import cells_of, spread, take
from tabcollate.report.findings import ColumnReport
from tabcollate.report.kinds import type_name
from tabcollate.report.survey import survey
from tabcollate.sources.column import ARROW, TEXT, Column, Series, SingleValue, as_column
from tabcollate.sources.containers import as_batch
from tabcollate.sources.dict_text import is_dict_text
from tabcollate.sources.fields import holds_text, with_dicts_read
from tabcollate.sources.kinds import is_missing as is_null
from tabcollate.sources.kinds import scalars_in
from tabcollate.wrapped import unwrap

_SAMPLED = 10_000
_MOST_KEYS = 1000  # splitting dicts takes rows times keys


class _Leaf(NamedTuple):
    name: Any
    column: Column
    dropped: ColumnReport | None = None  # set if it has fields that can't be routed


class Described(NamedTuple):
    rows: int
    reports: tuple[ColumnReport, ...]  # one per column or field
    columns: dict[Any, Series]  # those that have rows, and that a routing decides on


def describe_columns(data: Any, opens_text: bool) -> Described:
    """`opens_text` says whether dicts that are written as text are split into fields."""
    batch = as_batch(data)
    plan = make_plan(batch.names, Routes({}, None), Options(), batch.stored_index)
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
        leaves = list(_leaves(step.name, column, opens_text))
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
    columns = {
        name: column
        for name, column, report in found
        if report is None and name not in wrappers and not isinstance(column, SingleValue | Mapping)
    }
    return Described(rows, tuple(reports), columns)


def _leaves(name: Any, column: Column, opens_text: bool) -> Iterator[_Leaf]:
    if _is_text(column):
        if opens_text and _spells_dicts(column):
            yield from _fields_in_text(name, column)
        else:
            yield _Leaf(name, column)
    elif _has_fields(column):
        yield from _fields(name, column, opens_text)
    else:
        yield _Leaf(name, column)


def _fields(name: Any, column: Column, opens_text: bool) -> Iterator[_Leaf]:
    if not isinstance(name, str):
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
            yield from _leaves(child, field, opens_text)


def _fields_in_text(name: Any, column: Column) -> Iterator[_Leaf]:
    try:
        dicts = with_dicts_read(column)
    except CollateError as error:
        yield _dropped(name, column, "It can't be split into fields.", error)
    else:
        yield from _fields(name, dicts, True)


def _spells_dicts(column: Any) -> bool:
    """Looks at a sample first, since other text is slow to refuse."""
    some = cells_of(take(column, spread(np.arange(len(column)), _SAMPLED)))
    firsts = (leaf for cell in some for leaf in islice(scalars_in([cell]), 2))
    return any(map(is_dict_text, firsts)) and isinstance(try_read(column), HasFields)


def _is_text(column: Column) -> bool:
    """Whether it has text, at any depth of lists, and no dicts but those that the text spells."""
    if isinstance(column, Mapping | SingleValue):
        return False
    if isinstance(column, ARROW) and "pickled" not in getattr(column.type, "extension_name", ""):
        return holds_text(column.type)
    if isinstance(column, np.ndarray) and column.dtype != object:
        return column.dtype.kind in "SUT"
    firsts = (leaf for cell in cells_of(column) for leaf in islice(scalars_in([cell]), 1))
    present = (leaf for leaf in firsts if not is_null(leaf))
    return isinstance(next(present, None), TEXT) and all(isinstance(leaf, TEXT) for leaf in present)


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
