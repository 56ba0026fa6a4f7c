"""A short run of each fuzzer, and a check that it reaches the native code."""

import unicodedata

import numpy as np
from helpers import one

from tabcollate import Scalar
from tabcollate.kernels import native, reference
from tests.kernels import fuzz_casts, fuzz_codes, fuzz_dicts, fuzz_programs, fuzz_times


def test_backends_give_the_same_codes_and_items():
    decided, cells = map(sum, zip(*map(fuzz_codes.check, range(1000)), strict=True))
    assert cells / 3 < decided < cells


def test_backends_cast_alike():
    for seed in range(600):
        fuzz_casts.check(seed)


def test_the_machine_gives_what_the_definitions_give():
    done, keys = map(sum, zip(*map(fuzz_programs.check, range(800)), strict=True))
    assert keys / 2 < done < keys


def test_backends_read_the_same_times():
    for seed in range(2000):
        fuzz_times.check(seed)


def test_dicts_are_parsed_as_they_are_defined():
    assert 1000 < sum(map(fuzz_dicts.check, range(4000))) < 3000


def test_a_large_table_finds_every_label_and_no_other():
    numbers = np.random.default_rng(0).choice(2**40, 150_000, replace=False)
    texts = [f"{number}".rjust(number % 30, "x") for number in numbers.tolist()]
    expected = [*range(100_000), *[7] * 50_000]
    for labels in (texts, numbers.tolist()):
        assert one(labels, Scalar(vocabulary=labels[:100_000], unknown=7)).tolist() == expected


def test_text_that_the_kernel_takes_for_nfc_is_so():
    characters = [chr(n) for n in range(0x80, 0x20000) if not 0xD800 <= n < 0xE000]
    left = set(native.rewritten_labels([f"a{each}a" for each in characters]))
    safe = [each for row, each in enumerate(characters) if row not in left]
    assert {*"éЖ東あ한😀"} <= {*safe}
    pairs = (unicodedata.normalize("NFD", each) for each in characters)
    seconds = {
        mark for pair in pairs if unicodedata.normalize("NFC", pair) != pair for mark in pair[1:]
    }
    assert seconds.isdisjoint(safe)
    assert all(unicodedata.is_normalized("NFC", each) for each in safe)
    assert len(set(map(unicodedata.combining, safe)) - {0}) <= 1  # so none are put in order


def test_many_texts_are_ranked_as_few_are():
    rng = np.random.default_rng(0)
    texts = [f"item{number}" for number in rng.choice(10**11, 20_000, replace=False)]
    counts = rng.choice([1, 1, 2, 300, 65_534, 65_535, 65_536, 2**40], len(texts))
    assert native.rank_texts(texts, counts).tolist() == reference.rank_texts(texts, counts).tolist()
