"""A fitted collator holds its input to what `fit` saw, also after it is saved."""

import dataclasses
import json
import pickle

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from helpers import nan, same

from tabcollate import Chain, CollateError, Drop, Pad, Scalar, Stack, Standardize, Vocabulary
from tabcollate import LiteralEvalFloat32Collate as Collate

CONTAINERS = {
    "columns": lambda columns: columns,
    "rows": lambda columns: [dict(zip(columns, row)) for row in zip(*columns.values())],  # noqa: B905
    "arrow": pa.table,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
}
POINTS = {"x": [[[1, 2], [3, 4]], [[5, 6]]]}


@pytest.fixture(params=CONTAINERS)
def batch(request):
    return CONTAINERS[request.param]


def copies(collate):
    config = json.loads(json.dumps(collate.to_config()))
    return [collate, type(collate).from_config(config), pickle.loads(pickle.dumps(collate))]


def test_the_keys_keep_their_order(batch):
    columns = {"s": Stack(["c", "d"]), "a": Pad(mask=True)}
    train = {"a": [[1]], "b": [2], "c": [3], "d": [4], "m": [{"p": 1, "q": 2}]}
    backwards = {"m": [{"q": 2, "p": 1}]} | {name: train[name] for name in "dcba"}
    for collate in copies(Collate(columns=columns).fit(train)):
        keys = ["a", "a_mask", "b", "s", "m.p", "m.q"]
        assert list(collate(batch(backwards))) == list(collate.output_spec()) == keys


@pytest.mark.parametrize("spell", [lambda cell: cell, json.dumps], ids=["lists", "text"])
def test_points_keep_their_size(batch, spell):
    for collate in copies(Collate(rest=Pad(length=4, mask=True, valid=True)).fit(POINTS)):
        assert collate.output_spec()["x"].shape == (None, 4, 2)
        for cell in ([], None):
            assert collate(batch({"x": [spell(cell)]}))["x"].shape == (1, 4, 2)
        made = collate(batch({"x": [spell([None, [1, 2], None])]}))
        same(made["x"], [[[nan, nan], [1, 2], [nan, nan], [0, 0]]])
        assert made["x_valid"][0, :, 0].tolist() == [False, True, False, False]
        with pytest.raises(CollateError, match=r"'x', row 1: .*max_length=\(None, None\)"):
            collate(batch({"x": [spell([[1, 2]]), spell([[1, 2, 3]])]}))
    collate.columns["x"] = Pad(max_length=(None, None))
    assert collate(batch({"x": [spell([[1, 2, 3]])]}))["x"].shape == (1, 1, 3)


def test_inner_sizes_in_other_layouts_and_in_fields():
    grids = {"x": [[[[1, 2]] * 3]]}
    assert Collate(rest=Chain()).fit(grids)({"x": [[]]})["x"].shape == (0, 3, 2)
    same(Collate(rest=Pad(fill=9)).fit(grids)({"x": [[None]]})["x"], [[[[9, 9]] * 3]])
    fields = Collate().fit({"m": [{"x": [[1, 2]]}]})
    with pytest.raises(CollateError, match=r"'m.x', row 0"):
        fields([{"m": '{"x": [[1, 2, 3]]}'}])
    for collate in copies(Collate(columns={"s": Stack(["x"])}).fit({"x": [[[1, 2, 3]] * 2]})):
        with pytest.raises(CollateError, match="lists of 3"):
            collate({"x": [[[1, 2]] * 3]})


def test_lists_that_varied_may_vary():
    for train in ([[[1], [2, 3]]], [[[1], []]]):
        collate = Collate(rest=Pad()).fit({"x": [cell]} for cell in train)
        same(collate({"x": [[[1, 2, 3], []]]})["x"], [[[1, 2, 3], [0, 0, 0]]])


def test_a_key_that_some_rows_lacked_is_missing(tmp_path):
    rows = [{"a": 1, "b": 2, "c": None, "u": {"v": 1}, "note": ""}, {"a": 3, "c": 4}]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    columns = {"s": Stack(["a", "b"], fill=-1), "b": None, "note": Drop()}
    pieces = ({name: [cell] for name, cell in row.items()} for row in rows[::-1])
    for data in (path, rows, pieces):
        for collate in copies(Collate(columns=columns).fit(data)):
            whole = collate(rows)
            same(whole["s"], [[1, 2], [3, -1]])
            for request in ([rows[1]], pa.Table.from_pylist(rows[1:])):
                same(collate(request), {key: value[1:] for key, value in whole.items()})
            with pytest.raises(CollateError, match="'c'"):  # every row had it
                collate([{"a": 1}])


@pytest.mark.parametrize(
    "recipe",
    [
        lambda step: Scalar(source="x", transform=step),
        lambda step: Pad(source="x", transform=step),
        lambda step: Stack(["y", "x"], transform=step),
    ],
    ids=range(3),
)
def test_a_column_without_values_is_not_standardised(recipe):
    data = {"x": [None, nan], "y": [1, 2]}
    with pytest.raises(CollateError, match=r"column 'x': .*no value"):
        Collate(columns={"k": recipe(Standardize())}, rest=Drop()).fit(data)
    given = Collate(columns={"k": recipe(Standardize(0, 1))}, rest=Drop()).fit(data)
    assert given({"x": [5], "y": [1]})["k"].flatten()[-1] == 5


