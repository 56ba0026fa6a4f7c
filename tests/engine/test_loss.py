"""One rule for loss, whatever the container."""

import math
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from helpers import one, outputs, refusal, same
from hypothesis import given
from hypothesis import strategies as st

from tabcollate import (
    CollateError,
    CollateWarning,
    KeyedJagged,
    LiteralEvalFloat32Collate,
    MultiHot,
    Pad,
    Scalar,
    Stack,
    Standardize,
)

HOLDERS = {
    "list": list,
    "numpy": np.array,
    "arrow": pa.array,
    "text": lambda values: list(map(str, values)),
    "arrow lists": lambda values: pa.array([[value] for value in values]),
    "text lists": lambda values: pa.array([f"[{value}]" for value in values]),
}
holders = pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)


@holders
@pytest.mark.parametrize(
    ("value", "dtype", "damaged", "words"),
    [
        (2**24 + 1, torch.float32, 2**24, "int64"),
        (-(2**53) - 1, torch.float64, -(2**53), "int64"),
        (2049, torch.float16, 2048, "int64"),
        (257, torch.bfloat16, 256, "int64"),
        (1e200, torch.float32, math.inf, "float64"),
        (-70000.5, torch.float16, -math.inf, "float64"),
        (3.4e38, torch.bfloat16, math.inf, "float64"),
        (-1.5, torch.int64, -1, "fraction"),
        (0.5, torch.bool, True, "fraction"),
    ],
)
def test_damage_follows_lossy(holder, value, dtype, damaged, words):
    column = holder([type(value)(1), value, value])
    with pytest.warns(CollateWarning, match=f"column 'x'.*{words}") as caught:
        same(one(column, dtype=dtype, lossy="warn"), [[1], [damaged], [damaged]], dtype)
    assert len(caught) == 1
    same(one(column, dtype=dtype, lossy="allow"), [[1], [damaged], [damaged]], dtype)
    error = refusal(column, dtype=dtype)
    assert error.row == 1
    assert str(value) in str(error)


@holders
@pytest.mark.parametrize("value", [0.1, 2**24, 2**40, -(2**63), 16777217.0, 1e-60, math.inf])
def test_what_is_no_damage(holder, value):
    same(one(holder([value])), [[value]])


@holders
@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (128, torch.int8),
        (-1, torch.uint8),
        (-1, torch.uint64),
        (2**31, torch.int32),
        (2, torch.bool),
        (2.0**63, torch.int64),
        (math.inf, torch.int64),
    ],
)
def test_out_of_range_is_always_an_error(holder, value, dtype):
    error = refusal(holder([type(value)(0), value]), dtype=dtype, lossy="allow")
    assert error.row == 1
    assert "out of range" in str(error)


@given(st.integers(-(2**70), 2**70), st.integers(0, 60), st.sampled_from([np.float32, np.float64]))
def test_an_integer_is_reported_exactly_when_it_changes(number, shift, dtype):
    number = number >> shift << shift
    expected = dtype(float(number))
    for column in (
        [number],
        [number, 0.5],
        [str(number)],
        np.array([number]),
        [f"[1, {number}, 1, 1]"],
    ):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = one(column, numpy_dtype=dtype, lossy="warn")
        assert float(expected) in result[0].tolist()
        assert len(caught) == (int(expected) != number)


def test_ids_beside_a_blank_are_exact_from_every_reader_once_they_are_routed():
    """pandas makes floats of them, which nothing tells from a quantity. Its own Int64 it keeps."""
    table = pa.table({"x": [2**24 + 1, None]})
    nullable = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    for column in (table["x"], nullable["x"]):
        assert "dtype=torch.int64" in str(refusal(column))
    for column in (table["x"], nullable["x"], table.to_pandas()["x"]):
        same(one(column, Scalar(dtype=torch.int64, fill=-1)), [2**24 + 1, -1], torch.int64)


def test_vast_integers():
    assert one([2**64 - 1, 1], Scalar(dtype=torch.uint64)).tolist() == [2**64 - 1, 1]
    assert one(np.array([2**64 - 1], np.ulonglong), dtype=torch.uint64).item() == 2**64 - 1
    assert refusal([1, 10**5000], dtype=torch.int64).row == 1
    with pytest.warns(CollateWarning, match="infinite"):
        same(one([-(10**5000), "1e999"], lossy="warn"), [[-math.inf], [math.inf]])


