"""With features=True the code runs, and gives what a model can take. Warnings are errors here."""

import datetime
import io
import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from report.support import as_csv_text, fitted, for_a_model

from tabcollate import (
    CollateError,
    CollateWarning,
    Drop,
    Hash,
    LiteralEvalFloat32Collate,
    MultiHot,
    Pad,
    Scalar,
    Stack,
    Vocabulary,
    describe,
)

ROWS = 300
RANDOM = np.random.default_rng(0)


def drawn(values, rows=ROWS):
    values = list(values)
    return [values[place] for place in RANDOM.integers(len(values), size=rows)]


def joined(values, mark, most=4):
    sizes = RANDOM.integers(1, most + 1, ROWS)
    return [mark.join(RANDOM.choice(values, size, replace=False)) for size in sizes]


def role(recipe):
    if recipe.reads == "nothing":
        return "dropped"
    return type(recipe).__name__ + " of labels" * (recipe.option("vocabulary") is not None)


WORDS = [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in "aeiou" for c in "lmnrst"]
COLORS = ["red", "light blue", "green", "black", "white", "pink"]
ID_NAMES = ["user", "customerid", "id_shop", "account_no", "c_addr_sk", "session"]
CASES = [
    ("price", RANDOM.lognormal(3, 1, ROWS).round(2).tolist(), "Stack"),
    ("rooms", drawn(range(1, 6)), "Stack"),
    ("paid", drawn([True, False, None]), "Stack"),
    ("num_categories", drawn(range(9)), "Stack"),
    ("country_population", drawn(range(10**6, 10**6 + 40)), "Stack"),
    ("heat_index", drawn(range(40)), "Stack"),
    ("total_tokens", drawn(range(400)), "Stack"),
    ("born", drawn(datetime.date(1990 + n, 1, 1) for n in range(30)), "Stack"),
    ("embedding", RANDOM.normal(size=(ROWS, 8)).tolist(), "Stack"),
    ("storeId", drawn([*range(50), None]), "Scalar of labels"),
    ("product_type", drawn(range(5)), "Scalar of labels"),
    ("ZipCode", drawn(range(10_000, 10_040)), "Scalar of labels"),
    ("f1", drawn(["02136", "10001", "94110"]), "Scalar of labels"),
    ("f2", drawn(["68fd1e64", "12345678", "87654321", "55443322"]), "Scalar of labels"),
    ("f3", drawn(["1", "2", "3", "4+"]), "Scalar of labels"),
    ("f4", drawn(f"430548_{n}" for n in range(150)), "Scalar of labels"),
    ("f5", drawn(["SW1A 1AA", "M1 1AE", "B33 8TH"]), "Scalar of labels"),
    (
        "home",
        drawn(["Portland, OR", "Austin, TX", "New York, NY", "Salem, OR"]),
        "Scalar of labels",
    ),
    ("ticket", drawn(f"{'PC ' * (n % 4 == 0)}{1000 + n}" for n in range(99)), "Scalar of labels"),
    ("school", drawn(["Some college", "High school", "PhD", "No high school"]), "Scalar of labels"),
    ("job", drawn(["Farming, fishing", "Sales", "Arts, design", "Legal"]), "Scalar of labels"),
    ("site", drawn(f"https://{word}.example/a?b=1" for word in WORDS), "Scalar of labels"),
    ("colors", joined(COLORS, "|"), "MultiHot of labels"),
    ("colors", joined(COLORS, ", "), "MultiHot of labels"),
    ("colors", joined(COLORS, ";"), "MultiHot of labels"),
    ("colors", [cell.split("|") for cell in joined(COLORS, "|")], "MultiHot of labels"),
    ("keywords", joined(WORDS, "|"), "Pad of labels"),
    ("seen", joined([f"N{n}" for n in range(500)], " "), "Pad of labels"),
    ("item_ids", joined(list(map(str, range(50))), ","), "Pad of labels"),
    ("history", [drawn(range(500), n % 7) for n in range(ROWS)], "Pad of labels"),
    ("input_ids", [drawn(range(500), 1 + n % 7) for n in range(ROWS)], "Pad"),
    ("delays", [drawn(range(500), n % 7) for n in range(ROWS)], "Pad"),
    ("installs", drawn(["5,000,000+", "10,000+", "500+", "0"]), "Scalar of labels"),
    ("income", drawn(["$10,000 to $19,999", "Over $1,000,000", "Under $500"]), "Scalar of labels"),
    ("band", drawn(["1,000-4,999", "0-999", "5,000+"]), "Scalar of labels"),
    ("ticker", drawn(["^GSPC", "AAPL", "^DJI"]), "Scalar of labels"),
    ("interests", joined(list(map(str, range(500))), "^"), "Pad of labels"),
    ("colors", joined(COLORS, "^"), "MultiHot of labels"),
    *((name, drawn(range(50)), "Scalar of labels") for name in ID_NAMES),
    ("users", drawn(range(50)), "Stack"),
    ("aid", [drawn(range(500), n % 7) for n in range(ROWS)], "Pad of labels"),
    ("exported", [datetime.datetime(2024, 1, 1)] * ROWS, "dropped"),
    ("exported", ["2024-01-01T10:00:00Z"] * (ROWS - 1) + [None], "dropped"),
    ("created_at", [1_700_000_000] * (ROWS - 1) + [None], "dropped"),
    ("version", ["v1"] * ROWS, "dropped"),
    ("review", [" ".join(drawn(WORDS, 2 + n % 15)) for n in range(ROWS)], "dropped"),
    ("person", [", ".join(drawn(WORDS, 2)).title() for _ in range(ROWS)], "dropped"),
    ("cost", [f"${n * 37:,}" for n in drawn(range(200))], "dropped"),
    ("order_id", list(range(ROWS)), "dropped"),
    ("email", [f"{n}@example.org" for n in range(ROWS)], "dropped"),
    ("Unnamed: 0", list(range(ROWS)), "dropped"),
    ("nothing", [None] * ROWS, "dropped"),
]


