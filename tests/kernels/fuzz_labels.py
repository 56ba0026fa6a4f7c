"""Compares the backends' label look-ups, on vocabularies and on lists of labels as text."""

import json
import random

import numpy as np
import pyarrow as pa

from tabcollate.kernels import native, reference
from tabcollate.kernels.contract import Split
from tests.kernels.fuzz_text import as_arrow

WORDS = [*"abcé日", "", " ", "NA", "nan", "None", "true", "New York", "a,b", "a|b", "it's", 'q"']
WORDS += [
    "7",
    "007",
    "-7",
    "7.0",
    "7.5",
    "-0",
    "1e3",
    "+7",
    "1_0",
    "[a]",
    "(x)",
    "f(x)",
    "...",
    "t",
]
WORDS += [
    "x" * 16,
    "x" * 17,
    "x" * 40,
    "y" + "x" * 39,
    "68fd1e64",
    "1000e000",
    "a\\b",
    "a\nb",
    "😀",
    "a\xa0b",
    "\ufffd",
    "a\0",
]
NUMBERS = [0, 7, -7, 1000, 7.5, True, 2**62, 2**63 - 1, -(2**63), 2**63, 1e18, b"a", b"7"]
SCRAPS = [*"[](){}'\",;| \t\\\x1c\u3000\ufeff", "\\u00e9", "\\ud83d", "\\ude00", "b'", "array(", ""]
PRINTERS = [str, json.dumps, lambda row: json.dumps(row, ensure_ascii=False, separators=",:")]
PRINTERS += [lambda row: str(np.array(row)), lambda row: str(tuple(row))]
PRINTERS += [
    lambda row, form=form, mark=mark: form.format(mark.join(map(str, row)))
    for form in ("{}", "[{}]", "{{{}}}")
    for mark in (",", ", ", " ", "|", ";", "\t")
]


def make_vocabulary(rng):
    pool = rng.choice([WORDS, WORDS, NUMBERS[:4], NUMBERS, WORDS + NUMBERS, range(-3, 12)])
    labels = dict.fromkeys(rng.sample(list(pool), rng.randint(0, min(len(pool), 12))))
    # A label given both as text and as bytes may be found as either.
    labels = [each for each in labels if type(each) is not bytes or each.decode() not in labels]
    return {label: position for position, label in enumerate(labels)}


def make_cell(rng, known):
    pool = [label for label in known if type(label) in (str, int)] * 4 + rng.choice([WORDS, [7, 8]])
    cell = str(rng.choice(pool))
    if rng.random() < 0.8:
        cell = rng.choice(PRINTERS)(rng.choices(pool, k=rng.choice([0, 1, 2, 3, 3, 70])))
    while rng.random() < 0.2:
        at = rng.randint(0, len(cell))
        cell = cell[:at] + rng.choice(SCRAPS) + cell[at + rng.randint(0, 1) :]
    return None if rng.random() < 0.03 else cell


def rows_of(found):
    """Each row's rank, and its positions with their flags."""
    flags = np.zeros(len(found.values), int) if found.flags is None else found.flags
    items = list(zip(found.values.tolist(), flags.tolist(), strict=True))
    if not found.offsets:
        return [(0, [item] * (item[1] != 1)) for item in items]
    bounds = found.offsets[0]
    for level in found.offsets[1:]:
        bounds = level[bounds]
    return [(rank, items[bounds[i] : bounds[i + 1]]) for i, rank in enumerate(found.ranks)]


def check(seed):
    """Gives the numbers of cells that the native kernel decided, and of all."""
    rng = random.Random(seed)
    vocabulary, unknown = make_vocabulary(rng), rng.choice([-1, 99])
    table, split = native.make_label_table(vocabulary), rng.choice([*Split, Split.IF_POSSIBLE])
    integers = np.array(rng.choices([0, 1, 7, -7, 8, 1000, 2**62, 2**63 - 1, -(2**63)], k=50))
    found = native.find_integers(table, integers, unknown)
    expected = rows_of(reference.find_integers(vocabulary, integers, unknown))
    assert all(row == expected[i] or i in found.undecided for i, row in enumerate(rows_of(found)))

    cells = [make_cell(rng, vocabulary) for _ in range(6)]
    kind = rng.choice([None, pa.binary(), pa.large_binary(), pa.binary_view()])
    found = native.find_labels(
        table, cells if kind is None else as_arrow(cells, kind), unknown, split
    )
    for place, row in enumerate(rows_of(found)):
        if place not in found.undecided:
            alone = reference.find_labels(vocabulary, [cells[place]], unknown, split)
            assert (alone.faults, rows_of(alone)) == ([], [row]), (vocabulary, cells[place], split)
    return len(cells) - len(found.undecided), len(cells)
