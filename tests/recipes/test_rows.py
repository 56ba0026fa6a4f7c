"""`take` and `like`."""

import itertools

import pyarrow as pa
import pytest
import torch
from helpers import containers, one, outputs, same

from tabcollate import (
    Chain,
    CollateError,
    Jagged,
    Pad,
    Scalar,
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
