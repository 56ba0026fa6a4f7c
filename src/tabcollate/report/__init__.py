"""Looks at data before it is collated, and suggests a routing.

The suggestions are guesses from English column names and from at most 10,000 cells of text per
column. A column with bad cells is measured on its other rows, up to the 1,000th bad cell.

**By default** the routing keeps values as they are:

- Numbers are `Scalar()` in float32, or in float64 if they would overflow or are large fractional
  times.
- Integers are int64 or uint64, and so are whole floats from 2^24 to 2^53. Missing ones get
  `fill=-1`, or another value that does not occur. Small integers and bools with missing values
  become float32, unless the name says that they are ids.
- Times get `time_unit` and perhaps `time_format`, and numbers such as `1.234,50` get `decimal` and
  `thousands`.
- Lists get `Pad`, or `Chain` if their padding would pass 2 GiB. If their inner lists differ too,
  they get a `max_length`, which cuts.
- Up to 100 short labels that recur get a `vocabulary`, with one more code for unknown and missing
  labels.
- Structs, dicts and maps get a recipe for each field.
- Anything else is dropped, with a note that says how to read it: free text, dicts as text, bytes,
  dates that don't tell the day from the month, and numbers with a bad cell.

**With `features=True`** the routing is for a model:

- Numbers, bools, times and vectors of one length go into one standardized `Stack` named `dense`.
  `Log1p` comes first if a third of them have long tails, and `Clip` or `Quantile` for far outliers.
  Times that span two days, weeks or years also get `Cyclic` keys.
- Text that recurs or has no spaces gets a `Vocabulary`. So do integers that are named like ids or
  categories, have leading zeros or have a categorical type. Over 100,000 labels get a `Hash`.
- Sets of at most 100 labels get `MultiHot`, and other lists `Pad`. Lists whose lengths agree in
  every row are linked by `like`.
- Tokens beside `labels` or a loss mask get `CausalLM`, which needs no target. A tokenizer's other
  output, and masks, are not scaled.
- Markers such as `?`, `NA` or a recurring -999 go into `missing`. For a few other bad cells the
  code has `errors="missing"`, which a collator made from `Report.columns` needs too.
- Ids that differ in every row, constants, the index and free text are dropped.

A target has a key of its own, is not scaled, and may be absent from a request. Numbers are float32,
or float64 beyond 2^24. Up to 1,000 classes get `Vocabulary(closed=True)`, with -100 where one is
missing, and sets of classes get `MultiHot`.

Without `target`, one column must be named like a target, or `describe` asks. It takes a `label` or
`target` with two values. If no other column holds only 0 and 1, it also takes `label`, `target`,
`y`, `outcome`, `clicked`, `churned`, `survived`, a last column `class`, or a `rating` beside two
ids.

The unnamed index of `DataFrame.to_csv()` is `Unnamed: 0` to pandas and `''` to Arrow. `Report.code`
routes it with `rest`, which suits both. `Report.columns` has it under `''`, unless float32 holds
it.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace
from typing import Any

from tabcollate.engine.names import no_such_column
from tabcollate.errors import CollateError
from tabcollate.files.options import TextOptions
from tabcollate.report.as_it_is import as_it_is
from tabcollate.report.code import data_code
from tabcollate.report.columns import infer_columns
from tabcollate.report.findings import BadCell, ColumnReport, Lengths
from tabcollate.report.for_model import for_a_model
from tabcollate.report.kinds import Inferred
from tabcollate.report.report import Report
from tabcollate.report.source import load
from tabcollate.sources.containers import as_batch
from tabcollate.sources.fields import parents_of
from tabcollate.sources.select import rows_in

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

    It holds the rows that it looks at in memory. A Ray dataset is counted and then sampled, so its
    steps may run twice; pass `ds.limit(n)` to read only its start.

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
    count = max([rows_in(source.data) or 0, *(len(column.values.rows) for column in columns)])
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
