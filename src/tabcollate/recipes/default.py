"""What becomes of a column that has no recipe."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.times import TimeCodec
from tabcollate.core.dtypes import DType
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged, padded_widths
from tabcollate.kernels.contract import Array
from tabcollate.recipes import layouts
from tabcollate.recipes.base import MAIN, Outputs, Recipe
from tabcollate.recipes.reading import Reading


@dataclass(frozen=True, kw_only=True, repr=False)
class Default(Recipe):
    """Scalars as `(N, 1)`, and lists padded on the right with the dtype's sentinel.

    The options are what `fit` pins.
    """

    ndim: int | None = None
    time_unit: str | None = None

    def reading(self, options: Options, source: Hashable = None) -> Reading:
        is_fitted = options.is_fitted and self.ndim is not None  # `fit` pins nothing for hooks
        settings = options.max_padding_bytes, options.parse_lists, is_fitted
        return _reading(self.ndim, self.time_unit, options.dtype, *settings)

    def option(self, name: str, source: Hashable = None) -> Any:
        return getattr(self, name, None)

    def lay_out(self, columns: list[Ragged], count: int, options: Options) -> Outputs:
        rows = columns[0]
        return {MAIN: rows.dtype.tensors(default_arrays(rows, count, options, rows.dtype.sentinel))}


DEFAULT = Default()


@functools.lru_cache(maxsize=64)
def _reading(
    ndim: int | None, unit: str | None, dtype: DType, most: int, parses: bool, is_fitted: bool
) -> Reading:
    numbers = Codec(dtype, most, parses, is_fitted=is_fitted)
    codec = numbers if unit is None else TimeCodec(**vars(numbers), unit=unit)
    return Reading(codec, ndim=ndim)


def default_arrays(
    rows: Ragged, count: int, options: Options, value: bytes | None
) -> Sequence[Array]:
    if rows.offsets:
        return layouts.pad(rows, rows.values, padded_widths(rows, count), value)
    values = layouts.own_values(rows)
    if values.ndim != 1:
        return [values]
    return layouts.per_column(values, count, *[1] * options.reshape)
