import math
from collections import defaultdict

import numpy as np
import pytest
import torch

from tabcollate import nested
from tabcollate.errors import CollateError

X = torch.ones(1, 2)


def padded(width):
    ids = torch.full((1, width), width)
    return {"ids": ids, "mask": ids > 0, "deep": {"x": ids.float()}, "label": torch.tensor([7])}


@pytest.mark.parametrize("value", [-1, 1, 0.0, torch.tensor(5)])
def test_one_pad_value_joins_different_lengths_and_masks_stay_false(value):
    result = nested.cat_along_batch([padded(1), padded(2)], pad_value=value)
    assert result["ids"].tolist() == result["deep"]["x"].tolist() == [[1, value], [2, 2]]
    assert result["ids"].dtype == torch.int64
    assert result["mask"].tolist() == [[True, False], [True, True]]
    assert result["label"].tolist() == [7, 7]


@pytest.mark.parametrize("deep", [math.inf, {"x": math.inf}])
def test_pad_value_per_key(deep):
    values = {"ids": -(2**62) - 1, "mask": 1, "deep": deep}
    result = nested.cat_along_batch([padded(1), padded(2)], pad_value=values)
    assert result["ids"][0].tolist() == [1, -(2**62) - 1]
    assert result["mask"].all()
    assert result["deep"]["x"][0].tolist() == [1, math.inf]


def test_every_trailing_axis_is_padded_and_gradients_flow():
    one = torch.ones(1, 1, 2, requires_grad=True)
    result = nested.cat_along_batch([one, torch.zeros(0, 1), torch.ones(1, 2, 1)], pad_value=0)
    assert result.tolist() == [[[1, 1], [0, 0]], [[1, 0], [1, 0]]]
    result.sum().backward()
    assert one.grad.tolist() == [[[1, 1]]]


@pytest.mark.parametrize(
    ("value", "kind", "message"),
    [
        (None, RuntimeError, "pad_value="),
        (math.nan, RuntimeError, "can't hold"),
        (0.5, RuntimeError, "can't hold"),
        (2**63, RuntimeError, "can't hold"),
        ("0", TypeError, "must be a number"),
        ({"mask": False}, KeyError, "no pad value"),
    ],
)
def test_unusable_pad_values_name_the_key(value, kind, message):
    with pytest.raises(kind, match=message) as caught:
        nested.cat_along_batch([padded(1), padded(2)], pad_value=value)
    assert caught.value.column == "ids"


def test_padding_does_not_wrap_or_overflow():
    for dtype, value in [(torch.uint8, -1), (torch.float16, -1e9)]:
        with pytest.raises(CollateError, match="can't hold"):
            nested.pad_along_seq(X.to(dtype), 1, value)


def test_pad_adds_rows_or_steps_at_the_end():
    data = {"x": X, "names": ["a"], "text": np.array(["a"]), "array": np.ones((1, 1), int)}
    rows = nested.pad_along_batch(data, 1, -1)
    assert rows["x"].tolist() == [[1, 1], [-1, -1]]
    assert (rows["names"], rows["text"].tolist()) == (["a", None], ["a", ""])
    steps = nested.pad_along_seq(data, 2)
    assert (steps["x"].tolist(), steps["array"].tolist()) == ([[1, 1, 0, 0]], [[1, 0, 0]])


def test_chained_values_join():
    batch = {"values": torch.arange(5), "lengths": torch.tensor([2, 3]), "names": ["a", "b"]}
    result = nested.cat_along_batch([batch, batch])
    assert (len(result["values"]), result["names"]) == (10, list("abab"))


def test_stack_makes_each_item_a_row():
    items = [{"x": X * i, "pair": [torch.tensor(i)] * 3, "name": f"n{i}"} for i in range(2)]
    result = nested.stack_along_batch(items)
    assert result["x"].shape == (2, 1, 2)
    assert [tensor.tolist() for tensor in result["pair"]] == [[0, 1]] * 3
    assert result["name"] == ["n0", "n1"]


JOINS = [
    nested.cat_along_batch,
    nested.cat_along_seq,
    nested.stack_along_batch,
    nested.stack_along_seq,
]


@pytest.mark.parametrize("join", JOINS)
def test_no_batches_give_an_empty_dict(join):
    assert join([]) == {}


@pytest.mark.parametrize("join", JOINS)
@pytest.mark.parametrize(
    ("batches", "kind", "message"),
    [
        ([{"a": X}, {"a": X, "b": X}], KeyError, "batch 1 has the key 'b' but batch 0"),
        ([{"a": X}, defaultdict(list, b=X)], KeyError, "batch 0 has the key 'a' but batch 1"),
        ([{"a": X}, {"a": None}], TypeError, "'a'.*NoneType and Tensor"),
        ([{"a": [X]}, {"a": X}], TypeError, "'a'.*same structure"),
        ([{"a": [X]}, {"a": [X, X]}], RuntimeError, "'a'.*1 members"),
        ([{"a": X}, {"a": torch.ones(3, 3)}], RuntimeError, r"'a'.*\(3, 3\)"),
        ({"a": X}, TypeError, "sequence of batches"),
    ],
)
def test_batches_that_do_not_fit_are_refused(join, batches, kind, message):
    with pytest.raises(kind, match=message) as caught:
        join(batches)
    assert isinstance(caught.value, CollateError)


def test_constants_must_agree():
    same = [{"x": X, "limit": float("nan"), "scale": torch.tensor(2)} for _ in range(2)]
    assert nested.cat_along_batch(same)["scale"] == 2
    with pytest.raises(CollateError, match="'epoch': is 1 in batch 0 but 2 in batch 1"):
        nested.cat_along_batch([{"x": X, "epoch": 1}, {"x": X, "epoch": 2}])
    with pytest.raises(CollateError, match="'names'"):
        nested.cat_along_seq([{"x": X, "names": ["a"]}, {"x": X, "names": ["b"]}])
