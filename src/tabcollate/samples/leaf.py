"""Collates what no recipe wraps by torch's own function, and finds the sample that it refuses."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch.utils.data import default_collate

from tabcollate.errors import CollateRuntimeError, CollateTypeError, quote

_TORCH_ERRORS = (RuntimeError, TypeError, ValueError, OverflowError)


def collate_leaf(items: Sequence[Any]) -> Any:
    first = items[0]
    if isinstance(first, np.ndarray):  # torch refuses negative strides
        items = [a.copy() if min(getattr(a, "strides", ()), default=0) < 0 else a for a in items]
    try:
        return default_collate(items)  # type: ignore[arg-type]
    except _TORCH_ERRORS as error:
        cls = CollateTypeError if isinstance(error, TypeError) else CollateRuntimeError
        shape = getattr(first, "shape", ())
        for row, item in enumerate(items):
            if getattr(item, "shape", ()) != shape and hasattr(item, "shape"):
                raise CollateRuntimeError(
                    f"this sample has shape {tuple(item.shape)}, but the first has {tuple(shape)}. "
                    "Wrap the field in pad() or chain().",
                    row=row,
                ) from error
        row = bisect.bisect_left(range(len(items) - 1), True, key=lambda n: _fails(items[: n + 1]))
        raise cls(
            f"{quote(items[row])} can't be collated: {str(error)[:200]}. "
            "Convert it, or wrap it in a recipe such as Keep().",
            row=row,
        ) from error


def _fails(items: Sequence[Any]) -> bool:
    try:
        default_collate(list(items))
    except _TORCH_ERRORS:
        return True
    return False
