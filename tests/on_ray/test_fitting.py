"""A fit on Ray learns what a fit on the whole table learns."""

import threading
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
import ray
import torch
from fitting import random_tables

from tabcollate import (
    Bucketize,
    Clip,
    CollateError,
    Drop,
    LiteralEvalFloat32Collate,
    Log1p,
    MultiHot,
    Pad,
    Quantile,
    Scalar,
    Stack,
    Standardize,
    Vocabulary,
)

pytestmark = pytest.mark.usefixtures("local_ray")

ROWS, BAD_ROWS = 600, [5, 100, 433]


def make_table():
    """The first rows show neither the separator, nor the ranks, nor the fields."""
    random = np.random.default_rng(0)
    rows = []
    for row in range(ROWS):
        items = random.zipf(1.5, row % 5).clip(max=200).tolist()
        genres = random.choice(["Drama", "Film Noir", "War"], 1 + (row > 50) * (row % 3), False)
        rows.append(
            {
                "id": row,
                "time": 1e9 + random.normal(),
                "spend": str(random.lognormal()) if row % 7 else "",
                "city": f"c{random.integers(150)}",  # many tie, and many are too rare
                "genres": "|".join(genres),
                "items": str(items),
                "prices": random.normal(size=len(items)).tolist(),
                "unrouted": "[1, 2]" if row > 50 else "",
                "user": f'{{"age": {row % 60}}}' if row > 50 else None,
            }
        )
    return pa.Table.from_pylist(rows)


TABLE = make_table()
SPOILT = TABLE.set_column(
    2,
    "spend",
    pa.array(
        ["oops" if row in BAD_ROWS else c for row, c in enumerate(TABLE["spend"].to_pylist())]
    ),
)


def collator(cls=LiteralEvalFloat32Collate, **options):
    items = Vocabulary(max_size=30)
    columns = {
        "dense": Stack(["time", "user.age"], transform=Standardize(), fill=0),
        "spend": Scalar(transform=[Log1p(), Standardize()], fill=0),
        "ranks": Stack(["time", "user.age"], transform=[Clip(quantiles=(0.1, 0.9)), Quantile()]),
        "buckets": Pad(source="prices", transform=Bucketize(buckets=5)),
        "city": Scalar(vocabulary=Vocabulary(min_count=3)),
        "genres": MultiHot(vocabulary=Vocabulary()),
        "history": Pad(source="items", take=slice(-1), vocabulary=items),
        "prices": Pad(take=slice(-1), like="history", transform=Standardize(), fill=0),
        "target": Scalar(source="items", take=-1, vocabulary=items),
        "id": Drop(),
    }
    return cls(columns=columns, **options)


def in_blocks(table, *cuts):
    bounds = zip([0, *cuts], [*cuts, len(table)], strict=True)
    return [table[start:stop] for start, stop in bounds]


def assert_same_fit(actual, expected):
    assert actual.to_config() == expected.to_config()
    torch.testing.assert_close(actual(TABLE), expected(TABLE), equal_nan=True)


@pytest.mark.parametrize(
    "dataset",
    [
        lambda: ray.data.from_arrow(TABLE),
        lambda: ray.data.from_arrow(in_blocks(TABLE, 1, 1, 40, 599)),
        lambda: ray.data.from_arrow(in_blocks(TABLE, 10, 300)[::-1]),
        lambda: ray.data.from_pandas([each.to_pandas() for each in in_blocks(TABLE, 1, 40, 300)]),
    ],
    ids=["one block", "tiny and empty blocks", "reversed", "pandas"],
)
def test_the_blocks_make_no_difference(dataset):
    actual = collator().fit(dataset())
    assert set(actual.columns["genres"].vocabulary.labels) == {"Drama", "Film Noir", "War"}
    assert_same_fit(actual, collator().fit(TABLE.to_pandas()))


def test_skipped_rows_do_not_count_and_each_is_reported_here():
    seen, lock = [], threading.Lock()

    def report(error):  # which can't be pickled, and need not be
        with lock:
            seen.append(error)

    collate = collator(errors="skip", on_error=report, identify=["id"])
    collate.fit(ray.data.from_arrow(in_blocks(SPOILT, 100, 101, 400)))  # one block is all bad
    assert sorted((error.identity["id"], error.column) for error in seen) == [
        (row, "spend") for row in BAD_ROWS
    ]
    good = TABLE.take(np.delete(np.arange(ROWS), BAD_ROWS))
    expected = collator(errors="skip", on_error=report, identify=["id"]).fit(good.to_pandas())
    assert_same_fit(collate, expected)


def test_a_bad_cell_fails_the_fit_and_changes_nothing():
    collate = collator(identify=["id"])
    before = collate.to_config()
    with pytest.raises(CollateError, match="oops") as raised:
        collate.fit(ray.data.from_arrow(in_blocks(SPOILT[200:], 100)))
    assert (raised.value.column, raised.value.identity) == ("spend", {"id": 433})
    assert collate.to_config() == before


def test_a_subclass_with_hooks():
    class Routing(LiteralEvalFloat32Collate):
        def recipe_for(self, key):
            recipe = super().recipe_for(key)
            return Pad(transform=Standardize()) if key == "unrouted" and recipe is None else recipe

        def collate_value_to_tensor(self, value):
            return super().collate_value_to_tensor(value).half()

    reported = []

    def report(error):
        reported.append(error.column)

    actual, expected = (collator(Routing, errors="skip", on_error=report) for _ in range(2))
    actual.fit(ray.data.from_arrow(in_blocks(SPOILT, 40, 300)))
    assert reported == ["spend"] * len(BAD_ROWS)
    assert_same_fit(actual, expected.fit(SPOILT.to_pandas()))
    assert set(actual(TABLE[-1:])["unrouted"][0].round().tolist()) == {-1, 1}


def test_compare_counts_in_rays_tasks():
    collate, later = collator().fit(TABLE[:300]), TABLE[300:]
    compared = collate.compare(ray.data.from_arrow(in_blocks(later, 1, 40)))
    assert compared == collate.compare(later)
    assert compared["distance"][0].as_py() > 0


@pytest.mark.slow
def test_rays_readers_give_what_the_others_give(tmp_path, data_context):
    data_context.execution_options.preserve_order = True
    outcomes = Counter()
    for seed in range(4):
        routing, readers = random_tables.write(seed, tmp_path), random_tables.read(tmp_path)
        on_ray = {
            "csv by ray": ray.data.read_csv(str(tmp_path / "t.csv")),
            "jsonl by ray": ray.data.read_json(str(tmp_path / "t.jsonl")),
            "parquet by ray": ray.data.read_parquet(str(tmp_path / "t.parquet")),
        }
        readers |= {name: dataset.materialize() for name, dataset in on_ray.items()}
        outcomes += random_tables.check(routing, readers, [*on_ray, "jsonl by path"], tmp_path)
    assert outcomes["same"] > 0.8 * outcomes.total()