def test_what_was_given_survives_a_refit_though_it_equals_what_was_learnt():
    columns = {"x": Scalar(transform=Standardize()), "y": Scalar(transform=Standardize(2, 1))}
    collate = Collate(columns=columns, rest=Scalar(transform=Standardize()))
    collate.fit(dict.fromkeys("xyzw", (1, 3)))
    collate.columns["z"] = Scalar(transform=Standardize(2, 1))
    collate.columns["w"] = dataclasses.replace(collate.columns["w"], fill=7)
    for each in copies(collate):
        made = each.fit(dict.fromkeys("xyzw", (10, 30)))(dict.fromkeys("xyzw", (30, None)))
        assert [made[key][0].item() for key in "xyzw"] == [1, 28, 28, 1]
        assert made["w"][1] == 7


def test_there_must_be_something_to_extend():
    learner = Collate(rest=Scalar(vocabulary=Vocabulary())).fit({"x": ["a"]})
    for collate in (
        Collate(columns=dict(learner.columns)),
        Collate(columns=dict(learner.columns)).fit({"x": ["a"]}),
        Collate(rest=Scalar(vocabulary=Vocabulary())),
    ):
        with pytest.raises(CollateError, match="nothing to extend"):
            collate.fit({"x": ["b"]}, extend=True)
    assert learner.fit({"x": ["b"]}, extend=True)({"x": ["a", "b"]})["x"].tolist() == [3, 4]


def test_one_point_of_a_row_is_a_slice():
    with pytest.raises(CollateError, match=r"Pad\(take=slice\(-1, None\)\)") as caught:
        Collate(rest=Scalar(take=-1))(POINTS)
    assert "ndim" not in str(caught.value)
    same(Collate(rest=Pad(take=slice(-1, None)))(POINTS)["x"], [[[3, 4]], [[5, 6]]])


def test_no_exception_passes_through_an_override():
    seen = []

    class Scaled(Collate):
        def collate_batch(self, batch_data):
            try:
                outputs = super().collate_batch({**batch_data, "x": batch_data["x"] * 100})
                seen.append(outputs["x"].shape + outputs["tag"].shape)
            except BaseException as error:
                seen.append(error)
                raise
            return outputs | {"classes": torch.tensor(len(self.columns["tag"].vocabulary))}

    columns = {"x": Scalar(transform=Standardize()), "tag": Scalar(vocabulary=Vocabulary())}
    collate = Scaled(columns=columns).fit(pa.table({"x": [1, 3], "tag": ["a", "b"]}))
    assert collate.columns["x"].transform == Standardize(200, 100)
    assert collate.check(pa.table({"x": ["?", "0"], "tag": ["a", "b"]}))["row"].to_pylist() == [0]
    assert seen == [(2, 2), (1, 1)]


def test_a_stacks_statistics_go_by_name():
    data = {"a": [-1, 1], "b": [999, 1001], "c": [[0, 10], [2, 30]]}
    middle = {"a": [0], "b": [1000], "c": [[1, 20]]}
    fitted = Collate(columns={"s": Stack(["a", "b", "c"], transform=Standardize())}).fit(data)
    for collate in copies(fitted):
        recipe = collate.columns["s"]
        for other in (
            dataclasses.replace(recipe, names=["c", "b", "a"]),
            dataclasses.replace(recipe, names=["c", "a"], widths=None),
            Stack(["b", "a"], transform=recipe.transform),
        ):
            assert not Collate(columns={"s": other}, rest=Drop())(middle)["s"].any()
        with pytest.raises(CollateError, match="no statistics for 'd'"):
            dataclasses.replace(recipe, names=["d", "a", "b", "c"])
        collate.columns["s"] = dataclasses.replace(recipe, names=["b", "c", "a"])
        for each in copies(collate):
            assert not each(middle)["s"].any()
            same(each.fit(data | {"b": [1002, 1004]})(middle)["s"], [[-3, 0, 0, 0]])


@pytest.mark.parametrize("cell", [{"a": 1}, {"a": None}, {}, '{"a": 1}'], ids=range(4))
@pytest.mark.parametrize("columns", [{}, {"x": Scalar()}, {"s": Stack(["x"])}], ids=range(3))
def test_a_dict_is_refused_where_fit_saw_values(columns, cell):
    for collate in copies(Collate(columns=columns).fit({"x": [1]})):
        with pytest.raises(CollateError, match=r"column 'x'.*fit\(\) saw plain values"):
            collate([{"x": cell}])
    assert [each.item() for each in collate.fit([{"x": {"a": 1}}])([{"x": {"a": 2}}]).values()] == [
        2
    ]


def test_such_a_dict_follows_the_policy_for_bad_rows():
    collate = Collate(errors="missing", on_error=id).fit({"x": [1]})
    same(collate([{"x": {"a": 1}}])["x"], [[nan]])
