"""The last resort for a short cell: Python's own syntax. Nothing is executed."""

from __future__ import annotations

import ast
import math
import re
from typing import Any

from tabcollate.kernels.words import Word, classify
from tabcollate.sources import syntax

_MAX_CHARACTERS = 1 << 16  # a syntax tree takes about a hundred times the text's memory
_MAX_ITEMS = 1 << 20  # that a range() or a shape may stand for
_BLANK = re.compile(r"\s+")
_PLAIN_WORDS = (Word.MISSING, Word.TRUE, Word.FALSE, Word.INFINITY)


def respell_literal(text: str) -> str | None:
    """The cell as plain lists of decimal numbers, or None."""
    return _Speller(writes_out=True).spell_cell(text)


def implied_items(text: str) -> int:
    """How many items its ranges and shapes stand for. None is written out."""
    if not any(word in text for word in ("range(", "shape=", "size=")):
        return 0
    speller = _Speller(writes_out=False)
    return 0 if speller.spell_cell(text) is None else _MAX_ITEMS - speller.budget


class _Speller:
    def __init__(self, writes_out: bool) -> None:
        self.budget, self.writes_out = _MAX_ITEMS, writes_out

    def spell_cell(self, text: str) -> str | None:
        if "\\" in text:
            return None
        try:
            return self.spell(syntax.tree_of(text.strip(), _MAX_CHARACTERS))
        except syntax.ERRORS:
            return None

    def spell(self, node: ast.expr) -> str:
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            return f"[{','.join(map(self.spell, node.elts))}]"
        if isinstance(node, ast.Call):
            return self._call(node)
        if (
            isinstance(node, ast.Name | ast.Attribute)
            and classify(ast.unparse(node)) in _PLAIN_WORDS
        ):
            return ast.unparse(node)
        if isinstance(node, ast.UnaryOp) and classify(ast.unparse(node)) is Word.MINUS_INFINITY:
            return "-inf"
        value = ast.literal_eval(node)
        if isinstance(value, str | bytes):
            # Python joins '1' '2' into '12', but NumPy prints two strings that way.
            if (node.end_col_offset or 0) - node.col_offset > len(value) + 3:
                raise ValueError
            return _quoted(value if isinstance(value, str) else value.decode("ascii"))
        if value is not None and not isinstance(value, int | float):
            raise ValueError
        return repr(value).replace("inf", "1e999")

    def _call(self, node: ast.Call) -> str:
        name, arguments = ast.unparse(node.func), node.args
        keywords = {keyword.arg: keyword.value for keyword in node.keywords}
        if name == "range" and not keywords:
            numbers = range(*map(ast.literal_eval, arguments))
            self._spend(len(numbers))
            return str(list(numbers) if self.writes_out else [])
        if name in ("set", "frozenset") and len(arguments) < 2 and not keywords:
            return self.spell(arguments[0]) if arguments else "[]"
        if name == "float" and len(arguments) == 1 and not keywords:
            return repr(float(ast.literal_eval(arguments[0])))
        if name == "np.timedelta64" and arguments:
            return self.spell(arguments[0])
        if name == "array" and arguments and isinstance(getattr(arguments[0], "value", 0), str):
            return self.spell(arguments[1]) if len(arguments) == 2 else "[]"  # array.array
        if classify(name) is Word.WRAPPER and len(arguments) == 1:
            text = self.spell(arguments[0])
            shape = keywords.get("shape") or keywords.get("size")
            return self._empty(ast.literal_eval(shape)) if shape and text == "[]" else text
        if name.isidentifier() and name[0].isupper() and keywords and not arguments:
            return f"[{','.join(map(self.spell, keywords.values()))}]"  # a named tuple
        raise ValueError

    def _empty(self, shape: Any) -> str:
        """An array without values still has lists, down to its first axis of size 0."""
        outer = shape[: list(shape).index(0)]
        self._spend(math.prod(map(abs, outer)))
        text = "[]"
        if self.writes_out:
            for size in reversed(outer):
                text = f"[{','.join([text] * size)}]"
        return text

    def _spend(self, items: int) -> None:
        self.budget -= items
        if self.budget < 0:
            raise ValueError


def _quoted(text: str) -> str:
    """NumPy casts a string as int() or float() would, and they allow underscores."""
    text = _BLANK.sub(" ", text).strip()
    if text and classify(text) not in _PLAIN_WORDS:
        float(text)
    return text.replace("_", "") if text[-1:].isdigit() else text or "None"
