"""`describe` suggests the format that numbers and times are written in, or asks."""

import pytest

from tabcollate import Drop, Scalar, describe
from tabcollate import LiteralEvalFloat32Collate as Collate


def collated(report):
    return {k: v.tolist() for k, v in Collate(columns=report.columns)(report.data).items()}


def test_a_file_with_semicolons(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(
        "day;co;price;visits;plain\n10/03/2004;2,5;1.234,50;1.500;0.25\n13/03/2004;2;7;12;1.5\n"
    )
    assert collated(describe(path)) == {
        "day": [12487, 12490],
        "co": [2.5, 2],
        "price": [1234.5, 7],
        "visits": [1500, 12],
        "plain": [0.25, 1.5],
    }
    pasted = {}
    exec(describe(path, features=True, target="co").code, pasted)
    batch = pasted["collate"](describe(path).data)
    assert (batch["co"].tolist(), batch["dense"][0, -3:].tolist()) == ([2.5, 2], [1, 1, -1])


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("x", ["1,234.50", "7"], [1234.5, 7]),
        ("x", ["1.234,5", "2,25"], [1234.5, 2.25]),
        ("x", ["1,000,000", "12,500"], [1000000, 12500]),
        ("x", ["1\u00a0234,5", "2"], [1234.5, 2]),
        ("x", ["1'234.5", "2"], [1234.5, 2]),
        ("x", ["1.500", "2.250"], [1.5, 2.25]),
        ("x", ["1/13/1970 1:00 AM", "1/2/1970 12:00 AM"], [12 * 86400 + 3600, 86400]),
        ("x", ["02.01.1970", "03.01.1970"], [1, 2]),
        ("x", ["2 Jan 1970", "1 May 1970"], [1, 120]),
        ("x", ["1970/01/02", "1970/01/03"], [1, 2]),
        ("date", [19700102, 19700103], [1, 2]),
        ("date", [19709902, 19700103], [19709902, 19700103]),
    ],
)
def test_a_format_that_the_cells_show(name, cells, values):
    assert collated(describe({name: cells})) == {name: values}


@pytest.mark.parametrize("cells", [["1,5", "2,6"], ["1,000", "2,500"]])
def test_marks_that_may_mean_two_things_are_not_guessed(cells):
    column = describe({"x": cells})["x"]
    assert (column.recipe, "decimal=" in column.bad_cell.problem) == (Drop(), True)


def test_it_asks_where_day_and_month_could_swap():
    data = {"day": ["01/02/1970", "02/01/1970"]}
    column = describe(data)["day"]
    assert column.recipe == Drop()
    for form, days in {"%d/%m/%Y": [31, 1], "%m/%d/%Y": [1, 31]}.items():
        assert repr(recipe := Scalar(time_format=form)) in column.notes[0]
        assert (Collate(rest=recipe)(data)["day"] / 86400).tolist() == days
