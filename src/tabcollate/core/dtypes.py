"""The dtypes that tensors are made in: casts to them, and their pad values."""

from __future__ import annotations

import functools
import math
import numbers
from typing import Any

import numpy as np
import torch

from tabcollate import kernels
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import TYPE_CODES, Array, Format, NumpyType, mark_missing

DEFAULT_COLLATE_NUMPY_DTYPE = np.dtype(np.float32)
DEFAULT_COLLATE_TORCH_DTYPE = torch.float32
FLOAT_SENTINEL = math.nan
INT32_SENTINEL = -(2**31)

_IN_NUMPY = {dtype.name for dtype in TYPE_CODES}
# Floats that NumPy lacks, with their significant bits. They are stored as float32.
_NARROW = {
    "bfloat16": 8,
    "float8_e4m3fn": 4,
    "float8_e4m3fnuz": 4,
    "float8_e5m2": 3,
    "float8_e5m2fnuz": 3,
}


class DType:
    """A dtype that tensors are made in. Get one from `dtype_of`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.torch: torch.dtype = getattr(torch, name)
        self.narrow = name in _NARROW
        self.storage = np.dtype("float32" if self.narrow else name)  # what Ragged holds
        self.is_float = self.storage.kind == "f"
        self.sentinel: bytes | None = None  # what a column without a recipe is padded with
        self.precision, too_large = 53, math.inf  # as in `Format`
        self.parse_dtype: NumpyType = np.dtype("uint64" if name == "uint64" else "int64")
        if self.is_float:
            self.precision = _NARROW.get(name) or np.finfo(self.storage).nmant + 1
            # NumPy rounds a double straight to float16, not by way of float32.
            self.parse_dtype = np.dtype("float64" if name == "float16" else self.storage)
            self.sentinel = self.storage.type(FLOAT_SENTINEL).tobytes()
        elif name in ("bool", "int32", "int64"):
            self.sentinel = self.storage.type(0 if name == "bool" else INT32_SENTINEL).tobytes()
        if self.narrow:
            greatest = torch.finfo(self.torch).max
            too_large = greatest + 2.0 ** (math.frexp(greatest)[1] - self.precision - 1)
        code, has_infinity = TYPE_CODES[self.storage], "fn" not in name
        self.format = Format(self.storage, code, self.precision, too_large, has_infinity)

    def __reduce__(self) -> tuple[Any, ...]:
        return dtype_of, (self.name,)

    def tensor(self, values: Array) -> torch.Tensor:
        """It shares the array's memory, unless the dtype is narrow."""
        if self.narrow:
            return torch.from_numpy(values).to(self.torch)
        # NumPy has two equal uint64 dtypes, and torch takes only one.
        return torch.from_numpy(values.view(self.storage) if self.name == "uint64" else values)

    def scalar(self, value: object, option: str) -> Array:
        """A pad or fill value as a 0-D array. Refused if the dtype would change it."""
        return _scalar(self, as_number(value, option), option, repr(value))

    def cast(self, values: Array, missing: Array | None = None) -> tuple[Array, Array | None]:
        """The values in the storage dtype (themselves, if they are), and their flags, if any."""
        flags = None
        if values.dtype != self.storage or self.narrow:
            values, flags = kernels.cast(values, self.format)
        return (values, flags) if missing is None else mark_missing(values, flags, missing)


def as_number(value: object, option: str) -> int | float:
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
def _scalar(dtype: DType, number: int | float, option: str, spelled: str) -> Array:
    """`spelled` also keeps 0, 0.0 and -0.0 apart in the cache."""
    if isinstance(number, float) or -(2**63) <= number < 2**64:
        out, flags = dtype.cast(np.array([number]))
        if flags is None:
            return out.reshape(())
    raise CollateError(
        f"{option}={spelled[:40]} can't be held by {dtype.name}. Choose another {option} or dtype."
    )


_dtype = functools.cache(DType)


def dtype_of(given: Any) -> DType:
    """From a torch dtype, anything that NumPy takes for one, or else torch's name for one."""
    if isinstance(given, str) and (given.startswith("torch.") or given in _NARROW):
        given = getattr(torch, given.removeprefix("torch."), given)
    try:
        is_torch = isinstance(given, torch.dtype)
        name = str(given).removeprefix("torch.") if is_torch else np.dtype(given).name
    except (TypeError, ValueError):
        name = ""
    if name not in _IN_NUMPY and name not in _NARROW:
        raise CollateError(
            f"can't make tensors of dtype {quote(given)}. Use an integer, float or bool dtype."
        )
    return _dtype(name)


FLOAT32, FLOAT64, INT64 = map(dtype_of, (torch.float32, torch.float64, torch.int64))
