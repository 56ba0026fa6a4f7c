"""Reads dicts that were written as JSON or printed by Python. Nothing is executed."""

from __future__ import annotations

import ast
import json
import re
from typing import Any

from tabcollate import kernels
from tabcollate.core.faults import too_deep
from tabcollate.errors import CollateError, first_of, quote
from tabcollate.kernels.contract import MAX_DEPTH
from tabcollate.kernels.words import Word, classify
from tabcollate.sources import buffers, syntax
from tabcollate.sources.column import Series
from tabcollate.sources.levels import Text

# How such a cell starts: with any lists and nulls, and then a key. Arrow's RE2 reads this too.
DICT_START = (
    r"^(?:[\s\[(,\]\x{feff}]|None|null|nan|NaN|array\(|\{\s*\})*"
    r"""\{\s*(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|-?[0-9.]+)\s*:"""
)
_DICT_START = re.compile(DICT_START.replace(r"\x{feff}", "\ufeff"))
_START = 4096  # characters
_FEW_ROWS = 8  # are read in less time than Arrow's arrays are made
_MOST_CHARACTERS = 1 << 20  # of Python's syntax, whose tree takes a hundred times as much
_JSON_WORDS = {"None": "null", "True": "true", "False": "false", "nan": "NaN", "inf": "Infinity"}
_ADVICE = "Fix the cell, or route the column with Keep() or Drop()."


def is_dict_text(cell: object) -> bool:
    cell = str(cell[:_START], "utf-8", "replace") if isinstance(cell, bytes) else cell
    return isinstance(cell, str) and _DICT_START.match(cell, 0, _START) is not None


def read_dicts(text: Text, precision: int | None) -> Series:
    """As Python's objects, or as structs if the fields are to be tensors of this precision.

    Structs are far quicker, but give every dict all keys, and every number of a field one type.
    """
    if precision is not None and len(text) > _FEW_ROWS:
        structs = kernels.parse_dicts(text.for_kernels(), precision)
        if structs is not None:
            return structs
    cells = text.cells if isinstance(text.cells, list) else buffers.as_strings(text).to_pylist()
    objects, faults = [], []
    for row, cell in enumerate(cells):
        try:
            objects.append(load(cell, row))
        except CollateError as error:
            faults.append(error.with_traceback(None))
    if faults:
        raise first_of(faults)
    return objects


def load(cell: str | bytes | None, row: int) -> Any:
    text = cell if isinstance(cell, str) else str(cell or b"", "utf-8", "replace")
    text = text.strip().removeprefix("\ufeff")
    if not text or (len(text) < 8 and classify(text) is Word.MISSING):
        return None
    try:
        try:
            value = json.loads(_as_json(text))
        except ValueError:
            value = _from_tree(syntax.tree_of(text, _MOST_CHARACTERS))
    except RecursionError:
        raise too_deep(row) from None
    except syntax.ERRORS:
        problem = "is no dict in JSON's or Python's spelling, as other rows hold"
        raise CollateError(f"{quote(text)} {problem}. {_ADVICE}", row=row) from None
    if text.count("{") + text.count("[") > MAX_DEPTH and _is_deeper(value, MAX_DEPTH):
        raise too_deep(row)
    return value


def _is_deeper(value: Any, depth: int) -> bool:
    level = [value]
    for _ in range(depth + 1):
        inner = [
            each.values() if type(each) is dict else each
            for each in level
            if type(each) in (dict, list)
        ]
        level = [item for items in inner for item in items]
    return bool(inner)


def _as_json(text: str) -> str:
    """Python's spelling as JSON, where no string holds a quote or an escape."""
    if '"' in text or "\\" in text:
        return text
    parts = text.split("'")
    outside = "'".join(parts[::2])
    for word, spelled in _JSON_WORDS.items():
        outside = outside.replace(word, spelled)
    parts[::2] = outside.split("'")
    return '"'.join(parts)


def _from_tree(node: ast.expr | None) -> Any:
    if isinstance(node, ast.Dict):
        keys = [ast.literal_eval(key or "") for key in node.keys]
        return dict(zip(keys, map(_from_tree, node.values), strict=True))
    if isinstance(node, ast.List | ast.Tuple):
        return list(map(_from_tree, node.elts))
    if (
        isinstance(node, ast.Call)
        and len(node.args) == 1
        and classify(ast.unparse(node.func)) is Word.WRAPPER
    ):
        return _from_tree(node.args[0])
    if (
        isinstance(node, ast.Name | ast.Attribute | ast.UnaryOp)
        and (word := classify(ast.unparse(node))) in syntax.CONSTANTS
    ):
        return syntax.CONSTANTS[word]
    value = ast.literal_eval(node or "")
    if value is Ellipsis:
        raise ValueError
    return value
