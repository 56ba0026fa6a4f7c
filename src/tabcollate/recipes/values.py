"""The options for reading values, which every recipe that makes a tensor has."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
import torch

from tabcollate.dtypes import Target, as_number, target_of
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import Array
from tabcollate.loss import fill_missing, report_loss
from tabcollate.options import Options
from tabcollate.ragged import Ragged
from tabcollate.read.column import ARROW, Column
from tabcollate.read.export import to_list
from tabcollate.read.labels import label_key
from tabcollate.read.reader import Reader
from tabcollate.read.times import TIME_UNITS
from tabcollate.recipes.base import Recipe


@dataclass(frozen=True, kw_only=True, repr=False)
class TensorRecipe(Recipe):
    dtype: torch.dtype | None = None
    fill: float | None = None
    vocabulary: Sequence[Any] | Mapping[Any, int] | None = field(default=None, hash=False)
    unknown: int | None = None
    time_unit: Literal["D", "s", "ms", "us", "ns"] | None = None
    frombuffer: Any = None

    _target: Target | None = field(default=None, init=False, compare=False)
    _codes: dict[Any, int | float] | None = field(default=None, init=False, compare=False)
    _expects_lists: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.dtype is not None:
            target = target_of(self.dtype)
            self._set("_target", target)
            self._set("dtype", target.torch)
        for name in ("fill", "unknown"):
            if getattr(self, name) is not None:
                as_number(getattr(self, name), name)
        for name in self._flags():
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise CollateError(
                    f"{name} must be True or False, not {quote(getattr(self, name))}."
                )
        check_choice("time_unit", self.time_unit, (None, *TIME_UNITS))
        if self.frombuffer is not None:
            self._set("frombuffer", _buffer_dtype(self.frombuffer))
        if self.vocabulary is not None:
            self._set_vocabulary(self.vocabulary)
        elif self.unknown is not None:
            raise CollateError("unknown is the code of labels outside a vocabulary. Give one too.")
        decoders = [
            name
            for name in ("vocabulary", "time_unit", "frombuffer")
            if getattr(self, name) is not None
        ]
        if len(decoders) > 1:
            raise CollateError(
                f"{' and '.join(decoders)} read values differently. Give one of them."
            )
        if self._target is not None:
            self._check(Options(self._target))

    def _set_vocabulary(self, given: Any) -> None:
        if isinstance(given, Mapping):
            codes = {
                label_key(label): as_number(code, "a vocabulary's code")
                for label, code in given.items()
            }
            self._set("vocabulary", dict(given))
        elif isinstance(given, str | bytes | set | frozenset) or not hasattr(given, "__len__"):
            raise CollateError(
                f"vocabulary must be a list of labels, or map labels to codes, not {quote(given)}."
            )
        else:
            if hasattr(given, "iloc") and given.index.dtype.kind not in "iu":
                raise CollateError(
                    "this Series may be labels or codes. Pass list(it) or it.to_dict()."
                )
            labels = tuple(to_list(given) if isinstance(given, (np.ndarray, *ARROW)) else given)
            try:
                codes = {label_key(label): code for code, label in enumerate(labels)}
            except TypeError:
                raise CollateError("labels must be hashable. Use strings or numbers.") from None
            if len(codes) < len(labels):
                repeated = next(
                    each for i, each in enumerate(labels) if codes[label_key(each)] != i
                )
                raise CollateError(f"the label {quote(repeated)} is repeated. List it once.")
            self._set("vocabulary", labels)
        if any(label is None or (isinstance(label, float) and label != label) for label in codes):
            raise CollateError("a missing value is no label. Give its code as fill= instead.")
        self._set("_codes", codes)

    def _check(self, options: Options) -> None:
        target = self._target or options.target
        for name in ("value", "fill", "unknown"):
            if getattr(self, name, None) is not None:
                target.scalar(getattr(self, name), name)
        if self._codes and Reader(target).column(list(self._codes.values())).flags is not None:
            raise CollateError(
                f"{target.name} can't hold every code of the vocabulary. Choose a wider dtype."
            )

    def _reader(self, options: Options) -> Reader:
        return Reader(
            self._target or options.target,
            options.max_padding_bytes,
            options.parse_lists,
            self._expects_lists,
            self._codes,
            self.unknown,
            self.time_unit,
            self.frombuffer,
        )

    def _fill(self, target: Target) -> Array | None:
        return None if self.fill is None else target.scalar(self.fill, "fill")

    def _settle(
        self, ragged: Ragged, name: Any, column: Column, reader: Reader, options: Options
    ) -> Ragged:
        """Applies the rules for loss and for missing values."""
        if ragged.flags is None and self.fill is None:
            return ragged
        settled = fill_missing(ragged, self._fill(reader.target))
        report_loss(ragged, name, column, reader, options)
        return settled


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    if value not in choices:
        listed = ", ".join(repr(choice) for choice in choices if choice is not None)
        raise CollateError(f"{name} must be one of {listed}, not {quote(value)}.")


def _buffer_dtype(given: Any) -> np.dtype[Any]:
    try:
        dtype = np.dtype(
            str(given).removeprefix("torch.") if isinstance(given, torch.dtype) else given
        )
    except (TypeError, ValueError):
        dtype = np.dtype(object)
    if dtype.kind not in "iuf":
        raise CollateError(
            f"frombuffer must be an integer or float dtype that NumPy has, not {quote(given)}."
        )
    return dtype
