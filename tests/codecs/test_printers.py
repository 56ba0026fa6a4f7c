"""What real libraries print, saved to CSV and read back."""

import array
import collections
import io
import json
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import naive_pad, nan, nested_lists, objects, one, refusal, same
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

DTYPES = st.sampled_from(["?", "i1", "u2", "i4", ">i8", "u8", "f2", "f4", ">f4", "f8"])
SHAPES = npst.array_shapes(min_dims=0, max_dims=4, max_side=4)
printers = st.sampled_from([str, repr])
Point = collections.namedtuple("Point", "x y")


def through_csv(texts):
    saved = pd.DataFrame({"row": 0, "x": texts}).to_csv(index=False)
    return pd.read_csv(io.StringIO(saved), dtype=str)["x"]


def read_back(text, expected):
    expected = expected.astype(expected.dtype.newbyteorder("="))
    actual = one(through_csv([text]), numpy_dtype=expected.dtype, reshape_1d_features=False)
    np.testing.assert_array_equal(actual.numpy(), expected[None], strict=True)


@given(
    npst.arrays(DTYPES, SHAPES), printers, st.sampled_from([False, "1.21"]), st.sampled_from("-+ ")
)
def test_numpy_arrays_and_scalars(values, printer, legacy, sign):
    options = {"floatmode": "unique", "legacy": legacy, "sign": sign, "threshold": sys.maxsize}
    with np.printoptions(**options):
        read_back(printer(values), values)
        read_back(printer(list(values.ravel())), values.ravel())
        read_back(printer([values, values]), np.array([values, values]))


@given(npst.arrays(st.sampled_from(["?", "i2", "i8", "f4", "f8"]), SHAPES), st.booleans())
def test_torch_tensors(values, scientific):
    torch.set_printoptions(precision=17 if scientific else 4, sci_mode=scientific)
    if not scientific and values.dtype.kind == "f":
        values = np.asarray(np.round(np.clip(np.nan_to_num(values), -99, 99) * 4) / 4, values.dtype)
    try:
        read_back(repr(torch.from_numpy(values)), values)
    finally:
        torch.set_printoptions(profile="default")


@given(nested_lists(st.none() | st.booleans() | st.floats(), 3))
def test_json_and_python(rows):
    expected = naive_pad([rows], dtype=np.float64)
    for text in (json.dumps(rows), json.dumps(rows, indent=2), str(rows)):
        same(one(through_csv([text]), dtype=torch.float64), expected)


@pytest.mark.parametrize("printer", [str, repr])
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (objects([[1, 2], [3]]), [[1, 2], [3, nan]]),
        (objects([np.array([1.0, 2]), np.array([3.0], "f4")]), [[1, 2], [3, nan]]),
        (objects([1, None]), [1, nan]),
        (np.array(["1", "2.5"]), [1, 2.5]),
        (np.array([b"1", b"2.5"]), [1, 2.5]),
        (np.array([1.5, 2], np.longdouble), [1.5, 2]),
        ([np.longdouble(1.5), np.str_("2"), np.longlong(3), np.bytes_(b"4")], [1.5, 2, 3, 4]),
        (np.array([1, "NaT"], "m8[s]"), [1, nan]),
        (np.ma.array([1.5, 2, 3], mask=[0, 1, 0]), [1.5, nan, 3]),
        (np.ma.array([[1, 2], [3, 4]], mask=[[0, 1], [0, 0]]), [[1, nan], [3, 4]]),
        (np.ma.array([1, 2], dtype="i1"), [1, 2]),
        (torch.ones(2, requires_grad=True), [1, 1]),
        (torch.ones(2, requires_grad=True) * 2, [2, 2]),
        (torch.nn.Parameter(torch.ones(2)), [1, 1]),
        (torch.ones(2, dtype=torch.bfloat16), [1, 1]),
        (torch.Size([2, 3]), [2, 3]),
        (Decimal("1.50"), [1.5]),
        ([Decimal("1E+2"), Decimal("NaN"), Fraction(1, 4), pd.NA], [100, nan, 0.25, nan]),
        (range(1, 7, 2), [1, 3, 5]),
        (collections.deque([1, 2], maxlen=3), [1, 2]),
        (array.array("d", [1, 2]), [1, 2]),
        (Point(1, 2.5), [1, 2.5]),
        ((7,), [7]),
        ((), []),
    ],
    ids=lambda value: type(value).__name__,
)
def test_other_printed_objects(value, expected, printer):
    same(one(through_csv([printer(value)])), [expected])


def test_arrays_without_values_keep_their_lists():
    assert one([repr(np.zeros((2, 0))), repr(torch.zeros(3, 0))]).shape == (2, 3, 0)


@pytest.mark.parametrize("printer", [str, repr])
@pytest.mark.parametrize("value", [np.arange(2000), np.ones((50, 50)), torch.ones(50, 50)], ids=len)
def test_shortened_text_is_refused_with_a_remedy(value, printer):
    error = refusal(through_csv(["[1]", printer(value)]))
    assert error.row == 1
    assert "truncated" in str(error)
    assert "tolist()" in str(error)
