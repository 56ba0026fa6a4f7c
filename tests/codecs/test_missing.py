"""`missing=` on a recipe."""

import datetime
import pickle

import numpy as np
import pyarrow as pa
import pytest
import torch
from helpers import nan, one, refusal, same

from tabcollate import CollateError, Hash, Pad, Scalar, Stack, Standardize, Vocabulary
from tabcollate import LiteralEvalFloat32Collate as Collate

I64 = torch.int64


@pytest.mark.parametrize(
    "column",
    [
        [1, -200, None],
        np.int16([1, -200, -200]),
        np.float32([1, -200, -9999.9]),
        pa.array([1.0, -9999.9, float(np.float32(-9999.9))]),
        ["1", "-200.0", " ? "],
        pa.array(["1", "-2e2", "-9999.9"]),
    ],
    ids=str,
)
def test_numbers_and_words_among_numbers(column):
    missing = [-200, "?", -9999.9]
    same(one(column, Scalar(missing=missing)), [1, nan, nan])
    same(one(column, Scalar(missing=missing, dtype=torch.uint8, fill=9)), [1, 9, 9], torch.uint8)
    assert refusal(column, Scalar(missing=missing, dtype=I64)).row == 1


@pytest.mark.parametrize(
    ("cell", "separator"), [("[1, ?, -200]", None), ("1|?|-200", "|"), (["1", "?", "-200"], None)]
)
def test_items_of_lists(cell, separator):
    recipe = Pad(missing=["?", -200], fill=9, separator=separator)
    same(one([cell, "?"], recipe), [[1, 9, 9], [0, 0, 0]])


def test_near_values_are_kept():
    big = 2**62
    same(one([big, big + 1], Scalar(missing=[big], dtype=I64, fill=0)), [0, big + 1], I64)
    same(one(["-200.5", "-2000"], Scalar(missing=[-200])), [-200.5, -2000])
    assert refusal(["-200.5"], Scalar(missing=[-200], dtype=I64, fill=0)).row == 0
    assert refusal(["1?"], Scalar(missing=["?"])).row == 0


@pytest.mark.parametrize("vocabulary", [Vocabulary(["?", "-1"]), Hash(9)], ids=repr)
def test_labels(vocabulary):
    recipe = Scalar(vocabulary=vocabulary, missing=["?", -1])
    for column in (["?", "-1"], [" ?", "-1.0"], [-1, -1], [-1.0, None]):
        same(one(column, recipe), [1, 1], I64)
    same(one(["?", "?|-1"], Pad(vocabulary=vocabulary, missing=["?", -1])), [[0, 0], [1, 1]], I64)


def test_times():
    recipe = Scalar(time_unit="D", missing=["1900-01-01", "never"])
    same(one(["1970-01-02", "1900-01-01", "never"], recipe), [1, nan, nan])
    same(one([datetime.date(1970, 1, 2), datetime.date(1900, 1, 1)], recipe), [1, nan])


def test_fit_learns_nothing_from_them_and_they_are_saved():
    data = {"n": [1, -200, 3], "x": ["a", "?", "a"], "tags": ["a|?", "?", "b|a"]}
    columns = {
        "dense": Stack(["n"], missing=[-200], transform=Standardize(), fill=0),
        "x": Scalar(vocabulary=Vocabulary(), missing=["?"]),
        "tags": Pad(vocabulary=Vocabulary(), missing=["?"]),
    }
    collate = Collate(columns=columns).fit(data)
    assert collate.columns["x"].vocabulary.labels == ["a"]
    assert collate.columns["tags"].vocabulary.labels == ["a", "b"]
    for each in (Collate.from_config(collate.to_config()), pickle.loads(pickle.dumps(collate))):
        same(each(data)["dense"], [[-1], [0], [1]])
        same(each(data)["tags"], [[3, 1], [0, 0], [4, 3]], I64)


@pytest.mark.parametrize("missing", ["NA", -200, [None], [["a"]]])
def test_nonsense_is_refused(missing):
    with pytest.raises(CollateError, match="missing"):
        Scalar(missing=missing)


@pytest.mark.parametrize("column", [[20240105, 0, 99999999], ["20240105", "0", "99999999"]])
def test_numbers_that_stand_in_for_dates(column):
    recipe = Scalar(time_format="%Y%m%d", time_unit="D", missing=[0, 99999999])
    same(one(column, recipe), [19727, nan, nan])


def test_words_may_be_in_the_stated_format():
    same(
        one(["-9,9", "-9,90", -9.9, "9,9"], Scalar(decimal=",", missing=["-9,9"])),
        [nan] * 3 + [9.9],
    )
    recipe = Scalar(decimal=",", thousands=".", missing=["9.125"])
    same(one(["9.125", 9125, "9,125"], recipe), [nan, nan, 9.125])
    recipe = Scalar(time_format="%d/%m/%Y", time_unit="D", missing=["01/01/1900"])
    same(one(["1/1/1900", datetime.date(1900, 1, 1), "2/1/1970"], recipe), [nan, nan, 1])


@pytest.mark.parametrize("day", ["1967-04-08", datetime.date(1967, 4, 8)])
def test_a_listed_number_is_no_date(day):
    collate = Collate(rest=Scalar(time_unit="D", missing=[-999]))
    same(collate({"x": [day, -999]})["x"], [-999, nan])
    same(collate(collate.parse({"x": [day]}))["x"], [-999])


@pytest.mark.parametrize("column", [["99999999", "1e8"], [99999999, 1e8], ["100000000"]])
def test_a_listed_integer_is_told_from_the_float32_that_it_rounds_to(column):
    same(one(column, Scalar(missing=[99999999])), [nan, 1e8][-len(column) :])


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_a_slice_of_text_keeps_its_labels_beside_a_missing_word(kind):
    column = pa.array(["bb", "a", "?", "bb", "a"], kind)[1:]
    collate = Collate(rest=Pad(vocabulary=Vocabulary(), missing=["?"])).fit({"x": column})
    assert collate.columns["x"].vocabulary.labels == ["a", "bb"]
    same(collate({"x": column})["x"], torch.tensor([[3], [0], [4], [3]]))
    lists = pa.array(["[22]", "[1, ?]", "?", "[333]"], kind)[1:]
    same(one(lists, Pad(missing=["?"], value=0)), [[1, nan], [0, 0], [333, 0]])
