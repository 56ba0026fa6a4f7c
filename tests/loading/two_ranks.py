"""One of two processes that train together. Unequal steps would make them fail."""

import datetime
import json
import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader

from tabcollate import LengthBatchSampler, LiteralEvalFloat32Collate, Pad, Scalar, TableDataset

folder, rank = Path(sys.argv[1]), int(sys.argv[2])
os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
store, timeout = (folder / "store").as_uri(), datetime.timedelta(seconds=60)
dist.init_process_group("gloo", store, timeout, world_size=2, rank=rank)

dataset = TableDataset({"row": range(201), "x": [str([1] * (1 + n * n % 37)) for n in range(201)]})
collate = LiteralEvalFloat32Collate(columns={"row": Scalar(dtype=torch.int64), "x": Pad(value=0)})
sampler = LengthBatchSampler(dataset, "x", max_tokens=150)
layer = torch.nn.Linear(1, 1)
torch.nn.init.zeros_(layer.weight)
model = torch.nn.parallel.DistributedDataParallel(layer)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

epochs = [[], []]
for epoch, seen in enumerate(epochs):
    sampler.set_epoch(epoch)
    for batch in DataLoader(dataset, batch_sampler=sampler, collate_fn=collate):
        optimizer.zero_grad()
        model(batch["x"].unsqueeze(2)).mean().backward()
        optimizer.step()
        seen.append(batch["row"].tolist())
(folder / f"{rank}.json").write_text(json.dumps({"epochs": epochs, "weight": layer.weight.item()}))
dist.destroy_process_group()
