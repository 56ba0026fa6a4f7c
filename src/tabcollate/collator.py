"""The collator. It imports Ray, which takes over a second, so the package loads it late."""

from __future__ import annotations

import copy
import inspect
import operator
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import DTypeLike

from tabcollate.compat import hooks, migrations
from tabcollate.config.collator import Saved, load_config, save_config, write_config
from tabcollate.config.recipes import reading_config
from tabcollate.core.dtypes import DEFAULT_COLLATE_NUMPY_DTYPE, FLOAT32, DType, dtype_of
from tabcollate.core.policy import Lossy, Options
from tabcollate.core.ragged import MAX_PADDING_BYTES
from tabcollate.engine.alone import default_array
from tabcollate.engine.bad_rows import BadRows, Errors
from tabcollate.engine.check import check_batch
from tabcollate.engine.core import Engine
from tabcollate.engine.parse import parse_batch
from tabcollate.engine.routes import Routes, is_dropped
from tabcollate.errors import CollateError, CollateTypeError, check_choice, quote
from tabcollate.files.options import TextOptions
from tabcollate.fitting.inverse import inverse
from tabcollate.fitting.serving import without_targets
from tabcollate.fitting.spec import OutputSpec, output_spec
from tabcollate.fitting.stand_ins import stand_in_outputs
from tabcollate.kernels.contract import Array
from tabcollate.recipes import Recipe
from tabcollate.recipes.base import DROP, as_names
from tabcollate.recipes.fitted import Fit
from tabcollate.sources.column import as_column

if TYPE_CHECKING:
    from typing_extensions import Self

    _Base = object
else:
    try:
        from ray.data.collate_fn import ArrowBatchCollateFn as _Base
    except ImportError:
        _Base = object

# The hooks take a value without its name, which errors need.
_current_column: ContextVar[Any] = ContextVar("column", default=None)

_BATCH_HOOKS = ("__call__", "collate_batch")
_VALUE_HOOKS = ("collate_value_to_tensor", "collate_value_to_numpy")
_HOOKS = (*_BATCH_HOOKS, *_VALUE_HOOKS, "recipe_for")
# All that the engine is made from, but for `columns`. Any of it may change between two batches.
_settings_of = operator.attrgetter(
    "identify",
    "device",
    "reshape_1d_features",
    "parse_string_with_literal_eval",
    "numpy_dtype",
    "dtype",
    "lossy",
    "max_padding_bytes",
    "rest",
    "batch_format",
    "errors",
    "on_error",
    "_LiteralEvalFloat32Collate__fit",
    *_HOOKS[1:],
)


class _Current(NamedTuple):
    """What follows from a collator's attributes as they are now."""

    settings: tuple[Any, ...]
    engine: Engine
    value_hook: Callable[[Hashable, Any], torch.Tensor] | None
    has_batch_hook: bool
    has_own_collate_batch: bool

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a copy of the collator makes its own


