"""One column outside any batch, as hooks and michelangelo's functions have it."""

from __future__ import annotations

from collections.abc import Hashable

from tabcollate.core.faults import HasFields
from tabcollate.core.policy import Options
from tabcollate.engine.machine import prepare
from tabcollate.engine.read import read_column
from tabcollate.kernels.contract import Array
from tabcollate.recipes.default import DEFAULT, default_layout
from tabcollate.sources.column import Column, SingleValue


def default_array(
    name: Hashable, column: Column, options: Options, pad_value: object = None
) -> Array:
    """A column that has no recipe, as an array. A bare scalar gives a 0-D one."""
    reading, dtype = DEFAULT.reading(options), options.dtype
    is_scalar = False
    if isinstance(column, SingleValue):
        cell = read_column([column.value], reading.codec)
        is_scalar = cell is not None and not cell.faults and cell.rank == 0
        column = [column.value] if is_scalar else column
    if (rows := prepare(name, column, reading, options)) is None:
        raise HasFields
    value = dtype.sentinel if pad_value is None else dtype.scalar(pad_value, "pad_value").tobytes()
    array = default_layout(rows, options, value)
    return array.reshape(()) if is_scalar else array
