"""A model that knows only output_spec() learns from public tables, through the suggested code."""

import dataclasses

import pandas as pd
import pytest
import torch
from torch import nn

from tabcollate import LiteralEvalFloat32Collate, Pad, Scalar, Vocabulary, describe, uncollate

WIDTH = 16


class Model(nn.Module):
    """Sums a vector for each input. Sequences are averaged under the mask."""

    def __init__(self, spec, outputs):
        super().__init__()
        self.spec = {key: each for key, each in spec.items() if each.dtype is not torch.bool}
        self.inputs = nn.ModuleList(
            nn.Embedding(each.categories, WIDTH, padding_idx=0)
            if each.dtype is torch.int64
            else nn.Linear(each.shape[1] or 1, WIDTH, bias=False)
            for each in self.spec.values()
        )
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, outputs))

    def forward(self, batch):
        total = 0
        for (key, each), layer in zip(self.spec.items(), self.inputs, strict=True):
            if each.shape == (None, None):
                steps = layer(batch[key] if each.categories else batch[key][..., None])
                total += steps.sum(1) / batch["history_mask"].sum(1, keepdim=True).clamp(min=1)
            else:
                total += layer(batch[key])
        return self.head(total).squeeze(1)


def suggested(path):
    pasted = {}
    exec(describe(path, features=True).code, pasted)
    return pasted["collate"]


def check_training(collate, frame, target, loss_of, tmp_path):
    """It learns, and a loaded collator then gives a single request its row's prediction."""
    torch.manual_seed(0)
    spec, batch = collate.output_spec(), collate(frame)
    outputs = spec.pop(target).categories or 1
    model = Model(spec, outputs)
    optimizer, losses = torch.optim.Adam(model.parameters(), lr=0.05), []
    for _ in range(40):
        losses.append(loss_of(model(batch), batch[target]))
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 10

    collate.save(tmp_path / "collate.json")
    served = LiteralEvalFloat32Collate.load(tmp_path / "collate.json")
    predictions = uncollate({"score": model(batch)})["score"].to_pylist()
    for row, request in list(enumerate(frame.to_dict("records")))[::23]:
        request.pop(target, None)
        assert model(served([request])).tolist()[0] == pytest.approx(predictions[row], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "target", "loss_of"),
    [
        ("criteo_sample.csv", "label", nn.functional.binary_cross_entropy_with_logits),
        ("movielens_sample.csv", "rating", nn.functional.mse_loss),
    ],
)
def test_a_flat_table(data_dir, tmp_path, name, target, loss_of):
    path = data_dir / name
    check_training(suggested(path), pd.read_csv(path), target, loss_of, tmp_path)


def test_the_next_item_of_a_session(data_dir, tmp_path):
    frame, items = pd.read_parquet(data_dir / "t4rec_sessions.parquet")[:200], Vocabulary()
    columns = describe(frame, features=True, target=[]).columns
    past = {"take": slice(-1), "like": "history"}
    columns |= {
        name: dataclasses.replace(recipe, **past)
        for name, recipe in columns.items()
        if recipe.option("like")
    }
    columns["history"] = Pad(
        source="item_id/list",
        take=slice(-1),
        vocabulary=items,
        max_length=10,
        keep="last",
        mask=True,
    )
    columns["next"] = Scalar(source="item_id/list", take=-1, vocabulary=items)
    del columns["item_id/list"]
    collate = LiteralEvalFloat32Collate(columns=columns).fit(frame)
    assert items_of(collate, frame) == [str(row[-1]) for row in frame["item_id/list"]]
    check_training(collate, frame, "next", nn.functional.cross_entropy, tmp_path)


def items_of(collate, frame):
    return collate.columns["history"].vocabulary.decode(collate(frame)["next"])
