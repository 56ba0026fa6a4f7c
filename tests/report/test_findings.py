import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tabcollate import CollateError, Drop, describe

ROWS = [[1.5, 2.5], None, [], [3.5] * 6]


@pytest.mark.parametrize(
    "column",
    [
        ROWS,
        pa.array(ROWS),
        pa.chunked_array([ROWS[:1], ROWS[1:]]),
        pd.Series(ROWS),
        [None if row is None else np.array(row) for row in ROWS],
        ["NA" if row is None else str(row) for row in ROWS],
        pa.array(["" if row is None else str(row) for row in ROWS]).dictionary_encode(),
    ],
)
def test_every_container_gives_the_same_measures(column):
    found = describe({"x": column})["x"]
    (lengths,) = found.lengths
    assert (found.rank, found.missing, found.loss, found.bad_cell) == (1, 0.25, None, None)
    assert (lengths.min, lengths.median, lengths.p99, lengths.max) == (0, 2, 6, 6)
    assert found.padding == pytest.approx(16 / 24)


def test_each_axis_has_its_lengths_and_p99_ignores_one_outlier():
    found = describe({"x": [[[1, 2]]] * 199 + [[[1]] * 50]})["x"]
    assert [(axis.min, axis.p99, axis.max) for axis in found.lengths] == [(1, 1, 50), (1, 2, 2)]


@pytest.mark.parametrize(
    ("cell", "spelling"),
    [
        ("1.5e3", "number"),
        ("True", "boolean"),
        ("[1, 2]", "list"),
        (str(list(range(500))), "list"),
        ("(1, 2)", "tuple"),
        ("[[1. 2.]\n [3. 4.]]", "NumPy print"),
        ("array([1, 2])", "NumPy repr"),
        ("tensor([1., 2.])", "torch repr"),
        ("{1,2}", "braces"),
        ("(3,[1],[2.0])", "Spark"),
        ("1|2|3", "separated"),
        ("3^4^5", "separated"),
        ("5,000,000+", "text"),
        ("2024-01-31T10:00:00Z", "time"),
        ('{"a": 1}', "JSON object"),
        ("1 reason to buy", "text"),
        (b"\xff\xd8\xff", "bytes"),
        (1.5, None),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_the_spelling_is_named(cell, spelling):
    assert describe({"x": [cell, None]})["x"].spelling == spelling


@pytest.mark.parametrize(
    ("column", "loss"),
    [
        ([2**24], None),
        ([2**24 + 1], "inexact"),
        (["[1, 16777217]"], "inexact"),
        (pd.Series([2**24 + 1, None]), "inexact"),
        (np.array(["2024-01-31T00:00:01"], "M8[s]"), "inexact"),
        ([0.1, 123456789.123], None),
        ([1e300], "overflow"),
        ([np.inf], None),
    ],
)
def test_loss_under_float32(column, loss):
    assert describe({"x": column})["x"].loss == loss


@pytest.mark.parametrize("wrap", [list, pa.array, pd.Series])
@pytest.mark.parametrize("bad_rows", [[0], [999], [255, 256, 700]])
def test_the_first_bad_cell_is_found_and_the_rest_is_measured(wrap, bad_rows):
    cells = ["[1, x]" if row in bad_rows else "[1, 2]" for row in range(1000)]
    report = describe({"x": wrap(cells)})
    found = report["x"]
    assert (found.bad_cell.row, found.bad_cell.cell) == (bad_rows[0], "'[1, x]'")
    assert (found.rank, found.lengths[0].max, found.recipe) == (1, 2, Drop())
    assert f"Dropped for {len(bad_rows)} bad cell" in found.notes[0]
    assert f"# Row {bad_rows[0]} holds '[1, x]'" in report.code
    assert "use Pad(" in found.notes[0]


def test_the_first_bad_cell_is_first_whatever_its_type():
    assert describe({"x": ["1", 2, 3, object(), "oops", 4]})["x"].bad_cell.row == 3


def test_counting_bad_cells_stops():
    found = describe({"x": ["1", "2", "x"] * 2000})["x"]
    assert found.bad_cell.row == 2
    assert "1,000 or more" in found.notes[0]


def test_lists_that_are_all_bad_are_not_taken_for_text():
    assert "truncated" in describe({"x": ["[1 2 ... 9]"] * 9})["x"].bad_cell.problem


@pytest.mark.parametrize("wrap", [list, pa.array, pd.Series, np.array])
@pytest.mark.parametrize("cell", ['{"a": 1}', "[{'a': 1}]"])
def test_dicts_as_text_are_split_only_for_features(wrap, cell):
    data = {"x": wrap(["", cell, cell])}
    (found,) = describe(data).values()
    assert (found.name, found.spelling, found.recipe) == ("x", "JSON object", Drop())
    assert "'column.field'" in found.notes[0]
    assert list(describe(data, features=True, target=[])) == ["x.a"]


def test_a_decimal_comma_is_not_guessed_at():
    report = describe({"price": ["3", "1,5", "2,25"], "ids": ["3", "1,5", "2,25,7"]})
    assert (report["price"].bad_cell.row, report["price"].recipe) == (1, Drop())
    assert (report["ids"].bad_cell, report["ids"].recipe.ndim) == (None, 1)


def test_one_list_among_numbers_is_pointed_out():
    assert "row 30 holds a list" in str(describe({"x": ["1"] * 30 + ["1;2"]}))


def test_a_row_that_lacks_a_key_is_reported():
    report = describe([{"a": 1, "b": 1}, {"a": 2}])
    assert (report.rows, report["b"].bad_cell.row, report["b"].recipe) == (2, 1, Drop())


@pytest.mark.parametrize(
    "make", [dict, pa.table, pd.DataFrame, lambda columns: pa.table(columns).to_pylist()]
)
def test_rows_limits_what_is_looked_at(make):
    data = make({"x": ["1", "2", "oops"]})
    head, whole = describe(data, rows=2), describe(data, rows=3)
    assert (head.rows, head.sampled, head["x"].bad_cell) == (2, True, None)
    assert (whole.rows, whole.sampled, whole["x"].bad_cell.row) == (3, False, 2)


@pytest.mark.parametrize("options", [{"rows": 0}, {"rows": 1.5}, {"rows": True}, {"encoding": "x"}])
def test_senseless_options_are_refused(options):
    with pytest.raises(CollateError, match=next(iter(options))):
        describe({"x": [1]}, **options)


def test_to_dict_keeps_its_keys_and_values():
    plain = describe({"x": ["[1.5]", "[2, 3]", "[x]", None]}).to_dict()
    assert json.loads(json.dumps(plain, allow_nan=False)) == plain
    assert list(plain) == ["rows", "sampled", "columns", "code"]
    (column,) = plain["columns"]
    assert "found 'x'" in column["bad_cell"].pop("problem")
    assert column == {
        "name": "x",
        "type": "str",
        "spelling": "list",
        "rank": 1,
        "lengths": [{"min": 1, "median": 1.5, "p99": 2, "max": 2}],
        "missing": 0.25,
        "padding": 0.5,
        "loss": None,
        "bad_cell": {"row": 2, "cell": "'[x]'"},
        "recipe": "Drop()",
        "notes": ["Dropped for 1 bad cell. Once it is fixed, use Pad(ndim=1, mask=True)."],
    }
