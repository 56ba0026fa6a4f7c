"""Threads and scale."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pyarrow as pa
import torch

from benchmarks import workloads
from benchmarks.routings import rank_with_numpy, ranking_collator, ranking_table
from benchmarks.timing import best_times, check_equal, duration, print_table, race, times
from benchmarks.workloads import michelangelo, to_numpy
from tabcollate import LiteralEvalFloat32Collate

collate = LiteralEvalFloat32Collate()
SCALES = (1, 10, 98)  # times the usual batch: up to 401,408 rows
CALLS = 60


def _per_row(table):
    """Beside a copy of the output, which slows as well once it has outgrown the caches."""
    output = torch.cat(list(collate(table).values())).numpy()
    seconds = best_times({"ours": partial(collate, table), "copy": output.copy})
    return "{:,.0f} ({:,.0f})".format(*(cost / len(table) * 1e9 for cost in seconds.values()))


def _scale_rows():
    for name, make in workloads.ALL.items():
        table = make()
        tables = [pa.concat_tables([table] * scale).combine_chunks() for scale in SCALES]
        yield [name, *map(_per_row, tables)]


def _one_cell_rows():
    piece = str(np.random.default_rng(0).normal(size=48_500).tolist())[1:-1]
    for megabytes in (1, 10, 100):
        table = pa.table({"x": [f"[{', '.join([piece] * megabytes)}]"]})
        seconds = best_times({0: partial(collate, table)})[0]
        yield [f"{table.nbytes / 1e6:.0f} MB", duration(seconds)]


def _shared(table, threads):
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda _: len(collate(table)), range(CALLS)))


def _beside_a_busy_thread(function, calls):
    """Seconds per call, and the share of its usual pace that the busy thread keeps."""
    count, stop = [0], threading.Event()

    def spin():
        while not stop.is_set():
            count[0] += 1

    thread = threading.Thread(target=spin)
    thread.start()
    results = []
    for work in (partial(time.sleep, 0.3), lambda: [len(function()) for _ in range(calls)]):
        before, start = count[0], time.perf_counter()
        work()
        results.append((time.perf_counter() - start, count[0] - before))
    stop.set()
    thread.join()
    (idle, idle_count), (seconds, busy_count) = results
    return f"{duration(seconds / calls)}, {busy_count / seconds / (idle_count / idle):.0%}"


def _thread_rows():
    for name, make in workloads.TEXT.items():
        table = make()
        with ThreadPoolExecutor(2) as pool:
            check_equal(*pool.map(collate, [table, table]), name)
        seconds = best_times({threads: partial(_shared, table, threads) for threads in (1, 2)})
        yield [
            name,
            times(seconds[1] / seconds[2]),
            _beside_a_busy_thread(partial(collate, table), 50),
            _beside_a_busy_thread(lambda table=table: michelangelo(to_numpy(table)), 1),
        ]


def run():
    print_table(
        "Nanoseconds per row (for a copy of the output)",
        ["workload", *(f"{scale}x the rows" for scale in SCALES)],
        _scale_rows(),
    )
    print_table("One cell of text", ["size", "time"], _one_cell_rows())
    print_table(
        "Threads. Beside a busy Python thread: time per batch, and the pace that thread keeps",
        ["workload", "two threads against one", "tabcollate, beside", "michelangelo, beside"],
        _thread_rows(),
    )
    table, ways = (
        ranking_table(1024),
        {"tabcollate": ranking_collator(), "NumPy by hand": rank_with_numpy},
    )
    calls = {name: partial(way, table) for name, way in ways.items()}
    print_table(
        "The ranking table, 1,024 rows",
        ["collate", "alone", "beside a busy Python thread"],
        [
            [name, duration(cost), _beside_a_busy_thread(calls[name], 10)]
            for name, cost in race(calls).items()
        ],
    )
