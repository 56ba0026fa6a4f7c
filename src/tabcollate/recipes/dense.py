"""Recipes for columns of one width."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from tabcollate.errors import CollateError, name_column, quote
from tabcollate.kernels.contract import Array
from tabcollate.layout.pad import own_values
from tabcollate.layout.stack import as_matrix
from tabcollate.options import Options
from tabcollate.read.column import Column, as_column
from tabcollate.read.export import to_list
from tabcollate.read.faults import HasFields
from tabcollate.read.fields import split_fields
from tabcollate.read.names import field_name, find_column
from tabcollate.recipes.base import MAIN, Outputs
from tabcollate.recipes.values import TensorRecipe


@dataclass(frozen=True, kw_only=True, repr=False)
class Scalar(TensorRecipe):
    """One number per row, as `(N,)`. `valid` adds `<name>_valid`, False where one is missing."""

    valid: bool = False

    def _apply(self, name: Any, column: Column, options: Options) -> Outputs:
        reader = self._reader(options)
        ragged = reader.column(column)
        if ragged.rank:
            row = reader.first_deeper_row(column, 0)
            cell = "" if row is None else f" {quote(to_list(column[row : row + 1])[0])}"
            raise CollateError(
                f"expected one number but found the list{cell}. Route lists with Pad() or Chain(), "
                "and write numbers without thousands separators or decimal commas.",
                row=row,
            )
        settled = self._settle(ragged, name, column, reader, options)
        outputs = {MAIN: reader.target.tensor(own_values(settled))}
        if self.valid:
            outputs["valid"] = torch.from_numpy(~ragged.missing())
        return outputs


@dataclass(frozen=True, kw_only=True, repr=False)
class Stack(TensorRecipe):
    """One `(N, total width)` matrix from columns of scalars and of equal-length lists."""

    names: Sequence[Any] = field(kw_only=False)

    def __post_init__(self) -> None:
        given: Any = self.names
        names = (
            ()
            if isinstance(given, str | bytes | set | frozenset) or not isinstance(given, Iterable)
            else tuple(given)
        )
        if not names or not all(isinstance(name, Hashable) for name in names):
            raise CollateError(f"Stack needs a list of column names, not {quote(given)}.")
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise CollateError(f"the column {name!r} is repeated in Stack. List it once.")
        self._set("names", names)
        super().__post_init__()

    def _apply(self, name: Any, column: Column, options: Options) -> Outputs:
        """As a wrapper, it stacks the fields of what it wraps."""
        fields = split_fields(column)
        blocks = [
            self._block(source, find_column(source, fields), options) for source in self.names
        ]
        return self._join(blocks, options)

    def _block(self, name: Any, value: Any, options: Options) -> Array:
        """One source's part of the matrix. A struct gives all its fields."""
        reader = self._reader(options)
        try:
            column = as_column(value)
            try:
                ragged = self._settle(reader.column(column), name, column, reader, options)
            except HasFields:
                # By name, since the order of a dict's keys may change from batch to batch.
                fields = sorted(split_fields(column).items(), key=lambda field: str(field[0]))
                if not fields:
                    raise CollateError(
                        "it has no fields to stack. Name them, as in 'parent.child'."
                    ) from None
                return np.hstack(
                    [self._block(field_name(name, key), each, options) for key, each in fields]
                )
            return as_matrix(ragged, self._fill(reader.target))
        except CollateError as error:
            name_column(error, name)
            raise

    def _join(self, blocks: list[Array], options: Options) -> Outputs:
        if len(set(map(len, blocks))) > 1:
            raise CollateError("the columns to stack differ in length. Give them the same length.")
        matrix = np.empty(
            (len(blocks[0]), sum(block.shape[1] for block in blocks)), blocks[0].dtype
        )
        return {
            MAIN: (self._target or options.target).tensor(
                np.concatenate(blocks, axis=1, out=matrix)
            )
        }
