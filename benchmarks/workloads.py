"""The seeded tables that every section times, and the peer that they are timed against."""

import numpy as np
import pyarrow as pa
from michelangelo.lib.trainer.torch.data_collate_functions import LiteralEvalFloat32Collate

ROWS = 4096
WIDE_ROWS = 256
michelangelo = LiteralEvalFloat32Collate()


def _text(lists):
    return pa.table({"x": [str(each.tolist()) for each in lists]})


def ragged(values, lengths):
    return pa.ListArray.from_arrays(np.concatenate([[0], lengths.cumsum()]).astype("i4"), values)


def full_floats(rows=ROWS):
    return _text(np.random.default_rng(0).normal(size=(rows, 128)))


def short_floats(rows=ROWS):
    rng = np.random.default_rng(1)
    return _text(rng.normal(size=n).round(4) for n in rng.integers(1, 101, rows))


def ids(rows=ROWS):
    rng = np.random.default_rng(2)
    return _text(rng.integers(0, 50_000, n) for n in rng.integers(1, 201, rows))


def float_lists(rows=ROWS):
    rng = np.random.default_rng(3)
    lengths = rng.integers(1, 201, rows)
    return pa.table({"x": ragged(rng.normal(size=lengths.sum()).astype("f4"), lengths)})


def nested_lists(rows=ROWS):
    rng = np.random.default_rng(4)
    outer = rng.integers(1, 21, rows)
    inner = rng.integers(1, 17, outer.sum())
    return pa.table({"x": ragged(ragged(rng.normal(size=inner.sum()), inner), outer)})


def wide(rows=WIDE_ROWS, columns=200):
    rng = np.random.default_rng(5)
    return pa.table({f"c{i}": rng.normal(size=rows) for i in range(columns)})


TEXT = {
    "text: 128 floats at full precision": full_floats,
    "text: 1-100 floats of 4 decimals": short_floats,
    "text: 1-200 ids below 50,000": ids,
}
ALL = TEXT | {
    "`list<float32>`, 1-200 long": float_lists,
    "`list<list<double>>`, 1-20 by 1-16": nested_lists,
    "200 double columns, 256 rows": wide,
}


def to_numpy(table):
    """The cheapest way to what michelangelo takes. Ray's own conversion costs more."""
    return dict(zip(table.schema.names, (c.to_numpy() for c in table.columns), strict=True))


def training_rows(rows):
    """20 scalars, 64 floats as text, and a ragged list."""
    embeddings = _text(np.random.default_rng(6).normal(size=(rows, 64)))
    table = wide(rows, 20).append_column("embedding", embeddings["x"])
    return table.append_column("history", float_lists(rows)["x"])
