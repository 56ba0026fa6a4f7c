"""The suggested routing works as it stands. Warnings are errors here."""

import datetime
import decimal
import io
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import tabcollate
from tabcollate import Chain, Drop, LiteralEvalFloat32Collate, Pad, describe

ID = 2**53 + 1


def collate(data, report=None):
    report = describe(data) if report is None else report
    pasted = {}
    exec(report.code, pasted)
    assert pasted["collate"].columns == report.columns
    return LiteralEvalFloat32Collate(columns=report.columns, lossy="raise")(data)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([ID, 1], [ID, 1]),
        ([str(ID), ""], [ID, -1]),
        (pa.array([ID, None]), [ID, -1]),
        (pd.Series([2**40 + 1, None]), [2**40 + 1, -1]),
        ([-1, None, -(2**63), ID], [-1, 1 - 2**63, -(2**63), ID]),
        ([2**64 - 1, None, 0], [2**64 - 1, 1, 0]),
        ([f"[{ID}, None]", "[]"], [[ID, -1], [0, 0]]),
        ([decimal.Decimal(ID)], [ID]),
        ([2**40 + 1, 0.5], [2**40 + 1, 0.5]),
        ([1e300], [1e300]),
        (pa.array([1_700_000_001, None], pa.timestamp("s")), [1_700_000_001, -1]),
        ([pd.Timestamp(10**18 + 1), pd.NaT], [10**18 + 1, -1]),
        ([datetime.date(1970, 1, 3)], [2]),
        (["1970-01-03", ""], [2, -1]),
        (["1970-01-01 00:00:01", "1970-01-02"], [10**6, 86400 * 10**6]),
        (["1970-01-01T00:00:00.000000001Z"], [1]),
        (["3^4^5", "6"], [[3, 4, 5], [6, 0, 0]]),
        (["a|b", "b", "a"], [[0, 1], [1, 0], [0, 0]]),
        (["5,000,000+", "10+"] * 2, [1, 0, 1, 0]),
        (["true", "False"], [True, False]),
    ],
)
def test_values_stay_exact(column, expected):
    assert collate({"x": column})["x"].tolist() == expected


def test_a_name_tells_small_ids_and_fine_times_from_measurements():
    out = collate({"userId": [7, None], "paid": [7, None], "sent_at": [1.7e9 + 0.5, 0.0]})
    assert out["userId"].tolist() == [7, -1]
    assert math.isnan(out["paid"][1])
    assert out["sent_at"].tolist() == [1.7e9 + 0.5, 0]


def test_ranks_and_time_units_hold_for_later_batches():
    report = describe({"x": ["[[1.5]]"], "t": pa.array([5], pa.timestamp("s"))})
    out = collate({"x": [None], "t": pa.array([5000], pa.timestamp("ms"))}, report)
    assert (out["x"].ndim, out["t"].tolist()) == (3, [5])


def test_labels_get_a_vocabulary_and_free_text_is_dropped():
    data = {
        "city": ["Oslo", "Lima", "Oslo", None, "Lima"],
        "tags": ["['b', 'a']", "['a']", "[]", "['b']", ""],
        "review": ["it was all rather good", "I would not come back"] * 2 + [None],
        "name": ["a", "b", "c", "d", "e"],
    }
    out = collate(data)
    assert list(out) == ["city", "tags", "tags_mask"]
    assert out["city"].tolist() == [1, 0, 1, 2, 0]
    assert out["tags"][out["tags_mask"]].tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("make", [dict, pa.table])
@pytest.mark.parametrize(
    ("cells", "labels", "codes"),
    [
        (["None", "Mild", "NA", "", None], ["Mild", "NA", "None"], [2, 0, 1, 3, 3]),
        (["None"] * 4 + ["Mild"], ["Mild", "None"], [1, 1, 1, 1, 0]),
        ([["NA", "EU"], ["EU", None]], ["EU", "NA"], [[1, 0], [0, 2]]),
        (["['NA', 'EU']", "['EU', 'NA']", "None"], ["EU", "NA"], [[1, 0], [0, 1], [0, 0]]),
        (["['EU', None]", "['US', 'EU']"], ["EU", "US"], [[0, 2], [1, 0]]),
        (["430548_1007", "430548_22", ""], ["430548_1007", "430548_22"], [0, 1, 2]),
        (["43_1007", "43_22", "other"], ["43_1007", "43_22", "other"], [0, 1, 2]),
        (["['43_1007', '7']"], ["43_1007", "7"], [[0, 1]]),
    ],
)
def test_labels_that_look_missing_or_like_numbers_are_kept(make, cells, labels, codes):
    data = make({"x": cells * 3})
    assert list(describe(data)["x"].recipe.vocabulary) == labels
    assert collate(data)["x"].tolist() == codes * 3


