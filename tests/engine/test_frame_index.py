"""A frame's index is not a column unless it is routed, however it is stored."""

import pickle

import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
import torch
from helpers import same

import tabcollate as tc
from tabcollate import Drop, Scalar, Stack, Standardize
from tabcollate import LiteralEvalFloat32Collate as Collate

INDEXES = {
    "named": pd.Index([5, 9, 6], name="user"),
    "unnamed": pd.Index([5, 9, 6]),
    "text": pd.Index(["a", "b", "[c"], name="user"),
    "range": pd.RangeIndex(3, name="user"),
    "named by a number": pd.Index([5, 9, 6], name=7),
    "named as a column": pd.Index([5, 9, 6], name="x"),
    "levels": pd.MultiIndex.from_arrays([["a", "b", "c"], [5, 9, 6]], names=["shop", "user"]),
    "half named": pd.MultiIndex.from_arrays([["a", "b", "c"], [5, 9, 6]], names=[None, "user"]),
}
X = torch.tensor([[1.0], [2.0], [3.0]])
USERS = torch.tensor([5.0, 9.0, 6.0])
# Arrow warns that it turns a number into text where it names an index.
pytestmark = pytest.mark.filterwarnings("ignore:The DataFrame has non-str index name")
every_index = pytest.mark.parametrize("index", INDEXES)
with_users = pytest.mark.parametrize("index", ["named", "levels", "half named"])


def frame_with(index, cells=("1", "2", "3")):
    return pd.DataFrame({"x": list(cells)}, INDEXES[index])


@pytest.fixture(params=["frame", "table", "record batch", "parquet"])
def hold(request, tmp_path):
    def through_parquet(frame):
        frame.to_parquet(tmp_path / "x.parquet")
        return pq.read_table(tmp_path / "x.parquet")

    return {
        "frame": lambda frame: frame,
        "table": pa.table,
        "record batch": pa.RecordBatch.from_pandas,
        "parquet": through_parquet,
    }[request.param]


class PerBatch(Collate):
    def collate_batch(self, batch_data):
        self.names = list(batch_data)
        return super().collate_batch(batch_data)


class PerValue(Collate):
    def collate_value_to_tensor(self, value):
        return super().collate_value_to_tensor(value)


every_class = pytest.mark.parametrize("cls", [Collate, PerBatch, PerValue])


@every_class
@every_index
def test_it_is_left_out(index, hold, cls):
    batch, collate = hold(frame_with(index)), cls()
    same(collate(batch), {"x": X})
    assert cls is not PerBatch or collate.names == ["x"]
    same(cls(rest=Scalar())(batch), {"x": X[:, 0]})
    same(collate(collate.parse(batch)), {"x": X})
    assert len(collate.check(batch)) == 0
    same(collate.fit(batch)({"x": [1, 2, 3]}), {"x": X})
    same(collate(batch), {"x": X})


@every_index
def test_it_stays_out_when_rows_are_skipped(index, hold):
    batch, collate = hold(frame_with(index, "1?3")), Collate(errors="skip", on_error=id)
    same(collate(batch), {"x": X[::2]})
    same(collate(collate.parse(batch)), {"x": X[::2]})
    assert collate.check(batch)["column"].to_pylist() == ["x"]


@every_index
@pytest.mark.parametrize("options", [{}, {"rows": 2}, {"features": True, "target": []}], ids=str)
def test_describe_leaves_it_out(index, hold, options):
    report = tc.describe(hold(frame_with(index)), **options)
    assert list(report) == ["x"]


@every_index
def test_files_and_datasets(index, tmp_path):
    for name in "ab":
        frame_with(index).to_parquet(tmp_path / f"{name}.parquet")
    for data in (tmp_path / "a.parquet", tmp_path, pyarrow.dataset.dataset(tmp_path)):
        assert list(Collate().fit(data).output_spec()) == ["x"]
        assert list(tc.describe(data).columns) == ["x"]


