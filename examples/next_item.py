"""Trains a next-item model on OTTO's sessions, and answers a JSON request with it.

    python examples/next_item.py sessions.jsonl FOLDER

Each line is a session: {"events": [{"aid": 7, "ts": 1659304800025, "type": "clicks"}]}.
"""

import json
import sys
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader

from tabcollate import Drop, LiteralEvalFloat32Collate, Pad, Scalar, TableDataset, Vocabulary


class NextItem(nn.Module):
    """Scores each item from the mean of a session's events, and from the newest."""

    def __init__(self, collate: LiteralEvalFloat32Collate) -> None:
        super().__init__()
        spec = collate.output_spec()
        self.items = nn.Embedding(spec["items"].categories, 32, padding_idx=0)
        self.types = nn.Embedding(spec["types"].categories, 32, padding_idx=0)
        self.scores = nn.Linear(64, spec["items"].categories)

    def forward(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        events = self.items(batch["items"]) + self.types(batch["types"])
        mean = events.sum(1) / batch["items_lengths"].clamp(min=1)[:, None]
        return self.scores(torch.cat([mean, events[:, -1]], 1))


def train(sessions: Path, folder: Path) -> None:
    items = Vocabulary()
    collate = LiteralEvalFloat32Collate(
        columns={
            "items": Pad(
                source="events.aid",
                take=slice(-1),
                vocabulary=items,
                length=20,
                keep="last",
                side="left",
                lengths=True,
            ),
            "types": Pad(
                source="events.type", take=slice(-1), vocabulary=Vocabulary(), like="items"
            ),
            "target": Scalar(source="events.aid", take=-1, vocabulary=items),
        },
        rest=Drop(),
    ).fit(sessions)
    torch.manual_seed(0)
    model = NextItem(collate)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    loader = DataLoader(TableDataset(sessions), batch_size=8, shuffle=True, collate_fn=collate)
    for _ in range(15):
        for batch in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(batch), batch["target"]).backward()
            optimizer.step()
    collate.save(folder / "collate.json")
    torch.save(model.state_dict(), folder / "model.pt")


class Server:
    """It has only the two files."""

    def __init__(self, folder: Path) -> None:
        self.collate = LiteralEvalFloat32Collate.load(folder / "collate.json").for_serving("target")
        self.model = NextItem(self.collate).eval()
        self.model.load_state_dict(torch.load(folder / "model.pt"))

    @torch.no_grad()
    def answer(self, request: str) -> str:
        scores = self.model(self.collate([json.loads(request)]))
        return json.dumps({"next": self.collate.inverse("items", scores[0].topk(3).indices)})


if __name__ == "__main__":
    sessions, folder = map(Path, sys.argv[1:])
    train(sessions, folder)
    print(Server(folder).answer('{"events": [{"aid": 1517085, "type": "clicks"}]}'))
