"""Puts the parser's faults into words."""

from __future__ import annotations

import re

from tabcollate.core.faults import ROUTE_IT, too_deep
from tabcollate.errors import CollateError, at_character, quote
from tabcollate.kernels.contract import Fault, Problem

_CONTEXT = 30  # characters on each side of the fault
_FOUND = re.compile(r"\w{1,20}|.", re.DOTALL)
_OPENS_LIST = re.compile(r"""[\[({]|[0-9.][,;|\s]+[-+.0-9]""")
_COMPLEX = re.compile(r"(?:[-+][0-9.e+-]{0,40})?j\b")
_DATE = re.compile(
    r"\s*(?:\d{1,4}([-/.])\d\d?\1\d{1,4}|\d\d?[- ][A-Z][a-z]{2,8}[- ]\d{2,4})(?![\d.])"
)
_GROUPED = re.compile(r"\s*[-+]?\d{1,3}(?:[.'\s]\d{3})+(?:[.,]\d+)?\s*")
_OTHERWISE = "If not, route it with Scalar(vocabulary=...), Keep() or Drop()."
_FIX = "Fix the cell, or route the column with Keep() or Drop()."


def explain(text: str, fault: Fault) -> CollateError:
    row, position, problem, closer = fault
    if problem == Problem.TOO_DEEP:
        return too_deep(row)
    if len(text) < 2 * _CONTEXT and (_DATE.match(text) or _GROUPED.fullmatch(text)):
        remedy = "If it is one, give its marks, as in Scalar(decimal=',', thousands='.')."
        if _DATE.match(text):
            remedy = "If it is a date, give its format, as in Scalar(time_format='%d/%m/%Y')."
        return CollateError(f"{quote(text)} is not a number. {remedy} {_OTHERWISE}", row=row)
    start, stop = max(position - _CONTEXT, 0), position + _CONTEXT
    before, after = "…" if start > 0 else "", "…" if stop < len(text) else ""
    piece = f'"{before}{repr(text[start:stop])[1:-1]}{after}"'
    nearby = text[max(position - 1, 0) : position + 3]
    if position > 0 and ("..." in nearby or "…" in nearby):
        message = (
            f"the text was truncated when it was written, so values are lost: {piece}. "
            "Export it again as Parquet, or as json.dumps(array.tolist())."
        )
    elif position > 0 and _COMPLEX.match(text, position):
        message = f"found a complex number in {piece}. Export real and imaginary parts separately."
    elif not _OPENS_LIST.search(text, 0, position + (position > 0)):
        return CollateError(f"{quote(text)} is not a number. {ROUTE_IT}", row=row)
    else:
        match = _FOUND.match(text, position)
        found = repr(match[0]) if match else "the end of the cell"
        remedy = _FIX
        if problem == Problem.NO_VALUE and match and match[0].isalpha():
            remedy = "Fix the cell or, if these are labels, give a recipe with vocabulary=."
        message = f"expected {_expected(problem, closer)} but found {found} in {piece}. {remedy}"
    return at_character(CollateError(message, row=row), position)


def _expected(problem: int, closer: int) -> str:
    end = repr(chr(closer)) if closer else "the end of the cell"
    if problem == Problem.NO_SEPARATOR:
        return f"a separator (one kind per list) or {end}"
    if problem == Problem.NO_CLOSER:
        return end
    if problem == Problem.RARE:
        return "a list of numbers, or a sparse vector as (size,[indices],[values]),"
    return f"a number or {end}" if closer else "a number"
