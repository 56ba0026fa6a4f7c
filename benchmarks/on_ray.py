"""`iter_torch_batches` end to end, on a local Ray."""

import warnings
from functools import partial

import ray
import torch
from ray.data.collate_fn import ArrowBatchCollateFn

from benchmarks import workloads
from benchmarks.routings import rank_with_numpy, ranking_collator, ranking_table
from benchmarks.timing import best_times, check_equal, print_table, times
from benchmarks.workloads import michelangelo
from examples.local_ray import local_ray
from tabcollate import LiteralEvalFloat32Collate

BLOCKS, BLOCK_ROWS = 8, 8192


class Nothing(ArrowBatchCollateFn):
    def __call__(self, batch):
        return {"c0": torch.empty(len(batch))}


class ByHand(ArrowBatchCollateFn):
    def __call__(self, batch):
        return rank_with_numpy(batch)


def ranking_rows():
    table = ranking_table(BLOCK_ROWS)
    dataset = ray.data.from_arrow([table] * BLOCKS)
    collates = {
        "tabcollate": ranking_collator(),
        "NumPy by hand": ByHand(),
        "a collate that does nothing": Nothing(),
    }
    check_equal(collates["tabcollate"](table), collates["NumPy by hand"](table), "ranking")
    seconds = best_times({name: partial(epoch, dataset, each) for name, each in collates.items()})
    return [[name, f"{BLOCKS * BLOCK_ROWS / cost:,.0f}"] for name, cost in seconds.items()]


def epoch(dataset, collate):
    batches = dataset.iter_torch_batches(batch_size=1024, collate_fn=collate)
    rows = sum(len(next(iter(batch.values()))) for batch in batches)
    assert rows == BLOCKS * BLOCK_ROWS


def run():
    block = workloads.training_rows(BLOCK_ROWS)
    collates = {
        "michelangelo": michelangelo,
        "tabcollate": LiteralEvalFloat32Collate(),
        "a collate that does nothing": Nothing(),
    }
    with local_ray(num_cpus=2), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Passing a function"
        )  # michelangelo's is a plain callable
        sample = ray.data.from_arrow(block[:1024])
        check_equal(
            *(
                list(sample.iter_torch_batches(batch_size=1024, collate_fn=collates[name]))
                for name in ("tabcollate", "michelangelo")
            ),
            "Ray",
        )
        dataset = ray.data.from_arrow([block] * BLOCKS)
        seconds = best_times(
            {name: partial(epoch, dataset, each) for name, each in collates.items()}
        )
        ranking = ranking_rows()
    print_table(
        f"Ray `iter_torch_batches`: {BLOCKS * BLOCK_ROWS:,} training rows in batches of 1,024",
        ["collate", "rows per second", "vs michelangelo"],
        [
            [name, f"{BLOCKS * BLOCK_ROWS / cost:,.0f}", times(seconds["michelangelo"] / cost)]
            for name, cost in seconds.items()
        ],
    )
    print_table("The same with the ranking table", ["collate", "rows per second"], ranking)
