"""Text: exact values, rare spellings and refusals."""

import ast
import json
import math
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
from helpers import naive_pad, nan, nested_lists, objects, one, refusal, same
from hypothesis import given
from hypothesis import strategies as st

from tabcollate import Scalar, kernels

CASES = list(map(json.loads, Path(__file__).with_name("text_cases.jsonl").read_text().splitlines()))
HOLDERS = {
    "list": list,
    "objects": objects,
    "string": pa.array,
    "view": lambda cells: pa.array(cells, pa.string_view()),
    "binary": lambda cells: pa.array(cells, pa.large_binary()),
    "chunks": lambda cells: pa.chunked_array([[cell] for cell in cells], pa.string()),
    "dictionary": lambda cells: pa.array(cells).dictionary_encode(),
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_cases(case, holder):
    column = HOLDERS[holder](case["cells"])
    if "error_row" in case:
        error = refusal(column)
        assert error.row == case["error_row"]
        assert case["error_says"] in str(error)
        return
    same(one(column), torch.from_numpy(np.array(case["expect"], np.float32)))


@st.composite
def near_boundaries(draw, dtype):
    """Decimal text at, or a hair from, the middle between two neighbouring floats."""
    low = dtype(draw(st.floats(0, 60000, width=np.finfo(dtype).bits)))
    middle = (Decimal(float(low)) + Decimal(float(np.nextafter(low, dtype(math.inf))))) / 2
    middle *= 1 + draw(st.integers(-2, 2)) * Decimal(10) ** -draw(st.integers(10, 25))
    return format(middle, f".{draw(st.integers(5, 30))}{draw(st.sampled_from('ef'))}")


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@given(data=st.data())
def test_numbers_equal_literal_eval_and_a_cast_bit_for_bit(dtype, data):
    number = st.one_of(
        near_boundaries(dtype),
        st.floats(allow_nan=False, allow_infinity=False).map(abs).map(repr),
        st.integers(0, 2**70).map(str),
        st.from_regex(r"\A[0-9]{1,18}\.[0-9]{0,20}(e[+-]?[0-9]{1,3})?\Z"),
    )
    signed = st.tuples(st.sampled_from(["", "-"]), number).map("".join)
    text = f"[{', '.join(data.draw(st.lists(signed, min_size=1, max_size=20)))}]"
    with np.errstate(over="ignore"):
        expected = np.array([ast.literal_eval(text)], np.float64).astype(dtype)
    assert one([text], numpy_dtype=dtype, lossy="allow").numpy().tobytes() == expected.tobytes()


@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1))
def test_integers_stay_exact_beside_floats(numbers):
    assert one([str([*numbers, 2.0])], dtype=torch.int64).tolist() == [[*numbers, 2]]


mixed = st.recursive(
    st.none() | st.integers(-9, 9) | st.floats(-9, 9), lambda s: nested_lists(s, 1)
)


@given(st.lists(mixed, min_size=1, max_size=5))
def test_mixed_depths_read_as_the_objects_do(rows):
    for column in (rows, list(map(str, rows))):
        same(one(column, reshape_1d_features=False), naive_pad(rows))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("((1, 2))", [1, 2]),
        ("[(1), (2)]", [1, 2]),
        ("1,", [1]),
        ("[1], [2]", [[1], [2]]),
        ("[- 1, +2, 0o17, 1_000.5]", [-1, 2, 15, 1000.5]),
        ("[1, 2]  # a comment", [1, 2]),
        ("[0x1, nan, -inf, None, True]", [1, nan, -math.inf, nan, 1]),
        ("['1' '2']", [1, 2]),
        ("[b'1', b'2.5', '1_000']", [1, 2.5, 1000]),
        ('"[1, 2]"', [1, 2]),
        ("[\u22121,\u202f2]", [-1, 2]),
        ("[0:1]={5,6}", [5, 6]),
        ("ARRAY[5,6]", [5, 6]),
        ('{"1","2"}', [1, 2]),
        ("List(List(1), Vector(2))", [[1], [2]]),
        ("[1.0E-2, 1.5]", [0.01, 1.5]),
        ("(3, [0, 2], [1.0, 5.0])", [1, 0, 5]),
        ("(2,[],[])", [0, 0]),
        ("[(2,[1],[3.0]), (2,[0],[NaN])]", [[0, 3], [nan, 0]]),
        ("SparseVector(3, {np.int32(1): np.float64(2.0)})", [0, 2, 0]),
        ("(3, [1], [2])", [[3], [1], [2]]),
        ("(1, [2], [3.5])", [[1], [2], [3.5]]),
        ("(2, [], [])", [[2], [nan], [nan]]),
        ("[float('nan'), 1]", [nan, 1]),
    ],
)
def test_rare_spellings(text, expected):
    same(one([text]), [expected])


@pytest.mark.parametrize(
    "text",
    [
        "[1-2]",
        "[1 2, 3]",
        "[[1][2]]",
        "[1;2;]",
        "1.2.3",
        "1e",
        "1.#INF",
        "1/3",
        "12:30",
        "t",
        "[--1]",
        "['1' '2', '3']",
        "['1,5']",
        "[\u0661]",
        "{'a': 1}",
        "array([1], 5)",
        "array(1, 2)",
        "(3,[3],[1.0])",
        "(3,[1,1],[1.0,2.0])",
        "(3,[1],[1.0,2.0])",
        "(3,[-1],[1.0])",
        "range(0, 1000000000000)",
        "tensor(..., device='meta', size=(2,))",
        "__import__('os').getpid()",
        "[1if 1else 2]",
        "'\\d'",
        "[1, \0]",
        "[1, \ud800]",
    ],
)
def test_what_is_not_surely_numbers_is_refused(text):
    assert refusal(["[1]", text]).row == 1


def test_an_error_gives_the_character_and_a_short_piece():
    message = str(refusal(["[]", "[0.5, 1, x]"]))
    assert message.startswith(
        "column 'x', row 1, character 9: expected a number or ']' but found 'x' in \"[0.5, 1, x]\""
    )
    assert "character 300002" in str(refusal(["\ufeff[" + "1, " * 100_000 + "x]"]))


def test_the_first_bad_row_is_named_even_if_it_is_found_last():
    assert refusal(["[0x1]", "\ufeff[x]", "[y]"]).row == 1


def test_invalid_utf8_is_refused_by_row():
    column = pa.array([b"[1]", b"[2, \xff]"]).view(pa.string())
    assert refusal(column).row == 1
    assert refusal(column, Scalar(vocabulary=["[1]"])).row == 1


def test_only_the_odd_cell_is_parsed_again(monkeypatch):
    sizes, parse = [], kernels.parse_text
    monkeypatch.setattr(
        kernels,
        "parse_text",
        lambda cells, *rest: (sizes.append(len(cells)), parse(cells, *rest))[1],
    )
    common = ["[1]", "array([1.])", "tensor([1])", "{1}", "1", "[np.float32(1.0)]", "[ True]"]
    same(one([*common, "[0x1]"]), [[1]] * 8)
    assert sizes == [8, 1]


def test_with_parsing_off_only_plain_numbers_convert():
    same(one(["1", "2.5"], parse_string_with_literal_eval=False), [[1], [2.5]])
    error = refusal(["1", "2", "[3]", "[4]"], parse_string_with_literal_eval=False)
    assert error.row == 2
    assert "parse_string_with_literal_eval" in str(error)
