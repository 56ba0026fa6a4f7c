"""Labels, and cells that list them, for the fuzzers."""

import json

import numpy as np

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
SCRAPS = [*"[](){}'\",;| \t\\\x1c\u3000\ufeff", "\\u00e9", "\\ud83d", "\\ude00", "b'", "array(", ""]
PRINTERS = [str, json.dumps, lambda row: json.dumps(row, ensure_ascii=False, separators=",:")]
PRINTERS += [lambda row: str(np.array(row)), lambda row: str(tuple(row))]
PRINTERS += [
    lambda row, form=form, mark=mark: form.format(mark.join(map(str, row)))
    for form in ("{}", "[{}]", "{{{}}}")
    for mark in (",", ", ", " ", "|", ";", "\t")
]


def make_cell(rng, known):
    pool = [label for label in known if type(label) in (str, int)] * 4 + rng.choice([WORDS, [7, 8]])
    cell = str(rng.choice(pool))
    if rng.random() < 0.8:
        cell = rng.choice(PRINTERS)(rng.choices(pool, k=rng.choice([0, 1, 2, 3, 3, 70])))
    while rng.random() < 0.2:
        at = rng.randint(0, len(cell))
        cell = cell[:at] + rng.choice(SCRAPS) + cell[at + rng.randint(0, 1) :]
    return None if rng.random() < 0.03 else cell
