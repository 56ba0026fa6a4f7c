"""What is cut off is not cast, looked up or judged."""

import json

import numpy as np
import pyarrow as pa
import pytest
import torch
from helpers import objects, one, refusal, same

from tabcollate import Pad

HOLDERS = {
    "list": list,
    "arrow": pa.array,
    "arrays": lambda rows: objects(list(map(np.array, rows))),
    "matrix": np.array,
    "text": lambda rows: list(map(json.dumps, rows)),
    "encoded": lambda rows: (
        pa.array(rows)
        .cast(pa.list_(pa.string()))
        .cast(pa.list_(pa.dictionary(pa.int8(), pa.string())))
    ),
}
holders = pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)


@holders
@pytest.mark.parametrize("labels", [["a", "b", "old", "new"], [5, 6, 77, 88]], ids=str)
def test_a_label_that_is_cut_off_need_not_be_known(holder, labels):
    a, b, old, new = labels
    column = holder([[old, a, b], [old, b, a]])
    same(one(column, Pad(vocabulary=[a, b], max_length=2, keep="last")), [[0, 1], [1, 0]])
    error = refusal(
        holder([[old, a, b], [old, new, a]]), Pad(vocabulary=[a, b], length=2, keep="last")
    )
    assert error.row == 1
    assert f"{new}" in str(error)


@holders
def test_a_number_that_is_cut_off_need_not_fit(holder):
    same(
        one(holder([[1, 2, 300], [3, 4, 999]]), Pad(dtype=torch.int8, length=2)),
        [[1, 2], [3, 4]],
        torch.int8,
    )


@pytest.mark.parametrize(
    "column", [[["1", "junk"]], pa.array([["1", "junk"]]), [[1, object()]]], ids=type
)
def test_junk_that_is_cut_off_is_not_read(column):
    same(one(column, Pad(max_length=1)), [[1]])
    same(one([[[1], [object()]]], Pad(max_length=1)), [[[1]]])


@pytest.mark.parametrize("limit", [0, 1])
def test_the_cut_does_not_change_the_rank(limit):
    assert one([[None, [1, 2]]], Pad(max_length=limit)).shape == (1, limit, 0)
