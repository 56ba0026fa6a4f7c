"""A batch travels in few pieces, and its outputs stay separate tensors."""

import io
import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from tabcollate import Chain, Jagged, Keep, Pad, Scalar
from tabcollate import LiteralEvalFloat32Collate as Collate
from tabcollate.engine.delivery import copy_together

COLUMNS = {
    "x": Pad(mask=True, dtype=torch.bfloat16),
    "chained": Chain(source="x", offsets="starts"),
    "empty": Pad(source="x", max_length=0),
    "jagged": Jagged(source="x"),
    "id": Scalar(dtype=torch.uint8),
    "note": Keep(),
}
ROWS = [{"x": [1.5] * (i % 3), "id": i, "note": str(i)} for i in range(6)]


class Changing(Collate):
    def collate_batch(self, batch):
        outputs = super().collate_batch(batch)
        outputs["x"] = outputs["x"].T
        outputs["count"] = torch.tensor(len(batch["id"]))
        outputs["class"] = type(pickle.loads(pickle.dumps(outputs)))
        return outputs


def as_plain(value):
    if not isinstance(value, torch.Tensor):
        return value
    values = [row.tolist() for row in value.unbind()] if value.is_nested else value.tolist()
    return value.dtype, values, getattr(value, "is_chained", None)


@pytest.mark.slow
@pytest.mark.parametrize("cls", [Collate, Changing])
def test_a_worker_gives_what_this_process_gives(cls):
    collate = cls(columns=COLUMNS)
    here, there = (list(DataLoader(ROWS, 4, collate_fn=collate, num_workers=n)) for n in (0, 1))
    for expected, found in zip(here, there, strict=True):
        assert type(found) is dict
        assert list(found) == list(expected)
        assert list(map(as_plain, found.values())) == list(map(as_plain, expected.values()))


@pytest.mark.slow
def test_a_thousand_outputs_take_one_file_and_stay_separate():
    resource = pytest.importorskip("resource")
    rows = [{f"c{i}": float(i) for i in range(1000)}] * 8
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (512, limits[1]))
    try:
        batches = list(DataLoader(rows, 2, collate_fn=Collate(), num_workers=1, timeout=60))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert [each[1, 0].item() for each in batches[-1].values()] == list(range(1000))
    check_separate(batches[0]["c1"], batches[0]["c2"])


def check_separate(one, other):
    weight, before = torch.ones(1, requires_grad=True), one.clone()
    loss = (one * weight).sum()
    other.add_(1)  # with a shared version counter, the backward pass would be refused
    loss.backward()
    assert one.equal(before)
    torch.save([one, other], io.BytesIO())


def test_tensors_that_are_copied_together_keep_their_values():
    tensors = [torch.from_numpy(np.random.default_rng(0).random(s)) for s in [(3,), (2, 5), ()]]
    copies = copy_together([*tensors, tensors[1].T], torch.device("cpu"))
    torch.testing.assert_close(copies, [*tensors, tensors[1].T], rtol=0, atol=0)
    assert all(each.is_contiguous() and each.data_ptr() % 64 == 0 for each in copies)
    check_separate(*copies[:2])
