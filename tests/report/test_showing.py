import io
import subprocess
import sys
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from tabcollate import describe

NAMES = ['it\'s "x"', "a\nimport os", "<script>x</script>", "\x1b[2J\u202e", "$\\frac{$", "", "\\"]


@pytest.fixture(autouse=True)
def _no_windows():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


@pytest.mark.parametrize("name", NAMES)
def test_names_and_cells_stay_text(name):
    data = {name: ["[1]", "[2, 3]"] * 2, "bad": ["1", "2", "3", f"x{name}"], "l": ["a", name] * 2}
    report = describe(data)
    pasted = {}
    exec(report.code, pasted)
    assert pasted["columns"] == report.columns
    assert "os" not in pasted
    assert pasted["collate"](data)[name].shape == (4, 2)
    assert str(report).replace("\n", "").isprintable()
    assert str(report).endswith(report.code)

    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(report._repr_html_())
    assert tags == {
        "div",
        "p",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "ul",
        "li",
        "pre",
        "code",
    }
    report.plot().savefig(io.BytesIO(), format="png")


def test_names_that_are_not_strings_can_be_pasted():
    data = {np.int64(1): [1], np.str_("a"): [1], ("b", 2): [1], None: [1], pd.Timestamp(0): [1]}
    report, pasted = describe(data), {}
    exec(report.code, pasted)
    assert list(pasted["collate"](data)) == [1, "a", ("b", 2), None]
    assert "# 1970-01-01 00:00:00 has a name" in report.code


def test_the_table_lines_up_and_hides_no_small_share():
    lines = str(describe({"名前": [1.5] * 999 + [None], "x": [[1.5]] * 1000})).splitlines()
    assert lines[:5] == [
        "1,000 rows, 2 columns",
        "",
        "column  type   spelling  rank  min  median  p99  max  missing  padding  float32",
        "名前    float  -            0    -       -    -    -      <1%        -  ok",
        "x       list   -            1    1       1    1    1       0%       0%  ok",
    ]


def test_the_plot_counts_the_lists_of_each_axis():
    figure = describe({"n": [1, 2, 3], "x": [[[1]], [[1]], [[1], [1], [1, 2]]]}).plot()
    bars = {axes.get_title(): [bar.get_height() for bar in axes.patches] for axes in figure.axes}
    assert bars == {"x, axis 1": [2, 0, 1], "x, axis 2": [4, 1]}


def test_a_plot_without_lists_says_so():
    assert describe({"n": [1]}).plot().texts[0].get_text() == "No column holds lists."


@pytest.mark.slow
def test_importing_loads_no_optional_library():
    code = "import sys, tabcollate.cli; print({'ray', 'pandas', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.slow
def test_listing_labels_does_not_import_ray():
    code = "import sys, tabcollate as t; print(t.describe({'x': [*'aabb']}), 'ray' in sys.modules)"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "vocabulary=('a', 'b')" in out.stdout
    assert out.stdout.endswith("False\n")
