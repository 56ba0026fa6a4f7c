"""The options for reading values, which every recipe that makes a tensor has."""

from __future__ import annotations

import inspect
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
import torch

from tabcollate.codecs.binary import BFLOAT16, NPY, BinaryCodec
from tabcollate.codecs.labels import label_codec
from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.times import TIME_UNITS, TimeCodec
from tabcollate.codecs.vocabulary import Labels, LabelTable, codes_of, copy_vocabulary, table_of
from tabcollate.core.dtypes import as_number, dtype_of
from tabcollate.core.policy import Options
from tabcollate.errors import CollateError, check_choice, quote
from tabcollate.kernels.contract import NumpyType
from tabcollate.recipes.base import Reading, Recipe

_FLAGS = ("mask", "offsets", "lengths", "valid", "batch_index", "positions")
_CODECS = ("vocabulary", "time_unit", "frombuffer")


@dataclass(frozen=True, kw_only=True, repr=False)
class TensorRecipe(Recipe):
    """
    Args:
        dtype: Any torch integer or float dtype, or bool. By default the collator's.
        fill: What replaces missing values, but not padding.
        vocabulary: A sequence of labels, or a mapping from label to code.
        unknown: The code of any other label, which is otherwise an error.
        time_unit: Times count this unit from the epoch, and ISO 8601 text is read as times.
        frombuffer: Binary cells are raw numbers of this NumPy dtype or of "bfloat16", or are
            "npy", as `np.save` writes them.
        base64: With `frombuffer`, the cells are decoded from base64 first.
        separator: How text splits into items: " " is any white space, and "" gives characters.
    """

    dtype: torch.dtype | None = None
    fill: float | None = None
    vocabulary: Labels | None = field(default=None, hash=False)
    unknown: int | None = None
    time_unit: Literal["D", "s", "ms", "us", "ns"] | None = None
    frombuffer: Any = None
    base64: bool = False
    separator: str | None = None

    _expects_lists: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        """Adds the options that a recipe inherits to those in its docstring, for `help`."""
        own, inherited = (inspect.cleandoc(c.__doc__ or "") for c in cls.__mro__[:2])
        options = inherited.partition("Args:\n")[2].partition("\n\n")[0]
        head, marker, rest = own.partition("Args:")
        if marker and cls.__module__.startswith("tabcollate."):
            listed, gap, tail = rest.partition("\n\n")
            cls.__doc__ = f"\n{head}{marker}{listed}\n{options}{gap}{tail}"

    def __post_init__(self) -> None:
        if self.dtype is not None:
            self._set("dtype", dtype_of(self.dtype).torch)
        for name in ("fill", "unknown"):
            if getattr(self, name) is not None:
                as_number(getattr(self, name), name)
        for name in _FLAGS:
            if (flag := getattr(self, name, False)) and not isinstance(flag, bool | np.bool_):
                raise CollateError(f"{name} must be True or False, not {quote(flag)}.")
        check_choice("time_unit", self.time_unit, (None, *TIME_UNITS))
        if self.frombuffer is not None:
            self._set("frombuffer", _buffer_dtype(self.frombuffer))
        elif self.base64:
            raise CollateError("base64 gives bytes. Say with frombuffer= which numbers they are.")
        if self.separator is not None and not isinstance(self.separator, str):
            raise CollateError(f"separator must be a string, not {quote(self.separator)}.")
        if self.separator is not None and self.frombuffer is not None:
            raise CollateError("separator splits text, and frombuffer reads bytes. Give one.")
        if self.vocabulary is not None:
            self._set("vocabulary", copy_vocabulary(self.vocabulary))
            _ = self._labels
        elif self.unknown is not None:
            raise CollateError("unknown is the code of labels outside a vocabulary. Give one too.")
        if len(codecs := [name for name in _CODECS if getattr(self, name) is not None]) > 1:
            raise CollateError(f"{' and '.join(codecs)} read values differently. Give one of them.")
        if self.dtype is not None:
            self.reading(Options())

    @cached_property
    def _labels(self) -> tuple[LabelTable, list[int | float] | None]:
        assert self.vocabulary is not None
        return table_of(tuple(self.vocabulary)), codes_of(self.vocabulary)

    @cached_property
    def _readings(self) -> dict[Hashable, Reading]:
        """By the options that they depend on, so that a vocabulary is checked once."""
        return {}

    def _likeness_of(self, value: object) -> Hashable:
        is_listed = value is self.vocabulary and value is not None and self._labels[1] is None
        return id(self._labels[0]) if is_listed else super()._likeness_of(value)

    def reading(self, options: Options) -> Reading:
        key = self.dtype or options.dtype, options.max_padding_bytes, options.parse_lists
        if key not in self._readings:
            codec = self._codec(options)
            if hasattr(self, "value") and self.moves == "padded":
                codec.dtype.scalar(self.value, "value")
            fill = None if self.fill is None else codec.dtype.scalar(self.fill, "fill")
            self._readings[key] = Reading(codec, fill, **self._rows())
        return self._readings[key]

    def _rows(self) -> dict[str, Any]:
        """The members of `Reading` that say what rows are like."""
        return {}

    def _codec(self, options: Options) -> Codec:
        dtype = options.dtype if self.dtype is None else dtype_of(self.dtype)
        shared = (
            dtype,
            options.max_padding_bytes,
            options.parse_lists,
            self._expects_lists,
            1,
            self.separator,
        )
        if self.vocabulary is not None:
            return label_codec(Codec(*shared), *self._labels, self.unknown)
        if self.time_unit is not None:
            return TimeCodec(*shared, unit=self.time_unit)
        if self.frombuffer is not None:
            return BinaryCodec(*shared, stored_as=self.frombuffer, is_base64=bool(self.base64))
        return Codec(*shared)


def _buffer_dtype(given: Any) -> NumpyType | str:
    if given is torch.bfloat16 or (isinstance(given, str) and given in (BFLOAT16, NPY)):
        return str(given).removeprefix("torch.")
    try:
        dtype = np.dtype(
            str(given).removeprefix("torch.") if isinstance(given, torch.dtype) else given
        )
    except (TypeError, ValueError):
        dtype = np.dtype(object)
    if dtype.kind not in "iuf":
        raise CollateError(
            f"frombuffer must be a number's dtype, 'bfloat16' or 'npy', not {quote(given)}."
        )
    return dtype
