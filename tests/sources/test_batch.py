"""Every kind of batch, and the same tensors from every container."""

import collections
import copy
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from helpers import containers, naive_pad, nan, nested_lists, one, rank_of, same
from hypothesis import assume, given
from hypothesis import strategies as st

from tabcollate import CollateError, Drop, Keep, LiteralEvalFloat32Collate, Pad, Scalar
from tabcollate import LiteralEvalFloat32Collate as Collate

COLUMNS = {"b": [1, 2], "a": ["[1, 2]", "[3]"], "c": [[1.5], [2.5, 3.5]]}
EXPECTED = {
    "b": torch.tensor([[1.0], [2]]),
    "a": torch.tensor([[1, 2], [3, nan]]),
    "c": torch.tensor([[1.5, nan], [2.5, 3.5]]),
}
Row = collections.namedtuple("Row", COLUMNS)
BATCHES = {
    "dict": dict,
    "table": pa.table,
    "record batch": pa.record_batch,
    "stream": lambda columns: pa.table(columns).to_reader(1),
    "pandas": lambda columns: pd.DataFrame(columns, index=[7, 3]),
    "pandas from arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow from pandas": lambda columns: pa.Table.from_pandas(
        pd.DataFrame(columns, index=["p", "q"])
    ),
    "polars": pl.DataFrame,
    "rows": lambda columns: pa.table(columns).to_pylist(),
    "named rows": lambda columns: [Row(**row) for row in pa.table(columns).to_pylist()],
    "series rows": lambda columns: [row for _, row in pd.DataFrame(columns).iterrows()],
    "records": lambda columns: pd.DataFrame(columns).to_records(index=False),
}


@pytest.mark.parametrize("kind", BATCHES)
def test_every_kind_of_batch(kind):
    columns = copy.deepcopy(COLUMNS)
    result = LiteralEvalFloat32Collate()(BATCHES[kind](columns))
    same(result, EXPECTED)
    assert list(result) == list(COLUMNS)
    assert columns == COLUMNS


@st.composite
def ragged_columns(draw, values):
    rank = draw(st.integers(0, 3))
    cells = st.none() | values
    for _ in range(rank):
        cells = st.none() | nested_lists(cells, 1, 3)
    rows = draw(st.lists(cells, min_size=1, max_size=6))
    assume(rank_of(rows) == rank + 1)  # else only Arrow's type would know the rank
    return rows, rank


@given(ragged_columns(st.floats(width=32)), st.randoms())
def test_floats_from_every_container_and_in_any_order(drawn, random):
    rows, rank = drawn
    expected = naive_pad(rows)
    for column in containers(rows, rank, pa.float64()).values():
        same(one(column, reshape_1d_features=False), expected)
    order = random.sample(range(len(rows)), len(rows))
    for column in containers([rows[i] for i in order], rank, pa.float64()).values():
        same(one(column, reshape_1d_features=False), expected[order])


@given(ragged_columns(st.integers(-(2**63), 2**63 - 1)))
def test_integers_from_every_container(drawn):
    rows, rank = drawn
    recipe = Pad(dtype=torch.int64, fill=-1, value=-2, max_length=2)
    results = [one(column, recipe) for column in containers(rows, rank, pa.int64()).values()]
    for result in results[1:]:
        same(result, results[0])


def test_plain_columns_are_cast_together_into_tensors_of_their_own():
    frame = pd.DataFrame(np.arange(12.0).reshape(3, 4)).rename(columns=str)
    for batch in (frame, pa.table(frame), dict(frame.items())):
        result = LiteralEvalFloat32Collate()(batch)
        same(torch.cat(list(result.values()), 1), frame.to_numpy().tolist())
        weight = torch.ones(1, requires_grad=True)
        loss = (result["0"] * weight).sum()
        result["1"].mul_(weight)
        loss.backward()
        assert weight.grad.item() == 12


def test_empty_batches():
    collate = LiteralEvalFloat32Collate()
    assert collate({}) == collate([]) == collate(pa.table({})) == {}
    for batch in ({"x": []}, pd.DataFrame({"x": []}), pa.table({"x": pa.array([], pa.int8())})):
        assert collate(batch)["x"].shape == (0, 1)


def test_keys_need_not_be_text():
    assert list(LiteralEvalFloat32Collate()(pd.DataFrame([[1, 2]]))) == [0, 1]


@pytest.mark.parametrize(
    ("batch", "column", "row", "words"),
    [
        ({"a": [1, 2], "b": [1]}, "b", None, "same length"),
        ({"a": np.ones(2), "b": np.ones(1)}, "b", None, "same length"),
        ({"a": [1, 2], "b": "[1, 2, 3]"}, "b", None, "same length"),
        ([{"a": 1}, {"a": 1, "b": 2}], "b", 0, "lacks"),
        ([{"a": 1}, (1, 2)], None, 1, "mapping"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "a", None, "several"),
        (pa.table([[1], [2]], ["a", "a"]), "a", None, "several"),
        (np.ones((2, 2)), None, None, "expected a batch"),
        (pa.chunked_array([[1]]), None, None, "expected a batch"),
        (pa.array([1]), None, None, "expected a batch"),
        (pd.Series([1]), None, None, "expected a batch"),
        ("[1]", None, None, "expected a batch"),
    ],
)
def test_refusals(batch, column, row, words):
    with pytest.raises(CollateError, match=words) as caught:
        LiteralEvalFloat32Collate()(batch)
    assert (caught.value.column, caught.value.row) == (column, row)


def test_a_dropped_column_is_never_read():
    class Trap:
        def __getattr__(self, name):
            raise AssertionError(name)

    collate = LiteralEvalFloat32Collate(columns={"junk": Drop()})
    for batch in ({"junk": Trap(), "a": [1]}, [{"a": 1, "junk": Trap()}, {"a": 1}]):
        assert list(collate(batch)) == ["a"]


@pytest.mark.parametrize(
    "hold",
    [lambda table: table, lambda table: table.to_batches()[0], pa.Table.to_pandas],
    ids=["table", "record batch", "frame"],
)
def test_columns_of_one_name_may_be_dropped(hold):
    batch = hold(pa.table([["a"], [1.5], ["b"]], names=["note", "x", "note"]))
    for collate in (Collate(columns={"note": Drop()}), Collate(columns={"x": None}, rest=Drop())):
        for each in (batch, collate.parse(batch)):
            same(collate(each), {"x": torch.tensor([[1.5]])})
        assert len(collate.fit(batch).check(batch)) == 0
    with pytest.raises(CollateError, match="several columns"):
        Collate(columns={"n": Keep(source="note")}, rest=Drop())(batch)


def test_rows_that_each_have_a_key_of_their_own_take_linear_memory():
    def peak(count):
        rows = [{"x": row, f"own{row}": 1} for row in range(count)]
        collate = Collate(
            columns={"x": None, "own3": Scalar(absent="missing", fill=0)}, rest=Drop()
        )
        tracemalloc.start()
        try:
            batch = collate(rows)
            assert batch["own3"].nonzero().tolist() == [[3]]
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2000) < 6 * peak(500)
    with pytest.raises(CollateError, match=r"'own0', row 1: the row lacks"):
        Collate()([{f"own{row}": 1} for row in range(40)])
