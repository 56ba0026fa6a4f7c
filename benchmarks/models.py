"""The routings of models, against the last release, and on two threads.

The release runs in a process of its own, from the folder that TABCOLLATE_RELEASE names.
"""

import multiprocessing
import os
import pickle
import sys
from functools import partial
from unittest.mock import patch

import pyarrow as pa
import torch

import tabcollate
from benchmarks import model_routings
from benchmarks.timing import (
    ROUNDS,
    best_times,
    check_equal,
    duration,
    one_round,
    print_table,
    times,
)


def _serve(pipe):
    torch.set_num_threads(1)
    pa.set_cpu_count(1)
    assert tabcollate.__file__.startswith(os.path.abspath(os.environ["TABCOLLATE_RELEASE"]))
    for _, collate, batch in model_routings.cases():
        pipe.send_bytes(pickle.dumps(collate(batch)))
        for _ in range(ROUNDS):
            pipe.send(one_round(partial(collate, batch), pipe.recv()))
        pipe.recv()  # it makes the next case only once this one has been timed


def _on_two_threads(collate, batch):
    def on(threads):
        torch.set_num_threads(threads)
        return collate(batch)

    check_equal(on(2), on(1), "two threads")
    seconds = best_times({threads: partial(on, threads) for threads in (2, 1)})
    return times(seconds[1] / seconds[2])


def _rows(pipe):
    for name, collate, batch in model_routings.cases():
        # A logarithm in float32 may differ in its last bit.
        torch.testing.assert_close(
            collate(batch), pickle.loads(pipe.recv_bytes()), rtol=2e-7, atol=1e-12, equal_nan=True
        )
        ours = theirs = float("inf")
        for _ in range(ROUNDS):
            ours = one_round(partial(collate, batch), ours)
            pipe.send(theirs)
            theirs = pipe.recv()
        is_large = len(batch) >= 4096
        threads = _on_two_threads(collate, batch) if is_large else ""
        pipe.send(None)
        yield [name, duration(ours), times(theirs / ours), threads]


def run():
    context = multiprocessing.get_context("spawn")
    pipe, other_end = context.Pipe()
    with patch("sys.path", [os.path.abspath(os.environ["TABCOLLATE_RELEASE"]), *sys.path]):
        release = context.Process(target=_serve, args=(other_end,), daemon=True)
        release.start()
    other_end.close()
    header = ["workload", "tabcollate", "vs 0.2.0", "two threads against one"]
    print_table("The routings of models", header, _rows(pipe))
    release.join()
