"""Takes like columns of plain numbers through the stages together, as one long column."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby
from typing import cast

import numpy as np

from tabcollate.codecs.vocabulary_codec import CodeCodec
from tabcollate.core import policy
from tabcollate.core.dtypes import INT64
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.engine.read import read_plain
from tabcollate.engine.stages import shape
from tabcollate.errors import CollateError
from tabcollate.kernels.contract import MISSING_CODE, NOT_PLAIN, Array
from tabcollate.recipes.reading import Reading
from tabcollate.sources.batch import Batch
from tabcollate.sources.levels import Numbers

_MOST_LISTS = 1 << 18  # in one block, whose values are copied before they are laid out


def prepare_blocks(
    batch: Batch,
    indices: list[int],
    names: Sequence[Hashable],
    reading: Reading,
    options: Options,
    in_order: bool = False,
) -> Iterator[tuple[Sequence[int], Ragged | None]]:
    """Places among `indices`, with their columns if those could be prepared together."""
    forms = bytes([NOT_PLAIN]) * len(indices) if reading.needs_fit else batch.forms(indices)
    runs: list[Sequence[int]] = [range(len(forms))]
    if forms.count(forms[0]) < len(forms):
        places = runs[0] if in_order else sorted(runs[0], key=forms.__getitem__)
        runs = [list(run) for _, run in groupby(places, forms.__getitem__)]
    for run in runs:
        if (form := forms[run[0]]) == NOT_PLAIN:
            yield run, None
            continue
        length = batch.length(indices[run[0]])
        most = max(1, _MOST_LISTS // max(length, 1)) if form & 1 else len(run)
        for start in range(0, len(run), most):
            part, chosen, named = run[start : start + most], indices, names
            if len(part) < len(indices):
                chosen, named = [indices[i] for i in part], [names[i] for i in part]
            rows = _read(batch, chosen, form, length, reading)
            yield part, None if rows is None else _finish(rows, named, reading, options)


def code_block(
    batch: Batch, indices: list[int], names: Sequence[Hashable], readings: list[Reading]
) -> tuple[list[int], Ragged | None]:
    """Columns of one label a row, each with its own `CodeCodec`: those that it could take."""
    codes, done = np.empty((len(indices), batch.row_count(indices)), np.int64), list[int]()
    for place, index in enumerate(indices):
        try:
            if cast(CodeCodec, readings[place].codec).code_column(
                batch.value(index), codes[len(done)]
            ):
                done.append(place)
        except CollateError:  # alone, a column is named in its error
            continue
    if not done:
        return done, None
    values, reading = codes[: len(done)].reshape(-1), readings[0]
    rows = Ragged(values, (), (values == MISSING_CODE).view(np.uint8), None, True, dtype=INT64)
    rows.names = [names[place] for place in done]
    if reading.fill is not None and reading.fill != MISSING_CODE:
        policy.fill_missing(rows, reading.fill)
    return done, rows


def _read(
    batch: Batch, indices: list[int], form: int, length: int, reading: Reading
) -> Ragged | None:
    count, rank, (limits, last) = len(indices), form & 1, reading.early_cut
    is_matrix = reading.side_by_side and not rank
    if not rank and (floats := batch.floats(indices, is_matrix)) is not None:
        rows = reading.codec.decode(Numbers(floats), 0)
        return rows if isinstance(rows, Ragged) and reading.codec.separator is None else None
    if (columns := batch.plain_columns(indices, form, any(limits[:1]))) is None:
        return None
    cells = (length, count) if is_matrix else (length * count,)
    return read_plain(columns, cells, rank, reading.codec, limits[0] if limits else None, last)


def _finish(
    rows: Ragged, names: Sequence[Hashable], reading: Reading, options: Options
) -> Ragged | None:
    """As `stages.finish`. None if the columns must be read singly, which also names a bad row."""
    count, is_matrix = len(names), rows.values.ndim == 2
    try:
        rows = shape(rows, reading, None, names)
    except CollateError:
        return None
    if rows.flags is not None:
        rank = rows.rank - is_matrix
        unsettled = 0xFFFF & ~reading.settled(None, rank)
        seen = int(np.bitwise_or.reduce(rows.flags, axis=None)) & unsettled
        if policy.errors_among(seen, options.lossy):
            return None
        if seen and options.lossy == "warn":
            own = _flags_by_column(rows, rows.flags, count).astype(np.uint16) & unsettled
            for place in np.flatnonzero(own).tolist():
                policy.warn(names[place], int(own[place]), rows.dtype, rank, options)
    if reading.fill is not None:
        policy.fill_missing(rows, reading.fill)
    return rows


def _flags_by_column(rows: Ragged, flags: Array, count: int) -> Array:
    if flags.ndim == 2:
        return np.asarray(np.bitwise_or.reduce(flags, axis=0))
    bounds = np.arange(count + 1) * (len(rows) // count)
    for level in rows.offsets:
        bounds = level[bounds]
    seen = np.bitwise_or.reduceat(np.append(flags, np.uint8(0)), bounds[:-1])
    return np.asarray(seen * (bounds[1:] > bounds[:-1]))
