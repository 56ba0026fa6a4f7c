"""Pad, Chain and Jagged against naive loops."""

import numpy as np
import pyarrow as pa
import pytest
import torch
from helpers import box_of, list_type, naive_pad, nan, nested_lists, one, outputs, refusal, same
from hypothesis import given
from hypothesis import strategies as st

import tabcollate as tc
from tabcollate import Chain, Jagged, Pad

DTYPES = [
    *(getattr(torch, f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.bool),
    *(torch.float8_e4m3fn, torch.float8_e5m2),
]
sizes = st.none() | st.integers(0, 4)


def cut(cell, limits, keep):
    if not limits:
        return cell
    limit = len(cell) if limits[0] is None else min(limits[0], len(cell))
    kept = cell[:limit] if keep == "first" else cell[len(cell) - limit :]
    return [cut(item, limits[1:], keep) for item in kept]


def presence(cell):
    return list(map(presence, cell)) if isinstance(cell, list) else cell is not None


def filled(cell, fill):
    return (
        [filled(item, fill) for item in cell]
        if isinstance(cell, list)
        else fill
        if cell is None
        else cell
    )


def sources(rows, rank):
    return rows, pa.array(rows, list_type(pa.int64(), rank)), list(map(str, rows))


@given(st.data(), st.integers(1, 3), st.sampled_from(["first", "last"]), st.booleans())
def test_pad_with_every_option(data, rank, keep, left):
    rows = data.draw(nested_lists(st.none() | st.integers(1, 9), rank + 1))
    limits = data.draw(st.tuples(*[sizes] * rank))
    exact = data.draw(st.tuples(*[st.booleans()] * rank))
    length = tuple(
        limit if is_exact else None for limit, is_exact in zip(limits, exact, strict=True)
    )
    multiple = tuple(
        None if size is not None else data.draw(st.none() | st.integers(1, 4)) for size in length
    )
    recipe = Pad(
        dtype=torch.int16,
        value=-1,
        fill=-2,
        ndim=rank,
        keep=keep,
        side="left" if left else "right",
        length=length,
        multiple=multiple,
        mask=True,
        lengths=True,
        valid=True,
        max_length=tuple(
            limit if size is None else None for limit, size in zip(limits, length, strict=True)
        ),
    )
    kept = [cut(row, limits, keep) for row in rows]
    box = box_of(kept, rank)
    for axis in range(1, rank + 1):
        box[axis] = box[axis] if length[axis - 1] is None else length[axis - 1]
        while box[axis] % (multiple[axis - 1] or 1):
            box[axis] += 1
    expected = {
        "x": naive_pad(filled(kept, -2), -1, np.int16, rank, box, left),
        "x_mask": naive_pad([[True] * len(row) for row in kept], False, bool, 1, box[:2], left),
        "x_lengths": torch.tensor(list(map(len, kept)), dtype=torch.int64),
        "x_valid": naive_pad(presence(kept), False, bool, rank, box, left),
    }
    for column in sources(rows, rank):
        result = outputs(column, recipe)
        same(result, expected)
        assert list(result) == list(expected)
        assert all(tensor.is_contiguous() for tensor in result.values())


@given(
    st.data(),
    sizes,
    st.sampled_from(["first", "last"]),
    st.sampled_from([torch.int32, torch.int64]),
)
def test_chain_and_jagged_with_every_option(data, limit, keep, offsets_dtype):
    item, rank = st.none() | st.integers(1, 9), data.draw(st.integers(1, 2))
    rows = data.draw(nested_lists(item if rank == 1 else st.lists(item, min_size=2, max_size=2), 2))
    options = {"max_length": limit, "keep": keep, "ndim": rank, "fill": -2}
    flags = dict.fromkeys(["offsets", "lengths", "batch_index", "positions"], True)
    kept = filled([cut(row, [limit], keep) for row in rows], -2)
    lengths = list(map(len, kept))
    for column in sources(rows, rank):
        result = outputs(column, Chain(**options, **flags, offsets_dtype=offsets_dtype))
        assert {key: value.tolist() for key, value in result.items()} == {
            "x": [value for row in kept for value in row],
            "x_offsets": [sum(lengths[:i]) for i in range(len(rows) + 1)],
            "x_lengths": lengths,
            "x_batch_index": [i for i, row in enumerate(kept) for _ in row],
            "x_positions": [i for row in kept for i in range(len(row))],
        }
        assert [value.dtype for value in result.values()] == [
            torch.float32,
            offsets_dtype,
            *[torch.int64] * 3,
        ]
        jagged = one(column, Jagged(**options))
        assert jagged.layout is torch.jagged
        assert jagged.offsets().tolist() == result["x_offsets"].tolist()
        same(jagged.values(), result["x"])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_from_every_source(dtype):
    for column in sources([[1, None, 0], [1]], 1):
        for recipe, expected in [(Pad, [[1, 1, 0], [1, 0, 0]]), (Chain, [1, 1, 0, 1])]:
            for result in (
                one(column, recipe(dtype=dtype, fill=1)),
                one(column, recipe(fill=1), dtype=dtype),
            ):
                assert result.dtype == dtype
                assert result.double().tolist() == expected


def test_the_designs_examples():
    same(one([[1, 2, 3, 4], [5]], Pad(length=3, keep="last", side="left")), [[2, 3, 4], [0, 0, 5]])
    result = outputs([[7, 8, 9], [], [4]], Chain(dtype=torch.int64, offsets=True))
    same(result, {"x": torch.tensor([7, 8, 9, 4]), "x_offsets": torch.tensor([0, 3, 3, 4])})


def test_regular_arrays_are_cut_and_padded_like_lists():
    cube = np.arange(24.0).reshape(2, 3, 4)
    for recipe in (
        Pad(length=(2, 5), valid=True, side="left"),
        Chain(max_length=(None, 1), keep="last"),
    ):
        for column in (cube, list(cube)):
            same(outputs(column, recipe), outputs(cube.tolist(), recipe))
    assert one(cube, Pad(max_length=(0, 9))).shape == (2, 0, 4)


def test_a_nan_is_inside_the_mask_but_not_valid():
    result = outputs([[1, nan], [2]], Pad(mask=True, valid=True))
    assert result["x_mask"].tolist() == [[True, True], [True, False]]
    assert result["x_valid"].tolist() == [[True, False], [True, False]]


def test_what_is_cut_off_is_not_judged():
    for column in sources([[1, None, 2**24 + 1, 300]], 1):
        same(one(column, Pad(dtype=torch.int8, max_length=1)), [[1]], torch.int8)
        same(one(column, Chain(max_length=1)), [1])


def test_ndim_fixes_the_rank():
    for column in ([[], None], ["", "[]"], pa.nulls(2)):
        assert one(column, Pad(ndim=2)).shape == (2, 0, 0)
        assert one(column, Pad(length=(3, 4))).shape == (2, 3, 4)
    same(one(["7", ""], Pad()), [[7], [0]])
    assert refusal([[1], [2], [[3]], [[4]]], Pad(ndim=1)).row == 2
    assert "2 dimensions" in str(refusal([[1]], Pad(length=(1, 1))))


def test_chain_refuses_inner_lists_that_differ():
    assert refusal([[[1, 2]], [[3, 4], [5]]], Chain()).row == 1


def test_ready_recipes_route_a_column_or_wrap_it():
    rows = [[[1, 2], [3]], [[4]]]
    inside = [[[True, True], [True, False]], [[True, False], [False, False]]]
    shapes = {"pad": (2, 2, 2), "pad8": (2, 8, 2), "pad2d": (2, 2, 2), "pad2d8": (2, 2, 8)}
    shapes |= {"track_mask": (2, 2), "track_mask8": (2, 8), "track_mask2d8": (2, 2, 8)}
    for column in sources(rows, 2):
        for name, shape in shapes.items():
            recipe = getattr(tc, name)
            assert one(column, recipe).shape == shape
            same(one(recipe(column)), one(column, recipe))
            same(one(list(map(recipe, rows))), one(column, recipe))
        same(one(tc.track_mask2d(column)), inside, torch.bool)
        same(one(tc.track_batch(column)), [0, 0, 1], torch.int64)
    same(one([["a", "b"], ["c"]], tc.track_mask), [[True, True], [True, False]], torch.bool)
    assert refusal(["[1]", "[1, 2"], tc.track_mask).row == 1
    assert tc.pad8 == Pad(multiple=8)
