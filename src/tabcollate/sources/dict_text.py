"""Reads dicts that were written as JSON or printed by Python. Nothing is executed."""

from __future__ import annotations

import ast
import contextlib
import json
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from tabcollate.core.faults import too_deep
from tabcollate.errors import CollateError, first_of, quote
from tabcollate.kernels.contract import MAX_DEPTH
from tabcollate.kernels.words import Word, classify
from tabcollate.sources import buffers, syntax
from tabcollate.sources.column import Series
from tabcollate.sources.levels import Text
from tabcollate.sources.to_arrow import to_arrow

# How such a cell starts: with any lists and nulls, and then a key. Arrow's RE2 reads this too.
DICT_START = (
    r"^(?:[\s\[(,\]\x{feff}]|None|null|nan|NaN|array\(|\{\s*\})*"
    r"""\{\s*(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|-?[0-9.]+)\s*:"""
)
_DICT_START = re.compile(DICT_START.replace(r"\x{feff}", "\ufeff"))
_START = 4096  # characters
_SAMPLED = 24
_MOST_FIELDS = 200  # beyond it the keys are likely to be each row's own
_MOST_CHARACTERS = 1 << 20  # of Python's syntax, whose tree takes a hundred times as much
_JSON_WORDS = {"None": "null", "True": "true", "False": "false", "nan": "NaN", "inf": "Infinity"}
_ADVICE = "Fix the cell, or route the column with Keep() or Drop()."


def is_dict_text(cell: object) -> bool:
    cell = str(cell[:_START], "utf-8", "replace") if isinstance(cell, bytes) else cell
    return isinstance(cell, str) and _DICT_START.match(cell, 0, _START) is not None


def read_dicts(text: Text) -> Series:
    """As structs where the cells are alike, and otherwise as Python's objects."""
    if len(text) > 2 * _SAMPLED and (structs := _through_arrow(text)) is not None:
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


def _through_arrow(text: Text) -> pa.Array | None:
    """Some cells give the type, and Arrow refuses whatever else it meets, such as deeper cells."""
    rows = np.linspace(0, len(text) - 1, _SAMPLED).astype(np.int64)
    with contextlib.suppress(CollateError, pa.ArrowException, UnicodeError):
        cells = buffers.as_strings(text)
        sampled = cells.take(rows).to_pylist()
        sample = to_arrow([load(cell, 0) for cell in sampled])
        if sample is None or str(sample.type).count(":") > _MOST_FIELDS:
            return None
        if cells.null_count or not pc.min(pc.binary_length(cells)).as_py():
            cells = pc.if_else(pc.greater(pc.binary_length(cells), 0), cells, None).fill_null(
                "null"
            )
        start, end, nothing = (pa.scalar(each, cells.type) for each in ('{"v":', "}\n", ""))
        lines = pc.binary_join_element_wise(start, cells, end, nothing)
        data = lines.buffers()[2][: buffers.checked_offsets(lines, 8, 2**62)[0][-1]]
        if any(
            "'" in cell[:64] for cell in filter(None, sampled)
        ):  # Python's spelling, most likely
            body = _as_json(data.to_pybytes().decode().replace('{"v":', "{'v':"))
            data = pa.py_buffer(body.encode()) if "'" not in body else data
        parsed = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=min(data.size + 1, 2**30)),
            pyarrow.json.ParseOptions(pa.schema({"v": sample.type}), True, "error"),
        )["v"].combine_chunks()
        parsed.validate(full=True)
        if len(parsed) == len(text) and not _may_round(parsed):
            return parsed
    return None


def _may_round(array: pa.Array) -> bool:
    """Whether a float may have been written as an integer that is too large to pass as one."""
    if pa.types.is_struct(array.type):
        return any(map(_may_round, array.flatten()))
    if pa.types.is_list(array.type):
        return _may_round(array.values)
    if not pa.types.is_floating(array.type):
        return False
    values = array.to_numpy(zero_copy_only=False)
    large = values[np.abs(values) > 2**24]
    return bool((large == np.trunc(large)).any())