class LiteralEvalFloat32Collate(_Base):
    """Turns a batch into a flat dict of tensors.

    A column without a recipe is parsed if it is text, padded if it is ragged, and made float32.
    It pickles and may be shared by threads. Where Ray is installed it is an `ArrowBatchCollateFn`.

    Args:
        device: Where the tensors go. "cuda" is the GPU that was current when the collator was made
            or unpickled.
        reshape_1d_features: Whether scalars give `(N, 1)` rather than `(N,)`.
        parse_string_with_literal_eval: Whether text may spell lists, not only plain numbers.
        numpy_dtype: The dtype of every column whose recipe names none.
        columns: A recipe per name.
        rest: The recipe of all other columns.
        dtype: As `numpy_dtype`, but a torch dtype, so also bfloat16 and float8.
        lossy: What to do when the dtype damages a value: "raise", "warn" or "allow".
        max_padding_bytes: The most memory that the padding of one column may take.
        errors: What a bad cell does: "raise", "skip" its row in every output, or read as "missing".
        on_error: Is called with each such cell's error. Without it, a column is warned about once.
        identify: Columns, such as an id, whose values are put in errors and their `identity`.

    All are attributes, which a subclass may also set on its class. The hooks, in call order, are
    `__call__`, `collate_batch`, `collate_value_to_tensor` and `collate_value_to_numpy`.

    Examples:
        >>> LiteralEvalFloat32Collate()({"age": [31, 45], "clicks": ["[7, 8]", "[4]"]})
        {'age': tensor([[31.], [45.]]), 'clicks': tensor([[7., 8.], [4., nan]])}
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
    lossy: Lossy = "raise"
    max_padding_bytes: int = MAX_PADDING_BYTES
    errors: Errors = "raise"
    on_error: Callable[[CollateError], object] | None = None
    identify: Sequence[Hashable] = ()
    __given_dtype: torch.dtype | None = None  # to the constructor
    __gpu: int | None = None
    __fit: Fit | None = None
    __cached: _Current | None = None

    @hooks.with_class_options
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
        lossy: Lossy = "raise",
        max_padding_bytes: int = MAX_PADDING_BYTES,
        errors: Errors = "raise",
        on_error: Callable[[CollateError], object] | None = None,
        identify: Sequence[Hashable] = (),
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
        check_choice("errors", errors, get_args(Errors))
        self.errors, self.identify = errors, _as_identify(identify)
        self.__gpu = _current_gpu()
        # A subclass may have set these on its class, and its hook may have a dtype of its own.
        is_own = self.__has_own_dtype()
        self.__given_dtype = dtypes[0].torch if dtypes else None
        outranks_class = self.dtype is not None and not self.__has_value_hook()
        if dtypes and not is_own and (dtype is not None or dtypes[0].narrow or outranks_class):
            self.dtype = dtypes[0].torch
        if on_error is not None:
            self.on_error = on_error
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

    def __setstate__(self, state: Any) -> None:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        vars(self).update(migrations.collator_state(attributes or {}))
        for name, value in slots.items():
            setattr(self, name, value)
        self.__gpu = _current_gpu()

    def __call__(self, batch_data: Any) -> dict[str, Any]:
        """Collates a batch: an Arrow table, a frame, a mapping of columns or a list of rows."""
        current = self.__current()
        if not current.has_batch_hook:
            return current.engine.collate(batch_data, current.value_hook)
        if current.has_own_collate_batch:
            batch_data = self.__for_hooks(batch_data)
        return self.collate_batch(batch_data)

    def collate_batch(self, batch_data: Any) -> dict[str, Any]:
        """Routes each column to its recipe, or to `collate_value_to_tensor`."""
        current = self.__current()
        if hooks.takes_batch(self, batch_data):
            return stand_in_outputs(batch_data, current.engine, current.value_hook)
        return current.engine.collate(batch_data, current.value_hook)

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

        - Text becomes numbers or lists in the recipe's dtype, lists of labels, or structs, and
          timestamps under a `time_format` without `TimePart`. Nothing is cut, transformed, filled
          or padded. Names, wrappers and metadata are kept.
        - It reports the loss and the bad cells of the text that it parses, and no others. Unless
          `errors` is "raise", it looks at every column that is read.
        - Dict text becomes a struct of the fields that are read, each parsed like a column.
        - Text inside structs stays as it is, and so does a column that recipes read in different
          ways, or one with a bad item where a recipe cuts.
        - A column of mixed Python objects is read like text or, if it is dropped, becomes text.
        - A recipe with `ndim`, or `Scalar`, gives every block the same type, also one that a CSV
          reader took for nulls, or for single numbers.

        Examples:
            >>> collate = LiteralEvalFloat32Collate(rest=Pad(dtype=torch.int64, ndim=1))
            >>> collate.parse({"x": ["[1, 2]", ""]}).to_pydict()
            {'x': [[1, 2], []]}
        """
        # An override may read the text in its own way, so then only recipes are followed.
        is_own = not self.__has_value_hook() and not self.__has_batch_hook()
        return parse_batch(batch, self.__engine(), unrouted=is_own)

    def check(self, batch: Any) -> pa.Table:
        """A table of the bad cells: `row`, `column`, `problem`, `cell` and the `identify` columns.

        It is empty exactly when collating would meet none. What is no row's fault is raised.
        """
        current = self.__current()
        batch = hooks.passed_on(self, batch) if current.has_batch_hook else batch
        return check_batch(batch, current.engine, current.value_hook)

    def fit(
        self,
        data: Any,
        *,
        extend: bool = False,
        progress: bool = False,
        encoding: str | None = None,
        delimiter: str | None = None,
        header_line: int | None = None,
        no_header: bool = False,
    ) -> Self:
        """Learns vocabularies and statistics, and fixes the columns, their shapes and kinds.

        It makes one pass, and another for each step that learns from an earlier one. It changes
        this collator only if it succeeds.

        It runs a subclass's `__call__` and `collate_batch`, and learns from the batch that they
        first pass to `super().collate_batch`. That call gives stand-ins for what is not yet learnt.
        Where any hook is overridden, unrouted columns are left to it.

        Args:
            data: A batch, an iterable of batches, a path, or a dataset of Ray, pyarrow or
                Hugging Face.
            extend: Keeps all that was learnt, and appends new labels.
            progress: Shows a bar on standard error.
            encoding: This, `delimiter`, `header_line` and `no_header` are those of `describe`.

        Examples:
            >>> collate = LiteralEvalFloat32Collate(rest=Scalar(vocabulary=Vocabulary()))
            >>> collate.fit({"x": ["a", "b", "b"]}).columns["x"].vocabulary.labels
            ['b', 'a']
        """
        from tabcollate.fitting.passes import fit  # the file readers are slow to import

        makes_columns = self.__has_batch_hook()
        fitted = fit(
            data,
            self.__engine(),
            extend=extend,
            progress=progress,
            file_options=TextOptions(encoding, delimiter, header_line, no_header),
            is_hooked=makes_columns or self.__has_value_hook(),
            prepare=partial(hooks.passed_on, self) if makes_columns else None,
        )
        if isinstance(self.columns, Mapping):
            self.columns = fitted.recipes()
        self.rest, self.__fit = fitted.rest.recipe, fitted
        return self

    def for_serving(self, *targets: Hashable) -> Self:
        """A copy without these keys, in which a `take` that held them back gives the whole row.

        So do the columns that run beside such a row: those that `like` links to it, and those whose
        lengths `fit` saw to be the same.

        Examples:
            >>> columns = {"x": Pad(take=slice(-1)), "next": Scalar(source="x", take=-1)}
            >>> LiteralEvalFloat32Collate(columns=columns).for_serving("next")({"x": [[7, 8]]})
            {'x': tensor([[7., 8.]])}
        """
        served, columns = copy.copy(self), without_targets(self.__engine().routes, targets)
        served.columns = columns
        if self.__fit is not None:
            served.__fit = fit = self.__fit.edited(columns, self.rest).without(targets)
            served.columns = fit.recipes()
        for key in columns.keys() & targets:
            if not is_dropped(served.__engine().routes.recipe(key, DROP)):
                raise CollateError("recipe_for() routes this target. Fit first.", column=key)
        return served

    def compare(
        self,
        data: Any,
        *,
        progress: bool = False,
        encoding: str | None = None,
        delimiter: str | None = None,
        header_line: int | None = None,
        no_header: bool = False,
    ) -> pa.Table:
        """How far each source has moved since `fit`, the farthest first. It takes what `fit` takes.

        The table has `key`, `column`, the shares `missing_at_fit`, `missing_now` and `unknown`,
        and `distance`, which is Jensen-Shannon's in base 2, from 0 to 1.

        The shares are of the whole column's values, where an empty list is one missing value. The
        distance is over the missing and unknown values, ten bins of equal mass, and values that
        `fit` did not see. After `fit(extend=True)` it compares with that call's data.

        Examples:
            >>> collate = LiteralEvalFloat32Collate().fit({"age": [20, 30], "kg": [60, 80]})
            >>> collate.compare({"age": [30, 20], "kg": [132, 176]})["distance"].to_pylist()
            [1.0, 0.0]
        """
        from tabcollate.fitting.compare import compare

        options = TextOptions(encoding, delimiter, header_line, no_header)
        prepare = partial(hooks.passed_on, self) if self.__has_batch_hook() else None
        return compare(data, self.__engine(), progress, options, prepare)

    def output_spec(self) -> dict[Any, OutputSpec]:
        """The `dtype`, `shape` and `categories` of each output, to build a model from.

        Before `fit` it has only the routed keys, whose rows are taken to have the fewest axes.
        """
        engine = self.__engine()
        return output_spec(engine.routes, engine.options)

    def inverse(self, key: Any, values: Any) -> Any:
        """A model's `values` for `key` in the column's own units, or as its labels.

        A tensor gives a tensor on its device, other numbers a NumPy array, and codes nested lists.
        `Clip` is passed over. Any other step that has no inverse is an error.

        The result has the dtype of `values`, but at least float32. Padding and `fill` are taken for
        values, so keep the mask.

        Examples:
            >>> collate = LiteralEvalFloat32Collate(rest=Scalar(transform=Standardize()))
            >>> collate.fit({"x": [10, 30]}).inverse("x", torch.tensor([0.5]))
            tensor([25.])
        """
        return inverse(self.__engine().routes, key, values)

    def to_config(self) -> dict[str, Any]:
        """The options, but for `device`, and what `fit` learnt, as plain JSON data."""
        engine, base = self.__engine(), LiteralEvalFloat32Collate
        options = {
            name: getattr(self, name)
            for name in (
                "reshape_1d_features",
                "parse_string_with_literal_eval",
                "lossy",
                "max_padding_bytes",
                "rest",
            )
            if not getattr(base, name) == getattr(self, name) == getattr(type(self), name)
        }
        if engine.options.dtype is not FLOAT32 or type(self) is not base:
            options["dtype"] = engine.options.dtype.torch
        policy = engine.bad_rows
        if policy.errors != base.errors or type(self).errors != base.errors:
            options["errors"] = policy.errors
        options |= {"on_error": policy.on_error} if policy.on_error is not None else {}
        if policy.identify or type(self).identify:
            options["identify"] = list(policy.identify)
        hooked = (cls for cls in type(self).__mro__ if not vars(cls).keys().isdisjoint(_HOOKS))
        subclass = next((cls.__name__ for cls in hooked if cls not in base.__mro__), None)
        return write_config(Saved(options | {"columns": self.__routing()}, self.__fit, subclass))

    @classmethod
    def from_config(
        cls,
        config: Mapping[str, Any],
        *,
        custom: Mapping[str, Any] | None = None,
        device: str | torch.device | None = None,
    ) -> Self:
        """The collator of `to_config`.

        A subclass's constructor is first called without arguments. If the subclass that saved the
        config overrides a hook or `recipe_for`, other classes refuse it.

        Args:
            config: The data.
            custom: Your functions and recipe classes, by name.
            device: Where the tensors go. By default the CPU, or what a subclass chooses.
        """
        arguments, fit, subclass = migrations.open_config(config, custom)
        if subclass is not None and subclass not in [each.__name__ for each in cls.__mro__]:
            raise CollateTypeError(
                f"the subclass {quote(subclass)} saved this, and its hooks are part of the result. "
                'Load it through that class or, if it was renamed, change "class" in the config.'
            )
        is_own = cls.__init__ is LiteralEvalFloat32Collate.__init__
        # A subclass's constructor may take other arguments, so it runs with its defaults.
        try:
            inspect.signature(cls).bind()
        except TypeError as error:
            raise CollateTypeError(
                f"{cls.__name__} can't be loaded: {error}. Give it a default."
            ) from None
        collator = cls.__new__(cls) if is_own else cls()
        arguments["device"] = collator.device if device is None else device
        with reading_config():
            LiteralEvalFloat32Collate.__init__(collator, **arguments)
        collator.__fit = fit
        return collator

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `to_config` as JSON. If that fails, an older file stays whole."""
        save_config(self.to_config(), path)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        custom: Mapping[str, Any] | None = None,
        device: str | torch.device | None = None,
    ) -> Self:
        """Reads what `save` wrote. It imports and runs nothing. See `from_config`."""
        return cls.from_config(load_config(path), custom=custom, device=device)

    def __has_value_hook(self) -> bool:
        return any(map(self.__overrides, _VALUE_HOOKS))

    def __has_batch_hook(self) -> bool:
        return any(map(self.__overrides, _BATCH_HOOKS))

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

    def __has_own_dtype(self) -> bool:
        """Whether `self.dtype` is what a subclass keeps for its hook, rather than the option."""
        own = vars(self).get("dtype")
        is_hooked = self.__has_value_hook() or self.__has_batch_hook()
        return is_hooked and own is not None and own is not self.__given_dtype

    def __dtype(self) -> DType:
        option = self.dtype
        if self.__has_own_dtype():
            option = self.__given_dtype or type(self).dtype
        given = (each for each in (option, self.numpy_dtype) if each is not None)
        return dtype_of(next(given, np.float32))

    def __device(self) -> str | torch.device:
        """Ray collates in threads of its own, in which "cuda" alone would be the first GPU."""
        if self.__gpu is not None and str(self.device) == "cuda":
            return torch.device("cuda", self.__gpu)
        return self.device

    def __engine(self) -> Engine:
        return self.__current().engine

    def __current(self) -> _Current:
        """Made anew whenever an attribute has changed."""
        cached, settings, columns = self.__cached, _settings_of(self), self.columns
        columns = columns if type(columns) is dict else self.__routing()
        if cached and cached.settings == settings and cached.engine.routes.columns == columns:
            return cached
        check_choice("batch_format", self.batch_format, ("numpy", "pyarrow"))
        options = Options(
            self.__dtype(),
            bool(self.reshape_1d_features),
            bool(self.parse_string_with_literal_eval),
            self.lossy,
            self.max_padding_bytes,
            warned=cached.engine.options.warned if cached else {},
            first_seen={},
            is_fitted=self.__fit is not None,
        )
        override = self.recipe_for if self.__overrides("recipe_for") else None
        routes = Routes(dict(columns), self.rest, override, self.__fit)
        # Like `columns`, a subclass written for michelangelo may have `errors` of its own: a list.
        errors = self.errors if isinstance(self.errors, str) else "raise"
        bad_rows = BadRows(errors, self.on_error, _as_identify(self.identify))
        self.__cached = current = _Current(
            (copy.copy(self.identify), *settings[1:]),  # a list may be changed in place
            Engine(options, routes, self.__device(), bad_rows),
            self.__through_hooks if self.__has_value_hook() else None,
            self.__has_batch_hook(),
            self.__overrides("collate_batch"),
        )
        return current


_OWN = dict(vars(LiteralEvalFloat32Collate))


def _as_identify(given: Sequence[Hashable]) -> tuple[Hashable, ...]:
    names = (given,) if isinstance(given, str) else given
    return () if isinstance(names, Sequence) and not names else as_names(names, "identify")


def _current_gpu() -> int | None:
    """None until CUDA is in use. Asking would start it, which a later fork does not survive."""
    is_in_use = torch.cuda.is_initialized()  # type: ignore[no-untyped-call,unused-ignore]
    return torch.cuda.current_device() if is_in_use else None
