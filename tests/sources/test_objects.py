"""NumPy arrays, pandas columns and Python objects."""

import array
import collections
import datetime
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from helpers import naive_pad, nan, objects, one, refusal, same

from tabcollate import Chain, CollateWarning, Keep, Pad, Scalar

int64 = torch.int64
GRID = np.arange(24).reshape(4, 6)


@pytest.mark.parametrize(
    "dtype", ["<f4", ">f4", ">f8", ">i2", "u1", "<i8", "f2", "g", "U4", "S4", "O"]
)
@pytest.mark.parametrize(
    "view", [GRID, GRID.T, GRID[::-1, ::2], GRID[:, 1], GRID[::-1, 0]], ids=np.shape
)
def test_any_byte_order_and_stride(view, dtype):
    base = GRID.astype(dtype)
    column = (
        np.lib.stride_tricks.as_strided(
            base.ravel()[view.ravel()[0] :],
            view.shape,
            [stride // GRID.itemsize * base.itemsize for stride in view.strides],
        )
        if dtype != "O"
        else view.astype(object)
    )
    for target in (torch.float32, int64):
        result = one(column, dtype=target, reshape_1d_features=False)
        same(result, view.tolist(), target)
        assert result.is_contiguous()


@pytest.mark.parametrize("recipe", [None, Pad(), Chain(), Pad(max_length=9)], ids=repr)
def test_a_result_owns_its_memory(recipe):
    values = np.ones((2, 3), np.float32)
    values.flags.writeable = False
    tensor = torch.ones(2, 3)
    lists = pa.ListArray.from_arrays([0, 3, 6], values.ravel())
    for column in (
        values,
        list(values),
        [values[0]],
        lists,
        tensor,
        [tensor[0]],
        values[:, 0],
        values[0],
    ):
        one(column, recipe).zero_()
    assert values.all()
    assert tensor.all()


def test_masked_entries_are_missing():
    masked = np.ma.array([[1, 2**40], [3, 4]], mask=[[0, 1], [0, 0]])
    same(one(masked), [[1, nan], [3, 4]])
    same(
        one([masked[0], np.array([5])], Pad(dtype=torch.int8, fill=-1)),
        [[1, -1], [5, 0]],
        torch.int8,
    )
    same(one([list(masked[0])]), [[1, nan]])
    same(one(np.ma.array(["1", "x"], mask=[0, 1])), [[1], [nan]])
    assert refusal(masked[::-1], Pad(dtype=int64)).row == 1


@pytest.mark.parametrize(
    "gone",
    [
        None,
        nan,
        np.float32(nan),
        pd.NA,
        pd.NaT,
        np.ma.masked,
        "",
        "NA",
        np.datetime64("NaT", "s"),
        Decimal("NaN"),
    ],
    ids=repr,
)
def test_every_kind_of_missing(gone):
    same(one([gone, 5]), [[nan], [5]])
    same(one([gone, [5, 6]]), [[nan, nan], [5, 6]])
    same(one([[5, 6], gone], Pad(dtype=int64)), [[5, 6], [0, 0]], torch.int64)
    assert one([[2**53 + 1, gone]], Pad(dtype=int64, fill=7)).tolist() == [[2**53 + 1, 7]]
    assert refusal([[1], [2, gone]], Pad(dtype=int64)).row == 1


@pytest.mark.parametrize(
    "dtype", ["Int64", "UInt64", "int64[pyarrow]", "category", "string", object]
)
def test_pandas_ids_beside_a_null_stay_exact(dtype):
    column = pd.Series([2**53 + 1, None], index=[9, 3], dtype="Int64").astype(dtype)
    assert one(column, Scalar(dtype=int64, fill=0)).tolist() == [2**53 + 1, 0]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([1, None], dtype="boolean"),
        pd.Series([1, None], dtype="Float32"),
        pd.Series([1, nan], dtype="Sparse[float]"),
        pd.Series(["1", None], dtype="string[python]"),
        pd.Categorical(["1", None], categories=[7, "1"]),
        pd.Index([1, None]),
        pd.Series(np.array([1, "NaT"], "M8[s]")).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        pd.Series(np.array([1, "NaT"], "m8[ms]")),
        pl.Series(["1", None], dtype=pl.Categorical),
        pl.Series([1, None], dtype=pl.Object),
        (1, None),
        collections.deque([1, None]),
        array.array("f", [1, nan]),
        torch.tensor([1, nan], dtype=torch.bfloat16, requires_grad=True),
        [pa.scalar(1), pa.scalar(None)],
        [np.array(1), torch.tensor(nan)],
    ],
    ids=lambda column: f"{type(column).__name__}-{getattr(column, 'dtype', '')}",
)
def test_other_columns(column):
    same(one(column), [[1], [nan]])


def test_cells_of_every_sequence_type_together():
    cells = [
        [1, 2], (1, 2), range(1, 3), np.array([1, 2], "i1"), torch.tensor([1.0, 2]), "[1, 2]",
        bytearray(b"[1 2]"), pd.Series([1, 2]), pa.array([1, 2]), pl.Series([1, 2]),
        objects([1, "2"]), [True, Fraction(2)], np.array(["1", "2"]),
    ]  # fmt: skip
    same(one(cells), [[1, 2]] * len(cells))


@pytest.mark.parametrize("convert", [np.array, torch.tensor, list])
def test_every_axis_is_padded(convert):
    rows = [[[[1], [2]]], [[[3, 4]]]]
    same(one(list(map(convert, rows))), naive_pad(rows))
    assert naive_pad(rows).shape == (2, 1, 2, 2)


