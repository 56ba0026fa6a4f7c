"""Pinned memory, and the way from a DataLoader to the GPU."""

import pytest
import torch
from devices.support import TABLE, check_moved, collator, needs_gpu
from torch.utils.data import DataLoader

import tabcollate as tc
from tabcollate import nested

pytestmark = [
    needs_gpu,
    # CUDA starts threads, and Python warns of them when a DataLoader forks.
    pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning"),
]
workers = pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.slow)])

COLUMNS = {
    "id": tc.Scalar(dtype=torch.int64),
    "age": None,
    "city": tc.Keep(),
    "points": tc.Pad(mask=True, dtype=torch.bfloat16),
    "items": tc.Chain(offsets=True),
    "learn": tc.Jagged(),
    "prices": tc.Jagged(like="learn"),
}


def check_pinned(batch, on_cpu):
    tensors = [each for each in batch.values() if isinstance(each, torch.Tensor)]
    assert tensors
    assert all((each.values() if each.is_nested else each).is_pinned() for each in tensors)
    check_moved(nested.to(batch, "cuda", non_blocking=True), on_cpu, "cuda")


@workers
@pytest.mark.parametrize("rows", [False, True])
def test_a_dataloader_pins_the_batches_of_a_table(workers, rows):
    collate, dataset = collator(COLUMNS), tc.TableDataset(TABLE, rows=rows)
    loader = DataLoader(dataset, 2, collate_fn=collate, pin_memory=True, num_workers=workers)
    for batch, start in zip(loader, (0, 2), strict=True):
        check_pinned(batch, collate(TABLE[start : start + 2]))


@workers
def test_jagged_columns_that_are_alike_can_be_added_after_a_dataloader(workers):
    collate, dataset = collator(COLUMNS), tc.TableDataset(TABLE)
    (batch,) = DataLoader(dataset, 4, collate_fn=collate, pin_memory=True, num_workers=workers)
    learn, prices = (batch[key].to("cuda", non_blocking=True) for key in ("learn", "prices"))
    on_cpu = collate(TABLE)
    check_moved(learn + prices, on_cpu["learn"] + on_cpu["prices"], "cuda")


@workers
def test_a_dataloader_pins_collated_samples(workers):
    recipes = {
        "p": tc.Pad(mask=True),
        "c": tc.Chain(offsets=True),
        "j": tc.Jagged(),
        "k": tc.Keep(),
    }
    samples = [{key: wrap(row) for key, wrap in recipes.items()} for row in ([1, 2], [3])]
    (batch,) = DataLoader(samples, 2, collate_fn=tc.collate, pin_memory=True, num_workers=workers)
    check_pinned(batch, tc.collate(samples))


def test_a_dataloader_pins_batches_by_length():
    collate, dataset = collator({"items": tc.CausalLM()}), tc.TableDataset(TABLE)
    sampler = tc.LengthBatchSampler(dataset, "items", max_tokens=4, shuffle=False)
    loader = DataLoader(dataset, batch_sampler=sampler, collate_fn=collate, pin_memory=True)
    for batch, rows in zip(list(loader), list(sampler), strict=True):
        check_pinned(batch, collate(TABLE.take(rows)))


def test_nested_pins_a_batch_and_keeps_its_marks():
    on_cpu = collator({**COLUMNS, "items": tc.CausalLM(packed=True)})(TABLE)
    check_pinned(nested.pin_memory(on_cpu), on_cpu)


@pytest.mark.parametrize(
    "options",
    [
        {},
        pytest.param(
            {"num_workers": 1, "multiprocessing_context": "spawn"}, marks=pytest.mark.slow
        ),
    ],
    ids=["no workers", "spawned"],
)
def test_a_dataloader_takes_a_collator_on_the_gpu(options):
    collate, on_cpu = collator(COLUMNS, device="cuda"), collator(COLUMNS)(TABLE)
    loader = DataLoader(tc.TableDataset(TABLE), 4, collate_fn=collate, **options)
    batches = iter(loader)  # a worker's CUDA tensors live only as long as it does
    check_moved(next(batches), on_cpu, "cuda")
