"""Collates in Ray's tasks, so that the training process only unpacks finished batches."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tabcollate.errors import CollateError, CollateTypeError, in_column, quote
from tabcollate.loading.blocks import collate_block, skips_rows
from tabcollate.loading.packing import pack, unpack
from tabcollate.loading.planning import Budget
from tabcollate.sources.buffers import chunks_of

if TYPE_CHECKING:
    from ray.data import Dataset

    _Base = object
else:
    from ray.data import Dataset
    from ray.data.collate_fn import ArrowBatchCollateFn as _Base

__all__ = ["Unpack", "collate_dataset"]

_COLUMN = "packed_batch"
_BINARY = (pa.large_binary(), pa.binary(), pa.binary_view())
# Ray 2.52 and 2.53 would otherwise apply a later `limit` to the rows, not to the batches.
_NEW_ROWS: dict[str, Any] = dict.fromkeys(
    {"udf_modifying_row_count"} & inspect.signature(Dataset.map_batches).parameters.keys(), True
)


def collate_dataset(
    ds: Dataset,
    collate: Callable[[Any], Any],
    *,
    batch_size: int | None = None,
    max_tokens: int | None = None,
    length_column: str | None = None,
) -> Dataset:
    """A lazy dataset with one finished batch per row.

    Read it with `iter_torch_batches(batch_size=1, collate_fn=Unpack())`. Ray's equal split of rows
    then gives every worker the same number of steps.

    Rows are grouped within each block, so a block should hold many batches. The same block always
    gives the same batches, which Ray needs to repeat a lost task. No batch is empty: under
    `errors="skip"`, batches that lose rows are cut and collated again. A kept object that only
    pickle could store is an error.

    Args:
        ds: The rows.
        collate: A collator on the CPU, or any function from an Arrow table to a batch.
        batch_size: The most rows of a batch. Give this, `max_tokens` or both.
        max_tokens: The most that a batch's rows times its longest may be. A longer row goes alone.
        length_column: Has lists, their text, or integers that are the lengths. The rows of each
            block are grouped by it. `max_tokens` needs it.

    Examples:
        packed = collate_dataset(ds, collate, max_tokens=4096, length_column="input_ids")
        for batch in packed.iter_torch_batches(batch_size=1, collate_fn=Unpack()):
            ...
    """
    if not isinstance(ds, Dataset):
        raise CollateTypeError(
            f"expected a Ray dataset but found a {type(ds).__name__}. Make one with ray.data."
        )
    if not callable(collate) or isinstance(collate, type):
        raise CollateTypeError(f"collate is {quote(collate)}. Pass an instance of a collator.")
    budget = Budget(max_tokens, batch_size)
    if max_tokens is not None and length_column is None:
        raise CollateError("max_tokens needs the rows' lengths. Name a length_column.")

    def collate_batches(table: pa.Table) -> Iterator[pa.Table]:
        for batch in collate_block(table, collate, budget, length_column):
            yield pa.table({_COLUMN: pa.array([pack(batch)], pa.large_binary())})

    # Ray cuts the batches where it can, since it joins small blocks for that.
    size = batch_size if length_column is None and not skips_rows(collate) else None
    packed = ds.map_batches(collate_batches, batch_size=size, batch_format="pyarrow", **_NEW_ROWS)
    return packed.map_batches(_in_one_chunk, batch_size=None, batch_format="pyarrow")


class Unpack(_Base):
    """The `collate_fn` that turns a row of `collate_dataset` into its batch.

    The tensors are copies, so they may be changed in place.

    Examples:
        shard.iter_torch_batches(batch_size=1, collate_fn=Unpack())
    """

    def __call__(self, batch: pa.Table) -> Any:
        is_table = isinstance(batch, pa.Table | pa.RecordBatch)
        if not is_table or _COLUMN not in batch.schema.names:
            raise CollateError(
                "expected an Arrow table with this column. Read what collate_dataset gave.",
                column=_COLUMN,
            )
        if len(batch) != 1:
            raise CollateError(f"each of these {len(batch)} rows is a batch. Use batch_size=1.")
        with in_column(_COLUMN):
            return unpack(_only_cell(batch.column(_COLUMN)))


def _only_cell(column: pa.Array | pa.ChunkedArray) -> memoryview:
    """Its bytes where they lie, since Arrow's scalars are copies. Empty if it is not bytes."""
    if column.type not in _BINARY or column.null_count:
        return memoryview(b"")
    cell = next(filter(len, chunks_of(column.cast(pa.large_binary()))))
    _, offsets, data = cell.buffers()
    start, stop = np.frombuffer(offsets, np.int64, 2, 8 * cell.offset)
    return memoryview(data or b"")[start:stop]


def _in_one_chunk(block: pa.Table) -> pa.Table:
    """Ray would otherwise join each block's chunks in the training process, which copies them."""
    return block.combine_chunks()
