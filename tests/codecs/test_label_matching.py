"""A label is found however a reader typed or spelled it."""

import datetime
import io
import itertools
import pickle
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from helpers import one, refusal, same

import tabcollate
from tabcollate import CollateError, Hash, Pad, Scalar, Vocabulary
from tabcollate import LiteralEvalFloat32Collate as Collate
from tabcollate.engine import machine

I64 = torch.int64
COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"


def fitted(column, recipe=None):
    return Collate(rest=recipe or Scalar(vocabulary=Vocabulary())).fit({"x": column})


def copies(collate):
    return collate, Collate.from_config(collate.to_config()), pickle.loads(pickle.dumps(collate))


@pytest.mark.parametrize(
    ("learnt", "later"),
    [
        (["02134", "10001"], [2134, 10001]),
        (["1.50", "2.25"], [1.5, 2.25]),
        (["1.50", "2.00"], np.float32([1.5, 2])),
        (["+7", "1e3"], [7, 1000]),
        ([True, False], [1, 0]),
        (["2024-01-05", "2024-01-06"], [datetime.datetime(2024, 1, day) for day in (5, 6)]),
        ([" north", "south\u00a0"], ["north", " south "]),
        ([COMPOSED, "b"], [DECOMPOSED, "b"]),
    ],
    ids=str,
)
def test_either_spelling_finds_the_other(learnt, later):
    for first, second in [(learnt, later), (later, learnt)]:
        for collate in copies(fitted(first)):
            codes = collate({"x": first})["x"]
            assert sorted(codes.tolist()) == [3, 4]
            for column in (second, pa.array(second), pd.Series(second)):
                same(collate({"x": column})["x"], codes)
        same(one(second, Scalar(vocabulary=first)), [0, 1])


DAYS = [datetime.date(2024, 1, day) for day in (5, 6)]


@pytest.mark.parametrize("hold", [list, pa.array, pd.Series])
@pytest.mark.parametrize(
    ("learnt", "later", "message"),
    [
        (["red", "blue"], [0, 1], "a number"),  # such as a categorical's codes
        (["yes", "no"], [True, False], "a bool"),
        (["red", "blue"], [Decimal(1), Decimal(2)], "a number"),
        (DAYS, [1704412800000, 1704499200000], "a number"),  # as pandas writes JSON
        (DAYS, ["1704412800000", "1704499200000"], "no date"),
        (DAYS, ["01/05/2024", "01/06/2024"], "no date"),
        (["01/05/2024", "01/06/2024"], DAYS, "a date"),
        ([20240105, 20240106], DAYS, "a date"),
    ],
    ids=str,
)
def test_after_fit_no_label_is_unknown_for_its_type_alone(learnt, later, message, hold):
    for cls, nest in [(Scalar, list), (Pad, lambda cells: [[cell] for cell in cells])]:
        collate = fitted(nest(learnt), cls(vocabulary=Vocabulary(special=["[MASK]"])))
        for each in copies(collate):
            with pytest.raises(CollateError, match=f"'x', row 0: this is [^,]*{message}"):
                each({"x": hold(nest(later))})
        assert collate.check({"x": hold(nest(later))})["row"].to_pylist() == [0, 1]
        assert collate({"x": hold(nest([np.nan]))})["x"].item() == 1
        assert collate.fit({"x": nest(later)}, extend=True)({"x": nest(later)})["x"].min() > 3


@pytest.mark.parametrize(
    ("learnt", "later"),
    [
        (["red", "blue"], ["7", "2024-01-05"]),
        (["red", "1.5"], [7, 8]),
        (["7", "8"], [9, "guest"]),
        (DAYS, ["2024-01-07", datetime.datetime(2024, 1, 5, 10)]),
    ],
    ids=str,
)
def test_a_new_label_of_a_kind_that_fit_saw_is_unknown(learnt, later):
    same(fitted(learnt)({"x": later})["x"], [2, 2], I64)


