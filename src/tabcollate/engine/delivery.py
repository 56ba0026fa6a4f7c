"""Takes a batch's many small tensors to another process or to a GPU in few pieces."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from multiprocessing.reduction import ForkingPickler
from typing import Any, TypeAlias

import numpy as np
import torch

from tabcollate.core.marks import MARK, keep_mark, mark

_ALIGNMENT = 64  # bytes
_SMALL = 1 << 20  # bytes; beside the values of a larger tensor, its fixed costs are little
_AS_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def _is_plain(value: object) -> bool:
    """Whether its dtype, shape, values and mark are all that there is to it."""
    if type(value) is not torch.Tensor or value.layout is not torch.strided or not value.is_cpu:
        return False
    is_special = value.requires_grad or value.is_nested or value.is_quantized or value.is_complex()
    return not is_special and not value.is_neg()


def _starts(sizes: Sequence[int], alignment: int) -> list[int]:
    """The last is the size of all."""
    starts = [0]
    for size in sizes:
        starts.append(starts[-1] + size + -size % alignment)
    return starts


class WorkerOutputs(dict[Any, Any]):
    """What a DataLoader's worker collates. It arrives as a plain dict.

    torch sends each tensor as a piece of shared memory of its own, which takes half a millisecond
    and an open file. These share one.
    """

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


# A tensor's first byte, its shape, its dtype and its mark.
_Place: TypeAlias = tuple[int, tuple[int, ...], torch.dtype, bool | str | None]


def _send(outputs: WorkerOutputs) -> tuple[Any, ...]:
    plain = {key: value for key, value in outputs.items() if _is_plain(value)}
    starts = _starts([tensor.nbytes for tensor in plain.values()], _ALIGNMENT)
    # As torch's own collate does, to write straight into shared memory.
    storage = torch.UntypedStorage._new_shared(starts[-1] or 1)  # type: ignore[no-untyped-call]
    memory = torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage)
    array, places = memory.numpy(), {}
    for start, (key, tensor) in zip(starts, plain.items(), strict=False):
        values = tensor.view(_AS_INTEGERS[tensor.itemsize]).numpy()
        np.ndarray(values.shape, values.dtype, array, start)[...] = values
        places[key] = start, values.shape, tensor.dtype, getattr(tensor, MARK, None)
    return _receive, (memory, {**outputs, **dict.fromkeys(places)}, places)


def _receive(
    memory: torch.Tensor, outputs: dict[Any, Any], places: dict[Any, _Place]
) -> dict[Any, Any]:
    """By way of NumPy, since torch's views would share a storage and a version counter."""
    array = memory.numpy()
    for key, (start, shape, dtype, own_mark) in places.items():
        values = np.ndarray(shape, f"i{dtype.itemsize}", array, start)
        if values.nbytes < _SMALL:  # so that keeping the labels, say, does not keep the batch
            values = values.copy()
        tensor = outputs[key] = torch.from_numpy(values).view(dtype)
        if own_mark is not None:
            mark(tensor, own_mark)
    return outputs


ForkingPickler.register(WorkerOutputs, _send)


def to_device(values: list[Any], device: torch.device) -> list[Any]:
    """Small tensors of one dtype go to a GPU in one copy. What is no tensor stays as it is."""
    moved, together = list(values), defaultdict[torch.dtype, list[int]](list)
    for place, value in enumerate(values):
        if device.type == "cuda" and _is_plain(value) and 0 < value.nbytes < _SMALL:
            together[value.dtype].append(place)
        elif isinstance(value, torch.Tensor):
            moved[place] = keep_mark(value, value.to(device))
    for places in together.values():
        copies = copy_together([values[place] for place in places], device)
        for place, copy in zip(places, copies, strict=True):
            moved[place] = copy
    return moved


def copy_together(tensors: list[torch.Tensor], device: torch.device) -> list[torch.Tensor]:
    """They must have one dtype, since `torch.save` refuses a storage that has two."""
    dtype, is_gpu = tensors[0].dtype, device.type == "cuda"
    starts = _starts([tensor.numel() for tensor in tensors], _ALIGNMENT // dtype.itemsize)
    joined = torch.empty(starts[-1], dtype=dtype, device="cpu", pin_memory=is_gpu)
    places = [
        joined[start : start + tensor.numel()].view(tensor.shape).copy_(tensor)
        for start, tensor in zip(starts, tensors, strict=False)
    ]
    joined = joined.to(device)
    storage = joined.untyped_storage()
    # Unlike views, these have a version counter each.
    return [
        keep_mark(tensor, joined.new_empty(0).set_(storage, start, place.shape, place.stride()))
        for start, tensor, place in zip(starts, tensors, places, strict=False)
    ]
