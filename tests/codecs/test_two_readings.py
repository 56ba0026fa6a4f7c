"""Input with two readings is a bad cell, and each way that its message gives leads to one."""

import datetime

import numpy as np
import pyarrow as pa
import pytest
import torch
from helpers import nan, one, refusal, same

from tabcollate import CollateError, Drop, Hash, Pad, Scalar, Stack, Vocabulary, describe
from tabcollate import LiteralEvalFloat32Collate as Collate

I64 = torch.int64
HOLDERS = {
    "list": list,
    "arrow": pa.array,
    "chunks": lambda cells: pa.chunked_array([[cell] for cell in cells], pa.string()),
    "dictionary": lambda cells: pa.array(cells).dictionary_encode(),
}
holders = pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
DATE, MIDNIGHT = datetime.date(1970, 1, 2), datetime.datetime(1970, 1, 3)


@holders
@pytest.mark.parametrize(
    ("text", "items", "marks", "number"),
    [
        ("1,234", [1, 234], {"thousands": ","}, 1234),
        ("1,5", [1, 5], {"decimal": ","}, 1.5),
        ("1 234", [1, 234], {"thousands": " "}, 1234),
        ("12,345,678", [12, 345, 678], {"thousands": ","}, 12345678),
        ("1.234,5", [1.234, 5], {"thousands": ".", "decimal": ","}, 1234.5),
    ],
)
def test_a_list_or_one_number(hold, text, items, marks, number):
    column = hold(["7", text])
    for recipe in (None, Stack(["x"]), Scalar()):
        error = refusal(column, recipe)
        assert error.row == 1
        assert all(word in str(error) for word in (repr(text), "Pad()", "thousands", "decimal"))
    same(one(column, Pad())[1], items)
    same(one(column, Scalar(**marks)), [7, number])


@holders
@pytest.mark.parametrize("text", ["1\u00a0234", "(1,234)", "(1,234.50)", "-1,5", "12,34,567"])
@pytest.mark.parametrize("lossy", ["raise", "warn", "allow"])
def test_other_numbers_that_look_like_lists_whatever_lossy_is(hold, text, lossy):
    assert refusal(hold([None, text]), lossy=lossy).row == 1


@pytest.mark.parametrize("text", ["1, 5", "1 23", "1,2,3", "1.5,2.5", "[1,234]", "1|234", "(1,2)"])
def test_a_list_that_is_no_number_needs_no_option(text):
    assert one([text]).shape[1] > 1


@holders
@pytest.mark.parametrize("other", ["2,25,7", "[2, 25, 7]", "2|25|7"])
def test_a_cell_that_can_only_be_a_list_settles_the_column(hold, other):
    same(one(hold(["1,5", "(250)", other])), [[1, 5, nan], [250, nan, nan], [2, 25, 7]])


def test_a_bad_cell_does_not_unsettle_the_others():
    seen, column = [], ["1,5", "1,6", "junk", "2,25,7"]
    expected = [[1, 5, nan], [1, 6, nan], [2, 25, 7]]
    same(one(column, errors="skip", on_error=seen.append), expected)
    assert [error.row for error in seen] == [2]


def test_only_the_cells_with_two_readings_are_bad():
    batch = {"x": ["1", "1,234", "2", "(250)", "3_4"]}
    assert Collate().check(batch)["row"].to_pylist() == [1, 3, 4]
    same(Collate(errors="skip", on_error=id)(batch)["x"], [[1], [2]])
    same(Collate(errors="missing", on_error=id)(batch)["x"], [[1], [nan], [2], [nan], [nan]])
    for use in (Collate().fit, Collate().parse):
        with pytest.raises(CollateError, match="column 'x', row 1"):
            use(batch)


