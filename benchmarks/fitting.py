"""Fitting, applying and loading, on a table like Criteo's, beside scikit-learn and Ray."""

import gc
import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from benchmarks.timing import best_times, check_equal, duration, print_table, times
from tabcollate import Hash, Scalar, Stack, Standardize, Vocabulary
from tabcollate import LiteralEvalFloat32Collate as Collate

ROWS, LABELS = 500_000, 100_000
NUMBERS, TEXTS = [f"n{i}" for i in range(13)], [f"t{i}" for i in range(26)]


def table_of(rows, seed=0):
    """Each text column has Zipf's distribution over its labels."""
    words = pa.array([f"{n:08x}" for n in np.random.default_rng(0).choice(2**32, LABELS, False)])
    rng, shares = np.random.default_rng(seed), np.cumsum(1 / np.arange(1, LABELS + 1))
    columns = {name: rng.normal(5, 3, rows) for name in NUMBERS}
    for name in TEXTS:
        columns[name] = words.take(np.searchsorted(shares, rng.random(rows) * shares[-1]))
    return pa.table(columns)


def collator(coding=Vocabulary, **options):
    labels = {name: Scalar(vocabulary=coding()) for name in TEXTS}
    return Collate(columns={"dense": Stack(NUMBERS, transform=Standardize()), **labels}, **options)


def once(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def check_fit(collate, labels, means):
    assert [set(collate.columns[name].vocabulary.labels) for name in TEXTS] == list(
        map(set, labels)
    )
    np.testing.assert_allclose(collate.columns["dense"].transform.mean, means, rtol=1e-9)


def beside_scikit_learn(table):
    from sklearn.preprocessing import OrdinalEncoder, StandardScaler

    frame = table.to_pandas()
    fitted, ours = once(lambda: collator().fit(frame))
    (encoder, scaler), theirs = once(
        lambda: (OrdinalEncoder().fit(frame[TEXTS]), StandardScaler().fit(frame[NUMBERS]))
    )
    check_fit(fitted, encoder.categories_, scaler.mean_)
    counting = once(lambda: [pc.value_counts(table[name]) for name in TEXTS])[1]
    others = f"{times(theirs / ours)} scikit-learn, {times(counting / ours)} Arrow's `value_counts`"
    yield "fit in one process", duration(ours), others
    moved, comparing = once(partial(fitted.compare, frame))
    assert max(moved["distance"].to_pylist()) < 0.01
    yield "`compare` on the same rows", duration(comparing), f"{times(ours / comparing)} `fit`"


def beside_ray(table):
    import ray
    from ray.data.preprocessors import OrdinalEncoder, StandardScaler

    from examples.local_ray import local_ray

    with local_ray(num_cpus=2):
        dataset = ray.data.from_arrow(
            [
                table.slice(i, ROWS // 8).take(np.arange(ROWS // 8))
                for i in range(0, ROWS, ROWS // 8)
            ]
        )
        encoder, scaler = OrdinalEncoder(TEXTS), StandardScaler(NUMBERS)
        for _ in range(2):  # the first starts Ray's workers, and has them import
            fitted, ours = once(lambda: collator().fit(dataset))
        for _ in range(2):
            encoder, scaler = OrdinalEncoder(TEXTS), StandardScaler(NUMBERS)
            theirs = once(partial(encoder.fit, dataset))[1] + once(partial(scaler.fit, dataset))[1]
        assert (
            fitted.to_config()["vocabularies"] == collator().fit(table).to_config()["vocabularies"]
        )
    yield (
        "fit on Ray, in 8 blocks",
        duration(ours),
        f"{times(theirs / ours)} Ray's `OrdinalEncoder` and `StandardScaler`",
    )
    for name, count in [("apply to 4,096 rows", 4096), ("apply to one row", 1)]:
        batch = table.slice(0, count)

        def rays(batch=batch):
            return scaler.transform_batch(encoder.transform_batch(batch))

        codes = np.asarray(rays()[TEXTS[0]]), fitted(batch)[TEXTS[0]].numpy()
        assert len(set(zip(*codes, strict=True))) == len(set(codes[0])) == len(set(codes[1]))
        seconds = best_times({"ours": partial(fitted, batch), "Ray": rays})
        yield name, duration(seconds["ours"]), f"{times(seconds['Ray'] / seconds['ours'])} those"


def variants(table):
    batch, fitted = table.slice(0, 4096), collator().fit(table)
    hashed = collator(partial(Hash, 2**20)).fit(table)
    seconds = best_times({"Hash": partial(hashed, batch), "look-up": partial(fitted, batch)})
    yield (
        "the 4,096 rows with `Hash`",
        duration(seconds["Hash"]),
        f"{times(seconds['look-up'] / seconds['Hash'])} the look-up",
    )

    skipping = Collate(columns=fitted.columns, errors="skip", on_error=id)
    check_equal(skipping(batch), fitted(batch), "skip")
    seconds = best_times({"skip": partial(skipping, batch), "raise": partial(fitted, batch)})
    yield (
        '`errors="skip"`, no bad row',
        duration(seconds["skip"]),
        f'{seconds["raise"] / seconds["skip"]:.2f}x `"raise"`',
    )
    calls = {}
    for count in (4096, 40_960):
        cells = np.where(np.arange(count) % 10, table["n0"][:count].to_numpy().astype(str), "?")
        calls[count] = partial(skipping, table.slice(0, count).set_column(0, "n0", pa.array(cells)))
        assert len(calls[count]()["dense"]) == count - len(range(0, count, 10))
    few, many = best_times(calls).values()
    yield (
        "the same with 10% bad rows",
        duration(few),
        f"ten times the rows take {many / few:.1f} times as long",
    )


def loading():
    labels = [f"{n:08x}" for n in np.random.default_rng(1).choice(2**32, 10**6, False)]
    batch = pa.table({"x": labels[:4096]})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "collate.json")
        Collate(rest=Scalar(vocabulary=Vocabulary(labels))).save(path)

        def load():
            return Collate.load(path)(batch)["x"]

        # Collecting keeps an earlier copy from sharing its table.
        check_equal(load(), torch.arange(3, 4099), "load")
        runs = [
            (gc.collect(), once(load)[1], once(lambda: json.loads(path.read_bytes()))[1])[1:]
            for _ in range(5)
        ]
    ours, plain = map(min, zip(*runs, strict=True))
    yield (
        "load a million labels, and collate a first batch",
        duration(ours),
        f"{ours / plain:.1f} times as long as `json.load`",
    )


def memory():
    """In processes of their own, on Linux. A child inherits getrusage's peak, but not this one."""
    code = (
        "import sys; from benchmarks.fitting import *\n"
        "collator().fit(table_of(100_000, seed) for seed in range(int(sys.argv[1])))\n"
        "print(int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) // 1024)"
    )
    peaks = [int(subprocess.check_output([sys.executable, "-c", code, str(n)])) for n in (5, 50)]
    yield (
        "the process's peak memory, fitting on a stream",
        f"{peaks[0]:,} MiB",
        f"{peaks[1]:,} MiB at ten times the rows",
    )


def run():
    table = table_of(ROWS)
    parts = beside_scikit_learn(table), beside_ray(table), variants(table), loading(), memory()
    print_table("Fitting and serving", ["workload", "tabcollate", "against"], chain(*parts))
