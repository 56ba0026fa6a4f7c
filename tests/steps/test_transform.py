"""Where `transform` comes among a recipe's options."""

import math

import numpy as np
import pytest
import torch
from helpers import nan, one, outputs, refusal, same

import tabcollate
from tabcollate import (
    CollateError,
    Log1p,
    Pad,
    Scalar,
    Stack,
    Standardize,
)
from tabcollate import LiteralEvalFloat32Collate as Collate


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
