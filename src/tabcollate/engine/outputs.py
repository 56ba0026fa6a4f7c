"""Collects outputs that are made in any order into one dict in the batch's order."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import itemgetter
from typing import Any

import torch

from tabcollate.core.marks import keep_mark
from tabcollate.recipes.base import Outputs, key_clash, output_key


class Collector:
    __slots__ = ("device", "keys", "names", "places", "values")

    def __init__(self, device: torch.device | None) -> None:
        self.device = device
        self.places: list[int] = []  # among the steps
        self.names: list[Hashable] = []
        self.keys: list[Hashable] = []
        self.values: list[Any] = []

    def add(
        self, places: Sequence[int], names: Sequence[Hashable], outputs: Outputs, move: bool = True
    ) -> None:
        for flag, values in outputs.items():
            if move and self.device is not None:
                values = [
                    keep_mark(v, v.to(self.device)) if isinstance(v, torch.Tensor) else v
                    for v in values
                ]
            self.places += places
            self.names += names
            if type(flag) is str:
                self.keys += [f"{name}_{flag}" for name in names] if flag else names
            else:
                self.keys += [output_key(name, flag) for name in names]
            self.values += values

    def add_fields(self, place: int, fields: Collector) -> None:
        in_order = _sorter(tuple(fields.places))
        self.places += [place] * len(fields.places)
        self.names += in_order(fields.names)
        self.keys += in_order(fields.keys)
        self.values += in_order(fields.values)

    def result(self) -> dict[Any, Any]:
        if len(self.keys) == 1:
            return {self.keys[0]: self.values[0]}
        in_order = _sorter(tuple(self.places))
        result = dict(zip(in_order(self.keys), in_order(self.values), strict=True))
        if len(result) < len(self.keys):
            seen = set()
            for name, key in zip(in_order(self.names), in_order(self.keys), strict=True):
                if key in seen:
                    raise key_clash(name, key)
                seen.add(key)
        return result


@functools.lru_cache(maxsize=64)
def _sorter(places: tuple[int, ...]) -> Callable[[list[Any]], Iterable[Any]]:
    order = sorted(range(len(places)), key=places.__getitem__)
    return iter if order == list(range(len(order))) else itemgetter(*order)
