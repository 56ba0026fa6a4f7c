"""What becomes of a column that has no recipe."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.times import TIME_UNITS, TimeCodec
from tabcollate.core.dtypes import DType
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged, padded_widths
from tabcollate.errors import check_choice
from tabcollate.kernels.contract import MAX_DEPTH, Array
from tabcollate.recipes import layouts
from tabcollate.recipes.base import MAIN, NativeLayout, Outputs, Recipe
from tabcollate.recipes.reading import Reading


@dataclass(frozen=True, kw_only=True, repr=False)
class Default(Recipe):
    """Scalars as `(N, 1)`, and lists padded on the right with the dtype's sentinel.

    The options are fixed by `fit`.
    """

    ndim: int | None = None
    time_unit: str | None = None

    def __post_init__(self) -> None:
        check_choice("ndim", self.ndim, (None, *range(MAX_DEPTH + 1)))
        check_choice("time_unit", self.time_unit, (None, *TIME_UNITS))

    def reading(self, options: Options, source: Hashable = None) -> Reading:
        is_fitted = options.is_fitted and self.ndim is not None  # hooks get any column
        settings = options.max_padding_bytes, options.parse_lists, is_fitted
        return _reading(self.ndim, self.time_unit, options.dtype, *settings)

    def option(self, name: str, source: Hashable = None) -> Any:
        return getattr(self, name, None)

    def lay_out(self, columns: list[Ragged], options: Options) -> Outputs:
        (rows,) = columns
        return {MAIN: rows.dtype.tensor(default_layout(rows, options, rows.dtype.sentinel))}

    def native_layout(
        self, names: Sequence[Hashable], dtype: DType, options: Options
    ) -> NativeLayout:
        padding = layouts.pad_instruction(
            options, dtype.sentinel, scalars_as_columns=options.reshape
        )
        return NativeLayout(padding, (MAIN,), dtype)


DEFAULT = Default()


@functools.lru_cache(maxsize=64)
def _reading(
    ndim: int | None, unit: str | None, dtype: DType, most: int, parses: bool, is_fitted: bool
) -> Reading:
    numbers = Codec(dtype, most, parses, is_fitted=is_fitted)
    codec = numbers if unit is None else TimeCodec(**numbers.settings(), unit=unit)
    return Reading(codec, ndim=ndim)


def default_layout(rows: Ragged, options: Options, value: bytes | None) -> Array:
    if rows.offsets:
        return layouts.pad(rows, rows.values, padded_widths(rows), value)
    values = layouts.own_values(rows)
    return values.reshape(-1, 1) if values.ndim == 1 and options.reshape else values
