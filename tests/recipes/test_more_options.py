"""source, absent, take, like, transform, and flags that name their outputs."""

import itertools
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from helpers import containers, nan, one, outputs, refusal, same

import tabcollate
from tabcollate import (
    Chain,
    CollateError,
    Drop,
    Hash,
    Jagged,
    Keep,
    Log1p,
    Pad,
    Scalar,
    Stack,
    Standardize,
)
from tabcollate import LiteralEvalFloat32Collate as Collate

ROWS = [[1, 2, 3, 4, 5, 6], [], None, [7], [8, 9, 10]]
BOUNDS = [None, 0, 1, 4, -1, -4]


@pytest.mark.parametrize("form", ["list", "arrow", "text"])
def test_take_is_pythons_slice_and_comes_before_the_cut(form):
    column = containers(ROWS, 1, pa.int64())[form]
    for start, stop, step, limit, keep in itertools.product(
        BOUNDS, BOUNDS, [None, 2, -1], [None, 2], ["first", "last"]
    ):
        part, cut = (
            slice(start, stop, step),
            slice(limit) if keep == "first" else slice(-(limit or 99), None),
        )
        made = one(column, Jagged(take=part, max_length=limit, keep=keep))
        assert [row.tolist() for row in made.unbind()] == [(row or [])[part][cut] for row in ROWS]


@pytest.mark.parametrize("index", [0, 2, -1, -3, 9])
def test_take_on_scalar(index):
    expected = [(row or [])[index:][:1] if len(row or []) >= -index else [] for row in ROWS]
    for column in containers(ROWS, 1, pa.int64()).values():
        made = outputs(column, Scalar(take=index, dtype=torch.int64, fill=-1, valid="ok"))
        same(made["x"], [each[0] if each else -1 for each in expected], torch.int64)
        same(made["ok"], list(map(bool, expected)), torch.bool)


def test_what_is_not_taken_is_not_judged():
    same(one([["?", "a"]], Scalar(take=-1, vocabulary=["a"])), [0])
    same(one([[1, None]], Pad(take=slice(-1), dtype=torch.int64)), [[1]], torch.int64)


def test_source_and_named_flags():
    columns = {
        "ids": Pad(source="x", mask="attention_mask", lengths=True),
        "flat": Chain(source="x", offsets="at", dtype="int32"),
        "a": Scalar(source="m.a"),
        "raw": Keep(source="x"),
    }
    made = Collate(columns=columns)(
        {"x": ["[1, 2]", "[3]"], "m": [{"a": 1}, {"a": 2}], "y": [5, 6]}
    )
    assert list(made) == ["ids", "attention_mask", "ids_lengths", "flat", "at", "raw", "a", "y"]
    same(made["flat"], [1, 2, 3], torch.int32)
    same(made["a"], [1, 2])
    assert made["raw"] == ["[1, 2]", "[3]"]
    with pytest.raises(CollateError, match="two outputs"):
        Collate(rest=Pad(mask="mask"))({"x": [[1]], "y": [[2]]})


@pytest.mark.parametrize("hold", [dict, pa.table])
def test_like_recipes_with_other_sources_and_errors_name_the_source(hold):
    collate = Collate(columns={key: Scalar(source=key.upper(), dtype=torch.int8) for key in "abc"})
    same(
        collate(hold({"C": [3], "A": [1], "B": [2]})),
        {k: torch.tensor([v], dtype=torch.int8) for k, v in {"c": 3, "a": 1, "b": 2}.items()},
    )
    with pytest.raises(CollateError) as caught:
        collate(hold({"C": [3], "A": [1], "B": [999]}))
    assert (caught.value.column, caught.value.row) == ("B", 0)


@pytest.mark.parametrize(
    "hold", [dict, pa.table, pd.DataFrame, lambda batch: pa.table(batch).to_pylist()]
)
def test_absent(hold):
    columns = {
        "label": Scalar(absent="skip"),
        "id": Drop(absent="skip"),
        "city": Scalar(vocabulary=Hash(9), absent="missing"),
        "dense": Stack(["x", "y"], fill=0, absent="missing"),
        "other": Stack(["z", "y"], absent="skip"),
        "m.a": Pad(absent="missing"),
    }
    made = Collate(columns=columns)(hold({"x": [5, 6], "z": [1, 2]}))
    assert {key: value.tolist() for key, value in made.items()} == {
        "dense": [[5, 0], [6, 0]],
        "city": [1, 1],
        "m.a": [[], []],
    }
    with pytest.raises(CollateError, match="no such column"):
        Collate(columns={"label": Scalar()})(hold({"x": [5]}))


def test_a_row_dict_may_lack_what_the_batch_may_lack():
    collate = Collate(columns={"x": Scalar(absent="missing", fill=0)})
    same(collate([{"x": 5}, {}])["x"], [5, 0])
    same(collate([{}])["x"], [0])


