"""Devices. The meta device runs everywhere, and CUDA where there is a GPU."""

import pyarrow as pa
import pytest
import torch
from torch.utils.data import DataLoader

import tabcollate as tc

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
devices = pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=needs_gpu)])
TABLE = pa.table({"n": [1, 2], "s": [3, 4], **{name: ["[1]", "[2, 3]"] for name in "tpcjk"}})
COLUMNS = {
    "m": tc.Stack(["s"]),
    "p": tc.Pad(mask=True, lengths=True, dtype=torch.bfloat16),
    "c": tc.Chain(offsets=True),
    "j": tc.Jagged(),
    "k": tc.Keep(),
}


def check_moved(result, on_cpu, device):
    assert list(result) == list(on_cpu)
    for key, expected in on_cpu.items():
        actual = result[key]
        if isinstance(expected, list):
            assert actual == expected
            continue
        assert actual.device.type == device
        if expected.is_nested:
            actual, expected = actual.values(), expected.values()
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        if device != "meta":
            torch.testing.assert_close(actual.cpu(), expected, equal_nan=True)


@devices
def test_every_output_of_the_collator_moves(device):
    result = tc.LiteralEvalFloat32Collate(columns=COLUMNS, device=device)(TABLE)
    check_moved(result, tc.LiteralEvalFloat32Collate(columns=COLUMNS)(TABLE), device)
    assert (
        tc.collate_value_to_float32_tensor([1], device=torch.device(device)).device.type == device
    )
    assert tc.collate_batch_to_float32_tensors(TABLE, device=device)["n"].device.type == device


@devices
def test_samples_stay_on_their_device(device):
    def samples(where):
        rows = [torch.ones(n, 2, device=where) for n in (1, 3)]
        return [{key: COLUMNS[key](row) for key in "pcj"} | {"plain": row[0]} for row in rows]

    check_moved(tc.collate(samples(device)), tc.collate(samples("cpu")), device)


@needs_gpu
def test_a_dataloader_pins_the_outputs():
    samples = [{"x": tc.Pad(mask=True)([1, 2])}]
    batch = next(iter(DataLoader(samples, collate_fn=tc.collate, pin_memory=True)))
    assert batch["x"].is_pinned()
    assert batch["x_mask"].is_pinned()
