"""Seeded batches and routings that use only the released API, and what collating them gives.

`python -m release.random_batches FIRST STOP` pickles the outcomes to standard output.
"""

import datetime
import json
import math
import pickle
import random
import sys
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import torch

import tabcollate as tc

DTYPES = [None, None, torch.int64, torch.int64, torch.int32, torch.float64, torch.float16]
DTYPES += [torch.bfloat16, torch.uint8, torch.bool, torch.uint64, torch.float8_e4m3fn]
WORDS = ["a", "b", "Oslo", "New York", "é", "日本", "NA", "a,b", "7", "007", "it's", 'q"', "x" * 20]
ODD_WORDS = ["", " ", "nan", "None", "zz", "7.0", "a|b", "a b", "[UNK]", "true", "1_0", "a\\b"]
DAY = datetime.datetime(2024, 1, 5)


def _time(rng):
    step = rng.choice([86400 * 10**6, 10**6, 1])
    return DAY + datetime.timedelta(microseconds=rng.randrange(-9999, 9999) * step)


def _iso(rng):
    text = _time(rng).isoformat(rng.choice("T "))
    return rng.choice([text, text, text[:10], text[:16], text + "Z", text + "+02:00", "5"])


LEAVES = {
    "bit": lambda rng: rng.randrange(2),
    "small": lambda rng: rng.randrange(12),
    "id": lambda rng: rng.choice([1, -1]) * rng.randrange(2 ** rng.choice([7, 12, 25, 54, 63])),
    "float": lambda rng: rng.choice([rng.gauss(0, 1), rng.gauss(0, 1e5), 3.0, -0.0]),
    "wild": lambda rng: rng.choice([1e39, math.inf, math.nan, 0.5, 2**24 + 1, 2**64, True, 7]),
    "bool": lambda rng: rng.random() < 0.5,
    "word": lambda rng: rng.choice(WORDS if rng.random() < 0.8 else ODD_WORDS),
    "time": _time,
    "iso": _iso,
    "decimal": lambda rng: Decimal(rng.randrange(999)) / rng.choice([1, 4, 10]),
    "dict": lambda rng: {"a": rng.randrange(9), "b": [0.5] * rng.randrange(3)},
}


def _cells(rng, rows, kind, rank):
    gaps, width = rng.choice([0, 0, 0.2, 1]), rng.choice([None, None, 2])

    def cell(rank):
        if rng.random() < gaps * 0.9:
            return None
        if rank == 0:
            return LEAVES[kind](rng)
        return [cell(rank - 1) for _ in range(width or rng.randrange(5))]

    return [cell(rank) for _ in range(rows)]


def _printed(rng, cells):
    def bare(mark):
        return lambda cell: mark.join(map(str, cell)) if isinstance(cell, list) else str(cell)

    printer = rng.choice(
        [str, str, json.dumps, lambda cell: str(np.array(cell)), bare("|"), bare(" "), bare(", ")]
    )
    return [cell if cell is None or isinstance(cell, str) else printer(cell) for cell in cells]


def _arrays(rng, cells):
    return [np.array(cell) if isinstance(cell, list) else cell for cell in cells]


def _chunked(rng, cells):
    array, cut = pa.array([*cells[:1], *cells])[1:], rng.randint(0, len(cells))
    return pa.chunked_array([array[:cut], array[cut:]])


def _mixed(rng, cells):
    return [str(cell) if rng.random() < 0.3 else cell for cell in cells]


SPELLINGS = [lambda rng, cells: cells] * 4 + [_printed, _printed, _arrays, _mixed]
CONTAINERS = [
    lambda rng, cells: cells,
    lambda rng, cells: np.fromiter(cells, object, len(cells)),
    lambda rng, cells: np.array(cells),
    lambda rng, cells: pd.Series(cells),
    lambda rng, cells: pa.array(cells),
    lambda rng, cells: pa.array(cells).dictionary_encode(),
    _chunked,
]


