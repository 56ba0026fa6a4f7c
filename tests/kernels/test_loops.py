"""The other kernels against their reference implementations, and against buffers that lie."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabcollate import CollateError, Log1p
from tabcollate.core.dtypes import dtype_of
from tabcollate.core.ragged import offsets_of
from tabcollate.kernels import _native, native, reference
from tabcollate.kernels.contract import TYPE_CODES

SOURCES = list(TYPE_CODES)[:10]
seeds = st.integers(0, 2**32).map(np.random.default_rng)
wild = st.integers(-3, 12) | st.sampled_from([-(2**31), 2**31 - 1])
wilder = wild | st.sampled_from([-(2**63), 2**63 - 1, 2**62])


@pytest.fixture(autouse=True, scope="module", params=[False, True], ids=["portable", "vectors"])
def _vectors(request):
    _native.use_vectors(request.param)
    yield
    _native.use_vectors(True)


@given(
    seeds, st.sampled_from("?efd"), st.integers(1, 3), st.booleans(), st.sampled_from([(), (3,)])
)
def test_pad_agrees(rng, dtype, levels, left, trailing):
    rows = count = rng.integers(0, 6)
    offsets, widths = [], []
    for level in range(levels):
        lengths = rng.integers(0, rng.choice([2, 9, 300 if level == levels - 1 else 4]), count)
        offsets.append(offsets_of(lengths))
        widths.append(int(lengths.max(initial=0) + rng.integers(2)))
        count = lengths.sum()
        for kernels in (native, reference):
            assert kernels.longest_lists((offsets[-1],)) == [lengths.max(initial=0)]
    values = rng.integers(0, 3, (count, *trailing)).astype(dtype)
    outs = [np.empty((rows, *widths, *trailing), dtype) for _ in range(2)]
    for kernels, out in zip((native, reference), outs, strict=True):
        kernels.pad(values, tuple(offsets), np.array(7, dtype).tobytes(), left, out)
    np.testing.assert_array_equal(*outs)


@given(seeds)
def test_gather_agrees(rng):
    values, starts = rng.normal(size=(20, 2)), rng.integers(0, 15, 6)
    offsets = offsets_of(rng.integers(0, 6, 6))
    outs = [np.empty((offsets[-1], 2)) for _ in range(2)]
    for kernels, out in zip((native, reference), outs, strict=True):
        kernels.gather(values, 16, starts, offsets, out)
    np.testing.assert_array_equal(*outs)


@given(st.lists(wild, min_size=1, max_size=6), st.sampled_from([4, 8]), st.integers(0, 2))
def test_rebase_agrees_on_the_first_corrupt_row(offsets, width, first):
    source = np.array(offsets, f"i{width}").tobytes()
    outs = [np.zeros(max(len(offsets) - 1, 1), np.int64) for _ in range(2)]
    status = _native.rebase(source, width, first, 10, outs[0])
    assert status == reference.rebase(source, width, first, 10, outs[1])
    assert status[0] >= 0 or outs[0].tolist() == outs[1].tolist()


@given(
    st.lists(wild, max_size=12), st.sampled_from([4, 8, 16]), st.integers(0, 3), st.integers(0, 1)
)
def test_parsers_agree_on_corrupt_text_arrays(index, width, rows, offset):
    index = np.array(index, "i8" if width == 8 else "i4").view(np.uint8)
    source = (
        rows,
        offset,
        width,
        [None, index, np.frombuffer(b"[1, 2]\xff\xfe34", np.uint8).copy()],
    )
    results = []
    for backend in (native, reference):
        try:
            results.append(backend.parse_text(source, np.dtype("f4"), 24).values.tobytes())
        except CollateError as error:
            results.append(error.row)
    assert results[0] == results[1]


@given(st.lists(wilder, min_size=3, max_size=3), st.booleans())
def test_pad_and_gather_refuse_offsets_that_point_outside(numbers, left):
    offsets, values = np.array(numbers, np.int64), np.ones(6, np.float32)
    sound = 0 <= numbers[0] <= numbers[1] <= numbers[2] <= 6
    if not sound:
        with pytest.raises(ValueError, match="corrupt"):
            _native.pad(values, (offsets,), b"\0" * 4, left, np.empty((2, 8), np.float32))
    if not all(0 <= start <= 4 for start in numbers):
        with pytest.raises(ValueError, match="corrupt"):
            _native.gather(values, 4, offsets, np.arange(4) * 2, np.empty(6, np.float32))


@given(seeds, st.booleans())
def test_pad_fills_a_mask(rng, left):
    lengths = rng.integers(0, rng.choice([3, 40, 2000]), 5)
    expected = np.arange(lengths.max()) < lengths[:, None]
    for kernels in (native, reference):
        out = np.empty(expected.shape, bool)
        kernels.pad(None, (offsets_of(lengths),), b"\0", left, out)
        np.testing.assert_array_equal(out, expected[:, ::-1] if left else expected)


def test_every_float16_and_every_middle_between_two_rounds_as_in_numpy():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float64)
    middles = (halves + np.append(halves[1:], 65536)) / 2
    values = np.concatenate([halves, middles, np.nextafter(middles, 0), np.nextafter(middles, 1e9)])
    for given_values in (values, -values, values.astype(np.float32), values[:-3][::-1]):
        with np.errstate(all="ignore"):
            expected = given_values.astype(np.float16)
        out, flags = native.cast(given_values, dtype_of("float16").format)
        assert out.tobytes() == expected.tobytes()
        assert ((flags > 0) == np.isinf(expected)).all()


def test_logarithms_are_within_two_ulp_and_the_same_on_every_processor():
    rng = np.random.default_rng(0)
    edges = [0.0, 5e-324, 2**-53, 2**0.5 - 1, 1.0, 2.0**53, 1.7e308, np.inf, np.nan]
    values = np.concatenate([edges, rng.random(10**5) * 3, np.exp(rng.uniform(-700, 709, 10**5))])
    values = np.concatenate([values, -values])
    found, expected = Log1p()(values), Log1p().define(values)
    finite = np.isfinite(values)
    np.testing.assert_array_max_ulp(found[finite], expected[finite], 2)
    np.testing.assert_array_equal(found[~finite], expected[~finite])
    assert (np.signbit(found) == np.signbit(values)).all()
    singly = np.concatenate([Log1p()(values[i : i + 1]) for i in range(0, 10**5, 97)])
    assert singly.tobytes() == found[: 10**5 : 97].tobytes()


@pytest.mark.parametrize("buckets", [2, 1000, 2**20, 2**31, 2**31 + 1, 2**40])
def test_integers_of_every_length_are_hashed_as_their_text(buckets):
    rng = np.random.default_rng(buckets)
    edges = [sign * 10**n + step for sign in (1, -1) for n in range(19) for step in (-1, 0)]
    drawn = rng.integers(-(2**63), 2**63, 3000) >> rng.integers(0, 64, 3000)
    keys = np.concatenate([np.array([*edges, -(2**63), 2**63 - 1]), drawn])
    found, expected = np.empty_like(keys), np.empty_like(keys)
    for kernels, out in [(native, found), (reference, expected)]:
        table = kernels.make_code_table([], [], np.zeros(0, np.int64), buckets, 7, True, False)
        kernels.code_integers(table, keys, out)
    np.testing.assert_array_equal(found, expected)


@given(seeds, st.integers(0, 62), st.integers(1, 50))
def test_magnitudes_are_counted_as_defined(rng, shift, bins):
    edges = [0.0, -0.0, 5e-324, -1.7e308, np.inf, -np.inf, np.nan]
    values = rng.choice(np.concatenate([edges, rng.normal(size=20)]), rng.integers(40))
    assert native.magnitude_range(values) == reference.magnitude_range(values)
    first = int(np.float64(0.1).view(np.int64)) >> shift
    found, expected = np.zeros((2, 2 * bins + 1), np.int64)
    native.count_magnitudes(values, shift, first, found)
    reference.count_magnitudes(values, shift, first, expected)
    np.testing.assert_array_equal(found, expected)