@pytest.mark.parametrize("recipe", [None, Stack(["x"])], ids=repr)
def test_fit_says_which(recipe):
    lists = Collate(columns={"x": recipe}).fit({"x": ["[1, 2]"]})
    for batch in ({"x": ["1,234"]}, lists.parse({"x": ["1,234"]})):
        same(lists(batch)["x"], [[1, 234]])
    numbers = Collate(columns={"x": recipe}).fit({"x": [1]})
    for text in ("1,234", "(250)"):
        with pytest.raises(CollateError, match=r"row 0.*(thousands|negative)"):
            numbers({"x": [text]})


def test_a_width_says_which_for_its_own_source_only():
    collate = Collate(columns={"x": Stack(["a", "b"], widths={"a": 2})})
    same(collate({"a": ["1,5"], "b": ["3"]})["x"], [[1, 5, 3]])
    with pytest.raises(CollateError, match="column 'b', row 0"):
        collate({"a": ["1,5"], "b": ["3,5"]})


def test_an_item_of_a_list_has_two_readings_too():
    column = [["7"], ["8", "1,234"]]
    error = refusal(column, Pad())
    assert error.row == 1
    assert "Pad(ndim=2)" in str(error)
    same(one(column, Pad(ndim=2))[1, 1], [1, 234])
    assert refusal([["7"], ["(250)"]], Pad()).row == 1
    assert refusal(["7", "8;(250)"], Pad(separator=";")).row == 1


@holders
@pytest.mark.parametrize("recipe", [None, Scalar(), Stack(["x"])], ids=repr)
def test_a_negative_amount_or_a_list(hold, recipe):
    error = refusal(hold(["7", "(250)"]), recipe)
    assert error.row == 1
    assert all(word in str(error) for word in ("'(250)'", "minus sign", "Pad()"))
    same(one(hold(["7", "-250"]), recipe).flatten(), [7, -250])
    same(one(hold(["7", "(250)"]), Pad()), [[7], [250]])


@holders
def test_digits_that_are_joined_by_underscores(hold):
    column = hold(["7", "430_1007"])
    error = refusal(column, Scalar(dtype=I64))
    assert error.row == 1
    assert all(word in str(error) for word in ("'430_1007'", "vocabulary=", "separator='_'"))
    same(one(column, Scalar(vocabulary=["430_1007", "7"])), [1, 0])
    same(one(column, Pad(separator="_")), [[7, 0], [430, 1007]])
    assert refusal(hold(["[7]", "[7, 430_1007]"]), Pad(max_length=1, keep="last")).row == 1
    same(one(hold(["1_000", "[2_500.5]"])), [[1000], [2500.5]])


