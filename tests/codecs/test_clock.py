"""TimePart gives what pandas gives, however the times come."""

import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from helpers import nan, one, refusal, same

from tabcollate import LiteralEvalFloat32Collate as Collate
from tabcollate import Pad, Scalar, TimePart

PARTS = ["year", "month", "day", "weekday", "hour", "minute", "second", "dayofyear"]
IN_PANDAS = {"weekday": "day_of_week", "dayofyear": "day_of_year"}
# Around changes of daylight saving time, a leap day and the epoch, and late in a second.
MOMENTS = ["2024-03-10 07:00", "2024-11-03 06:00", "2024-10-05 15:30", "2000-03-01", "1970-01-01"]
STEPS = pd.to_timedelta([-3600, -1, -1e-6, 0, 1, 1800, 3600], unit="s")
TIMES = pd.Series([*(pd.Timestamp(at) + step for at in MOMENTS for step in STEPS), None])
TIMES = TIMES.astype("M8[us]").dt.tz_localize("UTC")


def forms(times):
    texts = [None if time is pd.NaT else time.isoformat() for time in times]
    array = pa.array(times)
    objects = [None if time is pd.NaT else time.to_pydatetime() for time in times]
    return [
        times,
        array,
        array.cast(pa.timestamp("ns", array.type.tz)),
        pl.Series(array),
        list(times),
        objects,
        texts,
    ]


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "UTC"])
@pytest.mark.parametrize("part", PARTS)
def test_it_is_in_the_columns_own_zone_or_the_given_one(part, zone):
    local = TIMES.dt.tz_convert(zone)
    expected = getattr(local.dt, IN_PANDAS.get(part, part)).tolist()
    for column in [*forms(local), *forms(local.dt.tz_localize(None))]:
        same(one(column, Scalar(transform=TimePart(part))), expected)
    for column in [*forms(TIMES.dt.tz_convert("Asia/Tokyo")), *forms(TIMES.dt.tz_localize(None))]:
        same(one(column, Scalar(transform=TimePart(part, zone))), expected)
        # A function leaves the last steps to Python, and a rare spelling the whole column.
        same(one(column, Scalar(transform=[TimePart(part, zone), np.abs])), expected)
    rare = [f"\ufeff{text}" if text else text for text in forms(local)[-1]]
    for step in (TimePart(part), TimePart(part, zone)):
        same(one(rare, Scalar(transform=step)), expected)


@pytest.mark.parametrize("part", PARTS)
def test_it_holds_over_centuries(part):
    seconds = np.random.default_rng(0).integers(-5e9, 9e9, 500)
    times = pd.Series(pd.to_datetime(seconds, unit="s", utc=True))
    # pandas 2 would take the zone's name to pytz, whose rules end in 2037.
    local = (
        datetime.datetime.fromtimestamp(at, ZoneInfo("Europe/Paris")) for at in seconds.tolist()
    )
    clocks = (pd.Timestamp(time.replace(tzinfo=None)) for time in local)
    expected = [getattr(clock, IN_PANDAS.get(part, part)) for clock in clocks]
    step = TimePart(part, "Europe/Paris")
    same(one(times, Scalar(transform=step)), expected)
    same(one(seconds * 1000, Scalar(transform=step, time_unit="ms")), expected)


def test_the_last_nanosecond_of_a_year_is_in_that_year():
    last = "2023-12-31T23:59:59.999999999"
    for column in ([last], np.array([last], "M8[ns]")):
        same(
            one(column, Scalar(transform=TimePart("year"), dtype=torch.int64)), [2023], torch.int64
        )


def test_a_date_is_in_no_zone():
    day, step = datetime.date(2024, 1, 5), TimePart("day", "America/New_York")
    for column in ([day], pa.array([day]), [str(day)], np.array([day], "M8[D]")):
        same(one(column, Scalar(transform=step)), [5])


def test_lists_of_times_also_as_text_and_after_parse():
    rows = [["2024-01-05T10:15:00+02:00", None], ["2024-01-05 23:00"]]
    collate = Collate(rest=Pad(transform=TimePart("hour")))
    for batch in ({"x": rows}, {"x": list(map(str, rows))}):
        same(collate(batch)["x"], [[10, nan], [23, 0]])
        same(collate(collate.parse(batch)), collate(batch))


@pytest.mark.parametrize(
    ("column", "unit", "words"),
    [
        ([None, 1700000000], None, "time_unit="),
        (["2024-01-05", "1700000000"], None, "time_unit="),
        ([0, 1.7e15], "s", "30,000 years"),
        ([None, datetime.timedelta(1)], None, "duration"),
        (["2024-01-05", "soon"], None, "soon"),
    ],
)
def test_what_is_no_time_is_a_bad_cell(column, unit, words):
    error = refusal(column, Scalar(transform=TimePart("hour"), time_unit=unit))
    assert (error.row, words in str(error)) == (1, True)


@pytest.mark.parametrize("hold", [list, pa.array])
@pytest.mark.parametrize("far", ["9999-12-31T23:59:59", "9999-12-31 23:59:59.9999999"])
def test_a_far_time_may_stand_beside_one_with_nanoseconds(hold, far):
    cells = hold([far, None, "2024-01-01T00:00:00.1234567", "0001-01-01"])
    same(one(cells, Scalar(transform=TimePart("year"))), [9999, nan, 2024, 1])
    seconds = one(cells, Scalar(time_unit="s", dtype=torch.float64, fill=0)).tolist()
    assert seconds == pytest.approx([253402300799.5, 0, 1704067200.1, -62135596800], abs=0.6)
