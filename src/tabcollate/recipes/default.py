"""What becomes of a column that has no recipe."""

from __future__ import annotations

from typing import Any

from tabcollate.kernels.contract import Array
from tabcollate.layout.pad import own_values, pad
from tabcollate.loss import fill_missing, report_loss
from tabcollate.options import Options
from tabcollate.read.column import Column, Whole


def default_array(name: Any, column: Column, options: Options, pad_value: Any = None) -> Array:
    """Scalars as `(N, 1)`, and lists padded on the right with the dtype's sentinel."""
    target, reader = options.target, options.reader
    bare = isinstance(column, Whole) and reader.column([column.value]).rank == 0
    if bare:
        column = [column.value]
    ragged = reader.column(column)
    if ragged.flags is not None:
        fill_missing(ragged, None)
        report_loss(ragged, name, column, reader, options)
    value = (
        target.sentinel if pad_value is None else target.scalar(pad_value, "pad_value").tobytes()
    )
    if ragged.offsets:
        return pad(ragged, ragged.box(), value, target, options.max_padding_bytes)
    values = own_values(ragged)
    if bare:
        return values.reshape(())
    return values.reshape(-1, 1) if options.reshape and values.ndim == 1 else values
