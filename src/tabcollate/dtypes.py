"""Target dtypes: casts to them, what a cast damages, and their pad values."""

from __future__ import annotations

import functools
import math
import numbers
from typing import Any

import numpy as np
import torch

from tabcollate import kernels
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import (
    FRACTION,
    INEXACT,
    MISSING,
    OVERFLOW,
    RANGE,
    SOURCE_CODES,
    Array,
)

DEFAULT_COLLATE_NUMPY_DTYPE = np.dtype(np.float32)
DEFAULT_COLLATE_TORCH_DTYPE = torch.float32
FLOAT_SENTINEL = math.nan
INT32_SENTINEL = -(2**31)

_IN_NUMPY = {"bool", "float16", "float32", "float64"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
# Floats that NumPy lacks, with their significant bits. They travel as float32.
_NARROW = {
    "bfloat16": 8,
    "float8_e4m3fn": 4,
    "float8_e4m3fnuz": 4,
    "float8_e5m2": 3,
    "float8_e5m2fnuz": 3,
}
_SOURCES = {dtype: bytes([code]) for dtype, code in SOURCE_CODES.items()}


class Target:
    """A dtype that tensors are made in. Get one from `target_of`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.torch: torch.dtype = getattr(torch, name)
        self.narrow = name in _NARROW
        self.carrier = np.dtype("float32" if self.narrow else name)  # what Ragged holds
        self.is_float = self.carrier.kind == "f"
        self.sentinel: bytes | None = None
        if self.is_float:
            self.precision: int = _NARROW.get(name) or np.finfo(self.carrier).nmant + 1
            # NumPy rounds a double straight to float16, not by way of float32.
            self.parse_dtype = np.dtype("float64" if name == "float16" else self.carrier)
            greatest = torch.finfo(self.torch).max
            self._too_large = greatest + 2.0 ** (math.frexp(greatest)[1] - self.precision - 1)
            self.sentinel = self.carrier.type(FLOAT_SENTINEL).tobytes()
        else:
            self.precision = 53
            self.parse_dtype = np.dtype("uint64" if name == "uint64" else "int64")
            info = None if name == "bool" else np.iinfo(self.carrier)
            self.least, self.greatest = (int(info.min), int(info.max)) if info else (0, 1)
            if name in ("bool", "int32", "int64"):
                self.sentinel = self.carrier.type(name != "bool" and INT32_SENTINEL).tobytes()

    def __reduce__(self) -> tuple[Any, ...]:
        return target_of, (self.torch,)

    def tensor(self, values: Array) -> torch.Tensor:
        # NumPy has two equal uint64 dtypes, and torch takes only one.
        tensor = torch.from_numpy(values if self.is_float else values.view(self.carrier))
        return tensor.to(self.torch) if self.narrow else tensor

    def scalar(self, value: Any, option: str) -> Array:
        """A pad or fill value as a 0-D array. Refused if the dtype would change it."""
        return _scalar(self, as_number(value, option), option, repr(value))

    def cast(self, values: Array, missing: Array | None = None) -> tuple[Array, Array | None]:
        """The values in the carrier dtype (themselves, if they are), and their flags, if any."""
        if values.dtype == self.carrier and not self.narrow:
            out, flags = values, None
        elif self.is_float:
            out, flags = self._to_float(values)
        else:
            out, flags = self._to_integer(values)
        if missing is None:
            return out, flags
        if not self.is_float:
            return out, np.where(missing, MISSING, 0 if flags is None else flags).astype(np.uint8)
        return np.where(
            missing, out.dtype.type(np.nan), out
        ), None if flags is None else flags * ~missing

    def _to_float(self, values: Array) -> tuple[Array, Array | None]:
        if self.torch is torch.float32 and (source := _SOURCES.get(values.dtype)):
            out = np.empty(values.shape, np.float32)
            if not kernels.arrays_to_float32([np.ascontiguousarray(values)], source, out, False):
                return out, None
        integers = values.dtype.kind in "iu"
        with np.errstate(all="ignore"):
            # Integers go by way of a double, as Python's do, so that every container agrees.
            out = (values.astype(np.float64) if integers else values).astype(
                self.carrier, order="C"
            )
            beyond = np.abs(out) >= self._too_large if self.narrow else np.isinf(out)
        flags = None
        if (
            integers
            and values.size
            and max(-int(values.min()), int(values.max())) >> self.precision
        ):
            flags = add_flag(~holds(values, self.precision) & ~beyond, INEXACT)
        if beyond.any():
            has_infinity = "fn" not in self.name
            flags = add_flag(
                beyond & np.isfinite(values) if has_infinity else beyond, OVERFLOW, flags
            )
        return out, flags

    def _to_integer(self, values: Array) -> tuple[Array, Array | None]:
        if values.dtype.kind != "f":
            flags = None
            if values.size and not np.can_cast(values.dtype, self.carrier):
                if int(values.min()) < self.least:
                    flags = add_flag(values < values.dtype.type(self.least), RANGE)
                if int(values.max()) > self.greatest:
                    flags = add_flag(values > values.dtype.type(self.greatest), RANGE, flags)
            return values.astype(self.carrier, order="C"), flags
        with np.errstate(all="ignore"):
            values = values.astype(np.promote_types(values.dtype, np.float64), copy=False)
            whole = np.trunc(values)
            inside = (whole >= float(self.least)) & (whole < float(self.greatest + 1))
            absent = np.isnan(values)
            flags = add_flag(inside & (whole != values), FRACTION)
        flags = add_flag(absent, MISSING, add_flag(~inside & ~absent, RANGE, flags))
        kept = values if self.name == "bool" else whole  # NumPy makes any fraction True
        return np.where(inside, kept, 0).astype(self.carrier, order="C"), flags


def holds(integers: Array, precision: int) -> Array:
    """Which integers a float with this many significant bits holds exactly."""
    size = integers.astype(np.uint64)
    size = np.where(integers < 0, -size, size)
    return (size >> np.uint64(precision) < size & -size) | (size == 0)  # type: ignore[no-any-return]


def add_flag(where: Array, flag: int, flags: Array | None = None) -> Array | None:
    if not where.any():
        return flags
    marks: Array = where * np.uint8(flag)
    return marks if flags is None else marks | flags


def as_number(value: Any, option: str) -> int | float:
    if type(value) is int or type(value) is float:
        return value
    if isinstance(value, np.ndarray | torch.Tensor) and value.ndim == 0:
        value = value.item()
    if isinstance(value, numbers.Integral | np.bool_):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    raise CollateError(f"{option} must be a real number, not {quote(value)}.")


@functools.lru_cache(maxsize=256)
def _scalar(target: Target, number: int | float, option: str, spelled: str) -> Array:
    """`spelled` also keeps 0, 0.0 and -0.0 apart in the cache."""
    if isinstance(number, float) or -(2**63) <= number < 2**64:
        out, flags = target.cast(np.array([number]))
        if flags is None:
            return out.reshape(())
    raise CollateError(
        f"{option}={spelled[:40]} can't be held by {target.name}. Choose another {option} or dtype."
    )


@functools.cache
def _target(name: str) -> Target:
    return Target(name)


def target_of(dtype: Any) -> Target:
    """From a torch dtype, or anything that NumPy takes for one."""
    try:
        torch_own = isinstance(dtype, torch.dtype)
        name = str(dtype).removeprefix("torch.") if torch_own else np.dtype(dtype).name
    except (TypeError, ValueError):
        name = ""
    if name not in _IN_NUMPY and name not in _NARROW:
        raise CollateError(
            f"can't make tensors of dtype {quote(dtype)}. Use an integer, float or bool dtype."
        )
    return _target(name)


FLOAT32 = target_of(torch.float32)
FLOAT64 = target_of(torch.float64)
INT64 = target_of(torch.int64)
