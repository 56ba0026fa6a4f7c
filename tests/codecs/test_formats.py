"""`decimal`, `thousands` and `time_format`."""

import datetime
import pickle
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from helpers import nan, one, refusal, same

import tabcollate as tc
from tabcollate import CollateError, Hash, Pad, Scalar, Stack, Standardize
from tabcollate import LiteralEvalFloat32Collate as Collate

I64, F64 = torch.int64, torch.float64
GERMAN = {"decimal": ",", "thousands": "."}
holders = pytest.mark.parametrize(
    "hold", [list, pa.array, pd.Series, lambda cells: pa.array(cells).dictionary_encode()]
)


@holders
@pytest.mark.parametrize(
    ("marks", "text", "number"),
    [
        (GERMAN, "-1.234.567,50", -1234567.5),
        (GERMAN, "1.234", 1234),
        (GERMAN, " 1234,5 ", 1234.5),
        (GERMAN, "NA", nan),
        ({"decimal": ","}, ",5", 0.5),
        ({"decimal": ","}, "1,5e3", 1500),
        ({"thousands": ","}, "12,34,567.25", 1234567.25),
        ({"thousands": " ", "decimal": ","}, "1\u202f234\u00a0567,5", 1234567.5),
        ({"thousands": "'"}, "1'234\u2019567", 1234567),
    ],
)
def test_numbers(hold, marks, text, number):
    same(one(hold(["7", text, None]), Scalar(**marks)), [7, number, nan])


@holders
@pytest.mark.parametrize(
    ("options", "text"),
    [
        *((GERMAN, text) for text in ("1.5", "0.123", "1,234.5", "1234.567", "1,2,3", "1.2345")),
        ({"decimal": ","}, "1.234"),
        ({"thousands": ","}, "1,5"),
        *(({"time_format": "%d/%m/%Y"}, t) for t in ("30/02/2024", "2024-01-05", "5/1/24", "7")),
    ],
)
def test_a_cell_that_does_not_fit_is_a_bad_cell(hold, options, text):
    column, recipe = hold([None, text, "", text]), Scalar(**options)
    error = refusal(column, recipe)
    assert (error.row, f"{text!r} does not fit {next(iter(options))}=" in str(error)) == (1, True)
    assert Collate(rest=recipe).check({"x": column})["row"].to_pylist() == [1, 3]


@pytest.mark.parametrize(
    ("text", "options", "value"),
    [
        ("1234,5", {"decimal": ","}, 1234.5),
        ("1.234.567", GERMAN, 1234567),
        ("1\u00a0234,5", {"decimal": ",", "thousands": " "}, 1234.5),
        ("02/01/1970", {"time_format": "%d/%m/%Y"}, 86400),
        ("2 Jan 1970", {"time_format": "%d %b %Y"}, 86400),
    ],
)
def test_a_refusal_names_the_option_that_reads_the_cell(text, options, value):
    for use in (Collate(rest=Scalar()), Collate(rest=Scalar()).fit):
        with pytest.raises(CollateError, match=f"{next(iter(options))}="):
            use({"x": [text]})
    same(one([text], Scalar(**options)), [value])


def test_ids_stay_exact_and_typed_values_as_they_are():
    same(one(["9.007.199.254.740.993"], Scalar(dtype=I64, **GERMAN)), [2**53 + 1], I64)
    assert "1.000,5 has a fraction" in str(refusal(["1.000,5"], Scalar(dtype=I64, **GERMAN)))
    same(one([1.25, "1,5"], Scalar(**GERMAN)), [1.25, 1.5])
    recipe = Scalar(dtype=I64, time_format="%d/%m/%Y")
    same(one([datetime.date(1970, 1, 2), "3/1/1970"], recipe), [86400, 2 * 86400], I64)


