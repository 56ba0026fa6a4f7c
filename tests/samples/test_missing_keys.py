"""With allow_missing_keys, a sample that lacks a key is an empty row."""

import numpy as np
import pytest
import torch

from tabcollate import Chain, CollateError, chain, collate, track_batch

FLAGGED = Chain(lengths=True, offsets=True, batch_index=True, positions=True)


@pytest.mark.parametrize(
    "value",
    [
        [7, 2**53 + 1],
        np.array([7, 8], "i2"),
        torch.tensor([[7, 8], [9, 1]]),
        torch.ones(2, dtype=torch.bfloat16),
        torch.ones(2, 3, requires_grad=True),
    ],
    ids=range(5),
)
def test_it_counts_in_lengths_offsets_and_batch_index(value):
    batch = collate([FLAGGED(sample, True) for sample in [{}, {"x": value}, {}]])
    torch.testing.assert_close(batch.pop("x"), collate([chain(value)]), rtol=0, atol=0)
    assert {key: each.tolist() for key, each in batch.items()} == {
        "x_lengths": [0, 2, 0],
        "x_offsets": [0, 0, 2, 2],
        "x_batch_index": [1, 1],
        "x_positions": [0, 1],
    }


def test_it_counts_at_every_depth_and_for_track_batch():
    inner = {"x": [7], "rows": track_batch(np.ones(2)), "pair": (track_batch([1]), np.ones(1))}
    samples = [{}, {"a": {}}, {"a": {"b": inner}}, {"a": {"b": {}}}, {"a": {"b": inner}}]
    batch = collate([chain(sample, True) for sample in samples])["a"]["b"]
    assert batch["rows"].tolist() == [2, 2, 4, 4]
    assert batch["pair"][0].tolist() == [2, 4]
    del inner["pair"]
    batch = collate([FLAGGED(sample, True) for sample in samples])["a"]["b"]
    assert batch["x_lengths"].tolist() == [0, 0, 1, 0, 1]


def test_scalars_and_text_come_only_from_the_samples_that_have_them():
    batch = collate([chain(sample, True) for sample in [{}, {"n": 3, "name": "bo"}]])
    assert (batch["n"].tolist(), batch["name"]) == ([3], ["bo"])


def test_an_error_names_the_sample():
    samples = [{}, {"a": {"x": [1]}}, {"a": {}}, {"a": {"x": [2, object()]}}]
    with pytest.raises(CollateError) as caught:
        collate([FLAGGED(sample, True) for sample in samples])
    assert (caught.value.column, caught.value.row) == ("a.x", 3)
