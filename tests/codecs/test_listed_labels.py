"""Plain lists and mappings as `vocabulary=`."""

import dataclasses
import datetime
import enum
import json
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from helpers import naive_pad, objects, one, refusal, same
from hypothesis import given
from hypothesis import strategies as st

from tabcollate import Chain, CollateError, LiteralEvalFloat32Collate, Pad, Scalar, Stack

int64 = torch.int64
CITIES = ["Oslo", "New York", "NA", "a,b"]


@pytest.mark.parametrize("holder", [list, objects, pa.array, pd.Series, pd.Categorical, pl.Series])
def test_labels_give_their_codes(holder):
    column = holder(["New York", None, "NA", "", "Paris, Texas", "[UNK]", "a,b"])
    recipe = Scalar(dtype=int64, vocabulary=CITIES, unknown=9, fill=-1)
    same(one(column, recipe), [1, -1, 2, -1, 9, 9, 3], int64)
    error = refusal(column, Scalar(vocabulary=CITIES))
    assert error.row == 4
    assert "'Paris, Texas'" in str(error)
    assert "unknown=" in str(error)


@pytest.mark.parametrize(
    "cell",
    [
        ["New York", "Oslo"],
        np.array(["New York", "Oslo"]),
        "['New York', 'Oslo']",
        '["New York","Oslo"]',
        "['New York' 'Oslo']",
        "array(['New York', 'Oslo'], dtype='<U8')",
        "[np.str_('New York'), np.str_('Oslo')]",
        '{"New York",Oslo}',
        "[New York, Oslo]",
        "WrappedArray(New York, Oslo)",
        "New York|Oslo",
        "'New York','Oslo'",
        "New York, Oslo",
        b"('New York', 'Oslo')",
    ],
    ids=str,
)
def test_lists_of_labels_and_their_text(cell):
    same(
        one([cell, "a,b", "[]", None], Pad(vocabulary=CITIES, value=-1)),
        [[1, 0], [3, -1], [-1, -1], [-1, -1]],
    )


@given(
    st.lists(
        st.lists(st.lists(st.text(min_size=1), min_size=1), min_size=1), min_size=1, max_size=3
    )
)
def test_any_label_survives_printing(rows):
    labels = list(dict.fromkeys(label for row in rows for inner in row for label in inner))
    expected = naive_pad([[list(map(labels.index, inner)) for inner in row] for row in rows], 0)
    for column in (rows, pa.array(rows), list(map(str, rows)), list(map(json.dumps, rows))):
        same(one(column, Pad(vocabulary=labels)), expected)


@pytest.mark.parametrize(
    "column",
    [
        [[30, 10]],
        np.array([[30, 10]]),
        pa.array([[30.0, 10.0]]),
        ["[30, 10]"],
        ["[30 10]"],
        ["30 10"],
        ["[30|10]"],
    ],
    ids=str,
)
def test_numbers_as_labels(column):
    same(
        one(column, Chain(vocabulary={10: 5, 30: 2**40 + 1}, dtype=int64)),
        [2**40 + 1, 5],
        torch.int64,
    )


def test_an_unseen_label_names_its_first_row():
    assert refusal(np.array([1, 9, 5]), Scalar(vocabulary=[1])).row == 1
    assert refusal(pa.array([["a"], [], ["a", "b"]]), Pad(vocabulary=["a"])).row == 2


@pytest.mark.parametrize("text", ["['a', 'a'", "['a' 'a' ... 'a']", "['a]"])
def test_a_broken_list_of_labels_is_not_one_unknown_label(text):
    assert refusal(["[]", text], Pad(vocabulary=["a"], unknown=1)).row == 1


def test_a_list_under_scalar_is_an_error():
    assert refusal(["a", "['a']"], Scalar(vocabulary=["a"], unknown=1)).row == 1


@pytest.mark.parametrize(
    ("column", "label"),
    [
        ([7], "7"),
        (np.array([7.0]), "7"),
        (["a"], b"a"),
        (np.array(["1970-01-02"], "M8[D]"), datetime.date(1970, 1, 2)),
        (["[Foo (bar)]"], "Foo (bar)"),
    ],
    ids=str,
)
def test_a_label_is_found_however_its_container_types_it(column, label):
    same(one(column, Pad(vocabulary=["other", label])), [[1]])


def test_times_and_intervals_as_labels():
    times = np.array(["2020-01-01", "2021-01-01"], "M8[ns]")
    for column in (times, pa.array(times), times.astype("M8[D]").tolist()):
        same(one(column, Scalar(vocabulary=times[::-1])), [1, 0])
    bins = pd.cut(pd.Series([5, 1]), 2)
    same(one(bins, Scalar(vocabulary=bins.cat.categories)), [1, 0])