@pytest.mark.parametrize("make", [dict, pd.DataFrame, as_csv_text])
@pytest.mark.parametrize(("name", "cells", "expected"), CASES, ids=[case[0] for case in CASES])
def test_each_kind_of_column_gets_its_recipe(make, name, cells, expected):
    data = make({name: cells, "other": [0.5, 1.5] * (ROWS // 2)})
    assert role(for_a_model(data)[name].recipe) == expected
    assert all(tensor.isfinite().all() for tensor in fitted(data)(data).values())


def test_the_columns_alone_make_the_same_collator():
    data = {name: cells for name, cells, _ in CASES}
    report = pickle.loads(pickle.dumps(for_a_model(data)))
    out = LiteralEvalFloat32Collate(columns=report.columns).fit(data)(data)
    torch.testing.assert_close(out, fitted(data)(data))
    assert "identify=['order_id']" in report.code


@pytest.mark.skipif(np.__version__ < "2", reason="NumPy 2 wrote the pickle")
def test_a_report_that_release_0_2_0_pickled_opens():
    report = pickle.loads(Path(__file__).with_name("features_0.2.0.pickle").read_bytes())
    pasted = {"data": report.data}
    exec(pickle.loads(pickle.dumps(report)).code, pasted)
    assert list(report.columns) == ["dense", "user_id", "label"]
    out = pasted["collate"](report.data)
    assert {key: tensor.tolist() for key, tensor in out.items()} == {
        "dense": [[-1], [1]],
        "user_id": [3, 4],
        "label": [0, 1],
    }


def test_sequences_of_equal_lengths_are_aligned():
    data = {
        "prices": ["[1.5, 2]", "[3]", "[]"],
        "items": ["a|b", "c", ""],
        "other": [[1.5], [2, 3], []],
    }
    collate = fitted(data)
    assert [recipe.like for recipe in collate.columns.values()] == ["items", None, None]
    assert set(collate(data)) == {"prices", "items", "items_mask", "other", "other_mask"}
    with pytest.raises(CollateError, match="same length"):
        collate([{"prices": [1], "items": "a|b", "other": []}])


@pytest.mark.parametrize("spell", [json.dumps, str, dict])
@pytest.mark.parametrize("make", [dict, pa.table])
def test_dicts_give_their_fields(make, spell):
    cells = [{"age": 30, "os": "ios", "geo": {"lat": 1.5}}, {"age": 50, "geo": {"lat": 0.5}}]
    data = make({"user": [None, *map(spell, cells)]})
    out = fitted(data)(data)
    assert out["dense"].tolist() == [[0, 0], [-1, 1], [1, -1]]
    assert out["user.os"].tolist() == [1, 3, 1]


def test_a_bare_none_in_a_list_is_missing():
    data = {"history": ["['EU', None]", "['None', 'EU']"]}
    collate = fitted(data)
    assert collate.columns["history"].vocabulary.labels == ["EU", "None"]
    assert collate(data)["history"].tolist() == [[3, 1], [4, 3]]


def test_arrays_of_np_save_are_read():
    def saved(array):
        np.save(file := io.BytesIO(), np.array(array))
        return file.getvalue()

    data = pa.table({"x": [saved([1.0, 3.0]), None, saved([3.0, 1.0])]})
    assert fitted(data)(data)["x"].tolist() == [[-1, 1], [0, 0], [1, -1]]


@pytest.mark.parametrize("bad_rows", [[7], range(7, 150)])
@pytest.mark.parametrize("spell", ["{}.5", "2024-01-01 00:00:00.{:03}", "[{}, 1.5]"])
def test_numbers_with_bad_cells_stay_numbers(bad_rows, spell):
    data = {"x": ["ask" if row in bad_rows else spell.format(row) for row in range(ROWS)]}
    found = for_a_model(data)["x"]
    assert (type(found.recipe), found.bad_cell.row) == (Stack, 7)
    with pytest.warns(CollateWarning, match="read as missing"):
        dense = fitted(data)(data)["dense"]
    assert dense[6, 0] < dense[7, 0] == 0 < dense[-1, 0]


def test_labels_are_hashed_where_there_are_very_many_or_a_sample_hides_how_many():
    many = {"user_id": np.arange(240_000) // 2, "shop_id": np.arange(240_000) % 50}
    some = {name: RANDOM.permutation(column) for name, column in many.items()}
    for report in for_a_model(many), for_a_model(some, rows=1000):
        assert [type(each.vocabulary) for each in report.columns.values()] == [Hash, Vocabulary]


NAMES = ['it\'s "x"', "a\nimport os", "a\u2028b", "<b>", "\x1b[2J", "\\", np.str_("a"), 3, ("b", 2)]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "cells", [[1, 2], ["a", "b"], [[1], [2, 3]], ["A long one.", "So is this."]]
)
def test_names_stay_text(name, cells):
    data = {name: cells, "follower": [[1.5], [2, 3]], pd.Timestamp(0): [1, 2]}
    assert fitted(data)(data)["follower"].shape == (2, 2)
    report = for_a_model(data)
    assert str(report).replace("\n", "").isprintable()
    assert "<b>" not in report._repr_html_()


def test_only_the_plain_report_points_to_the_option():
    plain, features = (describe({"y": [1]}, features=each) for each in (False, True))
    assert "--features" in str(plain)
    assert "--features" in plain._repr_html_()
    assert "--features" not in plain.code + str(features)


_TEXTS = st.sampled_from(
    ["", "NA", "a", "a|b", "1", "07", "1,5", "1 2 3", "[1", "['a']", "[[2.5]]", "2024-01-01"]
)
_LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.dates() | _TEXTS
_CELLS = st.recursive(
    _LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=5,
)


@settings(max_examples=300)
@given(
    st.lists(_CELLS, min_size=1, max_size=4),
    st.sampled_from(["x", "id", "label", "mask", "input_ids"]),
    st.sampled_from([None, "target", "categorical"]),
    st.booleans(),
)
def test_any_cells_give_code_that_runs(cells, name, option, as_text):
    data = {name: [str(cell) if as_text else cell for cell in cells] * 2}
    data["other"] = [0.5] * len(data[name])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*read as missing", CollateWarning)
        out = fitted(data, **({option: name} if option else {}))(data)
    assert all(len(tensor) == 2 * len(cells) for tensor in out.values())


@pytest.mark.filterwarnings("ignore:The header is on line")
def test_every_public_file_fits_gives_finite_values_and_keeps_its_target_apart(data_dir):
    paths = [path for path in sorted(data_dir.rglob("*.*")) if path.suffix not in (".md", ".txt")]
    assert len(paths) > 35
    for path in paths:
        for targets in [], list(for_a_model(path))[-1:]:
            report, pasted = for_a_model(path, target=targets), {}
            exec(report.code, pasted)
            collate = pasted["collate"]
            out = collate(report.data)
            assert out.keys() == collate.output_spec().keys(), path
            assert all(out[key].isfinite().all() for key in out if key not in targets), path
            for key, recipe in collate.columns.items():
                assert set(targets).isdisjoint([*recipe.sources(), recipe.option("like")]), key


def test_criteo(data_dir):
    columns = describe(data_dir / "criteo_sample.csv", features=True).columns
    assert columns.pop("dense").names == tuple(f"I{n}" for n in range(1, 14))
    assert columns.pop("label") == Scalar(absent="skip")
    assert columns == {f"C{n}": Scalar(vocabulary=Vocabulary()) for n in range(1, 27)}


def test_movielens(data_dir):
    report = describe(data_dir / "movielens_sample.csv", features=True)
    assert report["genres"].recipe == MultiHot(vocabulary=Vocabulary(), separator="|")
    for name in ("user_id", "movie_id", "gender", "occupation", "zip"):
        assert (report[name].recipe, report[name].bad_cell) == (
            Scalar(vocabulary=Vocabulary()),
            None,
        )


def test_sessions(data_dir):
    columns = for_a_model(data_dir / "t4rec_sessions.parquet").columns
    leaders = [recipe.like for recipe in columns.values() if isinstance(recipe, Pad)]
    assert (leaders.count(None), leaders.count("item_id/list")) == (1, 13)


def test_a_few_amounts_are_not_split_at_their_commas():
    report = for_a_model({"price": ["$1,200", "$3"] * 8, "n": list(range(16))})
    assert isinstance(report["price"].recipe, Drop)


@pytest.mark.parametrize(
    ("classes", "codes"), [(["None", "Mild"], [1, 0]), (["NA", "3"], [-100, 0])]
)
def test_it_says_which_values_of_a_file_mean_missing(tmp_path, classes, codes):
    rows = [["NA", "a|NA", "?", -200, classes[0]]] * 2
    rows += [[f"r{n % 2}", "ab"[n % 2], n + 0.5, n, classes[1]] for n in range(40)]
    frame = pd.DataFrame(rows, columns=["region", "tags", "weight", "ozone", "harm"])
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    report, pasted = for_a_model(path, target="harm", categorical="harm"), {}
    exec(report.code, pasted)
    assert "errors=" not in report.code
    assert "region: ['NA'] is taken to mean missing" in str(report)
    out = pasted["collate"].from_config(pasted["collate"].to_config())(report.data)
    assert (out["dense"][0].tolist(), out["region"][0], out["harm"][1:3].tolist()) == (
        [0, 0],
        1,
        codes,
    )
    assert pasted["collate"](pd.read_csv(path).drop(columns="harm"))["region"].equal(out["region"])


def test_ids_that_floats_may_have_rounded_are_dropped():
    assert "lost digits" in for_a_model({"user_id": [2.0**60, 2.0**61]})["user_id"].notes[0]


def test_categorical_makes_labels_of_anything():
    data = {"f": [3, 7, 3], "g": [0.5, 1.5, 0.5], "h": ["It came late.", "So.", "It was too big."]}
    out = fitted(data, categorical=list(data))(data)
    assert [out[name].unique().numel() for name in data] == [2, 2, 3]
    assert {tensor.dtype for tensor in out.values()} == {torch.int64}


@pytest.mark.parametrize("cells", [[1, 0], [[1, 0], [1, 1]], [[True, False], [False, False]]])
def test_a_mask_is_kept_as_it_is(cells):
    data = {"item_mask": cells}
    torch.testing.assert_close(fitted(data)(data)["item_mask"], torch.tensor(cells))


def test_a_column_with_one_number_among_other_cells_is_not_called_constant():
    report = describe({"v": ["1.2.3", "1.10", "1.1"] * 100}, features=True, target=[])
    assert "the same in every row" not in report.code
