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

from tabcollate import (
    CausalLM,
    Clip,
    CollateError,
    CollateWarning,
    Drop,
    Hash,
    LiteralEvalFloat32Collate,
    Log1p,
    MultiHot,
    Pad,
    Quantile,
    Scalar,
    Stack,
    Standardize,
    Vocabulary,
    describe,
)

ROWS = 300
RANDOM = np.random.default_rng(0)


def for_a_model(data, target=(), **options):
    return describe(data, features=True, target=target, **options)


def fitted(data, **options):
    report, pasted = for_a_model(data, **options), {"data": data}
    exec(report.code, pasted)
    assert report.code.endswith(".fit(data)")
    assert pasted["columns"] == {k: v for k, v in report.columns.items() if v.reads != "nothing"}
    return pasted["collate"]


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


def as_csv_text(columns):
    return pa.table({k: ["" if c is None else str(c) for c in v] for k, v in columns.items()})


@pytest.mark.parametrize("make", [dict, pd.DataFrame, as_csv_text])
@pytest.mark.parametrize(("name", "cells", "expected"), CASES, ids=[case[0] for case in CASES])
def test_each_kind_of_column_gets_its_recipe(make, name, cells, expected):
    data = make({name: cells, "other": [0.5, 1.5] * (ROWS // 2)})
    assert role(for_a_model(data)[name].recipe) == expected
    assert all(tensor.isfinite().all() for tensor in fitted(data)(data).values())


def test_numbers_are_standardized_in_one_matrix():
    frame = pd.DataFrame({"a": [1.0, None, 3], "dense": [1e9, 1e9 + 2, 1e9 + 1], "c": list("xyx")})
    out = fitted(frame)(frame)
    assert list(out) == ["dense_", "c"]
    expected = torch.tensor([[-1, -(1.5**0.5)], [0, 1.5**0.5], [1, 0]])
    torch.testing.assert_close(out["dense_"], expected)


def test_outliers_are_clipped_or_ranked_in_their_own_column_only():
    rng = np.random.default_rng(0)
    data = {name: rng.normal(size=1000) for name in ("plain", "typo", "endless", "wild")}
    data["typo"][0], data["endless"][0] = -1e6, np.inf
    data["wild"][:30] = -(10.0 ** rng.uniform(3, 9, 30))
    steps = for_a_model(data).columns["dense"].transform
    assert steps["plain"] == Standardize()
    assert steps["typo"] == steps["endless"] == (Clip(quantiles=(0.01, 0.99)), Standardize())
    assert steps["wild"] == Quantile(output="normal")
    out = fitted(data)(data)["dense"]
    assert out.abs().max() < 6
    assert out[30:].std(0).min() > 0.8


@pytest.mark.parametrize(
    ("step", "parts"),
    [("1min", []), ("1h", ["hour"]), ("1D", ["weekday"]), ("241h", ["hour", "weekday", "month"])],
)
@pytest.mark.parametrize("form", [None, "%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M"])
def test_times_get_the_cycles_that_they_go_through(step, parts, form):
    times = pd.date_range("2024-01-01 06:00", periods=100, freq=step)
    data = pd.DataFrame({"t": times.strftime(form) if form else times, "wait": times - times[0]})
    out = fitted(data)(data)
    assert set(out) == {"dense", *(f"t_{part}" for part in parts)}
    if "hour" in parts:
        torch.testing.assert_close(out["t_hour"][0], torch.tensor([1.0, 0.0]))


def test_logarithms_are_taken_only_of_long_tails():
    tail = RANDOM.lognormal(3, 2, ROWS)
    assert Log1p() in for_a_model({"x": tail}).columns["dense"].transform
    assert "Log1p" not in for_a_model({"x": 1e9 + tail}).code


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("label", [0, 1, 1], torch.tensor([0.0, 1, 1])),
        ("label", [0, 2, 1], torch.tensor([0, 2, 1])),
        ("target", [1.5, 20, 3], torch.tensor([1.5, 20, 3])),
        ("Class", ["no", "no", "yes"], torch.tensor([0, 0, 1])),
    ],
)
def test_the_target_is_no_input_and_a_request_may_lack_it(name, cells, expected):
    data = {"a": [1, 2, 4], name: cells, "note": ["It came late.", "It was too big.", None]}
    collate = fitted(data, target=None)
    torch.testing.assert_close(collate(data)[name], expected)
    assert {key: value.shape for key, value in collate([{"a": 2}]).items()} == {"dense": (1, 1)}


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


def test_sequences_of_equal_lengths_are_tied():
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


LEAVERS = {"age": [30, 41, 52, 28], "left": [0, 1, 0, 1], "rating": [1, 2, 4, 4]}


def test_without_a_target_it_asks_for_one():
    with pytest.raises(CollateError, match=r"target=\[\].*'age', 'left'"):
        describe({"age": [30, 41], "left": [0, 1]}, features=True)


@pytest.mark.parametrize(
    ("target", "inputs"),
    [
        ("rating", ("age", "left")),
        ("left", ("age", "rating")),
        (["left", "age"], ("rating",)),
        (pd.Index(["left"]), ("age", "rating")),
        ([], ("age", "left", "rating")),
    ],
)
def test_only_the_targets_stay_out_of_the_features(target, inputs):
    collate = fitted(LEAVERS, target=target)
    assert collate.columns["dense"].names == inputs
    targets = {name: tensor.tolist() for name, tensor in collate(LEAVERS).items()}
    del targets["dense"]
    assert targets == {name: cells for name, cells in LEAVERS.items() if name not in inputs}


def test_a_target_may_be_a_struct_or_lists_and_no_input_needs_it():
    data = {
        "goal": [{"a": 1.5, "path": ["u", "v"]}, {"a": 2.5, "path": ["v"]}],
        "steps": [[0.5, 2], [3]],
    }
    collate = fitted(data, target="goal")
    assert collate(data)["goal.path"].tolist() == [[0, 1], [1, -100]]
    assert list(collate({"steps": data["steps"]})) == ["steps", "steps_mask"]


@pytest.mark.parametrize(
    ("name", "cells", "options", "codes"),
    [
        ("left", ["yes", "no", "yes"], {}, [1, 0, 1]),
        ("left", ["yes", None, "no"], {}, [1, -100, 0]),
        ("left", [-1, 1] * 10, {}, [0, 1] * 10),
        ("label", [10, 2, 1], {}, [2, 1, 0]),
        ("Cover_Type", ["7", "3", "10"], {}, [1, 0, 2]),
        ("quality", [5, 3, 8], {"categorical": "quality"}, [1, 0, 2]),
    ],
)
def test_classes_have_the_codes_from_zero(name, cells, options, codes):
    data = {name: cells}
    collate = fitted(data, target=name, **options)
    torch.testing.assert_close(collate(data)[name], torch.tensor(codes))
    assert collate.output_spec()[name].categories == max(codes) + 1


def test_a_class_target_has_a_closed_vocabulary():
    data = {"left": ["yes", "no", "yes"]}
    assert "Vocabulary(closed=True)" in for_a_model(data, target="left").code
    with pytest.raises(CollateError, match="maybe"):
        fitted(data, target="left")({"left": ["maybe"]})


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


def test_a_target_that_is_a_set_of_classes_has_a_column_for_each():
    data = {"topics": ["b|a", "c", ""]}
    assert fitted(data, target="topics")(data)["topics"].tolist() == [[1, 1, 0], [0, 0, 1], [0] * 3]


def test_the_report_says_when_it_guessed_the_target():
    ratings = {"user": [1, 2, 3], "item": [4, 5, 6], "rating": [5, 3, 4]}
    assert "by its name" in str(describe(ratings, features=True)["rating"].notes)
    assert "by its name" not in str(for_a_model(LEAVERS, target="rating"))


@pytest.mark.parametrize(
    "data",
    [
        {"rating": [5, 3, 4], "left": [0, 1, 1]},
        {"price": [9.5, 3, 4], "rating": [5, 3, 4]},
        {"class": ["a", "b", "a"], "fare": [9.5, 3, 4]},
        {"sales": [9.5, 3, 4], "sales_target": [5, 3, 4]},
        {"label": ["EMI", "Sony", "Warp"], "hit": ["yes", "no", "no"]},
        {"clicked": [0, 1, 1], "bought": [0, 1, 0]},
        {"label": [0, 1, 1], "outcome": [3, 4, 5]},
    ],
    ids=lambda data: " ".join(data),
)
def test_it_asks_where_a_feature_may_only_be_named_like_a_target(data):
    with pytest.raises(CollateError, match=r"may be the target.*target="):
        describe(data, features=True)
    target = list(data)[-1]
    assert target in fitted(data, target=target)(data)


def test_ids_that_floats_may_have_rounded_are_dropped():
    assert "lost digits" in for_a_model({"user_id": [2.0**60, 2.0**61]})["user_id"].notes[0]


def test_categorical_makes_labels_of_anything():
    data = {"f": [3, 7, 3], "g": [0.5, 1.5, 0.5], "h": ["It came late.", "So.", "It was too big."]}
    out = fitted(data, categorical=list(data))(data)
    assert [out[name].unique().numel() for name in data] == [2, 2, 3]
    assert {tensor.dtype for tensor in out.values()} == {torch.int64}


@pytest.mark.parametrize("option", ["target", "categorical"])
def test_a_wrong_name_or_a_plain_report_is_refused(option):
    with pytest.raises(CollateError, match="Did you mean 'left'"):
        describe(LEAVERS, features=True, **{option: "lfet"})
    with pytest.raises(CollateError, match="features=True"):
        describe(LEAVERS, **{option: "left"})


TOKENS = {"input_ids": [[5, 6, 7], [8, 9]], "attention_mask": [[1, 1, 1], [1, 1]]}


@pytest.mark.parametrize("make", [dict, pa.table, as_csv_text])
@pytest.mark.parametrize(
    "extra",
    [
        {"labels": [[-100, 6, 7], [-100, 9]]},
        {"completion_mask": [[0, 1, 1], [0, 1]]},
        {"loss_mask": [[0, 1, 1], [0, 1]]},
    ],
)
def test_tokens_with_their_labels_make_a_language_models_batch(make, extra):
    data = make(TOKENS | extra)
    collate = fitted(data, target=None)
    assert list(map(type, collate.columns.values())) == [CausalLM]
    assert {key: tensor.tolist() for key, tensor in collate(data).items()} == {
        "input_ids": [[5, 6, 7], [8, 9, 0]],
        "attention_mask": [[1, 1, 1], [1, 1, 0]],
        "labels": [[-100, 6, 7], [-100, 9, -100]],
    }


@pytest.mark.parametrize(
    ("labels", "expected"), [([[3], [4, 5]], [[3, -100], [4, 5]]), ([2, 1], [1, 0])]
)
def test_other_labels_beside_tokens_are_the_target(labels, expected):
    data = TOKENS | {"labels": labels}
    out = fitted(data, target=None)(data)
    assert (out["labels"].tolist(), out["input_ids"].tolist()) == (expected, [[5, 6, 7], [8, 9, 0]])


@pytest.mark.parametrize("cells", [[1, 0], [[1, 0], [1, 1]], [[True, False], [False, False]]])
def test_a_mask_is_kept_as_it_is(cells):
    data = {"item_mask": cells}
    torch.testing.assert_close(fitted(data)(data)["item_mask"], torch.tensor(cells))
