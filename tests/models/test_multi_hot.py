"""MultiHot's values, dtypes and errors."""

import numpy as np
import pyarrow as pa
import pytest
import torch
from helpers import containers, one, refusal, same

import tabcollate as tc
from tabcollate import CollateError, MultiHot
from tabcollate import LiteralEvalFloat32Collate as Collate

ROWS = [[2, 0, 2], None, [], [1]]
HOT = [[1, 0, 1], [0, 0, 0], [0, 0, 0], [0, 1, 0]]
COLUMNS = containers(ROWS, 1, pa.int64())


@pytest.mark.parametrize("holder", COLUMNS)
def test_every_container(holder):
    same(one(COLUMNS[holder], MultiHot(3)), HOT, torch.float32)


def test_scalars_no_rows_and_a_cut():
    same(one(np.array([2.0, np.nan]), MultiHot(3)), [[0, 0, 1], [0, 0, 0]])
    assert one([], MultiHot(3)).shape == (0, 3)
    same(one([[9, 0, 1]], MultiHot(3, max_length=2, keep="last")), [[1, 1, 0]])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.bool, torch.uint8, torch.float64])
def test_the_dtype_need_not_hold_the_codes(dtype):
    for hot in one([[1001]], MultiHot(1002, dtype=dtype)), one([1001], MultiHot(1002), dtype=dtype):
        assert (hot.dtype, hot.nonzero().tolist()) == (dtype, [[0, 1001]])


def test_columns_that_are_collated_together_keep_their_vocabularies():
    columns = {name: MultiHot(vocabulary=list(name)) for name in ("ab", "ba")}
    batch = Collate(columns=columns, rest=MultiHot(3))(
        pa.table({"ab": ["a"] * 4, "ba": ["a"] * 4, "p": ROWS, "q": ROWS[::-1]})
    )
    assert [each.tolist() for each in batch.values()] == [
        [[1, 0]] * 4,
        [[0, 1]] * 4,
        HOT,
        HOT[::-1],
    ]


def test_fit_save_parse_and_spec(tmp_path):
    collate = Collate(columns={"x": MultiHot(vocabulary=tc.Vocabulary())})
    collate.fit({"x": ["a|b", "b"]}).save(tmp_path / "x.json")
    collate, data = Collate.load(tmp_path / "x.json"), {"x": ["a", "b|new", None]}
    for each in (data, collate.parse(data)):
        same(collate(each)["x"], [[0, 0, 0, 0, 1], [0, 0, 1, 1, 0], [0] * 5], torch.float32)
    assert collate.output_spec() == {"x": (torch.float32, (None, 5), None)}


def test_a_transform_may_make_the_codes():
    recipe = MultiHot(3, transform=lambda ages: np.digitize(ages, [18, 65]))
    same(one([70.5, 3], recipe), [[0, 0, 1], [1, 0, 0]])


@pytest.mark.parametrize("cell", [[0, 3], [-1], [None], [[1]], "[x]"], ids=str)
def test_a_bad_cell(cell):
    column, seen = [[0], [], cell, [2], cell], []
    assert refusal(column, MultiHot(3)).row == 2
    same(one(column, MultiHot(3), errors="skip", on_error=seen.append).sum(1), [1, 0, 1])
    same(one(column, MultiHot(3), errors="missing", on_error=seen.append).sum(1), [1, 0, 0, 1, 0])
    assert [error.row for error in seen] == [2, 4] * 2


def test_what_is_no_row_s_fault_is_never_skipped():
    small = MultiHot(2, vocabulary=["a", "b", "c"])
    assert "Leave size= out" in str(refusal(["a", "c"], small, errors="skip"))
    assert one([0], MultiHot(99, dtype=torch.bool), max_padding_bytes=99).shape == (1, 99)
    assert "Chain" in str(refusal([0], MultiHot(99), max_padding_bytes=99, errors="skip"))


def test_it_wraps_samples():
    samples = [MultiHot(3)(cell) for cell in (torch.tensor([2, 0]), 1)]
    same(tc.collate(samples), [[1, 0, 1], [0, 1, 0]], torch.float32)
    labelled = [MultiHot(vocabulary=["a", "b"])(cell) for cell in (["b"], "a")]
    same(tc.collate(labelled), [[0, 1], [1, 0]], torch.float32)


@pytest.mark.parametrize(
    "options",
    [*({"size": size} for size in (None, 0, True, 2.0)), {"ndim": 2}, {"transform": tc.Log1p()}],
    ids=str,
)
def test_options_that_make_no_sense(options):
    with pytest.raises(CollateError, match=next(iter(options))):
        MultiHot(**{"size": 3, **options})
