"""A finished batch as bytes. This is stored data: docs/packed_batches.md defines the format."""

from __future__ import annotations

import json
import math
import struct
import zlib
from collections.abc import Hashable, Mapping
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from tabcollate.core.jagged import has_ragged_rows, jagged_tensor
from tabcollate.core.marks import MARK, WHOLE_BATCH, is_of_whole_batch, mark
from tabcollate.errors import CollateError, CollateTypeError, in_column, quote
from tabcollate.kernels.contract import Array
from tabcollate.loading import packed_cells

_MAGIC, _FORMAT = b"TCOL", 1
_HEADER = struct.Struct("<4sIII")  # the magic, the format, and the layout's size and checksum
_ALIGNMENT = 64
_JSON = frozenset([type(None), bool, int, float, str])
_DAMAGE = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)

# The dtypes that NumPy lacks, and for every dtype the NumPy one that holds its bytes.
_TORCH_ONLY = {
    name: getattr(torch, name) for name in dir(torch) if name.startswith(("float8_", "bfloat16"))
}
_IN_NUMPY = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float32 float64"
_STORAGE = {name: np.dtype(name) for name in [*_IN_NUMPY.split(), "complex64", "complex128"]}
_STORAGE |= {name: np.dtype(f"i{dtype.itemsize}") for name, dtype in _TORCH_ONLY.items()}


def pack(batch: Any) -> bytes:
    writer = _Writer()
    layout = json.dumps(writer.node(batch, is_batch=True), separators=(",", ":")).encode()
    layout += b" " * (-(_HEADER.size + len(layout)) % _ALIGNMENT)
    # A checksum of the data too would cost the reader as much as collating the batch.
    header = _HEADER.pack(_MAGIC, _FORMAT, len(layout), zlib.crc32(layout))
    return b"".join([header, layout, *writer.parts])


def unpack(packed: memoryview) -> Any:
    """The batch, in memory of its own."""
    if len(packed) < _HEADER.size or bytes(packed[:4]) != _MAGIC:
        raise CollateError("this is no packed batch. Read the rows that collate_dataset gave.")
    _, version, size, checksum = _HEADER.unpack_from(packed)
    if version > _FORMAT:
        raise CollateError(
            f"the packed batch has format {version}, but this release reads up to {_FORMAT}. "
            "Upgrade tabcollate, or run collate_dataset again."
        )
    layout = bytes(packed[_HEADER.size : _HEADER.size + size])
    try:
        if version != _FORMAT or zlib.crc32(layout) != checksum:
            raise ValueError("its header does not match its layout")
        return json.loads(layout, object_hook=_Reader(packed[_HEADER.size + size :]).value)
    except _DAMAGE as error:
        raise CollateError(
            f"the packed batch is damaged ({str(error)[:100]}). Run collate_dataset again."
        ) from error


class _Writer:
    def __init__(self) -> None:
        self.parts: list[bytes | memoryview] = []
        self._size = 0
        self._groups: dict[str, int] = {}  # of jagged tensors that share offsets

    def node(self, value: Any, is_batch: bool = False) -> Any:
        """What stands for a value in the layout."""
        if type(value) in _JSON:
            return value
        if isinstance(value, Tensor):
            return self._jagged(value) if value.is_nested else self._tensor(value)
        if isinstance(value, Mapping):
            return self._dict(value, is_batch)
        if type(value) is list:
            return value if _JSON.issuperset(map(type, value)) else list(map(self.node, value))
        if type(value) is tuple:
            return {"tuple": self.node(list(value))}
        if isinstance(value, str):
            return str.__str__(value)
        if type(value) is bytes:
            return {"bytes": self._block("uint8", [len(value)], [np.frombuffer(value, np.uint8)])}
        is_numpy = isinstance(value, np.ndarray | np.generic) and not np.ma.is_masked(value)
        if is_numpy and (name := value.dtype.name) in _STORAGE:
            tag = "array" if isinstance(value, np.ndarray) else "scalar"
            return {tag: self._block(name, list(value.shape), [np.asarray(value, name)])}
        return packed_cells.node(value) or _refuse(value)

    def _dict(self, batch: Mapping[Any, Any], is_batch: bool) -> dict[str, Any]:
        """Tensors of one dtype and shape are stored together, which is quicker to read."""
        keys, values = list(batch), list(batch.values())
        alike: dict[Hashable, list[int]] = {}
        for place, value in enumerate(values):
            kind = (value.dtype, value.shape) if _can_stack(value) else place
            alike.setdefault(kind, []).append(place)
        groups = []
        for places in alike.values():
            members = [values[place] for place in places]
            with in_column(keys[places[0]] if is_batch else None):
                nodes = self._stack(members) if len(members) > 1 else [self.node(members[0])]
            groups.append([places, nodes])
        return {"dict": [self.node(keys), groups]}

    def _stack(self, tensors: list[Tensor]) -> dict[str, Any]:
        shape = [len(tensors), *tensors[0].shape]
        return {"stack": self._block(_name(tensors[0]), shape, list(map(_in_numpy, tensors)))}

    def _tensor(self, tensor: Tensor) -> dict[str, Any]:
        tag = "chained" if hasattr(tensor, MARK) else "tensor"
        tag = "whole_batch" if is_of_whole_batch(tensor) else tag
        return {tag: self._block(_name(tensor), list(tensor.shape), [_in_numpy(tensor)])}

    def _jagged(self, tensor: Any) -> dict[str, Any]:
        if not has_ragged_rows(tensor) or tensor.lengths() is not None:
            _refuse(tensor)
        group = self._groups.setdefault(str(tensor.shape[1]), len(self._groups))
        return {"jagged": [self._tensor(tensor.values()), self._tensor(tensor.offsets()), group]}

    def _block(self, name: str, shape: list[int], arrays: list[Array]) -> list[Any]:
        gap = -self._size % _ALIGNMENT
        start = self._size + gap
        self.parts.append(bytes(gap))
        self.parts += [
            np.ascontiguousarray(each).reshape(-1).view(np.uint8).data for each in arrays
        ]
        self._size = start + sum(each.nbytes for each in arrays)
        return [name, shape, start]


