"""Random tables, as files in three formats, and the ways in which people read those."""

import csv
import datetime
import json
import random
from collections import Counter
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
import torch

import tabcollate as tc
from tabcollate import CollateError, Pad, Scalar, Standardize, Vocabulary
from tabcollate import LiteralEvalFloat32Collate as Collate

ROWS = 12
WORDS = ["red", "Film Noir", "café", "x-1", "z"]
LABELS = [
    WORDS,
    ["02134", "10001", "00501"],
    ["1.50", "2.25", "10.00"],
    ["1", "north", "20"],
    [3, 70, 2**40],
    [0.5, 2.0, 7.25],
    [True, False],
    [datetime.date(2024, 1, day) for day in (1, 5, 9)],
]


def make_column(rng, name):
    """A function that draws a cell, and a recipe."""

    def number():
        return rng.randrange(-80, 800) / 8

    def some(item):
        return lambda: [item() for _ in range(rng.randrange(4))]

    def time():
        return datetime.datetime(2024, 1, rng.randint(1, 28), rng.randrange(24), 30, tzinfo=zone)

    zone = rng.choice([None, None, datetime.timezone.utc, ZoneInfo("Asia/Tokyo")])
    labels, scaled = rng.choice(LABELS), {"transform": Standardize(), "fill": 0}
    coded = Scalar(vocabulary=Vocabulary())
    return rng.choice(
        [
            (number, rng.choice([None, Scalar(**scaled), tc.Stack([name], **scaled)])),
            (lambda: rng.randrange(10**12), Scalar(dtype=torch.int64, fill=-1)),
            (lambda: rng.random() < 0.5, rng.choice([None, Scalar(dtype=torch.int64, fill=2)])),
            (lambda: rng.choice(labels), coded),
            (lambda: rng.choice(labels), coded),
            (lambda: rng.choice([*WORDS, "NA"]), Scalar(vocabulary=Vocabulary(), missing=["NA"])),
            (lambda: rng.randrange(10**6), Scalar(vocabulary=tc.Hash(1000))),
            (time, Scalar(**scaled, time_unit=rng.choice([None, "s", "s"]))),
            (time, Scalar(transform=tc.TimePart("hour"))),
            (some(number), Pad(length=3, mask=True, **rng.choice([{}, scaled]))),
            (some(lambda: rng.choice(labels)), Pad(length=3, vocabulary=Vocabulary())),
            (lambda: "|".join(rng.sample(WORDS, 2)), tc.MultiHot(vocabulary=Vocabulary())),
            (some(lambda: [number(), number()]), Pad(length=3)),
            (lambda: {"a": number(), "b": rng.randrange(9)}, tc.Stack([name], fill=0)),
        ]
    )


def as_json(value):
    return json.dumps(value, default=lambda time: time.isoformat(), ensure_ascii=False)


def write(seed, folder):
    """Gives the routing."""
    rng = random.Random(seed)
    made = {name: make_column(rng, name) for name in "abc"}
    rows = [{"id": row} for row in range(ROWS)]
    for name, (cell, _) in made.items():
        gaps = rng.choice([0, 0.25])
        for row in rows:
            row[name] = None if rng.random() < gaps else cell()
    pq.write_table(pa.Table.from_pylist(rows), folder / "t.parquet")
    with open(folder / "t.csv", "w", newline="", encoding="utf-8") as file:
        (writer := csv.writer(file)).writerow(rows[0])
        for row in rows:
            writer.writerow(as_json(c) if isinstance(c, list | dict) else c for c in row.values())
    if rng.random() < 0.5:
        rows = [{name: cell for name, cell in row.items() if cell is not None} for row in rows]
    (folder / "t.jsonl").write_text("\n".join(map(as_json, rows)), "utf-8")
    return {name: recipe for name, (_, recipe) in made.items()}


def read(folder):
    """The table from each reader that takes it."""
    text, lines, parquet = (folder / f"t.{suffix}" for suffix in ("csv", "jsonl", "parquet"))
    return {
        "csv by path": text,
        "csv by pandas": pd.read_csv(text),
        "csv by arrow": pyarrow.csv.read_csv(text),
        "csv by polars": pl.read_csv(text),
        "csv as rows": list(csv.DictReader(text.read_text("utf-8").splitlines())),
        "jsonl by path": lines,
        "jsonl by pandas": pd.read_json(lines, lines=True),
        "jsonl by arrow": pyarrow.json.read_json(lines),
        "jsonl by polars": pl.read_ndjson(lines),
        "jsonl as rows": list(map(json.loads, lines.read_text("utf-8").splitlines())),
        "parquet by path": parquet,
        "parquet by pandas": pd.read_parquet(parquet),
        "parquet by arrow": pq.read_table(parquet),
        "parquet by polars": pl.read_parquet(parquet),
        "parquet as rows": pq.read_table(parquet).to_pylist(),
    }


def batches_of(data, size):
    if hasattr(data, "iter_batches"):  # Ray
        return list(data.iter_batches(batch_size=size, batch_format="pyarrow"))
    if hasattr(data, "suffix"):
        data = tc.TableDataset(data)
        return [data.__getitems__(range(i, min(i + size, ROWS))) for i in range(0, ROWS, size)]
    return [data[start : start + size] for start in range(0, ROWS, size)]


def collated(collate, batches):
    """As text, in which NaN equals NaN. None if it is refused."""
    try:
        parts = list(map(collate, batches))
    except CollateError:
        return None
    assert all(list(part) == list(parts[0]) for part in parts)
    joined = {key: torch.cat([part[key] for part in parts]) for key in parts[0]}
    return [(key, each.dtype, each.shape, repr(each.tolist())) for key, each in joined.items()]


def check(routing, readers, fitted_on, folder):
    """Counts the pairs of readers that give tensors, and those that are refused."""
    batches = {name: [batches_of(data, n) for n in (ROWS, 1)] for name, data in readers.items()}
    outcomes = Counter()
    for name in fitted_on:
        try:
            collate = Collate(columns=routing).fit(readers[name])
        except CollateError:
            outcomes["refused"] += len(readers)
            continue
        collate.save(folder / "collate.json")
        loaded = Collate.load(folder / "collate.json")
        expected = collated(collate, batches[name][0])
        assert expected is not None, (name, routing)
        for other, (whole, alone) in batches.items():
            results = [collated(collate, whole), collated(loaded, whole), collated(loaded, alone)]
            assert results[0] == results[1], (name, other, routing)
            for result in filter(None, results):
                assert result == expected, (name, other, routing)
            outcomes["same" if all(results) else "refused"] += 1
    return outcomes
