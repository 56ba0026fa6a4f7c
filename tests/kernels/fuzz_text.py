"""Compares the number parser's backends on generated text."""

import random
import struct
from decimal import Decimal, localcontext

import numpy as np
import pyarrow as pa

from tabcollate import CollateError, collate_value_to_float32_numpy
from tabcollate.kernels import _native, native, reference
from tabcollate.kernels.words import WORDS
from tabcollate.sources.levels import TEXT_WIDTHS

TARGETS = [("f4", 24), ("f4", 8), ("f8", 53), ("f8", 11), ("i8", 53), ("u8", 53)]
SEPARATORS = [", ", ", ", ",", " ", "  ", "\n ", ";", "|", "\t", " , ", "   ,\n  ", " " * 70 + ","]
BRACKETS = [("[", "]")] * 6 + [
    ("(", ")"),
    ("{", "}"),
    ("", ""),
    ("'[", "]'"),
    ("List(", ")"),
    ("array([", "], dtype=float32)"),
    ("tensor([", "], grad_fn=<A>, device='cuda:0')"),
    ("masked_array(data=[", "], mask=[False, (True)])"),
    ("(9,[1],[", "])"),
]
SCRAPS = [
    *"[](){}'\",;|.eE+-0_9/= \t\0\x7f\xa0\ufeff\ud800é",
    "...",
    "e+05",
    "e-1",
    "data=",
    *WORDS,
]


def boundary(rng):
    """At, or a hair from, the middle between two float32 values."""
    bits = (
        rng.randrange(0x7F7FFFFF) if rng.random() < 0.3 else rng.randrange(0x38000000, 0x50000000)
    )
    low, high = struct.unpack("2f", struct.pack("2I", bits, bits + 1))
    middle = Decimal((low + high) / 2) * (
        1 + rng.randint(-2, 2) * Decimal(10) ** -rng.randint(12, 22)
    )
    return format(middle, f".{rng.randint(8, 26)}{rng.choice('feg')}")


def double_boundary(rng):
    """The middle between two float64 values, or its first 15 to 31 digits."""
    low = rng.uniform(0, 10 ** rng.randint(-3, 15))
    with localcontext() as context:
        context.prec = 200
        middle = (Decimal(low) + Decimal(np.nextafter(low, np.inf))) / 2
    return format(middle, "f")[: rng.randint(16, 33)]


def digits(rng, most):
    return "".join(rng.choices("00123456789", k=rng.randint(0, most)))


NUMBERS = [
    boundary,
    double_boundary,
    lambda rng: repr(abs(rng.gauss(0, 1))),
    lambda rng: str(round(rng.uniform(0, 10 ** rng.randint(0, 9)), rng.randint(0, 6))),
    lambda rng: str(rng.randrange(10 ** rng.randint(1, 22))),
    lambda rng: str(2 ** rng.choice([0, 8, 11, 24, 25, 53, 63, 64, 70, 128]) + rng.randint(-1, 1)),
    lambda rng: f"{rng.uniform(1, 10):.{rng.randint(0, 18)}f}e{rng.randint(-60, 60):+03d}",
    lambda rng: f"{rng.random()}{rng.choice('eE')}{rng.randint(-400, 400)}",
    lambda rng: f"{digits(rng, 18)}.{digits(rng, 20)}",
    lambda rng: digits(rng, 3) + rng.choice(["0", "1.", "0e+00"]),
]


def make_item(rng, depth, styles):
    if depth <= 0:
        if rng.random() < 0.01:
            return rng.choice([*WORDS, "np.int64(3)", "'1'", "''", "+1"])
        return rng.choice(["", "", "-"]) + rng.choice(styles)(rng)
    count = rng.choice([0, 1, 2, 3, 9, 17, 40, 40, 400]) if depth == 1 else rng.randint(0, 3)
    items = (make_item(rng, depth - 1 - (rng.random() < 0.1), styles) for _ in range(count))
    opener, closer = rng.choice(BRACKETS)
    return opener + rng.choice(SEPARATORS).join(items) + closer


def make_column(rng):
    depth, styles = rng.choice([0, 1, 1, 1, 2, 3]), rng.sample(NUMBERS, rng.randint(1, 2))
    cells = []
    for _ in range(rng.randint(1, 4)):
        cell = make_item(rng, depth, styles)
        while rng.random() < 0.3:
            at = rng.randint(0, len(cell))
            cell = (
                cell[:at]
                + rng.choice([*SCRAPS[:30], "", rng.choice(SCRAPS)])
                + cell[at + rng.randint(0, 1) :]
            )
        if rng.random() < 0.01:
            opener, closer = rng.choice(BRACKETS)
            cell = opener * (count := rng.choice([31, 32, 100])) + cell + closer * count
        cells.append(None if rng.random() < 0.03 else cell)
    return cells


def as_arrow(cells, kind):
    """In buffers of their exact size, so that a sanitizer sees a read past the end."""
    raw = [c.encode("utf-8", "surrogatepass") if isinstance(c, str) else c for c in ["1", *cells]]
    array = pa.array(raw, kind).slice(1)
    buffers = [buffer and np.frombuffer(buffer, np.uint8).copy() for buffer in array.buffers()]
    return len(array), array.offset, TEXT_WIDTHS[kind.id], buffers


def summary(parsed):
    flags = np.zeros(len(parsed.values), np.uint8) if parsed.flags is None else parsed.flags
    offsets = [level.tolist() for level in parsed.offsets]
    ranks = None if parsed.ranks is None else parsed.ranks.tolist()
    return parsed.faults, offsets, ranks, flags.tolist(), parsed.values.tobytes(), parsed.bare


def compare(cells, dtype, precision, kind=None):
    """Vector code, portable code and the reference must agree on every bit and every fault."""
    source = cells if kind is None else as_arrow(cells, kind)
    expected = summary(reference.parse_text(source, np.dtype(dtype), precision))
    for vectors in (False, True):
        _native.use_vectors(vectors)
        assert summary(native.parse_text(source, np.dtype(dtype), precision)) == expected


def check(seed):
    rng = random.Random(seed)
    cells = make_column(rng)
    kind = rng.choice([None, pa.binary(), pa.large_binary(), pa.binary_view()])
    try:
        compare(cells, *rng.choice(TARGETS), kind)
        if seed % 8 == 0:  # the whole reader may refuse, but only with a row
            try:
                collate_value_to_float32_numpy(cells)
            except CollateError as error:
                if error.row is None and "axes" not in str(error):
                    raise
    except Exception as error:
        raise AssertionError(f"seed {seed}: {cells!r:.2000}") from error
