"""Compares the native parser of dicts with `load`, which defines what a cell means."""

import json
import random

import numpy as np

from tabcollate.kernels import native
from tabcollate.sources.dict_text import load

KEYS = ["a", "b", "é", "", "a.b", "it's", 'say "x"', "None"]
TEXTS = [*KEYS, "😀", "\\", "a/b", "\n\t", "\x00", "\xa0", "\u2028", "\ud83d", "nan", "東"]
LEAVES = [
    lambda rng: rng.choice([0, -1, 7, 2**24, 2**24 + 1, 2**63 - 1, -(2**63), 2**63]),
    lambda rng: rng.randrange(-999, 999),
    lambda rng: rng.choice([0.5, -0.0, 1e-7, 1e22, float("nan"), rng.gauss(0, 1), 3]),
    lambda rng: rng.choice([-float("inf"), np.float64(2.5), 2 * 10**7, 2**24 + 1]),
    lambda rng: rng.random() < 0.5,
    lambda rng: rng.choice(TEXTS),
]
PRINTERS = [
    repr,
    json.dumps,
    lambda value: json.dumps(value, ensure_ascii=False, separators=(",", ":")),
    lambda value: json.dumps(value, indent=1).replace("/", "\\/"),
]
INSERTS = [*"{}[],:'\"\\ .e-+0", "", "null", "None", "true", "\\u00e9", "\\ude00", '"a": 1, ']


def make_maker(rng, depth):
    """A function that makes values of one random type, with nulls and absent keys."""
    kind = rng.choice(["dict"] * 3 + ["list"] + ["leaf"] * 4 * depth)
    if kind == "leaf":
        make = rng.choice(LEAVES)
    elif kind == "list":
        item = make_maker(rng, depth + 1)

        def make(rng):
            return [item(rng) for _ in range(rng.randrange(3))]
    else:
        fields = [(key, make_maker(rng, depth + 1)) for key in rng.sample(KEYS, rng.randint(1, 3))]

        def make(rng):
            some = rng.sample(fields, rng.randint(len(fields) - 1, len(fields)))
            return {key: field(rng) for key, field in some}

    return lambda rng: None if rng.random() < 0.1 else make(rng)


def comparable(value):
    """NaN and an absent field are missing too, and an exact integer may have become a float."""
    if isinstance(value, dict):
        fields = {key: comparable(each) for key, each in value.items()}
        return {key: each for key, each in fields.items() if each is not None}
    if isinstance(value, list):
        return list(map(comparable, value))
    if value is None or value != value:
        return None
    return repr(float(value) if type(value) is int and float(np.float32(value)) == value else value)


def check(seed):
    """Whether the native parser took the column."""
    rng = random.Random(seed)
    make = make_maker(rng, 0)
    cells = [rng.choice(PRINTERS)(make(rng)) for _ in range(rng.randint(1, 4))]
    if rng.random() < 0.5:
        at = rng.randint(0, len(cells[0]))
        cells[0] = cells[0][:at] + rng.choice(INSERTS) + cells[0][at + rng.randrange(2) :]
    cells.insert(rng.randrange(9), rng.choice([None, "", " ", "NA", "nan"]))
    parsed = native.parse_dicts(cells, 24)
    if parsed is not None:
        parsed.validate(full=True)
        expected = [load(cell, row) for row, cell in enumerate(cells)]
        assert comparable(parsed.to_pylist()) == comparable(expected), cells
    return parsed is not None
