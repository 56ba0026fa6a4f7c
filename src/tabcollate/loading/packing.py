"""A finished batch as bytes. This is stored data: docs/sequences.md defines the format."""

from __future__ import annotations

import json
import math
import struct
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tabcollate.core.jagged import jagged_tensor
from tabcollate.errors import CollateError, CollateTypeError, in_column, quote
from tabcollate.kernels.contract import Array
from tabcollate.loading import packed_cells

_MAGIC, _FORMAT = b"TCOL", 1
_HEADER = struct.Struct("<4sIII")  # the magic, the format, the checksum, the layout's size
_CHECKED_FROM = 12
_ALIGNMENT = 64
_JSON = frozenset([type(None), bool, int, float, str])

_IN_NUMPY = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float32 float64"
# By name, the NumPy dtype that holds a torch dtype's bytes.
_CARRIERS = {name: np.dtype(name) for name in [*_IN_NUMPY.split(), "complex64", "complex128"]}
_CARRIERS["bfloat16"] = np.dtype(np.int16)
_CARRIERS |= {name: np.dtype(np.uint8) for name in dir(torch) if name.startswith("float8_")}
_VIEWS = {name: getattr(torch, name) for name in _CARRIERS if "float8" in name or name[:2] == "bf"}


def pack(batch: Any) -> bytes:
    writer = _Writer()
    layout = json.dumps(writer.node(batch, True), separators=(",", ":")).encode()
    layout += b" " * (-(_HEADER.size + len(layout)) % _ALIGNMENT)
    parts = [struct.pack("<I", len(layout)), layout, *writer.parts]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([struct.pack("<4sII", _MAGIC, _FORMAT, checksum), *parts])


def unpack(packed: memoryview) -> Any:
    """The batch, in memory of its own."""
    if len(packed) < _HEADER.size or bytes(packed[:4]) != _MAGIC:
        raise CollateError("this is no packed batch. Read the rows that collate_dataset gave.")
    _, version, checksum, size = _HEADER.unpack_from(packed)
    if version > _FORMAT:
        raise CollateError(
            f"the packed batch has format {version}, but this release reads up to {_FORMAT}. "
            "Upgrade tabcollate, or run collate_dataset again."
        )
    try:
        if version != _FORMAT or zlib.crc32(packed[_CHECKED_FROM:]) != checksum:
            raise ValueError("its checksum is wrong")
        reader = _Reader(np.frombuffer(packed, np.uint8, offset=_HEADER.size + size).copy())
        return json.loads(bytes(packed[_HEADER.size :][:size]), object_hook=reader.value)
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise CollateError(
            f"the packed batch is damaged ({str(error)[:100]}). Run collate_dataset again."
        ) from error


class _Writer:
    def __init__(self) -> None:
        self.parts: list[Any] = []
        self._size = 0
        self._groups: dict[str, int] = {}  # of jagged tensors that share offsets

    def node(self, value: Any, is_batch: bool = False) -> Any:
        """What stands for a value in the layout."""
        if type(value) in _JSON:
            return value
        if isinstance(value, Tensor):
            return self._jagged(value) if value.is_nested else self._tensor(value)
        if isinstance(value, Mapping):
            pairs = []
            for key, member in value.items():
                with in_column(key if is_batch else None):
                    pairs.append([self.node(key), self.node(member)])
            return {"dict": pairs}
        if type(value) is list:
            return value if _JSON.issuperset(map(type, value)) else list(map(self.node, value))
        if type(value) is tuple:
            return {"tuple": self.node(list(value))}
        if isinstance(value, str):
            return str(value)
        if type(value) is bytes:
            return {"bytes": [self._add(value), len(value)]}
        if isinstance(value, np.ndarray | np.generic) and value.dtype.name in _CARRIERS:
            tag = "array" if isinstance(value, np.ndarray) else "scalar"
            if not np.ma.is_masked(value):
                return {tag: self._block(value.dtype.name, np.asarray(value, value.dtype.name))}
        return packed_cells.node(value) or _refuse(value)

    def _tensor(self, tensor: Tensor) -> dict[str, Any]:
        name = str(tensor.dtype).removeprefix("torch.")
        if name not in _CARRIERS or tensor.layout != torch.strided or tensor.is_meta:
            _refuse(tensor)
        plain = (
            tensor.detach().view(getattr(torch, _CARRIERS[name].name)) if name in _VIEWS else tensor
        )
        tag = "chained" if hasattr(tensor, "is_chained") else "tensor"
        return {tag: self._block(name, plain.numpy(force=True))}

    def _jagged(self, tensor: Any) -> dict[str, Any]:
        is_plain = tensor.layout == torch.jagged and not isinstance(tensor.shape[1], int)
        if not is_plain or tensor.lengths() is not None:
            _refuse(tensor)
        group = self._groups.setdefault(str(tensor.shape[1]), len(self._groups))
        return {"jagged": [self._tensor(tensor.values()), self._tensor(tensor.offsets()), group]}

    def _block(self, name: str, array: Array) -> list[Any]:
        flat = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        return [name, list(array.shape), self._add(flat.data)]

    def _add(self, data: bytes | memoryview) -> int:
        gap = -self._size % _ALIGNMENT
        self.parts += [bytes(gap), data]
        self._size += gap + len(data)
        return self._size - len(data)


def _refuse(value: object) -> None:
    raise CollateTypeError(
        f"the {type(value).__name__} {quote(value)} can't be stored without pickle. "
        "Convert it to text or numbers, or Drop() the column."
    )


class _Reader:
    def __init__(self, data: Array) -> None:
        self._data = data
        self._offsets: dict[int, Tensor] = {}

    def value(self, node: dict[str, Any]) -> Any:
        """From an object of the layout, whose members have been read."""
        ((tag, content),) = node.items()
        if tag in ("tensor", "chained"):
            tensor = torch.from_numpy(self._array(*content))
            if content[0] in _VIEWS:
                tensor = tensor.view(_VIEWS[content[0]])
            if tag == "chained":
                tensor.is_chained = True  # type: ignore[attr-defined]
            return tensor
        if tag in ("dict", "tuple"):
            return dict(content) if tag == "dict" else tuple(content)
        if tag == "jagged":
            return self._jagged(*content)
        if tag in ("array", "scalar"):
            return self._array(*content) if tag == "array" else self._array(*content)[()]
        if tag == "bytes":
            return self._array("uint8", [content[1]], content[0]).tobytes()
        return packed_cells.value(tag, content)

    def _array(self, name: str, shape: list[int], start: int) -> Array:
        dtype = _CARRIERS[name]
        end = start + math.prod(shape) * dtype.itemsize
        if start % _ALIGNMENT or not 0 <= start <= end <= len(self._data):
            raise ValueError("a tensor lies outside its data")
        return np.ndarray(shape, dtype, self._data, start)

    def _jagged(self, values: Tensor, offsets: Tensor, group: int) -> Tensor:
        # torch lets jagged tensors be added only if their offsets are one object.
        offsets = self._offsets.setdefault(group, offsets)
        if offsets[0] < 0 or offsets[-1] > len(values) or (offsets.diff() < 0).any():
            raise ValueError("a jagged tensor's offsets lie outside its values")
        return jagged_tensor(values, offsets)
