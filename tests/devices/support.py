"""The meta device runs everywhere, and CUDA where there is a GPU. The CPU gives the answers."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pytest
import torch

import tabcollate as tc
from tabcollate import extend

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
devices = pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=needs_gpu)])

Collate = tc.LiteralEvalFloat32Collate

TABLE = pa.table(
    {
        "id": [2**53 + 1, 2, 3, 4],
        "age": [30.0, None, 50.0, 20.0],
        "city": ["Oslo", "Rome", None, "Oslo"],
        "items": ["[1, 2, 3]", "[]", "[4]", "[5, 6]"],
        "prices": [[0.5, None, 2.5], [], [4.0], [5.0, 6.0]],
        "learn": [[0, 1, 1], [], [1], [1, 0]],
        "points": [[[1, 2], [3, 4]], [[5, 6]], [], [[7, 8]]],
        "user": [{"height": 1.5, "visits": [row] * row} for row in range(4)],
    }
)


@dataclass(frozen=True, kw_only=True)
class Doubled(extend.SequenceRecipe):
    def layout(self, rows):
        return {
            "": extend.pad(rows.with_values(rows.values * 2)),
            "jagged": extend.jagged(rows),
            extend.Key("count"): torch.tensor(len(rows.values)),
        }


def collator(columns, **options):
    return Collate(columns=columns, rest=tc.Drop(), **options)


def check_moved(actual, on_cpu, device, **tolerance):
    """The same structure and marks, with each tensor on the device. Exact unless told otherwise."""
    assert type(actual) is type(on_cpu)
    if isinstance(on_cpu, dict):
        assert list(actual) == list(on_cpu)
        check_moved(list(actual.values()), list(on_cpu.values()), device, **tolerance)
    elif isinstance(on_cpu, list | tuple):
        for pair in zip(actual, on_cpu, strict=True):
            check_moved(*pair, device, **tolerance)
    elif not isinstance(on_cpu, torch.Tensor):
        np.testing.assert_equal(actual, on_cpu)
    elif on_cpu.is_nested:
        check_moved(actual.offsets(), on_cpu.offsets(), device)
        check_moved(actual.values(), on_cpu.values(), device, **tolerance)
        if device != "meta" and on_cpu.values().numel():  # the longest row is still known
            padded = [torch.nested.to_padded_tensor(each, 0) for each in (actual, on_cpu)]
            check_moved(*padded, device, **tolerance)
    else:
        assert actual.device.type == device
        assert (actual.shape, actual.dtype) == (on_cpu.shape, on_cpu.dtype)
        assert actual.requires_grad == on_cpu.requires_grad
        assert getattr(actual, "is_chained", None) == getattr(on_cpu, "is_chained", None)
        if device != "meta":
            tolerance = {"rtol": 0, "atol": 0, **tolerance}
            torch.testing.assert_close(actual.cpu(), on_cpu, equal_nan=True, **tolerance)
