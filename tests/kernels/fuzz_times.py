"""Compares the backends on ISO times, and on taking cells out of Arrow's text."""

import datetime
import random

import numpy as np
import pyarrow as pa

from tabcollate.kernels import native, reference
from tests.kernels.fuzz_text import as_arrow

ZONES = ["", "", "", "Z", " UTC", "+02:00", "-0530", "+23", "+24:00", " +0200", "+02:00:30"]


def make_cell(rng):
    days = rng.choice([rng.randrange(3_652_059), rng.randrange(719_000, 740_000)])
    time = datetime.datetime.min + datetime.timedelta(days, rng.randrange(86400))
    cell = time.isoformat(rng.choice("T "))[: rng.choice([10, 16, 19, 19])]
    if len(cell) == 19 and rng.random() < 0.5:
        cell += "." + "".join(rng.choices("0019", k=rng.choice([1, 3, 6, 6, 6, 7, 9, 10])))
    cell += rng.choice(ZONES) if len(cell) > 10 else ""
    if rng.random() < 0.2:
        at = rng.randint(0, len(cell))
        cell = cell[:at] + rng.choice([*"0123469-:.TZ ", ""]) + cell[at + 1 :]
    return rng.choice([cell] * 20 + [None, "", " ", "5", "[1, 2]", f" {cell}\n"])


def check(seed):
    rng = random.Random(seed)
    cells = [make_cell(rng) for _ in range(rng.randint(1, 3))]
    arrow = as_arrow(cells, rng.choice([pa.binary(), pa.large_binary(), pa.binary_view()]))
    rows = np.array(rng.choices(range(len(cells)), k=4))
    results = []
    for kernels in (native, reference):
        (times, others), (offsets, text) = (
            kernels.parse_times(arrow),
            kernels.take_text(arrow, rows),
        )
        results.append((times.dtype, times.tobytes(), others, offsets.tolist(), text))
    assert results[0] == results[1], cells
