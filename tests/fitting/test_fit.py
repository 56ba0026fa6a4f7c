"""What fit learns and fixes, and that it does not depend on how the data is cut up."""

import dataclasses
import json
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
import torch
from helpers import nan, same

from tabcollate import (
    Chain,
    CollateError,
    CollateWarning,
    Drop,
    Hash,
    Jagged,
    Keep,
    MultiHot,
    Pad,
    Scalar,
    Stack,
    Standardize,
    Vocabulary,
)
from tabcollate import LiteralEvalFloat32Collate as Collate

RNG = np.random.default_rng(0)
COUNT = 300
FRAME = pd.DataFrame(
    {
        "far": 1e9 + RNG.normal(size=COUNT),
        "holes": np.where(RNG.random(COUNT) < 0.3, nan, RNG.exponential(size=COUNT)),
        "constant": 0.1,
        "city": [None if n > 25 else f"c{n}" for n in RNG.zipf(1.5, COUNT)],
        "genres": [
            "|".join(RNG.choice(["Sci Fi", "b", "c, d"], n, False))
            for n in RNG.integers(0, 4, COUNT)
        ],
        "items": [str(RNG.integers(0, 30, n).tolist()) for n in RNG.integers(0, 6, COUNT)],
    }
)


def make(**options):
    items = Vocabulary(min_count=2)
    columns = {
        "dense": Stack(["far", "holes", "constant"], transform=Standardize(), dtype=torch.float64),
        "city": Scalar(vocabulary=Vocabulary(max_size=5)),
        "genres": MultiHot(vocabulary=Vocabulary()),
        "history": Pad(source="items", take=slice(-1), max_length=2, vocabulary=items),
        "target": Scalar(source="items", take=-1, vocabulary=items),
    }
    return Collate(columns=columns, **options)


def labels(collate, key="x"):
    return collate.columns[key].vocabulary.labels


def by_count(seen):
    counts = Counter(seen)
    return sorted(counts, key=lambda label: (-counts[label], label.encode()))


def test_labels_are_by_count_then_by_text_over_whole_columns():
    collate = make().fit(FRAME)
    assert labels(collate, "city") == by_count(FRAME.city.dropna())[:5]
    assert labels(collate, "genres") == by_count(
        g for cell in FRAME.genres for g in cell.split("|") if g
    )
    assert labels(collate, "history") == by_count(
        str(item) for cell in FRAME["items"] for item in json.loads(cell)
    )
    assert collate.columns["history"].vocabulary is collate.columns["target"].vocabulary
    assert collate.columns["genres"].separator == "|"


def test_a_source_counts_once_and_spellings_count_together():
    shared = Vocabulary(min_count=3)
    columns = {
        "x": Scalar(vocabulary=shared),
        "again": Scalar(source="x", vocabulary=shared),
        "y": Pad(vocabulary=shared),
    }
    data = {"x": [7, "a", "a", "7.0", None, "", "", ""], "y": [[7.0]] + [[None]] * 7}
    assert labels(Collate(columns=columns).fit(data)) == ["7"]
    assert shared.labels is None


def test_statistics_are_scikit_learns():
    scaler = pytest.importorskip("sklearn.preprocessing").StandardScaler()
    expected = scaler.fit_transform(FRAME[["far", "holes", "constant"]].to_numpy())
    collate = make().fit(FRAME[start : start + 7] for start in range(0, COUNT, 7))
    np.testing.assert_allclose(collate(FRAME)["dense"], expected, atol=1e-6)
    np.testing.assert_allclose(collate.columns["dense"].transform.std, scaler.scale_, rtol=1e-6)


def written(tmp_path, suffix):
    for start in range(0, COUNT, 100):
        part, path = FRAME[start : start + 100], tmp_path / f"{start}.{suffix}"
        part.to_csv(path, index=False) if suffix == "csv" else part.to_parquet(path, index=False)
    return tmp_path


