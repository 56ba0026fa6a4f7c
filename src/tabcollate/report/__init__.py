"""Looks at data before it is collated, and suggests a routing."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from tabcollate.files.options import TextOptions
from tabcollate.report.features.code import data_code
from tabcollate.report.features.routing import suggest
from tabcollate.report.findings import BadCell, ColumnReport, Lengths
from tabcollate.report.report import Report
from tabcollate.report.source import load
from tabcollate.report.walk import describe_columns

__all__ = ["BadCell", "ColumnReport", "Lengths", "Report", "describe"]

_PICKLED = (
    "It holds pickles, which can run code, so it was not read and is dropped. "
    "If you trust the file, read it with Ray and describe the dataset."
)


def describe(
    data: Any,
    *,
    features: bool = False,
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
    options = TextOptions(encoding, delimiter, header_line, no_header)
    source = load(data, rows, options, progress)
    count, columns, opened = describe_columns(source.data, features)
    unread = {
        name: ColumnReport(name=name, type=kind, notes=(_PICKLED,))
        for name, kind in source.pickled.items()
    }
    columns, routing = tuple(unread.get(column.name) or column for column in columns), None
    if features:
        opened = {name: column for name, column in opened.items() if name not in unread}
        columns, routing = suggest(columns, opened, source.sampled, data_code(data, options))
    columns = tuple(replace(each, bad_cell=source.placed(each.bad_cell)) for each in columns)
    report = Report(columns, count, source.sampled, tuple(source.notes), source.data)
    report._is_random, report._routing = source.is_random, routing
    # The index that pandas writes has no name, and each reader gives it another.
    report._has_unnamed = source.is_file and "" in report and report[""].type == "string"
    return report
