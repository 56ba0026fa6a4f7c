"""Structs, dicts and maps."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from helpers import nan, objects, outputs, same

import tabcollate as tc
from tabcollate import CollateError, Drop, Keep, LiteralEvalFloat32Collate, Pad, Scalar, Stack

USERS = [
    {"age": 30, "name": "a", "at": {"x": [1, 2]}},
    None,
    {"age": None, "name": "b", "at": {"x": [3]}},
]
HOLDERS = [
    list,
    objects,
    pa.array,
    pd.Series,
    pl.Series,
    lambda rows: pa.chunked_array([pa.array([rows[0], *rows])[1:2], pa.array(rows)[1:]]),
]


def lists(tensors):
    return {
        key: value if isinstance(value, list) else value.nan_to_num(-9).tolist()
        for key, value in tensors.items()
    }


@pytest.mark.parametrize("holder", HOLDERS)
def test_fields_flatten_and_can_be_routed(holder):
    batch = {"user": holder(USERS)}
    assert lists(LiteralEvalFloat32Collate(columns={"user.name": Drop()})(batch)) == {
        "user.age": [[30], [-9], [-9]],
        "user.at.x": [[1, 2], [-9, -9], [3, -9]],
    }
    covered = LiteralEvalFloat32Collate(columns={"user": Pad(lengths=True), "user.name": Keep()})
    assert lists(covered(batch)) == {
        "user.age": [[30], [0], [0]],
        "user.age_lengths": [1, 0, 0],
        "user.name": ["a", None, "b"],
        "user.at.x": [[1, 2], [0, 0], [3, 0]],
        "user.at.x_lengths": [2, 0, 1],
    }
    only = LiteralEvalFloat32Collate(columns={"user.at.x": Pad()}, rest=Drop())
    assert list(only(batch)) == ["user.at.x"]
    with pytest.raises(CollateError) as caught:
        LiteralEvalFloat32Collate()(batch)
    assert (caught.value.column, caught.value.row) == ("user.name", 0)


@pytest.mark.parametrize("holder", HOLDERS)
def test_fields_inside_lists(holder):
    events = [[{"id": 1, "t": [5]}, None], None, [{"id": 2, "t": [6, 7]}]]
    assert lists(outputs(holder(events))) == {
        "x.id": [[1, -9], [-9, -9], [2, -9]],
        "x.t": [[[5, -9], [-9, -9]], [[-9, -9]] * 2, [[6, 7], [-9, -9]]],
    }


def test_maps_give_keys_and_values():
    column = pa.array([[], [("a", 1.5), ("b", 2)], None], pa.map_(pa.string(), pa.float32()))[1:]
    collate = LiteralEvalFloat32Collate(columns={"m.key": Pad(vocabulary=["b", "a"], value=-1)})
    assert lists(collate({"m": column})) == {
        "m.key": [[1, 0], [-1, -1]],
        "m.value": [[1.5, 2], [-9, -9]],
    }


def test_records_and_nested_mappings_of_columns():
    records = np.array([(1, 2.5)], [("a", "i4"), ("b", "f8")])
    for column in (records, list(records), {"a": [1], "b": [2.5]}):
        assert lists(outputs(column)) == {"x.a": [[1]], "x.b": [[2.5]]}


def test_a_field_that_some_dicts_lack_is_missing():
    same(outputs([{"a": 1}, {"b": 2}], Scalar())["x.b"], [nan, 2])


def test_stack_takes_fields_and_whole_structs():
    batch = pa.table({"p": [{"a": 1, "b": 2}], "q": [{"a": 3, "b": 4}]})
    collate = LiteralEvalFloat32Collate(columns={"m": Stack(["q.b", "p"], dtype=torch.int8)})
    assert lists(collate(batch)) == {"m": [[4, 1, 2]], "q.a": [[3]]}


def test_keep_leaves_a_struct_whole():
    assert outputs(pa.array(USERS), Keep()) == {"x": USERS}


@pytest.mark.parametrize(
    ("batch", "columns", "words"),
    [
        ({"user": USERS}, {"user.agee": Scalar(), "user.name": Drop()}, "Did you mean 'user.age'"),
        ({"a": [{"b": 1}], "a.b": [2]}, {}, "two outputs"),
        ({"a": [{"b": 1}, 5]}, {}, "row 1: expected a dict"),
        ({"a": {"b": [1, 2], "c": [1]}}, {}, "same length"),
    ],
)
def test_refusals(batch, columns, words):
    with pytest.raises(CollateError, match=words):
        LiteralEvalFloat32Collate(columns=columns)(batch)


@pytest.mark.parametrize("column", [[None, None], pa.nulls(2)], ids=type)
def test_a_routed_field_of_rows_that_are_all_missing(column):
    columns = {"s.a.b": Scalar(fill=7), "m": Stack(["s.c"], fill=8)}
    result = LiteralEvalFloat32Collate(columns=columns, rest=Drop())({"s": column})
    assert lists(result) == {"s.a.b": [7, 7], "m": [[8], [8]]}


def test_a_stacked_dict_has_one_order_of_features():
    collate = LiteralEvalFloat32Collate(columns={"m": Stack(["s"])})
    for cell in ({"a": 1, "b": 2}, {"b": 2, "a": 1}):
        same(collate({"s": [cell]})["m"], [[1, 2]])
    with pytest.raises(CollateError, match="no fields"):
        collate({"s": [{}]})


WIDE = [{f"f{n}": row * 100 + n for n in range(20)} | {"list": [row] * 2} for row in range(4)]
WIDE[2] = None


@pytest.mark.parametrize(
    "columns",
    [
        {},
        {"x": tc.Stack(["s.f3", "s.f1", "s.list"], fill=-1)},
        {"x": tc.Stack(["n", "s.f1"]), "s.f2": tc.Scalar(dtype=torch.int64, fill=0)},
        {"x": tc.Stack(["s.f1", "s.gone"], fill=-1), "s": tc.Drop()},
        {"x": tc.Stack(["s"], fill=-1)},
    ],
    ids=repr,
)
@pytest.mark.parametrize("cuts", [[0, 4], [1, 4], [0, 1, 4]])
def test_a_wide_struct_gives_what_its_dicts_do(columns, cuts):
    collate, whole = tc.LiteralEvalFloat32Collate(columns=columns), pa.array(WIDE)
    column = pa.chunked_array(whole[a:b] for a, b in itertools.pairwise(cuts))
    table = pa.table({"s": column, "n": range(len(column))})
    expected = collate(table.to_pydict())
    assert expected
    torch.testing.assert_close(collate(table), expected, equal_nan=True)


def test_a_bad_field_of_a_wide_struct_is_named_or_passed():
    table = pa.table({"s": pa.array(WIDE)})
    routing = {"columns": {"x": tc.Stack(["s.f1", "s.f2"], dtype=torch.uint8)}, "rest": tc.Drop()}
    with pytest.raises(tc.CollateError) as caught:
        tc.LiteralEvalFloat32Collate(**routing)(table)
    assert (caught.value.column, caught.value.row) == ("s.f1", 2)
    skipping = tc.LiteralEvalFloat32Collate(**routing, errors="skip", on_error=id)
    assert skipping(table)["x"].tolist() == [[1, 2], [101, 102]]


def test_a_hook_gets_the_fields_of_dicts_in_lists_as_lists():
    seen = []

    class Hooked(tc.LiteralEvalFloat32Collate):
        def collate_value_to_tensor(self, value):
            seen.append(value)
            return super().collate_value_to_tensor(value)

    assert Hooked()({"e": [[{"a": 1}, {"a": 2}], [{"a": 3}, {"a": 4}]]})["e.a"].shape == (2, 2)
    assert [type(seen[-1]), seen[-1]] == [list, [[1, 2], [3, 4]]]


@pytest.mark.parametrize("value", [7, 2**63, 2**70, 0.1, "7", "\ud800", True])
def test_a_field_of_dicts_in_lists_keeps_its_values(value):
    collate = tc.LiteralEvalFloat32Collate(columns={"e.a": tc.Keep()})
    kept = collate({"e": [[[{"a": value}], []], []]})["e.a"]
    assert repr(kept) == repr([[[value], []], []])