def test_arrays_of_different_dtypes_do_not_pass_through_a_float():
    cells = [np.array([2**53 + 1]), np.array([2.0]), np.array([3], "u8"), [np.uint64(4), -5]]
    assert one(cells, Chain(dtype=int64)).tolist() == [2**53 + 1, 2, 3, 4, -5]


def test_arrays_without_items_keep_their_axes():
    assert one([np.ones((0, 2))] * 3).shape == (3, 0, 2)
    assert one([np.ones((0, 2)), None], Chain()).shape == (0, 2)
    assert one(np.ones((2, 0, 3))).shape == (2, 0, 3)


@pytest.mark.parametrize("bad", [1j, np.complex64(1j), np.array([1j]), {1, 2}, object()], ids=type)
def test_other_objects_are_refused_by_row(bad):
    assert refusal([[1], [2], [3, bad]]).row == 2


def test_times_keep_their_unit_or_take_the_recipes():
    times = np.array(["1970-01-01T00:00:01.5", "1969-12-31T23:59:59.5"], "M8[ms]")
    for column in (times, list(times), pd.Series(times), pd.Series(times).astype(object)):
        assert one(column, Scalar(dtype=int64)).tolist() == [1500, -500]
        assert one(column, Scalar(dtype=int64, time_unit="us")).tolist() == [1500_000, -500_000]
        same(one(column, Scalar(time_unit="s")), [1.5, -0.5])
        with pytest.warns(CollateWarning, match="fraction"):
            same(
                one(column, Scalar(dtype=int64, time_unit="s"), lossy="warn"), [1, -1], torch.int64
            )
    same(one(np.array(["1970-02"], "M8[M]"), Scalar(time_unit="D")), [31])
    same(
        one([datetime.date(1970, 1, 2), datetime.datetime(1970, 1, 3)], Scalar(time_unit="D")),
        [1, 2],
    )
    assert (
        refusal(
            [datetime.date(1970, 1, 1), datetime.date(9999, 1, 1)],
            Scalar(dtype=int64, time_unit="ns"),
        ).row
        == 1
    )


def test_a_time_that_float32_cannot_hold_is_loss():
    for recipe in (None, Scalar(time_unit="s")):
        assert "exactly" in str(refusal([datetime.datetime(2024, 1, 31, 0, 0, 1)], recipe))


def test_with_a_time_unit_iso_text_is_a_time():
    texts = ["1970-01-02", None, "1970-01-01 00:01:00", "1970-01-01T01:00:00+01:00", "7"]
    for column in (texts, pa.array(texts)):
        same(
            one(column, Scalar(dtype=int64, time_unit="s", fill=-1)),
            [86400, -1, 60, 0, 7],
            torch.int64,
        )
    assert (
        one(["1970-01-01T00:00:00.123456789Z"], Scalar(dtype=int64, time_unit="ns")).item()
        == 123456789
    )
    assert refusal(["1970-01-02", "1970-13-01"], Scalar(time_unit="s")).row == 1


@pytest.mark.parametrize(
    "holder", [list, pa.array, lambda cells: pa.array(cells, pa.binary_view())]
)
def test_raw_bytes(holder):
    cells = holder([b"\1\0\2\0", None, b"\xff\xff"])
    same(
        one(cells, Pad(frombuffer="uint8", dtype=torch.int32, value=-1)),
        [[1, 0, 2, 0], [-1] * 4, [255, 255, -1, -1]],
        torch.int32,
    )
    same(one(cells, Chain(frombuffer=">u2")), [256, 512, 65535])
    same(one(cells[1:], Scalar(frombuffer=torch.int16)), [nan, -1])
    assert refusal(cells, Pad(frombuffer="int32")).row == 2
    assert "binary" in str(refusal(["12"], Pad(frombuffer="uint8")))


def test_numpy_bytes_keep_their_trailing_zeros():
    same(one(np.array([b"\1\0", b"\0\0"]), Pad(frombuffer="uint8")), [[1, 0], [0, 0]])


def test_keep_gives_a_new_plain_list():
    cells = ["a", None]
    for column in (cells, objects(cells), pa.array(cells).dictionary_encode(), pl.Series(cells)):
        assert one(column, Keep()) == cells
        assert one(column, Keep()) is not cells


def test_times_never_wrap_around():
    far = [np.array(["3000-01-01"], "M8[s]"), np.array([7], "M8[ns]")]
    assert refusal(far, Pad(dtype=int64, time_unit="s")).row == 0
    assert refusal([datetime.timedelta(), datetime.timedelta.max], Scalar(time_unit="D")).row == 1


def test_periods_refuse_a_time_unit():
    months = pd.period_range("1970-02", periods=1, freq="M")
    assert "to_timestamp" in str(refusal(months, Scalar(time_unit="D")))


def test_a_printed_duration_does_not_lose_its_unit():
    texts = ["1", repr(np.array([5], "m8[s]"))]
    for column in (texts, pa.array(texts)):
        assert refusal(column, Pad(time_unit="ms")).row == 1


def test_the_first_bad_row_is_named_among_mixed_cells():
    assert refusal([[1], "x", ["y"]]).row == 1


def test_pythons_times_are_read_alike_alone_and_among_others():
    zone = datetime.timezone(datetime.timedelta(hours=2))
    times = [datetime.datetime(1970, 1, 1, 2, tzinfo=zone), datetime.datetime(1970, 1, 1, 0, 0, 5)]
    recipe = Scalar(dtype=torch.int64, time_unit="s")
    same(one(times, recipe), [0, 5], torch.int64)
    same(one([*times, pd.Timestamp(0)], recipe), [0, 5, 0], torch.int64)
