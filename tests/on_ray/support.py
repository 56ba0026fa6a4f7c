"""Plain ways to run a dataset and to state what should come out."""

import numpy as np
import pytest
import ray
import torch

NAN = float("nan")
RAY = tuple(map(int, ray.__version__.split(".")[:2]))


def skip_unless_ray_holds_arrows_tensors():
    if not hasattr(ray.data.DataContext.get_current(), "arrow_fixed_shape_tensor_format"):
        pytest.skip("this Ray is from before its support for Arrow's fixed_shape_tensor")


def batches(dataset, collate, batch_size=None, **options):
    """Every batch of one epoch. By default each block is a batch."""
    return list(dataset.iter_torch_batches(batch_size=batch_size, collate_fn=collate, **options))


def one_batch(dataset, collate, **options):
    """The whole dataset as one batch, in order."""
    dataset.context.execution_options.preserve_order = True
    (batch,) = batches(dataset, collate, batch_size=1_000_000, **options)
    return batch


def arrow_types(dataset, name):
    """The column's type in each block, as a collate function gets it."""
    tables = dataset.iter_batches(batch_size=None, batch_format="pyarrow")
    return [table.schema.field(name).type for table in tables]


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def padded(rows, value=NAN, dtype=np.float32):
    """Nested lists, padded one number at a time."""

    def leaves(item, place):
        if not isinstance(item, list):
            return [(place, item)]
        return [leaf for i, child in enumerate(item) for leaf in leaves(child, (*place, i))]

    found = leaves(rows, ())
    result = np.full(np.max([place for place, _ in found], axis=0) + 1, value, dtype)
    for place, number in found:
        result[place] = number
    return torch.from_numpy(result)
