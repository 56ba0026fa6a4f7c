"""The steps that learn quantiles."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import torch

from tabcollate.errors import CollateError, check_choice, check_count, quote
from tabcollate.kernels.contract import FIRST_BUCKET, Array, Instruction
from tabcollate.steps.base import NativeStep, as_numbers
from tabcollate.steps.scaling import Statistic, check_bounds
from tabcollate.steps.summaries import Histogram

Table: TypeAlias = Sequence[float] | Sequence[Sequence[float]] | None
_MOST_QUANTILES = 1_000_000
_TAIL, _NORMAL_BOUND = 1e-7, 5.19933758  # a share, and how far out it lies in a normal distribution


@dataclass(frozen=True, repr=False)
class Clip(NativeStep):
    """Gives the value within the bounds.

    Args:
        min: A number, or one for each column. None is no bound.
        max: Likewise.
        quantiles: Two shares, as in `(0.01, 0.99)`, at which `fit` puts the bounds that are None.

    Examples:
        >>> LiteralEvalFloat32Collate(rest=Scalar(transform=Clip(max=5)))({"x": [-3, 10]})
        {'x': tensor([-3.,  5.])}
    """

    min: Statistic = None
    max: Statistic = None
    quantiles: tuple[float, float] | None = field(default=None, kw_only=True)

    statistics = "min", "max"
    learns_from = Histogram
    gives_fractions = False

    def __post_init__(self) -> None:
        self._check_statistics(allows_infinity=True)
        check_bounds(self.min, self.max)
        given = [each is not None for each in (self.min, self.max, self.quantiles)]
        if all(given) or not any(given):
            raise CollateError("Clip takes bounds, or quantiles= to learn them. Give one of those.")
        if self.quantiles is not None:
            shares = as_numbers(self.quantiles)
            if np.shape(shares) != (2,) or not 0 <= shares[0] < shares[1] <= 1:
                raise CollateError(
                    f"quantiles must be two rising shares from 0 to 1, not {quote(self.quantiles)}."
                )
            object.__setattr__(self, "quantiles", shares)

    def _bounds(self) -> list[Array]:
        ends = {"min": -np.inf, "max": np.inf}
        return [
            np.array([end if x is None else x for x in self._each(n)]) for n, end in ends.items()
        ]

    def define(self, values: Array) -> Array:
        least, most = self._bounds()
        clipped = np.where(values < least, least, np.where(values > most, most, values))
        return clipped.reshape(values.shape)

    def instruction(self) -> Instruction:
        return "clip", self.width or 0, *(each.tobytes() for each in self._bounds())

    def inverse(self, values: torch.Tensor) -> torch.Tensor:
        return values

    def needs_fit(self) -> bool:
        return self.quantiles is not None

    def learn(self, column: Histogram, rows: int) -> dict[str, Any] | None:
        if (found := column.quantiles(np.array(self.quantiles))) is None:
            return None
        least, most = self.define(found)  # so that it does not cross a bound that was given
        return {"min": least, "max": most, "quantiles": None}


@dataclass(frozen=True, repr=False)
class Quantile(NativeStep):
    """Gives the value's rank among those that `fit` saw, as scikit-learn's `QuantileTransformer`.

    Quantiles, also those of `Clip` and `Bucketize`, are exact for up to 32,768 distinct values, and
    otherwise within 0.001 in rank. They take up to 512 KiB a column while fitting. They are
    interpolated, as by `np.quantile` and by scikit-learn before 1.10.

    Args:
        output: "uniform" gives ranks from 0 to 1, and "normal" their places in a standard normal
            distribution, within ±5.19933758. Tied values get the middle of their ranks.
        quantiles: How many values `fit` keeps, at even steps of rank.
        values: Those values, or a list of them for each column.

    Examples:
        >>> collate = LiteralEvalFloat32Collate(rest=Scalar(transform=Quantile()))
        >>> collate.fit({"x": [1, 10, 1000]})({"x": [10, 505, 9999]})
        {'x': tensor([0.5000, 0.7500, 1.0000])}
    """

    output: Literal["uniform", "normal"] = "uniform"
    quantiles: int = 1000
    values: Table = field(default=None, kw_only=True)

    statistics, has_tables = ("values",), True
    learns_from = Histogram

    def __post_init__(self) -> None:
        check_choice("output", self.output, ("uniform", "normal"))
        _check_count(self.quantiles, "quantiles")
        self._check_statistics()
        if self.values is None:
            return
        for values in self._each("values"):
            if len(values) < 2 or (np.diff(values) < 0).any():
                raise CollateError(f"values must be two or more in order, not {quote(values)}.")

    @cached_property
    def _tables(self) -> list[Array]:
        """The distinct values, the ranks at them and just after them, and the slopes from there."""
        tables = []
        for values in self._each("values"):
            ranks = np.linspace(0, 1, len(values))
            knots, firsts, counts = np.unique(values, return_index=True, return_counts=True)
            before, after = ranks[firsts], ranks[firsts + counts - 1]
            at = (before + after) / 2
            at[-1], at[0] = 1, 0
            with np.errstate(over="ignore"):
                slopes = np.append((before[1:] - after[:-1]) / np.diff(knots), 0)
            tables.append(np.array([knots, at, after, np.nan_to_num(slopes)]))
        return tables

    def define(self, values: Array) -> Array:
        def rank(column: Array, table: Array) -> Array:
            knots = table[0]
            knot, at, after, slope = table[:, np.searchsorted(knots[1:], column, "right")]
            ranks = np.where(column == knot, at, after + (column - knot) * slope)
            return np.where(column < knots[0], 0, np.where(column > knots[-1], 1, ranks))

        ranks = _by_column(rank, values, self._tables)
        if self.output == "uniform":
            return ranks
        normal = torch.special.ndtri(torch.from_numpy(ranks))
        return np.asarray(normal.clamp(-_NORMAL_BOUND, _NORMAL_BOUND))

    def instruction(self) -> Instruction:
        tables = tuple(table[0].tobytes() + table[1:].T.tobytes() for table in self._tables)
        return "quantile", self.width or 0, tables, self.output == "normal"

    def inverse(self, values: torch.Tensor) -> torch.Tensor:
        if self.output == "normal":
            ranks = torch.special.ndtr(values)
            values = torch.where((ranks - 0.5).abs() > 0.5 - 1.001 * _TAIL, ranks.round(), ranks)
        columns = []
        given = values.reshape(-1, self.width or 1).unbind(-1)
        for ranks, each in zip(given, self._each("values"), strict=True):
            knots, places = ranks.new_tensor(each), ranks.clamp(0, 1) * (len(each) - 1)
            below = places.detach().nan_to_num().long().clamp(max=len(each) - 2)
            columns.append(torch.lerp(knots[below], knots[below + 1], places - below))
        return torch.stack(columns, -1).reshape(values.shape)

    def learn(self, column: Histogram, rows: int) -> dict[str, Any] | None:
        # Where ties begin turns on the last bit, so the shares are rounded as scikit-learn's are.
        percents = np.linspace(0, 1, min(self.quantiles, max(rows, column.count, 2))) * 100
        found = column.quantiles(percents / 100)
        return None if found is None else {"values": np.maximum.accumulate(found)}


@dataclass(frozen=True, repr=False)
class Bucketize(NativeStep):
    """Gives int64 codes: 0 is padding, 1 is missing, and each edge starts the next bucket after 2.

    It is the last step. `output_spec` has the number of codes.

    If the only edge would be the least value, as in a column that is nearly all 0, `fit` puts it
    just above, so that the zeros are told from the rest.

    Args:
        edges: Rising numbers, or a list of them for each column.
        buckets: In their place, how many buckets of equal count `fit` makes. Ties make them fewer.

    Examples:
        >>> LiteralEvalFloat32Collate(rest=Scalar(transform=Bucketize([18, 65])))(
        ...     {"age": [7, 18, 80, None]}
        ... )
        {'age': tensor([2, 3, 4, 1])}
    """

    edges: Table = None
    buckets: int | None = field(default=None, kw_only=True)

    statistics, has_tables = ("edges",), True
    learns_from = Histogram
    place = "last"
    gives_fractions = False

    def __post_init__(self) -> None:
        if (self.edges is None) == (self.buckets is None):
            raise CollateError(
                "Bucketize takes edges, or buckets= to learn them. Give one of them."
            )
        if self.edges is None:
            _check_count(self.buckets, "buckets")
            return
        self._check_statistics()
        for edges in self._each("edges"):
            if (np.diff(edges) <= 0).any():
                raise CollateError(
                    f"edges must rise, unlike {quote(edges)}. Give each once, in order."
                )

    def define(self, values: Array) -> Array:
        def code(column: Array, edges: Array) -> Array:
            codes = FIRST_BUCKET + np.searchsorted(edges, column, "right")
            return np.where(np.isnan(column), column, codes)

        return _by_column(code, values, self._each("edges"))

    def instruction(self) -> Instruction:
        tables = tuple(np.array(edges).tobytes() for edges in self._each("edges"))
        return "bucketize", self.width or 0, tables

    def categories(self) -> int:
        return FIRST_BUCKET + (self.buckets or max(map(len, self._each("edges"))) + 1)

    def learn(self, column: Histogram, rows: int) -> dict[str, Any] | None:
        assert self.buckets is not None
        if (found := column.quantiles(np.arange(self.buckets + 1) / self.buckets)) is None:
            return None
        least, edges, greatest = found[0], np.unique(found[1:-1]), found[-1]
        if edges[-1] == least < greatest:  # it is mostly 0, say, and all would share one bucket
            edges = np.nextafter(edges, np.inf)
        return {"edges": edges, "buckets": None}


def _by_column(
    look_up: Callable[[Array, Any], Array], values: Array, tables: Sequence[Any]
) -> Array:
    columns = values.reshape(-1, len(tables)).T
    return np.stack(list(map(look_up, columns, tables)), -1).reshape(values.shape)


def _check_count(count: object, name: str) -> None:
    if check_count(name, count, 2) > _MOST_QUANTILES:
        raise CollateError(f"{name} may be at most {_MOST_QUANTILES:,}, not {quote(count)}.")
