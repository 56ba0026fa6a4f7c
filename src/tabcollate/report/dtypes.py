"""Says what float32 would do to a column's numbers, and chooses the dtype that keeps them."""

from __future__ import annotations

from typing import Literal

import numpy as np
import torch

from tabcollate.kernels.contract import OVERFLOW
from tabcollate.report import names
from tabcollate.report.measure import DAMAGE, RecipeOptions, Values, read
from tabcollate.report.profile import Profile

_EXACT_IN_FLOAT64 = 2**53


def float32_loss(profile: Profile, numbers: Values) -> Literal["inexact", "overflow"] | None:
    if not numbers.is_large:
        return None
    flags = read(numbers.cells, {**numbers.options, "dtype": torch.float32}).flags
    if flags & DAMAGE:
        return "overflow" if flags & OVERFLOW else "inexact"
    is_rounded = (numbers.present.astype(np.float32) != numbers.present).any()
    needs_digits = _were_integers(profile, numbers) or _is_named_exact(profile)
    return "inexact" if is_rounded and needs_digits else None


def exact_options(profile: Profile, numbers: Values, is_lossy: bool) -> RecipeOptions | None:
    """Those of a recipe that keeps every value, if there is one."""
    is_complete = numbers.present.size > 0 and not numbers.has_missing
    if profile.leaf_type == "bool" and is_complete and numbers.is_binary:
        return {**numbers.options, "dtype": torch.bool}
    attempts: list[RecipeOptions] = []
    are_integers = profile.leaf_type == "integer" and (is_complete or numbers.is_large)
    if "time_unit" in numbers.options:
        units = (numbers.options["time_unit"], "us", "ns")
        attempts = [{**numbers.options, "dtype": torch.int64, "time_unit": unit} for unit in units]
    elif numbers.is_whole and (are_integers or is_lossy or _were_integers(profile, numbers)):
        attempts = [{**numbers.options, "dtype": each} for each in (torch.int64, torch.uint64)]
    for options in attempts:
        integers = read(numbers.cells, options)
        if integers.bad_cell is None and not integers.flags & DAMAGE:
            return {**options, "fill": _unused_value(integers) if integers.has_missing else None}
    if not is_lossy and not (numbers.is_large and _is_named_exact(profile)):
        return numbers.options
    return None if numbers.flags & DAMAGE else {**numbers.options, "dtype": torch.float64}


def _were_integers(profile: Profile, numbers: Values) -> bool:
    """pandas makes floats of integers beside a NaN, and then no reader knows them for integers."""
    is_in_range = numbers.is_large and numbers.magnitude <= _EXACT_IN_FLOAT64
    is_whole = numbers.present.size > 0 and numbers.is_whole
    return is_whole and (is_in_range or names.may_be_id(profile.name))


def _is_named_exact(profile: Profile) -> bool:
    return names.is_time(profile.name) or names.may_be_id(profile.name)


def _unused_value(integers: Values) -> int:
    """One that stands out."""
    if integers.present.dtype == np.int64 and integers.present.min(initial=0) >= 0:
        return -1
    taken, value = set(integers.present.tolist()), int(np.iinfo(integers.present.dtype).min)
    while value in taken:
        value += 1
    return value
