"""Checks an installed tabcollate: the kernel is loaded, and works on this Python.

A wheel that was built on another Python can load, and then fail in only some of its functions.
"""

import sys

import numpy as np
import pyarrow as pa
import torch

import tabcollate
from tabcollate import Chain, Pad, Scalar, Vocabulary


def check(column, recipe, expected):
    collate = tabcollate.LiteralEvalFloat32Collate(columns={"x": recipe})
    for batch in ({"x": column}, pa.table({"x": column}), [{"x": cell} for cell in column]):
        actual = collate(batch)["x"].tolist()
        assert actual == expected, (column, recipe, actual)


def check_collating():
    ids = {"dtype": torch.int64}
    check([1, 2], None, [[1], [2]])
    check([[1, 2], [3]], Pad(), [[1, 2], [3, 0]])
    check([[[1, 2]], [[3], [4]]], Pad(), [[[1, 2], [0, 0]], [[3, 0], [4, 0]]])
    check([np.array([1.5]), np.array([2.5])], Chain(), [1.5, 2.5])
    check(["[1, 2]", "[3]"], Pad(), [[1, 2], [3, 0]])
    check(["[1, 2]", "[3]"], Pad(max_length=1), [[1], [3]])
    check(["1970-01-03"], Scalar(time_unit="D", **ids), [2])
    check([7, 9], Scalar(vocabulary=[9, 7], **ids), [1, 0])
    check(["b", "a"], Scalar(vocabulary=["a", "b"], **ids), [1, 0])
    check(["['b', 'a']"], Pad(vocabulary=["a", "b"], **ids), [[1, 0]])
    check([7, 9], Scalar(vocabulary=Vocabulary([9, 7]), **ids), [4, 3])
    check(["['b', 'a']"], Pad(vocabulary=Vocabulary(["a", "b"]), **ids), [[4, 3]])


def check_references():
    """Before 3.12, a function that returns None without counting it ends by freeing None."""
    collate, calls = tabcollate.LiteralEvalFloat32Collate(), 1000
    before = sys.getrefcount(None)
    for _ in range(calls):
        collate({"x": [[1, 2], [3]]})
    assert sys.getrefcount(None) > before - calls / 2, "the kernel loses references to None"


if __name__ == "__main__":
    assert tabcollate.backend() == "native"
    check_collating()
    check_references()
    print(f"tabcollate {tabcollate.__version__} works on Python {sys.version.split()[0]}")
