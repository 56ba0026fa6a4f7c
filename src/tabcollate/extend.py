"""All that it takes to write a recipe: a base class, the rows that it gets, and the layouts."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import torch

from tabcollate.core.marks import WHOLE_BATCH, mark
from tabcollate.core.ragged import Ragged, typed
from tabcollate.core.reshape import with_levels
from tabcollate.errors import CollateError, check_choice
from tabcollate.recipes import layouts
from tabcollate.recipes.base import Key
from tabcollate.recipes.chained import jagged
from tabcollate.recipes.custom import SequenceRecipe
from tabcollate.recipes.rows import Sizes, per_axis

__all__ = ["Key", "Ragged", "SequenceRecipe", "batch_index", "chain", "jagged", "pad", "positions"]


def pad(
    rows: Ragged,
    value: float = 0,
    *,
    multiple: Sizes = None,
    side: Literal["right", "left"] = "right",
) -> torch.Tensor:
    """The rows as `(N, L, ...)`, as `Pad` with these options lays them out.

    Args:
        rows: What `layout` got, or the result of its `with_values`.
        value: What is padded with.
        multiple: Rounds the size up. An int for the first axis, or an int or None per axis.
        side: Whether the padding goes on the "right" or the "left", on every axis.

    Examples:
        >>> rows = extend.Ragged(np.float32([7, 8, 9]), (np.int64([0, 2, 3]),))
        >>> extend.pad(rows, -1, side="left").tolist()
        [[7.0, 8.0], [-1.0, 9.0]]
    """
    check_choice("side", side, ("right", "left"))
    rows = typed(rows)
    if len(multiples := per_axis(multiple, "multiple", 1)) > rows.rank:
        raise CollateError(
            f"multiple has more entries than the rows' {rows.rank} axes. Give fewer."
        )
    levels = replace(
        with_levels(rows, len(multiples)),
        dtype=rows.dtype,
        max_padding_bytes=rows.max_padding_bytes,
    )
    widths = layouts.padded_shape(levels, (), multiples)
    filler = rows.dtype.scalar(value, "value").tobytes()
    return rows.dtype.tensor(layouts.pad(levels, levels.values, widths, filler, side == "left"))


def chain(rows: Ragged) -> torch.Tensor:
    """The `rows` joined on axis 0.

    Examples:
        >>> rows = extend.Ragged(np.float32([7, 8, 9]), (np.int64([0, 2, 3]),))
        >>> extend.chain(rows)
        tensor([7., 8., 9.])
    """
    return _chained(typed(rows).dtype.tensor(layouts.chain(rows)), rows)


def batch_index(rows: Ragged) -> torch.Tensor:
    """For each item of the chained `rows`, the index of its row, as int64.

    Examples:
        >>> rows = extend.Ragged(np.float32([7, 8, 9]), (np.int64([0, 2, 3]),))
        >>> extend.batch_index(rows)
        tensor([0, 0, 1])
    """
    return mark(torch.from_numpy(layouts.batch_index(rows)), WHOLE_BATCH)


def positions(rows: Ragged) -> torch.Tensor:
    """For each item of the chained `rows`, its place in its row, as int64.

    Examples:
        >>> rows = extend.Ragged(np.float32([7, 8, 9]), (np.int64([0, 2, 3]),))
        >>> extend.positions(rows)
        tensor([0, 1, 0])
    """
    return _chained(torch.from_numpy(layouts.positions(rows)), rows)


def _chained(items: torch.Tensor, rows: Ragged) -> torch.Tensor:
    return mark(items) if (rows.lengths() != 1).any() else items
