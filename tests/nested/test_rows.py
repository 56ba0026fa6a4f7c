"""Lists, arrays and jagged tensors stay in step with the rows."""

import datetime

import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

from tabcollate import nested
from tabcollate.errors import CollateError

RAGGED = [[1.0, 2.0], [], [3.0], [4.0, 5.0, 6.0]]
COLUMNS = {
    "names": ["ann", "bo", "cy", "di"],
    "tuple": ("ann", "bo", "cy", "di"),
    "mixed": [None, 1.5, b"raw", datetime.date(2020, 1, 2)],
    "dicts": [{"a": 1}, {"a": 2}, None, {"b": [1, 2, 3, 4]}],
    "tags": [["a", "b", "c", "d"], [], ["e"], None],
}
PICKS = [
    (lambda data: nested.slice_along_batch(data, 1, 3), [1, 2]),
    (lambda data: nested.slice_along_batch(data, -3, step=2), [1, 3]),
    (lambda data: nested.slice_along_batch(data, -1, None, -2), [3, 1]),
    (lambda data: nested.slice_along_batch(data, 0, 3, -1), []),
    (lambda data: nested.slice_along_batch(data, 9), []),
    (lambda data: nested.index_select_along_batch(data, torch.tensor([3, 3, 0]).int()), [3, 3, 0]),
    (lambda data: nested.index_select_along_batch(data, []), []),
    (lambda data: nested.select_along_batch(data, [True, False, False, True]), [0, 3]),
    (lambda data: nested.permute_along_batch(data, np.arange(4)[::-1]), [3, 2, 1, 0]),
    (lambda data: nested.chunk_along_batch(data, 3)[1], [2, 3]),
    (lambda data: nested.split_along_batch(data, [1, 0, 3])[2], [1, 2, 3]),
    (lambda data: nested.shuffle_along_batch(data, torch.Generator().manual_seed(1)), [1, 3, 2, 0]),
]


def jagged(rows):
    return torch.nested.nested_tensor([torch.tensor(row) for row in rows], layout=torch.jagged)


def rows_of(tensor):
    bounds = tensor.offsets().tolist()
    return [tensor.values()[bounds[i] : bounds[i + 1]].tolist() for i in range(len(bounds) - 1)]


def make_batch():
    return {
        **COLUMNS,
        "id": torch.arange(4),
        "array": np.arange(4),
        "cells": [np.array(row) for row in RAGGED],
        "jagged": jagged(RAGGED),
        "scale": torch.tensor(2.0),
        "classes": list("vwxyz"),
    }


def assert_has_rows(batch, rows):
    assert batch["id"].tolist() == batch["array"].tolist() == rows
    for key, column in COLUMNS.items():
        assert batch[key] == type(column)(column[row] for row in rows)
    assert [cell.tolist() for cell in batch["cells"]] == [RAGGED[row] for row in rows]
    assert rows_of(batch["jagged"]) == [RAGGED[row] for row in rows]
    assert (batch["scale"], batch["classes"]) == (2, list("vwxyz"))


@pytest.mark.parametrize(("pick", "rows"), PICKS)
def test_every_kind_of_leaf_follows_the_rows(pick, rows):
    assert_has_rows(pick(make_batch()), rows)


def test_joining_undoes_splitting():
    parts = nested.split_along_batch(make_batch(), [1, 0, 3])
    assert_has_rows(nested.cat_along_batch(iter(parts)), [0, 1, 2, 3])


@pytest.mark.parametrize(("pick", "rows"), PICKS)
def test_lists_follow_the_rows_with_no_tensor_beside_them(pick, rows):
    expected = [COLUMNS["names"][row] for row in rows]
    assert pick(COLUMNS["names"]) == pick(COLUMNS)["names"] == expected
    assert pick([np.arange(4)] * 4)[0].tolist() == rows


@pytest.mark.parametrize("pick", [pick for pick, _ in PICKS])
@pytest.mark.parametrize("values", [torch.zeros(6), np.zeros(6)])
def test_different_row_counts_are_refused(pick, values):
    with pytest.raises(RuntimeError, match=r"'tags\.values': has 6 rows but 'id' has 4"):
        pick({"id": torch.arange(4), "tags": {"values": values}})
    with pytest.raises(CollateError, match="'values': has 6 rows"):
        pick({"id": torch.arange(4), "values": values})


def test_lists_of_different_lengths_alone_are_refused():
    with pytest.raises(CollateError, match="'b': has 1 rows but 'a' has 2"):
        nested.slice_along_batch({"a": ["x", "y"], "b": ["z"]}, 1)


@pytest.mark.parametrize("index", [-1, np.int32(3), torch.tensor(3)])
def test_select_gives_one_row(index):
    row = nested.select_along_batch(make_batch(), index)
    assert (row["id"], row["names"], row["jagged"].tolist()) == (3, "di", RAGGED[3])


def test_select_with_a_grid_of_indices_nests_lists():
    result = nested.select_along_batch({"id": torch.arange(4), **COLUMNS}, [[0, 1], [3, 2]])
    assert result["id"].tolist() == [[0, 1], [3, 2]]
    assert result["names"] == [["ann", "bo"], ["di", "cy"]]


def test_strings_that_default_collate_transposed_follow_the_rows():
    batch = default_collate([(i, f"n{i}", [f"a{i}", f"b{i}"]) for i in range(3)])
    assert nested.slice_along_batch(batch, 2)[1:] == [("n2",), [("a2",), ("b2",)]]
    assert nested.cat_along_batch(nested.split_along_batch(batch, [3, 0]))[1:] == batch[1:]


