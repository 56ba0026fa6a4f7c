"""Splits text into labels, by the grammar of numbers with another kind of item."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Callable
from typing import Any, TypeAlias

from tabcollate.kernels.contract import MAX_NESTING, Problem
from tabcollate.kernels.grammar import CLOSERS, WORD, Parser, Refused
from tabcollate.kernels.words import NUMBER, Word, classify

Known: TypeAlias = Callable[[str], bool]
# A pattern takes memory for each repeat of a group, so these are bounded, and `_end_of` goes on.
_IN_QUOTES = {mark: re.compile(rf"(?:[^{mark}\\]+|\\.){{1,500}}", re.DOTALL) for mark in "'\""}
_UNQUOTED = re.compile(r"(?:\s*(?:[^,\[\]{}()\s]+|\([^\[\]{}()]*\))){1,500}")
_BARE_WORDS = re.compile(r"""(?:\s*(?!b['"])[^\s'",()\[\]{}]+){1,500}""")
_QUOTE = re.compile(r"""b?(['"])""")
_SPACED_QUOTE = re.compile(r"""\s+b?['"]""")
_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4}|[\\'\"nrt])")
_SET = re.compile(r"\s*(?:frozen)?set\((?:\{(.*)\})?\)\s*", re.DOTALL)
_MARK = re.compile(r"[!-/:-@\[-`{-~]")
_NULLS = frozenset(["None", "null", "NULL", "nan", "NaN", "<NA>", "NaT"])
_OPENS = re.compile(r"""\s*(?:[\[{(]|(?P<quote>['"])|(?P<name>[\w.]+)\()""")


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
    def __init__(self, known: Known | None, nulls: frozenset[str] = _NULLS) -> None:
        self.tree = _Tree()
        super().__init__(self.tree)
        self.known, self.nulls = known or (lambda label: False), nulls
        self.has_quotes = self.has_bare_text = self.has_known = False

    def take_quoted(self) -> str:
        start = self.at
        if opens := _QUOTE.match(self.text, start):
            end = _end_of(_IN_QUOTES[opens[1]], self.text, opens.end())
            if self.text.startswith(opens[1], end):
                self.at = end + 1
        return self.text[start : self.at]

    def item(self, level: int, nesting: int, closer: str) -> None:
        start = self.at
        if nesting >= MAX_NESTING:
            raise self.fail(Problem.TOO_DEEP, closer)
        if quoted := self.take_quoted():
            self.has_quotes = True
            self.out.put(level, _unquote(quoted))
            return
        is_call = (
            classify(self.take_match(WORD)) in (Word.WRAPPER, Word.LIST) and self.peek() == "("
        )
        self.at = start
        if is_call or self.peek() in CLOSERS:
            super().item(level, nesting, closer)
            return
        # NumPy prints objects as [nan 'a'].
        self.at = _end_of(_BARE_WORDS, self.text, start)
        before = self.text[start : self.at] if _SPACED_QUOTE.match(self.text, self.at) else ""
        if not before or not all(map(_is_item, before.split())):
            self.at = _end_of(_UNQUOTED, self.text, start)
        label = self.text[start : self.at]
        if label and self.known(label):
            self.has_known = True
            self.has_bare_text |= not _is_item(label)
            self.tree.put(level, None if label in self.nulls else label)
            return
        if not label or label[0] in "'\"" or "..." in label.split():
            self.at = start + max(label.find("..."), 0)
            raise self.fail(Problem.NO_VALUE, closer)
        # Spark prints [New York, Oslo], and NumPy [1 2 3].
        words = label.replace("|", " ").replace(";", " ").split() or [label]
        if not all(map(_is_item, set(words))):
            words, self.has_bare_text = [label], True
        for word in words:
            self.has_known |= self.known(word)
            self.tree.put(level, None if word in self.nulls else word)


def _end_of(pattern: re.Pattern[str], text: str, at: int) -> int:
    """Where a run of the pattern's matches ends."""
    while match := pattern.match(text, at):
        at = match.end()
    return at


def _is_item(word: str) -> bool:
    return bool(NUMBER.fullmatch(word)) or classify(word) is not Word.UNKNOWN


def _unquote(quoted: str) -> str:
    quoted = quoted.removeprefix("b")
    if "\\" not in quoted:
        return quoted[1:-1]
    try:
        return str(json.loads(quoted))
    except ValueError:
        return _ESCAPE.sub(lambda match: codecs.decode(match[0], "unicode_escape"), quoted[1:-1])


def _opening(text: str) -> re.Match[str] | None:
    opens = _OPENS.match(text)
    is_list = opens and (not opens["name"] or classify(opens["name"]) in (Word.WRAPPER, Word.LIST))
    return opens if is_list else None


def _quoted_rows(text: str) -> list[Any] | None:
    """Lists of lists as JSON or Python writes them, many times quicker than the parser."""
    if "'" in text and ('"' in text or "\\" in text):
        return None
    try:
        rows = json.loads(text.replace("'", '"'), parse_int=str, parse_float=str)
        are_flat = {type(item) for row in rows for item in list.__iter__(row)} <= {str, type(None)}
    except (ValueError, TypeError, RecursionError):
        return None
    return rows if are_flat else None


def split_labels(text: str, expects_lists: bool = True, known: Known | None = None) -> Any:
    """The labels in a cell, as nested lists. None if it is no list.

    A `known` item in brackets stays whole, and shows that they are a list.
    Raises Refused for a broken list, where lists are expected.
    """
    text = text.removeprefix("\ufeff")
    if expects_lists and (members := _SET.fullmatch(text)):
        text = f"[{members[1] or ''}]"
    if expects_lists and text.startswith("[[") and (rows := _quoted_rows(text)) is not None:
        return rows
    if opens := _opening(text):
        parser = _LabelParser(known)
        try:
            if not opens["quote"] and text.rstrip()[-1] not in "])}":
                raise Refused(len(text), Problem.NO_CLOSER, ord(CLOSERS[opens[0][-1]]))
            parser.cell(text)
            if parser.has_bare_text and not parser.has_quotes and "None" in text:
                (parser := _LabelParser(known, _NULLS - {"None"})).cell(text)  # as Spark prints
        except Refused:
            if expects_lists and not opens["quote"]:
                raise
        else:
            # Where one label is expected, "[UNK]" and "(none)" are labels.
            is_list = expects_lists or parser.has_quotes or parser.has_known
            return parser.tree.open[0][0] if is_list else None
    if not expects_lists:
        return None
    for separator in ",|;\t":
        if separator in text:
            return list(map(str.strip, text.split(separator)))
    words = text.split()
    return words if len(words) > 1 and all(map(NUMBER.fullmatch, set(words))) else None


def is_ambiguous(text: str, labels: Any, known: Known) -> bool:
    """Whether another separator is as likely as the guess that gave `labels`."""
    if _opening(text.removeprefix("\ufeff")) or _SET.fullmatch(text):
        return False
    words = text.split()
    if isinstance(labels, list):
        return len(words) > 1 and sum(map(known, words)) > sum(map(known, labels))
    if len(words) != 1 or NUMBER.fullmatch(text):
        return len(words) > 1
    mark = _MARK.search(text)
    is_joined = mark is not None and sum(map(known, text.split(mark[0]))) > 1
    return is_joined or sum(map(known, text)) >= max(2, 0.75 * len(text))