def test_like_shares_sizes_keep_and_side():
    columns = {
        "a": Pad(max_length=2, keep="last", side="left", multiple=3),
        "b": Pad(like="a", take=slice(1, None)),
        "c": Chain(like="b"),
        "m": Pad(like="a"),
    }
    batch = {"c": ["1 2 3", "4"], "b": ["[0, 5, 6, 7]", "[0, 8]"], "a": [[1, 2, 3], [4]]}
    batch["m"] = [[{"p": 1}, {"p": 2}, {"p": 3}], [{"p": 4}]]
    for form in (batch, pa.table(batch)):
        made = Collate(columns=columns)(form)
        same(made["b"], [[0, 6, 7], [0, 0, 8]])
        same(made["c"], [2, 3, 4])
        same(made["m.p"], made["a"])


@pytest.mark.parametrize("hold", [list, pa.array, lambda rows: list(map(str, rows))])
def test_lengths_that_differ_before_the_cut(hold):
    collate = Collate(columns={"a": Pad(max_length=1), "b": Pad(like="a")})
    with pytest.raises(CollateError, match="3 items, but that of 'a' has 2") as caught:
        collate({"a": hold([[1], [1, 2]]), "b": hold([[1], [1, 2, 3]])})
    assert (caught.value.column, caught.value.row) == ("b", 1)


def test_jagged_columns_that_are_alike_can_be_added():
    made = Collate(columns={"b": Jagged(like="a"), "a": Jagged()})(
        {"b": [[1, 2], [3]], "a": ["1 2", "3"]}
    )
    same((made["a"] + made["b"]).values(), [2, 4, 6])


def test_an_absent_follower_has_missing_items():
    columns = {"a": Pad(), "b": Pad(like="a", take=slice(-1), absent="missing", fill=7)}
    same(Collate(columns=columns)({"a": [[1, 2], [3], []]})["b"], [[7, 7], [7, 0], [0, 0]])


@pytest.mark.parametrize(
    "columns",
    [
        lambda: {"a": Pad(like="a")},
        lambda: {"a": Pad(like="b"), "b": Pad(like="a")},
        lambda: {"a": Pad(like="b"), "b": Scalar()},
        lambda: {"a": Pad(like="b", max_length=3)},
        lambda: {"a": Pad(like="nowhere")},
        lambda: {"a": Pad(like="b", keep="last"), "b": Pad()},
        lambda: {"a": Pad(take=1)},
        lambda: {"a": Pad(take=slice(0, 1, 0))},
        lambda: {"a": Scalar(take=slice(1))},
        lambda: {"a": Scalar(absent="zero")},
        lambda: {"s": Stack(["a"], source="b")},
        lambda: {"a": Pad(transform=Log1p)},
        lambda: {"a": Pad(transform=np.sum)},
        lambda: {"a": Pad(transform=Standardize(0, -1))},
        lambda: {"a": Pad(transform=Standardize([0, 0], 1))},
        lambda: {"a": Pad(transform=Standardize())},
        lambda: {"s": Stack(["a", "b"], transform=Standardize([0, 0, 0], 1))},
    ],
)
def test_nonsense_is_refused(columns):
    with pytest.raises(CollateError):
        Collate(columns=columns())({"a": [[1]], "b": [[1]]})


def test_transforms_see_present_float64_values_and_fill_comes_after():
    seen, source = [], np.array([[1.0, nan], [3.0, 4.0]])

    def doubled(values):
        seen.append((values.dtype, values.tolist()))
        values *= 2
        return values

    made = outputs(
        [[1, None], [3]], Pad(transform=[doubled, Standardize(1, 0)], fill=-5, value=9, valid=True)
    )
    same(made["x"], [[1, -5], [5, 9]], torch.float32)
    same(made["x_valid"], [[True, False], [True, False]], torch.bool)
    assert seen == [(np.float64, [1, 3])]
    same(one(source, Pad(transform=doubled)), [[2, nan], [6, 8]])
    assert source[0, 0] == 1


def test_transforms_come_before_the_cast():
    same(one([10**9 + 1, 10**18], Scalar(transform=Standardize(1e9, 1)))[:1], [1])
    same(one([0, -math.e + 1], Scalar(transform=Log1p())), [0, -1])
    error = refusal([1, 2], Scalar(transform=lambda values: values * 100, dtype=torch.int8))
    assert (error.row, "transformed value" in str(error)) == (1, True)


def test_statistics_per_column_and_per_coordinate():
    scale = Standardize([1, 2, 3], [1, 2, 4])
    collate = Collate(columns={"s": Stack(["a", "b"], transform=scale, fill=-1, dtype=torch.int8)})
    same(
        collate({"a": [2, None], "b": ["[4, 7]", None]})["s"], [[1, 1, 1], [-1, -1, -1]], torch.int8
    )
    with pytest.raises(CollateError, match="out of range") as caught:
        collate({"a": [2, 2], "b": [[4, 7], [4, 999]]})
    assert (caught.value.column, caught.value.row) == ("b", 1)
    same(one([[[2, 4, 7]], None], Pad(transform=scale)), [[[1, 1, 1]], [[0, 0, 0]]])
    assert refusal([[[2, 4, 7]], [[1, 2]]], Pad(transform=scale)).row == 1


def test_wrappers_take_the_options_too():
    recipe = Pad(transform=Standardize(0, 2), take=slice(1, None), mask="seen")
    made = tabcollate.collate([{"x": recipe([1, 3])}, {"x": recipe([1])}])
    same(made["x"], [[1.5], [0]])
    same(made["seen"], [[True], [False]], torch.bool)