def test_a_few_rows_of_a_large_enum_or_dictionary():
    labels = [f"label number {i}" for i in range(500)]
    cells, recipe = [labels[499], None, labels[3]], Pad(vocabulary=labels, dtype=int64, value=-1)
    enum = pl.Series("x", cells, dtype=pl.Enum(labels))
    lists = pl.Series("x", [[labels[499]], None, [labels[3]]], dtype=pl.List(enum.dtype))
    for column in (enum, lists, pa.DictionaryArray.from_arrays([499, None, 3], labels)):
        same(one(column, recipe), [[499], [-1], [3]], torch.int64)
    for column in (enum, lists):
        same(
            LiteralEvalFloat32Collate(rest=recipe)(column.to_frame())["x"],
            [[499], [-1], [3]],
            torch.int64,
        )


def test_copies_of_a_recipe_share_one_table():
    recipe = Scalar(vocabulary=CITIES)
    others = [Pad(vocabulary=tuple(CITIES)), pickle.loads(pickle.dumps(recipe))]
    assert all(other._labels[0] is recipe._labels[0] for other in others)


class Colour(enum.Enum):
    RED = 1


Point = dataclasses.make_dataclass("Point", ["x"], frozen=True)


@pytest.mark.parametrize(
    "labels",
    [
        [7, "7"],
        ["7", 7],
        [7.5, "7.5"],
        [True, "true"],
        [True, 1],
        [1, "true"],
        [Colour.RED, "Colour.RED"],
        [datetime.date(2024, 1, 5), "2024-01-05"],
        [datetime.timedelta(1), datetime.timedelta(2)],
        [frozenset("ab"), frozenset()],
        [Point(1), Point(2)],
        [Fraction(1, 3), b"a"],
    ],
    ids=str,
)
def test_any_hashable_labels_have_their_own_codes(labels):
    for code, label in enumerate(labels):
        same(one([label], Scalar(vocabulary=labels)), [code])


def test_a_number_and_its_text_in_any_container_and_after_saving():
    recipe = Pad(vocabulary={7: 5, "7": 6, 8: 1}, dtype=int64, unknown=9, fill=-1)
    config = json.loads(json.dumps(LiteralEvalFloat32Collate(rest=recipe).to_config()))
    collate = LiteralEvalFloat32Collate.from_config(config)
    for column, codes in [
        ([[7, "7", None, "8", 3]], [5, 6, -1, 1, 9]),
        (np.array([[7, 8, 3]]), [5, 1, 9]),
        (pa.array([[7.0, None, 0.5]]), [5, -1, 9]),
        (["7|8"], [6, 1]),
    ]:
        same(collate({"x": column})["x"], [codes], int64)
        if not isinstance(column[0], list):  # Arrow can't hold both in one list
            same(collate(collate.parse({"x": column}))["x"], [codes], int64)
    same(one([True], Scalar(vocabulary=[1, "true"])), [0])


def test_labels_that_no_cell_finds_keep_their_places():
    same(one(["a", "b"], Scalar(vocabulary=[(1, 2), pd.NA, "a", b"a", "b"])), [2, 4])


@pytest.mark.parametrize("holder", [list, pa.array, pd.Series])
def test_durations_as_labels(holder):
    days = [datetime.timedelta(2), None, datetime.timedelta(3)]
    recipe = Scalar(vocabulary=np.array([24, 48], "m8[h]"), unknown=9, fill=-1)
    same(one(holder(days), recipe), [1, -1, 9])


@pytest.mark.parametrize("labels", [[7, "7", 7], ["a", 1, "a"], [(1,), (1,)], [7, 7.0]], ids=str)
def test_a_repeated_label_is_refused(labels):
    with pytest.raises(CollateError, match="repeated"):
        Scalar(vocabulary=labels)


@pytest.mark.parametrize("holder", [list, pa.array])
@pytest.mark.parametrize("text", ["[a, b]", "(a, b)", "('a', 'b')", "'a','b'", "array(['a', 'b'])"])
def test_known_items_show_a_list_where_one_label_is_expected(holder, text):
    options = {"vocabulary": ["a", "b", "(c)"], "unknown": 9}
    assert refusal(holder(["a", text]), Scalar(**options)).row == 1
    stack = LiteralEvalFloat32Collate(columns={"both": Stack(["x"], **options)})
    same(stack({"x": holder([text])})["both"], [[0, 1]])
    same(one(holder(["[UNK]", "(c)", "(d)", "a (1995)"]), Scalar(**options)), [9, 2, 9, 9])


@pytest.mark.parametrize("holder", [list, pa.array])
def test_a_known_item_with_spaces_stays_whole(holder):
    recipe = Pad(vocabulary=["36", "36 38", "40"], value=-1)
    same(one(holder(["[36 38, 40]", "[36 40]"]), recipe), [[1, 2], [0, 2]])


@pytest.mark.parametrize("hold", [list, pa.array, lambda rows: list(map(str, rows))])
def test_a_blank_item_is_missing_unless_it_is_listed(hold):
    rows = hold([["a", " ", "  ", "b"]])
    same(one(rows, Pad(vocabulary=["a"], unknown=5, fill=7)), [[0, 7, 7, 5]])
    same(one(rows, Pad(vocabulary=["a", " "], unknown=5, fill=7))[:, :2], [[0, 1]])
