"""Batches by length: the time to plan them, their padding, and collating in Ray's tasks."""

import time

import numpy as np
import pyarrow as pa
import ray

from benchmarks.routings import ranking_collator, ranking_table
from benchmarks.timing import check_equal, duration, print_table
from examples.local_ray import local_ray
from tabcollate import LengthBatchSampler, TableDataset
from tabcollate.ray_data import Unpack, collate_dataset

PLANNED_ROWS, MAX_TOKENS = 10_000_000, 16_384
BLOCKS, BLOCK_ROWS, EPOCHS = 8, 8192, 3


def share_of_values(batches, lengths):
    return lengths.sum() / sum(len(rows) * lengths[rows].max() for rows in batches)


def _planning(count):
    rng = np.random.default_rng(0)
    lengths = np.ceil(rng.lognormal(4.5, 1, count)).astype(np.int64)
    # Items of the null type take no memory.
    offsets = np.concatenate([[0], lengths.cumsum()])
    dataset = TableDataset({"x": pa.LargeListArray.from_arrays(offsets, pa.nulls(offsets[-1]))})
    start = time.perf_counter()
    sampler = LengthBatchSampler(dataset, "x", max_tokens=MAX_TOKENS)
    made = time.perf_counter()
    steps = sum(1 for _ in sampler)
    ended = time.perf_counter()
    at_random = np.array_split(rng.permutation(count), steps)
    shares = (f"{share_of_values(each, lengths):.0%}" for each in (sampler, at_random))
    return [f"{count:,}", duration(made - start), duration(ended - made), *shares]


def _cpu_per_batch(shard, batch_size, collate):
    """Of all this process's threads, so Ray's own work on each batch counts."""
    start = time.process_time()
    steps = sum(1 for _ in shard.iter_torch_batches(batch_size=batch_size, collate_fn=collate))
    return (time.process_time() - start) / steps


def _in_training_process(batch_size):
    block, collate = ranking_table(BLOCK_ROWS), ranking_collator()
    rows = ray.data.from_arrow([block] * BLOCKS)
    packed = collate_dataset(rows, collate, batch_size=batch_size)
    first = packed.limit(1).iter_torch_batches(batch_size=1, collate_fn=Unpack())
    check_equal(list(first), [collate(block[:batch_size])], "collate_dataset")
    # As under Ray Train, a shard's tasks are scheduled by another process.
    shards = [dataset.streaming_split(1, equal=True)[0] for dataset in (rows, packed)]
    ways = list(zip(shards, (batch_size, 1), (collate, Unpack()), strict=True))
    epochs = [[_cpu_per_batch(*way) for way in ways] for _ in range(EPOCHS)]
    direct, unpacked = map(min, zip(*epochs, strict=True))
    return [f"{batch_size:,}", duration(direct), duration(unpacked), f"{unpacked / direct:.0%}"]


def run():
    print_table(
        f"`LengthBatchSampler`: log-normal lengths, {MAX_TOKENS:,} tokens a batch",
        ["rows", "making it", "an epoch", "share of values", "in as many random batches"],
        map(_planning, (10_000, PLANNED_ROWS)),
    )
    with local_ray(num_cpus=2):
        print_table(
            "CPU time per batch in the training process, on the ranking table",
            ["rows a batch", "`collate_fn`", "`collate_dataset`", "share"],
            map(_in_training_process, (256, 1024, 4096)),
        )