@pytest.mark.parametrize("hold", [list, pa.array])
@pytest.mark.parametrize("cell", ["20240105", 20240105, "202401051015", 20240105101500])
@pytest.mark.parametrize("unit", ["D", "s"])
def test_a_date_without_dashes_or_a_count(hold, cell, unit):
    error = refusal(hold([None, cell]), Scalar(dtype=I64, time_unit=unit, fill=0))
    assert error.row == 1
    assert all(word in str(error) for word in (str(cell), "time_format=", "leave time_unit= out"))
    same(one(hold([cell]), Scalar(dtype=I64)), [int(cell)], I64)
    stated = "%Y%m%d%H%M%S"[: len(str(int(float(cell)))) - 2]
    same(one([cell], Scalar(dtype=I64, time_unit="s", time_format=stated)) // 86400, [19727], I64)


def test_counts_of_which_one_looks_like_a_date_by_chance():
    same(one([20240105, 5], Scalar(dtype=I64, time_unit="s")), [20240105, 5], I64)


@pytest.mark.parametrize(
    "column",
    [
        [MIDNIGHT, DATE],
        [[MIDNIGHT], [DATE]],
        [MIDNIGHT, [DATE]],
        [np.array([MIDNIGHT], "M8[s]"), np.array([DATE], "M8[D]")],
        [np.array([MIDNIGHT], "M8[s]"), [DATE]],
    ],
    ids=range(5),
)
def test_times_of_two_units(column):
    error = refusal(column, Pad(dtype=I64))
    assert error.row is not None
    assert "time_unit=, or fit" in str(error)
    same(one(column, Pad(dtype=I64, time_unit="D")), [[2], [1]], I64)
    fitted = Collate(rest=Pad(dtype=I64)).fit({"x": column})
    later, earlier = fitted({"x": column})["x"].flatten().tolist()
    assert later == 2 * earlier > 0


def test_times_of_another_unit_in_a_later_batch():
    seconds, milliseconds = ({"x": pa.array([MIDNIGHT], pa.timestamp(u))} for u in ("s", "ms"))
    collate = Collate(rest=Scalar(dtype=I64))
    same(collate(seconds)["x"], [172800], I64)
    with pytest.raises(CollateError, match=r"column 'x', row 0.*'ms'.*'s'.*time_unit=, or fit"):
        collate(milliseconds)
    for remedied in (Collate(rest=Scalar(dtype=I64, time_unit="s")), collate.fit(seconds)):
        for batch in (seconds, milliseconds):
            same(remedied(batch)["x"], [172800], I64)


@holders
@pytest.mark.parametrize(
    ("cell", "labels", "separator"),
    [
        ("Long Road, The", ["Long", "Road,", "The"], " "),
        ("a , b", ["a", ",", "b"], " "),
        ("ACGT", list("ACGT"), ""),
        ("11^12", ["11", "12"], "^"),
    ],
)
@pytest.mark.parametrize("is_plain", [True, False])
def test_labels_that_split_in_two_ways(hold, cell, labels, separator, is_plain):
    coding = (
        {"vocabulary": labels, "unknown": 9} if is_plain else {"vocabulary": Vocabulary(labels)}
    )
    error = refusal(
        hold([labels[0], *["new", "other", "more", "next", "last"], cell]), Pad(**coding)
    )
    assert error.row == 6
    assert all(word in str(error) for word in (repr(cell), "separator=", "Scalar()"))
    first, unknown = (0, 9) if is_plain else (3, 2)
    codes = list(range(first, first + len(labels)))
    same(one(hold([cell]), Pad(**coding, separator=separator, dtype=I64)), [codes], I64)
    same(one(hold([cell]), Scalar(**coding, dtype=I64)), [unknown], I64)


@holders
@pytest.mark.parametrize(
    "coding",
    [
        {"vocabulary": Hash(99)},
        {"vocabulary": Vocabulary(["a"])},
        {"vocabulary": ["a"], "unknown": 1},
    ],
    ids=repr,
)
def test_words_or_one_label(hold, coding):
    assert refusal(hold(["a", "Film Noir"]), Pad(**coding)).row == 1
    for separator, labels in [(" ", ["Film", "Noir"]), ("|", ["Film Noir"])]:
        expected = one([labels], Pad(**coding))
        same(one(hold(["Film Noir"]), Pad(**coding, separator=separator)), expected)


def test_labels_with_one_likely_reading_need_no_option():
    recipe = Pad(vocabulary=Vocabulary(["Film Noir", "A", "B"]))
    same(one(["Film Noir", "A, new", "new"], recipe), [[3, 0], [4, 2], [2, 0]], I64)
    fitted = Collate(rest=Pad(vocabulary=Vocabulary())).fit({"x": ["A", "B"]})
    same(fitted({"x": ["AB"]})["x"], [[2]], I64)


@pytest.mark.parametrize("cell", ["1,234", "(250)", "[3, 430_1007]"])
@pytest.mark.parametrize("features", [False, True])
def test_describe_suggests_no_routing_that_is_refused(cell, features):
    data = {"x": ["7", cell, "9.5"], "y": [1.5, 2.5, 3.5]}
    report = describe(data, features=features, target=[] if features else None)
    assert Collate(columns=report.columns).fit(data)(data)
    if "_" not in cell:
        assert isinstance(report["x"].recipe, Drop)
        assert report["x"].bad_cell.row == 1
