"""`source` and `absent`, and flags that name their outputs."""

import pandas as pd
import pyarrow as pa
import pytest
import torch
from helpers import same

from tabcollate import (
    Chain,
    CollateError,
    Drop,
    Hash,
    Keep,
    Pad,
    Scalar,
    Stack,
)
from tabcollate import LiteralEvalFloat32Collate as Collate


def test_source_and_named_flags():
    columns = {
        "ids": Pad(source="x", mask="attention_mask", lengths=True),
        "flat": Chain(source="x", offsets="at", dtype="int32"),
        "a": Scalar(source="m.a"),
        "raw": Keep(source="x"),
    }
    made = Collate(columns=columns)(
        {"x": ["[1, 2]", "[3]"], "m": [{"a": 1}, {"a": 2}], "y": [5, 6]}
    )
    assert list(made) == ["ids", "attention_mask", "ids_lengths", "flat", "at", "raw", "a", "y"]
    same(made["flat"], [1, 2, 3], torch.int32)
    same(made["a"], [1, 2])
    assert made["raw"] == ["[1, 2]", "[3]"]
    with pytest.raises(CollateError, match="two outputs"):
        Collate(rest=Pad(mask="mask"))({"x": [[1]], "y": [[2]]})


@pytest.mark.parametrize("hold", [dict, pa.table])
def test_like_recipes_with_other_sources_and_errors_name_the_source(hold):
    collate = Collate(columns={key: Scalar(source=key.upper(), dtype=torch.int8) for key in "abc"})
    same(
        collate(hold({"C": [3], "A": [1], "B": [2]})),
        {k: torch.tensor([v], dtype=torch.int8) for k, v in {"c": 3, "a": 1, "b": 2}.items()},
    )
    with pytest.raises(CollateError) as caught:
        collate(hold({"C": [3], "A": [1], "B": [999]}))
    assert (caught.value.column, caught.value.row) == ("B", 0)


@pytest.mark.parametrize(
    "hold", [dict, pa.table, pd.DataFrame, lambda batch: pa.table(batch).to_pylist()]
)
def test_absent(hold):
    columns = {
        "label": Scalar(absent="skip"),
        "id": Drop(absent="skip"),
        "city": Scalar(vocabulary=Hash(9), absent="missing"),
        "dense": Stack(["x", "y"], fill=0, absent="missing"),
        "other": Stack(["z", "y"], absent="skip"),
        "m.a": Pad(absent="missing"),
    }
    made = Collate(columns=columns)(hold({"x": [5, 6], "z": [1, 2]}))
    assert {key: value.tolist() for key, value in made.items()} == {
        "dense": [[5, 0], [6, 0]],
        "city": [1, 1],
        "m.a": [[], []],
    }
    with pytest.raises(CollateError, match="no such column"):
        Collate(columns={"label": Scalar()})(hold({"x": [5]}))


def test_a_row_dict_may_lack_what_the_batch_may_lack():
    collate = Collate(columns={"x": Scalar(absent="missing", fill=0)})
    same(collate([{"x": 5}, {}])["x"], [5, 0])
    same(collate([{}])["x"], [0])
