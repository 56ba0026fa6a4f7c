"""KeyedJagged's order, vocabularies and errors. test_in_libraries.py has it in torchrec."""

import pandas as pd
import pyarrow as pa
import pytest
import torch
from helpers import containers, same

import tabcollate as tc
from tabcollate import CollateError, Hash, KeyedJagged, Vocabulary
from tabcollate import LiteralEvalFloat32Collate as Collate

ROWS = [[1, 2, 2**53 + 1], None, [], [4]]
COLUMNS = containers(ROWS, 1, pa.int64())


def collator(names="ab", **options):
    return Collate(columns={"x": KeyedJagged(list(names), **options)})


def parts(values, lengths, dtype=torch.int64):
    return {"x": torch.tensor(values, dtype=dtype), "x_lengths": torch.tensor(lengths).long()}


@pytest.mark.parametrize("holder", COLUMNS)
def test_every_container_in_the_order_of_the_names(holder):
    data = {"a": COLUMNS[holder], "b": [7, 8, None, 9], "c": COLUMNS[holder]}
    wanted = parts([7, 8, 9, *[*ROWS[0], 4] * 2], [1, 1, 0, 1, *[3, 0, 0, 1] * 2])
    same(collator("bca")(data), wanted)


@pytest.mark.parametrize("kind", [pa.table, pd.DataFrame, lambda data: pa.table(data).to_pylist()])
def test_each_feature_is_cut_and_may_be_a_field(kind):
    data = kind({"a": [[1, 2, 3, 4], [5]], "s": [{"b": [6, 7]}, None]})
    collate = collator(["a", "s.b"], take=slice(-1), max_length=2, keep="last", dtype="int32")
    same(collate(data), parts([2, 3, 6], [2, 0, 1, 0], torch.int32))


def test_no_rows_no_ids_and_absent_features():
    same(collator()({"a": [], "b": []}), parts([], []))
    same(collator()({"a": [None], "b": [[]]}), parts([], [0, 0]))
    same(collator(absent="missing")({"b": [1, 2]}), parts([1, 2], [0, 0, 1, 1]))
    with pytest.raises(CollateError, match=r"'a'.*no such column"):
        collator()({"b": [1, 2]})


def test_a_vocabulary_for_each_name(tmp_path):
    train = {"a": ["q|p", "q", None], "b": ["p", None, "r"], "c": ["foo"] * 3, "d": [7, 8, 9]}
    vocabularies = {"a": Vocabulary(), "b": Vocabulary(), "c": Hash(10)}
    collator("abcd", vocabulary=vocabularies).fit(train).save(tmp_path / "x.json")
    collate = Collate.load(tmp_path / "x.json")
    request = [{"a": "p|q|r", "b": "p", "c": "foo", "d": None}]
    wanted = parts([4, 3, 2, 3, 2 + 156908512 % 10], [3, 1, 1, 0])
    same(collate(request), wanted)
    same(collate(collate.parse(request)), wanted)
    assert collate.output_spec() == {
        "x": (torch.int64, (None,), {"a": 5, "b": 5, "c": 12, "d": None}),
        "x_lengths": (torch.int64, (None,), None),
    }


def test_one_vocabulary_is_learnt_from_all_names():
    data = {"a": [["p", "q"]], "b": ["q"]}
    collate = collator(vocabulary=Vocabulary()).fit(data)
    same(collate(data), parts([4, 3, 3], [2, 1]))
    assert collate.output_spec()["x"].categories == 5


@pytest.mark.parametrize("cell", ["[1, x]", [1, None], [2**63], [[1]]], ids=str)
def test_a_bad_cell(cell):
    data, seen = {"a": [[1], [2], [3]], "b": [[4], cell, [5, 6]]}, []
    with pytest.raises(CollateError) as caught:
        collator()(data)
    assert (caught.value.column, caught.value.row) == ("b", 1)
    for errors, wanted in [
        ("skip", parts([1, 3, 4, 5, 6], [1, 1, 1, 2])),
        ("missing", parts([1, 2, 3, 4, 5, 6], [1, 1, 1, 1, 0, 2])),
    ]:
        collate = Collate(columns=collator().columns, errors=errors, on_error=seen.append)
        same(collate(data), wanted)
    assert len(seen) == 2


def test_it_wraps_dicts_of_samples():
    samples = [{"a": torch.tensor([1, 2]), "b": 3}, {"a": [4], "b": None}]
    batch = tc.collate([{"x": KeyedJagged(["a", "b"])(each)} for each in samples])
    same(batch, parts([1, 2, 4, 3], [2, 1, 1, 0]))


@pytest.mark.parametrize(
    "options",
    [
        *({"names": names} for names in ("ab", [], ["a", "a"], {"a"}, [["a"]], None)),
        {"dtype": torch.float32},
        {"dtype": None},
        {"ndim": 2},
        {"source": "a"},
        {"transform": [tc.Standardize()]},
        {"vocabulary": {"b": Hash(2)}},
    ],
    ids=str,
)
def test_options_that_make_no_sense(options):
    with pytest.raises(CollateError, match=next(iter(options))):
        KeyedJagged(**{"names": ["a"], **options})
