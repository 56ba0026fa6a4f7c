"""Train on ragged lists in a CSV file, with Ray Data and two Ray Train workers.

To run on an existing cluster, set RAY_ADDRESS, and SHARED_DIR to a folder that every node sees.
"""

import csv
import os
import sys
import tempfile
import time
from pathlib import Path

import ray
import ray.train.torch
import torch
from local_ray import local_ray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

from tabcollate import Chain, LiteralEvalFloat32Collate, Scalar

EPOCHS, WORKERS = 10, 2

# Cells such as "[3, 4, 10, 11]" become the ids and offsets that EmbeddingBag takes.
collate = LiteralEvalFloat32Collate(
    columns={"pixels": Chain(dtype=torch.int64, offsets=True), "digit": Scalar(dtype=torch.int64)}
)


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.bag = nn.EmbeddingBag(64, 128, mode="sum", include_last_offset=True)
        nn.init.normal_(self.bag.weight, std=0.1)
        self.head = nn.Sequential(nn.LayerNorm(128), nn.ReLU(), nn.Linear(128, 10))

    def forward(self, batch):
        return self.head(self.bag(batch["pixels"], batch["pixels_offsets"]))


def write_digits(folder):
    """Each row holds the places of one 8 by 8 image's inked pixels, and its digit."""
    images, digits = load_digits(return_X_y=True)
    rows = [((i > 7).nonzero()[0].tolist(), d) for i, d in zip(images, digits, strict=True)]
    parts = train_test_split(rows, test_size=0.2, random_state=0)
    for name, part in zip(["train.csv", "test.csv"], parts, strict=True):
        with open(folder / name, "w", newline="") as file:
            csv.writer(file).writerows([("pixels", "digit"), *part])


def train_loop():
    torch.manual_seed(0)
    classifier = Classifier()
    model = ray.train.torch.prepare_model(classifier)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    shard = ray.train.get_dataset_shard("train")
    first = ray.train.get_context().get_world_rank() == 0
    for epoch in range(1, EPOCHS + 1):
        start, rows, total = time.perf_counter(), 0, 0.0
        for batch in shard.iter_torch_batches(batch_size=32, collate_fn=collate):
            loss = nn.functional.cross_entropy(model(batch), batch["digit"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            rows += len(batch["digit"])
            total += loss.item() * len(batch["digit"])
        schedule.step()
        if first:
            speed = WORKERS * rows / (time.perf_counter() - start)  # The shards are equal.
            print(f"epoch {epoch}/{EPOCHS}: loss {total / rows:.3f}, {speed:,.0f} rows per second")
    with tempfile.TemporaryDirectory() as folder:
        torch.save(classifier.state_dict(), Path(folder, "model.pt"))
        checkpoint = ray.train.Checkpoint.from_directory(folder) if first else None
        ray.train.report({"loss": total / rows}, checkpoint=checkpoint)


def train_and_test(folder):
    write_digits(folder)
    print(f"Starting {WORKERS} training workers...", flush=True)
    result = ray.train.torch.TorchTrainer(
        train_loop,
        datasets={"train": ray.data.read_csv(str(folder / "train.csv")).materialize()},
        scaling_config=ray.train.ScalingConfig(num_workers=WORKERS),
        run_config=ray.train.RunConfig(storage_path=str(folder)),
    ).fit()

    model = Classifier()
    with result.checkpoint.as_directory() as saved:
        model.load_state_dict(torch.load(Path(saved, "model.pt")))
    batches = ray.data.read_csv(str(folder / "test.csv")).iter_torch_batches(collate_fn=collate)
    right = torch.cat([model(batch).argmax(1) == batch["digit"] for batch in batches])
    return right.float().mean().item()


if __name__ == "__main__":
    cluster = ray.init() if os.environ.get("RAY_ADDRESS") else local_ray()
    with tempfile.TemporaryDirectory(dir=os.environ.get("SHARED_DIR")) as folder, cluster:
        accuracy = train_and_test(Path(folder).resolve())
    print(f"held-out accuracy: {accuracy:.1%}")
    if accuracy <= 0.9:
        sys.exit("Training failed: the accuracy should be over 90%.")