def test_a_collator_warns_once_per_column_and_kind():
    collate, ids = LiteralEvalFloat32Collate(lossy="warn"), [2**24 + 1]
    with pytest.warns(CollateWarning) as caught:
        [collate(batch) for batch in ({"a": ids}, {"a": ids, "b": [[*ids, 1e99]]}, {"a": [1e99]})]
    assert [str(w.message)[:10] for w in caught] == ["column 'a'", "column 'b'", "column 'a'"]


def test_a_warning_that_is_an_error_stops_every_batch():
    collate = LiteralEvalFloat32Collate(lossy="warn")
    for _ in range(2):
        with pytest.raises(CollateWarning):
            collate({"a": [2**24 + 1]})


def test_what_lies_under_a_null_is_not_judged():
    column = pa.array(np.array([2**40 + 1, 1]), mask=np.array([True, False]))
    assert LiteralEvalFloat32Collate()(pa.table({"x": column}))["x"][1] == 1
    same(one(column, Scalar(dtype=torch.int8, fill=0)), [0, 1], torch.int8)
    with pytest.raises(CollateError, match=r"row 0.*fill="):
        one(column, dtype=torch.int64)


BILLION, ROUNDED = 10**9 + 1, 10**9
QUANTITIES = {
    "stack": Stack(["x"]),
    "transform": Pad(transform=Standardize(0, 1)),
    "named dtype": Pad(dtype=torch.float32),
}
quantities = pytest.mark.parametrize("recipe", QUANTITIES.values(), ids=QUANTITIES)


@holders
@quantities
def test_a_quantity_is_rounded_without_a_word(holder, recipe):
    batch = {"x": holder([1, BILLION])}
    collate = LiteralEvalFloat32Collate(columns={"x": recipe})
    same(collate(batch)["x"], [[1], [ROUNDED]])
    same(collate(collate.parse(batch))["x"], [[1], [ROUNDED]])
    assert not len(collate.check(batch))
    same(collate.fit(batch)(batch)["x"], [[1], [ROUNDED]])


def test_many_quantities_are_rounded_together():
    names = [f"c{number}" for number in range(40)]
    table = pa.table(dict.fromkeys(names, (1, BILLION)))
    stacked = LiteralEvalFloat32Collate(columns={"x": Stack(names)})(table)
    same(stacked["x"], [[1] * 40, [ROUNDED] * 40])
    same(LiteralEvalFloat32Collate(rest=Scalar(dtype=torch.float32))(table)["c39"], [1, ROUNDED])


@holders
@quantities
def test_a_quantity_that_overflows_is_loss(holder, recipe):
    assert refusal(holder([1.0, 1e39]), recipe).row == 1


@holders
@pytest.mark.parametrize("recipe", [None, Pad()], ids=repr)
def test_the_collators_dtype_does_not_make_an_id_a_quantity(holder, recipe):
    column = holder([1, BILLION])
    error = refusal(column, recipe, dtype=torch.float32)
    assert error.row == 1
    assert "(dtype=torch.int64)" in str(error)
    same(one(column, Pad(dtype=torch.int64)), [[1], [BILLION]], torch.int64)
    assert "(dtype=torch.float32)" in str(error)
    same(one(column, Pad(dtype=torch.float32)), [[1], [ROUNDED]])


@holders
@pytest.mark.parametrize(
    ("value", "recipe"),
    [(BILLION, None), (70000.0, Pad(dtype=torch.float16)), (2.7, Pad(dtype=torch.int64))],
)
def test_fit_raises_what_collating_would(holder, value, recipe):
    column = holder([type(value)(1), value])
    with pytest.raises(CollateError) as caught:
        LiteralEvalFloat32Collate(columns={"x": recipe}).fit({"x": column})
    assert str(caught.value) == str(refusal(column, recipe))


def test_fit_does_not_judge_what_is_still_to_be_scaled():
    batch, recipe = {"x": [1e6, 3e6]}, Scalar(dtype=torch.float16, transform=Standardize())
    same(LiteralEvalFloat32Collate(rest=recipe).fit(batch)(batch)["x"], [-1, 1], torch.float16)


@holders
@pytest.mark.parametrize("recipe", [MultiHot(3), KeyedJagged(["x"])], ids=repr)
def test_a_fraction_is_no_code(holder, recipe):
    error = refusal(holder([1.0, 1.5]), recipe)
    assert error.row == 1
    assert "a code or a mask, fix it" in str(error)
    same(outputs(holder([1.0, 2.0]), recipe), outputs([1, 2], recipe))
