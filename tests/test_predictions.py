"""uncollate gives a table with a row for each row."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from helpers import outputs

from tabcollate import Chain, CollateError, Jagged, Pad, uncollate
from tabcollate import LiteralEvalFloat32Collate as Collate

ROWS = [[1.0, 2.0], [], [3.0]]


@pytest.mark.parametrize("side", ["left", "right"])
def test_it_undoes_each_layout(side):
    columns = {
        "padded": Pad(source="x", mask=True, side=side),
        "flat": Chain(source="x", offsets=True),
        "jagged": Jagged(source="x"),
    }
    batch = Collate(columns=columns)({"x": ROWS})
    table = uncollate(
        {key: batch[key] for key in columns},
        masks={"padded": batch["padded_mask"]},
        offsets={"flat": batch["flat_offsets"]},
    )
    assert table.to_pydict() == dict.fromkeys(columns, ROWS)


def test_masks_over_any_number_of_axes():
    rows = [[[1.0], [2.0, 3.0]], [[4.0]]]
    batch = outputs(rows, Pad(mask=True, valid=True))
    masks = {"all": batch["x_valid"], "outer": batch["x_mask"].long(), "rows": [False, True]}
    assert uncollate(dict.fromkeys(masks, batch["x"]), masks=masks).to_pydict() == {
        "all": rows,
        "outer": [[[1, 0], [2, 3]], [[4, 0]]],
        "rows": [None, [[4, 0], [0, 0]]],
    }


def test_any_tensor_and_any_other_column(tmp_path):
    score = torch.tensor([0.5, 1.5])
    table = uncollate(
        {
            "score": score,
            "grad": torch.ones(2, 1, requires_grad=True) * 2,
            "narrow": score.bfloat16(),
            "turned": torch.arange(4).reshape(2, 2).T,
            "heads": {"a": score > 1},
            "id": pa.chunked_array([[2**60 + 1, None]]),
            "name": pd.Series(["a", "b"], [7, 3]),
        }
    )
    score += 1
    pq.write_table(table, tmp_path / "scores.parquet")
    assert pq.read_table(tmp_path / "scores.parquet").to_pylist()[0] == {
        "score": 0.5,
        "grad": [2],
        "narrow": 0.5,
        "turned": [0, 2],
        "heads": {"a": False},
        "id": 2**60 + 1,
        "name": "a",
    }
    assert uncollate({"x": torch.zeros(0, 3), "id": []}).shape == (0, 2)


@pytest.mark.parametrize(
    ("value", "options"),
    [
        (torch.ones(3), {}),
        (torch.tensor(1.0), {}),
        (torch.ones(2, 2), {"masks": {"x": torch.ones(2, 3)}}),
        (torch.ones(2, 2), {"masks": {"x": torch.full((2, 2), 0.5)}}),
        (torch.ones(3), {"offsets": {"x": [0, 1, 2]}}),
        (torch.ones(3), {"offsets": {"x": [0, 4, 3]}}),
        (torch.ones(2, dtype=torch.complex64), {}),
    ],
)
def test_what_does_not_fit_names_its_key(value, options):
    with pytest.raises(CollateError) as caught:
        uncollate({"id": [1, 2], "x": value}, **options)
    assert caught.value.column == "x"


def test_other_columns_stay_exact_under_offsets_and_masks():
    ids = pa.chunked_array([[2**60 + 1, None], [3]])
    table = uncollate({"a": ids, "b": [[1, 2], [3]]}, offsets={"a": [0, 2, 3]}, masks={"b": [1, 0]})
    assert table.to_pydict() == {"a": [[2**60 + 1, None], [3]], "b": [[1, 2], None]}
    with pytest.raises(CollateError, match="dicts"):
        uncollate({"a": torch.ones(2)}, masks=torch.ones(2))


@pytest.mark.parametrize("side", ["right", "left"])
def test_an_empty_inner_row_keeps_its_place(side):
    rows = [[[1.0], [], [2.0, 3.0]], [[], [4.0]] if side == "right" else [[4.0], []]]
    batch = outputs(rows, Pad(valid=True, side=side))
    assert uncollate({"x": batch["x"]}, masks={"x": batch["x_valid"]})["x"].to_pylist() == rows
