"""What the codecs of labels share: how they take numbers for labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from tabcollate.codecs.numbers import Codec
from tabcollate.core.dtypes import INT64
from tabcollate.core.ragged import Ragged
from tabcollate.kernels.contract import ROUNDED, Array, add_flag


@dataclass(frozen=True)
class BaseLabelCodec(Codec):
    """Integers go to `_of_integers`, and any other numbers to `_each_distinct`."""

    reads_labels: ClassVar[bool] = True

    def numbers(self, values: Array, missing: Array | None = None, fresh: bool = False) -> Ragged:
        if values.dtype != bool:
            integers, flags = INT64.cast(values, missing)
            if (rows := self._of_integers(Ragged(integers, (), flags))) is not None:
                return rows
        return _with_rounding(self._each_distinct(values, missing), values, missing)

    def _of_integers(self, rows: Ragged) -> Ragged | None:
        """None if their flags show that some were no integers."""
        raise NotImplementedError

    def _each_distinct(self, values: Array, missing: Array | None) -> Ragged:
        raise NotImplementedError


def _with_rounding(rows: Ragged, labels: Array, missing: Array | None) -> Ragged:
    """Flags the labels that are ids, but came as floats too large to tell them apart."""
    if labels.dtype.kind == "f" and (flags := INT64.cast(labels, missing)[1]) is not None:
        rows.flags = add_flag(flags == ROUNDED, ROUNDED, rows.flags)
    return rows
