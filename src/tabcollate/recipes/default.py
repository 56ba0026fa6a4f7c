"""What becomes of a column that has no recipe."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from tabcollate.codecs.numbers import Codec
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged, padded_widths
from tabcollate.kernels.contract import Array
from tabcollate.recipes import layouts
from tabcollate.recipes.base import MAIN, Outputs, Reading, Recipe


@dataclass(frozen=True, kw_only=True, repr=False)
class Default(Recipe):
    """Scalars as `(N, 1)`, and lists padded on the right with the dtype's sentinel."""

    def reading(self, options: Options) -> Reading:
        return _reading(options.dtype, options.max_padding_bytes, options.parse_lists)

    def lay_out(self, columns: list[Ragged], count: int, options: Options) -> Outputs:
        rows = columns[0]
        return {MAIN: rows.dtype.tensors(default_arrays(rows, count, options, rows.dtype.sentinel))}


DEFAULT = Default()
_reading = functools.lru_cache(maxsize=32)(lambda *settings: Reading(Codec(*settings)))


def default_arrays(
    rows: Ragged, count: int, options: Options, value: bytes | None
) -> Sequence[Array]:
    if rows.offsets:
        return layouts.pad(rows, rows.values, padded_widths(rows, count), value)
    values = layouts.own_values(rows)
    if values.ndim != 1:
        return [values]
    return layouts.per_column(values, count, *[1] * options.reshape)
