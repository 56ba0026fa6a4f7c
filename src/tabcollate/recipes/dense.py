"""Recipes for columns of one width."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from tabcollate.codecs.transforms import as_steps, step_instruction, transform
from tabcollate.codecs.vocabulary import Coding
from tabcollate.core.dtypes import FLOAT64, DType, dtype_of
from tabcollate.core.policy import Options, check_instruction
from tabcollate.core.ragged import Ragged
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import MISSING, MISSING_CODE, Array
from tabcollate.recipes import layouts, stacking
from tabcollate.recipes.base import MAIN, NativeLayout, Outputs, as_names, flag_of, flags_of
from tabcollate.recipes.reading import Reading
from tabcollate.recipes.rows import is_size
from tabcollate.recipes.values import TensorRecipe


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
        if self.take is not None and not is_size(self.take, -(2**62)):
            raise CollateError(
                f"take must be an index, not {quote(self.take)}. For a slice, use Pad(take=)."
            )
        super().__post_init__()

    @property
    def _expects_lists(self) -> bool:  # type: ignore[override]
        return self.take is not None

    def _rows(self) -> dict[str, Any]:
        if self.take is None:
            return {"ndim": 0}
        index = int(self.take)
        return {"axes": 1, "ndim": 1, "take": slice(index, index + 1 or None), "as_scalars": True}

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

    Args:
        names: The columns or fields, in order. A struct gives all its fields, sorted by name.
        widths: A mapping from source to its width, for batches in which no row shows it.

    Examples:
        >>> LiteralEvalFloat32Collate(columns={"x": Stack(["a", "b"])})({"a": [1], "b": ["[2, 3]"]})
        {'x': tensor([[1., 2., 3.]])}
    """

    names: Sequence[Hashable] = field(kw_only=False)
    widths: Mapping[Hashable, int] | None = field(default=None, hash=False)

    moves = "dense"

    def __post_init__(self) -> None:
        self._set("names", as_names(self.names, "Stack"))
        if self.widths is not None:
            self._set("widths", stacking.checked_widths(self.widths, self.names))
        super().__post_init__()

    def sources(self) -> tuple[Hashable, ...]:
        return tuple(self.names)

    def _rows(self) -> dict[str, Any]:
        return {"side_by_side": True}

    def _reading(self, options: Options, source: Hashable, role: object) -> Reading:
        lists = frozenset(name for name, width in (self.widths or {}).items() if width > 1)
        reading = replace(super()._reading(options, source, role), rounds=True, lists=lists)
        if reading.cast_to is None:
            return reading
        # Statistics are per column of the matrix, so the transform, cast and fill wait for that.
        return replace(reading, steps=(), cast_to=FLOAT64, fill=None)

    def lay_out(self, columns: list[Ragged], options: Options) -> Outputs:
        first, blocks = columns[0], list(map(self.block, columns))
        shapes = [
            stacking.SourceShape(rows.name, block.shape[1], stacking.grid_of(rows))
            for rows, block in zip(columns, blocks, strict=True)
        ]
        if len(first):
            self._check_layout(shapes, options)
        matrix = self._joined(first, blocks)
        if self.transform:
            return {MAIN: self._transformed(matrix, shapes, options)}
        return {MAIN: first.dtype.tensor(matrix)}

    def native_layout(
        self, names: Sequence[Hashable], dtype: DType, options: Options
    ) -> NativeLayout:
        ops = [step_instruction(step) for step in as_steps(self.transform)]
        is_whole = None not in ops
        if ops and is_whole:
            dtype = dtype_of(self.dtype or options.dtype.torch)
            # Its warnings name columns of the matrix, which only Python knows.
            strict = replace(options, lossy="raise") if options.lossy == "warn" else options
            settled = 0 if self.fill is None else MISSING
            ops += [("cast", dtype.format), check_instruction(settled, strict)]
            if self.fill is not None:
                ops.append(("fill", dtype.scalar(self.fill, "fill").tobytes()))
        checked = set[tuple[int, ...]]()

        def finish(
            tensors: list[torch.Tensor], note: tuple[int, ...], options: Options
        ) -> list[torch.Tensor]:
            if is_whole and note in checked:
                return tensors
            shapes = stacking.shapes_in(note, names)
            self._check_layout(shapes, options)
            checked.add(note)
            return tensors if is_whole else [self._transformed(tensors[0].numpy(), shapes, options)]

        widths = tuple(map((self.widths or {}).get, names))
        limit = layouts.padding_limit(options)
        instruction = "stack", widths, limit, tuple(ops) if is_whole else ()
        return NativeLayout(instruction, (MAIN,), dtype, finish)

    def _check_layout(self, shapes: list[stacking.SourceShape], options: Options) -> None:
        # Stacks that split the same cells in different ways have different layouts.
        key = self.sources(), str(self.separator), str(self.frombuffer)
        stacking.check_layout(key, self.widths or {}, shapes, options)

    def _transformed(
        self, matrix: Array, shapes: list[stacking.SourceShape], options: Options
    ) -> torch.Tensor:
        dtype = dtype_of(self.dtype or options.dtype.torch)
        fill = None if self.fill is None else dtype.scalar(self.fill, "fill")
        values = transform(matrix, as_steps(self.transform)) if len(matrix) else matrix
        return dtype.tensor(stacking.cast(values, dtype, fill, shapes, options))

    def block(self, rows: Ragged) -> Array:
        return stacking.block_of(rows, self.widths or {}, self._fill(rows))

    def _fill(self, rows: Ragged) -> float | None:
        if self.fill is None:
            is_coded = self.vocabulary is not None and isinstance(
                self.option("vocabulary", rows.name), Coding
            )
            return MISSING_CODE if is_coded else None
        return math.nan if self.transform else self.fill

    def _joined(self, first: Ragged, blocks: list[Array]) -> Array:
        if len(blocks) == 1 and first.fresh and blocks[0].flags.c_contiguous:
            return blocks[0]
        if len(set(map(len, blocks))) > 1:
            raise CollateError("the columns to stack differ in length. Give them the same length.")
        shape = len(first), sum(block.shape[1] for block in blocks)
        return np.concatenate(blocks, axis=1, out=np.empty(shape, first.dtype.storage))
