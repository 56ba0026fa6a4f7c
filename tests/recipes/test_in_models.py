"""Outputs go into torch's layers unchanged, and padding does not change a row's result."""

import pytest
import torch
from helpers import outputs
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence

from tabcollate import Chain, Jagged, Pad

ROWS = ["[3, 1, 4]", "[5]", "[9, 2, 6, 5, 3]"]
int64 = torch.int64


def check_rows_alone(model, recipe):
    together = model(outputs(ROWS, recipe))
    alone = torch.cat([model(outputs([row], recipe)) for row in ROWS])
    torch.testing.assert_close(together, alone)
    assert not torch.allclose(together[0], together[1])


@pytest.fixture
def embed():
    torch.manual_seed(0)
    return nn.Embedding(10, 8)


def test_embedding_bag(embed):
    bag = nn.EmbeddingBag.from_pretrained(embed.weight, include_last_offset=True)
    check_rows_alone(
        lambda batch: bag(batch["x"], batch["x_offsets"]), Chain(dtype=int64, offsets=True)
    )


@pytest.mark.parametrize("side", ["right", "left"])
def test_transformer_encoder(embed, side):
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, 0, batch_first=True), 2)

    def model(batch):
        hidden = encoder(embed(batch["x"]), src_key_padding_mask=~batch["x_mask"])
        return (hidden * batch["x_mask"][..., None]).sum(1)

    check_rows_alone(model, Pad(dtype=int64, mask=True, side=side))


def test_packed_sequence(embed):
    gru = nn.GRU(8, 4)

    def model(batch):
        return gru(pack_padded_sequence(embed(batch["x"]), batch["x_lengths"], True, False))[1][0]

    check_rows_alone(model, Pad(dtype=int64, lengths=True))


def test_jagged_embedding(embed):
    check_rows_alone(lambda batch: embed(batch["x"]).sum(1), Jagged(dtype=int64))
