"""Makes torch's jagged tensors."""

from __future__ import annotations

import torch


def jagged_tensor(values: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
    # Without these bounds, torch pads every row to the length of all the values.
    low, high = (None, None) if offsets.is_meta else _bounds(offsets)
    return torch.nested.nested_tensor_from_jagged(
        values, offsets.to(values.device), min_seqlen=low, max_seqlen=high
    )


def has_ragged_rows(tensor: torch.Tensor) -> bool:
    """Whether it is jagged along axis 1, whose size torch then gives as a symbol."""
    return tensor.layout == torch.jagged and not isinstance(tensor.shape[1], int)


def _bounds(offsets: torch.Tensor) -> list[int]:
    return list(map(int, offsets.diff().aminmax())) if len(offsets) > 1 else [0, 0]
