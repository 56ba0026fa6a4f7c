"""Counts new data in the bins that `fit` kept, and says how far each source has moved."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.engine.core import Engine
from tabcollate.engine.routes import Routes
from tabcollate.engine.run import Run
from tabcollate.errors import CollateError
from tabcollate.files.options import TextOptions
from tabcollate.files.request import Request
from tabcollate.fitting.distributions import Bins, Counted, count_column, distance
from tabcollate.fitting.findings import Facts, Findings
from tabcollate.fitting.observe import Observer
from tabcollate.fitting.passes import one_pass
from tabcollate.recipes.base import DROP
from tabcollate.recipes.fitted import Distribution

_SCHEMA = pa.schema(
    dict.fromkeys(["key", "column"], pa.string())
    | dict.fromkeys(["missing_at_fit", "missing_now", "unknown", "distance"], pa.float64())
)


class _Counter(Observer):
    def findings(self, run: Run, is_delimited: bool) -> Findings:
        assert self.routes.fit is not None
        found = Findings(run.columns.batch.row_count(run.program.used))
        for key in run.program.keys:
            kept = self.routes.fit.distributions.get(key.name, {})
            for source in key.sources:
                name = source.field.name
                if name not in kept or (column := run.column(source.field)) is None:
                    continue
                count = partial(count_column, name, source.reading, run.options, kept[name].edges)
                if (counted := run.issues.attempt(name, count, column)) is not None:
                    found.facts[key.name, name] = Facts(values=counted)
                elif not run.issues:
                    run.nested.append(source.field)
        return found


def compare(
    data: Any,
    engine: Engine,
    progress: bool,
    file_options: TextOptions,
    prepare: Callable[[Any], Any] | None,
) -> pa.Table:
    """`prepare` is as for `Observer`."""
    shown = engine.routes
    fit = shown.fit and shown.fit.edited(shown.columns, shown.rest)
    if fit is None or not fit.distributions:
        raise CollateError(
            "this collator has no counts to compare with. Call fit() on the training data, also "
            "if it was fitted and saved without them."
        )
    columns = {key: shown.default(key) for key in shown.unrouted or ()}
    columns |= {key: recipe or shown.default(key) for key, recipe in shown.columns.items()}
    routes = Routes(columns, DROP, None, replace(fit, unrouted=None), True)
    options = replace(engine.options, warned=None, first_seen=None, quiet=True, lossy="allow")
    counter = _Counter(options, routes, replace(engine.bad_rows, on_error=None), [], False, prepare)
    file_options.check(isinstance(data, str | os.PathLike))
    request = Request(options=file_options, progress=progress)
    if not (found := one_pass(data, counter, engine, request)).rows:
        raise CollateError("there are no rows to compare. Pass some.")
    absent = Counted(found.rows, 0, Bins.of(np.empty(0), None, None))
    rows = [
        _row(str(key), str(name), kept, found.facts.get((key, name), Facts()).values or absent)
        for key, by_source in fit.distributions.items()
        for name, kept in by_source.items()
    ]
    return pa.Table.from_pylist(sorted(rows, key=itemgetter("distance"), reverse=True), _SCHEMA)


def _row(key: str, name: str, kept: Distribution, now: Counted) -> dict[str, object]:
    total_at_fit = max(kept.missing + kept.unknown + sum(kept.counts), 1)
    total = max(now.missing + now.unknown + int(now.bins.counts.sum()), 1)
    shares = kept.missing / total_at_fit, now.missing / total, now.unknown / total
    return dict(zip(_SCHEMA.names, (key, name, *shares, distance(kept, now)), strict=True))