def test_the_label_na_as_pandas_reads_it(tmp_path):
    (path := tmp_path / "a.csv").write_text("region\n" + "NA\nEU\n" * 2)
    report = describe(path)
    assert "keep_default_na=False" in report["region"].notes[0]
    assert collate(pd.read_csv(path, keep_default_na=False), report)["region"][0] == 1
    assert collate(pd.read_csv(path), report)["region"][0] == 2


def test_many_joined_ids_are_labels_and_grouped_thousands_are_numbers():
    data = {"category": [f"430548_{n}" for n in range(200)], "n": ["1_000", "12_345_678"] * 100}
    report = describe(data)
    assert report["category"].recipe == Drop()
    assert "'430548_0' hold labels" in report["category"].notes[0]
    assert collate(data)["n"][:2].tolist() == [1000, 12_345_678]


@pytest.mark.parametrize("spell", [bytes, str])
@pytest.mark.parametrize("make", [dict, pa.table])
def test_cells_from_np_save_are_told_from_raw_numbers(make, spell):
    np.save(file := io.BytesIO(), np.arange(3, dtype=np.float32))
    column = describe(make({"x": [spell(file.getvalue()), None] * 2}))["x"]
    assert 'frombuffer="npy"' in column.notes[0]
    assert "float32" not in f"{column.notes} {column.recipe}"


@pytest.mark.parametrize("name", [name for name in tabcollate.__all__ if name.startswith("track_")])
def test_the_code_for_a_tracked_column_runs(name):
    cells = [np.ones((2, 1)), np.ones((1, 1))]
    rows = [{"x": getattr(tabcollate, name)(cell)} for cell in cells]
    pasted = {}
    exec(describe(rows).code, pasted)
    assert torch.equal(pasted["collate"]({"x": cells})["x"], tabcollate.collate(rows)["x"])


@pytest.mark.parametrize("make", [dict, pa.table])
def test_fields_are_routed_one_by_one(make):
    cells = [{"id": ID, "bio": "some words", "seen": [{"p": 0.5}]}, None]
    out = collate(make({"user": cells}))
    assert list(out) == ["user.id", "user.seen.p", "user.seen.p_mask"]
    assert out["user.id"].tolist() == [ID, -1]


def test_a_map_keeps_its_values():
    column = pa.array([[("k", ID)]], pa.map_(pa.string(), pa.int64()))
    assert {k: v.tolist() for k, v in collate({"m": column}).items()} == {"m.value": [[ID]]}


def test_keys_never_clash():
    out = collate({"a": [{"b": 1}] * 2, "a.b": [2, 2], "x": [[1], []], "x_mask": [5, 5]})
    assert list(out) == ["a.b", "x", "x_lengths", "x_mask"]


def test_rows_too_uneven_to_pad_are_chained():
    data = {"x": pa.array([[0.5]] * 30_000 + [[0.5] * 30_000])}
    assert describe(data).columns == {"x": Chain(ndim=1, offsets=True)}
    assert collate(data)["x"].shape == (60_000,)


def test_nested_rows_too_uneven_to_pad_are_cut_and_it_is_said():
    data = {"x": pa.array([[[0.5]]] * 1000 + [[[0.5]] * 1000, [[0.5] * 1000]])}
    report = describe(data)
    assert report.columns == {"x": Pad(ndim=2, max_length=(1, 1), valid=True)}
    assert "are cut" in report["x"].notes[0]
    assert collate(data)["x"].shape == (1002, 1, 1)


def endless():
    cell = []
    cell += [cell, cell]
    return cell


