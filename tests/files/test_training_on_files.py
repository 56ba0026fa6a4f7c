"""`fit` and `TableDataset` read a file alike, and refuse one that can be read in two ways."""

import gzip
import json

import pytest
from helpers import same
from torch.utils.data import DataLoader

from tabcollate import (
    CollateError,
    Drop,
    Scalar,
    Stack,
    Standardize,
    TableDataset,
    Vocabulary,
    describe,
)
from tabcollate import LiteralEvalFloat32Collate as Collate
from tabcollate.files.text import MOST_CHARACTERS, MOST_LINES

CLEAN = "zip,city,n\n02134,Zürich,1\n7,Málaga,2\n7,Málaga,3\n"
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "title": "Shops, by city\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")},
}


@pytest.fixture
def save(tmp_path):
    def save(content, name="a.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def trained_on(path, **options):
    dataset = TableDataset(path, **options)
    collate = Collate(columns={name: Scalar(vocabulary=Vocabulary()) for name in dataset[0]})
    (batch,) = DataLoader(dataset, 9, collate_fn=collate.fit(path, **options))
    return {key: each.vocabulary.labels for key, each in collate.columns.items()}, batch


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it(save, how):
    labels, batch = trained_on(save(SAVED[how]))
    assert (labels["zip"], labels["city"]) == (["7", "02134"], ["Málaga", "Zürich"])
    same(batch, trained_on(save(CLEAN))[1])


@pytest.mark.parametrize(
    ("content", "options", "row"),
    [
        ("Ann,1\nBo,2\n", {"no_header": True}, {"f0": "Ann", "f1": "1"}),
        ("land,2020\nx,2\n", {"header_line": 1}, {"land": "x", "2020": "2"}),
        ("Ann,Oslo\nBo,Oslo\n", {"no_header": True}, {"f0": "Ann", "f1": "Oslo"}),
        ("Staff, all\n\na,b\nx,y\n", {"header_line": 3}, {"a": "x", "b": "y"}),
        ("Staff\na;b\nx;y\n", {"delimiter": ";"}, {"a": "x", "b": "y"}),
        ("tags\na;b\nx;y\n", {"header_line": 1}, {"tags": "a;b"}),
        ("n\nŁódź\nGdańsk\nWrocław\n".encode("cp1250"), {"encoding": "cp1250"}, {"n": "Łódź"}),
    ],
    ids=range(7),
)
def test_an_ambiguous_file_is_an_error_that_names_its_option(save, content, options, row):
    path, (option,) = save(content), options
    for read in (TableDataset, Collate(rest=Scalar(vocabulary=Vocabulary())).fit):
        with pytest.raises(CollateError, match=f"a.csv: .*{option}="):
            read(path)
    assert TableDataset(path, **options)[0] == row
    assert list(trained_on(path, **options)[0]) == list(row)
    # What describe suggests reads the file as describe did.
    report, pasted = describe(path, features=True, target=[]), {}
    exec(report.code, pasted)
    assert list(pasted["collate"](report.data))


@pytest.mark.parametrize("header", ["0,1,2", "land,2020,2021"])
def test_columns_may_be_numbered(save, header):
    assert list(TableDataset(save(header + "\n5,6,7\n"))[0]) == header.split(",")


def test_json_lines_with_absent_keys(save):
    path = save('{"a": 9007199254740993}\n{"a": 2, "b": [1]}\n', "a.jsonl")
    assert list(TableDataset(path)) == [{"a": 2**53 + 1, "b": None}, {"a": 2, "b": [1]}]


def test_options_need_a_path():
    for read in (TableDataset, Collate().fit):
        with pytest.raises(CollateError, match="delimiter is for a text file"):
            read({"a": [1]}, delimiter=";")


@pytest.mark.parametrize(
    ("name", "start", "unit", "count"),
    [
        ("a.csv.gz", "a,b\n1,", "x", MOST_CHARACTERS),
        ("a.jsonl.gz", '{"a": 1}\n{"a": "', "x", MOST_CHARACTERS),
        ("a.csv.gz", 'a,b\n1,"', "1,2\n", MOST_LINES),
        ("a.csv.gz", 'a,b\n1,"', "x" * 1023 + "\n", MOST_CHARACTERS // 1024),
    ],
    ids=["cell", "json", "short lines", "long lines"],
)
def test_an_endless_row_is_refused_before_its_end_is_read(save, name, start, unit, count):
    content = gzip.compress(start.encode()) + gzip.compress(unit.encode() * count, 1) * 10
    with pytest.raises(CollateError, match="line 2 is longer than"):
        TableDataset(save(content + b"damaged", name))


def test_lines_that_each_have_a_key_of_their_own(tmp_path):
    (folder := tmp_path / "shop=7").mkdir()
    rows = [{"a": row % 2, f"own{row}": 1} for row in range(6000)]
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    columns = {"x": Stack(["a", "shop", "own5"], transform=Standardize(), fill=9)}
    collate = Collate(columns=columns, rest=Drop()).fit(tmp_path)
    assert collate([{"a": 1, "shop": 9}])["x"].tolist() == [[1, 2, 9]]
    with pytest.raises(CollateError, match="6,001 keys"):
        TableDataset(tmp_path)
