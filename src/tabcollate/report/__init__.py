"""Looks at data before it is collated, and suggests a routing."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace
from typing import Any

from tabcollate.engine.names import no_such_column
from tabcollate.errors import CollateError
from tabcollate.files.options import TextOptions
from tabcollate.files.stream import batch_length
from tabcollate.report.code import data_code
from tabcollate.report.columns import infer_columns
from tabcollate.report.findings import BadCell, ColumnReport, Lengths
from tabcollate.report.grouping import for_a_model
from tabcollate.report.kinds import Inferred
from tabcollate.report.report import Report
from tabcollate.report.routing import as_it_is
from tabcollate.report.source import load
from tabcollate.sources.containers import as_batch
from tabcollate.sources.fields import parents_of

__all__ = ["BadCell", "ColumnReport", "Lengths", "Report", "describe"]

_PICKLED = (
    "It holds pickles, which can run code, so it was not read and is dropped. "
    "If you trust the file, read it with Ray and describe the dataset."
)


def describe(
    data: Any,
    *,
    features: bool = False,
    target: Hashable | Iterable[Hashable] = None,
    categorical: Hashable | Iterable[Hashable] = None,
    rows: int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header_line: int | None = None,
    no_header: bool = False,
    progress: bool = False,
) -> Report:
    """Reports what each column holds, and how to collate it. A bad cell is reported, not raised.

    Args:
        data: A batch, an iterable of batches, a Ray, pyarrow or Hugging Face dataset, or the
            path of a Parquet, CSV, TSV or JSON Lines file, or of a folder of such files.
        features: Suggests a routing that a model can take, and that has to be fitted: numbers
            standardized in one `Stack`, and labels through `Vocabulary` or `Hash`.
        target: With `features`, the column or columns to predict, which stay out of the features.
            By default those named like `label` or `target`, and an error if there is none.
            `[]` says that there is none.
        categorical: With `features`, columns that hold labels, whatever they look like.
        rows: Looks at only the first so many, and by default at all. Of a Ray dataset it takes
            so many at random from all blocks, and by default 10,000.
        encoding: Of a text file. By default it is guessed, and `notes` names the guess.
        delimiter: Of a CSV or TSV file. By default a comma, semicolon, tab or pipe.
        header_line: The line with the column names, from 1. By default the first line of names
            that most rows below it fit. With `no_header`, the line of the first row.
        no_header: Whether the file has no column names. They are then `f0`, `f1` and so on.
        progress: Whether a long read shows a bar, if standard error is a terminal.

    Examples:
        >>> describe({"x": ["[1, 2]", "[3]"]}).columns
        {'x': Pad(dtype=torch.int64, ndim=1, mask=True)}
    """
    if not features and (target is not None or categorical is not None):
        raise CollateError("target and categorical need features=True (--features). Add it.")
    options = TextOptions(encoding, delimiter, header_line, no_header)
    source = load(data, rows, options, progress)
    batch = as_batch(source.data)
    unread = {
        name: Inferred(ColumnReport(name=name, type=kind, notes=(_PICKLED,)))
        for name, kind in source.pickled.items()
    }
    inferred = infer_columns(batch, features, source.has_decimal_commas)
    columns = [unread.get(str(each.name), each) for each in inferred]
    names = dict.fromkeys(column.name for column in columns)
    if features:
        targets = None if target is None else _chosen(target, names)
        labelled = [] if categorical is None else _chosen(categorical, names)
        code = data_code(data, source.options)
        found, routing = for_a_model(columns, targets, labelled, source.sampled, code)
    else:
        found, routing = [as_it_is(column, names) for column in columns], None
    found = [replace(each, bad_cell=source.placed(each.bad_cell)) for each in found]
    # A column may also be one text that spells all its rows.
    count = max([batch_length(source.data), *(len(column.values.rows) for column in columns)])
    report = Report(found, count, source.sampled, tuple(source.notes), source.data)
    report._is_random, report._routing = source.is_random, routing
    # The index that pandas writes has no name, and each reader gives it another.
    report._has_unnamed = source.is_file and "" in report and report[""].type == "string"
    return report


def _chosen(given: Any, names: Collection[Hashable]) -> list[Hashable]:
    """One name or several. That of a struct stands for its fields."""
    is_one = isinstance(given, str) or (isinstance(given, tuple) and given in names)
    chosen = []
    for wanted in given if isinstance(given, Iterable) and not is_one else [given]:
        found = [name for name in names if wanted in (name, *parents_of(name))]
        if not found:
            raise no_such_column(wanted, names)
        chosen += found
    return chosen
