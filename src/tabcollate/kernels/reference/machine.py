"""A machine that leaves every instruction to its definition in Python."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tabcollate.kernels.contract import ColumnKind, Instruction, Outcome

_MOST_LISTS = 6  # around a dict


class _Sizes(NamedTuple):
    alignments: int
    keys: int


def compile_program(
    reads: tuple[Instruction | None, ...],
    sources: tuple[Instruction, ...],
    alignments: tuple[tuple[int, int], ...],
    keys: tuple[Instruction, ...],
) -> object:
    """A read is (group, column, path, limit, last, decoder), or None if only Python can do it.

    A source is (read, whether it is aligned, ops), and a key is (sources, layout or None).
    """
    return _Sizes(len(alignments), len(keys))


def run_program(program: object, groups: tuple[object, ...]) -> Outcome:
    """A group is a list of columns, a matrix, or an Arrow table with its `arrow_types`."""
    assert isinstance(program, _Sizes)
    return Outcome([], [], list(range(program.keys)), {}, list(range(program.alignments)), [])


def arrow_types(schema: pa.Schema, shapes: tuple[tuple[int, ...] | None, ...]) -> object:
    """`shapes` has an entry for each column, which is None unless it holds tensors."""
    return None


def kinds_of(columns: list[Any], wrapper: type) -> bytes:
    """A `ColumnKind` for each. Mappings and single values are among the others."""
    return bytes(_kind_of(column, wrapper) for column in columns)


def _kind_of(column: Any, wrapper: type) -> ColumnKind:
    if type(column) is wrapper:
        return ColumnKind.WRAPPED
    is_array = type(column) is np.ndarray and column.ndim > 0
    if _holds_objects(column):
        cell = next((cell for cell in column if cell is not None), None)
        if type(cell) is wrapper and not is_array:
            return ColumnKind.WRAPPED
        if _ends_in_a_record(cell, 0) and _ends_in_a_record(cell, -1):
            return ColumnKind.RECORDS
    is_ready = is_array or type(column) in (list, pa.ChunkedArray)
    return ColumnKind.VALUES if is_ready else ColumnKind.OTHER


def _holds_objects(items: Any) -> bool:
    is_array = type(items) is np.ndarray and items.ndim == 1 and items.dtype == object
    return is_array or type(items) in (list, tuple)


def _ends_in_a_record(cell: Any, end: int) -> bool:
    """Spark's vectors are dicts too, but have "values"."""
    for _ in range(_MOST_LISTS):
        if _holds_objects(cell) and len(cell):
            cell = cell[end]
    return type(cell) is dict and "values" not in cell
