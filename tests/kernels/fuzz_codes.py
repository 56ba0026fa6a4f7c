"""Compares the native look-up of labels with its definition, and the backends' splitting."""

import json
import random
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from tabcollate import kernels
from tabcollate.codecs.label_table import LabelTable
from tabcollate.kernels import native, reference
from tabcollate.kernels.contract import LEFT, Role
from tabcollate.sources.levels import Text
from tests.kernels.fuzz_text import as_arrow
from tests.kernels.label_cells import WORDS, make_cell

LABELS = [*WORDS, "TRUE", "False", "-0.0", "70.00", "1.10", str(-(2**63)), "2024-01-05 00:00:00"]
LABELS += [
    " a",
    "a\u3000",
    "e\u0301",
    "07",
    "1",
    "01",
    "0",
    "1000",
    "7.50",
    "7e0",
    " 7",
    "N/A",
    "1e999",
]
SEPARATORS = ["", " ", ",", "|", "\t", ", ", "ab", "\u3000", "é"]
# Every white space character and its neighbours, and bytes that are not UTF-8.
SPACES = [n for n in range(0x3001) if chr(n).isspace()]
PIECES = [b"a", b"b", b"\0", b"\xff", b",", b"|", b"\xe2", b"\x80", b" ", b"\t", b"\xc2"] * 6
PIECES += [chr(n).encode() for n in {0xFEFF, 0xE9} | {n + i for n in SPACES for i in (-1, 0, 1)}]


def as_list(texts):
    return [texts[1][a:b] for a, b in pairwise(texts[0].tolist())]


def items_of(found, row):
    items = as_list(found.texts)
    for offsets in reversed(found.offsets):
        items = [items[a:b] for a, b in pairwise(offsets.tolist())]
    return found.states[row], items[row]


def check(seed):
    """Gives the numbers of cells that the native kernel split, and of all."""
    rng = random.Random(seed)
    known = rng.sample(LABELS, rng.choice([0, 3, 30]))
    cells = [make_cell(rng, known) for _ in range(6)] + rng.choices(LABELS, k=6)
    kind = rng.choice([None, pa.binary(), pa.large_binary(), pa.binary_view()])
    check_table(rng, known, cells, kind)
    check_counting(rng, kind)
    check_separators(rng, kind)
    for rank in (2, 3):
        check_lists([nested_cell(rng, known, rank) for _ in range(8)], kind, rank)
    return check_lists(cells, kind, 1), len(cells)


def check_table(rng, known, cells, kind):
    is_hash = not known and rng.random() < 0.7
    options = (
        {"hash_seed": rng.choice([0, 2**32 - 1])}
        if is_hash
        else {"from_numbers": rng.random() < 0.5}
    )
    arguments = pa.array(known, pa.large_binary()), rng.choice([1, 7, 2**31, 2**40])
    given, has_words, found = given_as(cells, kind), rng.random() < 0.5, []
    integers = np.array(rng.choices([0, 1, 7, -7, 70, 1000, 2**63 - 1, -(2**63)], k=9))
    for backend in (native, reference):
        names = "make_code_table", "code_texts", "code_integers", "rewritten_labels"
        with patch.multiple(kernels, **{name: getattr(backend, name) for name in names}):
            table = LabelTable(*arguments, **options)
            codes = table.of_texts(
                Text(cells if kind is None else pa.array(cells, kind)), has_words
            )
            exact = table.quick_codes(Text(cells), Role.LABELS)
            found.append([each.tolist() for each in (codes, exact, table.of_integers(integers))])
    assert found[0] == found[1], (known, cells, options)
    assert set(native.rewritten_labels(given)) >= set(reference.rewritten_labels(given)), cells


def given_as(cells, kind):
    return cells if kind is None else as_arrow(cells, kind)


def check_lists(cells, kind, rank):
    found, defined = (each.split_lists(given_as(cells, kind), rank) for each in (native, reference))
    decided = np.flatnonzero(found.states != LEFT)
    for row in decided:
        assert items_of(found, row) == items_of(defined, row), cells[row]
    return len(decided)


def nested_cell(rng, known, rank):
    if rank == 1 or rng.random() < 0.05:
        items = rng.choices([*known, 7, None, "a]", "it's", "\\"], k=rng.randrange(4))
        return rng.choice([repr(items), json.dumps(items), make_cell(rng, known) or ""])
    inner = (nested_cell(rng, known, rank - 1) for _ in range(rng.randrange(4)))
    return "[" + rng.choice([",", ", ", " ,\n", ", ", " "]).join(inner) + rng.choice("]]]]]],")


def check_separators(rng, kind):
    cells = [b"".join(rng.choices(PIECES, k=rng.randrange(9))) for _ in range(12)]
    given, separator = given_as(cells, kind), rng.choice(SEPARATORS).encode()
    found, defined = (each.split_at(given, separator) for each in (native, reference))
    assert found[0].tolist() == defined[0].tolist(), (cells, separator)
    assert as_list(found[1]) == as_list(defined[1]), (cells, separator)


def check_counting(rng, kind):
    prefix, count = rng.choice([b"", b"a", b"a long shared start "]), rng.choice([0, 9, 400])
    cells = [prefix + b"".join(rng.choices(PIECES[:8], k=rng.randrange(12))) for _ in range(count)]
    cells += rng.choices(cells, k=count)
    found, defined = (each.distinct_texts(given_as(cells, kind)) for each in (native, reference))
    assert found[0].tolist() == defined[0].tolist()
    assert as_list(found[1]) == as_list(defined[1])
    given, counts = given_as(as_list(found[1]), kind), np.bincount(found[0])
    assert native.count_texts(given_as(cells, kind))[0].tolist() == counts.tolist()
    assert native.rank_texts(given, counts).tolist() == reference.rank_texts(given, counts).tolist()
