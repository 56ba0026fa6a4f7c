"""The codes of a plain list, a mapping or a closed vocabulary, in place of the table's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tabcollate import kernels
from tabcollate.codecs.numbers import Codec
from tabcollate.core.dtypes import DType
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import (
    FIRST_BUCKET,
    TYPE_CODES,
    UNKNOWN,
    Array,
    Instruction,
    NumpyType,
    add_flag,
)


@dataclass(frozen=True, eq=False)
class Recode:
    dtype: NumpyType  # of eight bytes
    codes: bytes | None  # by position, unless that is the code
    unknown: Array | None  # without it, any other label is a bad cell

    def __call__(self, found: Array) -> tuple[Array, Array | None]:
        """The codes, and any flags."""
        values, others = np.maximum(found - FIRST_BUCKET - 1, 0), found == FIRST_BUCKET
        if self.codes is not None:
            values = np.frombuffer(self.codes or bytes(8), self.dtype)[values]
        if self.unknown is None:
            return values, add_flag(others, UNKNOWN)
        return np.where(others, self.unknown, values), None

    def instruction(self) -> Instruction:
        unknown = None if self.unknown is None else int(self.unknown.view(np.int64))
        return TYPE_CODES[self.dtype], self.codes, unknown


def recode_for(
    dtype: DType, count: int, codes: list[int | float] | None, unknown: float | None
) -> Recode:
    """Without `codes`, each of the `count` labels has its position."""
    other = None if unknown is None else dtype.scalar(unknown, "unknown")
    held = check_held(dtype, np.arange(count) if codes is None else codes)
    wide: NumpyType
    if codes is None and (unknown is None or (type(unknown) is int and abs(unknown) < 2**24)):
        wide, own = np.dtype(np.int64), None
    else:
        wide = np.dtype(np.float64) if dtype.is_float else dtype.parse_dtype
        own = held.astype(wide).tobytes()
    return Recode(wide, own, None if other is None else other.astype(wide))


def check_held(dtype: DType, codes: Array | Sequence[int | float]) -> Array:
    """The codes in the dtype."""
    numbers, array = Codec(dtype), np.asarray(codes)
    is_exact = array.dtype.kind == "i" or kernels.types_of(list(codes)) <= {float}
    held = numbers.numbers(array) if is_exact else numbers.objects(list(codes))
    if held.flags is not None:
        raise CollateError(
            f"{dtype.name} can't hold every code of the vocabulary. Choose a wider dtype."
        )
    return held.values
