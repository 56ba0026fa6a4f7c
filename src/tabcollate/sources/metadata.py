"""What a schema's metadata says of its columns: pandas' index, and what `parse` noted there."""

from __future__ import annotations

import ast
import contextlib
import json
import re
from collections.abc import Collection, Container, Hashable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.errors import CollateError
from tabcollate.sources import syntax

NAME, RECIPE = b"tabcollate.name", b"tabcollate.recipe"
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
_MISFORMED = (ValueError, KeyError, TypeError, RecursionError)


def index_columns(schema: pa.Schema) -> list[str]:
    """The columns in which a pandas frame's index is stored. A range has none."""
    with contextlib.suppress(*_MISFORMED):
        names = json.loads(schema.metadata[b"pandas"])["index_columns"]
        return [name for name in names if isinstance(name, str)]
    return []


def naming_index(names: Sequence[Hashable]) -> dict[bytes, bytes]:
    """The metadata from which `index_columns` and pandas tell that these were the index."""
    untyped = {"pandas_type": "object", "numpy_type": "object", "metadata": None}
    columns = [{"name": name, "field_name": name, **untyped} for name in names]
    return {b"pandas": json.dumps({"index_columns": list(names), "columns": columns}).encode()}


def is_index(name: Hashable, stored: Container[Hashable]) -> bool:
    """`stored` is from `index_columns`. An unnamed index is known without the metadata, too."""
    return name in stored or (isinstance(name, str) and bool(_PANDAS_INDEX.fullmatch(name)))


def with_types_changed(metadata: dict[bytes, bytes], names: Collection[str]) -> dict[bytes, bytes]:
    """pandas' description of these columns' old types would mislead `to_pandas`."""
    with contextlib.suppress(*_MISFORMED):
        frame = json.loads(metadata[b"pandas"])
        for column in frame["columns"]:
            if column["field_name"] in names:
                column.update(pandas_type="object", numpy_type="object", metadata=None)
        return metadata | {b"pandas": json.dumps(frame).encode()}
    return metadata


def field_named(name: Hashable, kind: pa.DataType) -> pa.Field:
    """Arrow's names are strings, so any other is noted beside its text."""
    if isinstance(name, str):
        return pa.field(name, kind)
    name = name.item() if isinstance(name, np.generic) else name
    field = pa.field(str(name), kind, metadata={NAME: repr(name)})
    if name_of(field) != name:
        raise CollateError("Arrow can't hold this name. Rename the column.", column=name)
    return field


def name_of(field: pa.Field) -> Any:
    if field.metadata and NAME in field.metadata:
        with contextlib.suppress(*syntax.ERRORS):
            name = ast.literal_eval(syntax.tree_of(field.metadata[NAME].decode(), 1000))
            # A column that was renamed since keeps its metadata.
            return next(iter({name})) if str(name) == field.name else field.name
    return field.name
