"""The options for reading values, which every recipe that makes a tensor has."""

from __future__ import annotations

import inspect
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, chain, pairwise, takewhile
from typing import Any, ClassVar, Literal, TypeAlias, cast, get_args

import numpy as np
import torch

from tabcollate import kernels
from tabcollate.codecs.binary import BFLOAT16, NPY
from tabcollate.codecs.listed_labels import Labels, Listed, copy_vocabulary, listed
from tabcollate.codecs.missing import as_missing
from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.vocabulary import Coding, is_closed
from tabcollate.core.dtypes import FLOAT64, as_number, dtype_of
from tabcollate.core.policy import Options
from tabcollate.errors import CollateError, check_choice, quote
from tabcollate.kernels.contract import MISSING_CODE, NumpyType
from tabcollate.recipes.base import Absent, Recipe, check_name
from tabcollate.recipes.reading import Reading
from tabcollate.recipes.source_options import SourceOptions
from tabcollate.sources.fields import parents_of
from tabcollate.steps.base import NativeStep
from tabcollate.steps.transform import (
    Step,
    as_steps,
    categories_of,
    needs_statistics,
    parts_of,
    width_of,
)

Steps: TypeAlias = Step | Sequence[Step]
_FLAGS = ("mask", "offsets", "lengths", "valid", "batch_index", "positions")
# The options that may map each source to its own.
_BY_SOURCE = (
    *("vocabulary", "separator", "time_unit", "transform", "fill", "missing"),
    *("time_format", "decimal", "thousands"),
)


