"""Compares the backends' casts."""

import math
import random

import numpy as np
import torch

from tabcollate.core.dtypes import dtype_of
from tabcollate.kernels import _native, native, reference
from tabcollate.kernels.contract import TYPE_CODES

SOURCES = [dtype for dtype in TYPE_CODES if dtype != np.float16]
TARGETS = [*TYPE_CODES, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2]
EDGES = [sign * 2**bits + step for sign in (1, -1) for step in (-1, 0, 1) for bits in range(64)]
FLOATS = [0.5, -0.0, -0.5, 1e-8, 464.0, 65519.9, 65520.0, 3.4e38, 1e39, math.inf, math.nan, 2.0**63]


def make_numbers(rng, dtype, count):
    wild = rng.choice([0, 0, 0.01, 1])
    pool = FLOATS + EDGES if dtype.kind == "f" else [edge % 2**64 for edge in EDGES]
    numbers = [rng.choice(pool) if rng.random() < wild else rng.randrange(3) for _ in range(count)]
    with np.errstate(all="ignore"):
        return np.array(numbers, "f8" if dtype.kind == "f" else "u8").astype(dtype)


def summary(values, flags):
    """What stands at a value that is refused or missing means nothing."""
    flags = np.zeros(values.shape, np.uint8) if flags is None else flags
    shown = np.where(flags & 17, np.zeros((), values.dtype), values)
    return values.dtype, repr(shown.tolist()), flags.tolist()


def check(seed):
    rng = random.Random(seed)
    _native.use_vectors(seed % 3 > 0)
    target = dtype_of(rng.choice(TARGETS)).format
    values = make_numbers(rng, rng.choice(SOURCES), rng.choice([0, 7, 40, 1100]))
    try:
        assert summary(*native.cast(values, target)) == summary(*reference.cast(values, target))
    finally:
        _native.use_vectors(True)
