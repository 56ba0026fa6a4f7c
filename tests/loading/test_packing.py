"""Packed batches come back as they were, also those that earlier releases stored."""

import datetime as dt
import io
import json
import struct
import uuid
import zlib
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from tabcollate import Chain, CollateError, Jagged, Keep, Pad, Scalar, nested
from tabcollate import LiteralEvalFloat32Collate as Collate
from tabcollate.loading.packing import pack
from tabcollate.ray_data import Unpack

# collate_dataset wrote it from `stored_batch()`. Never write it again: add one for a new format.
STORED = Path(__file__).with_name("format_1.parquet")


def unpacked(data, kind=None):
    return Unpack()(pa.table({"packed_batch": pa.array([data], kind or pa.large_binary())}))


def described(value):
    """Equal for values that are the same in every way, NaN included."""
    if isinstance(value, dict):
        return [(described(key), described(each)) for key, each in value.items()]
    if isinstance(value, list | tuple):
        return type(value), list(map(described, value))
    if isinstance(value, torch.Tensor) and value.is_nested:
        return "jagged", described(value.values()), described(value.offsets())
    if isinstance(value, torch.Tensor):
        return value.dtype, value.shape, repr(value.tolist()), hasattr(value, "is_chained")
    return type(value), repr(value)


def stored_batch():
    """Has every tag of format 1 but `whole_batch`."""
    chained = torch.tensor([7, 8])
    chained.is_chained = True
    oslo = ZoneInfo("Europe/Oslo")
    return {
        "ids": torch.tensor([[2**53 + 1, 2], [3, 0]]),
        "half": torch.tensor([1.5, torch.nan], dtype=torch.bfloat16),
        "labels": torch.tensor([[-100, 2], [3, -100]]),
        "mask": torch.tensor([True, False]),
        "longest": torch.tensor(2, dtype=torch.int32),
        "chained": chained,
        "jagged": torch.nested.nested_tensor_from_jagged(torch.ones(3), torch.tensor([0, 3, 3])),
        0: ["é", None, 2**70, 0.1, True, (b"\x00a", {"k": [1]})],
        "numpy": [np.array([[1, 2]], "u2"), np.float16(0.5)],
        "cells": [dt.date(2024, 1, 5), dt.time(1, 2), Decimal("1.50"), uuid.UUID(int=5)],
        "times": [dt.datetime(2024, 1, 5, tzinfo=oslo), dt.timedelta(1, 2, 3)],
        "pandas": [pd.Timestamp(1), pd.Timedelta(1)],
    }


def test_a_stored_batch_of_format_1_is_read():
    assert described(Unpack()(pq.read_table(STORED))) == described(stored_batch())


def test_the_stored_bytes_are_as_documented():
    data = pq.read_table(STORED)["packed_batch"][0].as_py()
    magic, version, size, checksum = struct.unpack_from("<4sIII", data)
    layout, rest = data[16 : 16 + size], data[16 + size :]
    assert (magic, version, checksum) == (b"TCOL", 1, zlib.crc32(layout))
    keys, ((places, members), *_) = json.loads(layout)["dict"]
    dtype, shape, start = members["stack"]
    assert ([keys[place] for place in places], dtype, shape) == (
        ["ids", "labels"],
        "int64",
        [2] * 3,
    )
    assert struct.unpack_from("<5q", rest, start) == (2**53 + 1, 2, 3, 0, -100)


DTYPES = "bool uint8 uint16 uint64 int8 int16 int32 int64 float16 bfloat16 float32 float64"


@pytest.mark.parametrize("name", [*DTYPES.split(), "complex64", "float8_e4m3fn"])
def test_every_dtype_and_shape(name):
    grid = torch.arange(6).reshape(2, 3).to(getattr(torch, name))
    batch = dict(enumerate([grid, grid.T, grid[0, 1], grid[:0], grid[:, 1], grid[:, 2]] * 2))
    assert described(unpacked(pack(batch))) == described(batch)


