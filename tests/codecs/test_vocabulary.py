"""Vocabulary and Hash. Trained weights depend on every value here."""

import copy
import datetime
import json
import pickle
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from helpers import containers, nan, one, outputs, refusal, same

from tabcollate import (
    Chain,
    CollateError,
    Hash,
    Jagged,
    Log1p,
    Pad,
    Scalar,
    Stack,
    Vocabulary,
)
from tabcollate import LiteralEvalFloat32Collate as Collate

LABELS = ["7", "007", "true", "1.5", "0.1", "2024-01-05", "2024-01-05T10:15:00", "NA", "None", "é"]
VOCABULARY = Vocabulary(LABELS)


def test_hash_is_scikit_learns():
    murmurhash3_32 = pytest.importorskip("sklearn.utils").murmurhash3_32
    rng = np.random.default_rng(0)
    labels = [
        "x" + "".join(rng.choice(list("aZ9 é日"), size)) for size in range(40) for _ in range(5)
    ]
    labels += rng.integers(-(2**63), 2**63, 50).tolist()
    for seed, buckets in [(0, 1000), (2**32 - 1, 2**40)]:
        expected = [2 + abs(murmurhash3_32(str(label), seed)) % buckets for label in labels]
        same(one(labels, Scalar(vocabulary=Hash(buckets, seed=seed))), expected, torch.int64)
    assert one(["foo"], Scalar(vocabulary=Hash(2**40))).item() == 2 + 156908512


@pytest.mark.parametrize(
    ("label", "cells"),
    [
        ("7", [7, 7.0, "7", "7.0", b"7", "7.00", np.uint8(7), np.float32(7), Decimal("7.0")]),
        ("007", ["007"]),
        ("true", [True, "TRUE", "True", np.True_]),
        ("1.5", [1.5, "1.5", Decimal("1.50"), np.float32(1.5)]),
        ("0.1", [0.1]),
        (
            "2024-01-05",
            [datetime.date(2024, 1, 5), pd.Timestamp("2024-01-05"), "2024-01-05 00:00:00"],
        ),
        (
            "2024-01-05T10:15:00",
            [datetime.datetime(2024, 1, 5, 10, 15), "2024-01-05 12:15:00+02:00"],
        ),
        ("NA", ["NA"]),
        ("None", ["None"]),
        ("é", ["é", "é".encode()]),
    ],
)
def test_a_label_is_its_text(label, cells):
    for vocabulary in (VOCABULARY, Hash(2**31)):
        scalar, lists = Scalar(vocabulary=vocabulary), Chain(vocabulary=vocabulary)
        code = one([label], scalar).item()
        assert vocabulary is not VOCABULARY or code == 3 + LABELS.index(label)
        same(one(cells, scalar), [code] * len(cells), torch.int64)
        for cell in cells:
            for column in ([cell, None], pa.array([cell, None]), pd.Series([cell, None])):
                same(one(column, scalar), [code, 1], torch.int64)
            same(one([[cell, None]], lists), [code, 1], torch.int64)
            same(one(pa.array([[cell, None]]), lists), [code, 1], torch.int64)


def test_other_labels():
    recipe = Scalar(
        vocabulary=Vocabulary(["0.1", str(2**64 - 1), uuid.UUID(int=5), b"\xff", "(0, 1]", "[UNK]"])
    )
    for code, column in enumerate(
        [
            np.float32([0.1]),
            np.uint64([2**64 - 1]),
            [uuid.UUID(int=5)],
            [b"\xff"],
            pd.Series([pd.Interval(0, 1)]),
            ["[UNK]"],
        ],
        3,
    ):
        same(one(column, recipe), [code], torch.int64)
    assert "no label" in str(refusal([object()], recipe))
    assert "no label" in str(refusal([datetime.timedelta(1)], recipe))
    assert refusal(["a", "['a', 'b']"], recipe).row == 1


