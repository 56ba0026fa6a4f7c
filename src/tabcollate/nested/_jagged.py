"""Row operations that torch lacks for jagged tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tabcollate.core.jagged import has_ragged_rows, jagged_tensor
from tabcollate.errors import CollateTypeError
from tabcollate.nested._promotion import in_one_dtype


def is_jagged(leaf: object) -> bool:
    return isinstance(leaf, Tensor) and leaf.is_nested


def refuse(leaf: object) -> None:
    """Stop an operation that needs rows of one length."""
    if is_jagged(leaf):
        raise CollateTypeError(
            "this needs rows of one length, but the tensor is jagged. "
            "Collate it with Pad, or call its to_padded_tensor()."
        )


def _unpack(tensor: Any) -> tuple[Tensor, Tensor, Tensor]:
    """The values, and each row's start and length."""
    if not has_ragged_rows(tensor):
        raise CollateTypeError(
            "a nested tensor must have the torch.jagged layout and be ragged along axis 1."
        )
    offsets, lengths = tensor.offsets(), tensor.lengths()
    return tensor.values(), offsets[:-1], offsets.diff() if lengths is None else lengths


def _pack(values: Tensor, lengths: Tensor) -> Tensor:
    offsets = torch.cat([lengths.new_zeros(1), lengths.cumsum(0, dtype=lengths.dtype)])
    return jagged_tensor(values, offsets)


def _gather(values: Tensor, starts: Tensor, lengths: Tensor, step: int = 1) -> Tensor:
    before = lengths.cumsum(0) - lengths
    shifts = (starts - before * step).repeat_interleave(lengths)
    places = shifts + torch.arange(len(shifts), device=shifts.device) * step
    return _pack(values.index_select(0, places), lengths)


def take(tensor: Tensor, index: Tensor) -> Tensor:
    """The rows at `index`."""
    values, starts, lengths = _unpack(tensor)
    index = index.to(starts.device)
    return _gather(values, starts.index_select(0, index), lengths.index_select(0, index))


def slice_each(tensor: Tensor, part: slice) -> Tensor:
    """Each row, sliced by its own length."""
    values, starts, lengths = _unpack(tensor)
    kept = [range(length)[part] for length in lengths.tolist()]
    starts = starts + starts.new_tensor([places.start for places in kept])
    lengths = lengths.new_tensor([len(places) for places in kept])
    return _gather(values, starts, lengths, int(part.step or 1))


def cat(tensors: Sequence[Tensor]) -> Tensor:
    """The rows of all the tensors."""
    if not all(map(is_jagged, tensors)):
        raise CollateTypeError("is jagged in only some batches. Collate them all the same way.")
    # Gathering closes the gaps that a narrowed tensor has between its rows.
    values, _, lengths = zip(*(_unpack(_gather(*_unpack(each))) for each in tensors), strict=True)
    return _pack(torch.cat(list(in_one_dtype(values))), torch.cat(lengths))


def add_empty_rows(tensor: Tensor, count: int) -> Tensor:
    values, starts, lengths = _unpack(tensor)
    zeros = starts.new_zeros(count)
    return _gather(values, torch.cat([starts, zeros]), torch.cat([lengths, zeros]))
