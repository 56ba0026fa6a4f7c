"""Scalar and Stack."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from helpers import outputs, refusal, same

from tabcollate import CollateError, Drop, LiteralEvalFloat32Collate, Scalar, Stack


def stacked(batch, names, **options):
    return LiteralEvalFloat32Collate(columns={"m": Stack(names, **options)})(batch)


def test_scalar():
    result = outputs(["1", "", "3"], Scalar(dtype=torch.int64, fill=0, valid=True))
    same(result, {"x": torch.tensor([1, 0, 3]), "x_valid": torch.tensor([True, False, True])})
    assert refusal([1, 2, [3], 4], Scalar()).row == 2


@pytest.mark.parametrize("kind", [dict, pa.table, pd.DataFrame])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int16, torch.bfloat16])
def test_stack_joins_scalars_and_lists_in_its_own_order(kind, dtype):
    batch = kind(
        {"first": [0, 0], "a": [1, None], "e": ["[2, 3]", None], "b": [4.0, 5], "last": [0, 0]}
    )
    result = stacked(batch, ["b", "e", "a"], fill=-1, dtype=dtype)
    assert list(result) == ["first", "m", "last"]
    same(result["m"], [[4, 2, 3, 1], [5, -1, -1, -1]], dtype)
    assert result["m"].is_contiguous()


@pytest.mark.parametrize("rows", [0, 1, 5, 300])
def test_stack_of_a_wide_table(rows):
    matrix = np.random.default_rng(0).integers(0, 99, (rows, 21))
    frame = pd.DataFrame(matrix).rename(columns=str).astype({"1": "f8", "2": "u1", "20": "f4"})
    table = pa.table(frame)
    for batch in (frame, table, pa.concat_tables([table[:3], table[3:]])):
        same(stacked(batch, frame.columns[::-1])["m"], torch.tensor(matrix[:, ::-1].copy()).float())


def test_stack_reports_under_the_source_column():
    batch = pa.table({"a": [1.0, None], "id": [1, 1e39]})
    with pytest.raises(CollateError, match="column 'id', row 1"):
        stacked(batch, ["a", "id"])
    for cells, row in [
        ([[1, 2], [3, 4], [5, 6, 7]], 2),
        ([[1], [2, 3], [4, 5]], 0),
        ([[1], None, None], 1),
    ]:
        with pytest.raises(CollateError, match="one shape") as caught:
            stacked({"e": cells}, ["e"])
        assert (caught.value.column, caught.value.row) == ("e", row)


def test_a_source_is_skipped_by_rest_but_not_by_its_own_recipe():
    collate = LiteralEvalFloat32Collate(
        columns={"m": Stack(["a", "b"]), "b": Scalar()}, rest=Scalar()
    )
    assert list(collate({"a": [1], "b": [2], "c": [3]})) == ["m", "b", "c"]


def test_a_stack_may_take_a_sources_key_but_not_anothers():
    batch = {"m": [1], "a": [2]}
    same(stacked(batch, ["a", "m"]), {"m": torch.tensor([[2.0, 1]])})
    with pytest.raises(CollateError, match="two outputs"):
        stacked(batch, ["a"])
    assert list(LiteralEvalFloat32Collate(columns={"m": Stack(["a"])}, rest=Drop())(batch)) == ["m"]


def test_stack_as_a_wrapper():
    collate, stack = LiteralEvalFloat32Collate(), Stack(["b", "a"])
    same(collate({"m": stack({"a": [1], "b": [2]})})["m"], [[2, 1]])
    same(collate([{"m": stack({"a": 1, "b": 2})}])["m"], [[2, 1]])
