"""From a raw CSV file to a served model: fit, train on two workers, predict, answer a request.

To run on an existing cluster, set RAY_ADDRESS, and SHARED_DIR to a folder that every node sees.
"""

import os
import sys
import tempfile
from pathlib import Path

import ray.train.torch
import torch
from digits import write_digits
from local_ray import local_ray, logs_only_on_failure
from torch import nn

from tabcollate import (
    Chain,
    Drop,
    LiteralEvalFloat32Collate,
    Scalar,
    Stack,
    Standardize,
    Vocabulary,
    uncollate,
)

EPOCHS, WORKERS = 8, 2
COLUMNS = {
    # Cells such as "['d8', 'e8', 'c7']" become the codes and offsets that EmbeddingBag takes.
    "squares": Chain(vocabulary=Vocabulary(), offsets=True),
    "dense": Stack(["ink", "width"], transform=Standardize(), fill=0),
    "digit": Scalar(vocabulary=Vocabulary(closed=True), absent="skip"),  # A request has none.
}


class Classifier(nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.bag = nn.EmbeddingBag(spec["squares"].categories, 128, include_last_offset=True)
        self.dense = nn.Linear(spec["dense"].shape[1], 128)
        self.head = nn.Sequential(
            nn.LayerNorm(128), nn.ReLU(), nn.Linear(128, spec["digit"].categories)
        )
        nn.init.zeros_(self.dense.weight)

    def forward(self, batch):
        squares = self.bag(batch["squares"], batch["squares_offsets"])
        return self.head(squares + self.dense(batch["dense"]))


def train_loop(config):
    torch.manual_seed(0)
    collate = config["collate"]
    classifier = Classifier(collate.output_spec())
    model = ray.train.torch.prepare_model(classifier)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    shard, losses = ray.train.get_dataset_shard("train"), []
    for _ in range(EPOCHS):
        for batch in shard.iter_torch_batches(batch_size=32, collate_fn=collate):
            loss = nn.functional.cross_entropy(model(batch), batch["digit"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        schedule.step()
    with tempfile.TemporaryDirectory() as folder:
        state = {"weights": classifier.state_dict(), "collate": collate.to_config()}
        torch.save(state, Path(folder, "model.pt"))
        first = ray.train.get_context().get_world_rank() == 0
        checkpoint = ray.train.Checkpoint.from_directory(folder) if first else None
        ray.train.report({"losses": losses}, checkpoint=checkpoint)


class Predictor:
    """All that serving needs is in the checkpoint."""

    def __init__(self, path):
        state = torch.load(path)
        self.collate = LiteralEvalFloat32Collate.from_config(state["collate"])
        self.model = Classifier(self.collate.output_spec()).eval()
        self.model.load_state_dict(state["weights"])

    def predict(self, rows):
        chance, code = self.model(self.collate(rows)).softmax(1).max(1)
        return {"guess": self.collate.inverse("digit", code), "chance": chance}

    def beside_ids(self, rows):
        return uncollate({"id": rows["id"], "digit": rows["digit"], **self.predict(rows)})


def main(folder):
    write_digits(folder)
    train = ray.data.read_csv(str(folder / "train.csv")).materialize()
    collate = LiteralEvalFloat32Collate(columns=COLUMNS, rest=Drop(), identify=["id"]).fit(train)
    print(f"Fitted on {train.count():,} rows. The model gets:")
    for key, spec in collate.output_spec().items():
        print(f"  {key}: {spec.dtype}, shape {spec.shape}, categories {spec.categories}")

    print(f"Training on {WORKERS} workers...", flush=True)
    result = ray.train.torch.TorchTrainer(
        train_loop,
        train_loop_config={"collate": collate},
        datasets={"train": train},
        scaling_config=ray.train.ScalingConfig(num_workers=WORKERS),
        run_config=ray.train.RunConfig(storage_path=str(folder)),
    ).fit()
    first, *_, last = result.metrics["losses"]
    print(f"  loss {first:.2f} at the first step, {last:.2f} at the last")

    predictor = Predictor(Path(result.checkpoint.path, "model.pt"))
    test = ray.data.read_csv(str(folder / "test.csv"))
    predictions = test.map_batches(predictor.beside_ids, batch_format="pyarrow").materialize()
    predictions.write_parquet(str(folder / "predictions"))
    rows = predictions.take_all()
    accuracy = sum(row["guess"] == row["digit"] for row in rows) / len(rows)
    print(f"Wrote {len(rows)} held-out predictions, {accuracy:.1%} of them right:")
    for row in rows[:3]:
        print("  {id}: guessed {guess} ({chance:.0%}), truly {digit}".format(**row))

    stroke = [f"{column}{line}" for column in "de" for line in range(1, 9)]
    request = {"squares": stroke, "ink": 280, "width": 2}
    (answer,) = uncollate(predictor.predict([request])).to_pylist()
    print("A request with an upright stroke: guessed {guess} ({chance:.0%})".format(**answer))
    if accuracy <= 0.9:
        sys.exit("Training failed: the accuracy should be over 90%.")


if __name__ == "__main__":
    shared = tempfile.TemporaryDirectory(dir=os.environ.get("SHARED_DIR"))
    start_ray = ray.init if os.environ.get("RAY_ADDRESS") else local_ray
    with logs_only_on_failure(), shared as folder, start_ray():
        main(Path(folder).resolve())
