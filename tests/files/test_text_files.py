import csv
import gzip
import io
import json
import sys

import pandas as pd
import pyarrow.csv
import pyarrow.parquet
import pytest

from tabcollate import CollateError, LiteralEvalFloat32Collate, describe
from tabcollate.files import request

CLEAN = {
    "id": ["9007199254740993", None, "007"],
    "größe": ["1.5", "2", "3"],
    "xs": ["[1, 2]", "[[3 4]\n [5 6]]", "[]"],
    "note": ["# café; a, b", 'say "hi"', "x"],
}


def spell(columns=CLEAN, **options):
    text = io.StringIO()
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    csv.writer(text, **{"lineterminator": "\n", **options}).writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return describe(tmp_path / name, **options)

    return read


SAVED = {
    "clean": spell(),
    "semicolons": spell(delimiter=";"),
    "tabs": spell(delimiter="\t"),
    "pipes": spell(delimiter="|"),
    "all quoted": spell(quoting=csv.QUOTE_ALL),
    "crlf": spell(lineterminator="\r\n"),
    "doubled cr": spell(lineterminator="\r\r\n"),
    "trailing delimiters": spell(lineterminator="\r\n").replace("\r\n", ",,\n"),
    "blank rows": "\n" + spell() + "\n,,,\n  \n",
    "title": "Sales, by month\n\n" + spell(),
    "title without a gap": "Sales\n" + spell(delimiter=";"),
    "padded title": "Sales,,,\nRows:,3,,\n,,,\n" + spell(),
    "comments": '# an "open quote\n# a,b,c,d\n' + spell() + "# the end\n",
    "commented header": "# " + spell(),
    "sep line": "sep=;\n" + spell(delimiter=";"),
    "joined with an empty file": spell() + "\ufeff" + spell().partition("\n")[0],
    **{name: spell().encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32")},
    "cp1252": spell().encode("cp1252"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, how):
    assert read(SAVED[how]).data.to_pydict() == CLEAN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\n1;[1, 2]\n2;[3, 4]\n", {"a": ["1", "2"], "b": ["[1, 2]", "[3, 4]"]}),
        ("tags\na;b\nc;d\ne;f\n", {"tags": ["a;b", "c;d", "e;f"]}),
        ("xs\n1|2\n3|4\n", {"xs": ["1|2", "3|4"]}),
        ('x\n1\n""\n\n2\n', {"x": ["1", None, "2"]}),
        ("Title\n\nx\n1\n2\n", {"x": ["1", "2"]}),
        ("Sales, 2024\n\na,b\n1,2\n", {"a": ["1"], "b": ["2"]}),
        ("a,b\n\nx,oops\ny,z\n", {"a": ["x", "y"], "b": ["oops", "z"]}),
        (",a\n0,5\n", {"": ["0"], "a": ["5"]}),
        ("#,a\n1,5\n", {"#": ["1"], "a": ["5"]}),
        ("0,1\n5,6\n", {"0": ["5"], "1": ["6"]}),
        ("GDP\n\nland,2020,2021\nx,1,2\n", {"land": ["x"], "2020": ["1"], "2021": ["2"]}),
        ("a,b\n#f00,1\n", {"a": ["#f00"], "b": ["1"]}),
        ("a,b\n", {"a": [], "b": []}),
    ],
)
def test_the_header_is_found(read, text, expected):
    assert read(text).data.to_pydict() == expected


@pytest.mark.parametrize(
    ("encoding", "word"), [("cp1251", "Москва и область"), ("shift_jis", "東京のお客様です")]
)
def test_other_encodings_are_guessed_and_can_be_given(read, encoding, word):
    content = ("n,place\n" + f"1,{word}\n" * 20).encode(encoding)
    guessed, given = read(content), read(content, encoding=encoding)
    assert guessed.data["place"][0].as_py() == given.data["place"][0].as_py() == word
    assert ("guess" in guessed.notes[0], given.notes) == (True, ())


def test_an_accent_far_into_the_file(read):
    report = read(("n,place\n" + "1,Oslo\n" * 30_000 + "2,Zürich\n").encode("cp1252"))
    assert (report.rows, report.data["place"][-1].as_py()) == (30_001, "Zürich")


