"""Marks tensors whose first axis is not the rows, where their shape and key may not show it."""

from __future__ import annotations

from typing import Any, Final

from torch import Tensor

MARK: Final = "is_chained"  # the attribute
# Its value on what holds for one batch only, so that batches can't be joined either.
WHOLE_BATCH: Final = "whole batch"


def mark(tensor: Tensor, value: bool | str = True) -> Tensor:
    setattr(tensor, MARK, value)
    return tensor


def is_of_whole_batch(leaf: Any) -> bool:
    return getattr(leaf, MARK, None) == WHOLE_BATCH


def keep_mark(old: Any, new: Tensor) -> Tensor:
    return mark(new, getattr(old, MARK)) if hasattr(old, MARK) else new
