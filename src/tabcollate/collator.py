"""The collator. Only this module imports Ray, which takes over a second."""

from __future__ import annotations

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import DTypeLike

from tabcollate.compat import hooks
from tabcollate.core.dtypes import DEFAULT_COLLATE_NUMPY_DTYPE, dtype_of
from tabcollate.core.policy import Lossy, Options
from tabcollate.core.ragged import MAX_PADDING_BYTES
from tabcollate.engine.parse import parse_batch
from tabcollate.engine.plan import Routes
from tabcollate.engine.run import Engine
from tabcollate.engine.stages import default_array
from tabcollate.errors import CollateError, check_choice, quote
from tabcollate.kernels.contract import Array
from tabcollate.recipes import Recipe
from tabcollate.sources.column import as_column

if TYPE_CHECKING:
    _Base = object
else:
    try:
        from ray.data.collate_fn import ArrowBatchCollateFn as _Base
    except ImportError:
        _Base = object

# The hooks take a value without its name, which warnings need.
_current_column: ContextVar[Any] = ContextVar("column", default=None)


class _Cached(NamedTuple):
    settings: tuple[Any, ...]
    engine: Engine

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a copy of the collator makes its own


class LiteralEvalFloat32Collate(_Base):
    """Turns a batch into a flat dict of tensors.

    A column without a recipe is parsed if it is text, padded if it is ragged, and made float32.

    Args:
        device: Where the tensors go.
        reshape_1d_features: Whether scalars give `(N, 1)` rather than `(N,)`.
        parse_string_with_literal_eval: Whether text may spell lists, not only plain numbers.
        numpy_dtype: The dtype of every column whose recipe names none.
        columns: A recipe per name.
        rest: The recipe of all other columns.
        dtype: As `numpy_dtype`, but a torch dtype.
        lossy: What to do when the dtype damages a value: "warn", "raise" or "allow".
        max_padding_bytes: The most memory that the padding of one column may take.

    Each is an attribute of the same name. The hooks, in call order, are `__call__`,
    `collate_batch`, `collate_value_to_tensor` and `collate_value_to_numpy`.
    """

    # What overridden hooks get in place of Arrow: "numpy", or "pyarrow" for Arrow itself.
    batch_format: str = "numpy"

    # For subclasses that don't call __init__.
    device: str | torch.device = "cpu"
    reshape_1d_features: bool = True
    parse_string_with_literal_eval: bool = True
    numpy_dtype: np.dtype[Any] = DEFAULT_COLLATE_NUMPY_DTYPE
    columns: Mapping[Any, Recipe | None] = {}
    rest: Recipe | None = None
    dtype: torch.dtype | None = None
    lossy: Lossy = "warn"
    max_padding_bytes: int = MAX_PADDING_BYTES
    __cached: _Cached | None = None

    def __init__(
        self,
        *,
        device: str | torch.device = "cpu",
        reshape_1d_features: bool = True,
        parse_string_with_literal_eval: bool = True,
        numpy_dtype: DTypeLike | None = None,
        columns: Mapping[Any, Recipe | None] | None = None,
        rest: Recipe | None = None,
        dtype: torch.dtype | None = None,
        lossy: Lossy = "warn",
        max_padding_bytes: int = MAX_PADDING_BYTES,
    ) -> None:
        dtypes = [dtype_of(given) for given in (dtype, numpy_dtype) if given is not None]
        if len({each.storage for each in dtypes}) > 1:
            raise CollateError("dtype and numpy_dtype differ. Give one of them.")
        self.device = device
        self.reshape_1d_features = reshape_1d_features
        self.parse_string_with_literal_eval = parse_string_with_literal_eval
        self.numpy_dtype = dtypes[0].storage if dtypes else DEFAULT_COLLATE_NUMPY_DTYPE
        self.lossy = lossy
        self.max_padding_bytes = max_padding_bytes
        # A subclass may have set these on its class.
        if dtype is not None or (dtypes and dtypes[0].narrow):
            self.dtype = dtypes[0].torch
        if rest is not None:
            self.rest = rest
        if columns is not None and not isinstance(columns, Mapping):
            raise CollateError(f"columns must map names to recipes, not {quote(columns)}.")
        if columns is not None or self.columns is LiteralEvalFloat32Collate.columns:
            self.columns = dict(columns or {})
        self.__engine()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__call__ is not LiteralEvalFloat32Collate.__call__:
            cls.__call__ = hooks.taking_numpy(cls.__call__, LiteralEvalFloat32Collate.__for_hooks)  # type: ignore[method-assign]

    def __call__(self, batch_data: Any) -> dict[str, Any]:
        """Collates a batch: an Arrow table, a frame, a mapping of columns or a list of rows."""
        if self.__overrides("collate_batch"):
            batch_data = self.__for_hooks(batch_data)
        return self.collate_batch(batch_data)

    def collate_batch(self, batch_data: Any) -> dict[str, Any]:
        """Routes each column to its recipe, or to `collate_value_to_tensor`."""
        hooked = self.__overrides("collate_value_to_tensor")
        hooked = hooked or self.__overrides("collate_value_to_numpy")
        return self.__engine().collate(batch_data, self.__through_hooks if hooked else None)

    def collate_value_to_tensor(self, value: Any) -> torch.Tensor:
        """The tensor of a column that has no recipe, on `device`."""
        engine, array = self.__engine(), self.collate_value_to_numpy(value)
        if self.__overrides("collate_value_to_numpy"):
            # The override may give another dtype, or a view of the input.
            options = replace(engine.options, reshape=False)
            array = default_array(_current_column.get(), as_column(array), options)
        return engine.tensor(array)

    def collate_value_to_numpy(self, value: Any) -> Array:
        """The array of a column that has no recipe. For bfloat16 and float8 it is float32."""
        return default_array(_current_column.get(), as_column(value), self.__engine().options)

    def recipe_for(self, key: Any) -> Recipe | None:
        """The recipe of a column, or None for the default. Override it to route by key."""
        return self.__routing().get(key, self.rest)

    def parse(self, batch: Any) -> pa.Table:
        """The batch as an Arrow table with its text parsed. It collates to the same tensors.

        For `Dataset.map_batches(collate.parse, batch_format="pyarrow")`.
        """
        # An override may read the text in its own way, so then only recipes are followed.
        names = ("__call__", "collate_batch", "collate_value_to_tensor", "collate_value_to_numpy")
        return parse_batch(batch, self.__engine(), unrouted=not any(map(self.__overrides, names)))

    def __overrides(self, name: str) -> bool:
        return getattr(getattr(self, name), "__func__", None) is not _OWN[name]

    def __routing(self) -> Mapping[Any, Recipe | None]:
        """A subclass written for michelangelo may have a `columns` of its own, such as a list."""
        return self.columns if isinstance(self.columns, Mapping) else {}

    def __for_hooks(self, batch: Any) -> Any:
        if self.batch_format == "pyarrow":
            return batch
        return hooks.numpy_batch(batch, self.__engine().routes)

    def __through_hooks(self, name: Any, value: Any) -> torch.Tensor:
        token = _current_column.set(name)
        try:
            arrow = self.batch_format == "pyarrow"
            return self.collate_value_to_tensor(value if arrow else hooks.numpy_value(value))
        finally:
            _current_column.reset(token)

    def __engine(self) -> Engine:
        """Made anew whenever an attribute has changed."""
        settings = (
            self.device,
            self.reshape_1d_features,
            self.parse_string_with_literal_eval,
            self.numpy_dtype,
            self.dtype,
            self.lossy,
            self.max_padding_bytes,
            self.rest,
            self.recipe_for,
            self.batch_format,
        )
        cached, columns = self.__cached, self.columns
        columns = columns if type(columns) is dict else self.__routing()
        if cached and cached.settings == settings and cached.engine.routes.columns == columns:
            return cached.engine
        check_choice("batch_format", self.batch_format, ("numpy", "pyarrow"))
        dtype = next(
            (each for each in (self.dtype, self.numpy_dtype) if each is not None), np.float32
        )
        options = Options(
            dtype_of(dtype),
            bool(self.reshape_1d_features),
            bool(self.parse_string_with_literal_eval),
            self.lossy,
            self.max_padding_bytes,
            warned=cached.engine.options.warned if cached else {},
        )
        override = self.recipe_for if self.__overrides("recipe_for") else None
        engine = Engine(options, Routes(dict(columns), self.rest, override), self.device)
        self.__cached = _Cached(settings, engine)
        return engine


_OWN = dict(vars(LiteralEvalFloat32Collate))