SOURCES = {
    "table": lambda _: pa.table(FRAME),
    "encoded": lambda _: FRAME.astype({"city": "category", "genres": "category"}),
    "polars": lambda _: pl.from_pandas(FRAME),
    "rows": lambda _: FRAME.to_dict("records"),
    "columns": lambda _: FRAME.to_dict("list"),
    "single rows, backwards": lambda _: (FRAME[row : row + 1] for row in reversed(range(COUNT))),
    "parquet": lambda path: written(path, "parquet"),
    "csv": lambda path: str(written(path, "csv")),
    "dataset": lambda path: pyarrow.dataset.dataset(written(path, "parquet")),
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_same_fit(source, tmp_path):
    expected, actual = make().fit(FRAME), make().fit(SOURCES[source](tmp_path))
    torch.testing.assert_close(actual(FRAME), expected(FRAME), equal_nan=True, atol=1e-6, rtol=0)
    assert {**actual.columns, "dense": 0} == {**expected.columns, "dense": 0}


def test_more_distinct_cells_than_wait_for_their_separator():
    cells = [f"a{n % 211};b{n % 223}" for n in range(45_000)]
    pieces = [pa.table({"x": cells[start : start + 9000]}) for start in range(0, len(cells), 9000)]
    collate = Collate(rest=Pad(vocabulary=Vocabulary()))
    assert labels(collate.fit(pieces)) == by_count(
        label for cell in cells for label in cell.split(";")
    )
    with pytest.raises(CollateError, match="separator="):
        collate.fit([*pieces, pa.table({"x": ["a|b"] * 9000})])


def test_a_separator_that_few_cells_show_is_asked_for():
    data = {"x": ["New York", "Oslo", "Rome"]}
    with pytest.raises(CollateError, match=r"column 'x'.*separator=' '.*that no cell has"):
        Collate(rest=MultiHot(vocabulary=Vocabulary())).fit(data)
    for separator, first in [(" ", ["New", "York"]), ("|", ["New York"])]:
        collate = Collate(rest=MultiHot(vocabulary=Vocabulary(), separator=separator)).fit(data)
        assert set(labels(collate)) == {*first, "Oslo", "Rome"}


UNROUTED = {
    "n": [1, None],
    "deep": ["[[1]]", None],
    "m": [{"a": 1}, {"b": [2]}],
    "at": pa.array([1, None], pa.timestamp("s")),
    "s": [{"p": 1}, {"q": 2}],
}


def test_a_row_alone_gives_the_keys_ranks_and_units_of_any_batch():
    collate = Collate(columns={"stack": Stack(["s"], fill=0)}).fit(UNROUTED)
    whole = collate(UNROUTED)
    alone = collate(
        [{"n": None, "deep": None, "m": None, "at": "1970-01-01 00:00:01", "s": '{"q": 2}'}]
    )
    assert {key: value.ndim for key, value in alone.items()} == {
        key: value.ndim for key, value in whole.items()
    }
    same(alone["at"], whole["at"][:1])
    same(alone["stack"], [[0, 2]])
    assert {key: len(spec.shape) for key, spec in collate.output_spec().items()} == {
        key: value.ndim for key, value in whole.items()
    }


@pytest.mark.parametrize(
    ("change", "column"),
    [
        ({"n": [[1], [2]]}, "n"),
        ({"new": [1, 2]}, "new"),
        ({"m": [{"zzz": 1}] * 2}, "m.zzz"),
        ({"deep": [[[[1]]]] * 2}, "deep"),
        ({"n": None}, "n"),
        ({"s": [{"p": [1, 2]}] * 2}, "s.p"),
    ],
)
def test_what_contradicts_the_fit_is_an_error(change, column):
    collate = Collate(columns={"stack": Stack(["s"], fill=0)}).fit(UNROUTED)
    with pytest.raises(CollateError) as caught:
        collate({name: cells for name, cells in (UNROUTED | change).items() if cells is not None})
    assert caught.value.column == column


def test_fitting_again_starts_afresh_and_extend_keeps_codes():
    def new():
        return Collate(
            columns={
                "n": Pad(transform=Standardize()),
                "fixed": Scalar(vocabulary=Vocabulary(["z"])),
            },
            rest=Scalar(vocabulary=Vocabulary(max_size=3)),
        )

    first = {"x": ["b", "a"], "n": [[1], [3]], "fixed": ["p", "q"]}
    second = {"x": ["d", "d", "c", "a"], "n": [[9]] * 4, "fixed": ["p"] * 4}
    for collate in (new().fit(first), Collate.from_config(new().fit(first).to_config())):
        before = collate(first)
        assert labels(collate.fit(second, extend=True)) == ["a", "b", "d"]
        same(collate(first), before)
        other = {"y": ["k"], "n": [[[1, 2]]], "fixed": ["p"]}
        assert collate.fit(other).columns == new().fit(other).columns
        assert labels(collate, "fixed") == ["z"]


def test_a_failed_fit_changes_nothing():
    collate = make().fit(FRAME)
    before = collate.to_config()
    with pytest.raises(CollateError) as caught:
        collate.fit([FRAME, FRAME.assign(far=[1] * 5 + ["x"] * (COUNT - 5))])
    assert (caught.value.column, caught.value.row) == ("far", COUNT + 5)
    for data in ([], FRAME[:0], FRAME.drop(columns="city"), 5):
        with pytest.raises(CollateError):
            collate.fit(data)
    assert collate.to_config() == before


def test_what_needs_fitting_says_so():
    for use in (make(), make().parse, make().check, lambda _: make().output_spec()):
        with pytest.raises(CollateError, match=r"fit\(\)"):
            use(FRAME)


def test_a_fitted_recipe_is_an_ordinary_one():
    collate = make().fit(FRAME)
    whole = dataclasses.replace(collate.columns["history"], take=None, max_length=None)
    codes = Collate(columns={"history": whole})({"items": ["[1, 2, 3]"]})["history"]
    assert whole.vocabulary.decode(codes) == [["1", "2", "3"]]


def test_output_spec():
    columns = make().columns | {
        "fixed": Pad(source="items", length=4, lengths="n", vocabulary=["0"], unknown=5),
        "flat": Chain(source="items", offsets=True, dtype="int32"),
        "jagged": Jagged(source="items"),
        "kept": Keep(source="city"),
    }
    collate = Collate(columns=columns, dtype=torch.bfloat16).fit(FRAME)
    spec, batch = collate.output_spec(), collate(FRAME)
    assert {key: each.dtype for key, each in spec.items()} == {
        key: getattr(each, "dtype", None) for key, each in batch.items()
    }
    assert {key: (each.shape[1:], each.categories) for key, each in spec.items()} == {
        "dense": ((3,), None),
        "city": ((), 8),
        "genres": ((6,), None),
        "history": ((None,), 33),
        "target": ((), 33),
        "fixed": ((4,), 6),
        "jagged": ((None,), None),
        **dict.fromkeys(["n", "flat", "flat_offsets", "kept"], ((), None)),
    }
    assert {each.shape[0] for each in spec.values()} == {None}


def test_progress_is_shown_on_request(capsys):
    make().fit(FRAME)
    assert not capsys.readouterr().err
    make().fit(FRAME, progress=True)
    assert "rows" in capsys.readouterr().err


def test_a_struct_whose_name_is_not_a_string():
    batch = {0: [{"a": 1}]}
    same(Collate().fit(batch)(batch), Collate()(batch))


@pytest.mark.parametrize(
    "cells",
    [
        ["a b c"] * 100 + ["a b, c"] * 6,
        ["Film Noir"] * 100 + ["War|Drama"] * 4,
        ["a,b"] * 100 + ["c;d"] * 10,
        ["a|b"] * 30 + ["['a', 'b']"] * 3,
    ],
    ids=range(4),
)
def test_cells_that_speak_against_the_separator(cells):
    with pytest.raises(CollateError, match="separator="):
        Collate(rest=Pad(vocabulary=Vocabulary())).fit({"x": cells})


def test_a_piece_that_shows_no_separator_or_no_fields():
    pieces = [{"x": ["(no genres listed)"], "m": [{}]}, {"x": ["a|b"] * 2, "m": [{"a": 1}] * 2}]
    columns = {"x": MultiHot(vocabulary=Vocabulary()), "s": Stack(["m"])}
    collate = Collate(columns=columns).fit(iter(pieces))
    assert (labels(collate), collate.columns["s"].names) == (
        ["a", "b", "(no genres listed)"],
        ("m.a",),
    )


def test_parse_of_fitted_fields():
    table = pa.table({"x": [{"a": 1.0}, {"a": 3.0}]})
    collate = Collate(rest=Scalar(transform=Standardize())).fit(table)
    same(collate(collate.parse(table))["x.a"], [-1, 1])


def test_output_spec_says_no_more_than_it_knows():
    collate = Collate(columns={"x": Pad(vocabulary=Hash(2), value=50)})
    assert collate.output_spec()["x"].categories == 51
    with pytest.raises(CollateError, match="wrapper"):
        Collate().fit({"x": Pad(mask=True)([[1]])}).output_spec()


def test_fit_notices_an_identify_column_that_the_data_lacks():
    data = {"id": [1], "user": [{"id": 2}]}
    Collate(identify=["id", "user.id"]).fit(data)
    with pytest.warns(CollateWarning, match="column 'idd': identify= names it"):
        Collate(identify=["idd"]).fit(data)


def test_a_row_of_totals_is_not_fitted_on(tmp_path):
    path = tmp_path / "x.csv"
    collate = Collate(columns={"x": Scalar(transform=Standardize())}, rest=Drop())
    path.write_text("name,x\na,1\nb,3\nTotal,4\n")
    with pytest.raises(CollateError, match=r"row of totals.*Remove it"):
        collate.fit(path)
    path.write_text("name,x\na,1\nb,3\n")
    assert collate.fit(path).columns["x"].transform == Standardize(2, 1)


def test_the_fields_of_a_routed_struct_each_learn_their_own():
    data = {"x": [{"a": 1, "b": 10}, {"a": 3, "b": 30}]}
    expected = dict.fromkeys(["x.a", "x.b"], torch.tensor([-1.0, 1.0]))
    collate = Collate(columns={"x": Scalar(transform=Standardize())})
    for _ in range(2):
        same(collate.fit(iter([data]))(data), expected)
    chained = Collate(columns={"x": Scalar(transform=[Standardize(), Standardize()])})
    same(chained.fit(data)(data), expected)
