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
from tabcollate.codecs.binary import BFLOAT16, NPY, BinaryCodec
from tabcollate.codecs.clock import ClockCodec
from tabcollate.codecs.formats import Format, TimeFormat, number_format, time_format
from tabcollate.codecs.label_codec import label_codec
from tabcollate.codecs.listed_labels import Labels, Listed, copy_vocabulary, listed
from tabcollate.codecs.missing import Missing, as_missing
from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.times import TIME_UNITS, TimeCodec
from tabcollate.codecs.vocabulary import Coding, Hash, is_closed, needs_labels
from tabcollate.core.dtypes import FLOAT64, as_number, dtype_of
from tabcollate.core.policy import Options
from tabcollate.errors import CollateError, check_choice, quote
from tabcollate.kernels.contract import MISSING_CODE, NumpyType
from tabcollate.recipes.base import Absent, Recipe, check_name
from tabcollate.recipes.reading import Reading
from tabcollate.sources.fields import parents_of
from tabcollate.steps.base import NativeStep
from tabcollate.steps.calendar import TimePart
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
_CODECS = ("vocabulary", "time_unit", "frombuffer")
_FORMATS = ("time_format", "decimal", "thousands")
_BY_SOURCE = ("vocabulary", "separator", "time_unit", "transform", "fill", "missing", *_FORMATS)
_STAND_IN = Hash(1)  # for a vocabulary that is being learnt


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
        for source in self._named_sources() if self.dtype is not None else ():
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
        for source in self._named_sources():
            if (fill := self.option("fill", source)) is not None:
                as_number(fill, "fill")
            check_choice("time_unit", self.option("time_unit", source), (None, *TIME_UNITS))
            if not isinstance(separator := self.option("separator", source), str | None):
                raise CollateError(f"separator must be a string, not {quote(separator)}.")
            clashes = [name for name in _CODECS if self.option(name, source) is not None]
            clashes += ["separator"] * (separator is not None and self.frombuffer is not None)
            steps = as_steps(self.option("transform", source))
            if steps and isinstance(steps[0], TimePart) and "time_unit" not in clashes:
                clashes.append("TimePart")
            self._format(source)
            if len(clashes) > 1:
                raise CollateError(
                    f"{' and '.join(clashes)} read values differently. Give one of them."
                )
            if steps and isinstance(self.option("vocabulary", source), Coding):
                raise CollateError("a transform would change the labels' codes. Leave it out.")

    def _named_sources(self) -> dict[Hashable, None]:
        """Those with options of their own, and None for the others."""
        return dict.fromkeys([None, *chain.from_iterable(self._by_source.values())])

    def _format(self, source: Hashable) -> Format | None:
        """Among several sources, the marks of numbers pass over those that hold none."""
        times = time_format(self.option("time_format", source))
        marks = number_format(self.option("decimal", source), self.option("thousands", source))
        others = [
            name for name in (*_CODECS, "time_format") if self.option(name, source) is not None
        ]
        if times and others[0] in ("vocabulary", "frombuffer"):
            raise CollateError(f"{others[0]} and time_format read values differently. Give one.")
        if marks and others and others[0] not in self._by_source:
            raise CollateError(f"{others[0]} reads no text of numbers. Leave out {marks}.")
        if marks and (separator := self.option("separator", source)) and separator in marks:
            raise CollateError(
                f"separator={separator!r} would split numbers with {marks}. Change it."
            )
        return times if others else marks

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
        elif count := categories_of(
            self._steps(source) or as_steps(self.option("transform", source))
        ):
            codes = [count - 1]
        else:
            return None
        others = self.unknown, self.option("fill", source), getattr(self, "value", None)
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
        own: Any = None
        if self._by_source:  # sources with equal options share one reading
            own = tuple(id(self.option(name, source)) for name in self._by_source)
        if self._has_own_reading(source):
            own = "own", source
        if source is not None and source in self.aligned():
            own = "mask" if source in self.masks() else "aligned"
        settings = options.max_padding_bytes, options.parse_lists, options.is_fitted
        key = self.dtype or options.dtype, settings, own
        if key not in self._readings:
            self._readings[key] = self._reading(options, source, own)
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

    def _steps(self, source: Hashable) -> tuple[Step, ...] | None:
        """With the source's own statistics. None if it is not known which those are."""
        steps = as_steps(self.option("transform", source))
        if self._width is None or source is None:
            return steps
        return parts_of(steps, *self._columns[source]) if source in self._columns else None

    def _fill(self, source: Hashable) -> float | None:
        fill, steps = self.option("fill", source), as_steps(self.option("transform", source))
        coding = self.option("vocabulary", source)
        is_coded = (isinstance(coding, Coding) and not is_closed(coding)) or categories_of(steps)
        return MISSING_CODE if fill is None and is_coded else fill

    @cached_property
    def _gives_codes(self) -> bool:
        transforms = (self.option("transform", each) for each in self.sources() or [None])
        is_coded = self.vocabulary is not None and not self._has_own_codes
        return is_coded or all(categories_of(as_steps(each)) for each in transforms)

    def _reading(self, options: Options, source: Hashable, role: object) -> Reading:
        is_aligned, is_mask = role in ("aligned", "mask"), role == "mask"
        default = torch.int64 if self._gives_codes else options.dtype.torch
        dtype = dtype_of(self.reads_as or self.dtype or default)
        steps = () if is_aligned else as_steps(self.option("transform", source))
        codec = Codec(
            FLOAT64 if steps or is_mask else dtype,
            options.max_padding_bytes,
            options.parse_lists,
            self._expects_lists,
            is_fitted=options.is_fitted,
        )
        if is_aligned:
            return Reading(codec, is_mask=is_mask, **self._rows())
        if hasattr(self, "value") and self.moves == "padded":
            dtype.scalar(self.value, "value")
        vocabulary = self.option("vocabulary", source)
        if (missing := self.option("missing", source)) is not None:
            listed = Missing.of(missing, vocabulary is not None, self._format(source))
            codec = replace(codec, missing=listed)
        own, fill = self._steps(source), self._fill(source)
        ready = tuple(takewhile(lambda step: not needs_statistics(step), own or ()))
        filled = None if fill is None else dtype.scalar(fill, "fill")
        if len(ready) < len(steps):  # so the values are not yet what the dtype must hold
            dtype, filled = FLOAT64, None if fill is None else np.array(math.nan)
        return Reading(
            self._codec(replace(codec, separator=self.option("separator", source)), source),
            steps=ready,
            to_learn=next(filter(needs_statistics, own or ()), None),
            cast_to=dtype if steps else None,
            fill=filled,
            needs_fit=needs_labels(vocabulary) or any(map(needs_statistics, steps)),
            is_class=fill is None and is_closed(vocabulary),
            rounds=bool(steps) or self.dtype is not None,
            **self._rows(),
        )

    def _rows(self) -> dict[str, Any]:
        """The members of `Reading` that say what rows are like."""
        return {}

    def _codec(self, numbers: Codec, source: Hashable) -> Codec:
        if isinstance(coding := self.option("vocabulary", source), Coding):
            return label_codec(numbers, _STAND_IN if needs_labels(coding) else coding, self.unknown)
        if self._has_own_codes:
            return label_codec(numbers, self._labels, self.unknown)
        unit, steps = self.option("time_unit", source), as_steps(self.option("transform", source))
        stated = self._format(source)
        times = stated if isinstance(stated, TimeFormat) else None
        if steps and isinstance(steps[0], TimePart):
            numbers = replace(numbers, format=times)
            return ClockCodec(**numbers.settings(), unit=unit or "", zone=steps[0].tz)
        numbers, unit = replace(numbers, format=stated), unit or (times and times.unit)
        if unit is not None:
            return TimeCodec(**numbers.settings(), unit=unit)
        if self.frombuffer is not None:
            return BinaryCodec(
                **numbers.settings(), stored_as=self.frombuffer, is_base64=bool(self.base64)
            )
        return numbers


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