def test_null_nan_and_blank_are_missing():
    made = outputs([None, nan, "", "  ", pd.NA, "new"], Scalar(vocabulary=VOCABULARY, valid=True))
    same(made["x"], [1, 1, 1, 1, 1, 2], torch.int64)
    same(made["x_valid"], [False] * 5 + [True], torch.bool)


@pytest.mark.parametrize("leaf", [pa.int64(), pa.string()])
def test_lists_in_every_container(leaf):
    rows = [[7, 8], None, [], [None, 9, 7]]
    rows = [
        row and [item and (item if leaf == pa.int64() else str(item)) for item in row]
        for row in rows
    ]
    collate = Collate(rest=Pad(vocabulary=Vocabulary([9, 7])))
    for name, column in containers(rows, 1, leaf).items():
        for batch in ({"x": column}, collate.parse({"x": column})):
            assert collate(batch)["x"].tolist() == [[4, 2, 0], [0] * 3, [0] * 3, [1, 3, 4]], name


def test_splitting_does_not_depend_on_the_labels():
    cells = ["a|b", "a, b", "['a' 'b']", "{a,b}", "[a, b]", '["a", "b"]']
    same(one(cells, Pad(vocabulary=Vocabulary(["a", "b", "a|b"]))), [[3, 4]] * 6, torch.int64)
    same(
        one(["[['a'], ['b', 'a']]"], Pad(vocabulary=Vocabulary(["a", "b"]))),
        [[[3, 0], [4, 3]]],
        torch.int64,
    )
    assert refusal(["a", "['a', 'b'"], Pad(vocabulary=Hash(5))).row == 1


def test_many_columns_each_with_its_vocabulary():
    batch = {"a": ["x", None], "b": [5, 6], "c": ["[x]", "x"], "d": [1.5, 5.0], "e": [None, 5]}
    columns = {
        name: Scalar(vocabulary=Vocabulary([name, "x", 5][: 2 + place % 2 or 3]), valid=True)
        for place, name in enumerate(batch)
    }
    expected = {}
    for name, column in batch.items():
        expected |= Collate(columns={name: columns[name]})({name: column})
    table = pa.table(batch)
    for form in (
        batch,
        table,
        table.to_pylist(),
        pa.concat_tables([table[:1], table[1:]]),
        pd.DataFrame(batch),
    ):
        same(Collate(columns=columns)(form), expected)


def test_unknown_buckets_and_decode():
    vocabulary = Vocabulary(["a", 7], unknown_buckets=10)
    codes = one([["a", "foo", None], ["7"]], Pad(vocabulary=vocabulary))
    same(codes, [[12, 2 + 156908512 % 10, 1], [13, 0, 0]], torch.int64)
    assert (len(vocabulary), vocabulary.labels, len(Hash(10))) == (14, ["a", "7"], 12)
    assert vocabulary.decode(codes) == [["a", None, None], ["7", None, None]]
    assert vocabulary.decode([[12], [], [13, 12]]) == [["a"], [], ["7", "a"]]
    assert vocabulary.decode(one([["a"], []], Jagged(vocabulary=vocabulary))) == [["a"], []]
    assert vocabulary.decode(13) == "7"
    for wrong in (14, -1, 1.5, ["a"]):
        with pytest.raises(CollateError, match="from 0 to 13"):
            vocabulary.decode(wrong)


@pytest.mark.parametrize(
    "coding", [VOCABULARY, Vocabulary(min_count=2), Vocabulary([]), Hash(5, seed=1)], ids=repr
)
def test_they_are_immutable_values(coding):
    with pytest.raises(AttributeError):
        coding.seed = 3
    for twin in (pickle.loads(pickle.dumps(coding)), copy.deepcopy(coding), eval(repr(coding))):
        assert (twin, hash(twin)) == (coding, hash(coding))
    assert coding != Vocabulary(["other"])