@dataclass(frozen=True, kw_only=True, repr=False)
class TensorRecipe(Recipe):
    """
    Args:
        source: The column to read, if not the key's.
        absent: If the batch lacks the column: "raise", "skip" for no output, or "missing".
        dtype: Any torch integer or float dtype, or bool, or its name. By default the collator's,
            or int64 for codes. A float dtype given here rounds large integers.
        fill: What replaces missing values, but not padding.
        transform: A step such as `Standardize()`, a function of a NumPy array, or a list of them.
        vocabulary: A `Vocabulary`, a `Hash`, a sequence of labels, or a mapping from label to code.
        unknown: With the last two or a closed `Vocabulary`, the code of any other label, which is
            otherwise an error.
        missing: Words and numbers that mean missing, such as `["?", -200]`.
        separator: How text splits into items: " " is any white space, and "" gives characters.
        time_unit: Times count this unit from the epoch, and ISO 8601 text is read as times.
        time_format: Text is times in this format of `datetime.strptime`. Without `time_unit` they
            count seconds, or microseconds with `%f`.
        decimal: The decimal mark in text: "." or ",".
        thousands: The mark between groups of digits in text: ",", ".", " ", "'" or "_".
        frombuffer: Binary cells are raw numbers of this NumPy dtype or of "bfloat16", or are
            "npy", as `np.save` writes them.
        base64: With `frombuffer`, the cells are decoded from base64 first.
    """

    source: Hashable = None
    absent: Absent = "raise"
    dtype: torch.dtype | str | None = None
    # With several sources, those that may be a mapping can give each source its own.
    fill: float | Mapping[Any, float] | None = field(default=None, hash=False)
    transform: Steps | Mapping[Any, Steps] | None = field(default=None, hash=False)
    vocabulary: Coding | Labels | Mapping[Any, Coding] | None = field(default=None, hash=False)
    unknown: int | None = None
    missing: Sequence[str | float] | Mapping[Any, Sequence[str | float]] | None = field(
        default=None, hash=False
    )
    separator: str | Mapping[Any, str] | None = field(default=None, hash=False)
    time_unit: Literal["D", "s", "ms", "us", "ns"] | Mapping[Any, str] | None = field(
        default=None, hash=False
    )
    time_format: str | Mapping[Any, str] | None = field(default=None, hash=False)
    decimal: str | Mapping[Any, str] | None = field(default=None, hash=False)
    thousands: str | Mapping[Any, str] | None = field(default=None, hash=False)
    frombuffer: Any = None
    base64: bool = False

    # The dtype that the layout gets its values in, where that is not the output's.
    reads_as: ClassVar[torch.dtype | None] = None

    def __init_subclass__(cls) -> None:
        """Adds the options that a recipe inherits to those in its docstring, for `help`."""
        own, inherited = (inspect.cleandoc(c.__doc__ or "") for c in cls.__mro__[:2])
        options = inherited.partition("Args:\n")[2].partition("\n\n")[0]
        head, marker, rest = own.partition("Args:")
        if marker and cls.__module__.startswith("tabcollate."):
            listed, gap, tail = rest.partition("\n\n")
            cls.__doc__ = f"\n{head}{marker}{listed}\n{options}{gap}{tail}"

    def __post_init__(self) -> None:
        check_choice("absent", self.absent, get_args(Absent))
        self._set("transform", _checked_transform(self.transform))
        if self.transform and (widths := self.column_widths()) is not None:
            self._set("transform", _arranged(self.transform, list(widths)))
        check_name(source := self.option("source"), "source")
        if source is not None and self.sources() != (source,):
            raise CollateError(f"a {type(self).__name__} names its own sources. Leave source= out.")
        if self.dtype is not None:
            self._set("dtype", dtype_of(self.dtype).torch)
        if self.unknown is not None:
            as_number(self.unknown, "unknown")
        for name in _FLAGS:
            if (flag := getattr(self, name, False)) and not isinstance(flag, bool | np.bool_ | str):
                raise CollateError(f"{name} must be True, False or a key, not {quote(flag)}.")
        if isinstance(self.missing, Mapping):
            self._set("missing", {name: as_missing(each) for name, each in self.missing.items()})
        elif self.missing is not None:
            self._set("missing", as_missing(self.missing))
        self._check_codec()
        for source in self._named_sources():
            self._options_of(source).check()
            if self.dtype is not None:  # which must hold the codes, the fill and the padding
                self.reading(Options(), source)

    def _check_codec(self) -> None:
        if self.frombuffer is not None:
            self._set("frombuffer", _buffer_dtype(self.frombuffer))
        elif self.base64:
            raise CollateError("base64 gives bytes. Say with frombuffer= which numbers they are.")
        for name, by_source in self._by_source.items():
            self._set(name, by_source)
            if strays := self._strays(by_source):
                raise CollateError(
                    f"{name} maps {quote(strays[0])}, which is no source here. Leave it out."
                )
        if self._has_own_codes:
            self._set("vocabulary", copy_vocabulary(self.vocabulary))
            _ = self._labels
        elif self.unknown is not None and not is_closed(self.vocabulary):
            problem = "unknown is the code of labels outside a vocabulary. Give one too."
            raise CollateError(
                problem
                if self.vocabulary is None
                else "Vocabulary and Hash code other labels themselves. Leave unknown= out."
            )

    def _named_sources(self) -> dict[Hashable, None]:
        """Those with options of their own, and None for the others."""
        return dict.fromkeys([None, *chain.from_iterable(self._by_source.values())])

    def _options_of(self, source: Hashable) -> SourceOptions:
        own = {name: self.option(name, source) for name in _BY_SOURCE if name != "transform"}
        if self._has_own_codes:
            own["vocabulary"] = self._labels
        return SourceOptions(
            **own,
            steps=self.steps_of(source),
            by_source=self._by_source,
            unknown=self.unknown,
            frombuffer=self.frombuffer,
            base64=self.base64,
        )

    def _strays(self, names: Iterable[Hashable]) -> list[Hashable]:
        """Those that are no source, no field of one, and no struct that holds one."""
        sources = set(self.sources())
        known = sources.union(*map(parents_of, sources))
        return [
            name for name in names if name not in known and sources.isdisjoint(parents_of(name))
        ]

    @cached_property
    def _by_source(self) -> dict[str, dict[Hashable, Any]]:
        given = {name: getattr(self, name) for name in _BY_SOURCE}
        if isinstance(codes := given["vocabulary"], Mapping):
            kinds = {issubclass(cls, Coding) for cls in kernels.types_of(list(codes.values()))}
            given["vocabulary"] = codes if kinds == {True} else None
        return {name: dict(each) for name, each in given.items() if isinstance(each, Mapping)}

    @property
    def _has_own_codes(self) -> bool:
        """Whether the vocabulary is a plain list or mapping."""
        is_coded = isinstance(self.vocabulary, Coding) or "vocabulary" in self._by_source
        return self.vocabulary is not None and not is_coded

    @cached_property
    def _labels(self) -> Listed:
        return listed(cast(Labels, self.vocabulary))

    @cached_property
    def _readings(self) -> dict[Hashable, Reading]:
        """By the options that they depend on, so that a vocabulary is checked once."""
        return {}

    def sources(self) -> tuple[Hashable, ...]:
        return () if self.source is None else (self.source,)

    def if_absent(self) -> Absent:
        return self.absent

    def categories(self, source: Hashable = None) -> int | None:
        """The size of an embedding table for its codes, or None if it gives none."""
        if self._has_own_codes:
            table, own, _ = self._labels
            codes = own or [len(table.texts) - 1]
        elif (coding := self.option("vocabulary", source)) is not None:
            codes = [len(coding) - 1]
        elif count := categories_of(self._own_steps(source) or self.steps_of(source)):
            codes = [count - 1]
        else:
            return None
        others = self.unknown, self.option("fill", source), self.option("value")
        codes = [*codes, *filter(None, others)]
        return int(max(code for code in codes if math.isfinite(code))) + 1

    def masks(self) -> tuple[Hashable, ...]:
        return ()

    def option(self, name: str, source: Hashable = None) -> Any:
        if (by_source := self._by_source.get(name)) is None:
            return getattr(self, name, None)
        own = (each for each in (source, *reversed(parents_of(source))) if each in by_source)
        return next(map(by_source.__getitem__, own), None)

    def reading(self, options: Options, source: Hashable = None) -> Reading:
        own: Hashable
        if source is not None and source in self.aligned():
            own = "mask" if source in self.masks() else "aligned"
        elif self._has_own_reading(source):
            own = "own", source
        else:  # sources with the same options share one
            own = tuple(id(self.option(name, source)) for name in self._by_source)
        settings = options.max_padding_bytes, options.parse_lists, options.is_fitted
        key = self.dtype or options.dtype, settings, own
        if key not in self._readings:
            self._readings[key] = self._reading(options, source)
        return self._readings[key]

    @cached_property
    def _width(self) -> int | None:
        """Of the statistics that the sources take their own from, if they differ by column."""
        is_split = "transform" not in self._by_source and self.column_widths() is not None
        return width_of(as_steps(self.transform)) if is_split else None

    @cached_property
    def _columns(self) -> dict[Hashable, tuple[int, int]]:
        """Where each source's statistics start and stop. Empty if only a batch can show that."""
        widths = self.column_widths() or {}
        bounds = pairwise(accumulate(widths.values(), initial=0))
        return dict(zip(widths, bounds, strict=True)) if sum(widths.values()) == self._width else {}

    def _has_own_reading(self, source: Hashable) -> bool:
        return self._width is not None

    def _own_steps(self, source: Hashable) -> tuple[Step, ...] | None:
        """With the source's own statistics. None if it is not known which those are."""
        steps = self.steps_of(source)
        if self._width is None or source is None:
            return steps
        return parts_of(steps, *self._columns[source]) if source in self._columns else None

    def _fill(self, source: Hashable) -> float | None:
        """`fill`, or else the code that means missing, if there is one."""
        fill, coding = self.option("fill", source), self.option("vocabulary", source)
        is_open = isinstance(coding, Coding) and not is_closed(coding)
        has_code = is_open or categories_of(self.steps_of(source))
        return MISSING_CODE if fill is None and has_code else fill

    @cached_property
    def _gives_codes(self) -> bool:
        is_coded = self.vocabulary is not None and not self._has_own_codes
        return is_coded or all(categories_of(self.steps_of(s)) for s in self.sources() or [None])

    def _reading(self, options: Options, source: Hashable) -> Reading:
        default = torch.int64 if self._gives_codes else options.dtype.torch
        dtype = dtype_of(self.reads_as or self.dtype or default)
        rows = self._with_rows(Reading(Codec(dtype)))
        numbers = Codec(
            dtype,
            options.max_padding_bytes,
            options.parse_lists,
            expects_lists=rows.axes > 0,
            is_fitted=options.is_fitted,
        )
        if source is not None and source in self.aligned():
            is_mask = source in self.masks()
            codec = replace(numbers, dtype=FLOAT64) if is_mask else numbers
            return replace(rows, codec=codec, is_mask=is_mask)
        if self.moves == "padded":
            dtype.scalar(self.option("value"), "value")
        given, steps = self._options_of(source), self._own_steps(source) or ()
        ready = tuple(takewhile(lambda step: not needs_statistics(step), steps))
        fill = self._fill(source)
        filled = None if fill is None else dtype.scalar(fill, "fill")
        if len(ready) < len(given.steps):  # so the values are not yet what the dtype must hold
            dtype, filled = FLOAT64, None if fill is None else np.array(math.nan)
        return replace(
            rows,
            codec=given.codec(replace(numbers, dtype=FLOAT64) if given.steps else numbers),
            steps=ready,
            to_learn=next(filter(needs_statistics, steps), None),
            cast_to=dtype if given.steps else None,
            fill=filled,
            needs_fit=given.needs_fit(),
            is_class=fill is None and is_closed(given.vocabulary),
            rounds=rows.rounds or bool(given.steps) or self.dtype is not None,
        )

    def _with_rows(self, reading: Reading) -> Reading:
        """With what it says about the rows: their rank, and what is kept of them."""
        return reading


def _checked_transform(given: object) -> object:
    if isinstance(given, Mapping):
        return {name: _checked_transform(each) for name, each in given.items() if as_steps(each)}
    steps = as_steps(given)
    return steps if isinstance(given, list | tuple) else given


def _arranged(given: object, sources: list[Hashable]) -> object:
    """Learnt statistics go by name, wherever a source now stands."""
    if isinstance(given, tuple):
        return tuple(_arranged(step, sources) for step in given)
    return given.for_sources(sources) if isinstance(given, NativeStep) else given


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