def test_what_was_done_to_read_it_is_told(read):
    assert read("Title\n\na; b\nx; 1\n;\nTotal; 1\n").notes == (
        "The delimiter is ';'.",
        "The header is on line 3.",
        "Spaces around names, and after delimiters, were removed.",
        "Blank rows, comments and repeated headers left out: 1.",
        "The last row looks like a row of totals. Remove it from the file or, if it is data, "
        "read the file yourself and pass the table.",
    )


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "a,b\n1,2\n3,[4, 5]\n", "line 3 has 3 cells"),
        ("a.csv", 'a,b\n1,"x\ny"\n3\n', "line 4 has 1 cell"),
        ("a.csv", "a,b\nx,3,4\ny,5,6\nz,7,8\n", "line 2 has 3 cells"),
        ("a.csv", 'a,b\n1,2\n3,"[4\n5,6\n', "line 3 has a stray or unclosed quote"),
        ("a.csv", "1.5,2\n3,4\n", "column names"),
        ("a.csv", "a,a\n1,2\n", "2 columns 'a'"),
        ("a.csv", b"PK\x03\x04....", "Excel"),
        ("a.csv", bytes(range(256)) * 9, "not text"),
        ("a.csv.gz", "a,b\n", "zlib"),
        ("a.parquet", "a,b\n1,2\n", "Parquet"),
        ("a.jsonl", "\n", "empty"),
        ("a.jsonl", '{"a": 1}\n{"a": \n', "line 2"),
        ("a.json", '[{"a": 1}]', "not an object"),
        ("a.jsonl", "[" * 100_000, "line 1"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_what_cannot_be_read_gets_one_line_with_the_cause(read, name, content, cause):
    with pytest.raises(CollateError, match=cause) as caught:
        read(content, name)
    assert name in str(caught.value)
    assert str(caught.value).isprintable()


@pytest.mark.parametrize("encoding", ["ascii", "no-such", "hex"])
def test_a_wrong_encoding_is_named(read, encoding):
    with pytest.raises(CollateError, match=f"{encoding}.*--encoding"):
        read(spell(), encoding=encoding)


@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "a.jsonl", "a.jsonl.gz", "a.csv.gz"])
def test_ids_and_vast_cells_survive(read, name):
    columns = {"id": [2**64 - 1, None, 2**53 + 1], "xs": [[0.5] * 500_000, [], [1.5]]}
    text = spell(columns, delimiter="\t" if "TSV" in name else ",")
    if "json" in name:
        rows = zip(*columns.values(), strict=True)
        text = "\ufeff" + "\r\n\r\n".join(json.dumps({"id": id_, "xs": xs}) for id_, xs in rows)
    limit = csv.field_size_limit()
    report = read(gzip.compress(text.encode()) if name.endswith("gz") else text, name)
    out = LiteralEvalFloat32Collate(columns=report.columns)(report.data)
    assert out["id"].tolist() == [2**64 - 1, 0, 2**53 + 1]
    assert (out["xs"].shape, csv.field_size_limit()) == ((3, 500_000), limit)


def test_json_cells_may_be_mixed_or_absent(read):
    report = read('{"a": 1}\n{"a": "oops", "b": [1]}\n{"a": 2}\n', "no-suffix")
    assert (report["a"].bad_cell.row, report["b"].missing) == (1, 2 / 3)


def test_rows_stops_before_a_broken_line(read):
    assert read("a,b\n" + "1,2\n" * 50 + "3\n", rows=5).rows == 5
    assert read('{"a": 1}\n' * 9 + "{", "a.jsonl", rows=5).sampled


@pytest.mark.parametrize(("terminal", "wanted"), [(True, True), (True, False), (False, True)])
def test_the_bar_shows_only_on_a_terminal(read, monkeypatch, terminal, wanted):
    class Screen(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setattr(request, "DELAY", 0)
    monkeypatch.setattr(sys, "stderr", Screen())
    read(spell(), progress=wanted)
    assert ("Reading" in sys.stderr.getvalue()) == (terminal and wanted)


@pytest.mark.parametrize("words", ["José|Muñoz", "café", "größe|Köln", "5 €|it\u2019s", "Tromsø"])
def test_western_files_keep_their_letters(read, words):
    content = "n,x\n" + "".join(f"1,{word}\n" for word in words.split("|"))
    report = read(content.encode("cp1252"))
    assert report.data["x"].to_pylist() == words.split("|")
    assert "guess" in report.notes[0]
    assert "--encoding" in report.notes[0]


@pytest.mark.parametrize("text", ["BMI,x\n1,é\n", "BMI,x\n1,€\n", "BMI,x\n1,\x1b[0m\n"])
def test_utf8_that_looks_like_something_else(read, text):
    report = read(text)
    assert (report.data["x"].to_pylist(), report.notes) == ([text[8:-1]], ())


def test_untidy_rows_keep_their_place_among_many(read):
    spellings = ["{},x\n", "{},x,,\n", '{}, "x"\n', ' {},"x"\r\n', "{},x\nn,c\n# note\n"]
    report = read("n,c\n" + "".join(spellings[n % 5].format(n) for n in range(10_000)))
    assert report.data.to_pydict() == {"n": list(map(str, range(10_000))), "c": ["x"] * 10_000}


@pytest.mark.parametrize("title", ["Staff\n", "Staff,\n", "Staff\n\n", "Staff\nMarch\n"])
def test_a_title_above_a_table_of_words(read, title):
    report = read(title + "name,city\nAnn,Oslo\nBo,Bern\n")
    assert report.data.to_pydict() == {"name": ["Ann", "Bo"], "city": ["Oslo", "Bern"]}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1.5,2\n3,4\n", {"no_header": True}, {"f0": ["1.5", "3"], "f1": ["2", "4"]}),
        ("1,\n3,4\n", {"no_header": True}, {"f0": ["1", "3"], "f1": [None, "4"]}),
        ("Title\n1.5,2\n1.5,2\n", {"no_header": True}, {"f0": ["1.5"] * 2, "f1": ["2"] * 2}),
        ("Ann,1\nBo,2\n", {"no_header": True}, {"f0": ["Ann", "Bo"], "f1": ["1", "2"]}),
        ("Ann,Oslo\nBo,Oslo\n", {"no_header": True}, {"f0": ["Ann", "Bo"], "f1": ["Oslo"] * 2}),
        ("x,x\ny,z\n", {"no_header": True}, {"f0": ["x", "y"], "f1": ["x", "z"]}),
        ("0.5,1.5\n3,4\n", {"header_line": 1}, {"0.5": ["3"], "1.5": ["4"]}),
        ("Staff, all\n\na,b\nx,y\n", {"header_line": 3}, {"a": ["x"], "b": ["y"]}),
        ("Staff, all\na,b,c\nx,y,z\n", {"header_line": 2}, {"a": ["x"], "b": ["y"], "c": ["z"]}),
        ("Staff\na;b\nx;y\n", {"delimiter": ";"}, {"a": ["x"], "b": ["y"]}),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, text, options, expected):
    try:
        told = " ".join(read(text).notes)
    except CollateError as error:
        told = str(error)
    (name,) = options
    assert f"--{name.replace('_', '-')}" in told
    assert f"{name}=" in told
    report = read(text, **options)
    assert report.data.to_pydict() == expected
    assert "--" not in " ".join(report.notes)


