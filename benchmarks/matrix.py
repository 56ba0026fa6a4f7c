"""Crosses containers, types, dtypes, recipes and options, and prints the slowest per value."""

import ast
import datetime
import json
import time
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import torch

from benchmarks.timing import check_equal, print_table, times
from tabcollate import Chain, Hash, Jagged, Log1p, MultiHot, Pad, Scalar, Stack, Vocabulary
from tabcollate import LiteralEvalFloat32Collate as Collate

ROWS, SHOWN = 1024, 12
WORDS = [f"w{n}" for n in range(500)]
CODES = {word: code for code, word in enumerate(WORDS)}
EPOCH = datetime.datetime(1970, 1, 1)


class Leaf(NamedTuple):
    make: Callable  # from a number below 500
    by_hand: Callable  # to a number
    options: list  # of the recipes that read it


NUMERIC = [{"dtype": each} for each in (torch.float32, torch.bfloat16)] + [
    {"transform": Log1p(), "fill": 0}
]
INTEGERS = [{"dtype": torch.int64, "fill": 0}, {"dtype": torch.float32}, {"vocabulary": Hash(999)}]
LABELS = [
    {"vocabulary": each, "dtype": torch.int64} for each in (WORDS, Vocabulary(WORDS), Hash(999))
]
TIMES = [{"dtype": torch.int64, "time_unit": "s"}]
LEAVES = {
    "int": Leaf(int, int, INTEGERS),
    "float": Leaf(lambda n: n / 7, float, NUMERIC),
    "float or null": Leaf(lambda n: n / 7 if n % 5 else None, lambda x: x or 0, NUMERIC),
    "bool": Leaf(lambda n: n % 2 == 0, int, [{"dtype": torch.bool}, {}]),
    "decimal": Leaf(lambda n: Decimal(n) / 100, float, NUMERIC[:1]),
    "time": Leaf(
        lambda n: EPOCH + datetime.timedelta(hours=n), lambda t: (t - EPOCH).total_seconds(), TIMES
    ),
    "ISO time": Leaf(
        lambda n: str(EPOCH + datetime.timedelta(hours=n)),
        lambda t: (datetime.datetime.fromisoformat(t) - EPOCH).total_seconds(),
        TIMES,
    ),
    "label": Leaf(WORDS.__getitem__, CODES.get, LABELS),
    "dict": Leaf(lambda n: {"a": n}, lambda cell: cell["a"], [{}]),
}
# By name: how a cell is written, and how it is read by hand.
SPELLINGS = {
    "": (None, None),
    " as JSON": (json.dumps, json.loads),
    " as Python text": (repr, ast.literal_eval),
    " as a|b": (lambda cell: "|".join(map(str, cell)), lambda text: text.split("|")),
}
CONTAINERS = {
    "Arrow": lambda table: table,
    "8 chunks": lambda table: pa.concat_tables(
        table.slice(i, len(table) // 8) for i in range(0, len(table), len(table) // 8)
    ),
    "polars": pl.from_arrow,
    "pandas": pa.Table.to_pandas,
    "Python lists": pa.Table.to_pydict,
    "row dicts": pa.Table.to_pylist,
}


def recipes(rank, options):
    if rank == 0:
        return [Scalar(**options), Stack(["x"], **options)]
    padded = [Pad(**options, mask=True), Pad(**options, max_length=4, keep="last", side="left")]
    if rank == 2:
        return padded
    hot = [MultiHot(vocabulary=options["vocabulary"])] if "vocabulary" in options else []
    return [
        *padded,
        Chain(**options, offsets=True),
        Jagged(**options),
        Scalar(**options, take=-1),
        *hot,
    ]


def table_of(leaf, rank, write, rows):
    rng = np.random.default_rng(0)
    numbers = iter(rng.integers(0, 500, rows * 40).tolist())

    def cell(rank, most):
        return (
            [cell(rank - 1, 5) for _ in range(1 + next(numbers) % most)]
            if rank
            else leaf.make(next(numbers))
        )

    cells = [cell(rank, 20 if rank == 1 else 5) for _ in range(rows)]
    return pa.table({"x": list(map(write, cells)) if write else cells})


def by_hand(batch, leaf, rank, read):
    """A plain loop that gives only the flat values, and so less than any recipe does."""
    if isinstance(batch, list):
        cells = [row["x"] for row in batch]
    else:
        cells = batch["x"].to_pylist() if isinstance(batch, pa.Table) else batch["x"]
        cells = cells.to_list() if hasattr(cells, "to_list") else cells
    cells = list(map(read, cells)) if read else cells
    for _ in range(rank):
        cells = [item for cell in cells for item in cell]
    return torch.tensor(list(map(leaf.by_hand, cells)), dtype=torch.float64)


def seconds(*calls):
    """The best time of each. They take turns, so that noise hits all alike."""
    best = [float("inf")] * len(calls)
    for round_ in range(5):
        for place, call in enumerate(calls):
            start = time.perf_counter()
            call()
            best[place] = min(best[place], time.perf_counter() - start)
        if round_ and sum(best) > 0.01:
            break
    return best


def is_possible(name, rank, spelling):
    if spelling == " as a|b":
        return rank == 1 and name in ("int", "label")
    is_plain_text = name in ("label", "ISO time") and not rank
    return not spelling or (name not in ("decimal", "time") and not is_plain_text)


def flat(outputs):
    return {key: each.values() if each.is_nested else each for key, each in outputs.items()}


def measurements():
    """For each: the time per value, the speed against the loop, the growth, and what it is."""
    for (name, leaf), rank, (spelling, (write, read)) in product(
        LEAVES.items(), range(3), SPELLINGS.items()
    ):
        if not is_possible(name, rank, spelling):
            continue
        table, larger = (table_of(leaf, rank, write, rows) for rows in (ROWS, 4 * ROWS))
        batches = {container: make(table) for container, make in CONTAINERS.items()}
        count = len(by_hand(table, leaf, rank, read))
        for recipe in (each for options in leaf.options for each in recipes(rank, options)):
            collate = Collate(columns={"x": recipe}, lossy="allow")
            expected, source = flat(collate(table)), "lists of " * rank + name + spelling
            few, many = seconds(partial(collate, table), partial(collate, larger))
            for container, batch in batches.items():
                check_equal(flat(collate(batch)), expected, container)
                ours, loop = seconds(
                    partial(collate, batch), partial(by_hand, batch, leaf, rank, read)
                )
                yield ours / count, loop / ours, many / few / 4, source, container, recipe


def shown(recipe):
    kind = type(recipe.vocabulary).__name__.replace("tuple", "list")
    text = repr(replace(recipe, vocabulary=Hash(1)) if recipe.vocabulary else recipe)
    return f"`{text.replace('Hash(1)', kind).replace('torch.', '')}`"


def run(shown_rows=SHOWN):
    found = list(measurements())
    worst = {}
    for each in sorted(found, key=lambda each: -each[0]):
        worst.setdefault(each[3], each)
    print_table(
        f"The slowest of {len(found):,} combinations, one for each type",
        ["type", "container", "recipe", "ns per value", "vs a plain loop"],
        [
            [source, container, shown(recipe), f"{cost * 1e9:,.0f}", times(ratio)]
            for cost, ratio, _, source, container, recipe in list(worst.values())[:shown_rows]
        ],
    )
    print(
        f"\nThe median is {np.median([each[0] for each in found]) * 1e9:.0f} ns per value. "
        f"{sum(each[1] < 1 for each in found)} are slower than the loop, and the slowest is at "
        f"{times(min(each[1] for each in found))}. At four times the rows, the time per value is "
        f"at most {max(each[2] for each in found):.1f} times as long."
    )
    return found
