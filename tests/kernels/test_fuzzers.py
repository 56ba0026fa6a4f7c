"""A short run of each fuzzer, and a check that it reaches the native code."""

import numpy as np

from tabcollate.kernels import native
from tabcollate.kernels.contract import Split
from tests.kernels import fuzz_casts, fuzz_codes, fuzz_labels, fuzz_programs, fuzz_times


def test_backends_find_the_same_labels():
    decided, cells = map(sum, zip(*map(fuzz_labels.check, range(1500)), strict=True))
    assert cells / 3 < decided < cells


def test_backends_give_the_same_codes_and_items():
    decided, cells = map(sum, zip(*map(fuzz_codes.check, range(1000)), strict=True))
    assert cells / 3 < decided < cells


def test_backends_cast_alike():
    for seed in range(600):
        fuzz_casts.check(seed)


def test_the_machine_gives_what_the_definitions_give():
    done, keys = map(sum, zip(*map(fuzz_programs.check, range(1500)), strict=True))
    assert keys / 2 < done < keys


def test_backends_read_the_same_times():
    for seed in range(2000):
        fuzz_times.check(seed)


def test_a_large_table_finds_every_label_and_no_other():
    numbers = np.random.default_rng(0).choice(2**40, 150_000, replace=False)
    texts = [f"{number}".rjust(number % 30, "x") for number in numbers.tolist()]
    expected = [*range(100_000), *[7] * 50_000]
    table = native.make_label_table({text: i for i, text in enumerate(texts[:100_000])})
    assert native.find_labels(table, texts, 7, Split.NEVER).values.tolist() == expected
    table = native.make_label_table({n: i for i, n in enumerate(numbers[:100_000].tolist())})
    assert native.find_integers(table, numbers, 7).values.tolist() == expected