def test_numbers_still_follow_the_rows_after_as_tensor():
    batch = nested.as_tensor({"x": np.arange(3), "kept": [10, None, 30]})
    assert nested.slice_along_batch(batch, 1)["kept"] == [None, 30]


def test_a_narrowed_jagged_tensor_keeps_only_its_rows():
    starts, lengths = torch.tensor([1, 0]), torch.tensor([1, 2])
    view = torch.nested.narrow(torch.arange(6.0).view(2, 3), 1, starts, lengths, torch.jagged)
    assert rows_of(nested.cat_along_batch([view, view])) == [[1], [3, 4]] * 2
    swapped = nested.permute_along_batch(view, [1, 0])
    assert swapped.to_padded_tensor(0).tolist() == [[3, 4], [1, 0]]


@pytest.mark.parametrize("part", [(0, 2, 1), (-2, None, 1), (-1, None, -1), (1, None, 2)])
def test_sequences_are_sliced_as_python_slices(part):
    dense = torch.arange(8).view(4, 2)
    result = nested.slice_along_seq([dense, dense.numpy(), jagged(RAGGED), RAGGED], *part)
    assert result[0].tolist() == result[1].tolist() == dense.numpy()[:, slice(*part)].tolist()
    assert rows_of(result[2]) == [row[slice(*part)] for row in RAGGED]
    assert result[3] == RAGGED


def test_jagged_tensors_convert_and_reduce():
    data = {"x": jagged(RAGGED)}
    assert [row.tolist() for row in nested.to_numpy(data)["x"]] == RAGGED
    assert nested.sum_along_seq(data)["x"].tolist() == [3, 0, 3, 15]
    assert rows_of(nested.pad_along_batch(data, 1)["x"]) == [*RAGGED, []]


SEQUENCE_OPERATIONS = [
    lambda data: nested.select_along_seq(data, torch.tensor([1])),
    lambda data: nested.index_select_along_seq(data, [1, 1]),
    lambda data: nested.index_select_along_seq(data, [[1], [0], [1], [0]]),
    lambda data: nested.index_select_along_seq(data, [[1, 0]]),
    lambda data: nested.shuffle_along_seq(data, torch.Generator().manual_seed(0)),
    lambda data: nested.split_along_seq(data, 1)[1],
    lambda data: nested.repeat_along_seq(data, 2),
    lambda data: nested.pad_along_seq(data, 1, -1),
    lambda data: nested.cat_along_seq([data, data]),
    lambda data: nested.stack_along_seq([data, data]),
]


@pytest.mark.parametrize("operation", SEQUENCE_OPERATIONS)
def test_arrays_follow_the_sequence_and_lists_stay(operation):
    x = torch.arange(8).view(4, 2)
    result = operation({"x": x, "array": x.numpy(), "ids": np.array(list("abcd")), **COLUMNS})
    assert result["array"].tolist() == result["x"].tolist()
    assert len(result["x"]) == len(result["ids"]) == 4
    assert {key: result[key] for key in COLUMNS} == COLUMNS


@pytest.mark.parametrize("operation", SEQUENCE_OPERATIONS)
def test_operations_that_need_equal_lengths_refuse_jagged_tensors(operation):
    with pytest.raises(TypeError, match=r"'x'.*jagged.*Pad"):
        operation({"x": jagged(RAGGED)})


def test_sequence_operations_accept_different_row_counts():
    result = nested.split_along_seq([torch.zeros(2, 3), torch.zeros(5, 3)], 2)
    assert [leaf.shape for leaf in result[1]] == [(2, 1), (5, 1)]


@pytest.mark.parametrize(
    ("function", "argument", "kind", "message"),
    [
        (nested.permute_along_batch, [0], RuntimeError, r"permutation shape \(.*\) is not compat"),
        (nested.permute_along_seq, [0], RuntimeError, r"compatible with tensor shape \(.*\)"),
        (nested.select_along_batch, 2, IndexError, "'a'"),
        (nested.select_along_batch, [2], IndexError, "out of bounds"),
        (nested.index_select_along_batch, [2], IndexError, "'a'"),
        (nested.index_select_along_batch, [0.5], TypeError, "integers"),
        (nested.index_select_along_seq, [[0]] * 3, IndexError, "2 rows but index has 3"),
        (nested.index_select_along_seq, [[[0]]], IndexError, "of shape"),
        (nested.chunk_along_batch, 0, RuntimeError, "at least 1"),
        (nested.split_along_batch, 0, RuntimeError, "at least 1"),
        (nested.split_along_batch, [1, 2], RuntimeError, "add up to 2"),
        (nested.split_along_seq, 1, RuntimeError, "'b': gives 1 parts but 'a' gives 3"),
        (nested.pad_along_seq, -1, RuntimeError, "0 or more"),
        (lambda data, step: nested.slice_along_seq(data, step=step), 0, ValueError, "step"),
    ],
)
def test_bad_arguments_are_explained(function, argument, kind, message):
    with pytest.raises(kind, match=message) as caught:
        function({"a": torch.zeros(2, 3), "b": torch.zeros(2, 1)}, argument)
    assert isinstance(caught.value, CollateError)


@pytest.mark.parametrize("data", [{}, [], {"epoch": 1}])
def test_a_batch_with_no_rows_is_left_alone(data):
    assert nested.shuffle_along_batch(data) == nested.shuffle_along_seq(data) == data
    assert nested.slice_along_batch(data, 1) == nested.cat_along_batch([data, data]) == data
