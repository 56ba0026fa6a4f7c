"""Reads and checks options, which cvnets keeps under dotted attribute names."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

from tabcollate.errors import CollateError, CollateTypeError, quote

_MIN, _MAX = -(2**31), 2**31 - 1


class Section:
    """The options under one prefix. One that is absent or None takes its default."""

    def __init__(self, opts: Namespace, prefix: str) -> None:
        if isinstance(opts, Mapping):  # it has no such attributes, so every step would be off
            raise CollateTypeError("opts is a mapping. Pass argparse.Namespace(**opts).")
        self._opts = opts
        self._prefix = prefix

    def flag(self, name: str) -> bool:
        value = self._get(name, False)
        if value not in (False, True):
            raise self._wrong(name, "True or False", value)
        return bool(value)

    def choice(self, name: str, default: str, choices: Collection[str]) -> str:
        value = self._get(name, default)
        if not isinstance(value, str) or value not in choices:
            raise self._wrong(name, f"one of {', '.join(map(repr, choices))}", value)
        return value

    def integer(self, name: str, default: int, low: int = _MIN, high: int = _MAX) -> int:
        value = self._get(name, default)
        if not _is_integer(value, low, high):
            raise self._wrong(name, f"an integer from {low} to {high}", value)
        return int(value)

    def fraction(self, name: str, default: float) -> float:
        value = self._get(name, default)
        if not isinstance(value, Real) or value < 0 or not value <= 1:
            raise self._wrong(name, "a number from 0 to 1", value)
        return float(value)

    def interval(self, name: str, default: tuple[int, int]) -> tuple[int, int]:
        value = self._get(name, default)
        is_pair = isinstance(value, list | tuple) and len(value) == 2
        if not (is_pair and all(map(_is_integer, value))):
            raise self._wrong(name, "two integers that fit int32", value)
        if value[0] > value[1]:
            raise self._wrong(name, "two integers, the smaller first", value)
        return int(value[0]), int(value[1])

    def _get(self, name: str, default: Any) -> Any:
        value = getattr(self._opts, f"{self._prefix}.{name}", None)
        return default if value is None else value

    def _wrong(self, name: str, expected: str, value: Any) -> CollateError:
        return CollateError(f"{self._prefix}.{name} must be {expected}, but is {quote(value)}.")


def _is_integer(value: Any, low: int = _MIN, high: int = _MAX) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high
