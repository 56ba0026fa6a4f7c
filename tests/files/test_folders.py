"""The files of a folder are read as one table."""

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from files.support import IDS, TABLE, WRITERS, saved

from tabcollate import CollateError, LiteralEvalFloat32Collate, TableDataset, describe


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


@pytest.mark.skipif(pa.__version__.startswith("18."), reason="it can't add a field to a struct")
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


def test_a_folder_of_parquet_files(tmp_path):
    table = pa.table({"x": [1.5] * 6, "day": [1, 2] * 3})
    pq.write_to_dataset(table, tmp_path, partition_cols=["day"])
    assert (list(describe(tmp_path)), describe(tmp_path).rows) == (["x", "day"], 6)
    assert describe(tmp_path, rows=4).rows == 4
