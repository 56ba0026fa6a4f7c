"""Gives overridden hooks what subclasses written for michelangelo expect: NumPy columns."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from tabcollate.errors import CollateError, name_column
from tabcollate.plan import is_pandas_index
from tabcollate.read.batch import ColumnsBatch, RowsBatch, as_batch
from tabcollate.read.column import ARROW
from tabcollate.read.export import object_array, to_numpy


def numpy_value(value: Any) -> Any:
    return to_numpy(value) if isinstance(value, ARROW) else value


def numpy_batch(data: Any) -> Any:
    """A mapping or a pandas frame stays as it is. Any other batch becomes a dict."""
    batch = as_batch(data)
    if isinstance(batch, ColumnsBatch):
        return data
    columns = {}
    for index, name in enumerate(batch.names):
        if is_pandas_index(name):
            continue
        try:
            value = batch.value(index)
            is_cells = isinstance(batch, RowsBatch) and not batch.is_wrapped(index)
            columns[name] = _cells_to_numpy(value) if is_cells else numpy_value(value)
        except CollateError as error:
            name_column(error, name)
            raise
    return columns


def _cells_to_numpy(cells: list[Any]) -> Any:
    forms = {
        (type(cell), getattr(cell, "dtype", None), getattr(cell, "shape", ())) for cell in cells
    }
    cls = forms.pop()[0] if len(forms) == 1 else object
    if cls is np.ndarray or issubclass(cls, float | bool | np.number | np.bool_):
        return np.array(cells)
    fits = cls is int and min(cells) >= -(2**63) and max(cells) < 2**63
    return np.array(cells, np.int64) if fits else object_array(cells)


def taking_numpy(call: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a subclass's `__call__`, which Ray calls with Arrow before any code of ours runs."""

    @functools.wraps(call)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (
            args
            and isinstance(args[0], pa.Table | pa.RecordBatch)
            and self.batch_format != "pyarrow"
        ):
            args = (numpy_batch(args[0]), *args[1:])
        return call(self, *args, **kwargs)

    return wrapper
