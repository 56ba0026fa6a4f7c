"""`iter_torch_batches` end to end, on a local Ray."""

import warnings
from functools import partial

import ray
from ray.data.collate_fn import ArrowBatchCollateFn

from benchmarks import model_routings, models_by_hand, workloads
from benchmarks.timing import best_times, check_equal, print_table, times
from benchmarks.workloads import michelangelo
from examples.local_ray import local_ray
from tabcollate import LiteralEvalFloat32Collate

BLOCKS, BLOCK_ROWS, BATCH_ROWS = 8, 8192, 1024
ROWS = BLOCKS * BLOCK_ROWS


class Calling(ArrowBatchCollateFn):
    """So that Ray passes Arrow to a plain function."""

    def __init__(self, function):
        self.function = function

    def __call__(self, batch):
        return self.function(batch)


def epoch(dataset, collate):
    batches = dataset.iter_torch_batches(batch_size=BATCH_ROWS, collate_fn=collate)
    assert sum(len(next(iter(batch.values()))) for batch in batches) == ROWS


def _row(name, collate, block, peer_name, peer):
    dataset, ready = ray.data.from_arrow([block] * BLOCKS), collate(block[:BATCH_ROWS])
    collates = collate, Calling(lambda batch: dict(ready)), peer
    seconds = best_times({place: partial(epoch, dataset, c) for place, c in enumerate(collates)})
    ours, idle, theirs = seconds.values()
    return [
        name,
        f"{ROWS / ours:,.0f}",
        f"{idle / ours:.0%}",
        f"{times(theirs / ours)} {peer_name}",
    ]


def _rows():
    for name in ("mixed", "ranking"):
        collate, block = getattr(model_routings, name)(BLOCK_ROWS)
        by_hand = getattr(models_by_hand, name)(collate.columns)
        models_by_hand.check(by_hand, collate, block[:BATCH_ROWS])
        yield _row(name, collate, block, "by hand", Calling(by_hand))
    collate, block = LiteralEvalFloat32Collate(), workloads.training_rows(BLOCK_ROWS)
    sample = ray.data.from_arrow(block[:BATCH_ROWS])
    ours, theirs = (
        list(sample.iter_torch_batches(batch_size=BATCH_ROWS, collate_fn=each))
        for each in (collate, michelangelo)
    )
    check_equal(theirs, ours, "michelangelo")
    name = "20 scalars, 64 floats as text and a ragged list"
    yield _row(name, collate, block, "michelangelo", michelangelo)


def run():
    with local_ray(num_cpus=2), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Passing a function")  # as michelangelo's is
        rows = list(_rows())
    print_table(
        f"Ray `iter_torch_batches`: {ROWS:,} rows in batches of {BATCH_ROWS:,}",
        ["workload", "rows per second", "of ready tensors' rate", "against"],
        rows,
    )
