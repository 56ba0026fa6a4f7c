"""TableDataset's rows are dicts to everyone else, and a table to the collator."""

import copy
import datetime
import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from helpers import run_python, same
from torch.utils.data import ConcatDataset, DataLoader, StackDataset, Subset, default_collate

import tabcollate
from tabcollate import CollateError, Drop, Pad, TableDataset
from tabcollate import LiteralEvalFloat32Collate as Collate

PLAIN = [{"a": row, "b": [row + 0.25, row + 0.5]} for row in range(4)]
TYPED = pa.table(
    {
        "time": pa.array([5, 6, 7], pa.timestamp("s")),
        "map": pa.array([[(8, 1)], [(9, 2)], []], pa.map_(pa.int8(), pa.int64())),
        "x": pa.array([[], [1.5], None], pa.list_(pa.float32())),
    }
)


def rows(data=PLAIN, indices=range(4)):
    return TableDataset(data, rows=True).__getitems__(indices)


@pytest.mark.parametrize(
    "read",
    [
        lambda batch: batch,
        lambda batch: [dict(row) for row in batch],
        lambda batch: [{**row} for row in batch],
        lambda batch: [{} | row for row in batch],
        lambda batch: [row.copy() for row in batch],
        lambda batch: [dict(zip(row, row.values(), strict=True)) for row in batch],
        lambda batch: list(map(copy.copy, batch)),
        lambda batch: json.loads(json.dumps(batch)),
        lambda batch: pickle.loads(pickle.dumps(batch)),
        lambda batch: pd.DataFrame(batch).to_dict("records"),
        lambda batch: pa.Table.from_pylist(batch).to_pylist(),
        copy.deepcopy,
    ],
    ids=range(12),
)
def test_rows_are_dicts(read):
    assert read(rows()) == PLAIN


@pytest.mark.parametrize("collate", [default_collate, tabcollate.collate, Collate()])
def test_collates_take_them_as_they_take_plain_rows(collate):
    same(collate(rows()), collate(PLAIN))
    same(collate([PLAIN[0], *rows()[1:]]), collate(PLAIN))
    same(collate([*rows()[:3], PLAIN[3]]), collate(PLAIN))
    same(collate([{"in": row} for row in rows()]), collate([{"in": row} for row in PLAIN]))


def test_the_collator_makes_no_python_values():
    dataset, collate = TableDataset({"x": np.ones((20, 5000))}, rows=True), Collate()

    def peak(convert):
        tracemalloc.start()
        collate(list(map(convert, dataset.__getitems__(range(20)))))
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(dict) - peak(lambda row: row) > 20 * 5000 * 24


def test_changes_to_rows_are_collated_and_leave_the_table_alone():
    dataset = TableDataset(TYPED, rows=True)
    batch = dataset.__getitems__([1, 1, 0])
    batch[0]["x"].append(2**24 + 1)
    batch[1]["time"] += datetime.timedelta(seconds=3)
    for row in batch:
        row["new"] = len(row.pop("map"))
    expected = {
        "time": [[6], [9], [5]],
        "x": [[1.5, 2**24 + 1], [1.5, 0], [0, 0]],
        "new": [[1]] * 3,
    }
    collated = Collate(columns={"x": Pad(value=0)}, dtype=torch.float64)(batch)
    assert {key: value.tolist() for key, value in collated.items()} == expected
    assert list(dataset) == TYPED.to_pylist()


def test_a_key_that_one_row_lost():
    batch = rows()
    del batch[2]["b"]
    with pytest.raises(CollateError, match="lacks this key") as caught:
        Collate()(batch)
    assert (caught.value.column, caught.value.row) == ("b", 2)
    assert list(Collate(columns={"b": Drop()})(batch)) == ["a"]


@pytest.mark.parametrize("as_rows", [False, True])
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1], [0], [2, 1]])
def test_concat_dataset_keeps_units_and_maps(order, as_rows):
    joined = ConcatDataset([TableDataset(part, rows=as_rows) for part in (TYPED[:1], TYPED[1:])])
    (batch,) = DataLoader(joined, batch_sampler=[order], collate_fn=Collate())
    same(batch, Collate()(TYPED.take(order)))
    assert batch["time"].flatten().tolist() == [5 + row for row in order]


def test_stack_dataset():
    def collate(pairs):
        return [Collate()(side) for side in zip(*pairs, strict=True)]

    sides = TYPED, TYPED.take([2, 1, 0])
    stacked = StackDataset(*(TableDataset(side, rows=True) for side in sides))
    (batch,) = DataLoader(stacked, 3, collate_fn=collate)
    for actual, side in zip(batch, sides, strict=True):
        same(actual, Collate()(side))
    named = StackDataset(u=TableDataset(PLAIN, rows=True), v=TableDataset(PLAIN[::-1], rows=True))
    (batch,) = DataLoader(named, 4)
    assert (batch["u"]["a"].tolist(), batch["v"]["a"].tolist()) == ([0, 1, 2, 3], [3, 2, 1, 0])


@pytest.mark.parametrize("wrap", [lambda dataset: dataset, lambda dataset: Subset(dataset, [1, 0])])
def test_readers_that_need_rows_are_told_so(wrap):
    dataset = wrap(TableDataset(PLAIN))  # whose columns are as many as a batch's rows
    stacked = StackDataset(u=dataset, v=dataset)
    for loader in (
        *(
            DataLoader(stacked, 2, collate_fn=each)
            for each in (None, Collate(), tabcollate.collate)
        ),
        DataLoader(StackDataset(dataset, dataset), 2),
        DataLoader(dataset, 2),
        DataLoader(dataset, 2, collate_fn=lambda batch: Collate()(list(batch))),
    ):
        with pytest.raises(CollateError, match="rows=True"):
            list(loader)


@pytest.mark.slow
def test_importing_leaves_default_collate_alone():
    result = run_python(
        "from torch.utils.data._utils.collate import default_collate_fn_map as handlers\n"
        "before = dict(handlers)\n"
        "import tabcollate\n"
        "assert handlers == before"
    )
    assert result.returncode == 0, result.stderr


def test_a_pickled_dataset_still_gives_rows():
    assert (
        pickle.loads(pickle.dumps(TableDataset(PLAIN, rows=True))).__getitems__([1]) == PLAIN[1:2]
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*pin_memory")
def test_hugging_face_s_trainer_with_its_defaults(tmp_path):
    transformers = pytest.importorskip("transformers")

    class Line(torch.nn.Linear):
        def forward(self, x, labels):
            return {"loss": (super().forward(x).squeeze(1) - labels).square().mean()}

    def slope(as_rows, collate):
        data = {"x": [[1.0], [-1.0]] * 8, "labels": [2.0, -2.0] * 8, "unused": ["a"] * 16}
        options = {"learning_rate": 0.2, "num_train_epochs": 30, "save_strategy": "no"}
        arguments = transformers.TrainingArguments(tmp_path, report_to=[], use_cpu=True, **options)
        model = Line(1, 1, bias=False)
        transformers.Trainer(model, arguments, collate, TableDataset(data, rows=as_rows)).train()
        return model.weight.item()

    for collate in (None, Collate(reshape_1d_features=False)):
        assert slope(True, collate) == pytest.approx(2, abs=0.2)
        with pytest.raises(TypeError, match="rows=True" if collate else None):
            slope(False, collate)
