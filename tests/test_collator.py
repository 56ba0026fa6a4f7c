"""Routing, hooks, pickling and threads."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from helpers import nan, same
from torch.utils.data import DataLoader

import tabcollate as tc
from tabcollate import Chain, CollateError, Drop, Pad, Scalar, Stack
from tabcollate import LiteralEvalFloat32Collate as Collate

TABLE = pa.table({"n": [1, None], "t": ["[1, 2]", "[3]"], "l": [[1.0], [2.0, 3.0]]})
HOOKS = ["__call__", "collate_batch", "collate_value_to_tensor", "collate_value_to_numpy"]


def test_the_designs_routing():
    batch = {
        "history": ["[1, 2, 3]"], "prices": [[1.5]], "tags": [["sale", "x"]], "age": [None],
        "score": [2], "embedding": ["[3 4]"], "label": [1], "note": ["text"],
    }  # fmt: skip
    collate = Collate(
        columns={
            "label": Scalar(dtype=torch.int64),
            "history": Pad(dtype=torch.int64, max_length=2, keep="last", mask=True),
            "prices": tc.pad8,
            "tags": Chain(dtype=torch.int64, vocabulary=["new", "sale"], unknown=2, offsets=True),
            "dense": Stack(["age", "score", "embedding"], fill=0),
        },
        rest=Drop(),
    )
    for each in (collate, pickle.loads(pickle.dumps(collate))):
        assert [(key, value.tolist()) for key, value in each(pa.table(batch)).items()] == [
            ("history", [[2, 3]]),
            ("history_mask", [[True, True]]),
            ("prices", [[1.5, 0, 0, 0, 0, 0, 0, 0]]),
            ("tags", [1, 2]),
            ("tags_offsets", [0, 2]),
            ("dense", [[0, 2, 3, 4]]),
            ("label", [1]),
        ]


@pytest.mark.parametrize(
    "columns", [{"histroy": Pad()}, {"histroy": Drop()}, {"m": Stack(["histroy"])}]
)
def test_a_missing_name_suggests_the_nearest(columns):
    with pytest.raises(CollateError, match="Did you mean 'history'") as caught:
        Collate(columns=columns)({"age": [1], "history": [1]})
    assert caught.value.column == "histroy"


@pytest.mark.parametrize("names", [["x", "x_mask"], ["x_mask", "x"]])
def test_keys_may_not_clash(names):
    with pytest.raises(CollateError, match="'x_mask'"):
        Collate(columns={"x": Pad(mask=True)})(pa.table(dict.fromkeys(names, (1,))))


def test_none_means_the_default_even_under_rest():
    assert list(Collate(columns={"t": None}, rest=Drop())(TABLE)) == ["t"]


def test_wrapped_columns_and_fields_have_a_recipe_of_their_own():
    collate = Collate(rest=Drop())
    expected = {"x": torch.tensor([[1.0, 0], [2, 3]]), "b": torch.tensor([0, 1, 1])}
    same(collate({"x": tc.pad(TABLE["l"]), "b": tc.track_batch(TABLE["l"]), "n": [1, 2]}), expected)
    same(
        collate([{"x": tc.pad(row), "b": tc.track_batch(row), "n": 1} for row in ([1], [2, 3])]),
        expected,
    )
    same(collate({"x": [None, tc.pad([1])]})["x"], [[0], [1]])
    with pytest.raises(CollateError, match="same length"):
        collate({"x": tc.pad([[1], [2]]), "y": tc.pad([[1]])})
    same(collate([tc.chain({"a": [1]}, True), tc.chain({"a": [2], "b": [3]}, True)])["b"], [3])


def recording(hook, **attributes):
    seen = []

    def override(self, data):
        seen.append(data)
        return getattr(Collate, hook)(self, data)

    return type("Recording", (Collate,), {hook: override, **attributes})(), seen


@pytest.mark.parametrize("hook", HOOKS)
def test_an_overridden_hook_gets_numpy_unless_it_asks_for_arrow(hook):
    collate, seen = recording(hook)
    same(collate(TABLE), Collate()(TABLE))
    columns = seen if "value" in hook else seen[0].values()
    assert [(type(column), column.dtype.kind) for column in columns] == [
        (np.ndarray, kind) for kind in "fOO"
    ]
    collate, seen = recording(hook, batch_format="pyarrow")
    same(collate(TABLE), Collate()(TABLE))
    assert seen == (TABLE.columns if "value" in hook else [TABLE])


@pytest.mark.parametrize("hook", HOOKS)
def test_the_way_through_numpy_loses_nothing(hook):
    table = pa.table(
        {
            "id": [2**53 + 1, None],
            "ids": [[2**53 + 1, None], None],
            "d": pa.array([None, 2**53 + 1]).dictionary_encode(),
            "s": [{"a": 2**53 + 1}, None],
            "m": pa.array([[(1, 2**53 + 1)], None], pa.map_(pa.int8(), pa.int64())),
            "time": pa.array([2**53 + 1, None], pa.timestamp("ns", "Asia/Tokyo")),
            "clock": pa.array([1, None], pa.time32("s")),
            "inner": pa.array([{"t": [1]}, None], pa.struct([("t", pa.list_(pa.timestamp("ms")))])),
            "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((2, 2, 2))),
        }
    )
    collate, _ = recording(hook)
    collate.rest = Pad(dtype=torch.int64, fill=-1)
    same(collate(table), Collate(rest=collate.rest)(table))


def test_hooks_run_in_order_and_value_hooks_serve_unrouted_columns_only():
    calls = []

    def override(hook):
        return lambda self, data: (calls.append(hook), getattr(Collate, hook)(self, data))[1]

    collate = type("All", (Collate,), {hook: override(hook) for hook in HOOKS})
    collate(columns={"n": Scalar(), "l": Drop()})(TABLE)
    assert calls == HOOKS


def test_a_hooks_result_is_used_and_never_aliases_the_input():
    class Raw(Collate):
        def collate_value_to_numpy(self, value):
            return value[::-1]

    values = np.arange(3, dtype="f4")
    result = Raw()({"x": values})["x"]
    same(result, [2, 1, 0], torch.float32)
    result.zero_()
    assert values.any()
    same(Raw()({"x": np.ones(1, "i8")})["x"], [1], torch.float32)  # as in michelangelo


def test_a_subclass_keeps_attributes_of_its_own():
    class Selecting(Collate):
        __slots__ = ("scale",)
        columns = ("n",)

        def collate_batch(self, batch_data):
            return super().collate_batch({n: batch_data[n] * self.scale for n in self.columns})

    collate = Selecting()
    collate.scale = 2
    same(copy.deepcopy(collate)(TABLE), {"n": torch.tensor([[2], [nan]])})


def test_errors_and_warnings_from_hooks_name_the_column():
    collate, _ = recording("collate_value_to_tensor")
    with pytest.raises(CollateError, match="column 'city', row 0"):
        collate(pd.DataFrame({"city": ["Oslo"]}))
    collate.lossy = "warn"
    with pytest.warns(tc.CollateWarning, match="column 'id'"):
        collate({"id": [2**24 + 1]})


def test_a_mixins_call_gets_numpy_too():
    class Mixin:
        def __call__(self, batch_data):
            return super().__call__({"n": batch_data["n"] * 2})

    same(type("Mixed", (Mixin, Collate), {})()(TABLE)["n"], [[2], [nan]])


def test_recipe_for_routes_by_key():
    class ByPrefix(Collate):
        def recipe_for(self, key):
            return Scalar(dtype=torch.int64) if key.startswith("id") else super().recipe_for(key)

    table = pa.table({"id": [2**53 + 1], "ids": [{"a": 1}], "x": [1], "y": [1]})
    result = ByPrefix(columns={"x": None}, rest=Drop())(table)
    assert {key: value.tolist() for key, value in result.items()} == {
        "id": [2**53 + 1],
        "ids.a": [1],
        "x": [[1]],
    }


def test_attributes_may_change_after_a_batch():
    collate = Collate()
    collate(TABLE)
    collate.numpy_dtype = np.float64
    collate.columns["l"] = Drop()
    assert {key: value.dtype for key, value in collate(TABLE).items()} == dict.fromkeys(
        "nt", torch.float64
    )
    assert Collate().columns == {}


def test_the_options_for_bad_rows_are_attributes():
    batch, seen = {"id": [7, 8], "x": ["?", "2"]}, []
    collate = Collate()
    assert (collate.errors, collate.on_error, collate.identify) == ("raise", None, ())
    with pytest.raises(CollateError):
        collate(batch)
    collate.errors, collate.on_error, collate.identify = "skip", seen.append, ["id"]
    same(collate(batch)["x"], [[2]])
    collate.errors = "missing"
    collate.identify.append("x")
    same(collate(batch)["x"], [[nan], [2]])
    assert [error.identity for error in seen] == [{"id": 7}, {"id": 7, "x": "?"}]
    collate.errors = "ignore"
    with pytest.raises(CollateError, match="errors must be one of"):
        collate(batch)


def test_a_subclass_sets_the_options_for_bad_rows_on_its_class():
    seen = []

    class Skipping(Collate):
        errors, identify = "skip", "id"

        def on_error(self, error):
            seen.append(error.identity)

    batch = {"id": [7, 8], "x": ["?", "2"]}
    same(Skipping()(batch)["x"], [[2]])
    assert seen == [{"id": 7}]
    with pytest.raises(CollateError, match="id=7"):
        Skipping(errors="raise")(batch)


def test_a_column_may_change_type_between_batches():
    collate = Collate()
    for cells, expected in [
        ([None], [[nan]]),
        ([1], [[1]]),
        ([1.5], [[1.5]]),
        (["[1, 2]"], [[1, 2]]),
        ([1], [[1]]),
    ]:
        same(collate(pa.table({"x": cells}))["x"], expected)


def test_eight_threads_get_what_one_gets():
    rng = np.random.default_rng(0)
    tables = [
        pa.table(
            {
                f"t{i % 11}": [str(rng.normal(size=n).tolist()) for n in rng.integers(0, 60, 80)]
                + ["[0x1]"],
                "n": np.arange(81) * i,
            }
        )
        for i in range(24)
    ]
    collate = Collate(columns={"n": Pad(mask=True)})
    expected = list(map(Collate(columns=collate.columns), tables))
    with ThreadPoolExecutor(8) as pool:
        for result, alone in zip(pool.map(collate, tables * 4), expected * 4, strict=True):
            same(result, alone)


def test_an_error_pickles_and_can_be_made_from_one_string():
    with pytest.raises(CollateError) as caught:
        Collate()({"x": ["[1]", "[y]"]})
    twin = pickle.loads(pickle.dumps(caught.value))
    assert (str(twin), twin.column, twin.row) == (str(caught.value), "x", 1)
    plain = CollateError("why")
    assert (str(plain), plain.column, plain.row) == ("why", None, None)
    assert isinstance(plain, ValueError)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
def test_an_error_comes_whole_from_a_dataloader_worker():
    rows = [{"it's": "[1]"}, {"it's": "[y]"}]
    batches = iter(
        DataLoader(rows, 2, collate_fn=Collate(), num_workers=1, multiprocessing_context="fork")
    )
    with pytest.raises(CollateError, match="row 1, character 1: expected a number") as caught:
        next(batches)
    assert (caught.value.column, caught.value.row) == ("it's", 1)
    assert list(batches) == []


def test_recipe_for_may_answer_differently_for_each_batch():
    class Changing(Collate):
        def recipe_for(self, key):
            return Scalar(vocabulary=self.labels)

    collate = Changing()
    for collate.labels in (["a", "b"], ["a", "b"], ["b", "a"]):
        assert collate({"x": ["a"]})["x"].item() == collate.labels.index("a")


@pytest.mark.parametrize(
    "read",
    [
        lambda batch: batch["l"],
        lambda batch: batch.get("l"),
        lambda batch: batch.pop("l"),
        lambda batch: batch.copy()["l"],
        lambda batch: {**batch}["l"],
        lambda batch: (batch | {})["l"],
        lambda batch: dict(batch.items())["l"],
        lambda batch: list(batch.values())[2],
        lambda batch: pd.DataFrame(batch)["l"].to_numpy(),
        lambda batch: pickle.loads(pickle.dumps(batch))["l"],
    ],
)
def test_a_dropped_column_is_converted_for_a_hook_only_if_it_looks(read):
    collate, seen = recording("collate_batch")
    collate.columns["l"] = Drop()
    assert list(collate(TABLE)) == ["n", "t"]
    assert isinstance(dict.__getitem__(seen[0], "l"), pa.ChunkedArray)
    column = read(seen[0])
    assert type(column) is np.ndarray
    assert [cell.tolist() for cell in column] == TABLE["l"].to_pylist()
