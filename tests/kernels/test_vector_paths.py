"""The loops that take several values at once, at every size and with rare values among them."""

import random
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
import torch
from helpers import same

from tabcollate import CollateError, Pad, Stack
from tabcollate import LiteralEvalFloat32Collate as Collate

NAMES = [f"c{i}" for i in range(19)]
HOLDERS = {
    "numpy": dict,
    "arrow": pa.table,
    "sliced chunks": lambda columns: pa.concat_tables(
        [pa.table(columns)[:2], pa.table(columns)[2:]]
    ),
    "nulls": lambda columns: pa.table(
        {name: pa.array(cells, from_pandas=True) for name, cells in columns.items()}
    ),
}


def matrix_of(rows, dtype):
    rng = np.random.default_rng(rows)
    matrix = rng.normal(size=(len(NAMES), rows)).astype(dtype)
    matrix[rng.random(matrix.shape) < 0.1] = np.nan
    return matrix


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("rows", [3, 4, 7, 256, 259, 518])
def test_a_stack_fills_each_column_with_its_own_value(holder, dtype, rows):
    matrix = matrix_of(rows, dtype)
    matrix[9, -1] = -np.inf
    batch = HOLDERS[holder](dict(zip(NAMES, matrix, strict=True)))
    fills = np.array([place if place % 3 else np.nan for place in range(len(NAMES))])
    fill = {name: each for name, each in zip(NAMES, fills.tolist(), strict=True) if each == each}
    expected = np.where(np.isnan(matrix.T), fills, matrix.T).astype("f4")
    same(Collate(columns={"x": Stack(NAMES, fill=fill)})(batch)["x"], torch.tensor(expected))


@pytest.mark.parametrize("column", range(8))
@pytest.mark.parametrize("row", [0, 1, 2, 3, 257, 262])
def test_a_stack_finds_an_overflow_wherever_it_is(column, row):
    matrix = matrix_of(263, "f8")
    matrix[column, row] = -1e39
    with pytest.raises(CollateError, match=f"column 'c{column}', row {row}:"):
        Collate(columns={"x": Stack(NAMES, fill=0)})(dict(zip(NAMES, matrix, strict=True)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_short_floats_are_rounded_as_torch_rounds(dtype):
    endings = [0, 1, 0xFFF, 0x1000, 0x1001, 0x3000, 0x7FFF, 0x8000, 0x8001, 0xFFFF]
    bits = np.arange(1 << 16, dtype="u4")[:, None] << 16 | np.array(endings, "u4")
    values = torch.from_numpy(bits.view("f4"))
    values = values[~values.to(dtype).isinf()][None]
    same(Collate(dtype=dtype)({"x": values})["x"], values.to(dtype))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("given", ["f4", "f8"])
@pytest.mark.parametrize("row", [0, 7, 8, 15, 32])
def test_short_floats_keep_an_infinity_and_refuse_an_overflow(dtype, given, row):
    values, collate = np.ones((33, 1), given), Collate(rest=Pad(dtype=dtype))
    values[row] = -np.inf
    same(collate({"x": values})["x"], torch.tensor(values).to(dtype))
    values[row] = -3.4e38
    with pytest.raises(CollateError, match=f"row {row}:"):
        collate({"x": values})


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_every_float16_in_arrow_keeps_its_value(dtype):
    values = np.arange(1 << 16).astype("u2").view("f2")
    made = Collate(dtype=dtype)(pa.table({"x": values})[3:])["x"]
    same(made, torch.from_numpy(values[3:, None]).to(dtype))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("digits", "scale"), [(5, 0), (10, 4), (15, 15), (18, 12), (30, 25)])
def test_decimals_are_rounded_as_python_rounds_them(dtype, digits, scale):
    rng = random.Random(digits)
    cells = [Decimal(f"{rng.randrange(1 - 10**digits, 10**digits)}e-{scale}") for _ in range(1500)]
    lists = pa.array([[cell, None] for cell in cells], pa.list_(pa.decimal128(digits, scale)))
    expected = torch.tensor([[float(cell), np.nan] for cell in cells], dtype=torch.float64)
    same(Collate(dtype=dtype)(pa.table({"x": lists})[7:])["x"], expected[7:].to(dtype))


def test_a_whole_decimal_is_checked_for_loss():
    column = pa.array([Decimal("0.5"), Decimal(2**24 + 1)], pa.decimal128(12, 2))
    with pytest.raises(CollateError, match=r"row 1: .*can't be held exactly"):
        Collate()(pa.table({"x": column}))
