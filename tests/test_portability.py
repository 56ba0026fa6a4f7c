"""What differs between versions of Python. `make matrix` runs the others for real."""

import ast
import re
from pathlib import Path

import pytest

from tabcollate.kernels.iso_times import nanoseconds
from tabcollate.kernels.label_grammar import split_labels

SOURCE = Path(__file__).parents[1] / "src"
POSSESSIVE = re.compile(r"(?:[*+?]|\d\})\+|\(\?>")
LITERAL = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|C\+\+")  # an escape, a class or the language
SECOND = 10**9


def test_no_pattern_needs_python_3_11():
    texts = [
        node.value
        for path in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    assert any("[0-9]+" in text for text in texts)
    assert [text for text in texts if POSSESSIVE.search(LITERAL.sub("x", text))] == []


def test_no_format_of_the_kernel_depends_on_the_python_that_builds_it():
    code = "".join(path.read_text("utf-8") for path in SOURCE.glob("tabcollate/kernels/cpp/*"))
    calls = re.findall(r"(?:PyArg_Parse|Py_BuildValue|PyObject_Call)[^;]*", code)
    assert calls
    assert [call for call in calls if "#" in call] == []


@pytest.mark.parametrize(
    ("clock", "expected"),
    [
        ("00:00:01Z", SECOND),
        ("000001", SECOND),
        ("00:00:00.5", SECOND // 2),
        ("00:00:00.0000000019", 1),
        ("01:00+01", 0),
        ("01:30:00 +0130", 0),
        ("00:00:00-00:00:02", 2 * SECOND),
        ("24:00:00", None),
        ("00:00.5", None),
        ("00:00:00:5", None),
        ("00:00+00:75", None),
    ],
)
def test_times_that_fromisoformat_reads_by_version(clock, expected):
    assert nanoseconds(f"1970-01-01T{clock}") == expected


def test_labels_with_more_pieces_than_one_match_takes():
    quotes, words = "'" * 2000, " ".join(["a"] * 2000)
    escaped = quotes.replace("'", "\\'")
    assert split_labels(f"['{escaped}', {words}]") == [quotes, words]
    assert split_labels(f"[{'nan ' * 2000}'a']") == [None] * 2000 + ["a"]