@pytest.mark.parametrize("delimiter", [":", "^", "]", "\\", "\x01"])
def test_any_delimiter_can_be_given(read, delimiter):
    assert read(spell(delimiter=delimiter), delimiter=delimiter).data.to_pydict() == CLEAN


def test_a_run_of_spaces_is_one_delimiter(read):
    report = read("a  b\n1 2\n 3   4\n", delimiter=" ")
    assert report.data.to_pydict() == {"a": ["1", "3"], "b": ["2", "4"]}


def test_the_first_row_may_be_far_down(read):
    report = read("a,b\n" * 6000 + "1;2\n", header_line=6001, no_header=True)
    assert report.data.to_pydict() == {"f0": ["1"], "f1": ["2"]}


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.csv", {"delimiter": "::"}, "one ASCII character"),
        ("a.csv", {"delimiter": '"'}, "one ASCII character"),
        ("a.csv", {"header_line": 0}, "from 1 up"),
        ("a.csv", {"header_line": 10**30}, "no table from line"),
        ("a.jsonl", {"no_header": True}, "Leave those options out"),
        ("a.parquet", {"delimiter": ";"}, "Leave those options out"),
    ],
)
def test_options_that_cannot_apply(read, name, options, cause):
    with pytest.raises(CollateError, match=cause):
        read("a,b\n1,2\n", name, **options)


def test_a_batch_takes_no_options_for_files():
    with pytest.raises(CollateError, match="no_header is for a text file"):
        describe({"a": [1]}, no_header=True)


@pytest.mark.parametrize("index", [[0, 1], ["first row", "second row"], [2**53 + 1, 7]])
def test_the_code_for_a_saved_frame_suits_every_reader(tmp_path, index):
    pd.DataFrame({"n": [1, 2]}, index).to_csv(path := tmp_path / "a.csv")
    report, pasted = describe(path), {}
    exec(report.code, pasted)
    for batch in (report.data, pd.read_csv(path), pyarrow.csv.read_csv(path)):
        *rest, last = pasted["collate"](batch).values()
        assert last.tolist() == [1, 2]
        assert [each.tolist() for each in rest] == [index] * isinstance(index[0], int)


def test_row_numbers_need_no_recipe(tmp_path):
    pd.DataFrame({"n": [1, 2]}).to_csv(path := tmp_path / "a.csv")
    collate = LiteralEvalFloat32Collate(columns=describe(path).columns)
    for batch in (pd.read_csv(path), pd.read_csv(path, index_col=0), pyarrow.csv.read_csv(path)):
        assert collate(batch)["n"].tolist() == [1, 2]


@pytest.mark.ray
def test_the_routing_for_a_saved_frame_suits_rays_reader(tmp_path, local_ray):
    import ray

    pd.DataFrame({"n": [1, 2]}).to_csv(path := tmp_path / "a.csv")
    report, pasted = describe(path), {}
    exec(report.code, pasted)
    batch = ray.data.read_csv(str(path)).take_batch(batch_format="pyarrow")
    for collate in (pasted["collate"], LiteralEvalFloat32Collate(columns=report.columns)):
        assert collate(batch)["n"].tolist() == [1, 2]
