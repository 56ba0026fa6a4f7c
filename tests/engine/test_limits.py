"""Input that would exhaust the memory is refused before anything is allocated."""

import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from helpers import list_type, one, refusal, same

import tabcollate
from tabcollate import Chain, CollateError, LiteralEvalFloat32Collate, Pad

MEMORY_CAP = 150e6


@pytest.fixture
def capped():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < MEMORY_CAP


def nest(depth, cell=1):
    for _ in range(depth):
        cell = [cell]
    return cell


def test_the_deepest_nest_that_is_allowed():
    depth = 32 if np.__version__ >= "2" else 31
    for column in ([nest(depth)], [str(nest(depth))], pa.array([nest(depth)])):
        assert one(column).ndim == depth + 1


def holding_itself(times):
    cell = []
    cell += [cell] * times
    return cell


@pytest.mark.parametrize(
    "cell",
    [
        nest(33),
        nest(100_000),
        "[" * 33 + "]" * 33,
        "[" * 10**6,
        "(" * 10**6,
        "array(" * 10**5,
        nest(20, str(nest(20))),
        holding_itself(1),
        holding_itself(2),
    ],
    ids=range(9),
)
def test_too_deep(cell, capped):
    error = refusal([1, cell])
    assert error.row == 1
    assert "32 levels" in str(error)


def test_too_deep_in_arrow():
    assert "32 levels" in str(refusal(pa.array([nest(40)], list_type(pa.int8(), 40))))


def test_a_dict_that_holds_itself():
    cell = {}
    cell["a"] = cell
    with pytest.raises(CollateError, match="too deep"):
        LiteralEvalFloat32Collate()({"x": [cell]})


@pytest.mark.parametrize("form", [pa.array, list, lambda rows: [str(row.tolist()) for row in rows]])
def test_one_huge_row_among_empty_ones(form, capped):
    rows = [np.ones(0)] * 10_000
    rows[77] = np.ones(100_000)
    column = form(rows)
    error = refusal(column)
    assert error.row == 77
    assert "max_length" in str(error)
    assert one(column, Pad(max_length=3)).shape == (10_000, 3)
    assert one(column, Chain()).shape == (100_000,)


def test_only_padding_counts_towards_the_limit():
    assert one(np.ones((9, 9)), max_padding_bytes=0).shape == (9, 9)
    same(one([[1, 2], []], Pad(), max_padding_bytes=8), [[1, 2], [0, 0]])
    assert refusal([[], [1, 2]], max_padding_bytes=7).row == 1
    assert refusal([[[1], [2]], [[3], list(range(99))]], max_padding_bytes=9).row == 1
    assert "max_padding_bytes" in str(refusal([[1]], Pad(length=10**15)))


def test_a_shape_too_large_to_count(capped):
    rows = [nest(depth, [nest(19 - depth)] + [[]] * 99) for depth in range(20)]
    assert "max_padding_bytes" in str(refusal(rows))


@pytest.mark.parametrize(
    "cell",
    [
        "(1000000000000,[1],[2.0])",
        "SparseVector(999999999999999999999999, {})",
        {"type": 0, "size": 2**31 - 1, "indices": [1], "values": [2.0]},
        np.empty((10**12, 0)),
    ],
    ids=range(4),
)
def test_a_vast_size(cell, capped):
    assert refusal([None, cell]).row == 1


def test_sparse_sizes_add_up(capped):
    assert "max_padding_bytes" in str(refusal(["(1000000,[1],[2.0])"] * 4096))


@pytest.mark.parametrize(
    ("start", "repeated", "end"),
    [
        ("", "junk ", ""),
        ("[", "1, ", "x]"),
        ("[", "1 ", ""),
        ("", "9", "x"),
        ("'", " ", ""),
        ("(3,[", "1,", ""),
        ("", "\u00a0", "x"),
        ("", "-", "1"),
    ],
)
def test_megabytes_of_junk(start, repeated, end, capped):
    assert refusal(["1", start + repeated * (3_000_000 // len(repeated)) + end]).row == 1


@pytest.mark.parametrize("offsets", [[0, 5, 2, 9], [0, -1, 3, 9], [0, 99, 99, 9], [0, 3, 6, 99]])
@pytest.mark.parametrize("recipe", [None, tabcollate.Pad(max_length=1, keep="last")])
@pytest.mark.parametrize("is_text", [False, True])
def test_corrupt_offsets_are_refused(offsets, recipe, is_text):
    buffer = np.int32([0, 3, 6, 9])
    buffers = [None, pa.py_buffer(buffer)]
    if is_text:
        column = pa.Array.from_buffers(pa.string(), 3, [*buffers, pa.py_buffer(b"[1][2][3]")])
    else:
        column = pa.Array.from_buffers(
            pa.list_(pa.int64()), 3, buffers, children=[pa.array(range(9))]
        )
    batches = pa.table({"x": column}), {"x": pa.chunked_array([column])}
    buffer[:] = offsets
    for batch in batches:
        with pytest.raises(CollateError, match="corrupt"):
            tabcollate.LiteralEvalFloat32Collate(rest=recipe)(batch)
