"""The codec of `time_unit`: times, also as ISO text, as counts of that unit from the epoch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate import kernels
from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.text import matches, read_text, some_cells
from tabcollate.codecs.time_objects import INT64_MAX, SECONDS
from tabcollate.core.ragged import Ragged, moved, refused
from tabcollate.core.reshape import replace_rows
from tabcollate.errors import CollateError, CollateTypeError
from tabcollate.kernels.contract import FRACTION, INEXACT, RANGE, Array, add_flag
from tabcollate.kernels.reference.cast import holds
from tabcollate.sources.column import Column
from tabcollate.sources.kinds import scalars_in
from tabcollate.sources.levels import Text, Times
from tabcollate.sources.numpy import open_times

TIME_UNITS = ("D", "s", "ms", "us", "ns")


@dataclass(frozen=True)
class TimeCodec(Codec):
    unit: str = field(kw_only=True)

    def unwrap(self, array: pa.ExtensionArray) -> Column:
        if array.type.extension_name == "pandas.period":
            raise CollateTypeError(
                "periods have no time_unit. Convert them with .dt.to_timestamp()."
            )
        return array.storage

    def items_in(self, cell: Any) -> Iterator[Any]:
        return scalars_in([cell])

    def text(self, text: Text, depth: int) -> Ragged:
        """Text that is no time is read as counts."""
        times, others = kernels.parse_times(text.for_kernels())
        rows = self.times(open_times(times))
        if not others:
            return rows
        rest = some_cells(text, others)
        # The parser would read the count in timedelta64(5, 's'), and drop its unit.
        problem = "printed timedelta64 values can't be converted to time_unit. Leave that out."
        printed = np.flatnonzero(matches(rest, "timedelta64")).tolist()
        counts = (
            refused([CollateError(problem, row=row) for row in printed])
            if printed
            else read_text(rest, self)
        )
        return (
            refused(moved(counts.faults, others))
            if counts.faults
            else replace_rows(rows, others, counts)
        )

    def times(self, times: Times) -> Ragged:
        counts, missing, unit = times.counts, times.missing, np.datetime_data(times.dtype)[0]
        if unit in (self.unit, "generic"):
            return self.numbers(counts, missing)
        counts = counts.astype(np.int64, copy=False)
        if missing is not None:
            counts = np.where(missing, 0, counts)
        if unit in ("Y", "M"):
            if times.dtype.kind == "m":
                raise CollateError("months and years have no fixed length. Convert them first.")
            counts, unit = counts.view(times.dtype).astype("M8[D]").view(np.int64), "D"
        ratio = Fraction(SECONDS[unit]) / SECONDS[self.unit]
        if ratio >= 1:
            limit = INT64_MAX // ratio.numerator
            beyond = (counts > limit) | (counts < -limit)
            return self._marked(
                np.where(beyond, 0, counts) * ratio.numerator, missing, beyond, RANGE
            )
        divisor = min(ratio.denominator, INT64_MAX)
        whole = counts // divisor
        part = counts - whole * divisor
        if not self.dtype.is_float:
            return self._marked(whole, missing, part != 0, FRACTION)
        exact = np.abs(counts) < 2**53  # then one division rounds correctly
        values = np.where(
            exact, counts / float(ratio.denominator), whole + part / float(ratio.denominator)
        )
        return self._marked(values, missing, ~holds(whole, self.dtype.precision), INEXACT)

    def _marked(self, values: Array, missing: Array | None, where: Array, flag: int) -> Ragged:
        rows = self.numbers(values, missing, fresh=True)
        rows.flags = add_flag(where, flag, rows.flags)
        return rows
