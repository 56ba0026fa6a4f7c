import json
import os
import subprocess
import sys

import pytest

from tabcollate import describe
from tabcollate.cli import main


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text('größe,xs\n1.5,"[1, 2]"\ninf,[3]\nnan,[x]\n', encoding="utf-8")
    return str(path)


def test_it_prints_the_report_even_with_a_bad_cell(path, capsys):
    assert main(["describe", path]) == 0
    assert capsys.readouterr() == (f"{describe(path)}\n", "")


def test_json_and_rows(path, capsys):
    assert main(["describe", path, "--json", "--rows", "2"]) == 0
    printed = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert printed == describe(path, rows=2).to_dict()
    assert (printed["rows"], printed["sampled"]) == (2, True)


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_how_a_file_was_saved_shows_only_on_standard_error(tmp_path, capsys, options):
    printed = []
    for text in ("a,b\n1,2\n", "Title\n\na;b\n1;2\n"):
        (tmp_path / "a.csv").write_text(text)
        assert main(["describe", str(tmp_path / "a.csv"), *options]) == 0
        printed.append(capsys.readouterr())
    assert printed[0].out == printed[1].out
    assert "The header is on line 3." in printed[1].err


@pytest.mark.parametrize("options", [[], ["--delimiter", ":", "--header-line", "1"]])
def test_the_code_for_features_fits_on_the_file(tmp_path, capsys, options):
    (path := tmp_path / "it's \\ a.csv").write_text(
        "n:c\n1:a\n3:b\n" if options else "n,c\n1,a\n3,b\n"
    )
    assert main(["describe", str(path), "--features", "--target", "", *options]) == 0
    printed, pasted = capsys.readouterr().out, {}
    exec(printed[printed.index("from tabcollate") :], pasted)
    out = pasted["collate"]([{"n": 3, "c": "b"}])
    assert {key: tensor.tolist() for key, tensor in out.items()} == {"dense": [[1]], "c": [4]}


def test_features_need_a_target(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text("age,f,g,left\n30,1,2,0\n50,2,2,1\n")
    assert main(["describe", "--features", str(path)]) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert "--target NAME" in err

    options = ["--features", "--target", "left", str(path), "--json", "--categorical", "f", "g"]
    assert main(["describe", *options]) == 0
    expected = describe(path, features=True, target="left", categorical=["f", "g"])
    assert json.loads(capsys.readouterr().out) == expected.to_dict()
    assert expected.columns["dense"].names == ("age",)


def test_encoding(path, capsys):
    assert main(["describe", path, "--encoding", "ascii"]) == 1
    assert "not in the encoding ascii" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["--delimiter", ":"], ["a", "b\tc"]),
        (["--delimiter", "tab"], ["a:b", "c"]),
        (["--delimiter", "\\t", "--header-line", "2"], ["x:y", "z"]),
        (["--no-header"], ["f0", "f1"]),
    ],
)
def test_the_layout_can_be_given(tmp_path, capsys, options, names):
    (tmp_path / "a.csv").write_text("a:b\tc\nx:y\tz\n")
    assert main(["describe", str(tmp_path / "a.csv"), "--json", *options]) == 0
    assert [column["name"] for column in json.loads(capsys.readouterr().out)["columns"]] == names


def test_a_missing_file_gets_one_line(tmp_path, capsys):
    assert main(["describe", str(tmp_path / "a\nb.csv"), "--json"]) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert "no such file" in err


@pytest.mark.parametrize("arguments", [[], ["describe"], ["describe", "a.csv", "--rows", "0"]])
def test_wrong_usage(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert "usage: tabcollate" in capsys.readouterr().err


@pytest.mark.slow
def test_the_code_can_be_pasted_from_a_terminal_without_unicode(path):
    command = [sys.executable, "-m", "tabcollate", "describe", path]
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    printed = subprocess.check_output(command, env=environment).decode("ascii")
    pasted = {}
    exec(printed[printed.index("from tabcollate") :], pasted)
    assert list(pasted["columns"]) == ["größe", "xs"]
