"""Trains a click model on a CSV file of Criteo's ad impressions. The collator does all the rest.

python examples/click_model.py criteo_sample.csv
"""

import argparse
import tempfile
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, Subset

import tabcollate as tc

COUNTS = [f"I{number}" for number in range(1, 14)]
CATEGORIES = [f"C{number}" for number in range(1, 27)]


def make_collator():
    return tc.LiteralEvalFloat32Collate(
        columns={
            "ranks": tc.Stack(COUNTS, transform=tc.Quantile("normal"), fill=0),
            "buckets": tc.Stack(COUNTS, transform=tc.Bucketize(buckets=4)),
            "labels": tc.Stack(
                CATEGORIES, vocabulary={name: tc.Vocabulary(min_count=5) for name in CATEGORIES}
            ),
            "label": tc.Scalar(absent="skip"),
        }
    )


class ClickModel(nn.Module):
    """A logistic regression, with a weight for each rank, bucket and label."""

    def __init__(self, spec):
        super().__init__()
        sizes = [*spec["buckets"].categories.values(), *spec["labels"].categories.values()]
        self.register_buffer("starts", torch.tensor([0, *sizes[:-1]]).cumsum(0))
        self.codes = nn.EmbeddingBag(sum(sizes), 1, mode="sum")
        self.ranks = nn.Linear(spec["ranks"].shape[1], 1)
        for weights in self.parameters():
            nn.init.zeros_(weights)

    def forward(self, batch):
        codes = torch.cat([batch["buckets"], batch["labels"]], 1) + self.starts
        return (self.codes(codes) + self.ranks(batch["ranks"])).squeeze(1)


def main(path):
    torch.manual_seed(0)
    rows = tc.TableDataset(path)
    cut = len(rows) * 4 // 5
    seen, held_out = (Subset(rows, part) for part in (range(cut), range(cut, len(rows))))
    # Only the training rows are learnt from. This loader gives them as tables, not yet collated.
    collate = make_collator().fit(DataLoader(seen, 4096, collate_fn=lambda table: table))

    model = ClickModel(collate.output_spec())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, weight_decay=0.1)
    loss = nn.BCEWithLogitsLoss()
    for _ in range(20):
        for batch in DataLoader(seen, 32, shuffle=True, collate_fn=collate):
            optimizer.zero_grad()
            loss(model(batch), batch["label"]).backward()
            optimizer.step()
    for name, part in [("training", seen), ("held-out", held_out)]:
        (batch,) = DataLoader(part, len(part), collate_fn=collate)
        print(f"log loss on {len(part)} {name} rows: {loss(model(batch), batch['label']):.3f}")

    with tempfile.TemporaryDirectory() as folder:
        collate.save(saved := Path(folder, "collator.json"))
        served = tc.LiteralEvalFloat32Collate.load(saved)
    request = dict.fromkeys(COUNTS + CATEGORIES) | {"I2": 3, "I5": 17668, "C1": "05db9164"}
    print(f"chance of a click on one request: {model(served([request])).sigmoid().item():.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    main(parser.parse_args().path)
