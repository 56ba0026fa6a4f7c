"""The grammar of one cell. cpp/grammar.h follows it, method for method.

cell  = blank | item | item (separator item)+
item  = number | word | '[' items ']' | '{' items '}' | '(' items ')' | quote item quote
      | wrapper '(' item (',' keyword '=' anything)* ')' | name '(' items ')'
items = items with one kind of separator: comma, semicolon, bar or white space
"""

from __future__ import annotations

import re
from typing import Protocol

from tabcollate.kernels.contract import MAX_DEPTH, MAX_NESTING, Fault, Problem
from tabcollate.kernels.words import NUMBER, Word, classify

END = ""  # closes a bare list
WORD = re.compile(r"[A-Za-z0-9_.+\-/<>\\#]*")
CLOSERS = {"[": "]", "{": "}", "(": ")"}
_SEPARATORS = (",", ";", "|")
_BLANKS = " \t\n\v\f\r"
_SPACE = re.compile(f"[{_BLANKS}]*")
_SPARSE = re.compile(f"[{_BLANKS}]*[0-9]+[{_BLANKS}]*,[{_BLANKS}]*\\[")
_ARGUMENT_MARK = re.compile(r"[()\[\],]|[^\x00-\x7f]|\Z")
_RUN = re.compile(f"[-+.0-9eE,;|{_BLANKS}]*")
_RUN_LIMIT = 1 << 16  # bounds the memory that one run takes
_SCALARS = {Word.TRUE: "1", Word.FALSE: "0", Word.INFINITY: "inf", Word.MINUS_INFINITY: "-inf"}
_BRACE_SCALARS = {Word.BRACE_TRUE: "1", Word.BRACE_FALSE: "0"}


class Sink(Protocol):
    """Receives what the parser finds."""

    rank: int

    def put(self, depth: int, token: str) -> None: ...
    def put_missing(self, depth: int) -> None: ...
    def put_run(self, tokens: list[str]) -> bool: ...
    def close_list(self, depth: int) -> None: ...
    def begin_row(self) -> None: ...
    def undo_row(self) -> None: ...


class Refused(Exception):
    """Its arguments are the position, the problem and the code of the awaited closer."""

    def fault(self, row: int) -> Fault:
        position, problem, closer = self.args
        return row, position, problem, closer


