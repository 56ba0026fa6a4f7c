"""Public files through Ray's readers, against a reading that uses none of our code."""

import ast
import csv
import json

import numpy as np
import pyarrow.parquet as pq
import pytest
import ray
import torch
from on_ray.support import assert_same, batches, one_batch, padded
from torch import nn

from tabcollate import Drop, LiteralEvalFloat32Collate, Pad, Scalar

pytestmark = pytest.mark.usefixtures("local_ray")


def test_embeddings_written_as_text(data_dir):
    path = data_dir / "azure_embeddings.csv"
    with open(path, newline="", encoding="utf-8") as file:
        rows = [ast.literal_eval(row["embedding"]) for row in csv.DictReader(file)]
    expected = {"embedding": torch.from_numpy(np.array(rows, np.float32))}
    assert expected["embedding"].shape == (953, 100)

    dataset = ray.data.read_csv(str(path))
    collate = LiteralEvalFloat32Collate(columns={"token": Drop()})
    assert_same(one_batch(dataset, collate), expected)
    parsed = dataset.map_batches(collate.parse, batch_format="pyarrow")
    assert_same(one_batch(parsed, collate), expected)


def test_the_list_columns_of_click_sessions(data_dir):
    path = data_dir / "t4rec_sessions.parquet"
    sessions = {row["session_id"]: row for row in pq.read_table(path).to_pylist()}
    first = next(iter(sessions.values()))
    lists = [name for name, cell in first.items() if isinstance(cell, list)]
    assert len(lists) == 14
    exact = [name for name in lists if isinstance(first[name][0], int)]
    columns = {name: Pad(dtype=torch.int64, value=-1) if name in exact else None for name in lists}
    collate = LiteralEvalFloat32Collate(
        columns={"session_id": Scalar(dtype=torch.int64), **columns}, rest=Drop()
    )

    for batch in batches(ray.data.read_parquet(str(path)), collate, batch_size=96):
        rows = [sessions.pop(key) for key in batch["session_id"].tolist()]
        for name in lists:
            cells = [row[name] for row in rows]
            assert_same(
                batch[name], padded(cells, -1, np.int64) if name in exact else padded(cells)
            )
    assert not sessions


def test_drawings_that_are_ragged_at_three_levels(data_dir):
    path = data_dir / "quickdraw_cat.ndjson"
    drawings = [json.loads(line)["drawing"] for line in path.read_text().splitlines()]
    dataset = ray.data.read_json(str(path), file_extensions=["ndjson"])
    batch = one_batch(dataset, LiteralEvalFloat32Collate(columns={"drawing": None}, rest=Drop()))
    assert batch["drawing"].ndim == 4
    assert_same(batch, {"drawing": padded(drawings)})


def test_a_next_item_model_learns_from_click_sessions(data_dir):
    path, column = data_dir / "t4rec_sessions.parquet", "item_id/list"
    items = sorted({item for row in pq.read_table(path)[column].to_pylist() for item in row})
    recipe = Pad(dtype=torch.int64, vocabulary=items, max_length=10, keep="last", mask=True)
    collate = LiteralEvalFloat32Collate(columns={column: recipe}, rest=Drop())
    dataset = ray.data.read_parquet(str(path)).materialize()

    torch.manual_seed(0)
    embed, gru = nn.Embedding(len(items), 32), nn.GRU(32, 32, batch_first=True)
    head = nn.Linear(32, len(items))
    optimizer = torch.optim.Adam(nn.ModuleList([embed, gru, head]).parameters(), lr=0.02)
    epochs = []
    for _ in range(4):
        losses = []
        for batch in dataset.iter_torch_batches(batch_size=125, collate_fn=collate):
            ids, has_next = batch[column], batch[f"{column}_mask"][:, 1:]
            states, _ = gru(embed(ids[:, :-1]))
            loss = nn.functional.cross_entropy(head(states[has_next]), ids[:, 1:][has_next])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        epochs.append(np.mean(losses))
    assert epochs == sorted(epochs, reverse=True)
    assert epochs[-1] < 0.7 * epochs[0]
