"""Batches of sequences: planning them by length, language models', and collating in Ray's tasks."""

import time

import datasets
import numpy as np
import pyarrow as pa
import ray
import torch
import transformers
from tokenizers import Tokenizer, models

from benchmarks.routings import ranking_collator, ranking_table
from benchmarks.timing import check_equal, duration, print_table, race, times
from examples.local_ray import local_ray
from tabcollate import CausalLM, LengthBatchSampler, LiteralEvalFloat32Collate, TableDataset
from tabcollate.ray_data import Unpack, collate_dataset

PLANNED_ROWS, MAX_TOKENS = 10_000_000, 16_384
BLOCKS, BLOCK_ROWS, EPOCHS = 8, 8192, 3
DOCUMENTS, TOKEN_IDS, LONGEST = 10_000, 50_000, 2048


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


def _documents():
    rng = np.random.default_rng(0)
    lengths = np.ceil(rng.lognormal(5.5, 1, DOCUMENTS)).clip(max=LONGEST).astype(np.int32)
    tokens = rng.integers(1, TOKEN_IDS, lengths.sum(), np.int32)
    lists = pa.ListArray.from_arrays(np.concatenate([[0], lengths.cumsum()]), tokens)
    return datasets.Dataset(pa.table({"input_ids": lists}))


def _hugging_face_collator(packed):
    if packed:
        return transformers.DataCollatorWithFlattening(
            return_flash_attn_kwargs=True, return_seq_idx=True
        )
    words = Tokenizer(models.WordLevel({"<pad>": 0}, "<pad>"))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>")
    return transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)


def _language_model(documents, packed, count):
    """Each side fetches the same shuffled rows as a DataLoader would, and collates them."""
    rows = np.random.default_rng(1).permutation(DOCUMENTS)[:count].tolist()
    theirs, dataset = _hugging_face_collator(packed), TableDataset(documents)
    ours = LiteralEvalFloat32Collate(columns={"input_ids": CausalLM(packed)})

    def hugging_face():
        batch = theirs(documents.__getitems__(rows))
        if packed:
            batch["use_cache"] = False
        return {key: torch.as_tensor(value) for key, value in batch.items()}  # some are no tensors

    best = race({"theirs": hugging_face, "ours": lambda: ours(dataset.__getitems__(rows))})
    against = f"{times(best['theirs'] / best['ours'])} `{type(theirs).__name__}`"
    return ["packed" if packed else "padded", count, duration(best["ours"]), against]


def language_models():
    documents = _documents()
    print_table(
        "`CausalLM`: from a Hugging Face dataset's rows to tensors",
        ["layout", "rows", "tabcollate", "against"],
        (_language_model(documents, packed, n) for packed in (False, True) for n in (8, 32, 256)),
    )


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
    language_models()
    with local_ray(num_cpus=2):
        print_table(
            "CPU time per batch in the training process, on the ranking table",
            ["rows a batch", "`collate_fn`", "`collate_dataset`", "share"],
            map(_in_training_process, (256, 1024, 4096)),
        )
