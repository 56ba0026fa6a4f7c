"""One pass over any data, which `describe` also takes."""

import subprocess
import sys
from itertools import count

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from files.support import HALVES, IDS, TABLE, WRITERS, saved

from tabcollate import CollateError, LiteralEvalFloat32Collate, describe
from tabcollate.files.request import Request
from tabcollate.files.stream import read_pieces


def hugging_face():
    return pytest.importorskip("datasets").Dataset(TABLE)


class OnlyAStream:
    def __arrow_c_stream__(self, requested_schema=None):
        return pa.concat_tables(HALVES).__arrow_c_stream__(requested_schema)


STORED = {
    **{s: lambda at, s=s: saved(at, s, [TABLE]) / f"0.{s}" for s in WRITERS},
    **{f"{s} folder": lambda at, s=s: saved(at, s) for s in WRITERS},
    "dataset": lambda at: pyarrow.dataset.dataset(saved(at, "parquet")),
    "csv dataset": lambda at: pyarrow.dataset.dataset(saved(at, "csv"), format="csv"),
    "dataset in memory": lambda _: pyarrow.dataset.dataset(HALVES),
    "union": lambda at: pyarrow.dataset.dataset(
        [pyarrow.dataset.dataset(file) for file in sorted(saved(at, "parquet").iterdir())]
    ),
    "hugging face": lambda _: hugging_face(),
    "hugging face as torch": lambda _: hugging_face().with_format("torch"),
    "hugging face stream": lambda _: hugging_face().to_iterable_dataset(2),
}
ALL = {
    **STORED,
    "table": lambda _: TABLE,
    "dict": lambda _: TABLE.to_pydict(),
    "rows": lambda _: TABLE.to_pylist(),
    "list of tables": lambda _: HALVES,
    "pandas frames": lambda _: (half.to_pandas() for half in HALVES),
    "polars frames": lambda _: list(map(pl.from_arrow, HALVES)),
    "dicts": lambda _: (half.to_pydict() for half in HALVES),
    "mixed": lambda _: [HALVES[0], HALVES[1].to_pandas()],
    "reader": lambda _: TABLE.to_reader(3),
    "stream": lambda _: OnlyAStream(),
    "pandas chunks": lambda at: pd.read_csv(STORED["csv"](at), chunksize=4),
}


def ids_of(batch):
    routing = describe(TABLE).columns
    return LiteralEvalFloat32Collate(columns=routing)(batch)["id"].tolist()


@pytest.mark.parametrize("kind", ALL)
def test_each_row_comes_once_and_knows_its_place(tmp_path, kind):
    pieces = list(read_pieces(ALL[kind](tmp_path), Request(rows=4)))
    assert [id_ for piece in pieces for id_ in ids_of(piece.data)] == IDS
    for piece in pieces:
        before = 6 if (piece.file or "").startswith(str(tmp_path / "1.")) else 0
        assert ids_of(piece.data)[0] == IDS[before + piece.first_row]
        assert len(ids_of(piece.data)) <= 4 or kind not in STORED


@pytest.mark.parametrize("kind", ALL)
def test_describe_takes_it_too(tmp_path, kind):
    report = describe(ALL[kind](tmp_path))
    assert (report.columns, report.sampled) == (describe(TABLE).columns, False)
    assert ids_of(report.data) == IDS


@pytest.mark.parametrize("kind", STORED)
@pytest.mark.parametrize("rows", [1, 6, 7, 10])
def test_the_first_rows(tmp_path, kind, rows):
    report = describe(STORED[kind](tmp_path), rows=rows)
    assert (ids_of(report.data), report.sampled) == (IDS[:rows], rows < 10)


def test_an_endless_stream_is_read_only_as_far_as_asked():
    assert describe(({"x": [n, n]} for n in count()), rows=5).data["x"] == [0, 0, 1, 1, 2]


