"""Subclasses written for michelangelo expect NumPy from Ray, in whichever hook they override."""

import numpy as np
import pyarrow as pa
import pytest
import ray
import torch
from on_ray.support import NAN, assert_same, one_batch

from tabcollate import LiteralEvalFloat32Collate, Scalar

pytestmark = pytest.mark.usefixtures("local_ray")

BATCH_HOOKS = ["__call__", "collate_batch"]
VALUE_HOOKS = ["collate_value_to_tensor", "collate_value_to_numpy"]
EXPECTED = {
    "number": torch.tensor([[1.0], [2]]),
    "text": torch.tensor([[1, 2], [3, NAN]]),
    "ids": torch.tensor([[4, NAN], [5, 6]]),
    "image": torch.ones(2, 2, 3),
}


@pytest.fixture
def dataset():
    rows = [
        {"number": 1, "text": "[1, 2]", "ids": [4], "image": np.ones((2, 3))},
        {"number": 2, "text": "[3]", "ids": [5, 6], "image": np.ones((2, 3))},
    ]
    return ray.data.from_items(rows, override_num_blocks=1)


def given_to(hook, dataset, **attributes):
    """What an override of the hook receives from Ray."""
    received = []

    def override(self, value):
        received.append(value)
        return getattr(LiteralEvalFloat32Collate, hook)(self, value)

    subclass = type("Subclass", (LiteralEvalFloat32Collate,), {hook: override, **attributes})
    assert_same(one_batch(dataset, subclass()), EXPECTED)
    return received


@pytest.mark.parametrize("hook", BATCH_HOOKS + VALUE_HOOKS)
def test_an_override_gets_what_rays_numpy_format_holds(dataset, hook):
    columns = given_to(hook, dataset)
    expected = dataset.take_batch(batch_format="numpy")
    if hook in BATCH_HOOKS:
        (batch,) = columns
        assert type(batch) is dict
        assert list(batch) == list(expected)
        columns = batch.values()
    for ours, rays in zip(columns, expected.values(), strict=True):
        assert (type(ours), ours.dtype, ours.shape) == (np.ndarray, rays.dtype, rays.shape)
        assert list(map(type, ours)) == list(map(type, rays))
        np.testing.assert_equal(list(ours), list(rays))


@pytest.mark.parametrize("hook", BATCH_HOOKS + VALUE_HOOKS)
def test_an_override_can_ask_for_arrow(dataset, hook):
    received = given_to(hook, dataset, batch_format="pyarrow")
    expected = [pa.Table] if hook in BATCH_HOOKS else [pa.ChunkedArray] * len(EXPECTED)
    assert list(map(type, received)) == expected


def test_an_override_may_edit_its_dict(dataset):
    class WithLabel(LiteralEvalFloat32Collate):
        def collate_batch(self, batch_data):
            label = torch.tensor(batch_data.pop("number"))
            return {**super().collate_batch(batch_data), "label": label}

    for _ in range(2):
        batch = one_batch(dataset, WithLabel())
        assert list(batch) == ["text", "ids", "image", "label"]
        assert_same(batch["label"], torch.tensor([1, 2]))


def test_routing_by_key_keeps_the_arrow_path():
    class ExactIds(LiteralEvalFloat32Collate):
        def recipe_for(self, key):
            return Scalar(dtype=torch.int64, fill=0) if key.endswith("_id") else None

    dataset = ray.data.from_arrow(pa.table({"user_id": [2**53 + 1, None], "age": [30, 40]}))
    expected = {"user_id": torch.tensor([2**53 + 1, 0]), "age": torch.tensor([[30.0], [40]])}
    assert_same(one_batch(dataset, ExactIds()), expected)
