"""`compare` shows how far each source has moved from what `fit` saw."""

import json
import math
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from tabcollate import (
    CollateError,
    Drop,
    Hash,
    Log1p,
    MultiHot,
    Pad,
    Scalar,
    Stack,
    Standardize,
    TimePart,
    Vocabulary,
)
from tabcollate import LiteralEvalFloat32Collate as Collate

ROWS = 5000


def sample(seed):
    rng = np.random.default_rng(seed)
    return {
        "price": np.where(rng.random(ROWS) < 0.1, np.nan, rng.lognormal(size=ROWS)),
        "change": rng.normal(size=ROWS),
        "latitude": 37.7 + rng.random(ROWS) / 10,
        "flag": rng.random(ROWS) < 0.05,
        "zero": np.zeros(ROWS),
        "count": rng.poisson(3, ROWS),
        "city": [f"c{n}" for n in rng.zipf(2, ROWS).clip(max=30)],
        "shop": [f"s{n}" for n in rng.integers(0, 40, ROWS)],
        "size": rng.choice(["S", "M", "L"], ROWS).tolist(),
        "kind": rng.choice(["x", "y"], ROWS).tolist(),
        "tags": ["|".join(rng.choice(list("abcde"), n, False)) for n in rng.integers(0, 4, ROWS)],
        "items": [rng.integers(0, 50, n).tolist() for n in rng.integers(0, 6, ROWS)],
    }


def make():
    columns = {
        "dense": Stack(["price", "change", "zero"], transform=[Log1p(), Standardize()], fill=0),
        "count": Scalar(dtype=torch.int32),
        "city": Scalar(vocabulary=Vocabulary(max_size=10)),
        "shop": Scalar(vocabulary=Hash(2**20)),
        "size": Scalar(vocabulary=["S", "M", "L"], unknown=3),
        "kind": Scalar(vocabulary=Vocabulary(closed=True)),
        "tags": MultiHot(vocabulary=Vocabulary()),
        "history": Pad(source="items", take=slice(-1), max_length=2, vocabulary=Vocabulary()),
    }
    return Collate(columns=columns)


TRAIN, LATER = sample(0), sample(1)


@pytest.fixture(scope="module")
def collate():
    return Collate.from_config(json.loads(json.dumps(make().fit(TRAIN).to_config())))


def by_column(table):
    return {row["column"]: row for row in table.to_pylist()}


def test_the_training_data_has_not_moved(collate):
    table = collate.compare(TRAIN)
    names = ["key", "column", "missing_at_fit", "missing_now", "unknown", "distance"]
    assert table.column_names == names
    rows = by_column(table)
    assert rows.keys() == TRAIN.keys()
    assert max(table["distance"].to_pylist()) < 1e-6
    assert table["missing_at_fit"] == table["missing_now"]
    assert rows["price"]["key"] == "dense"
    assert rows["price"]["missing_now"] == np.isnan(TRAIN["price"]).mean()
    empty, items = TRAIN["items"].count([]), sum(map(len, TRAIN["items"]))
    assert rows["items"]["missing_now"] == empty / (empty + items)
    known = collate.columns["city"].vocabulary.labels
    assert rows["city"]["unknown"] == np.mean([city not in known for city in TRAIN["city"]])


def test_data_like_it_is_near(collate, tmp_path):
    pq.write_table(pa.table(LATER), tmp_path / "later.parquet")
    table = collate.compare(tmp_path / "later.parquet")
    distances = table["distance"].to_pylist()
    assert 0 < distances[0] < 0.06
    assert distances == sorted(distances, reverse=True)
    assert table == collate.compare(pa.table(LATER).to_batches(700))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("price", lambda cells: cells * 100),
        ("price", lambda cells: [None] * ROWS),
        ("change", lambda cells: -abs(cells)),
        ("latitude", lambda cells: cells + 0.1),
        ("flag", lambda cells: ~cells),
        ("zero", lambda cells: cells + 1e-9),
        ("count", lambda cells: cells * 1.5 + 20),
        *((name, lambda cells: [*map(str.upper, cells)]) for name in ("city", "shop", "tags")),
        *((name, lambda cells: ["new"] * ROWS) for name in ("size", "kind")),
        ("items", lambda cells: [[item + 100 for item in cell] for cell in cells]),
    ],
)
def test_a_column_that_has_changed_comes_first(collate, name, change):
    first, second = collate.compare(LATER | {name: change(LATER[name])}).to_pylist()[:2]
    assert first["column"] == name
    assert second["distance"] < 0.06 < 0.5 < first["distance"] <= 1


def test_the_distance_is_jensen_and_shannons():
    collate = Collate(rest=Scalar(vocabulary=Vocabulary())).fit({"x": ["a", "b"]})
    (row,) = collate.compare({"x": ["a", "a", "z", None]}).to_pylist()
    assert (row["missing_at_fit"], row["missing_now"], row["unknown"]) == (0, 0.25, 0.25)
    assert row["distance"] == pytest.approx(math.sqrt(0.5))


def test_columns_that_have_come_or_gone(collate):
    data = {name: cells for name, cells in LATER.items() if name != "count"} | {
        "new": TRAIN["city"]
    }
    rows = by_column(collate.compare(data))
    assert (rows["count"]["missing_now"], rows["count"]["distance"]) == (1, 1)
    assert "count" not in by_column(collate.for_serving("count").compare(data))


def test_the_counts_do_not_depend_on_the_pieces(collate):
    pieces = pa.table(TRAIN).sort_by("price").to_batches(333)
    assert make().fit(pieces).to_config()["fitted"] == collate.to_config()["fitted"]


@pytest.mark.parametrize("distinct", [12, 13, 10**5])
def test_the_counts_of_a_column_take_at_most_2_kb(distinct):
    values = np.random.default_rng(0).normal(size=distinct).repeat(10**6 // distinct) * -1e-101
    config = Collate(dtype=torch.float64).fit({"x": values}).to_config()
    size = len(json.dumps(config, indent=1))
    del config["fitted"]["distributions"]
    assert 100 < size - len(json.dumps(config, indent=1)) <= 2000


def test_without_counts_it_says_to_fit():
    earlier = Collate.load(Path(__file__).parents[1] / "release/038c764/fitted_by_rest.json")
    for collate in (earlier, Collate(columns={"age": None}, rest=Drop())):
        with pytest.raises(CollateError, match=r"fit\(\)"):
            collate.compare({"age": [1]})
    assert len(collate.fit({"age": [1]}).compare({"age": [1]})) == 1


@pytest.mark.parametrize("then", [[], [Standardize()]])
def test_a_part_of_a_time_is_compared_and_not_the_time(then):
    rng = np.random.default_rng(0)
    hours = 24 * rng.integers(0, 99, ROWS) + rng.integers(8, 18, ROWS)
    times = np.datetime64("2024-01-01", "s") + hours.astype("m8[h]")
    hour = Scalar(source="t", transform=[TimePart("hour"), *then])
    collate = Collate(columns={"hour": hour}).fit({"t": times})
    later, at_night = (
        collate.compare({"t": times + np.timedelta64(shift, "h")})["distance"][0].as_py()
        for shift in (24 * 400, 12)
    )
    assert (later, at_night) == (0, 1)