@pytest.mark.parametrize(
    "batch",
    [
        {},
        {"x": torch.zeros(0, 3)},
        stored_batch(),
        (torch.ones(1), [torch.ones(2)]),
        {"x": [float("nan"), float("-inf"), "\ud800", b"", {"tensor": 1}]},
        {"x": [dt.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Oslo"))]},
    ],
    ids=range(6),
)
def test_other_batches(batch):
    assert described(unpacked(pack(batch))) == described(batch)


def test_what_recipes_give():
    columns = {"a": Pad(mask=True), "b": Chain(offsets=True), "c": Jagged(), "n": Scalar()}
    table = pa.table(
        {name: ["[1, 2]", "", "[3]"] for name in "abc"}
        | {"n": [1, None, 3], "t": pa.array([1, 2, None], pa.timestamp("ns", "Asia/Tokyo"))}
    )
    batch = Collate(columns=columns, rest=Keep(), dtype=torch.bfloat16)(table)
    again = unpacked(pack(batch))
    assert again.pop("t") == batch.pop("t")
    assert described(again) == described(batch)


def test_jagged_tensors_that_shared_offsets_can_still_be_added():
    x = Collate(rest=Jagged())({"x": [[1, 2], [3]]})["x"]
    batch = unpacked(pack({"x": x, "y": x * 2}))
    assert (batch["x"] + batch["y"]).values().tolist() == [3, 6, 9]


def test_chained_values_are_still_not_taken_for_rows():
    with pytest.raises(CollateError, match="chained values"):
        nested.slice_along_batch(unpacked(pack({"x": stored_batch()["chained"]})), 1)


def test_tensors_can_be_changed_and_saved():
    batch = {"e": torch.zeros(0, dtype=torch.int64), "a": torch.ones(2), "b": torch.ones(2)}
    table = pa.table({"packed_batch": [pack(batch)]})
    first = Unpack()(table)
    first["a"] += 1
    assert first["b"].tolist() == Unpack()(table)["a"].tolist() == [1, 1]
    torch.save(first, file := io.BytesIO())
    assert torch.load(io.BytesIO(file.getvalue()))["a"].tolist() == [2, 2]


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary(), pa.binary_view()], ids=str)
def test_a_row_from_the_middle_of_a_block(kind):
    rows = pa.array([pack({"x": torch.tensor([row])}) for row in range(3)], kind)
    table = pa.table({"packed_batch": pa.chunked_array([rows[:0], rows[1:2]])})
    assert Unpack()(table)["x"].tolist() == [1]


@pytest.mark.parametrize("cell", [object(), {1}, torch.ones(1).to_sparse(), np.array(["a"])])
def test_what_would_need_pickle_is_refused(cell):
    with pytest.raises(CollateError, match=r"column 'x'.*Drop\(\)"):
        pack({"a": torch.ones(1), "x": [cell]})


def with_layout(layout):
    text = json.dumps(layout).encode()
    return struct.pack("<4sIII", b"TCOL", 1, len(text), zlib.crc32(text)) + text + bytes(64)


GOOD = pack({"x": torch.ones(2, 3)})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "no packed batch"),
        (b"", "no packed batch"),
        (b"other bytes, and enough of them", "no packed batch"),
        (GOOD[:4] + b"\x02" + GOOD[5:], "format 2.*Upgrade"),
        (GOOD[:-1], "damaged"),
        (GOOD[:30], "damaged"),
        (GOOD.replace(b"[2,3]", b"[3,2]"), "damaged"),
        (with_layout({"tensor": ["object", [1], 0]}), "damaged"),
        (with_layout({"tensor": ["int64", [-1], 0]}), "damaged"),
        (with_layout({"stack": ["int64", [10**12, 0], 0]}), "damaged"),
        (with_layout({"unheard of": 1}), "damaged"),
    ],
    ids=range(11),
)
def test_bad_bytes_are_refused(data, message):
    with pytest.raises(CollateError, match=f"'packed_batch'.*{message}"):
        unpacked(data)


def test_other_tables_are_refused():
    with pytest.raises(CollateError, match="batch_size=1"):
        Unpack()(pa.table({"packed_batch": [GOOD, GOOD]}))
    with pytest.raises(CollateError, match="collate_dataset"):
        Unpack()(pa.table({"x": [1]}))
