"""The rules for missing values and for loss. They apply to what is left after the cut."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from tabcollate.errors import CollateError, CollateWarning, quote
from tabcollate.kernels.contract import DOUBT, FRACTION, INEXACT, MISSING, OVERFLOW, RANGE, Array
from tabcollate.kernels.twin_grammar import NUMBER
from tabcollate.options import Options
from tabcollate.ragged import Ragged
from tabcollate.read.column import Column
from tabcollate.read.export import to_list
from tabcollate.read.python import cell_is_nested_subsequence
from tabcollate.read.reader import Reader

_LOSSES = INEXACT | OVERFLOW | FRACTION
_SEARCHED = 100_000  # values of a cell, in search of the one to quote
_PACKAGE = os.path.dirname(__file__) + os.sep

# What happened to one value, what happened to some, and the remedy.
_WORDING = {
    RANGE: ("is out of range for {dtype}", "", "Mend it, or route the column with a wider dtype."),
    INEXACT: (
        "can't be held exactly by {dtype}",
        "some integers or times can't be held exactly by {dtype}",
        "Route it with {recipe}(dtype=torch.int64), or pass lossy='allow'.",
    ),
    OVERFLOW: (
        "is too large for {dtype} and would become infinite",
        "some finite numbers are too large for {dtype} and become infinite",
        "Route it with {recipe}(dtype=torch.float64), or pass lossy='allow'.",
    ),
    FRACTION: (
        "has a fraction that {dtype} would cut off",
        "some fractions are cut off by {dtype}",
        "Route it with {recipe}(dtype=torch.float64), or pass lossy='allow'.",
    ),
    DOUBT: (
        "",
        "text such as '1,234', '1,5' or '1 234' was read as a list, but may be one number with "
        "a thousands separator or a decimal comma",
        "If it is a list, route it with Pad(). "
        "If not, give the file's reader thousands= or decimal=.",
    ),
}


def fill_missing(ragged: Ragged, fill: Array | None) -> Ragged:
    """Without `fill`, a missing value stays NaN, and is an error where the dtype has no NaN."""
    if fill is None and ragged.flags is None:
        return ragged
    missing = ragged.missing()
    if fill is not None and missing.any():
        return replace(ragged, values=np.where(missing, fill, ragged.values), fresh=True)
    if ragged.values.dtype.kind != "f" and missing.any():
        raise CollateError(
            f"a value is missing, and {ragged.values.dtype} has no NaN. "
            "Give the column a recipe with fill=, or a float dtype.",
            row=_first_row(ragged, MISSING),
        )
    return ragged


def report_loss(
    ragged: Ragged, name: Any, column: Column, reader: Reader, options: Options
) -> None:
    """Raises or warns about what the cast did, as `lossy` says."""
    if ragged.flags is None:
        return
    seen = int(np.bitwise_or.reduce(ragged.flags, axis=None))
    words = {"dtype": reader.target.name, "recipe": "Pad" if ragged.rank else "Scalar"}
    refused = seen & (RANGE | _LOSSES * (options.lossy == "raise"))
    for flag, (problem, _, remedy) in _WORDING.items():
        if refused & flag:
            row = _first_row(ragged, flag)
            culprit = _culprit(column, row, flag, reader)
            raise CollateError(
                f"{culprit} {problem.format(**words)}. {remedy.format(**words)}", row=row
            )
    noted = seen & (DOUBT | _LOSSES * (options.lossy == "warn"))
    _warn(name, [flag for flag in _WORDING if noted & flag], words, options.warned)


def _warn(
    name: Any, flags: list[int], words: dict[str, str], warned: dict[Any, object] | None
) -> None:
    """Names no row or value, so that Python's filters see the same warning on every batch."""
    if warned is not None:
        claim = object()  # setdefault is atomic, so of several threads only one warns
        flags = [flag for flag in flags if warned.setdefault((name, flag), claim) is claim]
    if not flags:
        return
    text = " Also, ".join(f"{_WORDING[flag][1]}. {_WORDING[flag][2]}" for flag in flags).format(
        **words
    )
    try:
        warnings.warn(
            text if name is None else f"column {name!r}: {text}", CollateWarning, _caller()
        )
    except CollateWarning:  # as an error it must stop the next batch too
        for flag in flags:
            (warned or {}).pop((name, flag), None)
        raise


def _caller() -> int:
    """The stack level of the first frame outside this package."""
    frame, level = sys._getframe(1), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    return level


def _first_row(ragged: Ragged, flag: int) -> int:
    assert ragged.flags is not None
    marked = (ragged.flags & flag).reshape(len(ragged.flags), -1).any(axis=1)
    return ragged.row_of(int(marked.argmax()))


def _culprit(column: Column, row: int, flag: int, reader: Reader) -> str:
    """The value as it was given. `Ragged` has only its cast, so this looks in the cell."""
    with contextlib.suppress(CollateError, TypeError):
        leaves = list(islice(_leaves(to_list(column[row : row + 1])), _SEARCHED))
        found = reader.read(leaves, 1)
        if found.flags is not None and (found.flags & flag).any():
            leaf = leaves[_first_row(found, flag)]
            return quote(leaf) if isinstance(leaf, int | bytes) else str(leaf)[:60]
    return "a value"


def _leaves(cell: Any) -> Iterator[Any]:
    if isinstance(cell, str):
        yield from (match[0] for match in NUMBER.finditer(cell))
    elif cell_is_nested_subsequence(cell):
        for item in cell:
            yield from _leaves(item)
    else:
        yield cell
