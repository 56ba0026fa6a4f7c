"""Numbers that are stored as bytes, in each wrapping."""

import base64
import io

import numpy as np
import pyarrow as pa
import pytest
import torch
from helpers import objects, one, refusal, same

from tabcollate import LiteralEvalFloat32Collate as Collate
from tabcollate import Pad

RAW = np.float32([1.5, -2]).tobytes()


def saved(array, **options):
    np.save(file := io.BytesIO(), array, **options)
    return file.getvalue()


@pytest.mark.parametrize("hold", [list, pa.array])
def test_npy_cells(hold):
    cells = [saved(np.arange(6, dtype=">i2").reshape(3, 2).T), None, saved(np.ones((1, 3)))]
    expected = [[[0, 2, 4], [1, 3, 5]], [[0] * 3] * 2, [[1] * 3, [0] * 3]]
    same(one(hold(cells), Pad(frombuffer="npy")), expected)


@pytest.mark.parametrize("hold", [list, pa.array])
@pytest.mark.parametrize("dtype", ["float32", "uint8", "int8"])
def test_an_npy_header_is_never_read_as_numbers(hold, dtype):
    cell = saved(np.array([1, 2], dtype))
    error = refusal(hold([None, cell]), Pad(frombuffer=dtype))
    assert error.row == 1
    assert "frombuffer='npy'" in str(error)
    same(one(hold([None, cell]), Pad(frombuffer="npy")), [[0, 0], [1, 2]])
    assert "np.frombuffer(cell, 'uint8')" in str(error)
    same(one([np.frombuffer(cell, "uint8")], Pad()), [list(cell)])


@pytest.mark.parametrize(
    "cell", [saved(objects([1]), allow_pickle=True), saved(np.ones(3))[:-1], b"x"]
)
def test_pickles_and_damaged_npy_cells_are_refused(cell):
    assert refusal([saved(np.ones(1)), cell], Pad(frombuffer="npy")).row == 1


@pytest.mark.parametrize("hold", [list, pa.array])
def test_bytes_as_text(hold):
    text = base64.b64encode(RAW).decode()
    same(one(hold([text, None]), Pad(frombuffer="float32", base64=True)), [[1.5, -2], [0, 0]])
    same(one(hold([str(RAW)]), Pad(frombuffer="float32")), [[1.5, -2]])
    assert "base64=True" in str(refusal(hold([text]), Pad(frombuffer="float32")))
    assert refusal(hold([text, "a!"]), Pad(frombuffer="float32", base64=True)).row == 1


def test_bfloat16():
    raw = torch.tensor([1.5, -2], dtype=torch.bfloat16).view(torch.int16).numpy().tobytes()
    same(one([raw], Pad(frombuffer="bfloat16")), [[1.5, -2]])
    field = pa.field("x", pa.binary(2), metadata={"ARROW:extension:name": "lance.bfloat16"})
    scalars = pa.table([pa.array([raw[:2], raw[2:]], pa.binary(2))], pa.schema([field]))
    lists = pa.table({"x": pa.array([[raw[:2], raw[2:]]], pa.list_(field, 2))})
    for collate in (Collate(), lambda table: Collate()(Collate().parse(table))):
        same(collate(scalars)["x"], [[1.5], [-2]])
        same(collate(lists)["x"], [[1.5, -2]])
