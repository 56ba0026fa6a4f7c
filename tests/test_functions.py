"""michelangelo's names: its results where it is right, and none of its faults."""

import inspect
import math

import michelangelo.lib.trainer.torch.data_collate_functions as peer
import numpy as np
import pytest
import torch
from helpers import naive_pad, nan, objects, same
from hypothesis import given
from hypothesis import strategies as st

import tabcollate as tc

FUNCTIONS = [
    "cell_is_nested_subsequence",
    "row_is_list_of_nested_cells",
    "pad_ragged_lists",
    "collate_value_to_float32_numpy",
    "collate_value_to_float32_tensor",
    "collate_batch_to_float32_tensors",
    "literal_eval_data_collate_function",
]


def parameters(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


def agree(name, *args, **options):
    ours, theirs = (getattr(library, name)(*args, **options) for library in (tc, peer))
    assert type(ours) is type(theirs)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)


def test_signatures_and_constants():
    for name in FUNCTIONS:
        ours = [each for each in parameters(getattr(tc, name)) if each[0] != "lossy"]
        assert ours == parameters(getattr(peer, name))
    ours, theirs = tc.LiteralEvalFloat32Collate, peer.LiteralEvalFloat32Collate
    assert parameters(ours)[:4] == parameters(theirs)
    for hook in ("__call__", "collate_batch", "collate_value_to_tensor", "collate_value_to_numpy"):
        assert parameters(getattr(ours, hook)) == parameters(getattr(theirs, hook))
    assert vars(theirs(numpy_dtype="f8")).items() <= vars(ours(numpy_dtype="f8")).items()
    assert tc.DEFAULT_COLLATE_NUMPY_DTYPE == peer.DEFAULT_COLLATE_NUMPY_DTYPE
    assert tc.DEFAULT_COLLATE_TORCH_DTYPE == peer.DEFAULT_COLLATE_TORCH_DTYPE
    assert math.isnan(tc.FLOAT_SENTINEL)
    assert tc.INT32_SENTINEL == -(2**31)


@pytest.mark.filterwarnings("ignore:__array__ implementation")  # from the peer
@pytest.mark.parametrize("reshape", [True, False])
@pytest.mark.parametrize(
    "value",
    [
        [], 3, "3", "[1, 2, 3]", "[]", [1, 2], [True, None], ["1", "2"], range(3), np.array(3.0),
        np.ones((0, 3)), np.ones((2, 3, 4)), torch.ones(3), objects([[], []]),
        objects(["[1]", "[2, 3]"]), objects([[1, [2, 3]]]), objects([[1], None, 5, [None, 3]]),
        objects([np.ones((1, 2)), np.ones((2, 1))]),
    ],
    ids=repr,
)  # fmt: skip
def test_values(value, reshape):
    agree("collate_value_to_float32_numpy", value, reshape_1d_features=reshape)
    agree(
        "collate_value_to_float32_tensor",
        value,
        reshape_1d_features=reshape,
        numpy_dtype=np.float64,
    )
    agree("collate_batch_to_float32_tensors", {"x": value}, reshape_1d_features=reshape)


@given(
    st.data(),
    st.integers(0, 2),
    st.sampled_from([None, 0, -1]),
    st.sampled_from([None, "i4", "i8", "f8"]),
)
def test_padding(data, rank, value, dtype):
    cells = st.integers(-9, 9)
    for _ in range(rank + 1):
        cells = st.lists(cells, min_size=1, max_size=3)
    rows = data.draw(cells)
    agree("pad_ragged_lists", rows, value, numpy_dtype=dtype)
    agree("literal_eval_data_collate_function", {"x": objects(list(map(str, rows)))})


def test_padding_edges():
    agree("pad_ragged_lists", [])
    agree("pad_ragged_lists", [[1, None], [2, 3, 4]], 0)


@pytest.mark.parametrize(
    "cell", [[], (1,), np.ones(1), np.array(1), "[1]", b"1", 1, None], ids=repr
)
def test_predicates(cell):
    agree("cell_is_nested_subsequence", cell)
    agree("row_is_list_of_nested_cells", [1, cell])
    agree("row_is_list_of_nested_cells", [])


@pytest.mark.parametrize(
    "rows", [[[], [[1, 2], [3, 4]]], [None, [5, 6]], [[[[1], [2, 3]]], [[[4]], [[5]]]]], ids=str
)
def test_its_faults_in_shape_are_not_repeated(rows):
    for column in (rows, objects(rows), list(map(str, rows))):
        same(tc.collate_value_to_float32_tensor(column), naive_pad(rows))


def test_every_dtype_is_kept_and_only_some_have_a_sentinel():
    same(
        tc.collate_value_to_float32_tensor([[1], []], numpy_dtype="f2"), [[1], [nan]], torch.float16
    )
    same(
        tc.collate_value_to_float32_tensor([[1], []], numpy_dtype="?"),
        [[True], [False]],
        torch.bool,
    )
    same(tc.collate_value_to_float32_tensor([[1], [2]], numpy_dtype="i1"), [[1], [2]], torch.int8)
    with pytest.raises(tc.CollateError, match=r"row 1.*pad value"):
        tc.pad_ragged_lists([[1], []], numpy_dtype="i1")
    with pytest.raises(tc.CollateError, match="pad_value=-1"):
        tc.pad_ragged_lists([[1], []], -1, numpy_dtype="u1")


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if "collate" in name or "pad" in name])
def test_loss_is_refused_unless_it_is_allowed(name):
    column = [1, 2**24 + 1]
    data = {"x": np.array(column)} if "batch" in name or "data" in name else column
    with pytest.raises(tc.CollateError, match=r"row 1.*lossy='allow'"):
        getattr(tc, name)(data)
    allowed = getattr(tc, name)(data, lossy="allow")
    torch.testing.assert_close(allowed, getattr(peer, name)(data), rtol=0, atol=0)
    with pytest.warns(tc.CollateWarning, match="exactly"):
        getattr(tc, name)(data, lossy="warn")
