"""Compares the backends' casts, and their reading of Python lists, row dicts and Arrow tables."""

import math
import random

import numpy as np
import pyarrow as pa
import torch

from tabcollate.core.dtypes import dtype_of
from tabcollate.kernels import _native, native, reference
from tabcollate.kernels.contract import ARROW_BOOL, LIST_CODE, NOT_PLAIN, TYPE_CODES

SOURCES = [dtype for dtype in TYPE_CODES if dtype != np.float16]
TARGETS = [*TYPE_CODES, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2]
EDGES = [sign * 2**bits + step for sign in (1, -1) for step in (-1, 0, 1) for bits in range(64)]
FLOATS = [0.5, -0.0, -0.5, 1e-8, 464.0, 65519.9, 65520.0, 3.4e38, 1e39, math.inf, math.nan, 2.0**63]
JUNK = ["1", [1], 2**64, np.float16(1), np.datetime64(1, "s"), np.ones((1, 1)), np.array(1), {}]


def make_numbers(rng, dtype, count):
    wild = rng.choice([0, 0, 0.01, 1])
    pool = FLOATS + EDGES if dtype.kind == "f" else [edge % 2**64 for edge in EDGES]
    numbers = [rng.choice(pool) if rng.random() < wild else rng.randrange(3) for _ in range(count)]
    with np.errstate(all="ignore"):
        return np.array(numbers, "f8" if dtype.kind == "f" else "u8").astype(dtype)


def make_cells(rng, dtype, rank, rows):
    gaps = rng.choice([0, 0, 0.2])

    def numbers(count):
        return [
            None if rng.random() < gaps else n for n in make_numbers(rng, dtype, count).tolist()
        ]

    if not rank:
        return numbers(rows)
    return [None if rng.random() < gaps else numbers(rng.choice([0, 1, 3, 9])) for _ in range(rows)]


def in_python(rng, cells, dtype, rank):
    def held(items):
        if items is None or rng.random() < 0.5:
            return items
        if None in items:
            return [item if item is None else dtype.type(item) for item in items]
        return (
            np.array(items, dtype).repeat(2)[::2] if rng.random() < 0.5 else np.array(items, dtype)
        )

    column = [held(cell) for cell in cells] if rank else held(cells)
    if type(column) is list and column and rng.random() < 0.05:
        column = [*column[:-1], rng.choice(JUNK)]
    is_objects = type(column) is list and rng.random() < 0.3
    return np.fromiter(column, object, len(column)) if is_objects else column


def in_arrow(rng, cells, dtype, rank, large):
    kind = pa.from_numpy_dtype(dtype)
    kind = (pa.large_list if large else pa.list_)(kind) if rank else kind
    array, cut = pa.array([*cells[:1], *cells], kind)[len(cells[:1]) :], rng.randint(0, len(cells))
    code = ARROW_BOOL if dtype.kind == "b" else TYPE_CODES[dtype]
    return pa.chunked_array([array[:cut], array[cut:]]), code + rank * LIST_CODE * (1 + large)


def summary(values, offsets=(), flags=None, ranks=None):
    """What stands at a value that is refused or missing means nothing."""
    flags = np.zeros(values.shape, np.uint8) if flags is None else flags
    shown = np.where(flags & 17, np.zeros((), values.dtype), values)
    ranks = None if ranks is None else ranks.tolist()
    return values.dtype, repr(shown.tolist()), flags.tolist(), [o.tolist() for o in offsets], ranks


def check(seed):
    """Gives whether the native kernel took the columns."""
    rng = random.Random(seed)
    _native.use_vectors(seed % 3 > 0)
    target = dtype_of(rng.choice(TARGETS)).format
    values = make_numbers(rng, rng.choice(SOURCES), rng.choice([0, 7, 40, 1100]))
    casts = (kernels.cast(values, target) for kernels in (native, reference))
    first, second = (summary(out, (), flags) for out, flags in casts)
    assert first == second

    rank, rows, count = rng.randrange(2), rng.choice([0, 1, 5, 5, 5, 260]), rng.choice([1, 2, 9])
    dtypes = rng.choices(rng.sample(SOURCES, 2), k=count)
    columns = [make_cells(rng, dtype, rank, rows) for dtype in dtypes]
    shape = (rows, count) if not rank and rng.random() < 0.5 else (rows * count,)
    options = rng.choice([None, 1, 2]), rng.random() < 0.5, rng.random() < 0.8
    if rng.random() < 0.5:
        columns = [in_python(rng, *pair, rank) for pair in zip(columns, dtypes, strict=True)]
        ranks = native.plain_ranks(columns)
        assert ranks == reference.plain_ranks(columns)
        if NOT_PLAIN in ranks:
            return False
        given = [columns, columns]
        dicts = [dict(rng.sample(list(enumerate(r)), count)) for r in zip(*columns, strict=True)]
        dicts += [{}] * (rng.random() < 0.1)
        assert repr(native.split_rows(dicts)) == repr(reference.split_rows(dicts))
        assert native.types_of(list(columns[0])) == reference.types_of(list(columns[0]))
    else:
        made = [in_arrow(rng, *pair, rank, seed % 2) for pair in zip(columns, dtypes, strict=True)]
        table = pa.table({str(i): column for i, (column, _) in enumerate(made)})
        codes = bytes(code for _, code in made)
        given = [(k.export_table(table), list(range(count)), codes) for k in (native, reference)]
    read = native.read_plain(given[0], shape, rank, target, *options)
    expected = reference.read_plain(given[1], shape, rank, target, *options)
    # Either may leave columns to the general reader, but junk is skipped only where it is cut off.
    if read is not None and (expected is not None or options[0] is None):
        assert summary(*read[:4]) == summary(*expected[:4])
    return read is not None
