"""Takes rows of long lists of numbers a row at a time. Arrow's `take` goes item by item."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from tabcollate.core.ragged import offsets_of
from tabcollate.core.reshape import gather
from tabcollate.kernels.contract import Array
from tabcollate.sources.buffers import NUMBER_DTYPES, fixed_width

_LONG = 128  # items a row, on average
_MANY = 16  # rows; for fewer, Arrow's lower fixed cost wins


class LongLists:
    """A table of one chunk, of which some columns are such lists."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self._long = {i for i, column in enumerate(table.columns) if _is_long(column)}

    def take(self, rows: Array) -> pa.Table:
        if not self._long or len(rows) < _MANY:
            return self._table.take(rows)
        places = pa.array(rows)
        columns = [
            _take(column.chunk(0), rows) if i in self._long else column.take(places)
            for i, column in enumerate(self._table.columns)
        ]
        return pa.Table.from_arrays(columns, schema=self._table.schema)


def _is_long(column: pa.ChunkedArray) -> bool:
    if type(column.type) not in (pa.ListType, pa.LargeListType) or column.num_chunks != 1:
        return False
    lists = column.chunk(0)
    if lists.type.value_type.id not in NUMBER_DTYPES or lists.null_count or not len(lists):
        return False
    count = lists.offsets[-1].as_py() - lists.offsets[0].as_py()
    return bool(count >= _LONG * len(lists)) and not lists.values.null_count


def _take(lists: pa.Array, rows: Array) -> pa.Array:
    bounds = lists.offsets.to_numpy()
    starts = bounds[rows].astype(np.int64)
    offsets = offsets_of(bounds[rows + 1] - starts)
    if offsets[-1] > np.iinfo(bounds.dtype).max:
        return lists.take(rows)  # which says what is wrong
    kind = lists.type.value_type
    values = gather(fixed_width(lists.values, NUMBER_DTYPES[kind.id]), starts, offsets)
    items = pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])
    parts = [None, pa.py_buffer(offsets.astype(bounds.dtype))]
    return pa.Array.from_buffers(lists.type, len(rows), parts, children=[items])