@pytest.mark.parametrize(
    "make",
    [
        lambda: Vocabulary([7, "7.0"]),
        lambda: Vocabulary(["a", None]),
        lambda: Vocabulary("abc"),
        lambda: Vocabulary({"a", "b"}),
        lambda: Vocabulary({"a": 1}),
        lambda: Vocabulary(unknown_buckets=0),
        lambda: len(Vocabulary()),
        lambda: Hash(0),
        lambda: Hash(1.5),
        lambda: Hash(5, seed=-1),
        lambda: Scalar(vocabulary=Hash(5), unknown=0),
        lambda: Scalar(vocabulary=Hash(300), dtype=torch.uint8),
        lambda: Scalar(vocabulary=Hash(2**25), dtype=torch.float32),
        lambda: Scalar(vocabulary=Hash(5), transform=Log1p()),
        lambda: Stack(["a"], vocabulary={"b": Hash(5)}),
    ],
)
def test_nonsense_is_refused(make):
    with pytest.raises(CollateError):
        make()


@pytest.mark.parametrize("printer", [json.dumps, repr])
@pytest.mark.parametrize(
    ("leaves", "recipe"),
    [
        (["a", "it is", "None", None, "7.0"], Pad(vocabulary=Hash(99))),
        ([7, -8, None, 2**62], Pad(vocabulary=Vocabulary([7]))),
        (["a", "?", None, "NA"], Pad(vocabulary=["NA", "a"], unknown=5, fill=6)),
        (["2024-01-05", None, "2024-01-05 10:00"], Pad(time_unit="s", dtype=torch.float64)),
    ],
)
def test_many_nested_lists_as_text_give_what_few_give(printer, leaves, recipe):
    rows = [[leaves, [], leaves[:1]], None, [], [leaves[1:]]]
    cells = [row if row is None else printer(row) for row in rows]
    same(one(cells, recipe), one(rows, recipe))
    same(one(cells * 20, recipe), one(rows * 20, recipe))


def test_float32_keeps_its_own_digits_in_every_holder():
    numbers = np.float32([0.1, 0.2])
    for labels in (
        numbers,
        torch.tensor(numbers),
        pa.array(numbers),
        pd.Series(numbers),
        list(numbers),
    ):
        recipe = Scalar(vocabulary=Vocabulary(labels))
        assert recipe.vocabulary.labels == ["0.1", "0.2"]
    same(one([numbers[1], None, 0.1], recipe), [4, 1, 3], torch.int64)


@pytest.mark.parametrize(
    "column", [["345", None], [345, None], pa.array([345, None]), np.array([345, nan])]
)
def test_characters_of_a_cell_that_a_reader_made_a_number(column):
    same(one(column, Chain(separator="")), [3, 4, 5])
    same(one(column, Chain(separator="", vocabulary=Vocabulary([5, 4, 3]))), [5, 4, 3], torch.int64)


@pytest.mark.parametrize("separator", ["|", " ", " | "])
def test_labels_between_separators_keep_bytes_that_are_not_utf8(separator):
    labels, coding = [b"caf\xe8", b"caf\xe9"], Hash(2**20)
    alone = Collate(rest=Scalar(vocabulary=coding))({"x": labels})["x"]
    recipe = Pad(vocabulary=coding, separator=separator)
    together = Collate(rest=recipe)({"x": [separator.encode().join(labels)]})["x"]
    assert together.tolist() == [alone.tolist()]
    assert alone[0] != alone[1]


@pytest.mark.parametrize("write", [json.dumps, repr])
@pytest.mark.parametrize("vocabulary", [Hash(99), ["a", "b]", "7", "it's"]], ids=repr)
@pytest.mark.parametrize("odd", [[["a"]], [], [[]], ["a"], [[["a"]]], [["it's", None]], None])
def test_nested_lists_of_labels_as_text_give_what_the_lists_do(write, vocabulary, odd):
    rows = [[["a", "b]"], [], [7]], odd] * 5
    collate = Collate(rest=Pad(vocabulary=vocabulary, value=-1, fill=-2, dtype=torch.int64))
    for part in (rows, rows[1:], rows[:2]):
        texts = [row if row is None else write(row) for row in part]
        assert collate(pa.table({"x": texts}))["x"].tolist() == collate({"x": part})["x"].tolist()


