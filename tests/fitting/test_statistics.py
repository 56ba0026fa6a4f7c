"""What steps learn: how exactly, in how many passes, and in how much memory."""

import dataclasses
import math
import statistics
import sys
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pytest
import torch
from helpers import nan, same

from tabcollate import (
    Bucketize,
    Clip,
    CollateError,
    MinMax,
    Pad,
    Quantile,
    Scalar,
    Stack,
    Standardize,
)
from tabcollate import LiteralEvalFloat32Collate as Collate

ROWS = 150_000
RNG = np.random.default_rng(0)
NORMAL, COIN = RNG.normal(size=ROWS), RNG.random(ROWS) < 0.5
IN_ONE_PASS = {
    "normal": NORMAL,
    "heavy tail": np.exp(4 * NORMAL),
    "epoch times": 1.7e9 + RNG.random(ROWS) * 60,
    "epoch times and zeros": np.where(COIN, 0, 1.7e18 + RNG.integers(1e12, size=ROWS)),
    "ties at a round number": np.where(COIN, -1.5, NORMAL),
}
IN_MORE = {
    "ties at another": np.where(COIN, 0.99, NORMAL),
    "a cluster amid others": np.where(COIN, 1.7e9 + RNG.random(ROWS), NORMAL * 1e9),
}
COLUMNS = IN_ONE_PASS | IN_MORE


class Counted:
    def __init__(self, batches):
        self.batches, self.passes = batches, 0

    def __iter__(self):
        self.passes += 1
        return iter(self.batches)


def learnt(step, data):
    return Collate(rest=Scalar(transform=step)).fit(data).columns["x"].transform


@pytest.mark.parametrize("name", COLUMNS)
def test_quantiles_are_within_a_thousandth_in_rank(name):
    column = COLUMNS[name]
    data = Counted([{"x": part} for part in np.array_split(column, 3)])
    values, shares = learnt(Quantile(), data).values, np.linspace(0, 1, 1000)
    below, up_to = (np.sort(column).searchsorted(values, side) / ROWS for side in ("left", "right"))
    assert max((below - shares).max(), (shares - up_to).max()) <= 0.001
    assert (values[0], values[-1]) == (column.min(), column.max())
    assert data.passes == (1 if name in IN_ONE_PASS else 2)


def test_they_are_exact_where_there_are_few_distinct_values():
    column = RNG.choice(NORMAL[:30_000], ROWS)
    edges = learnt(Bucketize(buckets=50), {"x": column}).edges
    assert list(edges) == np.quantile(column, np.arange(1, 50) / 50).tolist()


@pytest.mark.skipif(sys.version_info < (3, 11), reason="pstdev is not correctly rounded")
@pytest.mark.parametrize("scale", [5e-324, 1e-200, 1, 1e300])
def test_moments_are_correctly_rounded(scale):
    column = [*(NORMAL[:5000] * 100 * scale).tolist(), 0.0]
    expected = Standardize(statistics.mean(column), statistics.pstdev(column))
    assert learnt(Standardize(), {"x": column}) == expected


def test_no_order_or_split_of_the_rows_shows():
    table, names = pa.table(COLUMNS), list(COLUMNS)
    steps = [Standardize(), MinMax(), Quantile(), Bucketize(buckets=9), Clip(quantiles=(0.2, 0.7))]
    columns = {type(step).__name__: Stack(names, transform=step) for step in steps}
    shuffled = table.take(RNG.permutation(ROWS))
    pieces = [shuffled[:1], shuffled[1:40_000], shuffled[:0], shuffled[40_000:]]
    whole, split = (Collate(columns=columns).fit(data).to_config() for data in (table, pieces))
    assert whole == split


def test_memory_does_not_grow_with_the_rows():
    def peak(count):
        tracemalloc.start()
        try:
            learnt(Quantile(), ({"x": RNG.normal(size=50_000)} for _ in range(count)))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(40) < 1.2 * peak(4)


def test_a_step_that_learns_from_another_takes_one_more_pass_and_reports_no_cell_twice():
    data, seen = Counted([{"x": [0, 1, 2, "?"]}, {"x": [3, 1000]}]), []
    steps = [Clip(quantiles=(0, 0.75)), MinMax()]
    collate = Collate(rest=Scalar(transform=steps), errors="skip", on_error=seen.append).fit(data)
    assert collate.columns["x"].transform == (Clip(0, 3), MinMax(0, 3))
    assert (data.passes, len(seen)) == (2, 1)
    assert collate.fit({"x": [1, 5]}).columns["x"].transform == (Clip(1, 4), MinMax(1, 4))


