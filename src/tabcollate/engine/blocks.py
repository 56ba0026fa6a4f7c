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
from tabcollate.kernels.contract import MISSING_CODE, NOT_PLAIN, Array, PlainColumns
from tabcollate.recipes.reading import Reading
from tabcollate.sources.batch import Batch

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
            columns = batch.plain_columns(chosen, form, any(reading.early_cut[0][:1]))
            yield (
                part,
                None
                if columns is None
                else _prepare(columns, length, form & 1, named, reading, options),
            )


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


def _prepare(
    columns: PlainColumns,
    length: int,
    rank: int,
    names: Sequence[Hashable],
    reading: Reading,
    options: Options,
) -> Ragged | None:
    """As `stages.prepare`. None if the columns must be read singly, which also names a bad row."""
    count, (limits, last) = len(names), reading.early_cut
    is_matrix = reading.side_by_side and not rank
    cells = (length, count) if is_matrix else (length * count,)
    rows = read_plain(columns, cells, rank, reading.codec, limits[0] if limits else None, last)
    if rows is None:
        return None
    try:
        rows = shape(rows, reading, None, names)
    except CollateError:
        return None
    if rows.flags is not None:
        seen = _flags_by_column(rows, rows.flags, count).astype(np.uint16)
        if policy.errors_among(
            int(np.bitwise_or.reduce(seen)), options.lossy, reading.fill is not None
        ):
            return None
        for place in np.flatnonzero(seen & policy.warnings_under(options.lossy)).tolist():
            policy.warn(names[place], int(seen[place]), rows.dtype, rows.rank - is_matrix, options)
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
