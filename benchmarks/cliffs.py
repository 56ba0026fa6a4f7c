"""Unusual ways in, each beside a usual way to the same tensors. Neither should be far slower."""

from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
import torch

from benchmarks.timing import duration, print_table, race
from benchmarks.workloads import ROWS, float_lists, wide
from tabcollate import Drop, Pad, Scalar, Stack
from tabcollate import LiteralEvalFloat32Collate as Collate


class Routed(Collate):
    def recipe_for(self, key):
        return self.columns[key]


class Overriding(Collate):
    def collate_batch(self, batch_data):
        return super().collate_batch(batch_data)


def cases():
    """Each has a name, the unusual call, what the usual one is, and that call."""
    flat = wide(256, 400)
    struct = pa.table({"s": flat.to_batches()[0].to_struct_array()})
    fields = Collate(columns={"x": Stack([f"s.{name}" for name in flat.column_names])})
    columns = Collate(columns={"x": Stack(flat.column_names)})
    yield (
        "a `Stack` of 400 struct fields",
        partial(fields, struct),
        "400 columns",
        partial(columns, flat),
    )

    labels = [f"label {i}" for i in range(200_000)]
    routing, text = (
        {"x": Scalar(dtype=torch.int64, vocabulary=labels)},
        pa.table({"x": labels[::782]}),
    )
    fixed = partial(Collate(columns=routing), text)
    yield (
        "`recipe_for` with 200,000 labels",
        partial(Routed(columns=routing), text),
        "`columns=`",
        fixed,
    )
    enum = pl.DataFrame({"x": pl.Series(labels[::782], dtype=pl.Enum(labels))})
    yield (
        "a polars Enum of 200,000 labels",
        partial(fixed.func, enum),
        "text",
        partial(fixed.func, pl.DataFrame(text)),
    )
    encoded = pa.table({"x": pa.DictionaryArray.from_arrays(np.arange(0, 200_000, 782), labels)})
    yield "an Arrow dictionary of 200,000 labels", partial(fixed.func, encoded), "text", fixed

    lists, collate = float_lists(), Collate()
    chunks = pa.concat_tables(lists[row : row + 1] for row in range(ROWS))
    yield (
        "4,096 one-row chunks",
        partial(collate, chunks),
        "joining them first",
        lambda: collate(chunks.combine_chunks()),
    )

    table, routing = lists.append_column("n", [np.ones(ROWS)]), {"x": Drop()}
    hooked, plain = (partial(cls(columns=routing), table) for cls in (Overriding, Collate))
    yield "`collate_batch` overridden, a list column dropped", hooked, "no override", plain

    rng = np.random.default_rng(0)
    ids = [rng.integers(0, 50_000, rng.integers(1, 40)) for _ in range(ROWS)]
    bars = pa.table({"x": ["|".join(map(str, row)) for row in ids]})
    given, guessed = (Collate(rest=Pad(dtype=torch.int64, separator=each)) for each in ("|", None))
    yield "1-39 ids with `separator=`", partial(given, bars), "without", partial(guessed, bars)

    last = Collate(rest=Pad(dtype=torch.int64, vocabulary=labels, max_length=5, keep="last"))
    long, short = (pa.table({"x": [row] * 256}) for row in (["?"] * 1000 + labels[:5], labels[:5]))
    yield "the last 5 of 1,005 labels", partial(last, long), "those 5 alone", partial(last, short)


def _row(name, unusual, usual_name, usual):
    seconds = race({"unusual": unusual, "usual": usual})
    return [name, duration(seconds["unusual"]), f"{usual_name}: {duration(seconds['usual'])}"]


def run():
    print_table(
        "Unusual ways in", ["workload", "tabcollate", "beside"], (_row(*c) for c in cases())
    )
