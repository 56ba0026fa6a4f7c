"""Long rows become several."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch

from tabcollate import CollateError, Pad, windows
from tabcollate import LiteralEvalFloat32Collate as Collate

ROWS = [{"id": 2**60 + n, "a": list(range(n)), "b": [str(i) for i in range(n)]} for n in range(9)]


def naive(rows, size, stride):
    for row in rows:
        for start in range(0, len(row["a"]) or 1, stride):
            yield row | {name: row[name][start : start + size] for name in "ab"}
            if start + size >= len(row["a"]):
                break


def in_chunks(rows):
    table = pa.Table.from_pylist([rows[-1], *rows])
    return pa.concat_tables([table[1:4], table[4:]])


@pytest.mark.parametrize("hold", [list, pd.DataFrame, pl.DataFrame, in_chunks])
@pytest.mark.parametrize(
    ("size", "stride"), [(1, 1), (3, None), (3, 1), (4, 3), (2, 5), (2**70, 1)]
)
def test_windows_of_any_container(hold, size, stride):
    made = windows(hold(ROWS), ["a", "b"], size, stride)
    assert made.to_pylist() == list(naive(ROWS, size, stride or size))


def test_missing_rows_stay_and_types_are_kept():
    points = pa.array([[[1, 2], None, [3, 4]], None, None], pa.list_(pa.list_(pa.int8(), 2)))
    table = pa.table({"p": points, "n": [None, [1, 2, 3], None]})
    made = windows(table, ["p", "n"], 2)
    assert made.to_pydict() == {
        "p": [[[1, 2], None], [[3, 4]], None, None, None],
        "n": [None, None, [1, 2], [3], None],
    }
    assert made.schema == windows(table[:0], ["p", "n"], 2).schema == table.schema


def test_arrays_are_cut_along_their_first_axis():
    array = np.arange(6).reshape(1, 3, 2)
    for column in (array, pa.FixedShapeTensorArray.from_numpy_ndarray(array)):
        assert windows({"x": column}, "x", 2)["x"].to_pylist() == [[[0, 1], [2, 3]], [[4, 5]]]


def test_text_is_parsed_first():
    batch, collate = {"x": ["[1, 2, 3]"]}, Collate(rest=Pad(dtype=torch.int64))
    with pytest.raises(CollateError, match=r"parse\(\) first"):
        windows(batch, "x", 2)
    assert collate(windows(collate.parse(batch), "x", 2))["x"].tolist() == [[1, 2], [3, 0]]


def test_lists_of_other_lengths_are_repeated_once_they_are_left_out():
    batch = {"a": [[1], [1, 2, 3]], "b": [[1], [7]]}
    with pytest.raises(CollateError, match=r"'b', row 1: .*Leave it out"):
        windows(batch, ["a", "b"], 2)
    assert windows(batch, ["a"], 2)["b"].to_pylist() == [[1], [7], [7]]


@pytest.mark.parametrize(
    "arguments", [("a", 0), ("a", None), ("a", 2.5), ("a", 2, 0), ([], 2), ("c", 2), ("id", 2)]
)
def test_bad_arguments(arguments):
    with pytest.raises(CollateError):
        windows(ROWS, *arguments)


@pytest.mark.ray
@pytest.mark.parametrize("form", ["pyarrow", "pandas", "numpy"])
def test_in_rays_map_batches(local_ray, form):
    import ray

    table = pa.Table.from_pylist(ROWS)
    options = {"fn_args": (["a", "b"], 3, 2), "batch_format": form, "batch_size": None}
    made = ray.data.from_arrow([table[:1], table[1:5], table[5:]]).map_batches(windows, **options)
    rows = sorted(made.take_all(), key=lambda row: (row["id"], row["a"]))
    assert rows == list(naive(ROWS, 3, 2))
