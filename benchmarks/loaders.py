"""What a DataLoader calls: `collate` on wrapped samples, and `TableDataset`."""

from functools import partial

import numpy as np
import torch
import torch_brain.batching
from torch.utils.data import DataLoader, Dataset

import tabcollate
from benchmarks import workloads
from benchmarks.routings import ranking_collator, ranking_table
from benchmarks.timing import best_times, check_equal, duration, print_table, race, times


def wrap_and_collate(library, rows):
    return library.collate(
        [
            {
                "padded": library.pad(row),
                "mask": library.track_mask(row),
                "chained": library.chain(row),
                "batch": library.track_batch(row),
            }
            for row in rows
        ]
    )


class RowByRow(Dataset):
    def __init__(self, frame):
        self.frame = frame

    def __len__(self):
        return len(self.frame)

    def __getitem__(self, index):
        return self.frame.iloc[index].to_dict()


def epoch(dataset):
    collate, order = tabcollate.LiteralEvalFloat32Collate(), torch.Generator().manual_seed(0)
    return list(DataLoader(dataset, 1024, shuffle=True, generator=order, collate_fn=collate))


def _row(name, against, ours, theirs):
    seconds = race({"ours": ours, against: theirs})
    return [
        name,
        duration(seconds["ours"]),
        f"{times(seconds[against] / seconds['ours'])} {against}",
    ]


def _rows():
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=n).astype("f4") for n in rng.integers(1, 201, 256)]
    for kind, rows in {"arrays": arrays, "tensors": list(map(torch.from_numpy, arrays))}.items():
        sides = (
            partial(wrap_and_collate, each, rows) for each in (tabcollate, torch_brain.batching)
        )
        yield _row(f"wrap and collate 256 ragged {kind}, four ways", "torch_brain", *sides)
    frame = workloads.training_rows(workloads.ROWS).to_pandas()
    sides = (partial(epoch, each) for each in (tabcollate.TableDataset(frame), RowByRow(frame)))
    yield _row("`TableDataset`: 4,096 training rows, shuffled, in 1,024s", "`df.iloc` rows", *sides)
    sides = (partial(epoch, tabcollate.TableDataset(frame, rows=each)) for each in (True, False))
    yield _row("the same with `rows=True`", "tables", *sides)
    yield _through_a_worker()


class _Ready:
    """Stands in for a collator that costs nothing, and gives one tensor."""

    def __init__(self, outputs):
        self.size = sum(tensor.nbytes for tensor in outputs.values())

    def __call__(self, table):
        return torch.zeros(self.size, dtype=torch.uint8)


def _through_a_worker(batches=20):
    table, collate = ranking_table(256), ranking_collator()
    options = {"batch_size": None, "num_workers": 1, "persistent_workers": True}
    loaders = [
        DataLoader([table] * batches, collate_fn=each, **options)
        for each in (collate, _Ready(collate(table)))
    ]
    check_equal(next(iter(loaders[0])), collate(table), "the worker")
    ours, ready = best_times({each: partial(list, each) for each in loaders}).values()
    against = f"{times(ready / ours)} one ready tensor"
    return ["the ranking table's 151 outputs through a worker", duration(ours / batches), against]


def run():
    print_table("In a DataLoader", ["workload", "tabcollate", "against"], _rows())
