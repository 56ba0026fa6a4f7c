"""Goes through a batch's columns, and their fields, under the names that the collator gives."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from tabcollate.codecs.numbers import Codec
from tabcollate.core.dtypes import FLOAT32, FLOAT64
from tabcollate.core.faults import HasFields
from tabcollate.engine.fields import Fields
from tabcollate.engine.names import check_lengths
from tabcollate.engine.read import read_column
from tabcollate.errors import CollateError
from tabcollate.loading.joining import cells_of
from tabcollate.report.findings import ColumnReport
from tabcollate.report.kinds import Inferred, infer
from tabcollate.report.measure import bad_cell
from tabcollate.report.profile import MOST_SAMPLED, profile_of, sample, type_name
from tabcollate.sources.batch import Batch
from tabcollate.sources.column import ARROW, TEXT, Column, SingleValue, as_column
from tabcollate.sources.fields import holds_text
from tabcollate.sources.kinds import is_missing, scalars_in
from tabcollate.sources.metadata import is_index
from tabcollate.wrapped import unwrap

_MOST_KEYS = 1000  # splitting dicts takes rows times keys


def infer_columns(batch: Batch, opens_text: bool, has_decimal_commas: bool) -> list[Inferred]:
    """`opens_text` says whether dicts that are written as text are split into fields."""
    indices = {n: i for n, i in batch.indices.items() if not is_index(n, batch.stored_index)}
    check_lengths(batch, list(indices.values()))
    found: list[Inferred] = []
    for name, index in indices.items():
        try:
            value, wrapper = unwrap(batch.value(index), None)
            cells = as_column(value)
        except CollateError as error:
            found.append(_dropped(name, SingleValue(None), "It can't be read.", error))
            continue
        leaves = list(_leaves(name, cells, opens_text, has_decimal_commas))
        if fields := [leaf.name for leaf in leaves if leaf.name != name]:
            uses = Counter([*batch.names, *(each.name for each in found), *fields])
            if any(uses[field] > 1 for field in fields):
                leaves = [_dropped(name, cells, "Its fields' names clash with other keys.")]
        for leaf in leaves:
            if leaf.name != name:  # splitting has made every list a large one
                leaf = leaf.reporting(type=leaf.report.type.replace("large_list<", "list<"))
            if wrapper is not None:  # which decides over any routing
                leaf = Inferred(replace(leaf.report, recipe=wrapper, notes=()))
            found.append(leaf)
    return found


def _leaves(
    name: Hashable, cells: Column, opens_text: bool, has_decimal_commas: bool = False
) -> Iterator[Inferred]:
    if not _has_fields(cells) or (not opens_text and _is_text(cells)):
        yield infer(profile_of(name, cells, has_decimal_commas))
        return
    if not isinstance(name, str):
        yield _dropped(name, cells, "Only a column named by a string can have its fields routed.")
        return
    try:
        fields = Fields(precision=FLOAT32.precision).of(name, cells)
        is_struct = isinstance(cells, Mapping) or (isinstance(cells, ARROW) and not _is_text(cells))
        if len(fields.names) > _MOST_KEYS and not is_struct:
            yield _dropped(name, cells, f"Its dicts have over {_MOST_KEYS:,} different keys.")
            return
        children = [as_column(fields.value(index)) for index in range(len(fields.names))]
    except CollateError as error:
        yield _dropped(name, cells, "It can't be split into fields.", error)
        return
    if not children:
        yield _dropped(name, cells, "It has no fields.")
    for child, field in zip(fields.names, children, strict=True):
        yield from _leaves(child, field, opens_text)


def _has_fields(cells: Column) -> bool:
    if isinstance(cells, Mapping | SingleValue):
        return isinstance(cells, Mapping)
    # Among Python's objects a dict may hide anywhere.
    is_typed = not isinstance(cells, list) and getattr(cells, "dtype", None) != np.dtype(object)
    try:
        rows = read_column(sample(cells, MOST_SAMPLED) if is_typed else cells, Codec(FLOAT64))
    except CollateError as error:
        return isinstance(error, HasFields)
    return rows is None or any(isinstance(fault, HasFields) for fault in rows.faults[:1])


def _is_text(cells: Column) -> bool:
    """At any depth of lists."""
    if isinstance(cells, Mapping):
        return False
    if isinstance(cells, ARROW) and "pickled" not in getattr(cells.type, "extension_name", ""):
        return holds_text(cells.type)
    firsts = (leaf for cell in cells_of(cells) for leaf in islice(scalars_in([cell]), 1))
    return all(isinstance(leaf, TEXT) or is_missing(leaf) for leaf in firsts)


def _dropped(
    name: Hashable, cells: Column, why: str, error: CollateError | None = None
) -> Inferred:
    cell = None if error is None else bad_cell(cells, error)
    notes = (f"{why} It is dropped.",)
    return Inferred(ColumnReport(name=name, type=type_name(cells), bad_cell=cell, notes=notes))
