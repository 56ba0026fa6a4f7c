"""After `fit`, a time gives the value that it had in training, or an error."""

import datetime
import json
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
import torch
from helpers import same

from tabcollate import (
    CollateError,
    Pad,
    Scalar,
    Stack,
    Standardize,
    TimePart,
)
from tabcollate import LiteralEvalFloat32Collate as Collate

NAIVE = [datetime.datetime(2024, 1, day) for day in (1, 3)]
TOKYO = [time.replace(tzinfo=ZoneInfo("Asia/Tokyo")) for time in NAIVE]
UTC = [time.astimezone(datetime.timezone.utc) for time in TOKYO]
SPANS = [datetime.timedelta(days) for days in (1, 3)]
CONTAINERS = {
    "columns": lambda cells: {"t": cells},
    "arrow": lambda cells: pa.table({"t": cells}),
    "pandas": lambda cells: pd.DataFrame({"t": cells}),
    "polars": lambda cells: pl.DataFrame({"t": cells}),
}


def fitted(recipe, data):
    config = Collate(columns={"k": recipe}).fit(data).to_config()
    return Collate.from_config(json.loads(json.dumps(config)))


def scaled(**options):
    return Scalar(source="t", transform=Standardize(), **options)


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize(
    ("train", "equal", "refused"),
    [
        (
            NAIVE,
            [list(map(str, NAIVE)), ["2024-01-01", "2024-01-03T00:00Z"]],
            {"number": [1704153600], "is a number": ["1704153600"], "duration": SPANS}
            | {"has a zone": TOKYO, "had none": ["2024-01-01 00:00+09:00"]},
        ),
        (
            TOKYO,
            [UTC, list(map(str, TOKYO)), list(map(str, UTC))],
            {"no zone": NAIVE, "had one": ["2024-01-01 00:00"], "its zone": [NAIVE[0].date()]},
        ),
        (UTC, [TOKYO, ["2023-12-31 15:00", "2024-01-02 15:00"]], {"number": [1.5]}),
        (SPANS, [], {"saw durations": NAIVE, "a timestamp": ["2024-01-01"], "number": [5]}),
    ],
    ids=["naive", "tokyo", "utc", "durations"],
)
def test_a_kind_that_fit_did_not_see(container, train, equal, refused):
    collate = fitted(scaled(), container(train))
    for other in CONTAINERS.values():
        for cells in (train, *equal):
            same(collate(other(cells))["k"], [-1, 1])
            same(collate(collate.parse(other(cells)))["k"], [-1, 1])
        for message, cells in refused.items():
            with pytest.raises(CollateError, match=f"column 't', row 1: .*{message}"):
                collate(other([None, *cells]))
    assert collate([{"t": None}])["k"].isnan().all()


def test_numbers_count_a_unit_that_was_declared():
    same(fitted(scaled(time_unit="s"), {"t": NAIVE})({"t": [1704153600]})["k"], [0])


def test_times_in_text_lists_stacks_and_fields():
    texts = list(map(str, TOKYO))
    options = {"time_unit": "s", "dtype": torch.int64}
    for recipe, batch in [
        (Scalar(source="t", **options), lambda cell: {"t": [cell]}),
        (Pad(source="t", **options), lambda cell: {"t": [[cell]]}),
        (Pad(source="t", **options), lambda cell: {"t": [json.dumps([cell])]}),
        (Stack(["t"], **options), lambda cell: [{"t": cell}]),
        (Scalar(source="m.t", **options), lambda cell: [{"m": json.dumps({"t": cell})}]),
    ]:
        collate = fitted(recipe, batch(texts[0]))
        assert collate(batch(str(UTC[0])))["k"].item() == TOKYO[0].timestamp()
        with pytest.raises(CollateError, match="no zone"):
            collate(collate.parse(batch("2024-01-01 00:00")))


def test_a_column_without_a_recipe_and_the_policy_for_bad_rows():
    collate = Collate(errors="missing", dtype=torch.float64, on_error=id).fit({"t": NAIVE})
    assert collate({"t": [NAIVE[0], 5]})["t"].isnan().tolist() == [[False], [True]]


def test_a_part_of_a_time_is_read_on_the_clock_that_fit_saw():
    hour = Scalar(source="t", transform=TimePart("hour"))
    for train, expected in [(TOKYO, 0), (UTC, 15)]:
        collate = fitted(hour, pa.table({"t": train}))
        for cells in (TOKYO, UTC, list(map(str, TOKYO)), list(map(str, UTC))):
            same(collate({"t": cells})["k"], [expected] * 2)
    written = {"t": list(map(str, TOKYO))}
    with pytest.raises(CollateError, match="tz="):  # as Arrow's CSV reader would give them
        fitted(hour, written)(pa.table({"t": UTC}))
    zoned = Scalar(source="t", transform=TimePart("hour", tz="Asia/Tokyo"))
    same(fitted(zoned, written)(pa.table({"t": UTC}))["k"], [0, 0])


def test_a_hook_that_gets_numpy_has_no_zones_to_be_held_to():
    class Hooked(Collate):
        def collate_batch(self, batch_data):
            return super().collate_batch(batch_data)

    collate = Hooked(columns={"k": scaled()}).fit(pd.DataFrame({"t": TOKYO}))
    same(collate(pa.table({"t": TOKYO}))["k"], [-1, 1])


@pytest.mark.parametrize(
    "columns", [{}, {"t": Scalar(dtype=torch.int64)}, {"x": Stack(["t"], dtype=torch.int64)}]
)
def test_times_are_refused_where_fit_saw_numbers(columns):
    collate, times = Collate(columns=columns), {"t": pa.array([5000], pa.timestamp("ms"))}
    collate(times)
    collate.fit({"t": [5]})
    with pytest.raises(CollateError, match=r"column 't', row 0: .* is a time.*time_unit="):
        collate(times)
    counted = Collate(rest=Scalar(dtype=torch.int64, time_unit="s")).fit({"t": [5]})
    same(counted(times)["t"], [5], torch.int64)
    refitted = Collate(columns=columns).fit({"t": [5]}).fit({"t": pa.array([5], pa.timestamp("s"))})
    assert [each.item() for each in refitted(times).values()] == [5]
