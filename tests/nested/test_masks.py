import math

import pytest
import torch

from tabcollate import nested
from tabcollate.errors import CollateError

NAMES = ["sum", "mean", "prod", "amax", "amin"]
MASK = torch.tensor([[1, 1, 0, 0], [0, 1, 0, 1], [1, 1, 1, 1]]).bool()
X = torch.arange(12.0).view(3, 4)


def reduction(name):
    return getattr(nested, f"{name}_along_seq")


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int8, torch.bool])
@pytest.mark.parametrize("trailing", [(), (4,), (2, 3)])
@pytest.mark.parametrize("keepdim", [False, True])
def test_result_is_that_of_each_row_without_its_padding(name, dtype, trailing, keepdim):
    generator = torch.Generator().manual_seed(0)
    values = torch.randint(-3, 4, (3, 4, *trailing), generator=generator).to(dtype)
    values[~MASK] = math.nan if dtype.is_floating_point else 100
    before = values.clone()
    rows = [row[kept] for row, kept in zip(values, MASK, strict=True)]
    if name == "mean" and not dtype.is_floating_point:
        rows = [row.float() for row in rows]
    expected = torch.stack([getattr(row, name)(0, keepdim) for row in rows])
    torch.testing.assert_close(reduction(name)({"x": values}, keepdim, mask=MASK)["x"], expected)
    torch.testing.assert_close(values, before, equal_nan=True)


@pytest.mark.parametrize("steps", [0, 2])
@pytest.mark.parametrize(
    ("name", "dtype", "expected"),
    [
        ("sum", torch.float32, 0),
        ("prod", torch.float32, 1),
        ("mean", torch.float32, math.nan),
        ("amax", torch.float32, -math.inf),
        ("amin", torch.float32, math.inf),
        ("amax", torch.int64, -(2**63)),
        ("amin", torch.int64, 2**63 - 1),
        ("amax", torch.bool, False),
        ("amin", torch.bool, True),
    ],
)
def test_a_row_with_no_data(steps, name, dtype, expected):
    result = reduction(name)(torch.ones(1, steps, dtype=dtype), mask=torch.zeros(1, steps).bool())
    torch.testing.assert_close(result, torch.tensor([expected], dtype=dtype), equal_nan=True)


@pytest.mark.parametrize("name", NAMES)
def test_padding_gets_no_gradient(name):
    values = torch.tensor([[2.0, math.nan], [math.nan, math.nan]], requires_grad=True)
    reduction(name)(values, mask=~values.isnan())[0].backward()
    assert values.grad.tolist() == [[1, 0], [0, 0]]


def test_half_precision_mean_does_not_overflow():
    values = torch.full((1, 3001), 100, dtype=torch.float16)
    assert nested.mean_along_seq(values, mask=values > 0).tolist() == [100]


def test_a_mask_per_key():
    data = {"a": X, "group": {"b": X, "c": X}, "pair": [X, X], "names": list("abc")}
    result = nested.sum_along_seq(data, mask={"a": None, "group": MASK, "pair": [MASK, ~MASK]})
    assert result["a"].tolist() == [6, 22, 38]
    assert result["group"]["c"].tolist() == result["pair"][0].tolist() == [1, 12, 38]
    assert result["pair"][1].tolist() == [5, 10, 0]


@pytest.mark.parametrize("mask", [MASK.long(), MASK.float(), MASK.numpy(), MASK.tolist()])
def test_masks_of_zeros_and_ones(mask):
    assert nested.sum_along_seq([X], mask=mask)[0].tolist() == [1, 12, 38]


def test_a_mask_of_each_value_counts_each_value():
    values = torch.tensor([[[1, math.nan], [3, 4]]])
    assert nested.mean_along_seq(values, mask=~values.isnan()).tolist() == [[2, 4]]


@pytest.mark.parametrize(
    ("mask", "kind", "message"),
    [
        (MASK[:, :1], RuntimeError, "'x'.*does not fit"),
        (MASK[:2], RuntimeError, "'x'.*does not fit"),
        (MASK[0], RuntimeError, "'x'.*does not fit"),
        (MASK.float().log(), TypeError, "other than 0 and 1"),
        ({"y": MASK}, KeyError, "'x'.*no mask"),
        ("x_mask", TypeError, "must be a tensor"),
    ],
)
def test_unusable_masks_are_refused(mask, kind, message):
    with pytest.raises(kind, match=message) as caught:
        nested.sum_along_seq({"x": X}, mask=mask)
    assert isinstance(caught.value, CollateError)
