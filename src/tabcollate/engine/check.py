"""The bad cells of a batch as a table."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.engine.bad_rows import cells_at
from tabcollate.engine.core import Engine, collate_column
from tabcollate.engine.fields import Fields
from tabcollate.engine.run import Hook
from tabcollate.errors import CollateError
from tabcollate.sources.batch import Batch
from tabcollate.sources.column import as_column
from tabcollate.sources.fields import parents_of
from tabcollate.sources.to_arrow import as_text, to_arrow

_LONGEST_CELL = 1000  # characters


def check_batch(data: Any, engine: Engine, hook: Hook | None) -> pa.Table:
    batch = engine.batch_of(data, is_hooked := hook is not None)
    _, bad_cells = engine.checking.run(
        batch, lambda run: run.collate(hook, collate_column, None), is_hooked
    )
    errors = [] if bad_cells is None else bad_cells.errors()
    rows = np.array([error.row for error in errors], np.int64)
    table = {
        "row": rows,
        "column": pa.array(
            [None if e.column is None else str(e.column) for e in errors], pa.string()
        ),
        "problem": as_text([error.args[0] for error in errors]),
        "cell": as_text(_cells(batch, errors), _LONGEST_CELL),
    }
    for name in engine.bad_rows.identify:
        if str(name) in table:
            raise CollateError(
                "check() has a column of this name itself. Rename yours.", column=name
            )
        table[str(name)] = as_text([error.identity.get(name) for error in errors])
        with contextlib.suppress(CollateError, pa.ArrowException):  # text is the last resort
            if (whole := to_arrow(as_column(Fields().find(name, batch)))) is not None:
                table[str(name)] = whole.take(rows)
    return pa.table(table)


def _cells(batch: Batch, errors: list[CollateError]) -> list[Any]:
    places: dict[Hashable, list[int]] = {}
    for place, error in enumerate(errors):
        places.setdefault(error.column, []).append(place)
    cells: list[Any] = [None] * len(errors)
    for column, own in places.items():
        rows = [errors[place].row or 0 for place in own]
        # A field can't be had if some other row's dict is broken, but what holds it can.
        found = (cells_at(batch, name, rows) for name in (column, *reversed(parents_of(column))))
        for place, cell in zip(own, next(filter(None, found), ()), strict=False):
            cells[place] = cell
    return cells
