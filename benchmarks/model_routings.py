"""Routings in which no two columns are alike, as real models have."""

import numpy as np
import pandas as pd
import pyarrow as pa
import torch

from tabcollate import (
    Drop,
    Hash,
    KeyedJagged,
    Log1p,
    MultiHot,
    Pad,
    Scalar,
    Stack,
    Standardize,
    Vocabulary,
)
from tabcollate import LiteralEvalFloat32Collate as Collate

rng = np.random.default_rng(0)


def offsets_of(rows, least, most):
    return np.r_[0, rng.integers(least, most + 1, rows).cumsum()].astype("i4")


def id_lists(offsets, labels):
    return pa.ListArray.from_arrays(offsets, rng.zipf(1.2, offsets[-1]) % labels)


def mixed(rows=20_000):
    """A click model: 68 columns of every kind, and 24 outputs."""
    table = {
        f"d{i}": pa.array(rng.lognormal(size=rows), mask=rng.random(rows) < 0.05) for i in range(30)
    }
    table |= {f"c{i}": [f"v{x}" for x in rng.zipf(1.3, rows) % 5000] for i in range(20)}
    table |= {f"u{i}": rng.integers(0, 10**9, rows) for i in range(4)}
    table["genres"] = [
        "|".join(f"g{x}" for x in rng.integers(0, 20, rng.integers(1, 4))) for _ in range(rows)
    ]
    table["time"] = (
        pd.to_datetime(rng.integers(16 * 10**8, 17 * 10**8, rows), unit="s").astype(str).tolist()
    )
    table["embedding"] = [str(rng.random(32).round(5).tolist()) for _ in range(rows)]
    table["device"] = [{"width": float(x), "os": f"k{x % 9}"} for x in rng.integers(0, 99, rows)]
    table["clicked"] = rng.integers(0, 2, rows)
    items, scaled = Vocabulary(), [Log1p(), Standardize()]
    columns = {
        "dense": Stack([*(f"d{i}" for i in range(30)), "device.width"], transform=scaled, fill=0),
        "labels": Stack(
            [f"c{i}" for i in range(20)], vocabulary={f"c{i}": Vocabulary() for i in range(20)}
        ),
        **{f"u{i}": Scalar(vocabulary=Hash(2**20)) for i in range(4)},
        "genres": MultiHot(vocabulary=Vocabulary(), separator="|"),
        "time": Scalar(time_unit="s", transform=Standardize()),
        "embedding": Pad(length=32),
        "device.os": Scalar(vocabulary=Vocabulary()),
        "clicked": Scalar(absent="skip"),
        "target": Scalar(source="items0", take=-1, vocabulary=items),
    }
    for i in range(3):
        offsets, leader = offsets_of(rows, 1, 80), f"items{i}"
        table[leader], table[f"shops{i}"] = id_lists(offsets, 50_000), id_lists(offsets, 300)
        table[f"prices{i}"] = pa.ListArray.from_arrays(offsets, rng.random(offsets[-1]) * 100)
        columns[leader] = Pad(
            take=slice(-1), vocabulary=items, max_length=50, keep="last", mask=True
        )
        columns[f"shops{i}"] = Pad(take=slice(-1), vocabulary=Vocabulary(), like=leader)
        columns[f"prices{i}"] = Pad(take=slice(-1), transform=scaled, fill=0, like=leader)
    table = pa.table(table)
    return Collate(columns=columns, rest=Drop()).fit(table), table


def ranking(rows=4096):
    """100 doubles, 50 ids and 50 lists, each list with a vocabulary and a cut of its own."""
    table = {f"d{i}": rng.random(rows) for i in range(100)} | {
        f"i{i}": rng.integers(0, 10**9, rows) for i in range(50)
    }
    table = pa.table(
        table | {f"l{i}": id_lists(offsets_of(rows, 0, 20), 10_000) for i in range(50)}
    )
    columns = {"dense": Stack([f"d{i}" for i in range(100)], fill=0)}
    columns |= {f"i{i}": Scalar(dtype=torch.int64) for i in range(50)}
    columns |= {
        f"l{i}": Pad(vocabulary=Vocabulary(), max_length=10 + i, mask=True) for i in range(50)
    }
    return Collate(columns=columns).fit(table), table


def short_text(rows=256):
    """200 unrouted columns of short lists, as a CSV reader gives them."""

    def cells():
        return [str(rng.random(rng.integers(1, 5)).round(3).tolist()) for _ in range(rows)]

    return Collate(), pa.table({f"t{i}": cells() for i in range(200)})


def logs(rows=8192):
    """The dense half of a large recommender."""
    table = pa.table({f"d{i}": rng.lognormal(size=rows).astype("f4") for i in range(504)})
    return Collate(columns={"dense": Stack(table.column_names, transform=Log1p())}), table


def hashes(rows=8192):
    """Its sparse half: 42 lists of 20 ids on average."""

    def lists(offsets):
        return pa.ListArray.from_arrays(offsets, rng.integers(0, 2**40, offsets[-1]))

    table = pa.table({f"s{i}": lists(offsets_of(rows, 0, 40)) for i in range(42)})
    return Collate(
        columns={"ids": KeyedJagged(table.column_names, vocabulary=Hash(500_000))}
    ), table


def cases():
    collate, table = mixed()
    yield "mixed, one row dict", collate, table.slice(0, 1).to_pylist()
    for rows in (32, 256, 4096):
        yield f"mixed, {rows:,} rows", collate, table.slice(0, rows)
    yield (
        "mixed, 256 rows in 8 chunks",
        collate,
        pa.concat_tables([table.slice(i * 32, 32) for i in range(8)]),
    )
    yield "mixed, 256 rows of pandas", collate, table.slice(0, 256).to_pandas()
    collate, table = ranking()
    yield "ranking, one row dict", collate, table.slice(0, 1).to_pylist()
    yield "ranking, 256 rows", collate, table.slice(0, 256)
    yield "ranking, 4,096 rows", collate, table
    collate, table = short_text()
    yield "short text, one row dict", collate, table.slice(0, 1).to_pylist()
    yield "short text, 256 rows", collate, table
    yield "`Log1p` of 504 columns, 8,192 rows", *logs()
    yield "`Hash` of 42 lists, 8,192 rows", *hashes()
