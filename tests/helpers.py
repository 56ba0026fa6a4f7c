"""Short ways to collate one column, and independent definitions to compare with."""

import math
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from hypothesis import strategies as st

from tabcollate import CollateError, LiteralEvalFloat32Collate

nan = math.nan


def outputs(column, recipe=None, **options):
    return LiteralEvalFloat32Collate(columns={"x": recipe}, **options)({"x": column})


def one(column, recipe=None, **options):
    return outputs(column, recipe, **options)["x"]


def refusal(column, recipe=None, **options):
    with pytest.raises(CollateError) as caught:
        outputs(column, recipe, **options)
    assert caught.value.column == "x"
    assert len(str(caught.value)) < 400
    return caught.value


def same(actual, expected, dtype=torch.float32):
    """Equal in dtype, shape and every value, NaN included.

    Plain numbers are expected in `dtype`, which may round a float but must hold an integer.
    """
    if not isinstance(expected, torch.Tensor | dict):
        written = np.array(expected, object).reshape(-1).tolist()
        expected = torch.tensor(expected, dtype=dtype)
        for number, held in zip(written, expected.reshape(-1).tolist(), strict=True):
            may_round = isinstance(number, float | np.floating) and dtype.is_floating_point
            exact = number.item() if isinstance(number, np.generic) else number
            assert may_round or held == exact, f"{dtype} can't hold the expected {number}"
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def objects(cells):
    return np.fromiter(cells, object, len(cells))


def rank_of(cell):
    return 1 + max(map(rank_of, cell), default=0) if isinstance(cell, list) else 0


def box_of(rows, rank):
    box = [len(rows)]
    for _ in range(rank):
        box.append(max(map(len, rows), default=0))
        rows = [item for row in rows for item in row]
    return box


def deepened(cell, rank):
    if rank == 0:
        return cell
    if not isinstance(cell, list):
        cell = [] if cell is None or cell != cell else [cell]
    return [deepened(item, rank - 1) for item in cell]


def naive_pad(rows, value=nan, dtype=np.float32, rank=None, box=None, left=False):
    rank = rank_of(rows) - 1 if rank is None else rank
    rows = deepened(rows, rank + 1)
    out = np.full(box or box_of(rows, rank), value, dtype)

    def write(cell, index):
        if not isinstance(cell, list):
            out[index] = nan if cell is None else cell
            return
        start = out.shape[len(index)] - len(cell) if left else 0
        for place, item in enumerate(cell, start):
            write(item, (*index, place))

    write(rows, ())
    return torch.from_numpy(out)


def nested_lists(values, rank, most=4):
    for _ in range(rank):
        values = st.lists(values, max_size=most)
    return values


def list_type(leaf, rank, make=pa.list_):
    return leaf if rank == 0 else make(list_type(leaf, rank - 1, make))


def containers(rows, rank, leaf):
    """The same column in every container, by name."""
    array = pa.array(rows, list_type(leaf, rank))
    texts = [None if row is None else str(row) for row in rows]
    columns = {
        "list": rows,
        "objects": objects(rows),
        "arrow": array,
        "large": pa.array(rows, list_type(leaf, rank, pa.large_list)),
        "view": pa.array(rows, list_type(leaf, rank, pa.list_view)),
        "sliced": pa.concat_arrays([array[-1:], array, array]).slice(min(len(rows), 1), len(rows)),
        "chunked": pa.chunked_array([array[:1], array[:0], array[1:]]),
        "arrow dtype": pd.Series(array, dtype=pd.ArrowDtype(array.type)),
        "polars": pl.Series(array),
        "text": texts,
        "arrow text": pa.chunked_array([texts[:2], texts[2:]], pa.string()),
        "view text": pa.array(texts, pa.string_view()),
        "encoded text": pa.array(texts, pa.string()).dictionary_encode(),
        "pandas text": pd.Series(texts),
    }
    return columns


def run_python(code, env=None):
    """In a process of its own."""
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=env, check=False
    )