def _can_stack(value: object) -> bool:
    if type(value) is not Tensor or value.is_nested or hasattr(value, MARK):
        return False
    return value.ndim > 0 and value.numel() > 0


def _name(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _in_numpy(tensor: Tensor) -> Array:
    name = _name(tensor)
    if name not in _STORAGE or tensor.layout != torch.strided or tensor.is_meta:
        _refuse(tensor)
    if name in _TORCH_ONLY:
        tensor = tensor.detach().view(getattr(torch, _STORAGE[name].name))
    return tensor.numpy(force=True)


def _refuse(value: object) -> NoReturn:
    raise CollateTypeError(
        f"the {type(value).__name__} {quote(value)} can't be stored without pickle. "
        "Convert it to text or numbers, or Drop() the column."
    )


class _Reader:
    def __init__(self, data: memoryview) -> None:
        # Arrow's pool aligns its memory and reuses it, which spares a large batch its page faults.
        self._data = np.frombuffer(pa.allocate_buffer(len(data)), np.uint8)
        self._data[:] = np.frombuffer(data, np.uint8)
        self._offsets: dict[int, Tensor] = {}

    def value(self, node: dict[str, Any]) -> Any:
        """From an object of the layout, whose members have been read."""
        ((tag, content),) = node.items()
        match tag:
            case "tensor":
                return self._tensor(*content)
            case "chained":
                return mark(self._tensor(*content))
            case "whole_batch":
                return mark(self._tensor(*content), WHOLE_BATCH)
            case "stack":
                return self._stack(*content)
            case "dict":
                keys, groups = content
                values: dict[int, Any] = {}
                for places, members in groups:
                    values.update(zip(places, members, strict=True))
                return {key: values[place] for place, key in enumerate(keys)}
            case "tuple":
                return tuple(content)
            case "jagged":
                return self._jagged(*content)
            case "array":
                return self._array(*content)
            case "scalar":
                return self._array(*content)[()]
            case "bytes":
                return self._array(*content).tobytes()
        return packed_cells.value(tag, content)

    def _tensor(self, name: str, shape: list[int], start: int) -> Tensor:
        tensor = torch.from_numpy(self._array(name, shape, start))
        return tensor.view(_TORCH_ONLY[name]) if name in _TORCH_ONLY else tensor

    def _stack(self, name: str, shape: list[int], start: int) -> list[Tensor]:
        if 0 in shape:
            raise ValueError("a stack of tensors is empty")
        tensors = list(map(torch.from_numpy, self._array(name, shape, start)))
        if name in _TORCH_ONLY:
            return [each.view(_TORCH_ONLY[name]) for each in tensors]
        return tensors

    def _array(self, name: str, shape: list[int], start: int) -> Array:
        dtype = _STORAGE[name]
        end = start + math.prod(shape) * dtype.itemsize
        if start % _ALIGNMENT or not 0 <= start <= end <= len(self._data):
            raise ValueError("a tensor lies outside its data")
        if start == end:  # torch.save refuses tensors of two dtypes at one address
            return np.empty(shape, dtype)
        view: Array = np.ndarray(shape, dtype, self._data, start)
        return view

    def _jagged(self, values: Tensor, offsets: Tensor, group: int) -> Tensor:
        # torch lets jagged tensors be added only if their offsets are one object.
        offsets = self._offsets.setdefault(group, offsets)
        if offsets[0] < 0 or offsets[-1] > len(values) or (offsets.diff() < 0).any():
            raise ValueError("a jagged tensor's offsets lie outside its values")
        return jagged_tensor(values, offsets)
