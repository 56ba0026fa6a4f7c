"""errors, on_error, identify and check."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from helpers import nan, same

from tabcollate import (
    CollateError,
    CollateWarning,
    Drop,
    MultiHot,
    Pad,
    Scalar,
    Stack,
    Standardize,
    Vocabulary,
)
from tabcollate import LiteralEvalFloat32Collate as Collate

GOOD = {
    "id": 0,
    "n": "1",
    "ids": "[1, 2]",
    "tied": "3 4",
    "emb": "[1, 2]",
    "m": '{"a": 1}',
    "tag": "a",
    "hot": "0",
}
BAD = [
    ("n", "x", "n"),
    ("n", "999", "n"),
    ("n", "[1, 2]", "n"),
    ("ids", "[1, 2", "ids"),
    ("tied", "3", "tied"),
    ("tied", "3 x", "tied"),
    ("emb", "[1, 2, 3]", "emb"),
    ("m", '{"a": ', "m"),
    ("m", '{"a": "x"}', "m.a"),
    ("tag", "?", "tag"),
    ("hot", "5", "hot"),
]
COLUMNS = {
    "id": Scalar(dtype=torch.int64),
    "n": Scalar(dtype=torch.int8, fill=-1),
    "ids": Pad(dtype=torch.int64),
    "tied": Pad(like="ids", fill=-1),
    "dense": Stack(["emb", "m.a"], fill=-1),
    "tag": Scalar(vocabulary=["a"], fill=-1),
    "hot": MultiHot(2),
}
ROWS = [GOOD | {"id": row} for row in range(2 * len(BAD) + 1)]
for place, (name, cell, _) in enumerate(BAD):
    ROWS[2 * place + 1] |= {name: cell}
EXPECTED = [(2 * place + 1, column) for place, (*_, column) in enumerate(BAD)]
HOLDERS = {
    "rows": list,
    "table": pa.Table.from_pylist,
    "chunks": lambda rows: pa.concat_tables([pa.Table.from_pylist([row]) for row in rows]),
    "frame": pd.DataFrame,
    "polars": pl.DataFrame,
    "numpy": lambda rows: {name: np.array([row[name] for row in rows]) for name in GOOD},
}


def make(errors, seen, columns=COLUMNS):
    return Collate(columns=columns, errors=errors, on_error=seen.append, identify=["id"])


@pytest.mark.parametrize("holder", HOLDERS)
def test_skip_takes_the_row_from_every_output(holder):
    batch, seen = HOLDERS[holder](ROWS), []
    expected = Collate(columns=COLUMNS)(ROWS[::2])
    collate = make("skip", seen)
    same(collate(batch), expected)
    assert [(error.row, error.column) for error in seen] == EXPECTED
    assert all(
        error.identity == {"id": error.row} and f"(id={error.row})" in str(error) for error in seen
    )
    same(collate(collate.parse(batch)), expected)
    assert sorted(error.identity["id"] for error in seen[len(BAD) :]) == [
        row for row, _ in EXPECTED
    ]


@pytest.mark.parametrize("holder", HOLDERS)
def test_missing_keeps_the_row(holder):
    blanked = [dict(row) for row in ROWS]
    for row, (name, *_) in zip(blanked[1::2], BAD, strict=True):
        row |= {name: "nan nan" if name == "tied" else None} | (
            {"tied": None} if name == "ids" else {}
        )
    batch, seen = HOLDERS[holder](ROWS), []
    collate, expected = make("missing", seen), Collate(columns=COLUMNS)(blanked)
    same(collate(batch), expected)
    assert [(error.row, error.column) for error in seen] == EXPECTED
    same(collate(collate.parse(batch)), expected)


@pytest.mark.parametrize("holder", HOLDERS)
def test_check(holder):
    collate = Collate(columns=COLUMNS, identify=["id"])
    table = collate.check(HOLDERS[holder](ROWS))
    assert table.column_names == ["row", "column", "problem", "cell", "id"]
    assert list(zip(table["id"].to_pylist(), table["column"].to_pylist(), strict=True)) == EXPECTED
    assert table["cell"].to_pylist()[:8] == [cell for _, cell, _ in BAD[:8]]
    clean = collate.check(HOLDERS[holder](ROWS[::2]))
    assert (len(clean), clean.schema) == (0, table.schema)


def test_check_lists_each_bad_cell_of_a_row():
    table = Collate(columns={"s": Stack(["a", "b"])}).check(
        {"a": ["x", 1], "b": ["y", "z"], "c": ["w", 1]}
    )
    assert [(row["row"], row["column"]) for row in table.to_pylist()] == [
        (0, "a"),
        (0, "b"),
        (0, "c"),
        (1, "b"),
    ]


def test_raise_has_the_identity_too():
    with pytest.raises(CollateError, match=r"row 1 \(id=1\)") as caught:
        Collate(columns=COLUMNS, identify=["id", "elsewhere"])(ROWS[:2])
    assert pickle.loads(pickle.dumps(caught.value)).identity == {"id": 1}


def test_without_on_error_a_column_is_warned_about_once():
    collate = Collate(errors="skip")
    with pytest.warns(CollateWarning) as caught:
        collate({"a": ["x", "y", 1], "b": [1, "z", 1]})
    assert [str(each.message)[:10] for each in caught] == ["column 'a'", "column 'b'"]
    same(collate({"a": ["w", 2], "b": [1, 1]})["a"], [[2]])


@pytest.mark.parametrize("errors", ["skip", "missing"])
def test_what_always_raises(errors):
    collate = Collate(columns={"x": Pad()}, errors=errors, on_error=id, max_padding_bytes=1000)
    for batch, message in [
        ({"y": [1]}, "no such column"),
        ({"x": [1], "y": [1, 2]}, "same length"),
        ({"x": ["?", [1] * 999, [1]]}, "row 1: padding"),
    ]:
        with pytest.raises(CollateError, match=message):
            collate(batch)


def test_a_cell_that_can_not_be_missing_says_so():
    with pytest.raises(CollateError, match=r"row 1.*'\?'.*fill="):
        Collate(dtype=torch.int64, errors="missing")({"x": [1, "?"]})


def test_rows_that_lack_a_key_and_errors_of_a_hook():
    class Positive(Collate):
        def collate_value_to_numpy(self, value):
            for row in np.flatnonzero(np.asarray(value) < 0)[:1]:
                raise CollateError("it is negative. Fix it.", row=int(row))
            return super().collate_value_to_numpy(value)

    assert Positive(errors="skip", on_error=id)(pd.DataFrame({"x": [-1, 2, -3, 4]}))[
        "x"
    ].tolist() == [[2], [4]]
    same(
        Collate(errors="skip", on_error=id)([{"x": 1, "y": 1}, {"x": 2}, {"x": 3, "y": 1}])["x"],
        [[1], [3]],
    )


@pytest.mark.parametrize("errors", ["skip", "missing"])
def test_fit_follows_errors(errors):
    columns = {
        "id": Drop(),
        "x": Pad(vocabulary=Vocabulary()),
        "n": Scalar(transform=Standardize()),
    }
    seen, data = [], {"id": [5, 6, 7], "x": ["(500) Days|a", "b|c", "a"], "n": [1, "?", 3]}
    collate = make(errors, seen, columns).fit(iter([data, data]))
    assert collate.columns["x"].vocabulary.labels == [
        "a",
        "(500) Days",
        *"bc" * (errors == "missing"),
    ]
    assert collate.columns["n"].transform == Standardize(2, 1)
    assert [(error.row, error.identity) for error in seen] == [(1, {"id": 6}), (4, {"id": 6})]


def test_work_is_linear_however_many_rows_are_bad():
    seen = []

    def counted(values):
        seen.append(len(values))
        return values

    collate = Collate(
        columns={"a": Scalar(transform=counted), "b": Scalar(dtype=torch.int8)},
        errors="skip",
        on_error=id,
    )
    assert len(collate({"a": [1, 1, "?", 1] * 1000, "b": [1, 999, 1, "?"] * 1000})["a"]) == 1000
    assert sum(seen) < 3 * 4000


def test_one_odd_row_does_not_outvote_the_others():
    batch = {"x": [1, 2, {"a": 1}, 4]}
    for collate in (
        Collate(errors="skip", on_error=id),
        Collate(errors="skip", on_error=id).fit(batch),
    ):
        same(collate(batch), {"x": torch.tensor([[1.0], [2.0], [4.0]])})
    with pytest.raises(CollateError, match="only a few rows"):
        Collate(errors="skip")([{"x": 1}, {"x": 1}, {"x": 1, "z": 3}])


@pytest.mark.parametrize("hold", [list, pa.array])
def test_a_row_that_contradicts_the_fit_is_skipped(hold):
    collate = Collate(errors="skip", on_error=id).fit({"m": [{"a": 1}], "n": [1]})
    made = collate(
        {"m": hold([{"a": 1}, {"a": 2, "other": 3}, {"a": 3}]), "n": hold([None, None, [1, 2]])}
    )
    same(made, {"m.a": torch.tensor([[1.0]]), "n": torch.tensor([[nan]])})


def test_faults_of_many_layouts_are_found_together():
    seen = []

    @dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
    class Counted(MultiHot):
        def layout(self, *columns):
            seen.append(1)
            return super().layout(*columns)

    collate = Collate(rest=Counted(3), errors="missing", on_error=id)
    assert len(collate({f"c{n}": [7, 1] for n in range(40)})) == 40
    assert len(seen) < 10 * 40
