"""One pass over any data, which `describe` also takes."""

import json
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

from tabcollate import CollateError, LiteralEvalFloat32Collate, TableDataset, describe
from tabcollate.files.request import Request
from tabcollate.files.stream import read_pieces

IDS = [2**53 + 1 + n for n in range(10)]
TABLE = pa.table({"id": IDS, "x": [str([0.5] * (n % 3)) for n in range(10)]})
HALVES = [TABLE[:6], TABLE[6:]]
WRITERS = {
    "parquet": pq.write_table,
    "csv": pyarrow.csv.write_csv,
    "jsonl": lambda table, path: path.write_text("\n".join(map(json.dumps, table.to_pylist()))),
}


def saved(folder, suffix, tables=HALVES):
    for number, table in enumerate(tables):
        WRITERS[suffix](table, folder / f"{number}.{suffix}")
    return folder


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


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_bad_cell_in_a_folder_names_its_file(tmp_path, suffix):
    tables = [pa.table({"x": cells}) for cells in (["1"] * 5, ["2", "3", "oops"], ["4"])]
    report, file = describe(saved(tmp_path, suffix, tables)), str(tmp_path / f"1.{suffix}")
    cell = report["x"].bad_cell
    assert (cell.row, cell.file, cell.row_in_file) == (7, file, 2)
    assert f"x, row 2 of {file}:" in str(report)
    assert report.to_dict()["columns"][0]["bad_cell"]["file"] == file
    assert "file" not in describe(file).to_dict()["columns"][0]["bad_cell"]


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_damaged_file_in_a_folder_is_named(tmp_path, suffix):
    (saved(tmp_path, suffix) / f"2.{suffix}").write_text('a,b\n"1\n')
    with pytest.raises(CollateError, match=f"2.{suffix}: "):
        describe(tmp_path)


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_folder_with_keys_and_other_files(tmp_path, suffix):
    (tmp_path / "day=3").mkdir()
    saved(tmp_path / "day=3", suffix)
    (tmp_path / "README.md").write_text("About")
    report = describe(tmp_path)
    assert pa.table(report.data)["day"].to_pylist() == [3] * 10
    assert "README.md" in report.notes[0]


def test_files_that_were_saved_alike_share_a_note(tmp_path):
    for name, text in {"a": "x;y\n1;2\n", "b": "y;x\n4;3\n", "c": ""}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    report = describe(tmp_path)
    assert report.data.to_pydict() == {"x": ["1", "3"], "y": ["2", "4"]}
    assert report.notes == (f"{tmp_path / 'a.csv'} and 1 more: The delimiter is ';'.",)


def test_a_parquet_folder_has_the_union_of_its_schemas(tmp_path):
    first = {"x": [None], "f": pa.array([0.5], pa.float32()), "s": [{"a": 1}]}
    first["label"] = pa.array(["u"]).dictionary_encode()
    second = {"x": [1.5], "f": [0.1], "s": [{"a": 2, "b": 3}], "label": ["v"], "y": [1]}
    saved(tmp_path, "parquet", [pa.table(first), pa.table(second)])
    assert (
        describe(tmp_path).data.to_pylist()
        == list(TableDataset(tmp_path))
        == [
            {"x": None, "f": 0.5, "s": {"a": 1, "b": None}, "label": "u", "y": None},
            {"x": 1.5, "f": 0.1, "s": {"a": 2, "b": 3}, "label": "v", "y": 1},
        ]
    )


@pytest.mark.parametrize(
    ("cells", "cause"), [([["a"], [1]], "'x' is int64, but string"), ([[0.5], IDS], str(IDS[0]))]
)
def test_parquet_files_that_no_type_holds(tmp_path, cells, cause):
    saved(tmp_path, "parquet", [pa.table({"x": each}) for each in cells])
    with pytest.raises(CollateError, match=rf"1\.parquet: .*{cause}"):
        describe(tmp_path)


def test_an_index_that_only_a_later_file_stores_is_no_feature(tmp_path):
    for name, index in {"a": pd.RangeIndex(2), "b": pd.Index([9, 4])}.items():
        pd.DataFrame({"x": [1, 2]}, index.rename("user")).to_parquet(tmp_path / f"{name}.parquet")
    assert list(LiteralEvalFloat32Collate().fit(tmp_path).output_spec()) == ["x"]


def test_a_key_keeps_its_leading_zeros(tmp_path):
    pq.write_to_dataset(pa.table({"x": [1, 2], "shop": ["007", "12"]}), tmp_path, ["shop"])
    assert [row["shop"] for row in TableDataset(tmp_path)] == ["007", "12"]


def test_a_table_beside_parquet_files_is_not_left_out_silently(tmp_path):
    saved(saved(tmp_path, "parquet"), "csv", [TABLE])
    with pytest.raises(CollateError, match=r"0\.csv lies beside"):
        TableDataset(tmp_path)
    (tmp_path / "0.csv").unlink()
    assert len(TableDataset(tmp_path)) == 10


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