class Parser:
    def __init__(self, out: Sink) -> None:
        self.out = out
        self.text = ""
        self.at = 0
        self.depth = 0
        self.bare = False
        self._slow_until = 0

    def cell(self, text: str) -> None:
        """Writes one row, or raises Refused."""
        self.text = text
        self.at = self.depth = self._slow_until = 0
        self.bare = False
        self.out.begin_row()
        self.skip_space()
        first = self.at
        if first == len(text):
            self.out.put_missing(0)
            return
        self.item(0, 0, END)
        spaced = self.skip_space()
        following = self.peek()
        if following == END:
            return
        if following != "," and (self.depth > 0 or not (spaced or following in _SEPARATORS)):
            raise self.fail(Problem.NO_CLOSER, END)
        self.out.undo_row()
        self.at, self.bare = first, True
        self.items(0, 0, END, parentheses=False)

    def peek(self) -> str:
        return self.text[self.at : self.at + 1]

    def take(self, character: str) -> bool:
        if self.peek() != character:
            return False
        self.at += len(character)
        return True

    def take_match(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self.text, self.at)
        if match is None:
            return ""
        self.at = match.end()
        return match[0]

    def skip_space(self) -> bool:
        return self.peek() in _BLANKS and bool(self.take_match(_SPACE))

    def fail(self, problem: Problem, closer: str) -> Refused:
        return Refused(self.at, problem, ord(closer) if closer else 0)

    def item(self, level: int, nesting: int, closer: str) -> None:
        first = self.peek()
        if first not in CLOSERS and (token := self.take_match(NUMBER)):
            self.out.put(level, token)
        elif nesting >= MAX_NESTING:
            raise self.fail(Problem.TOO_DEEP, closer)
        elif first in CLOSERS:
            self.at += 1
            # Spark's (size,[indices],[values]) must not be read as a tuple.
            if first == "(" and _SPARSE.match(self.text, self.at):
                raise self.fail(Problem.RARE, ")")
            self.items(level, nesting, CLOSERS[first], parentheses=first == "(")
        elif first in ("'", '"'):
            self.at += 1
            self.quoted(level, nesting, first)
        else:
            self.word(level, nesting, closer)

    def word(self, level: int, nesting: int, closer: str) -> None:
        start = self.at
        word = classify(self.take_match(WORD))
        if word is Word.WRAPPER and self.take("("):
            self.wrapped(level, nesting)
        elif word is Word.LIST and self.take("("):
            self.items(level, nesting, ")", parentheses=False)
        elif word is Word.MISSING:
            self.out.put_missing(level)
        elif word in _SCALARS:
            self.out.put(level, _SCALARS[word])
        elif word in _BRACE_SCALARS and closer == "}":
            self.out.put(level, _BRACE_SCALARS[word])
        else:
            self.at = start
            raise self.fail(Problem.NO_VALUE, closer)

    def items(self, level: int, nesting: int, closer: str, *, parentheses: bool) -> None:
        """After the opening bracket. In plain parentheses one item alone is no list."""
        if level >= MAX_DEPTH:
            raise self.fail(Problem.TOO_DEEP, closer)
        self.depth = max(self.depth, level + 1)
        separator = ""
        self.skip_space()
        while not self.take(closer):
            if level + 1 >= self.out.rank and (used := self.run(separator)):
                separator = used
            else:
                self.item(level + 1, nesting + 1, closer)
            spaced = self.skip_space()
            following = self.peek()
            if following == closer:
                if parentheses and not separator:
                    raise self.fail(Problem.RARE, closer)
                continue
            found = following if following in _SEPARATORS else " " if spaced and following else ""
            if not found or separator not in ("", found):
                raise self.fail(Problem.NO_SEPARATOR, closer)
            separator = found
            self.at += found != " "
            self.skip_space()
            if found != "," and self.peek() == closer:
                raise self.fail(Problem.NO_VALUE, END)
        self.out.close_list(level)

    def run(self, separator: str) -> str:
        """Reads two or more plain numbers at once, and gives their separator. Only saves time."""
        start = self.at
        if start < self._slow_until:
            return ""
        match = _RUN.match(self.text, start, start + _RUN_LIMIT)
        assert match is not None
        run = match[0]
        separator = separator or next((mark for mark in _SEPARATORS if mark in run), " ")
        if len(run) == _RUN_LIMIT:  # the last number may go on
            run = run[: max(run.rfind(separator), 0)]
        run = run.rstrip(_BLANKS + ",;|+-")
        tokens = run.split(None if separator == " " else separator)
        if len(tokens) < 2 or not self.out.put_run(tokens):
            self._slow_until = match.end()
            return ""
        self.at += len(run)
        return separator

    def quoted(self, level: int, nesting: int, quote: str) -> None:
        self.skip_space()
        if self.take(quote):
            self.out.put_missing(level)
            return
        self.item(level, nesting + 1, END)
        self.skip_space()
        if not self.take(quote):
            raise self.fail(Problem.NO_CLOSER, quote)

    def wrapped(self, level: int, nesting: int) -> None:
        self.skip_space()
        if self.text.startswith("data=", self.at):
            self.at += len("data=")
        self.skip_space()
        self.item(level, nesting + 1, END)
        self.skip_space()
        while self.take(","):
            comma = self.at - 1
            self.skip_space()
            if classify(self.take_match(WORD)) is not Word.KEYWORD or not self.take("="):
                self.at = comma
                raise self.fail(Problem.NO_CLOSER, ")")
            self.skip_argument()
        if not self.take(")"):
            raise self.fail(Problem.NO_CLOSER, ")")

    def skip_argument(self) -> None:
        opened = 0
        for mark in _ARGUMENT_MARK.finditer(self.text, self.at):
            self.at = mark.start()
            if mark[0] in ("(", "["):
                opened += 1
            elif opened == 0 or mark[0] not in (",", ")", "]"):
                return
            elif mark[0] != ",":
                opened -= 1
