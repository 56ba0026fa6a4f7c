"""Reads pyarrow's and Hugging Face's datasets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from tabcollate.errors import CollateError, quote
from tabcollate.files.messages import in_file
from tabcollate.files.pickles import (
    pickled_among,
    pickled_columns,
    safe_ipc_schema,
    safe_metadata,
    safe_schema,
)
from tabcollate.files.request import Piece, Request, rows_and_bytes
from tabcollate.sources.extensions import PICKLED


def read_arrow_dataset(dataset: Any, request: Request) -> Iterator[Piece]:
    """Pickled columns are null."""
    schema, pickled = dataset.schema, pickled_columns(dataset.schema)
    request.pickled.update(pickled)
    options = {
        "columns": [name for name in schema.names if name not in pickled],
        "batch_size": request.step(),
        "batch_readahead": 1,
        "fragment_readahead": 1,
        "use_threads": False,
    }
    _refuse_pickled_types(dataset)
    try:
        parts = [(each, {"schema": schema}) for each in dataset.get_fragments()]
    except ValueError:  # it has a filter, so a row's place in its file is not known
        parts = []
    for part, more in parts or [(dataset, {})]:
        file = getattr(part, "path", None)
        with in_file(file or "the dataset"):
            scanner = part.scanner(**options, **more)
            for group in request.groups(scanner.to_batches(), rows_and_bytes):
                table = pa.Table.from_batches(group, scanner.projected_schema)
                for name in pickled:
                    table = table.add_column(schema.names.index(name), name, pa.nulls(len(table)))
                yield Piece(table.replace_schema_metadata(schema.metadata), file)


def _refuse_pickled_types(dataset: Any) -> None:
    """Arrow builds every type of a file as it opens it, even those of columns not asked for."""
    for child in getattr(dataset, "children", ()):
        _refuse_pickled_types(child)
    kind = getattr(getattr(dataset, "format", None), "default_extname", "")
    for fragment in _fragments(dataset) if kind in ("parquet", "arrow", "feather") else ():
        with in_file(fragment.path), fragment.open() as file:
            if kind == "parquet":
                found = safe_schema(safe_metadata(file))[1]
            else:
                found = pickled_among(safe_ipc_schema(file))
            if columns := [column for column, name in found.items() if name != PICKLED]:
                raise CollateError(
                    f"the type of the column {quote(columns[0])} is a pickle, which can run code. "
                    "If you trust the file, pass dataset.to_batches(). Or pass the path of a "
                    "local Parquet file or folder, and the column is left unread."
                )


def _fragments(dataset: Any) -> list[Any]:
    """Those that its filter does not rule out. Arrow's public method refuses such a dataset."""
    if dataset.filesystem is None:  # made of buffers
        return []
    return list(dataset._get_fragments(dataset._scan_options.get("filter")))


def read_hugging_face(dataset: Any, request: Request) -> Iterator[Piece]:
    """Its own `iter` follows the indices that `select`, `filter` and `shuffle` leave."""
    if not hasattr(dataset, "__len__"):  # as Arrow, a stream gives each row a type of its own
        yield from (Piece(dict(batch)) for batch in dataset.with_format(None).iter(request.step()))
        return
    step, shown = request.step(dataset.data.nbytes, len(dataset.data)), dataset.format
    if shown["type"] == "custom":  # only Python knows the values
        yield from (Piece(dict(batch)) for batch in dataset.iter(step))
        return
    chosen = {} if shown["output_all_columns"] else {"columns": shown["columns"]}
    # Shuffled rows come as a chunk each.
    tables = (each.combine_chunks() for each in dataset.with_format("arrow", **chosen).iter(step))
    for group in request.groups(tables, rows_and_bytes):
        yield Piece(pa.concat_tables(group or [dataset.features.arrow_schema.empty_table()]))
