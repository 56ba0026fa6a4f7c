"""Compares the backends' codes for `Vocabulary` and `Hash`, and their splitting of lists."""

import random
from itertools import pairwise

import numpy as np
import pyarrow as pa

from tabcollate.kernels import native, reference
from tabcollate.kernels.contract import LEFT, UNDECIDED, Role
from tests.kernels.fuzz_labels import WORDS, make_cell
from tests.kernels.fuzz_text import as_arrow

LABELS = [*WORDS, "TRUE", "False", "-0.0", "70.00", "1.10", str(-(2**63)), "2024-01-05 00:00:00"]


def items_of(found, row):
    bounds = found.item_offsets[found.offsets[row] : found.offsets[row + 1] + 1].tolist()
    return found.states[row], [found.text[a:b] for a, b in pairwise(bounds)]


def check(seed):
    """Gives the numbers of cells that the native kernel split, and of all."""
    rng = random.Random(seed)
    known = rng.sample(LABELS, rng.choice([0, 3, 30]))
    options = rng.choice([1, 7, 2**31, 2**40]), rng.choice([0, 2**32 - 1])
    tables = [backend.make_code_table(known, *options) for backend in (native, reference)]
    cells = [make_cell(rng, known) for _ in range(6)] + rng.choices(LABELS, k=6)
    kind = rng.choice([None, pa.binary(), pa.large_binary(), pa.binary_view()])
    given, role = cells if kind is None else as_arrow(cells, kind), rng.choice(list(Role))

    actual, expected = np.empty((2, len(cells)), np.int64)
    native.code_texts(tables[0], given, role, actual)
    reference.code_texts(tables[1], given, role, expected)
    for cell, code, wanted in zip(cells, actual, expected, strict=True):
        assert code == wanted or (code == UNDECIDED and "-01-" in cell), (cell, role)
    integers = np.array(rng.choices([0, 7, -7, 70, 2**63 - 1, -(2**63)], k=len(cells)))
    native.code_integers(tables[0], integers, actual)
    reference.code_integers(tables[1], integers, expected)
    assert actual.tolist() == expected.tolist()
    assert native.rewritten_labels(given) == reference.rewritten_labels(given), cells

    found, defined = native.split_lists(given), reference.split_lists(given)
    decided = np.flatnonzero(found.states != LEFT)
    for row in decided:
        assert items_of(found, row) == items_of(defined, row), cells[row]
    return len(decided), len(cells)
