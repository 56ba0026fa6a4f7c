"""Each remedy that a message offers works when it is followed."""

import datetime

import pytest
import torch
from helpers import outputs

from tabcollate import (
    Chain,
    CollateError,
    Drop,
    Hash,
    Keep,
    Pad,
    Scalar,
    Stack,
)

I64 = torch.int64
# The column, the recipe that fails, what the message says, and the recipes that it leads to.
CASES = [
    (
        ["a"],
        None,
        "Scalar(vocabulary=...), Keep() or Drop()",
        [Scalar(vocabulary=["a"]), Keep(), Drop()],
    ),
    (["[1, 2"], None, "Keep() or Drop()", [Keep(), Drop()]),
    (["[1, b]"], None, "vocabulary=", [Pad(vocabulary=["1", "b"]), Pad(vocabulary=Hash(9))]),
    (["{'a': 1}", "{'a': "], None, "Keep() or Drop()", [Keep(), Drop()]),
    ([object()], None, "Keep() or Drop()", [Keep(), Drop()]),
    ([[1, 2]], Scalar(), "Pad() or Chain()", [Pad(), Chain()]),
    ([None], Scalar(dtype=I64), "fill= or a float dtype", [Scalar(dtype=I64, fill=0), Scalar()]),
    ([300], Scalar(dtype=torch.int8), "wider dtype", [Scalar(dtype=torch.int16)]),
    ([2**24 + 1], None, "Scalar(dtype=torch.int64)", [Scalar(dtype=I64)]),
    ([[1e39]], None, "Pad(dtype=torch.float64)", [Pad(dtype=torch.float64)]),
    (["1,234"], None, "Pad()", [Pad()]),
    (["(250)"], None, "Pad()", [Pad()]),
    (["1234_56"], None, "separator='_'", [Pad(separator="_"), Scalar(vocabulary=Hash(9))]),
    (["b"], Scalar(vocabulary=["a"]), "unknown=", [Scalar(vocabulary=["a"], unknown=1)]),
    (
        ["a^b"],
        Pad(vocabulary=["a", "b"]),
        "separator=",
        [Pad(vocabulary=["a", "b"], separator="^")],
    ),
    (["a b"], Pad(vocabulary=Hash(9)), "use Scalar()", [Scalar(vocabulary=Hash(9))]),
    ([20240105], Scalar(dtype=I64, time_unit="D"), "leave time_unit= out", [Scalar(dtype=I64)]),
    (
        [datetime.date(1970, 1, 2), datetime.datetime(1970, 1, 1)],
        Scalar(dtype=I64),
        "time_unit=",
        [Scalar(time_unit="s")],
    ),
    ([[[1], [2, 3]]], Chain(), "Use Pad(), or cut", [Pad(), Chain(max_length=(None, 1))]),
    (
        [[1, 2], None],
        Stack(["x"]),
        "fill= for missing rows, or route",
        [Stack(["x"], fill=0), Pad()],
    ),
    ([[]], Stack(["x"]), "widths=", [Stack(["x"], widths={"x": 2}, fill=0)]),
    ([[1] * 999, [1]], None, "Pad(max_length=...), or use Chain()", [Pad(max_length=9), Chain()]),
    (["AACAPw=="], Pad(frombuffer="f4"), "base64=True", [Pad(frombuffer="f4", base64=True)]),
    (
        [1],
        Stack(["x", "other"]),
        "absent='missing' or 'skip'",
        [Stack(["x", "other"], absent="missing")],
    ),
    ([{"a": 1}], Pad(source="x"), "'parent.child'", [Pad(source="x.a")]),
]


@pytest.mark.parametrize(
    ("column", "failing", "remedy", "working"), CASES, ids=[case[2] for case in CASES]
)
def test_remedy(column, failing, remedy, working):
    with pytest.raises(CollateError) as caught:
        outputs(column, failing, max_padding_bytes=1000)
    assert remedy in str(caught.value)
    for recipe in working:
        assert bool(outputs(column, recipe, max_padding_bytes=1000)) == (recipe != Drop())
