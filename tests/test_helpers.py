"""The comparison that most tests rest on can fail."""

import pytest
import torch
from helpers import nan, same


def test_same_takes_equal_values_in_the_stated_dtype():
    same(torch.tensor([0.1, nan, 2]), [0.1, nan, 2])
    same(torch.tensor([2**53 + 1]), [2**53 + 1], torch.int64)


@pytest.mark.parametrize(
    ("actual", "expected", "dtype"),
    [
        (torch.tensor([1]), [1], torch.float32),
        (torch.tensor([1.0]), [1], torch.int64),
        (torch.tensor([16777216.0]), [16777217], torch.float32),
        (torch.tensor([2]), [2.7], torch.int64),
        (torch.tensor([True]), [2], torch.bool),
        (torch.tensor([[1.0]]), [1], torch.float32),
    ],
)
def test_same_sees_another_dtype_value_or_shape(actual, expected, dtype):
    with pytest.raises(AssertionError):
        same(actual, expected, dtype)