@pytest.mark.parametrize("learnt", [np.float32([0.1, 0.7]), [0.1, 0.7], ["0.10", "0.70"]], ids=str)
def test_a_float32_that_was_widened_finds_its_label(learnt):
    widened = np.float32([0.1, 0.7]).tolist()
    same(fitted(learnt)({"x": widened})["x"], [3, 4], I64)
    same(fitted(learnt)({"x": [0.1000001]})["x"], [2], I64)


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="this pyarrow has no such type")
def test_a_uuid_is_one_label_in_arrow_in_pandas_and_as_text():
    ids = [uuid.UUID(int=2**127 + 5), None, uuid.UUID(int=0xABC << 60)]
    raw = [each and each.bytes for each in ids]
    arrow = pa.array([None, *raw], pa.uuid())[1:]
    forms = [arrow, pa.chunked_array([arrow[:1], arrow[1:]]), ids, [i and str(i) for i in ids]]
    for learnt, later in itertools.product(forms, forms):
        same(fitted(learnt)({"x": later})["x"], [4, 1, 3], I64)
    lists = pa.ListArray.from_arrays([0, 3], arrow)
    same(fitted(lists, Pad(vocabulary=Vocabulary()))({"x": [ids]})["x"], [[4, 1, 3]], I64)
    for vocabulary in (Hash(1000), Vocabulary(raw[::2])):  # whose codes models were trained on
        same(one(arrow, Scalar(vocabulary=vocabulary)), one(raw, Scalar(vocabulary=vocabulary)))


def test_text_finds_no_other_text():
    same(fitted(["7", "1.5"])({"x": ["007", "1.50", "7"]})["x"], [2, 2, 4], I64)


def test_an_exact_match_comes_first():
    labels = ["007", "7", " a", "a", DECOMPOSED, COMPOSED, "NA"]
    same(one(labels, Scalar(vocabulary=Vocabulary(labels))), list(range(3, 10)), I64)
    same(one([7], Scalar(vocabulary=Vocabulary(labels))), [4], I64)
    tokens = ["True", "true", "TRUE", "1.0", "1", "", " "]
    same(one(tokens, Scalar(vocabulary=tokens)), list(range(7)))
    same(one(["['', None]", "1.0|1"], Pad(vocabulary=tokens, fill=9)), [[5, 9], [3, 4]])


@pytest.mark.parametrize("vocabulary", [Vocabulary(["07", "007", "8"]), ["07", "007", "8"]])
def test_several_candidates_are_a_bad_cell(vocabulary):
    text, recipe = "x\n8\n007\n", Scalar(vocabulary=vocabulary)
    error = refusal(pd.read_csv(io.StringIO(text))["x"], recipe)
    assert error.row == 1
    assert "dtype=str" in str(error)
    same(one(pd.read_csv(io.StringIO(text), dtype=str)["x"], recipe), one(["8", "007"], recipe))


def test_fit_learns_labels_trimmed_and_composed():
    vocabulary = fitted([" a", "a ", DECOMPOSED, COMPOSED, "a"]).columns["x"].vocabulary
    assert vocabulary.counts == {"a": 3, COMPOSED: 2}
    characters = fitted(["a a"], Pad(vocabulary=Vocabulary(), separator=""))
    assert characters.columns["x"].vocabulary.labels == ["a", " "]


def test_extending_adds_no_second_spelling():
    collate = fitted(["02134"]).fit({"x": [2134, 5]}, extend=True)
    assert collate.columns["x"].vocabulary.counts == {"02134": 2, "5": 1}


def test_an_unknown_word_for_missing_is_missing():
    vocabulary = Vocabulary(["None"])
    same(one(["NA", " null", "None", "new"], Scalar(vocabulary=vocabulary)), [1, 1, 3, 2], I64)
    same(one(["NA"], Scalar(vocabulary=vocabulary, missing=[])), [2], I64)
    for separator in (None, "|"):
        recipe = Pad(vocabulary=vocabulary, separator=separator)
        same(one(["NA", "None|NA"], recipe), one([None, ["None", None]], recipe))


def test_a_hash_takes_text_as_it_is():
    cells = ["a", " a", COMPOSED, DECOMPOSED, "NA", "007", "7", None]
    assert len(one(cells, Scalar(vocabulary=Hash(2**30))).unique()) == len(cells)


