"""Cuts one block of a Ray dataset into batches, and collates them."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from tabcollate.collator import LiteralEvalFloat32Collate
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import Array
from tabcollate.loading.lengths import check_readable, lengths_of
from tabcollate.loading.planning import Budget, banded, random_state
from tabcollate.loading.store import Store

Collate: TypeAlias = Callable[[pa.Table], Any]


def skips_rows(collate: object) -> bool:
    return _errors(collate) == "skip"


def collate_block(
    table: pa.Table, collate: Collate, budget: Budget, length_column: str | None
) -> Iterator[Any]:
    """No batch is empty, and at most one is short. The same table gives the same batches."""
    if not len(table):
        return
    # A lone row goes alone whatever its length, and can't show whether its column holds lists.
    is_grouped = length_column is not None and len(table) > 1
    lengths = _lengths(table, length_column, collate) if is_grouped else np.ones(len(table), int)
    bands, _ = banded(lengths)

    def cut(rows: Array) -> list[Array]:
        """Rows of a band keep their order, so a shuffled block gives other batches."""
        rows = rows[np.argsort(bands[rows], kind="stable")]
        longest = np.maximum.accumulate(lengths[rows][::-1])[::-1]
        return np.split(rows, budget.bounds(longest)[1:-1])

    batches = cut(np.arange(len(table)))
    last = batches[-1]
    if is_grouped:
        # Seeded by the rows' order. Ray runs a lost task again, and needs the same batches from it.
        random = random_state(zlib.crc32(lengths.data))
        batches = [batches[place] for place in random.permutation(len(batches))]
    take = Store(table).take if len(batches) > 1 else lambda rows: table
    if skips_rows(collate):
        results = _without_gaps(collate, take, cut, batches, last)
    else:
        results = (collate(take(rows)) for rows in batches)
    yield from (batch for batch in results if not _is_empty(batch))


def _without_gaps(
    collate: Collate,
    take: Callable[[Array], pa.Table],
    cut: Callable[[Array], list[Array]],
    batches: list[Array],
    last: Array,
) -> Iterator[Any]:
    """Batches that lose rows are cut again, together with the last, which may be short."""
    found: list[CollateError] = []
    trial: Any = copy.copy(collate)
    trial.on_error = found.append
    good: list[Array] = []
    bad: list[Array] = []
    for rows in [*(rows for rows in batches if rows is not last), last]:
        found.clear()
        batch = trial(take(rows))
        if not found and not (bad and rows is last):
            yield batch
            continue
        is_bad = np.isin(np.arange(len(rows)), [error.row or 0 for error in found])
        good.append(rows[~is_bad])
        bad.append(rows[is_bad])
    # The bad rows go along, so that the collator itself reports each, once.
    if any(map(len, good)):
        again = cut(np.concatenate(good))
        shares = np.array_split(np.concatenate(bad), len(again))
        for rows, skipped in zip(again, shares, strict=True):
            yield collate(take(np.sort(np.concatenate([rows, skipped]))))
    else:
        for rows in bad:
            collate(take(rows))


def _errors(collate: object) -> str:
    return collate.errors if isinstance(collate, LiteralEvalFloat32Collate) else "raise"


def _lengths(table: pa.Table, name: str | None, collate: object) -> Array:
    lengths = lengths_of(table, name)
    check_readable(lengths, name, allows_bad_cells=_errors(collate) != "raise")
    # A bad cell's row may stay, so it counts as the longest.
    return np.where(lengths < 0, lengths.max(initial=0), lengths)


def _is_empty(batch: object) -> bool:
    """Whether a function that leaves rows out has left none."""
    values = batch.values() if isinstance(batch, Mapping) else [batch]
    shapes = ((len(v),) if isinstance(v, list) else getattr(v, "shape", ()) for v in values)
    return {shape[0] for shape in shapes if shape} == {0}
