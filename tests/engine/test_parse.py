"""Parsing ahead of collating."""

import pandas as pd
import pyarrow as pa
import pytest
import torch
from helpers import nested_lists, same
from hypothesis import given
from hypothesis import strategies as st

from tabcollate import Chain, CollateError, Drop, Keep, Pad, Scalar, Stack
from tabcollate import LiteralEvalFloat32Collate as Collate

int64 = torch.int64
ROUTING = {
    "ids": Pad(dtype=int64, fill=-1, max_length=2, valid=True),
    "label": Scalar(dtype=int64, fill=0),
    "tags": Chain(vocabulary=["a", "b"], unknown=2, offsets=True),
    "city": Scalar(vocabulary=["1"], unknown=1),
    "m": Stack(["e", "n"]),
    "raw": Pad(frombuffer="uint8"),
    "kept": Keep(),
    "junk": Drop(),
}
COLUMNS = {
    "ids": [f"[{2**53 + 1}, None, 3]", ""],
    "label": [str(2**53 + 1), "NA"],
    "tags": ["['b', 'x']", "a"],
    "city": ["1", "2"],
    "e": ["[1 2]", "[3 4]"],
    "n": [1, 2],
    "raw": [b"12", b"3"],
    "kept": ["[1]", "[2]"],
    "junk": ["[", "]"],
    "free": ["[[0.1], []]", None],
    "inner": [["1", "2"], []],
}


@pytest.mark.parametrize("kind", [pa.table, pd.DataFrame, dict])
def test_only_parsed_text_changes_and_the_tensors_do_not(kind):
    collate, table = Collate(columns=ROUTING), pa.table(COLUMNS)
    parsed = collate.parse(kind(COLUMNS))
    assert parsed.column_names == table.column_names
    changed = {n: parsed[n].type for n in COLUMNS if parsed[n].to_pylist() != COLUMNS[n]}
    floats = pa.list_(pa.float32())
    assert changed == {
        "ids": pa.list_(pa.int64()),
        "label": pa.int64(),
        "tags": pa.list_(pa.string()),
        "e": floats,
        "free": pa.list_(floats),
        "inner": floats,
    }
    before, after = collate(table), collate(parsed)
    assert before.pop("kept") == after.pop("kept")
    same(after, before)
    assert collate.parse(parsed).schema == parsed.schema


@given(
    st.lists(st.none() | nested_lists(st.none() | st.floats(-99, 99), 2), min_size=1),
    st.sampled_from([torch.float16, torch.bfloat16, torch.float64, torch.int8]),
)
def test_any_column_collates_the_same_after_parsing(rows, dtype):
    collate = Collate(rest=Pad(fill=1, valid=True, ndim=2), dtype=dtype, lossy="allow")
    batch = {"x": list(map(str, rows))}
    same(collate(collate.parse(batch)), collate(batch))


@pytest.mark.parametrize(
    ("recipe", "blocks"),
    [
        (
            Pad(dtype=int64, ndim=2),
            [["[[1]]"], ["[]"], [""], [None], [7], pa.array([], pa.string())],
        ),
        (Scalar(dtype=int64), [["1"], [""], [None]]),
        (Pad(vocabulary=["a"]), [["['a']"], ["[]"], [""], [None], ["a"]]),
    ],
)
def test_a_declared_recipe_gives_every_block_one_schema(recipe, blocks):
    collate = Collate(columns={"x": recipe})
    assert len({collate.parse(pa.table({"x": block})).schema for block in blocks}) == 1


def test_a_blank_block_unifies_with_any_other():
    blocks = [Collate().parse({"x": cells}) for cells in (["[1]"], [""])]
    assert pa.concat_tables(blocks, promote_options="default")["x"].to_pylist() == [[1], None]


def test_loss_and_errors_are_reported_while_they_can_be_seen():
    with pytest.raises(CollateError, match="column 'x', row 0"):
        Collate().parse({"x": ["16777217"]})
    with pytest.raises(CollateError, match="column 'x', row 1"):
        Collate().parse({"x": ["1", "Oslo"]})
    with pytest.raises(CollateError, match="column 'x', row 1"):
        Collate(rest=Scalar()).parse({"x": ["1", "1,5"]})


def test_text_that_a_hook_may_read_is_left():
    class Lengths(Collate):
        def collate_value_to_tensor(self, value):
            return torch.tensor(list(map(len, value)))

    parsed = Lengths(columns={"b": Pad()}).parse({"a": ["[1]"], "b": ["[1]"]})
    assert parsed.to_pylist() == [{"a": "[1]", "b": [1]}]


@pytest.mark.parametrize("fits", [False, True])
@pytest.mark.parametrize(
    ("recipe", "cells", "kind"),
    [
        (Scalar(time_format="%d/%m/%Y"), ["05/01/2024", "", "NA"], pa.timestamp("us")),
        (Scalar(time_format="%d%m%Y", time_unit="D"), [5012024, None], pa.timestamp("us")),
        (Scalar(time_format="%Y%m%d", missing=[0]), ["20240105", "0"], pa.timestamp("us")),
        (
            Scalar(time_format="%d.%m.%Y %H:%M:%S.%f%z", dtype=int64),
            ["05.01.2024 10:15:00.000001+0900"],
            pa.timestamp("us", "UTC"),
        ),
        (
            Pad(time_format="%d/%m/%Y", separator="|", time_unit="ms"),
            ["05/01/2024|06/01/2024", ""],
            pa.list_(pa.timestamp("us")),
        ),
    ],
)
def test_times_in_a_stated_format_become_timestamps(recipe, cells, kind, fits):
    collate, batch = Collate(columns={"x": recipe}, dtype=torch.float64), pa.table({"x": cells})
    parsed = (collate.fit(batch) if fits else collate).parse(batch)
    assert parsed["x"].type == kind
    same(collate(parsed), collate(batch))
    assert collate.parse(parsed) == parsed
    with pytest.raises(CollateError, match=r"row 0.*does not fit"):
        collate.parse({"x": ["2024-01-05"]})
