"""Casts numbers to a tensor's dtype, and flags what that damages."""

from __future__ import annotations

import numpy as np

from tabcollate.kernels.contract import (
    FRACTION,
    INEXACT,
    MISSING,
    OVERFLOW,
    RANGE,
    ROUNDED,
    Array,
    Format,
    add_flag,
    holds,
)


def cast(values: Array, target: Format) -> tuple[Array, Array | None]:
    """The values in the storage dtype (themselves, if they are), and their flags, if any."""
    with np.errstate(all="ignore"):
        return (_to_float if target.storage.kind == "f" else _to_integer)(values, target)


def _to_float(values: Array, target: Format) -> tuple[Array, Array | None]:
    integers = values.dtype.kind in "iu"
    # Integers go by way of a double, as Python's do, so that every container agrees.
    out = (values.astype(np.float64) if integers else values).astype(target.storage, copy=False)
    beyond = np.isinf(out) if target.too_large == np.inf else np.abs(out) >= target.too_large
    flags = None
    if integers and values.size and max(-int(values.min()), int(values.max())) >> target.precision:
        flags = add_flag(~holds(values, target.precision) & ~beyond, INEXACT)
    if target.has_infinity and beyond.any():
        beyond &= np.isfinite(values)
    return out, add_flag(beyond, OVERFLOW, flags)


def _to_integer(values: Array, target: Format) -> tuple[Array, Array | None]:
    storage = target.storage
    least, greatest = 0, 1
    if storage.kind != "b":
        least, greatest = int(np.iinfo(storage).min), int(np.iinfo(storage).max)
    if values.dtype.kind != "f":
        flags = None
        if values.size and not np.can_cast(values.dtype, storage):
            if int(values.min()) < least:
                flags = add_flag(values < values.dtype.type(least), RANGE)
            if int(values.max()) > greatest:
                flags = add_flag(values > values.dtype.type(greatest), RANGE, flags)
        return values.astype(storage, copy=False), flags
    first_gap = 2.0 ** (np.finfo(values.dtype).nmant + 1)
    values = values.astype(np.promote_types(values.dtype, np.float64), copy=False)
    whole, missing = np.trunc(values), np.isnan(values)
    inside = (whole >= float(least)) & (whole < float(greatest + 1))
    flags = add_flag(inside & (whole != values), FRACTION)
    flags = add_flag(inside & (np.abs(whole) >= first_gap), ROUNDED, flags)
    flags = add_flag(missing, MISSING, add_flag(~inside & ~missing, RANGE, flags))
    kept = values if storage.kind == "b" else whole  # NumPy makes any fraction True
    return np.where(inside, kept, 0).astype(storage), flags
