"""Predicts travel times in seconds from the calendar, on made-up trips with a rush hour."""

import numpy as np
import pandas as pd
import torch
from torch import nn

import tabcollate as tc

ZONE = "America/New_York"


def make_trips(count):
    """A year of them, logged in UTC. They take twice as long at five on a working day."""
    random = np.random.default_rng(0)
    start = pd.to_datetime(
        1704067200 + random.integers(366 * 86400, size=count), unit="s", utc=True
    )
    local, km = start.tz_convert(ZONE), random.lognormal(1.5, 0.6, count)
    rush = np.exp(-(((local.hour - 17) / 2.5) ** 2)) * (local.day_of_week < 5)
    seconds = 120 * km * (1 + rush) * random.lognormal(0, 0.05, count)
    return pd.DataFrame({"start": start, "km": km, "seconds": seconds})


def make_collator():
    return tc.LiteralEvalFloat32Collate(
        columns={
            "hour": tc.Scalar(source="start", transform=[tc.TimePart("hour", ZONE), tc.Cyclic(24)]),
            "weekday": tc.MultiHot(7, source="start", transform=tc.TimePart("weekday", ZONE)),
            "distance": tc.Stack(["km"], transform=[tc.Log1p(), tc.Standardize()]),
            "seconds": tc.Scalar(transform=[tc.Log1p(), tc.Standardize()], absent="skip"),
        }
    )


class TravelModel(nn.Sequential):
    def forward(self, batch):
        features = torch.cat([batch["hour"], batch["weekday"], batch["distance"]], 1)
        return super().forward(features).squeeze(1)


def main():
    torch.manual_seed(0)
    trips = make_trips(5000)
    seen, held_out = trips[:4000], trips[4000:]
    collate = make_collator().fit(seen)

    model = TravelModel(nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 1))
    optimizer, batch = torch.optim.Adam(model.parameters(), lr=0.02), collate(seen)
    for _ in range(300):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(batch), batch["seconds"]).backward()
        optimizer.step()

    @torch.no_grad()
    def predict(rows):
        return collate.inverse("seconds", model(collate(rows))).numpy()

    errors = abs(predict(held_out) / held_out["seconds"] - 1)
    print(f"mean error on {len(held_out):,} held-out trips: {errors.mean():.1%}")
    for start in ["2025-03-05T17:30-05:00", "2025-03-08T17:30-05:00"]:
        print(f"10 km at {start}: {predict([{'start': start, 'km': 10}])[0]:.0f} seconds")


if __name__ == "__main__":
    main()