def test_so_it_does_for_a_subclass_that_routes_by_key():
    class Routing(Collate):
        def recipe_for(self, key):
            return super().recipe_for(key) or Scalar(transform=[MinMax(), Standardize()])

    data = Counted([{"a": [0, 4], "b": [1, 3]}])
    collate = Routing(columns={"a": Scalar(transform=[Standardize(), MinMax()])}).fit(data)
    same(collate({"a": [1], "b": [1]}), {"a": torch.tensor([0.25]), "b": torch.tensor([-1.0])})
    assert data.passes == 2


def test_data_that_can_be_read_only_once_is_refused_if_that_is_not_enough():
    batches = iter([{"x": [1, 2]}])
    with pytest.raises(CollateError, match="Pass a list of batches"):
        learnt([MinMax(), Standardize()], batches)
    assert list(batches)  # it was not used up
    with pytest.raises(CollateError, match="Pass a list of batches"):
        learnt(Quantile(), iter([{"x": IN_MORE["ties at another"]}]))


@pytest.mark.parametrize("step", [MinMax(), Quantile(), Bucketize(buckets=2)], ids=repr)
def test_a_column_without_a_finite_value_teaches_nothing(step):
    with pytest.raises(CollateError, match=r"'b'.* no value"):
        Collate(columns={"x": Stack(["a", "b"], transform=step)}).fit({"a": [1], "b": [np.inf]})


def test_a_column_that_is_nearly_all_zero_keeps_two_buckets():
    batch = {"x": [0] * 19 + [3]}
    collate = Collate(rest=Scalar(transform=Bucketize(buckets=4))).fit(batch)
    assert collate(batch)["x"].tolist() == [2] * 19 + [3]


def test_each_field_of_a_routed_column_learns_its_own_statistics():
    batch = {"x": [{"a": 1, "b": 10}, {"a": 3, "b": 30}]}
    collate = Collate(columns={"x": Scalar(transform=[Standardize(), MinMax()])}).fit(batch)
    assert {key: each.tolist() for key, each in collate(batch).items()} == {
        "x.a": [0, 1],
        "x.b": [0, 1],
    }


@pytest.mark.parametrize(
    ("pieces", "mean"),
    [
        ([[[1, 3]], [[5, 7]]], 4.0),
        ([[[[1, 10], [3, 30]]], [None], ["[[5, 50]]"]], (3.0, 30.0)),
        ([[[[1, 2]]], [[[3, 4, 5]]]], 3.0),
        ([[np.ones((2, 2))], [np.ones((1, 2)) * [4, 7]]], (2.0, 3.0)),
    ],
)
def test_one_statistic_or_one_per_coordinate(pieces, mean):
    collate = Collate(rest=Pad(transform=Standardize(), max_length=1)).fit(
        iter({"x": each} for each in pieces)
    )
    assert collate.columns["x"].transform.mean == pytest.approx(mean)


def test_statistics_are_of_what_the_earlier_steps_give():
    collate = Collate(rest=Scalar(transform=[np.sqrt, Standardize(std=2)])).fit(
        {"x": [1, 9], "y": [4, math.inf]}
    )
    assert [collate.columns[key].transform[1] for key in "xy"] == [Standardize(2, 2)] * 2


def test_learnt_statistics_are_learnt_again_wherever_they_were_put():
    collate = Collate(rest=Scalar(transform=Standardize())).fit({"x": [1, 3]})
    learnt = collate.columns["x"]
    collate.columns["x"] = dataclasses.replace(learnt, fill=0)
    collate.columns["y"] = dataclasses.replace(
        learnt, source="x", transform=[learnt.transform, abs]
    )
    made = collate.fit({"x": [100, 300]})({"x": [0, None]})
    same(made["x"], [-2, 0])
    same(made["y"], [2, nan])


def test_a_column_that_is_constant_but_for_rounding():
    collate = Collate(rest=Scalar(transform=Standardize())).fit({"x": [0.1 + 0.2, 0.3]})
    assert collate.columns["x"].transform.std == 1
