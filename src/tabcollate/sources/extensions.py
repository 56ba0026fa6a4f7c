"""Arrow extension types whose storage alone would be misread: tensors and pickled objects."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from tabcollate.errors import CollateError
from tabcollate.kernels.contract import Array, corrupt
from tabcollate.sources import buffers

if TYPE_CHECKING:
    from typing_extensions import Self

FIXED_TENSORS = ("ray.data.arrow_tensor", "ray.data.arrow_tensor_v2", "arrow.fixed_shape_tensor")
TENSORS = {*FIXED_TENSORS, "ray.data.arrow_variable_shaped_tensor", "arrow.variable_shape_tensor"}
PICKLED = "ray.data.arrow_pickled_object"
_LOAD_RAY = "Import ray.data before reading the data, so that Ray registers the type."


class Unregistered(pa.ExtensionType):  # type: ignore[misc]
    """Stands for one of these types in data that was read while Ray was not loaded."""

    def __init__(self, storage: pa.DataType, name: str, metadata: bytes) -> None:
        self.metadata = metadata
        super().__init__(storage, name)

    def __arrow_ext_serialize__(self) -> bytes:
        return self.metadata

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: pa.DataType, metadata: bytes) -> Self:
        # Arrow calls this whenever it remakes the Python object, and does not pass the name.
        name, _, own = metadata.partition(b"\n")
        return cls(storage, name.decode(), name + b"\n" + own)

    @classmethod
    def of(cls, field: pa.Field) -> Self | None:
        metadata = field.metadata or {}
        name = metadata.get(b"ARROW:extension:name", b"")
        is_ours = name.decode("latin-1") in {*TENSORS, PICKLED, buffers.BFLOAT16}
        if not is_ours or isinstance(field.type, pa.BaseExtensionType):
            return None
        own = metadata.get(b"ARROW:extension:metadata", b"")
        return cls.__arrow_ext_deserialize__(field.type, name + b"\n" + own)

    @property
    def shape(self) -> list[int]:
        try:
            return [int(size) for size in json.loads(self.metadata.partition(b"\n")[2])]
        except (ValueError, TypeError):
            raise CollateError(f"the shape of Ray's tensors can't be read. {_LOAD_RAY}") from None


def fixed_shape(kind: pa.DataType) -> tuple[int, ...] | None:
    """That of tensors which are stored as flat lists, row by row."""
    if getattr(kind, "extension_name", None) not in FIXED_TENSORS or type(kind) is Unregistered:
        return None
    order = getattr(kind, "permutation", None) or []
    return tuple(kind.shape) if order == sorted(order) else None


def pickled_objects(array: pa.ExtensionArray) -> list[Any]:
    """Only the registered type unpickles. A name alone is no reason to."""
    if isinstance(array.type, Unregistered):
        raise CollateError(f"the column holds pickled objects. {_LOAD_RAY}")
    if not buffers.validated(array).null_count:
        return list(array.to_pylist())
    objects = iter(array.drop_null().to_pylist())  # Ray 2.49 fails on a null
    return [next(objects) if valid else None for valid in array.is_valid().to_pylist()]


class TensorParts(NamedTuple):
    items: pa.Array  # of all tensors, flat and in row-major order
    shapes: Array  # one row for each tensor; zeros for a null
    present: Array


def tensor_parts(array: pa.ExtensionArray) -> TensorParts:
    storage, kind = array.storage, array.type
    null = buffers.nulls(storage)
    present = np.ones(len(array), bool) if null is None else ~null
    if kind.extension_name in FIXED_TENSORS:
        offsets, items = buffers.list_parts(storage)
        shapes = present[:, None] * np.array(kind.shape, np.int64)
    else:
        if "permutation" in str(kind):
            raise CollateError(
                "variable-shape tensors with a permutation can't be read. Apply it first."
            )
        fields = buffers.struct_fields(storage)
        offsets, items = buffers.list_parts(fields["data"])
        shapes, present = _shapes(fields["shape"])
    counts = shapes.prod(axis=1, dtype=np.float64) * present
    wrong = (counts != offsets[1:] - offsets[:-1]) | (shapes < 0).any(axis=1)
    if wrong.any():
        raise corrupt(int(wrong.argmax()))
    if pa.types.is_fixed_size_binary(items.type) and kind.extension_name.startswith("ray."):
        # Ray stores NumPy's strings as they lie in memory, in UTF-32.
        texts = buffers.fixed_width(items, np.dtype(f"U{items.type.byte_width // 4}"))
        items = pa.array(texts.tolist(), pa.large_string())
    if order := getattr(kind, "permutation", None):
        places = np.arange(len(items)).reshape(int(present.sum()), *kind.shape)
        items = items.take(places.transpose(0, *(axis + 1 for axis in order)).ravel())
        shapes = shapes[:, order]
    return TensorParts(items, shapes, present)


def _shapes(column: pa.Array) -> tuple[Array, Array]:
    offsets, sizes = buffers.list_parts(column)
    ranks = offsets[1:] - offsets[:-1]
    present, rank = ranks > 0, int(ranks.max(initial=1))
    if sizes.null_count or (ranks[present] != rank).any():
        raise corrupt(None)
    shapes = np.zeros((len(ranks), rank), np.int64)
    shapes[present] = sizes.to_numpy().reshape(-1, rank)
    return shapes, present
