"""With features=True the target stays out of the features, in the form that a loss takes."""

import pandas as pd
import pyarrow as pa
import pytest
import torch
from report.support import as_csv_text, fitted, for_a_model

from tabcollate import (
    CausalLM,
    CollateError,
    describe,
)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("label", [0, 1, 1], torch.tensor([0.0, 1, 1])),
        ("label", [0, 2, 1], torch.tensor([0, 2, 1])),
        ("target", [1.5, 20, 3], torch.tensor([1.5, 20, 3])),
        ("Class", ["no", "no", "yes"], torch.tensor([0, 0, 1])),
    ],
)
def test_the_target_is_no_input_and_a_request_may_lack_it(name, cells, expected):
    data = {"a": [1, 2, 4], name: cells, "note": ["It came late.", "It was too big.", None]}
    collate = fitted(data, target=None)
    torch.testing.assert_close(collate(data)[name], expected)
    assert {key: value.shape for key, value in collate([{"a": 2}]).items()} == {"dense": (1, 1)}


LEAVERS = {"age": [30, 41, 52, 28], "left": [0, 1, 0, 1], "rating": [1, 2, 4, 4]}


def test_without_a_target_it_asks_for_one():
    with pytest.raises(CollateError, match=r"target=\[\].*'age', 'left'"):
        describe({"age": [30, 41], "left": [0, 1]}, features=True)


@pytest.mark.parametrize(
    ("target", "inputs"),
    [
        ("rating", ("age", "left")),
        ("left", ("age", "rating")),
        (["left", "age"], ("rating",)),
        (pd.Index(["left"]), ("age", "rating")),
        ([], ("age", "left", "rating")),
    ],
)
def test_only_the_targets_stay_out_of_the_features(target, inputs):
    collate = fitted(LEAVERS, target=target)
    assert collate.columns["dense"].names == inputs
    targets = {name: tensor.tolist() for name, tensor in collate(LEAVERS).items()}
    del targets["dense"]
    assert targets == {name: cells for name, cells in LEAVERS.items() if name not in inputs}


def test_a_target_may_be_a_struct_or_lists_and_no_input_needs_it():
    data = {
        "goal": [{"a": 1.5, "path": ["u", "v"]}, {"a": 2.5, "path": ["v"]}],
        "steps": [[0.5, 2], [3]],
    }
    collate = fitted(data, target="goal")
    assert collate(data)["goal.path"].tolist() == [[0, 1], [1, -100]]
    assert list(collate({"steps": data["steps"]})) == ["steps", "steps_mask"]


@pytest.mark.parametrize(
    ("name", "cells", "options", "codes"),
    [
        ("left", ["yes", "no", "yes"], {}, [1, 0, 1]),
        ("left", ["yes", None, "no"], {}, [1, -100, 0]),
        ("left", [-1, 1] * 10, {}, [0, 1] * 10),
        ("label", [10, 2, 1], {}, [2, 1, 0]),
        ("Cover_Type", ["7", "3", "10"], {}, [1, 0, 2]),
        ("quality", [5, 3, 8], {"categorical": "quality"}, [1, 0, 2]),
    ],
)
def test_classes_have_the_codes_from_zero(name, cells, options, codes):
    data = {name: cells}
    collate = fitted(data, target=name, **options)
    torch.testing.assert_close(collate(data)[name], torch.tensor(codes))
    assert collate.output_spec()[name].categories == max(codes) + 1


def test_a_class_target_has_a_closed_vocabulary():
    data = {"left": ["yes", "no", "yes"]}
    assert "Vocabulary(closed=True)" in for_a_model(data, target="left").code
    with pytest.raises(CollateError, match="maybe"):
        fitted(data, target="left")({"left": ["maybe"]})


def test_a_target_that_is_a_set_of_classes_has_a_column_for_each():
    data = {"topics": ["b|a", "c", ""]}
    assert fitted(data, target="topics")(data)["topics"].tolist() == [[1, 1, 0], [0, 0, 1], [0] * 3]


def test_the_report_says_when_it_guessed_the_target():
    ratings = {"user": [1, 2, 3], "item": [4, 5, 6], "rating": [5, 3, 4]}
    assert "by its name" in str(describe(ratings, features=True)["rating"].notes)
    assert "by its name" not in str(for_a_model(LEAVERS, target="rating"))


@pytest.mark.parametrize(
    "data",
    [
        {"rating": [5, 3, 4], "left": [0, 1, 1]},
        {"price": [9.5, 3, 4], "rating": [5, 3, 4]},
        {"class": ["a", "b", "a"], "fare": [9.5, 3, 4]},
        {"sales": [9.5, 3, 4], "sales_target": [5, 3, 4]},
        {"label": ["EMI", "Sony", "Warp"], "hit": ["yes", "no", "no"]},
        {"clicked": [0, 1, 1], "bought": [0, 1, 0]},
        {"label": [0, 1, 1], "outcome": [3, 4, 5]},
    ],
    ids=lambda data: " ".join(data),
)
def test_it_asks_where_a_feature_may_only_be_named_like_a_target(data):
    with pytest.raises(CollateError, match=r"may be the target.*target="):
        describe(data, features=True)
    target = list(data)[-1]
    assert target in fitted(data, target=target)(data)


@pytest.mark.parametrize("option", ["target", "categorical"])
def test_a_wrong_name_or_a_plain_report_is_refused(option):
    with pytest.raises(CollateError, match="Did you mean 'left'"):
        describe(LEAVERS, features=True, **{option: "lfet"})
    with pytest.raises(CollateError, match="features=True"):
        describe(LEAVERS, **{option: "left"})


TOKENS = {"input_ids": [[5, 6, 7], [8, 9]], "attention_mask": [[1, 1, 1], [1, 1]]}


@pytest.mark.parametrize("make", [dict, pa.table, as_csv_text])
@pytest.mark.parametrize(
    "extra",
    [
        {"labels": [[-100, 6, 7], [-100, 9]]},
        {"completion_mask": [[0, 1, 1], [0, 1]]},
        {"loss_mask": [[0, 1, 1], [0, 1]]},
    ],
)
def test_tokens_with_their_labels_make_a_language_models_batch(make, extra):
    data = make(TOKENS | extra)
    collate = fitted(data, target=None)
    assert list(map(type, collate.columns.values())) == [CausalLM]
    assert {key: tensor.tolist() for key, tensor in collate(data).items()} == {
        "input_ids": [[5, 6, 7], [8, 9, 0]],
        "attention_mask": [[1, 1, 1], [1, 1, 0]],
        "labels": [[-100, 6, 7], [-100, 9, -100]],
    }


@pytest.mark.parametrize(
    ("labels", "expected"), [([[3], [4, 5]], [[3, -100], [4, 5]]), ([2, 1], [1, 0])]
)
def test_other_labels_beside_tokens_are_the_target(labels, expected):
    data = TOKENS | {"labels": labels}
    out = fitted(data, target=None)(data)
    assert (out["labels"].tolist(), out["input_ids"].tolist()) == (expected, [[5, 6, 7], [8, 9, 0]])