def test_a_csv_file_and_pandas_give_the_same_codes(tmp_path):
    path = tmp_path / "houses.csv"
    path.write_text("zip,price,alley,side\n02134,1.50,NA, north\n10001,2.00,Pave, south\n")

    def fit(**options):
        names = "zip", "price", "alley", "side"
        columns = {name: Scalar(vocabulary=Vocabulary(), **options) for name in names}
        return Collate(columns=columns).fit(path)

    with pytest.raises(CollateError, match=r"column 'alley'.*missing=\['NA'\].*missing=\[\]"):
        fit()
    request = [{"zip": "02134", "price": "1.50", "alley": "NA", "side": "north"}]
    collate = fit(missing=["NA"])
    for batch in (request, pd.read_csv(path)[:1]):
        assert [each.item() for each in collate(batch).values()] == [3, 3, 1, 3]
    assert fit(missing=[]).columns["alley"].vocabulary.labels == ["NA", "Pave"]
    pd.DataFrame({"x": ["NA"]}).to_parquet(tmp_path / "t.parquet")
    typed = Collate(rest=Scalar(vocabulary=Vocabulary())).fit(tmp_path / "t.parquet")
    assert typed.columns["x"].vocabulary.labels == ["NA"]


def test_a_partition_value_is_found_as_text_and_as_a_number(tmp_path):
    (tmp_path / "shop=007").mkdir()
    (tmp_path / "shop=007" / "a.csv").write_text("n\n1\n2\n")
    collate = Collate(columns={"shop": Scalar(vocabulary=Vocabulary())}).fit(tmp_path)
    assert [collate({"shop": [each], "n": [1]})["shop"].item() for each in ("007", 7)] == [3, 3]


def test_brackets_are_a_list_under_a_learnt_separator():
    for collate in copies(fitted(["a|b", "b|c", "(no genres)"], Pad(vocabulary=Vocabulary()))):
        for cell in ("['a', 'b']", '["a","b"]', "[a, b]", "('a', 'b')"):
            same(collate({"x": [cell, "(no genres)"]})["x"], [[5, 3], [4, 0]], I64)
    given = fitted(["a|b"], Pad(vocabulary=Vocabulary(), separator="|"))
    same(given({"x": ["['a', 'b']"]})["x"], [[2]], I64)


@pytest.mark.parametrize("cells", [["Film Noir", "Drama"], ["Film Noir", "Sci Fi", "Drama"]])
def test_a_space_is_never_guessed_between_words(cells):
    with pytest.raises(CollateError, match="separator="):
        fitted(cells, Pad(vocabulary=Vocabulary()))
    for separator, label in [(" ", "Film"), ("|", "Film Noir")]:
        recipe = fitted(cells, Pad(vocabulary=Vocabulary(), separator=separator)).columns["x"]
        assert label in recipe.vocabulary.labels
    assert "separator=" in str(refusal(["a b"], Pad(vocabulary=["a", "b"])))
    same(one(["a b"], Pad(vocabulary=["a", "b"], separator=" ")), [[0, 1]])
    assert fitted(["1 2", "3 4"], Pad(vocabulary=Vocabulary())).columns["x"].separator == " "


@pytest.mark.parametrize("errors", ["raise", "skip"])
@pytest.mark.parametrize("tokens", [["[MASK]"], ["<pad>", "<unk>"]])
def test_tokens_given_as_the_labels_are_refused(tokens, errors):
    collate = Collate(rest=Scalar(vocabulary=Vocabulary(tokens)), errors=errors)
    with pytest.raises(CollateError, match=r"column 'x'.*special="):
        collate.fit({"x": ["a", "b", tokens[0]]})
    remedied = fitted(["a", "b"], Scalar(vocabulary=Vocabulary(special=tokens)))
    assert remedied.columns["x"].vocabulary.labels == [*tokens, "a", "b"]


@pytest.mark.skipif(tabcollate.backend() != "native", reason="only the machine leaves anything")
@pytest.mark.parametrize(
    "coding",
    [
        {"vocabulary": Vocabulary(["a", "007", 8])},
        {"vocabulary": ["a", "007", 8], "unknown": 3, "fill": 4},
        {"vocabulary": {"a": 5, "007": 1}, "unknown": 0.5, "fill": 4, "missing": ["?", -1]},
    ],
    ids=repr,
)
def test_ordinary_labels_stay_on_the_machine(coding, monkeypatch):
    scalars = [["a", "new", " a", "NA", "\u6771\u4eac", COMPOSED, "08", "1.5", "?"], [7, 9, -1]]
    lists = [["a|new", "new_1", "a, new", "NA"], ["['a', 'new']", "[8, 9]"], [[7, 9], []]]
    monkeypatch.setattr(machine, "read", lambda *_: pytest.fail("it was left to Python"))
    for recipe, columns in [(Scalar, scalars), (Pad, lists)]:
        for column in columns:
            assert len(one(pa.array(column), recipe(**coding))) == len(column)
