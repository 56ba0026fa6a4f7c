"""Parses a cell as Python's syntax, without running it and without warnings."""

from __future__ import annotations

import ast
import math
import re

from tabcollate.kernels.words import Word

ERRORS = (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError, MemoryError)
CONSTANTS = {
    Word.MISSING: None,
    Word.TRUE: True,
    Word.FALSE: False,
    Word.INFINITY: math.inf,
    Word.MINUS_INFINITY: -math.inf,
}
_ESCAPES = ["\\" + letter for letter in "\\'\"nrtxuU"]
_STRING = re.compile(r"""'[^'\\]*'|"[^"\\]*\"""")
# Python would warn about a backslash or a glued keyword, and take the end of 1.#INF for a comment.
_UNSAFE = re.compile(r"[\\\0]|[\d.](?:and|else|for|if|in|is|not|or|#)")


def _outside_strings(text: str) -> str:
    for escape in _ESCAPES:  # a pattern would take memory for each one
        text = text.replace(escape, "\0")
    return _STRING.sub("", text)


def tree_of(text: str, most_characters: int) -> ast.expr:
    """Raises one of ERRORS."""
    if len(text) > most_characters or _UNSAFE.search(_outside_strings(text)):
        raise ValueError
    for _ in range(8):
        try:
            return ast.parse(text, mode="eval").body
        except SystemError:  # CPython 3.11 shares a depth counter between parsing threads
            continue
    return ast.parse(text, mode="eval").body
