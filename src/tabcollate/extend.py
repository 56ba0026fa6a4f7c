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
    if len(multiples := per_axis(multiple, "multiple", 1)) > rows.rank:
        raise CollateError(
            f"multiple has more entries than the rows' {rows.rank} axes. Give fewer."
        )
    rows = _with_offsets(rows, len(multiples))
    widths = layouts.padded_shape(rows, (), multiples)
    filler = rows.dtype.scalar(value, "value").tobytes()
    return rows.dtype.tensor(layouts.pad(rows, rows.values, widths, filler, side == "left"))


def chain(rows: Ragged) -> torch.Tensor:
    """The `rows` joined on axis 0.

    Examples:
        >>> rows = extend.Ragged(np.float32([7, 8, 9]), (np.int64([0, 2, 3]),))
        >>> extend.chain(rows)
        tensor([7., 8., 9.])
    """
    rows = _with_offsets(rows)
    return _chained(rows.dtype.tensor(layouts.chain(rows)), rows)


def jagged(rows: Ragged) -> torch.Tensor:
    """The `rows` as a nested tensor in torch's jagged layout.

    Examples:
        >>> rows = extend.Ragged(np.float32([7, 8, 9]), (np.int64([0, 2, 3]),))
        >>> extend.jagged(rows).unbind()
        (tensor([7., 8.]), tensor([9.]))
    """
    return layouts.jagged(_with_offsets(rows))


def batch_index(rows: Ragged) -> torch.Tensor:
    """For each item of the chained `rows`, the index of its row, as int64.

    Examples:
        >>> rows = extend.Ragged(np.float32([7, 8, 9]), (np.int64([0, 2, 3]),))
        >>> extend.batch_index(rows)
        tensor([0, 0, 1])
    """
    return mark(torch.from_numpy(layouts.batch_index(_with_offsets(rows))), WHOLE_BATCH)


def positions(rows: Ragged) -> torch.Tensor:
    """For each item of the chained `rows`, its place in its row, as int64.

    Examples:
        >>> rows = extend.Ragged(np.float32([7, 8, 9]), (np.int64([0, 2, 3]),))
        >>> extend.positions(rows)
        tensor([0, 1, 0])
    """
    rows = _with_offsets(rows)
    return _chained(torch.from_numpy(layouts.positions(rows)), rows)


def _with_offsets(rows: Ragged, levels: int = 1) -> Ragged:
    """As the layouts take them. Rows that a user has made may lack offsets, and their dtype."""
    if rows.rank < levels:
        raise CollateError("these rows are single values, and not lists. Give the Ragged offsets.")
    limit = rows.max_padding_bytes
    return replace(with_levels(rows, levels), dtype=typed(rows).dtype, max_padding_bytes=limit)


def _chained(items: torch.Tensor, rows: Ragged) -> torch.Tensor:
    return mark(items) if (rows.lengths() != 1).any() else items
