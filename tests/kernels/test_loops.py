"""The other kernels against their reference implementations, and against buffers that lie."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabcollate import CollateError
from tabcollate.core.dtypes import FLOAT32, dtype_of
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
        assert (
            native.boxes((offsets[-1],), 1)
            == reference.boxes((offsets[-1],), 1)
            == [[lengths.max(initial=0)]]
        )
    values = rng.integers(0, 3, (count, *trailing)).astype(dtype)
    outs = [np.empty((rows, *widths, *trailing), dtype) for _ in range(2)]
    for kernels, out in zip((native, reference), outs, strict=True):
        kernels.pad(values, tuple(offsets), np.array(7, dtype).tobytes(), left, [out])
    np.testing.assert_array_equal(*outs)


@given(seeds)
def test_gather_agrees(rng):
    values, starts = rng.normal(size=(20, 2)), rng.integers(0, 15, 6)
    offsets = offsets_of(rng.integers(0, 6, 6))
    outs = [np.empty((offsets[-1], 2)) for _ in range(2)]
    for kernels, out in zip((native, reference), outs, strict=True):
        kernels.gather(values, 16, starts, offsets, out)
    np.testing.assert_array_equal(*outs)


@given(seeds, st.booleans(), st.sampled_from([0, 1, 7, 300]))
def test_float32_casts_agree(rng, stacked, rows):
    sources = bytes(rng.integers(0, len(SOURCES), rng.integers(1, 20)).tolist())
    sizes = [100, 100, 100, 2**24 + 2, 1e18]
    with np.errstate(all="ignore"):
        arrays = [
            (rng.uniform(-1, 1, rows + 1) * rng.choice(sizes) ** (1 + 2 * (code == 9))).astype(
                SOURCES[code]
            )
            for code in sources
        ]
    columns = [pa.array(array, mask=rng.random(rows + 1) < 0.1) for array in arrays]
    table = pa.table({str(i): pa.chunked_array([c[1:4], c[4:]]) for i, c in enumerate(columns)})
    shape = (rows, len(sources)) if stacked else (len(sources) * rows,)
    for kernels in (native, reference):
        for expected, given_columns in [
            ([a[1:] for a in arrays], [a[1:] for a in arrays]),
            (
                [c.to_numpy() for c in table.columns],
                (kernels.export_table(table), list(range(len(sources))), sources),
            ),
        ]:
            read = kernels.read_plain(given_columns, shape, 0, FLOAT32.format)
            flags = np.zeros(shape) if read.flags is None else read.flags
            out, flags = (
                a if stacked else a.reshape(len(sources), rows).T for a in (read.values, flags)
            )
            doubtful = np.flatnonzero(flags.any(axis=0))
            for i, column in enumerate(out.T):
                limit = 3.4e38 if arrays[i].dtype.kind == "f" else 2**24
                if i in doubtful:
                    assert (np.abs(arrays[i].astype(float)) >= limit).any()
                else:
                    exact = expected[i].dtype.kind == "f" or (column == expected[i]).all()
                    assert exact
                    assert not np.isinf(column).any()
                    np.testing.assert_array_equal(column, expected[i].astype(np.float32))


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
            _native.pad(values, (offsets,), b"\0" * 4, left, [np.empty((2, 8), np.float32)])
    if not all(0 <= start <= 4 for start in numbers):
        with pytest.raises(ValueError, match="corrupt"):
            _native.gather(values, 4, offsets, np.arange(4) * 2, np.empty(6, np.float32))


@given(seeds, st.integers(1, 4), st.booleans())
def test_pad_fills_a_mask_for_each_of_several_columns(rng, count, left):
    lengths = rng.integers(0, rng.choice([3, 40, 2000]), (count, 5))
    offsets = (offsets_of(lengths.ravel()),)
    for kernels in (native, reference):
        assert kernels.boxes(offsets, count) == lengths.max(axis=1, keepdims=True).tolist()
        outs = [np.empty((5, width), bool) for width in lengths.max(axis=1)]
        kernels.pad(None, offsets, b"\0", left, outs)
        for out, each in zip(outs, lengths, strict=True):
            expected = np.arange(each.max()) < each[:, None]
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


@given(st.lists(wild, min_size=4, max_size=4), st.sampled_from([None, 1]))
def test_plain_lists_with_corrupt_offsets_are_left_to_the_general_reader(numbers, limit):
    buffer = np.arange(4, dtype=np.int32)
    lists = pa.Array.from_buffers(
        pa.list_(pa.int64()), 3, [None, pa.py_buffer(buffer)], children=[pa.array(range(9))]
    )
    export = native.export_table(pa.table({"x": lists}))
    buffer[:] = numbers
    read = native.read_plain((export, [0], bytes([16 + 3])), (3,), 1, FLOAT32.format, limit)
    assert (read is not None) == (sorted([0, *numbers, 9]) == [0, *numbers, 9])


@given(
    seeds,
    st.sampled_from(SOURCES),
    st.sampled_from(["float32", "float16", "int8", "int64"]),
    st.sampled_from([2, 9, 300]),
    st.sampled_from([2, 8, 19]),
)
def test_a_matrix_that_lies_column_by_column_is_cast_alike(rng, source, target, rows, width):
    matrix, target = rng.integers(0, 2**17, (rows, width)).astype(source), dtype_of(target).format
    turned, plain = (native.cast(each, target) for each in (np.asfortranarray(matrix), matrix))
    np.testing.assert_array_equal(turned[0], plain[0])
    np.testing.assert_array_equal(turned[1], plain[1])
