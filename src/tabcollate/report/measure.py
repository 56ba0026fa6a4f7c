"""Reads a column as a recipe would, sets its bad cells aside, and measures the rest."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias, cast

import numpy as np
import torch

from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.vocabulary import Vocabulary
from tabcollate.core.faults import ROUTE_IT, HasFields
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged, flagged_rows, missing_rows, padded_widths
from tabcollate.core.reshape import with_levels
from tabcollate.core.wording import WORDING
from tabcollate.engine.core import Engine
from tabcollate.engine.read import read_column
from tabcollate.engine.routes import Routes
from tabcollate.errors import CollateError, quote
from tabcollate.fitting.passes import fit
from tabcollate.kernels.contract import LOSSES, MISSING, RANGE, Array
from tabcollate.loading.joining import cells_of
from tabcollate.recipes import Pad, Recipe, Scalar
from tabcollate.report.findings import BadCell, Lengths
from tabcollate.sources.column import Column, SingleValue
from tabcollate.sources.select import rows_in, take_rows

RecipeOptions: TypeAlias = dict[str, Any]  # a recipe's keyword arguments
_MOST_BAD_CELLS = 1000  # reading stops there, since each makes an error
DAMAGE = LOSSES | RANGE
_EXACT_IN_FLOAT32 = 2**24


@dataclass(frozen=True)
class Values:
    """The good rows of a column. If it is refused as a whole, every row is bad."""

    options: RecipeOptions  # which read them
    cells: Column
    rows: Ragged
    bad_rows: Sequence[int] = ()
    bad_cell: BadCell | None = None

    @cached_property
    def present(self) -> Array:
        return np.asarray(self.rows.values[~self.rows.missing()])

    @cached_property
    def finite(self) -> Array:
        return np.asarray(self.present[np.isfinite(self.present)])

    @cached_property
    def magnitude(self) -> float:
        return float(max(-self.present.min(initial=0), self.present.max(initial=0)))

    @property
    def is_large(self) -> bool:
        """Whether they reach where float32 skips integers."""
        return self.magnitude > _EXACT_IN_FLOAT32

    @cached_property
    def is_whole(self) -> bool:
        return bool((np.isfinite(self.present) & (self.present == np.trunc(self.present))).all())

    @property
    def is_binary(self) -> bool:
        return bool(((self.present == 0) | (self.present == 1)).all())

    @cached_property
    def counts(self) -> Array:
        """How often each distinct value occurs."""
        return np.unique(self.present, return_counts=True)[1]

    @cached_property
    def labels(self) -> list[str]:
        """Those that `fit` finds, sorted."""
        layout = Pad if self.rows.rank else Scalar
        recipe = layout(vocabulary=Vocabulary(), missing=[], **self.options)
        engine = Engine(Options(), Routes({"x": recipe}, None), None)  # a collator would import Ray
        fitted = cast(Recipe, fit({"x": self.cells}, engine).recipes()["x"])
        return sorted(fitted.option("vocabulary").labels)

    @property
    def bad_cells_in_words(self) -> str:
        if (count := len(self.bad_rows)) >= _MOST_BAD_CELLS:
            return f"{count:,} or more bad cells"
        return "1 bad cell" if count == 1 else f"{count} bad cells"

    @property
    def has_missing(self) -> bool:
        return self.present.size < self.rows.values.size

    @property
    def missing(self) -> float:
        return int(missing_rows(self.rows).sum()) / max(len(self.rows) + len(self.bad_rows), 1)

    @cached_property
    def lengths(self) -> tuple[Lengths, ...]:
        axes = [np.diff(offsets) for offsets in with_levels(self.rows, self.rows.rank).offsets]
        if axes:
            axes[0] = axes[0][~missing_rows(self.rows)]
        return tuple(map(_summary, axes))

    @cached_property
    def padded_shape(self) -> list[int]:
        return [len(self.rows), *padded_widths(self.rows), *self.rows.values.shape[1:]]

    @property
    def padding(self) -> float:
        size = math.prod(self.padded_shape)
        return (size - int(self.rows.values.size)) / size if size else 0.0

    @cached_property
    def flags(self) -> int:
        """All that reading noted about any value."""
        flags = self.rows.flags
        return 0 if flags is None else int(np.bitwise_or.reduce(flags, axis=None))

    @cached_property
    def ambiguous_cell(self) -> BadCell | None:
        """The first with two readings, such as `1,5`."""
        for flag, wording in WORDING.items():
            if flag & self.flags & ~(DAMAGE | MISSING):
                row = flagged_rows(self.rows, flag)[0]
                cell = _quoted(self.cells, row)
                problem = f"{wording.error}. {wording.remedy}".format(value=cell, lists="Pad()")
                for bad in self.bad_rows:  # which `cells` lacks
                    row += bad <= row
                return BadCell(row, cell, problem)
        return None


def read(cells: Column, options: RecipeOptions, as_lists: bool = False) -> Values:
    """In float64, unless `options` have a dtype."""
    recipe = (Pad if as_lists else Scalar)(**{"dtype": torch.float64, **options})
    codec = replace(recipe.reading(Options()).codec, most_faults=_MOST_BAD_CELLS)
    count = rows_in(cells) or 1
    try:
        rows = _decoded(cells, codec)
        if not rows.faults:
            return Values(options, cells, rows)
        bad = [fault.row or 0 for fault in rows.faults[:_MOST_BAD_CELLS]]
        stop = count if len(bad) < _MOST_BAD_CELLS else bad[-1] + 1
        good = take_rows(cells, np.setdiff1d(np.arange(stop), bad))
        first = bad_cell(cells, rows.faults[0])
        if len(bad) < stop and not (rest := _decoded(good, codec)).faults:
            return Values(options, good, rest, bad, first)
    except CollateError as error:
        first = bad_cell(cells, error)
    return Values(options, [], Ragged(np.empty(0)), range(count), first)


def bad_cell(cells: Column, error: CollateError) -> BadCell:
    row, error.row, error.column = error.row, None, None
    return BadCell(row, _quoted(cells, row), str(error).removesuffix(ROUTE_IT).strip())


def _decoded(cells: Column, codec: Codec) -> Ragged:
    if (rows := read_column(cells, codec)) is None:
        raise HasFields
    return rows


def _quoted(cells: Column, row: int | None) -> str | None:
    if row is None or isinstance(cells, SingleValue):
        return None
    return quote(cells_of(cells[row : row + 1])[0])


def _summary(lengths: Array) -> Lengths:
    counts = np.unique(lengths, return_counts=True)
    if not len(lengths):
        return Lengths(0, 0.0, 0, 0, counts)
    p99 = int(np.percentile(lengths, 99, method="inverted_cdf"))
    return Lengths(int(lengths.min()), float(np.median(lengths)), p99, int(lengths.max()), counts)
