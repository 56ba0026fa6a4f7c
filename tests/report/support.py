"""Runs the code that `describe` suggests for a model."""

import pyarrow as pa

from tabcollate import (
    describe,
)


def for_a_model(data, target=(), **options):
    return describe(data, features=True, target=target, **options)


def fitted(data, **options):
    report, pasted = for_a_model(data, **options), {"data": data}
    exec(report.code, pasted)
    assert report.code.endswith(".fit(data)")
    assert pasted["columns"] == {k: v for k, v in report.columns.items() if v.reads != "nothing"}
    return pasted["collate"]


def as_csv_text(columns):
    return pa.table({k: ["" if c is None else str(c) for c in v] for k, v in columns.items()})