def test_lists_and_fields():
    for cell in ("[1.000,5; 2]", "[1.000,5, 2]", "1.000,5|2", ["1.000,5", "2"]):
        same(one([cell], Pad(**GERMAN)), [[1000.5, 2]])
    same(one(["1.000,5^2"], Pad(separator="^", **GERMAN)), [[1000.5, 2]])
    same(Collate(rest=Scalar(**GERMAN))({"x": ['{"a": 1.5}', '{"a": "2,5"}']})["x.a"], [1.5, 2.5])
    days = {"dtype": I64, "time_unit": "D", "time_format": "%Y%m%d"}
    for column in (
        ["['19700102', '19700103']"],
        [[19700102, 19700103]],
        np.array([[19700102, 19700103]]),
    ):
        same(one(column, Pad(**days)), [[1, 2]], I64)
    assert tc.collate([Scalar(**GERMAN)("1,5")]).tolist() == [1.5]


@pytest.mark.parametrize(
    "form",
    ["%d/%m/%Y", "%m.%d.%y %H:%M", "%Y%m%d%H%M%S.%f", "%d %b %Y %I:%M %p", "%d/%m/%Y %H:%M%z"],
)
def test_times_are_those_of_pandas(form):
    rng, zone = random.Random(0), datetime.timezone(datetime.timedelta(hours=5, minutes=30))
    times = (datetime.datetime.fromtimestamp(rng.uniform(0, 2e9), zone) for _ in range(300))
    cells = [time.strftime(form) for time in times]
    wanted = pd.to_datetime(cells, format=form, utc=True).as_unit("us" if "%f" in form else "s")
    same(one(pa.array(cells), Scalar(dtype=I64, time_format=form)), wanted.asi8.tolist(), I64)


@pytest.mark.parametrize("cells", [["02011970", "NaT"], [2011970, None], np.array([2011970, nan])])
def test_a_date_that_a_reader_took_for_a_number(cells):
    same(one(cells, Scalar(time_format="%d%m%Y", time_unit="D")), [1, nan])


def test_calendar_parts_of_a_stated_format():
    recipe = Scalar(time_format="%d/%m/%Y %H:%M", transform=tc.TimePart("hour"))
    same(one(["10/03/2004 18:00", "1/3/2004 7:05", None], recipe), [18, 7, nan])


def test_fitted_from_a_file_parsed_saved_and_pickled(tmp_path):
    (path := tmp_path / "a.csv").write_text("day;price\n02.01.1970;1.000,5\n04.01.1970;2.000,5\n")
    stack = Stack(
        ["day", "price"], time_format={"day": "%d.%m.%Y"}, transform=Standardize(), **GERMAN
    )
    collate = Collate(columns={"x": stack}).fit(path)
    collate.save(tmp_path / "saved.json")
    request = {"day": ["03.01.1970"], "price": ["2.500,5"]}
    for each in (
        collate,
        Collate.load(tmp_path / "saved.json"),
        pickle.loads(pickle.dumps(collate)),
    ):
        for batch in (request, each.parse(request)):
            same(each(batch)["x"], [[0, 2]])
    assert collate.parse(request)["price"].to_pylist() in ([2500.5], [[2500.5]])


@pytest.mark.parametrize(
    "options",
    [
        {"decimal": ";"},
        {"thousands": "."},
        {"thousands": ",,"},
        {"decimal": ",", "thousands": ","},
        {"decimal": ",", "separator": ","},
        {"decimal": ",", "vocabulary": Hash(9)},
        {"decimal": ",", "time_format": "%Y"},
        {"time_format": "%Y", "frombuffer": "uint8"},
        *({"time_format": form} for form in ("dd/mm/yyyy", "%Q", "%Y%d%d", "%Y %Z", "%Y%", 5)),
    ],
    ids=str,
)
def test_bad_options_fail_when_the_recipe_is_made(options):
    with pytest.raises(CollateError):
        Pad(**options)


@pytest.mark.parametrize(
    "column", [[130, 5, 1300], ["130", "5", "1300"], pa.array(["130", "5", "1300"])]
)
def test_digits_alone_get_their_zeros_back_from_any_reader(column):
    minutes = one(column, Scalar(time_format="%H%M", dtype=torch.int64)) % 86400 // 60
    assert minutes.tolist() == [90, 5, 780]
