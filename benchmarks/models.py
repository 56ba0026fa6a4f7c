"""The routings of models, against hand-built ways and the last release, and on two threads.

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
from benchmarks import model_routings, models_by_hand
from benchmarks.timing import (
    ROUNDS,
    best_times,
    duration,
    one_round,
    print_table,
    times,
    two_threads_against_one,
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


def _against_hand_built(name, collate, batch):
    if name.startswith("`Log1p`"):
        by_hand = models_by_hand.logs
    elif (model := name.partition(",")[0]) in ("mixed", "ranking"):
        by_hand = getattr(models_by_hand, model)(collate.columns)
    else:
        return ""
    models_by_hand.check(by_hand, collate, batch)
    ours, theirs = best_times({0: partial(collate, batch), 1: partial(by_hand, batch)}).values()
    return times(theirs / ours)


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
        threads = two_threads_against_one(partial(collate, batch)) if is_large else ""
        by_hand = _against_hand_built(name, collate, batch)
        pipe.send(None)
        yield [name, duration(ours), by_hand, times(theirs / ours), threads]


def run():
    context = multiprocessing.get_context("spawn")
    pipe, other_end = context.Pipe()
    with patch("sys.path", [os.path.abspath(os.environ["TABCOLLATE_RELEASE"]), *sys.path]):
        release = context.Process(target=_serve, args=(other_end,), daemon=True)
        release.start()
    other_end.close()
    header = ["workload", "tabcollate", "vs by hand", "vs 0.2.0", "two threads against one"]
    print_table("The routings of models", header, _rows(pipe))
    release.join()
