"""The native parser against its reference implementation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabcollate.kernels import native
from tabcollate.kernels.words import WORDS
from tests.kernels import fuzz_text as fuzz

targets = st.sampled_from(fuzz.TARGETS)


@pytest.mark.filterwarnings("ignore::tabcollate.CollateWarning")
@pytest.mark.parametrize("first", range(0, 1000, 250))
def test_backends_agree_on_generated_columns(first):
    for seed in range(first, first + 250):
        fuzz.check(seed)


@given(st.lists(st.lists(st.sampled_from(fuzz.SCRAPS), max_size=12).map("".join)), targets)
def test_backends_agree_on_the_place_of_each_fault(cells, target):
    fuzz.compare(cells, *target)


@given(st.lists(st.binary(max_size=200)), targets)
def test_backends_agree_on_arbitrary_bytes(cells, target):
    fuzz.compare([b"[1, 2, 3, 4, " + cell for cell in cells], *target)


@pytest.mark.parametrize("form", ["{}", "[{}]", "{{{}}}", "{}(1)", "{}([1])", "array([1], {}=2)"])
def test_backends_know_the_same_words(form):
    words = [*WORDS, *map(str.upper, WORDS), "List", "Array"]
    fuzz.compare([form.format(word) for word in words], "f4", 24)


@pytest.mark.parametrize("target", fuzz.TARGETS)
def test_a_run_may_end_anywhere_in_a_window_or_a_block(target):
    text = "[" + "12.5, -3  , 4.25e-03, " * 220
    ends = [*range(200), *range(4000, 4200)]
    for end in ends:
        fuzz.compare([text[:end] + "1]", text[:end]], *target)


@pytest.mark.parametrize(
    "unsampled", ["[" + "1," * 50_000 + "]", "[" + "[1]," * 50_000 + "]", "[[[[1]]]]"], ids=len
)
def test_a_row_that_the_sample_misses_still_fits(unsampled):
    cells = ["[0.12345678901234567890123456789]"] * 40
    cells[7] = unsampled
    fuzz.compare(cells, "f4", 24)


def test_a_sampled_row_with_a_fault_does_not_set_the_rank():
    parsed = native.parse_text(["[[[" + "1, " * 500, "[2]"], np.dtype("f4"), 24)
    assert [level.tolist() for level in parsed.offsets] == [[0, 0, 1]]
    assert [fault[:2] for fault in parsed.faults] == [(0, 1503)]


@pytest.mark.parametrize("target", fuzz.TARGETS)
def test_numbers_of_any_length(target):
    cells = [
        "0" * 5000 + "7",
        "9" * 5000,
        "1." + "0" * 5000 + "1",
        "1e" + "9" * 30,
        "0e" + "9" * 30,
    ]
    fuzz.compare([*cells, *(f"[1, {cell}, 2]" for cell in cells)], *target)
