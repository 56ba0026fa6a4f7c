"""Reads, cuts and casts many columns of plain numbers, or of flat lists of them, at once."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate.kernels.contract import (
    NOT_PLAIN,
    TYPE_CODES,
    Array,
    Format,
    Parsed,
    PlainColumns,
    mark_missing,
)
from tabcollate.kernels.reference.cast import cast

_NUMBERS = {dtype.type: dtype for dtype in TYPE_CODES if dtype != np.float16}
_NUMBERS |= {cls: np.dtype(cls) for cls in (bool, float, np.int64, np.uint64)} | {
    int: np.dtype("q")
}


def export_table(table: pa.Table) -> object:
    return table


def plain_ranks(columns: list[Any]) -> bytes:
    """0 for numbers, 1 for lists or NOT_PLAIN, going by the first cell that is not missing."""
    return bytes(map(_rank, columns))


def _rank(column: Any) -> int:
    if _is_numbers(column):
        return 0
    if type(column) is not list and (type(column), getattr(column, "ndim", 0)) != (np.ndarray, 1):
        return NOT_PLAIN
    cell: Any = next((cell for cell in column if not _is_missing(cell)), 0)
    if type(cell) in (list, tuple):
        return 1 if not cell or cell[0] is None or type(cell[0]) in _NUMBERS else NOT_PLAIN
    return 0 if type(cell) in _NUMBERS else 1 if _is_numbers(cell) else NOT_PLAIN


def _is_numbers(value: Any) -> bool:
    return type(value) is np.ndarray and value.ndim == 1 and value.dtype.type in _NUMBERS


def _is_missing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and cell != cell)


def read_plain(
    columns: PlainColumns,
    shape: tuple[int, ...],
    rank: int,
    target: Format,
    limit: int | None = None,
    last: bool = False,
    bools: bool = True,
) -> Parsed | None:
    """The columns one after another, or side by side if `shape` has two axes.

    `shape` counts the cells, and lists keep `limit` items. None if some cell is not plain, or is a
    bool without `bools`.
    """
    try:
        read = _from_python if isinstance(columns, list) else _from_arrow
        pieces, lengths = read(columns, rank)  # type: ignore[arg-type]
        values, flags = _cast_pieces(pieces, target, bools)
    except (TypeError, OverflowError, pa.ArrowInvalid):
        return None
    if lengths is None:
        values = np.ascontiguousarray(values.reshape(shape[::-1]).T)
        return Parsed(values, (), None if flags is None else flags.reshape(shape[::-1]).T.copy())
    ranks = (lengths >= 0).view(np.uint8)
    lengths = kept = np.maximum(lengths, 0)
    if limit is not None and lengths.max(initial=0) > limit:
        kept = np.minimum(lengths, limit)
        shifts = np.cumsum(lengths - kept) - (0 if last else lengths - kept)
        places = np.arange(kept.sum()) + np.repeat(shifts, kept)
        values, flags = values[places], None if flags is None else flags[places]
    offsets = np.concatenate([[0], np.cumsum(kept, dtype=np.int64)])
    return Parsed(values, (offsets,), flags, None if ranks.all() else ranks)


def _from_arrow(source: tuple[Any, list[int], bytes], rank: int) -> tuple[list[Any], Array | None]:
    """This and the next give all numbers in pieces, and each list's length or -1."""
    columns, lengths = source[0].select(source[1]).columns, None
    if rank:
        for column in columns:
            column.validate(full=True)
        lengths = np.concatenate([pc.list_value_length(c).fill_null(-1) for c in columns])
        columns = list(map(pc.list_flatten, columns))
    return [
        np.ma.array(c.fill_null(pa.scalar(0).cast(c.type)).to_numpy(), mask=c.is_null().to_numpy())
        if c.null_count
        else c.to_numpy()
        for c in columns
    ], lengths


def _from_python(columns: list[Any], rank: int) -> tuple[list[Any], Array | None]:
    if not rank:
        return columns, None
    cells = list(chain.from_iterable(columns))
    lists = [cell for cell in cells if type(cell) in (list, tuple) or not _is_missing(cell)]
    if not all(type(cell) in (list, tuple) or _is_numbers(cell) for cell in lists):
        raise TypeError
    lengths = np.array([len(cell) if hasattr(cell, "__len__") else -1 for cell in cells], np.int64)
    return lists, lengths


def _cast_pieces(pieces: list[Any], target: Format, bools: bool) -> tuple[Array, Array | None]:
    count = sum(map(len, pieces))
    values, flags = np.empty(count, target.storage), np.zeros(count, np.uint8)
    for places, numbers in _by_dtype(pieces):
        if numbers.dtype == bool and not bools:
            raise TypeError
        out, marks = cast(np.asarray(numbers), target)
        if np.ma.is_masked(numbers):
            out, marks = mark_missing(out, marks, np.ma.getmaskarray(numbers))
        values[places] = out
        if marks is not None:
            flags[places] = marks
    return values, flags if flags.any() else None


def _by_dtype(pieces: list[Any]) -> Iterator[tuple[Array | slice, Array]]:
    """Numbers of one dtype at a time, with their places among all."""
    dtypes = {getattr(piece, "dtype", np.dtype(object)) for piece in pieces}
    if (
        len(dtypes) == 1
        and np.dtype(object) not in dtypes
        and set(map(type, pieces)) == {np.ndarray}
    ):
        yield slice(None), np.concatenate(pieces)
    elif np.dtype(object) not in dtypes:
        stop = 0
        for piece in pieces:
            yield slice(stop, stop := stop + len(piece)), piece
    else:
        items = list(chain.from_iterable(pieces))
        types = set(map(type, items))
        if not types <= {*_NUMBERS, type(None)}:
            raise TypeError
        for cls in types:
            places: Any = slice(None)
            if len(types) > 1:
                places = [place for place, item in enumerate(items) if type(item) is cls]
            chosen = items if len(types) == 1 else [items[place] for place in places]
            yield places, np.array(chosen, _NUMBERS.get(cls, np.float64))
