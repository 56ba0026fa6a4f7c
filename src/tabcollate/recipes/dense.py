"""Recipes for columns of one width."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch

from tabcollate.core.dtypes import DType
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import Array
from tabcollate.recipes import layouts, stacking
from tabcollate.recipes.base import MAIN, NativeLayout, Outputs, as_names, flag_of, flags_of
from tabcollate.recipes.reading import Reading
from tabcollate.recipes.rows import checked_slice, is_index
from tabcollate.recipes.values import TensorRecipe
from tabcollate.steps.transform import (
    check_width,
    needs_statistics,
    parts_of,
    spread_of,
)


def _with_item(reading: Reading, index: int) -> Reading:
    return replace(reading, axes=1, ndim=1, take=slice(index, index + 1 or None), as_scalars=True)


@dataclass(frozen=True, kw_only=True, repr=False)
class Scalar(TensorRecipe):
    """Gives one number per row, as `(N,)`. A list in the column is an error.

    Args:
        take: The column has lists, and this is the index of the item. Too short a row is missing.
        valid: Adds `<key>_valid`, or this key: bool `(N,)`, False where the value is missing.

    Examples:
        >>> LiteralEvalFloat32Collate(rest=Scalar(dtype=torch.int64, fill=0))({"x": ["7", ""]})
        {'x': tensor([7, 0])}
    """

    take: int | None = None
    valid: bool | str = False

    moves = "dense"

    def __post_init__(self) -> None:
        if self.take is not None and not is_index(self.take):
            raise CollateError(
                f"take must be an index, not {quote(self.take)}. For a slice, use Pad(take=)."
            )
        super().__post_init__()

    def _with_rows(self, reading: Reading) -> Reading:
        if self.take is None:
            return replace(reading, ndim=0)
        return _with_item(reading, int(self.take))

    def lay_out(self, columns: list[Ragged], options: Options) -> Outputs:
        (rows,) = columns
        outputs: Outputs = {MAIN: rows.dtype.tensor(layouts.own_values(rows))}
        if self.valid:
            outputs[flag_of(self, "valid")] = torch.from_numpy(~rows.missing())
        return outputs

    def native_layout(
        self, names: Sequence[Hashable], dtype: DType, options: Options
    ) -> NativeLayout:
        instruction = layouts.pad_instruction(options, extras=(False, False, self.valid))
        return NativeLayout(instruction, flags_of(self, "valid"), dtype)


@dataclass(frozen=True, kw_only=True, repr=False)
class Stack(TensorRecipe):
    """Makes one `(N, total width)` matrix from columns of scalars and of equal-length lists.

    A row with more axes is flattened. A missing or empty row among lists needs `fill`. A batch
    whose rows are all missing does not show a source's width, and dicts may differ in their keys,
    so give `widths` and name each field, or `fit` the collator. Otherwise fields, widths or shapes
    that differ from the first batch's are an error.

    Args:
        names: The columns or fields, in order. A struct gives all its fields, sorted by name.
        widths: A mapping from source to its width, for batches in which no row shows it.
        take: An index or a slice of each source's lists.
        valid: Adds `<key>_valid`, or this key: bool like the matrix, False where it is missing.

    Examples:
        >>> LiteralEvalFloat32Collate(columns={"x": Stack(["a", "b"])})({"a": [1], "b": ["[2, 3]"]})
        {'x': tensor([[1., 2., 3.]])}
    """

    names: Sequence[Hashable] = field(kw_only=False)
    widths: Mapping[Hashable, int] | None = field(default=None, hash=False)
    take: int | slice | None = field(default=None, hash=False)
    valid: bool | str = False

    moves = "dense"

    def __post_init__(self) -> None:
        self._set("names", as_names(self.names, "Stack"))
        if self.widths is not None:
            self._set("widths", stacking.checked_widths(self.widths, self.names))
        if self.take is not None:
            self._set("take", int(self.take) if is_index(self.take) else checked_slice(self.take))
        super().__post_init__()

    def sources(self) -> tuple[Hashable, ...]:
        return tuple(self.names)

    def column_widths(self) -> Mapping[Hashable, int]:
        return {name: (self.widths or {}).get(name, 1) for name in self.names}

    def _with_rows(self, reading: Reading) -> Reading:
        reading = replace(reading, side_by_side=True, rounds=True, lists=self._lists)
        if isinstance(self.take, slice):
            return replace(reading, axes=1, take=self.take)
        return reading if self.take is None else _with_item(reading, self.take)

    def _has_own_reading(self, source: Hashable) -> bool:
        is_wide = bool(self.transform) and source in self._lists
        return is_wide or super()._has_own_reading(source)

    @cached_property
    def _lists(self) -> frozenset[Hashable]:
        return frozenset(name for name, width in (self.widths or {}).items() if width > 1)

    def _reading(self, options: Options, source: Hashable) -> Reading:
        reading = super()._reading(options, source)
        # The steps must see a missing row as an empty list, also where all rows are missing.
        return replace(reading, axes=1) if reading.steps and source in self._lists else reading

    def _is_unfinished(self, source: Hashable) -> bool:
        """Whether its reading stops short of some steps, and so of the cast and the fill."""
        is_placed = self._width is None or source in self._columns
        return not is_placed or any(map(needs_statistics, self.steps_of(source)))

    def _spread(self, source: Hashable) -> int:
        spread = spread_of(self.steps_of(source))
        return 1 if spread == 1 or self._is_unfinished(source) else spread

    def block(self, rows: Ragged) -> Array:
        fill = self._fill(rows.name)
        return self._block(
            rows, math.nan if fill is not None and self._is_unfinished(rows.name) else fill
        )

    def _block(self, rows: Ragged, fill: float | None) -> Array:
        wanted = (self.widths or {}).get(rows.name)
        return stacking.block_of(rows, wanted and wanted * self._spread(rows.name), fill)

    def lay_out(self, columns: list[Ragged], options: Options) -> Outputs:
        blocks = list(map(self.block, columns))
        shapes = [
            stacking.shape_of(rows, block, self._spread(rows.name))
            for rows, block in zip(columns, blocks, strict=True)
        ]
        if len(columns[0]):
            self._check_layout(shapes, options)
        valid, start = [], 0
        for place, (name, width, _) in enumerate(shapes):
            rows = columns[place]
            if self._is_unfinished(name):
                reading = self._placed_reading(name, start, blocks[place], options)
                rows = stacking.finished(blocks[place], name, reading, options)
                blocks[place] = rows.values
                valid.append(~rows.missing())
            elif self.valid:
                valid.append(self._block(replace(rows, values=~rows.missing()), False))
            start += width
        outputs: Outputs = {MAIN: rows.dtype.tensor(stacking.joined(blocks, rows.dtype))}
        if self.valid:
            outputs[flag_of(self, "valid")] = torch.from_numpy(np.hstack(valid))
        return outputs

    def _placed_reading(
        self, name: Hashable, start: int, block: Array, options: Options
    ) -> Reading:
        """With the source's own statistics, now that the batch has shown where its columns are."""
        reading, fill = self.reading(options), self._fill(name)
        steps = reading.steps
        if len(block):  # else nothing showed the widths
            steps = parts_of(steps, start, start + block.shape[1])
        filled = None if fill is None else reading.dtype.scalar(fill, "fill")
        return replace(reading, steps=steps, fill=filled)

    def native_layout(
        self, names: Sequence[Hashable], dtype: DType, options: Options
    ) -> NativeLayout | None:
        if any(map(self._is_unfinished, names)):
            return None
        checked, spreads = set[tuple[int, ...]](), list(map(self._spread, names))

        def finish(
            tensors: list[torch.Tensor], note: tuple[int, ...], options: Options
        ) -> list[torch.Tensor]:
            if note not in checked:
                self._check_layout(stacking.shapes_in(note, names, spreads), options)
                checked.add(note)
            return tensors

        given = zip(map((self.widths or {}).get, names), spreads, strict=True)
        widths = tuple(width and width * spread for width, spread in given)
        instruction = "stack", widths, layouts.padding_limit(options), bool(self.valid)
        return NativeLayout(instruction, flags_of(self, "valid"), dtype, finish)

    def _check_layout(self, shapes: list[stacking.SourceShape], options: Options) -> None:
        # Stacks that split the same cells in different ways have different layouts.
        key = self.sources(), repr((self.separator, self.frombuffer, self.take))
        stacking.check_layout(key, self.widths or {}, shapes, options)
        if self._width is not None:
            check_width(self.steps_of(), sum(shape.width for shape in shapes))