def _reading(rng, kind):
    options = {"dtype": rng.choice(DTYPES), "fill": rng.choice([None, 0, 1, 1])}
    if kind == "word" or (kind in ("small", "bit", "float", "bool") and rng.random() < 0.3):
        labels = rng.choice([WORDS, WORDS[:3], [*range(9)], [*map(str, range(9))], [3.0, 0.5, "a"]])
        mapping = {label: place % 2 for place, label in enumerate(labels)}
        options |= {
            "vocabulary": rng.choice([labels, mapping]),
            "unknown": rng.choice([None, 1, 1]),
        }
    elif kind in ("time", "iso"):
        options["time_unit"] = rng.choice(["D", "s", "ms", "us", "ns"])
    return options


def _recipe(rng, kind, rank):
    if rng.random() < 0.15:
        return rng.choice([None, None, None, tc.Drop(), tc.Keep(), tc.track_mask, tc.track_batch])
    options = _reading(rng, kind)
    if rank == 0 and rng.random() < 0.8:
        return tc.Scalar(**options, valid=rng.random() < 0.5)
    options |= {
        "max_length": rng.choice([None, None, None, 0, 1, 2, (2, 1) if rank > 1 else 3]),
        "keep": rng.choice(["first", "last"]),
        "ndim": rng.choice([None, None, None, rank or 1, rank + 1]),
    }
    if rng.random() < 0.6:
        flags = {flag: rng.random() < 0.5 for flag in ("mask", "lengths", "valid")}
        layout = {"side": rng.choice(["left", "right"]), "multiple": rng.choice([None, 4])}
        return tc.Pad(**options, **flags, **layout, value=rng.randrange(2))
    if rng.random() < 0.8:
        return tc.Chain(**options, offsets=True, lengths=True, batch_index=True, positions=True)
    return tc.Jagged(**options)


def _tried(function, *arguments, otherwise):
    """Not every container or printer takes every column."""
    try:
        return function(*arguments)
    except (ValueError, TypeError, OverflowError, NotImplementedError):
        return otherwise


def _batch(rng, columns):
    def table():
        return pa.table({name: _chunked(rng, cells) for name, cells in columns.items()})

    def held():
        container = rng.choice(CONTAINERS)
        return {name: _tried(container, rng, c, otherwise=c) for name, c in columns.items()}

    def rows():
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    makers = [table, held, held, rows, lambda: pa.table(columns), lambda: pd.DataFrame(columns)]
    makers.append(lambda: pl.from_arrow(pa.table(columns)))
    return _tried(rng.choice(makers), otherwise=columns)


def make_case(seed):
    """A batch and the collator's options. Columns come in families, as in real tables."""
    rng = random.Random(seed)
    rows, columns, routing = rng.choice([1, 1, 2, 5, 9, 70]), {}, {}
    for family in "xyz"[: rng.choice([1, 1, 2, 3])]:
        kind, rank = rng.choice([*LEAVES, "small", "word"]), rng.choice([0, 0, 1, 1, 1, 2])
        names, spelling = (
            [f"{family}{i}" for i in range(rng.choice([1, 1, 3, 10]))],
            rng.choice(SPELLINGS),
        )
        for name in names:
            cells = _cells(rng, rows, kind, rank)
            columns[name] = _tried(spelling, rng, cells, otherwise=cells)
        if rng.random() < 0.15:
            routing[family] = tc.Stack(rng.sample(names, len(names)), **_reading(rng, kind))
        else:
            routing |= dict.fromkeys(names, _recipe(rng, kind, rank))
    order = rng.sample(list(columns), len(columns))
    options = {"columns": routing, "lossy": rng.choice(["warn", "warn", "raise", "allow"])}
    return _batch(rng, {name: columns[name] for name in order}), options


def _summary(value):
    if not isinstance(value, torch.Tensor):
        return repr(value)
    if value.is_nested:
        return _summary(value.values()), value.offsets().tolist()
    return str(value.dtype), tuple(value.shape), repr(value.tolist())


def outcome(seed):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            batch, options = make_case(seed)
            result = tc.LiteralEvalFloat32Collate(**options)(batch)
        except tc.CollateError as error:
            return {"column": error.column, "row": error.row, "error": str(error)}
    return {
        "outputs": [(key, _summary(value)) for key, value in result.items()],
        "warned": sorted(str(w.message) for w in caught if w.category is tc.CollateWarning),
    }


if __name__ == "__main__":
    outcomes = list(map(outcome, range(*map(int, sys.argv[1:]))))
    pickle.dump((tc.__file__, outcomes), sys.stdout.buffer)
