"""TableDataset in a real DataLoader."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from helpers import objects, same
from torch.utils.data import DataLoader, DistributedSampler, Subset

from tabcollate import CollateError, Pad, Scalar, TableDataset
from tabcollate import LiteralEvalFloat32Collate as Collate

COLUMNS = {"id": list(range(10)), "x": [str([i] * (i + 1)) for i in range(10)]}
collate = Collate(columns={"id": Scalar(dtype=torch.int64), "x": Pad(lengths=True)})


def ids_of(loader):
    ids = []
    for batch in loader:
        assert (
            batch["x"][:, 0].tolist() == batch["id"].tolist() == (batch["x_lengths"] - 1).tolist()
        )
        ids += batch["id"].tolist()
    return ids


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame(COLUMNS, index=range(20, 0, -2)),
        pl.DataFrame(COLUMNS),
        pa.concat_tables([pa.table(COLUMNS)[:3], pa.table(COLUMNS)[3:]]),
        pd.DataFrame(COLUMNS).astype("category"),
        COLUMNS,
    ],
    ids=type,
)
def test_each_row_comes_once_as_arrow(data):
    dataset = TableDataset(data)
    assert isinstance(dataset.__getitems__([1]), pa.Table)
    torch.manual_seed(0)
    ids = ids_of(DataLoader(dataset, 4, shuffle=True, collate_fn=collate))
    assert sorted(ids) == COLUMNS["id"] != ids
    assert dataset[1] == dataset[-9] == {"id": 1, "x": "[1, 1]"}
    with pytest.raises(IndexError):
        dataset[10]


def test_samplers_and_subsets():
    dataset = TableDataset(COLUMNS)
    samplers = [DistributedSampler(dataset, 2, rank) for rank in range(2)]
    shards = [ids_of(DataLoader(dataset, 2, sampler=each, collate_fn=collate)) for each in samplers]
    assert sorted(shards[0] + shards[1]) == COLUMNS["id"]
    assert ids_of(DataLoader(Subset(dataset, [7, 2]), 2, collate_fn=collate)) == [7, 2]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader will")
@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_workers(context):
    loader = DataLoader(
        TableDataset(COLUMNS), 4, collate_fn=collate, num_workers=2, multiprocessing_context=context
    )
    assert ids_of(loader) == COLUMNS["id"]


@pytest.mark.parametrize(
    "column",
    [
        objects([[1, 2], "[3]"]),
        objects([np.ones((1, 2)), np.ones((2, 1))]),
        objects([np.ma.array([1, 2], mask=[0, 1]), None]),
        [[np.ma.array([1, 2], mask=[0, 1])], []],
        [torch.ones(2), torch.ones(1)],
        [[1, 2], b"3"],
        [np.array([1], "i1"), np.array([1.5])],
        [np.float32(1.5), 2**30],
        [pd.Timestamp(1), pd.Timestamp(2)],
        np.arange(8, dtype=">f4").reshape(2, 2, 2),
        np.ma.array([1, 2], mask=[1, 0]),
        [{"a": 1}, {"b": 2}],
        [np.float16(1.5), 2],
        [np.array([1.5], "f2"), [3]],
        [np.array([5, 7], "M8[s]"), None],
        np.array([5, 7], "M8[10s]"),
        [[datetime.date(1970, 1, 1)], [datetime.date(1970, 1, 2)]],
        [datetime.datetime(1970, 1, 1), 5],
        np.array([[1, 2], [3, 4]]).view(np.matrix),
        [[1, 2], 3],
        [True, 2],
        [pd.Series([1]), range(2)],
        [np.ones(1, ">f4"), float("nan")],
        pa.array([[("1", 1)], []], pa.map_(pa.string_view(), pa.int8())),
        pa.ListArray.from_arrays([0, 1, 2], pa.RunEndEncodedArray.from_arrays([2], [1.5])),
    ],
    ids=range(25),
)
def test_any_column_collates_as_it_would_directly(column):
    for batch in ({"x": column}, {0: column}):
        same(Collate()(TableDataset(batch).__getitems__([0, 1])), Collate()(batch))
    same(Collate()(Collate().parse({"x": column})), Collate()({"x": column}))


def test_an_axis_of_size_zero():
    assert Collate()(TableDataset({"x": np.zeros((2, 0, 3))}).__getitems__([1]))["x"].shape == (
        1,
        0,
        3,
    )


def test_columns_of_different_lengths_are_refused():
    with pytest.raises(CollateError, match="same length"):
        TableDataset({"a": [1], "b": [1, 2]})
