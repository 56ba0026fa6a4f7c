"""The same workloads from other containers, in small batches, and as NumPy prints them."""

import sys
from functools import partial

import numpy as np
import pyarrow as pa

from benchmarks import workloads
from benchmarks.timing import best_times, duration, print_table, race, times
from benchmarks.workloads import michelangelo, to_numpy
from tabcollate import LiteralEvalFloat32Collate

collate = LiteralEvalFloat32Collate()


def _against_michelangelo(data, convert=lambda data: data):
    seconds = race({"ours": partial(collate, data), "peer": lambda: michelangelo(convert(data))})
    return f"{times(seconds['peer'] / seconds['ours'])} ({duration(seconds['ours'])})"


def _rows():
    for name, make in workloads.ALL.items():
        table = make()
        yield [
            name,
            _against_michelangelo(to_numpy(table)),
            _against_michelangelo(table.to_pandas()),
            *(_against_michelangelo(table.slice(0, rows), to_numpy) for rows in (1, 32)),
            _against_michelangelo(to_numpy(table.slice(0, 1))),
        ]


def _printers():
    rng = np.random.default_rng(0)
    for name, rows in {
        "128 floats": rng.normal(size=(workloads.ROWS, 128)),
        "1-200 ids": [rng.integers(0, 50_000, n) for n in rng.integers(1, 201, workloads.ROWS)],
    }.items():
        with np.printoptions(threshold=sys.maxsize):
            texts = [str(row.tolist()) for row in rows], list(map(str, rows)), list(map(repr, rows))
        tables = [pa.table({"x": cells}) for cells in texts]
        seconds = best_times(dict(enumerate(partial(collate, table) for table in tables)))
        costs = [seconds[i] / table.nbytes * 1e9 for i, table in enumerate(tables)]
        yield [name, *(f"{cost:.2f} ({times(cost / costs[0])})" for cost in costs)]


def run():
    print_table(
        "Other containers and small batches, against michelangelo",
        ["workload", "NumPy columns", "pandas", "Arrow, 1 row", "Arrow, 32 rows", "NumPy, 1 row"],
        _rows(),
    )
    print_table(
        "Nanoseconds per byte of text, by printer",
        ["values", "Python", "NumPy `str`", "NumPy `repr`"],
        _printers(),
    )