def learnt(column, vocabulary, **options):
    """The fitted collator, as it is, loaded and unpickled."""
    collate = Collate(rest=Scalar(vocabulary=vocabulary, **options)).fit({"x": column})
    return collate, Collate.from_config(collate.to_config()), pickle.loads(pickle.dumps(collate))


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        (["c", "c", "a", "b"], ["a", "b", "c"]),
        ([10, 10, -1, 9], ["-1", "9", "10"]),
        (["10", "10", "-1", "9"], ["-1", "9", "10"]),
    ],
)
def test_a_closed_vocabulary_counts_sorted_classes_from_0(column, labels):
    for collate in learnt(column, Vocabulary(closed=True)):
        vocabulary, codes = collate.columns["x"].vocabulary, collate({"x": column})["x"]
        same(codes, [2, 2, 0, 1], torch.int64)
        assert (vocabulary.labels, len(vocabulary)) == (labels, 3)
        assert collate.output_spec()["x"].categories == 3
        assert vocabulary.decode(codes) == list(map(str, column))
        same(vocabulary.encode(column), codes)


@pytest.mark.parametrize("dtype", [torch.int64, torch.float32])
def test_an_unseen_or_missing_class_is_a_bad_cell(dtype):
    options = {"vocabulary": Vocabulary(["a", "b"], closed=True), "dtype": dtype}
    for cell, option in [("c", "unknown"), (None, "fill"), ("NA", "fill")]:
        error = refusal(["b", cell], Scalar(**options))
        assert (error.row, f"{option}=" in str(error)) == (1, True)
        same(one(["b", cell], Scalar(**options, **{option: -100})), [1, -100], dtype)
    with pytest.raises(CollateError, match=r"row 2.*missing"):
        learnt(["a", "a", None], Vocabulary(closed=True), dtype=dtype)
    with pytest.raises(CollateError, match="'c' is not in"):
        options["vocabulary"].encode(["a", "c"])


def test_special_tokens_counts_and_encode():
    column = ["b", "b", "a", "c", "[MASK]"]
    for collate in learnt(column, Vocabulary(special=["[CLS]", "[MASK]"], max_size=2)):
        vocabulary = collate.columns["x"].vocabulary
        assert list(vocabulary.counts.items()) == [("[CLS]", 0), ("[MASK]", 1), ("b", 2), ("a", 1)]
        same(collate({"x": column})["x"], [5, 5, 6, 2, 4], torch.int64)
        same(vocabulary.encode([["[MASK]", None], ["a", "c"]]), [[4, 1], [6, 2]], torch.int64)
        assert vocabulary.encode("[CLS]").item() == 3
        assert eval(repr(vocabulary)) == vocabulary
        assert collate.fit({"x": ["z"]}).columns["x"].vocabulary.labels == ["[CLS]", "[MASK]", "z"]
    assert Vocabulary(["a"]).counts is None


@pytest.mark.parametrize("hold", [list, np.array, pa.array, pd.Series, torch.tensor])
@pytest.mark.parametrize("coding", [Vocabulary(["007", "1.50"]), Hash(99)], ids=repr)
def test_encode_gives_what_a_recipe_gives(hold, coding):
    for labels in ([7, 8], [1.5, 7.0], [True, False]):
        same(coding.encode(hold(labels)), one(labels, Scalar(vocabulary=coding)))


def test_the_labels_are_listed_once_and_cannot_be_changed():
    vocabulary = Vocabulary(["b", "a"])
    assert vocabulary.labels is vocabulary.labels
    with pytest.raises(TypeError, match=r"list\(\)"):
        vocabulary.labels.sort()
    for own in (list(vocabulary.labels), copy.copy(vocabulary.labels)):
        own.sort()
    assert vocabulary.labels == ["b", "a"]
