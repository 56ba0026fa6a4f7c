"""Splits text into labels, by the grammar of numbers with another kind of item."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Callable
from typing import Any

from tabcollate.kernels.contract import MAX_NESTING, Problem
from tabcollate.kernels.reference.grammar import CLOSERS, NUMBER, WORD, Parser, Refused
from tabcollate.kernels.words import Word, classify

_QUOTED = re.compile(r"""b?(?:'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")""", re.DOTALL)
_UNQUOTED = re.compile(r"(?:\s*+(?:[^,\[\]{}()\s]++|\([^\[\]{}()]*+\)))++")
_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4}|[\\'\"nrt])")
_OPENS = re.compile(r"""\s*+(?:[\[{(]|(?P<quote>['"])|(?P<name>[\w.]++)\()""")


class _Tree:
    """A sink that builds nested lists."""

    rank = MAX_NESTING  # never reached, so there are no runs of numbers

    def __init__(self) -> None:
        self.begin_row()

    def begin_row(self) -> None:
        self.open: list[list[Any]] = [[]]

    undo_row = begin_row

    def put(self, depth: int, token: Any) -> None:
        self.open += [[] for _ in range(depth + 1 - len(self.open))]
        self.open[depth].append(token)

    def put_missing(self, depth: int) -> None:
        self.put(depth, None)

    def put_run(self, tokens: list[str]) -> bool:
        return False

    def close_list(self, depth: int) -> None:
        self.put(depth, self.open.pop() if len(self.open) > depth + 1 else [])


class _LabelParser(Parser):
    def __init__(self, known: Callable[[str], bool]) -> None:
        self.tree = _Tree()
        super().__init__(self.tree)
        self.known = known
        self.convincing = False  # some label is known or quoted

    def item(self, level: int, nesting: int, closer: str) -> None:
        start = self.at
        if nesting >= MAX_NESTING:
            raise self.fail(Problem.TOO_DEEP, closer)
        if quoted := self.take_match(_QUOTED):
            self.convincing = True
            self.out.put(level, _unquote(quoted))
            return
        is_call = (
            classify(self.take_match(WORD)) in (Word.WRAPPER, Word.LIST) and self.peek() == "("
        )
        self.at = start
        if is_call or self.peek() in CLOSERS:
            super().item(level, nesting, closer)
            return
        label = self.take_match(_UNQUOTED)
        if not label or label[0] in "'\"" or ("..." in label.split() and not self.known(label)):
            self.at = start + max(label.find("..."), 0)
            raise self.fail(Problem.NO_VALUE, closer)
        # Spark prints [New York, Oslo], and NumPy [1 2 3].
        words = (
            [label]
            if self.known(label)
            else label.replace("|", " ").replace(";", " ").split() or [label]
        )
        if not all(NUMBER.fullmatch(w) or classify(w) is not Word.UNKNOWN for w in set(words)):
            words = [label]
        for word in words:
            self.convincing |= self.known(word)
            self.out.put(level, word)


def _unquote(quoted: str) -> str:
    quoted = quoted.removeprefix("b")
    if "\\" not in quoted:
        return quoted[1:-1]
    try:
        return str(json.loads(quoted))
    except ValueError:
        return _ESCAPE.sub(lambda match: codecs.decode(match[0], "unicode_escape"), quoted[1:-1])


def split_labels(text: str, known: Callable[[str], bool], expects_lists: bool) -> Any:
    """The labels in a cell that is not itself a known label. None if it is no list.

    Raises Refused for a broken list, where lists are expected.
    """
    text = text.removeprefix("\ufeff")
    opens = _OPENS.match(text)
    if opens and (not opens["name"] or classify(opens["name"]) in (Word.WRAPPER, Word.LIST)):
        parser = _LabelParser(known)
        try:
            if not opens["quote"] and text.rstrip()[-1] not in "])}":
                raise Refused(len(text), Problem.NO_CLOSER, ord(CLOSERS[opens[0][-1]]))
            parser.cell(text)
        except Refused:
            if expects_lists and not opens["quote"]:
                raise
        else:
            # Where one label is expected, "[UNK]" and "(none)" are labels.
            return parser.tree.open[0][0] if expects_lists or parser.convincing else None
    if not expects_lists:
        return None
    for separator in ",|;\t":
        if separator in text:
            return list(map(str.strip, text.split(separator)))
    words = text.split()
    is_list = all(map(NUMBER.fullmatch, set(words))) or any(map(known, set(words)))
    return words if len(words) > 1 and is_list else None
