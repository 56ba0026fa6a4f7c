"""The steps of `transform`, beside scikit-learn, torch and pandas."""

import numpy as np
import pyarrow as pa
import torch
from sklearn.preprocessing import QuantileTransformer

from benchmarks.timing import best_times, duration, print_table, times
from tabcollate import Bucketize, LiteralEvalFloat32Collate, Quantile, Stack, TimePart

ROWS, ROWS_TO_FIT, COLUMNS = 4096, 100_000, 100
NAMES = [f"c{number}" for number in range(COLUMNS)]


def numbers(rows):
    values = np.random.default_rng(rows).lognormal(size=(COLUMNS, rows)).T
    return values, pa.table(dict(zip(NAMES, values.T, strict=True)))


def timestamps(zone):
    counts = np.random.default_rng(0).integers(1.5e15, 1.8e15, (COLUMNS, ROWS))
    return pa.table([pa.array(each, pa.timestamp("us", zone)) for each in counts], NAMES)


def stack(transform, **options):
    return LiteralEvalFloat32Collate(columns={"x": Stack(NAMES, transform=transform, **options)})


def compared(name, peer, theirs, ours, tolerance=0):
    expected = torch.as_tensor(theirs())
    torch.testing.assert_close(ours(), expected, rtol=0, atol=tolerance, check_dtype=False)
    best = best_times({"theirs": theirs, "ours": ours})
    return name, peer, *map(duration, best.values()), times(best["theirs"] / best["ours"])


def quantile(output):
    (seen, seen_table), (values, table) = numbers(2 * ROWS), numbers(ROWS)
    peer = QuantileTransformer(output_distribution=output, subsample=None).fit(seen)
    collate = stack(Quantile(output)).fit(seen_table)
    calls = lambda: peer.transform(values), lambda: collate(table)["x"]
    return compared(f"`Quantile({output!r})`", "scikit-learn", *calls, 1e-5)


def bucketize(buckets):
    values, table = numbers(ROWS)
    collate = stack(Bucketize(buckets=buckets)).fit(table)
    edges = torch.tensor(collate.columns["x"].transform.edges, dtype=torch.float64)
    pairs = list(zip(torch.from_numpy(values.T), edges, strict=True))

    def by_column():
        return torch.stack([torch.bucketize(*pair, right=True) for pair in pairs], 1).add_(2)

    name = f"`Bucketize(buckets={buckets})`"
    return compared(name, "`torch.bucketize`", by_column, lambda: collate(table)["x"])


def time_part(part, zone):
    table, collate = timestamps(zone), stack(TimePart(part))
    frame = table.to_pandas()

    def by_column():
        return np.stack([getattr(frame[name].dt, part) for name in NAMES], 1, dtype=np.float32)

    name = f"`TimePart({part!r})`" + f" in {zone}" * bool(zone)
    return compared(name, "pandas", by_column, lambda: collate(table)["x"])


def learning():
    values, table = numbers(ROWS_TO_FIT)
    peer, collate = QuantileTransformer(subsample=None), stack(Quantile())
    best = best_times({"theirs": lambda: peer.fit(values), "ours": lambda: collate.fit(table)})
    ours, theirs = collate(table[:ROWS])["x"].numpy(), peer.transform(values[:ROWS])
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=0.001)
    name, ratio = f"`fit` of `Quantile()`, {ROWS_TO_FIT:,} rows", best["theirs"] / best["ours"]
    return name, "scikit-learn", *map(duration, best.values()), times(ratio)


def batches():
    yield from map(quantile, ("uniform", "normal"))
    yield from map(bucketize, (10, 100))
    for part, zone in [("hour", None), ("month", None), ("hour", "America/New_York")]:
        yield time_part(part, zone)
    yield learning()


def requests():
    for step, table, plain in [
        (Quantile(), numbers(ROWS)[1], {}),
        (Quantile("normal"), numbers(ROWS)[1], {}),
        (Bucketize(buckets=100), numbers(ROWS)[1], {}),
        (TimePart("hour", "America/New_York"), timestamps("UTC"), {"time_unit": "s"}),
    ]:
        request = table[:1].to_pylist()
        without, with_step = stack(None, **plain).fit(table), stack(step).fit(table)
        best = best_times({c: lambda c=c, r=request: c(r) for c in (without, with_step)})
        yield f"`{step}`", *map(duration, best.values()), f"{best[with_step] / best[without]:.2f}"


def run():
    title = f"Steps on {ROWS:,} rows by {COLUMNS} columns"
    print_table(title, ["step", "peer", "its time", "tabcollate", "speed-up"], batches())
    title = f"A request of one row and {COLUMNS} columns"
    print_table(title, ["step", "without it", "with it", "ratio"], requests())