@every_index
def test_describe_joins_pieces_whose_types_differ(index, hold):
    pieces = [hold(frame_with(index)), hold(frame_with(index, [1, 2, 3]))]
    assert list(tc.describe(pieces)) == ["x"]


@every_index
@pytest.mark.parametrize("rows", [False, True])
def test_through_a_data_loader(index, hold, rows):
    dataset = tc.TableDataset(hold(frame_with(index)), rows=rows)
    same(next(iter(torch.utils.data.DataLoader(dataset, 3, collate_fn=Collate()))), {"x": X})


@every_class
@with_users
@pytest.mark.parametrize("cells", ["123", [1, "2", 3]], ids=["in Arrow", "objects"])
@pytest.mark.parametrize("how", ["table", "rows", "joined", "pickled"])
def test_a_dataset_keeps_a_level_for_a_routing_that_names_it(index, cls, cells, how):
    dataset = tc.TableDataset(frame_with(index, cells), rows=how == "rows")
    assert list(dataset[0]) == ["x"]
    if how == "joined":
        dataset = torch.utils.data.ConcatDataset([dataset])
    elif how == "pickled":
        dataset = pickle.loads(pickle.dumps(dataset))
    (batch,) = torch.utils.data.DataLoader(dataset, 3, collate_fn=lambda batch: batch)
    same(cls()(batch), {"x": X})
    same(cls(columns={"user": Scalar()})(batch), {"x": X, "user": USERS})


def test_a_datasets_batch_is_a_frame_with_the_index_again():
    batch = tc.TableDataset(frame_with("levels")).__getitems__([2, 0])
    assert batch.to_pandas().index.tolist() == [("c", 6), ("a", 5)]


@every_class
@with_users
@pytest.mark.parametrize(
    ("columns", "wanted"),
    [
        ({"user": Scalar()}, {"user": USERS}),
        ({"user": Scalar(absent="skip")}, {"user": USERS}),
        ({"user": None}, {"user": USERS[:, None]}),
        ({"u": Stack(["user"])}, {"u": USERS[:, None]}),
        ({"user": Drop()}, {}),
    ],
    ids=["recipe", "optional", "default", "source", "dropped"],
)
def test_a_routed_level_is_a_column(index, hold, cls, columns, wanted):
    frame, collate = frame_with(index), cls(columns=columns)
    batch = hold(frame)
    same(collate(batch), {"x": X, **wanted})
    same(collate(collate.parse(batch)), {"x": X, **wanted})
    same(collate.fit(batch)(batch), {"x": X, **wanted})
    pd.testing.assert_frame_equal(frame, frame_with(index))


@with_users
def test_a_routed_level_is_learnt_from_and_names_bad_rows(index, hold):
    collate = Collate(columns={"user": Scalar(transform=Standardize())}, identify=["user"])
    collate.fit(hold(frame_with(index)))
    assert collate.columns["user"].transform.mean == pytest.approx(20 / 3)
    assert collate.check(hold(frame_with(index, "1?3")))["user"].to_pylist() == [9]


def test_a_column_that_fit_saw_is_still_used_as_an_index(hold):
    collate = Collate().fit(frame_with("named").reset_index())
    same(collate(hold(frame_with("named"))), {"x": X, "user": USERS[:, None]})


def test_one_collator_tells_an_index_from_a_column_of_its_name():
    table, collate = pa.table(frame_with("named")), Collate()
    assert list(collate(table)) == ["x"]
    assert list(collate(table.replace_schema_metadata())) == ["x", "user"]


@every_class
def test_an_unnamed_index_is_known_without_the_metadata(cls):
    table = pa.table(frame_with("unnamed")).replace_schema_metadata()
    same(cls()(table), {"x": X})
    same(cls(columns={"u": Scalar(source="__index_level_0__")})(table), {"x": X, "u": USERS})


def test_a_range_is_routed_from_a_file_once_its_values_are_saved(tmp_path):
    frame_with("range").to_parquet(tmp_path / "x.parquet", index=True)
    batch = Collate(columns={"user": Scalar()})(pq.read_table(tmp_path / "x.parquet"))
    same(batch["user"], torch.arange(3.0))