@pytest.mark.parametrize(
    "column",
    [
        lambda: [10**30 + 1, 1],
        lambda: [10**5000, 1],
        lambda: np.array([1j, 2]),
        lambda: [object(), 1],
        lambda: [endless(), [1]],
        lambda: ["[" * 50 + "]" * 50, "[1]"],
        lambda: ["\ud800", "1"],
        lambda: pa.array([b"\xff", b"1"]).view(pa.string()),
        lambda: pa.array(["x", "1"], pa.string_view()),
        lambda: pa.array([(1, 2, 3)] * 2, pa.month_day_nano_interval()),
        lambda: [{"a": 1}, 2],
        lambda: [{}, {}],
        lambda: [dict.fromkeys(range(2000), 1), {}],
        lambda: [datetime.date(2020, 1, 1), datetime.timedelta(1)],
        lambda: ["(30000000000,[1],[2.0])", "[1]"],
        lambda: [None, None],
        lambda: {1, 2},
    ],
)
def test_what_cannot_be_collated_is_dropped_with_a_reason(column):
    data = {"x": column(), "y": [1.5, 2.5]}
    report = describe(data)
    assert report["x"].recipe == Drop()
    assert "dropped" in report["x"].notes[0].lower()
    assert list(collate(data, report)) == ["y"]


_TEXTS = st.sampled_from(
    ["", "NA", "a", "b", "1", "1,5", "1 2 3", "[1", "['a']", "[[2.5]]", "1e99"]
)
_LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.dates() | _TEXTS
_CELLS = st.recursive(
    _LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=5,
)


@settings(max_examples=300)
@given(st.lists(_CELLS, max_size=4), st.sampled_from(["x", "id"]), st.booleans())
def test_any_cells_give_a_routing_that_works(cells, name, as_text):
    cells = [str(cell) if as_text else cell for cell in cells] * 2
    report = describe({name: cells})
    out = collate({name: cells}, report)
    kept = {key for key, recipe in report.columns.items() if recipe != Drop()}
    assert kept <= out.keys()
    assert all(len(tensor) == len(cells) for tensor in out.values())


def test_public_parquet_files(data_dir):
    paths = sorted(data_dir.rglob("*.parquet"))
    assert len(paths) > 30
    for path in paths:
        report, table = describe(path), pyarrow.parquet.read_table(path)
        assert report.rows == table.num_rows
        assert collate(table, report).keys() == collate(report.data, report).keys()
        collate(table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True))


def test_public_text_files_collate_as_other_readers_give_them(data_dir):
    path = data_dir / "azure_embeddings.csv"
    assert collate(pyarrow.csv.read_csv(path), describe(path))["embedding"].shape == (953, 100)
    path = data_dir / "cathode_numpy_2d.csv"
    out = collate(pd.read_csv(path, comment="#"), describe(path))
    assert out["electronDensity"].shape == (43, 237, 2)
    report = describe(data_dir / "quickdraw_cat.ndjson")
    out = collate(report.data, report)
    assert (out["key_id"][0], out["drawing"].shape) == (5201136883597312, (25, 19, 3, 260))


@pytest.mark.ray
def test_a_ray_dataset_is_sampled(local_ray):
    import ray.data

    table = pa.table({"id": np.arange(12_000) + ID, "x": ["[1.5]", "[1.5, 2]"] * 6000})
    dataset = ray.data.from_arrow([table[:7000], table[7000:]])
    report = describe(dataset)
    assert (report.rows, report.sampled) == (10_000, True)
    assert report["x"].padding == pytest.approx(0.25, abs=0.01)
    assert not describe(dataset, rows=12_000).sampled
    assert describe(dataset.limit(0)).rows == 0
    collator = LiteralEvalFloat32Collate(columns=report.columns)
    batches = dataset.iter_torch_batches(batch_size=4096, collate_fn=collator)
    assert sorted(torch.cat([b["id"] for b in batches]).tolist()) == table["id"].to_pylist()


@pytest.mark.ray
@pytest.mark.parametrize("kind", ["arrow", "pandas"])
def test_a_sample_comes_from_every_block(local_ray, kind):
    import ray.data

    make = pa.table if kind == "arrow" else pd.DataFrame
    blocks = [make({"n": np.arange(1000) + 1000 * n, "x": [[0.5] * n] * 1000}) for n in range(1, 9)]
    report = describe(getattr(ray.data, f"from_{kind}")(blocks), rows=400)
    seen = report.data["n"].to_numpy()
    assert len(set(seen)) == report.rows == 400
    assert np.bincount(seen // 1000, minlength=9)[1:].min() > 20
    assert report["x"].lengths[0].max == 8
    assert str(report).startswith("A random sample of 400 rows")
