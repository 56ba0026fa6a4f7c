"""Gives overridden hooks what subclasses written for michelangelo expect: NumPy columns."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa

from tabcollate.engine.routes import Routes, is_dropped
from tabcollate.errors import in_column
from tabcollate.recipes.base import DROP
from tabcollate.sources.batch import Batch
from tabcollate.sources.column import ARROW
from tabcollate.sources.containers import RowsBatch, as_batch
from tabcollate.sources.export import object_array, to_numpy
from tabcollate.sources.lazy import LazyColumns
from tabcollate.sources.metadata import is_index
from tabcollate.sources.table_batch import TableBatch

F = TypeVar("F", bound=Callable[..., None])
_CLASS_OPTIONS = (
    "device",
    "reshape_1d_features",
    "parse_string_with_literal_eval",
    "numpy_dtype",
    "lossy",
    "max_padding_bytes",
    "errors",
    "identify",
)
# The collator that `passed_on` is running, and the batches that it has passed on.
_wanted: ContextVar[tuple[object, list[Any]] | None] = ContextVar("wanted", default=None)


def numpy_value(value: Any) -> Any:
    return to_numpy(value) if isinstance(value, ARROW) else value


def numpy_batch(data: Any, routes: Routes) -> Any:
    """A mapping or a pandas frame stays as it is. Any other batch becomes a dict.

    A column that the routing drops is converted only if the hook asks for it.
    """
    batch = as_batch(data, is_unread=routes.is_unread)
    if not isinstance(batch, TableBatch | RowsBatch) and not batch.stored_index:
        return data
    columns, pending = {}, {}
    for index, name in enumerate(batch.names):
        if is_index(name, batch.stored_index) and not _is_routed(name, routes):
            continue
        if is_dropped(routes.recipe(name, routes.rest)):
            columns[name] = batch.value(index)
            pending[name] = functools.partial(_convert, batch, index)
        else:
            columns[name] = _convert(batch, index)
    return LazyColumns(columns, pending) if pending else columns


def _is_routed(name: Hashable, routes: Routes) -> bool:
    return name in routes.named or routes.recipe(name, DROP) is not DROP


def _convert(batch: Batch, index: int) -> Any:
    with in_column(batch.names[index]):
        is_cells = isinstance(batch, RowsBatch) and not batch.is_wrapped(index)
        return (_cells_to_numpy if is_cells else numpy_value)(batch.value(index))


def _cells_to_numpy(cells: list[Any]) -> Any:
    kinds = {
        (type(cell), getattr(cell, "dtype", None), getattr(cell, "shape", ())) for cell in cells
    }
    cls = kinds.pop()[0] if len(kinds) == 1 else object
    if cls is np.ndarray or issubclass(cls, float | bool | np.number | np.bool_):
        return np.array(cells)
    fits = cls is int and min(cells) >= -(2**63) and max(cells) < 2**63
    return np.array(cells, np.int64) if fits else object_array(cells)


def taking_numpy(
    call: Callable[..., Any], convert: Callable[[Any, Any], Any]
) -> Callable[..., Any]:
    """Wraps a subclass's `__call__`, which Ray calls with Arrow before any code of ours runs."""

    @functools.wraps(call)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], pa.Table | pa.RecordBatch):
            args = (convert(self, args[0]), *args[1:])
        return call(self, *args, **kwargs)

    return wrapper


def passed_on(collator: Callable[[Any], object], batch: Any) -> Any:
    """The batch as a subclass's overrides first pass it to `super().collate_batch`."""
    taken: list[Any] = []
    token = _wanted.set((collator, taken))
    try:
        collator(batch)
    except Exception:
        if not taken:  # after that, they only work on stand-ins, and their result is not used
            raise
    finally:
        _wanted.reset(token)
    return taken[0] if taken else batch


def takes_batch(collator: object, batch: Any) -> bool:
    """Hands the batch to `passed_on`, if that is what runs this collator."""
    wanted = _wanted.get()
    if wanted is None or wanted[0] is not collator:
        return False
    wanted[1].append(dict(batch) if type(batch) is dict else batch)  # they may go on to change it
    return True


def with_class_options(init: F) -> F:
    """Has the constructor take what a subclass sets on its class, unless an argument is given."""

    @functools.wraps(init)
    def wrapper(self: Any, *args: Any, **given: Any) -> None:
        on_class = {}
        for name in _CLASS_OPTIONS:
            # The last is the collator's own default.
            values = [vars(cls)[name] for cls in type(self).__mro__ if name in vars(cls)][:-1]
            yields_to_dtype = name == "numpy_dtype" and ("dtype" in given or type(self).dtype)
            if name in given or yields_to_dtype:
                continue
            if values and not inspect.isdatadescriptor(values[0]):
                on_class[name] = values[0]
        init(self, *args, **on_class, **given)

    return cast(F, wrapper)
