"""Recipes are frozen values, and nonsense is refused as early as it can be known."""

import dataclasses
import pickle

import numpy as np
import pyarrow as pa
import pytest
import torch
from helpers import one, same

import tabcollate as tc
from tabcollate import Chain, CollateError, Jagged, LiteralEvalFloat32Collate, Pad, Scalar, Stack


@pytest.mark.parametrize(
    ("cls", "options"),
    [
        (Pad, {"length": 3, "max_length": 4}),
        (Pad, {"length": 3, "multiple": 2}),
        (Pad, {"length": -1}),
        (Pad, {"max_length": 1.5}),
        (Pad, {"max_length": True}),
        (Pad, {"multiple": 0}),
        (Pad, {"side": "top"}),
        (Pad, {"mask": 2}),
        (Pad, {"value": "0"}),
        (Pad, {"value": -1, "dtype": torch.uint8}),
        (Pad, {"value": 0.5, "dtype": torch.int64}),
        (Pad, {"value": float("nan"), "dtype": torch.int32}),
        (Pad, {"value": 2, "dtype": torch.bool}),
        (Pad, {"value": 1e9, "dtype": torch.float16}),
        (Pad, {"value": 257, "dtype": torch.bfloat16}),
        (Pad, {"value": 10**30, "dtype": torch.int64}),
        (Chain, {"keep": "middle"}),
        (Chain, {"offsets_dtype": torch.float32}),
        (Chain, {"max_length": (1, 1), "ndim": 1}),
        (Jagged, {"ndim": 0}),
        (Scalar, {"dtype": torch.complex64}),
        (Scalar, {"dtype": "text"}),
        (Scalar, {"fill": 300, "dtype": torch.int8}),
        (Scalar, {"vocabulary": ["a", "b", "a"]}),
        (Scalar, {"vocabulary": "abc"}),
        (Scalar, {"vocabulary": {"a", "b"}}),
        (Scalar, {"vocabulary": {"a": "b"}}),
        (Scalar, {"vocabulary": range(200), "dtype": torch.int8}),
        (Scalar, {"vocabulary": ["a", None]}),
        (Scalar, {"unknown": 0}),
        (Scalar, {"time_unit": "h"}),
        (Scalar, {"frombuffer": "U4"}),
        (Scalar, {"frombuffer": "u1", "vocabulary": [1]}),
        (Stack, {"names": []}),
        (Stack, {"names": "ab"}),
        (Stack, {"names": ["a", "a"]}),
    ],
    ids=str,
)
def test_nonsense_is_refused_when_the_recipe_is_made(cls, options):
    with pytest.raises(CollateError):
        cls(**options)


@pytest.mark.parametrize(
    "options",
    [
        {"columns": {"x": Pad(value=-1)}, "dtype": torch.uint8},
        {"rest": Scalar(fill=0.5), "numpy_dtype": np.int64},
        {"columns": {"x": Pad}},
        {"columns": ["x"]},
        {"rest": Stack(["x"])},
        {"lossy": "ignore"},
        {"device": "nowhere"},
        {"max_padding_bytes": -1},
        {"dtype": torch.int64, "numpy_dtype": np.float32},
    ],
    ids=str,
)
def test_the_rest_is_refused_when_the_collator_is_made(options):
    with pytest.raises(CollateError):
        LiteralEvalFloat32Collate(**options)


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
        lambda: {"a": Pad(transform=tc.Log1p)},
        lambda: {"a": Pad(transform=np.sum)},
        lambda: {"a": Pad(transform=tc.Standardize(0, -1))},
        lambda: {"a": Pad(transform=tc.Standardize([0, 0], 1))},
        lambda: {"a": Pad(transform=tc.Standardize())},
        lambda: {"s": Stack(["a", "b"], transform=tc.Standardize([0, 0, 0], 1))},
    ],
)
def test_a_routing_that_makes_no_sense_is_refused(columns):
    with pytest.raises(CollateError):
        LiteralEvalFloat32Collate(columns=columns())({"a": [[1]], "b": [[1]]})


@pytest.mark.parametrize(
    "recipe",
    [
        Pad(dtype=torch.int64, max_length=[2, None], keep="last", mask=True, value=-1),
        Pad(value=float("-inf"), frombuffer=">f4"),
        Chain(vocabulary={"a'\n": 1}, unknown=0, offsets_dtype=torch.int32),
        Stack(["a", "b"], fill=0),
        tc.Drop(),
    ],
    ids=repr,
)
def test_a_recipe_is_a_value_whose_repr_is_code(recipe):
    for copy in (
        eval(repr(recipe), {"torch": torch, **vars(tc)}),
        pickle.loads(pickle.dumps(recipe)),
    ):
        assert copy == recipe == dataclasses.replace(recipe)
        assert hash(copy) == hash(recipe)
    with pytest.raises(dataclasses.FrozenInstanceError):
        recipe.dtype = None


def test_options_are_keyword_only_and_copied():
    with pytest.raises(TypeError):
        Pad(0)
    labels = ["a"]
    recipe = Scalar(vocabulary=labels)
    labels.insert(0, "b")
    assert LiteralEvalFloat32Collate(rest=recipe)({"x": ["a"]})["x"].tolist() == [0]


def test_null_lists_that_only_the_type_makes_too_deep_are_missing():
    column = pa.array([[None, None], None], pa.list_(pa.list_(pa.int8())))
    same(one(column, Chain(ndim=1, fill=5)), [5, 5])
    same(one(column[1:], Scalar(fill=5)), [5])
