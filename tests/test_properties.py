"""What must hold for every recipe and option, on random numbers, labels, dicts and times."""

import datetime
import json
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from helpers import objects

from tabcollate import (
    Chain,
    CollateError,
    Hash,
    Jagged,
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

DAY = datetime.datetime(2024, 1, 5)
WORDS = ["a", "b", "Oslo", "é", "NA", "7", "007", "x_1"]
LEAVES = {
    "int": lambda rng: rng.randrange(-3, 9),
    "id": lambda rng: rng.randrange(2**60),
    "float": lambda rng: round(rng.gauss(0, 9), 3),
    "bool": lambda rng: rng.random() < 0.5,
    "word": lambda rng: rng.choice(WORDS),
    "time": lambda rng: DAY + datetime.timedelta(seconds=rng.randrange(10**6)),
    "dict": lambda rng: {key: rng.randrange(9) for key in rng.sample("pqr", rng.randrange(1, 4))},
}
SEEDS = range(400)


def reading(rng, kind):
    if kind == "word" or (kind in ("int", "id", "bool", "time") and rng.random() < 0.3):
        plain = {"vocabulary": WORDS[:5], "unknown": 9, "fill": 8}
        codings = [Hash(99), Vocabulary(), Vocabulary(WORDS[2:], unknown_buckets=3)]
        return rng.choice([plain] * (kind == "word") + [{"vocabulary": each} for each in codings])
    if kind in ("id", "time"):
        return {"dtype": torch.int64, "fill": -1, "time_unit": "s" if kind == "time" else None}
    transform = rng.choice([None, None, Log1p(), Standardize(), [np.abs, Standardize(1, 2)]])
    return {"transform": transform, "fill": rng.choice([None, 5])}


def recipe(rng, kind, rank):
    options = reading(rng, kind)
    cut = {"max_length": rng.choice([None, 2]), "keep": rng.choice(["first", "last"])}
    cut["take"] = rng.choice([None, None, slice(-1), slice(1, 3), slice(None, None, -1)])
    choices = [Pad(**options, **cut, side=rng.choice(["left", "right"]), valid=True)]
    if rank == 0:
        choices += [Scalar(**options, valid=True), Stack(["x"], **options | {"fill": 1})] * 2
    if rank == 1:
        choices += [Chain(**options, **cut, lengths=True), Jagged(**options, **cut)]
        choices.append(Scalar(**options, take=rng.choice([0, -1])))
    if rank < 2 and isinstance(options.get("vocabulary"), Hash | Vocabulary):
        choices += [MultiHot(**options), KeyedJagged(["x"], **options)]
    return rng.choice(choices + [None] * (kind in ("int", "float", "bool", "dict")))


def case(seed):
    """Some cells, and a collator for them that is not yet fitted."""
    rng = random.Random(seed)
    kind, rank = rng.choice(list(LEAVES)), rng.choice([0, 0, 1, 1, 1, 2])

    def cell(rank):
        if rng.random() < 0.15:
            return None
        return [cell(rank - 1) for _ in range(rng.randrange(4))] if rank else LEAVES[kind](rng)

    anchor = LEAVES[kind](rng)  # so that the whole column shows its rank
    for _ in range(rank):
        anchor = [anchor]
    return [*(cell(rank) for _ in range(6)), anchor], Collate(
        columns={"x": recipe(rng, kind, rank)}
    )


def as_text(cell, dump):
    def plain(value):
        if isinstance(value, list):
            return list(map(plain, value))
        return value.isoformat() if isinstance(value, datetime.datetime) else value

    cell = plain(cell)
    return cell if cell is None or isinstance(cell, str) else dump(cell)


def batches(cells):
    table = pa.table({"x": cells})
    texts = [{"x": [as_text(cell, dump) for cell in cells]} for dump in (json.dumps, repr)]
    return [
        table,
        pa.concat_tables([table[:2], table[2:]]),
        pl.from_arrow(table),
        table.to_pandas(types_mapper=pd.ArrowDtype),
        {"x": objects(cells)},
        [{"x": cell} for cell in cells],
        *texts,
        pa.table(texts[0]),
        pd.DataFrame(texts[1]),
    ]


def rows_of(collate, batch):
    """Each output as a list of rows, without padding."""
    made, rows = collate(batch), {}
    for key, value in made.items():
        if key.endswith(("_valid", "_lengths")):
            continue
        valid, lengths = made.get(f"{key}_valid"), made.get(f"{key}_lengths")
        parts = value.unbind() if lengths is None else value.split(lengths.tolist())
        if valid is not None:
            parts = [part[mask] for part, mask in zip(parts, valid, strict=True)]
        elif collate.columns["x"] is None:
            parts = [part[~part.isnan()] for part in parts]
        rows[key] = [(value.dtype, value.ndim, repr(part.tolist())) for part in parts]
    return rows


def summary(made):
    return {key: (v.dtype, repr([row.tolist() for row in v.unbind()])) for key, v in made.items()}


@pytest.mark.parametrize("seed", SEEDS[::50])
def test_after_fit_a_row_alone_gives_what_it_gives_in_a_batch(seed):
    for cells, collate in map(case, SEEDS[seed : seed + 50]):
        whole = rows_of(collate.fit({"x": cells}), {"x": cells})
        for row, cell in enumerate(cells):
            for alone in ([{"x": cell}], {"x": [as_text(cell, json.dumps)]}):
                assert rows_of(collate, alone) == {
                    key: [rows[row]] for key, rows in whole.items()
                }, (cell, collate.columns)


@pytest.mark.parametrize("seed", SEEDS[::50])
def test_without_fit_a_row_alone_gives_the_same_values_or_an_error(seed):
    for cells, collate in map(case, SEEDS[seed : seed + 50]):
        if "Vocabulary()" in repr(collate.columns) or "Standardize()" in repr(collate.columns):
            continue
        for row, cell in enumerate(cells):
            fresh = Collate(columns=collate.columns)
            whole = rows_of(fresh, {"x": cells})
            try:
                alone = rows_of(fresh, [{"x": cell}])
            except CollateError as error:
                if "in an earlier batch" not in str(error):
                    raise
                continue
            # One row can't show its rank or the fields that it lacks.
            for key in alone.keys() & whole.keys():
                assert alone[key][0][::2] == whole[key][row][::2], (cell, fresh.columns)


@pytest.mark.parametrize("seed", SEEDS[::50])
def test_every_container_fits_parses_and_collates_alike(seed):
    for cells, collate in map(case, SEEDS[seed : seed + 50 : 2]):
        expected = summary(collate.fit({"x": cells})({"x": cells}))
        for batch in batches(cells):
            assert summary(collate.fit(batch)(batch)) == expected, (batch, collate.columns)
            assert summary(collate(collate.parse(batch))) == expected, (batch, collate.columns)
        assert (
            summary(Collate.from_config(collate.to_config(), custom={"absolute": np.abs})(batch))
            == expected
        )
