"""Rare spellings of labels, ids, times and bools give the right value."""

import datetime
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from helpers import nan, objects, one, refusal, same

from tabcollate import (
    Chain,
    CollateWarning,
    Hash,
    Log1p,
    Pad,
    Scalar,
    Standardize,
)
from tabcollate import LiteralEvalFloat32Collate as Collate

I64 = torch.int64


@pytest.mark.parametrize(
    ("column", "labels", "codes"),
    [
        ([7.5], ["x", "7.5"], [1]),
        (np.float32([0.1]), ["x", "0.1"], [1]),
        ([True, False], ["false", "true"], [1, 0]),
        (["7.0"], ["x", "7"], [1]),
        ([20, 10], torch.tensor([10, 20]), [1, 0]),
    ],
)
def test_labels_are_found_in_another_spelling(column, labels, codes):
    same(one(column, Scalar(vocabulary=labels)), codes)


def test_float_labels_through_parse():
    collate = Collate(rest=Pad(vocabulary=["2", "1.5"], unknown=9))
    for batch in ({"x": [2.0, 1.5]}, collate.parse({"x": [2.0, 1.5]})):
        same(collate(batch)["x"], [[0], [1]])


def test_with_a_separator_nothing_is_guessed():
    recipe = Pad(vocabulary=["[CLS]", "hello", "[SEP]"], separator=" ", value=-1)
    same(one(["[CLS] hello \t [SEP]", " ", None], recipe), [[0, 1, 2], [-1] * 3, [-1] * 3])
    same(one(["1;2", "3;", "4"], Pad(separator=";")), [[1, 2], [3, nan], [4, 0]])
    same(one(["123"], Chain(separator="")), [1, 2, 3])
    same(one(["1", ""], Scalar(separator=";")), [1, nan])
    assert refusal(["1;2", "1,2;3"], Pad(separator=";")).row == 1
    assert refusal(["1", "1;2"], Scalar(separator=";")).row == 1


@pytest.mark.parametrize(
    ("cell", "codes"),
    [
        ("[nan 'a' 'b']", [7, 0, 1]),
        ("['None', None]", [2, 7]),
        ('{NULL,"NULL"}', [7, 3]),
        ("set()", []),
    ],
)
def test_nulls_are_not_labels(cell, codes):
    same(one([cell], Chain(vocabulary=["a", "b", "None", "NULL"], unknown=9, fill=7)), codes)


@pytest.mark.parametrize("vocabulary", [["a"], Hash(5)])
def test_a_set_has_no_order(vocabulary):
    assert "sorted()" in str(refusal([{"a"}], Pad(vocabulary=vocabulary)))


def test_long_integers_with_a_point_are_exact():
    assert one(["1234567890123456789.00"], Scalar(dtype=I64)).item() == 1234567890123456789


@pytest.mark.parametrize("hold", [list, np.array, pa.array])
def test_a_float_beyond_exact_integers_is_loss(hold):
    column = hold([1.0, 2.0**60])
    assert refusal(column, Scalar(dtype=I64)).row == 1
    with pytest.warns(CollateWarning, match="lost digits"):
        one(column, Scalar(dtype=I64), lossy="warn")


def test_a_frame_as_one_column_keeps_its_ids():
    frame = pd.DataFrame({"id": [2**60 + 1], "score": [2.0]})
    assert one(frame, Pad(dtype=I64)).tolist() == [[2**60 + 1, 2]]


def test_more_spellings_of_times_and_bools():
    same(
        one(["['2024-01-05', '2024-01-06']"], Pad(dtype=I64, time_unit="D")), [[19727, 19728]], I64
    )
    same(one(["2024-01-05 10:15:00 +0200"], Scalar(dtype=I64, time_unit="s")), [1704442500], I64)
    same(one(["t", "f"], Scalar(dtype=torch.bool)), [True, False], torch.bool)
    assert refusal(objects([np.timedelta64(1, "Y"), np.timedelta64(1, "s")])).row == 1


def test_a_polars_field_named_like_a_type():
    frame = pl.DataFrame({"x": [{"ObjectId": 1, "at": datetime.datetime(2024, 1, 5)}]})
    frame = frame.cast({"x": pl.Struct({"ObjectId": pl.Int64, "at": pl.Datetime("ms")})})
    assert Collate(rest=Scalar(dtype=I64))(frame)["x.at"].item() == 1704412800000


def test_rare_floats_give_no_warning_of_numpys():
    signalling = np.uint64([0x7FF0000000000001, 0]).view(np.float64)
    for step in (Log1p(), Standardize(0, 1), np.sqrt):
        same(one(signalling, Scalar(transform=step)), [nan, 0])
    same(one(["inf"], Scalar(time_unit="s")), [math.inf])
