"""Keeps a Parquet file from running code.

The file's footer holds an Arrow schema, which may name any registered extension type. Arrow builds
such a type as it opens the file, and some of Ray's versions unpickle there; Ray's object type
unpickles its cells. So the names are hidden from Arrow, and only harmless types are put back.
"""

from __future__ import annotations

import base64
import itertools
import re
from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyarrow.parquet import FileMetaData, read_metadata

from tabcollate.errors import CollateError

_NAME, _HIDDEN = b"ARROW:extension:name", b"ARROW:extension:hide"  # of equal length
_PICKLED = (b"ray.data.arrow_pickled_object", b"arrow.py_extension_type")
_HARMLESS = re.compile(rb"arrow\.\w+|pandas\.(period|interval)|ray\.data\.arrow_\w*tensor(_v2)?")
_JSON_SHAPE = re.compile(rb"([][\d, ]|null)+")
_DAMAGED = "this is not a Parquet file, or its end is damaged or encrypted. Write it again."


def safe_metadata(file: pa.NativeFile) -> FileMetaData:
    """The file's metadata, in which each extension type is only its storage."""
    end = file.seek(max(0, file.size() - 8))
    size = int.from_bytes(file.read(4), "little")
    if file.read() != b"PAR1" or size > end:
        raise CollateError(_DAMAGED)
    file.seek(end - size)
    footer = file.read()
    for schema in _schemas(footer):
        footer = footer.replace(schema, _hide(schema))
    if any(schema != _hide(schema) for schema in _schemas(footer)):
        raise CollateError(_DAMAGED)
    return _parse(footer)


def safe_ipc_schema(file: pa.NativeFile) -> pa.Schema:
    """The schema of an Arrow or Feather file, in which each extension type is only its storage."""
    end = file.seek(max(0, file.size() - 10))
    file.seek(max(0, end - int.from_bytes(file.read(4), "little")))
    return pa.ipc.open_file(b"ARROW1\0\0" + file.read().replace(_NAME, _HIDDEN)).schema


def _parse(footer: bytes) -> FileMetaData:
    return read_metadata(pa.BufferReader(b"PAR1" + footer))


def _schemas(footer: bytes) -> list[bytes]:
    """In base64. Arrow doesn't read them under other keys, which must be as long, and distinct."""
    count = itertools.count()
    renamed = re.sub(b"ARROW:schema", lambda _: b"ARROW:%06d" % next(count), footer)
    entries = _parse(renamed).metadata or {}
    return [value for key, value in entries.items() if re.fullmatch(rb"ARROW:\d+", key)]


def _hide(schema: bytes) -> bytes:
    try:
        return base64.b64encode(base64.b64decode(schema).replace(_NAME, _HIDDEN))
    except ValueError:
        raise CollateError(_DAMAGED) from None


def _extensions(field: pa.Field) -> Iterator[tuple[bytes, bytes]]:
    """The name and metadata of each hidden type, at any depth."""
    if _HIDDEN in (metadata := field.metadata or {}):
        yield metadata[_HIDDEN], metadata.get(b"ARROW:extension:metadata", b"")
    for index in range(field.type.num_fields):
        yield from _extensions(field.type.field(index))


def safe_schema(metadata: FileMetaData) -> tuple[pa.Schema, dict[str, str]]:
    """The schema with harmless types put back, and the types of pickled columns, now null."""
    stored = written = metadata.schema.to_arrow_schema()
    if encoded := (metadata.metadata or {}).get(b"ARROW:schema"):
        # Old versions of Arrow lose the names of types inside maps.
        written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(encoded)))
    if len(written) != len(stored):
        written = stored
    fields, pickled = [], {}
    for field, origin in zip(stored, written, strict=True):
        types = [*_extensions(field), *_extensions(origin)]
        if unsafe := [name for name, detail in types if _is_pickled(name, detail)]:
            field, pickled[field.name] = pa.field(field.name, pa.null()), unsafe[0].decode()
        elif types and all(_HARMLESS.fullmatch(name) for name, _ in types):
            try:
                field = _renamed(field, _HIDDEN, _NAME)
            except (ValueError, TypeError):
                raise CollateError(_DAMAGED) from None
        fields.append(field)
    return pa.schema(fields, stored.metadata), pickled


def pickled_columns(schema: pa.Schema) -> dict[str, str]:
    """With their types, for a schema that Arrow has already built."""
    return pickled_among(_renamed(field, _NAME, _HIDDEN) for field in schema)


def pickled_among(hidden: Iterable[pa.Field]) -> dict[str, str]:
    types = ((field.name, *each) for field in hidden for each in _extensions(field))
    return {column: name.decode() for column, name, detail in types if _is_pickled(name, detail)}


def _renamed(field: pa.Field, old: bytes, new: bytes) -> pa.Field:
    message = pa.schema([field]).serialize().to_pybytes().replace(old, new)
    return pa.ipc.read_schema(pa.py_buffer(message)).field(0)


def _is_pickled(name: bytes, metadata: bytes) -> bool:
    is_rays_tensor = name.startswith(b"ray.") and bool(_HARMLESS.fullmatch(name))
    return name in _PICKLED or (is_rays_tensor and not _JSON_SHAPE.fullmatch(metadata))