def test_batches_that_differ_keep_their_values():
    report = describe([pa.table({"x": [2**53 + 1]}), pa.table({"x": [0.5], "y": [1]})])
    assert (report.data["x"], report["y"].missing) == ([2**53 + 1, 0.5], 0.5)


def test_a_dataset_keeps_its_filter_and_partitions(tmp_path):
    pq.write_to_dataset(TABLE.append_column("day", [[1, 2] * 5]), tmp_path, ["day"])
    dataset = pyarrow.dataset.dataset(tmp_path, partitioning="hive")
    assert describe(dataset).data["day"].to_pylist() == [1] * 5 + [2] * 5
    assert ids_of(describe(dataset.filter(pyarrow.dataset.field("day") == 2)).data) == IDS[1::2]


def test_a_hugging_face_dataset_keeps_its_selection_and_is_not_changed():
    dataset = hugging_face().select([7, 2]).with_format("numpy", columns=["id"])
    assert describe(dataset).data.to_pydict() == {"id": [IDS[7], IDS[2]]}
    assert dataset.format["type"] == "numpy"
    doubled = hugging_face().with_transform(lambda batch: {"y": [2.5] * len(batch["id"])})
    assert describe(doubled).data == {"y": [2.5] * 10}
    with pytest.raises(CollateError, match="splits"):
        describe(pytest.importorskip("datasets").DatasetDict(train=dataset))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (5, "Put a single column in a dict"),
        (np.ones(3), "Put a single column in a dict"),
        (iter([{"x": 1}]), "put them in a list"),
        ("", "no such file"),
    ],
)
def test_what_is_no_table(data, cause):
    with pytest.raises(CollateError, match=cause):
        describe(data)


def test_files_that_a_filter_rules_out_are_not_opened(tmp_path):
    pq.write_to_dataset(pa.table({"x": [1, 2], "day": [1, 2]}), tmp_path, ["day"])
    dataset = pyarrow.dataset.dataset(tmp_path, partitioning="hive")
    next((tmp_path / "day=2").iterdir()).write_text("damaged")
    chosen = dataset.filter(pyarrow.dataset.field("day") == 1)
    assert list(LiteralEvalFloat32Collate().fit(chosen).output_spec()) == ["x", "day"]


@pytest.mark.parametrize("form", [None, "arrow", "pandas"])
def test_a_hugging_face_stream_whose_rows_look_unlike(form):
    stored = pytest.importorskip("datasets").Dataset.from_dict({"x": [[], [1, 2]], "y": [None, 1]})
    stream = stored.to_iterable_dataset().map(dict, features=stored.features).with_format(form)
    assert LiteralEvalFloat32Collate().fit(stream)({"x": [[]], "y": [1]})["x"].ndim == 2


@pytest.mark.parametrize("kind", ["csv", "parquet folder", "dataset", "list of tables"])
def test_progress_shows_on_request(tmp_path, capsys, kind):
    for progress in (False, True):
        list(read_pieces(ALL[kind](tmp_path), Request(progress=progress)))
        assert ("Reading" in capsys.readouterr().err) == progress


PEAK = """
import re, sys
from tabcollate.files.request import Request
from tabcollate.files.stream import read_pieces
for path in sys.argv[1:]:
    rows = sum(len(piece.data["x"]) for piece in read_pieces(path, Request(rows=500)))
    print(rows, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("suffix", WRITERS)
def test_memory_does_not_grow_with_the_file(tmp_path, suffix):
    random = np.random.default_rng(0)
    table = pa.table({"x": [random.bytes(1000).hex() for _ in range(100_000)]})  # 200 MB
    files = sorted(saved(tmp_path, suffix, [table[:20_000], table]).iterdir())
    done = subprocess.run([sys.executable, "-c", PEAK, *files], capture_output=True, check=True)
    few, small_peak, many, large_peak = map(int, done.stdout.split())
    assert (few, many) == (20_000, 100_000)
    assert large_peak - small_peak < 60_000  # kB
    for file in files:
        file.unlink()
