"""Finds the length of each row of a column, a bounded piece at a time."""

from __future__ import annotations

import contextlib
import numbers
import re
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabcollate import kernels
from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.shapes import ShapeCodec
from tabcollate.core.dtypes import FLOAT32
from tabcollate.engine.fields import Fields
from tabcollate.engine.read import read_column
from tabcollate.errors import CollateError, CollateTypeError, in_column
from tabcollate.kernels.contract import LEFT, Array
from tabcollate.sources.buffers import chunks_of, decoded
from tabcollate.sources.column import ARROW, Series, as_column
from tabcollate.sources.containers import as_batch
from tabcollate.sources.export import to_list
from tabcollate.sources.levels import Text
from tabcollate.sources.opening import open_level
from tabcollate.sources.select import take_rows

UNREADABLE = -1
# Cells that are read as one item, but may have more: a lone value, and words with spaces between.
_LONE, _WORDS = -2, -3
_IN_BRACKETS = re.compile(r"[\w.]*[\[({].*[\])}]", re.DOTALL)
_PIECE_ROWS, _PIECE_BYTES = 4096, 4 << 20
_PROBE_STEP = 61  # a prime, so that it falls in with no pattern of the rows
_NUMBERS = Codec(FLOAT32, expects_lists=True, most_faults=1)
_CODEC = ShapeCodec(FLOAT32, expects_lists=True)
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
_REMEDY = "Name a column of lists, of their text, or of integers that are the lengths."


def lengths_of(data: Any, name: Hashable) -> Array:
    """A missing row has length 0. It is negative where `check_readable` would raise."""
    column = as_column(Fields().find(name, as_batch(data)))
    with in_column(name):
        if not isinstance(column, (*ARROW, np.ndarray, list)):
            raise CollateTypeError(f"it has no lengths. {_REMEDY}")
        chunks = chunks_of(column) if isinstance(column, ARROW) else [column]
        parts = [part for chunk in chunks for part in _measured(chunk)]
    lengths = np.concatenate([np.empty(0, np.int64), *parts])
    if lengths.max(initial=0) > 0:  # beside lists, a lone value is a list of one
        lengths[lengths == _LONE] = 1
    return lengths


def check_readable(lengths: Array, name: Hashable, allows_bad_cells: bool = False) -> None:
    least = lengths.min(initial=0)
    if least >= (UNREADABLE if allows_bad_cells else 0):
        return
    cause = {
        UNREADABLE: "the cell is neither a list nor a length. Fix it, or name",
        _WORDS: "the cell is words without brackets, whose length depends on the recipe. Name",
        _LONE: "no row is a list, so a cell may be one item, several, or a length as text. Name",
    }[least]
    raise CollateError(
        f"{cause} a column of integers that are the lengths.",
        column=name,
        row=int(lengths.argmin()),
    )


def _measured(chunk: Series) -> Iterator[Array]:
    """From Arrow's type where that tells, and otherwise by reading the cells."""
    if not isinstance(chunk, pa.Array) or pa.types.is_null(kind := chunk.type):
        yield from _in_pieces(chunk)
    elif pa.types.is_dictionary(kind) and pa.types.is_integer(kind.value_type):
        yield from _measured(decoded(chunk))
    elif type(kind) in (pa.ListType, pa.LargeListType, pa.FixedSizeListType):
        yield np.asarray(pc.list_value_length(chunk).fill_null(0), np.int64)
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind):
        yield _as_lengths(chunk.to_numpy(zero_copy_only=False).astype(np.float64))
    elif pa.types.is_primitive(kind) or kind in _BYTES or pa.types.is_fixed_size_binary(kind):
        raise CollateTypeError(f"the type {kind} gives no lengths. {_REMEDY}")
    else:
        yield from _in_pieces(chunk)


def _as_lengths(values: Array) -> Array:
    """From floats, since pandas makes those of integers beside a blank."""
    values[np.isnan(values)] = 0
    is_length = (values >= 0) & (values < 2**53) & (values == np.floor(values))
    return np.where(is_length, values, UNREADABLE).astype(np.int64)


def _in_pieces(chunk: Series) -> Iterator[Array]:
    row_bytes = 1
    if not isinstance(chunk, list):
        with contextlib.suppress(pa.ArrowTypeError):  # older Arrow can't size views
            row_bytes += chunk.nbytes // max(len(chunk), 1)
    step = min(_PIECE_ROWS, _PIECE_BYTES // row_bytes + 1)
    for start in range(0, len(chunk), step):
        piece = chunk[start : start + step]
        text = open_level(piece, 0, _CODEC.max_bytes) if _has_labels(piece) else None
        lengths = _split(piece, text) if isinstance(text, Text) else _read(piece)
        if len(ones := np.flatnonzero(lengths == 1)):
            lengths[ones] = list(map(_length_of_one_item, to_list(take_rows(piece, ones))))
        yield lengths


def _length_of_one_item(cell: object) -> int:
    if not isinstance(cell, str):
        return _LONE if isinstance(cell, numbers.Number) else 1
    if _IN_BRACKETS.fullmatch(cell.strip()):
        return 1
    return _WORDS if len(cell.split(maxsplit=1)) > 1 else _LONE


def _has_labels(piece: Series) -> bool:
    """Whether some of a few cells are no numbers, which are quicker to parse than to split."""
    rows = read_column(take_rows(piece, np.arange(0, len(piece), _PROBE_STEP)), _NUMBERS)
    return rows is not None and bool(rows.faults)


def _split(piece: Series, text: Text) -> Array:
    found = kernels.split_lists(text.for_kernels(), 1)
    lengths = np.diff(found.offsets[0])
    if len(left := np.flatnonzero(found.states == LEFT)):
        lengths[left] = _read(take_rows(piece, left))
    return lengths


def _read(piece: Series) -> Array:
    rows = read_column(piece, _CODEC)
    if rows is None:
        raise CollateTypeError("it has fields. Name one, as in 'parent.child'.")
    if not rows.faults:
        return rows.lengths() if rows.rank else (~rows.missing()).astype(np.int64)
    if len(piece) == 1:
        return np.array([UNREADABLE])
    # The faults may also blame good lists of labels, which are no numbers.
    half = len(piece) // 2
    return np.concatenate([_read(piece[:half]), _read(piece[half:])])
