"""CausalLM uses the labels and masks that tokenizers put beside the tokens."""

import pickle

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from helpers import same

import tabcollate as tc
from tabcollate import CausalLM, CollateError, Drop, Pad
from tabcollate import LiteralEvalFloat32Collate as Collate

NO = -100
TOKENS = [[5, 6, 7], [8, 9]]
# Each column, and the labels that it leaves.
COMPANIONS = {
    "labels": ([[NO, 2, NO], [NO, 9]], [[NO, 2, NO], [NO, 9, NO]]),
    "attention_mask": ([[1, 1, 0], [1, 1]], [[5, 6, NO], [8, 9, NO]]),
    "completion_mask": ([[0, 1, 1], [0, 1]], [[NO, 6, 7], [NO, 9, NO]]),
    "assistant_masks": ([[0, 1, 0], [1, 1]], [[NO, 6, NO], [8, 9, NO]]),
}
ALL_LABELS = [[5, 6, 7], [8, 9, NO]]
HOLDERS = {
    "columns": dict,
    "table": pa.table,
    "frame": pd.DataFrame,
    "rows": lambda columns: pa.table(columns).to_pylist(),
    "text": lambda columns: {name: list(map(str, rows)) for name, rows in columns.items()},
}


class Hooked(Collate):
    def collate_batch(self, batch_data):
        return super().collate_batch(batch_data)

    def collate_value_to_tensor(self, value):
        return super().collate_value_to_tensor(value)


class ByKey(Collate):
    def recipe_for(self, key):
        return CausalLM() if key == "input_ids" else super().recipe_for(key)


ROUTINGS = {
    "no rest": lambda: Collate(columns={"input_ids": CausalLM()}),
    "rest dropped": lambda: Collate(columns={"input_ids": CausalLM()}, rest=Drop()),
    "rest padded": lambda: Collate(columns={"input_ids": CausalLM()}, rest=Pad()),
    "as rest": lambda: Collate(rest=CausalLM()),
    "source": lambda: Collate(columns={"lm": CausalLM(source="input_ids")}, rest=Drop()),
    "hooks": lambda: Hooked(columns={"input_ids": CausalLM()}, rest=Drop()),
    "recipe_for": lambda: ByKey(rest=Drop()),
}
every_companion = pytest.mark.parametrize("name", COMPANIONS)


def beside(name):
    return {"input_ids": TOKENS, name: COMPANIONS[name][0]}


def lm(recipe=None, columns=(), **options):
    columns = {"input_ids": recipe or CausalLM(), **dict(columns)}
    return Collate(columns=columns, rest=Drop(), **options)


def labels_of(batch):
    assert list(batch) == ["input_ids", "attention_mask", "labels"]
    assert batch["labels"].dtype == torch.int64
    return batch["labels"].tolist()


@every_companion
@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("routing", ROUTINGS)
def test_it_is_used_before_and_after_fit_and_may_be_absent(routing, holder, name):
    collate, wanted = ROUTINGS[routing](), COMPANIONS[name][1]
    training, serving = HOLDERS[holder](beside(name)), HOLDERS[holder]({"input_ids": TOKENS})
    for data in (None, training, serving):
        if data is not None:
            collate = pickle.loads(pickle.dumps(collate.fit(data)))
            collate = type(collate).from_config(collate.to_config())
            assert list(collate.output_spec()) == ["input_ids", "attention_mask", "labels"]
        assert labels_of(collate(training)) == wanted
        assert labels_of(collate(collate.parse(training))) == wanted
        assert len(collate.check(training)) == 0
        assert labels_of(collate(serving)) == ALL_LABELS


@every_companion
def test_it_is_left_alone_if_it_is_dropped_by_name(name):
    collate, data = lm(columns={name: Drop()}), {"input_ids": TOKENS, name: ["?", "?"]}
    assert labels_of(collate(data)) == ALL_LABELS
    assert labels_of(collate.fit(data)(data)) == ALL_LABELS


@every_companion
def test_fitted_on_a_file(name, tmp_path):
    pq.write_table(pa.table(beside(name)), tmp_path / "x.parquet")
    assert labels_of(lm().fit(tmp_path)(beside(name))) == COMPANIONS[name][1]


def test_a_token_is_learnt_only_if_all_of_them_say_so():
    row = {"input_ids": [1, 2, 3, 4, 5, 6, 7], "labels": [1, NO, 3, 4, 5, 9, 7]}
    for place, name in [(2, "completion_mask"), (3, "assistant_masks"), (4, "m")]:
        row[name] = [int(each != place) for each in range(7)]
    row["attention_mask"] = [1] * 6 + [0]
    assert labels_of(lm(CausalLM(loss_mask="m"))([row])) == [[1, NO, NO, NO, NO, 9, NO]]


@pytest.mark.parametrize("name", ["completion_mask", "labels", "attention_mask"])
def test_one_of_them_may_be_the_loss_mask(name):
    batch = lm(CausalLM(loss_mask=name))({"input_ids": [[5, 6, 7]], name: [[1, 1, 0]]})
    assert labels_of(batch) == [[5, 6, NO]]


def test_a_mask_may_also_have_an_output_of_its_own():
    batch = lm(columns={"completion_mask": Pad(like="input_ids")})(beside("completion_mask"))
    assert batch.pop("completion_mask").tolist() == [[0, 1, 1], [0, 1, 0]]
    assert labels_of(batch) == COMPANIONS["completion_mask"][1]


def test_they_are_cut_as_the_tokens_are():
    data = {**beside("labels"), "other": TOKENS}
    assert labels_of(lm(CausalLM(max_length=2))(data)) == [[NO, 2], [NO, 9]]
    batch = lm(CausalLM(like="other"), {"other": Pad(max_length=2)})(data)
    assert batch["labels"].tolist() == [[NO, 2], [NO, 9]]
    with pytest.raises(CollateError, match=r"'input_ids', row 0.*leaves no label"):
        lm(CausalLM(max_length=2, keep="last"))(data)


def test_tokens_that_a_request_lacks_take_them_along():
    collate = Collate(columns={"input_ids": CausalLM(absent="skip")})
    assert list(collate({"labels": TOKENS, "x": [1, 2]})) == ["x"]


@every_companion
@pytest.mark.parametrize("holder", ["columns", "table", "text"])
@pytest.mark.parametrize("rest", [None, Drop()], ids=str)
@pytest.mark.parametrize(
    "columns", [{"lm": CausalLM(source="chat.input_ids")}, {"chat.input_ids": CausalLM()}], ids=str
)
def test_as_fields_of_the_tokens_struct(columns, rest, holder, name):
    collate = Collate(columns=columns, rest=rest)
    data = HOLDERS[holder]({"chat": pa.table(beside(name)).to_pylist()})
    assert labels_of(collate(data)) == COMPANIONS[name][1]
    assert labels_of(collate.fit(data)(data)) == COMPANIONS[name][1]
    assert labels_of(collate({"chat": [{"input_ids": row} for row in TOKENS]})) == ALL_LABELS


def test_a_broken_dict_does_not_hide_the_fields_of_the_others():
    cells = ['{"input_ids": [5, 6], "labels": [-100, 6]}', '{"input_ids": [']
    collate = Collate(columns={"lm": CausalLM(source="chat.input_ids")}, errors="skip", on_error=id)
    assert labels_of(collate({"chat": cells})) == [[NO, 6]]


def test_the_data_s_padding_stays_where_it_is():
    data = {"input_ids": [[5, 6, 0]], "labels": [[NO, 6, NO]], "attention_mask": [[1, 1, 0]]}
    same(lm()(data), {key: torch.tensor(rows) for key, rows in data.items()})
    data = {"input_ids": [[0, 5, 6], [7, 8]], "attention_mask": [[0, 1, 1], [1, 1]]}
    assert {key: tensor.tolist() for key, tensor in lm()(data).items()} == {
        "input_ids": [[0, 5, 6], [7, 8, 0]],
        "attention_mask": [[0, 1, 1], [1, 1, 0]],
        "labels": [[NO, NO, 6], [7, 8, NO]],
        "position_ids": [[0, 0, 1], [0, 1, 0]],
    }


def test_packing_takes_the_data_s_padding_out():
    tokens = [[0, 5, 6, 7], [0, 0], [8, 9, 0], [0]]
    data = {"input_ids": tokens, "attention_mask": [[min(t, 1) for t in row] for row in tokens]}
    collate = lm(CausalLM(packed=True))
    same(collate(data), collate({"input_ids": TOKENS}))


@pytest.mark.parametrize(
    ("name", "cell", "message"),
    [
        ("labels", [8], r"1 items.*has 2.*Drop\(\) by name"),
        ("labels", None, r"0 items.*has 2.*Drop\(\) by name"),
        ("labels", [-1, 9], "has -1. Put -100"),
        ("attention_mask", [1, 2], "only 0 and 1.*has 2"),
        ("completion_mask", [0.5, 1], "only 0 and 1.*has 0.5"),
        ("assistant_masks", [1, 1, 1], r"3 items.*has 2"),
    ],
)
def test_bad_cells(name, cell, message):
    good, wanted = COMPANIONS[name]
    data = {"input_ids": TOKENS, name: [good[0], cell]}
    with pytest.raises(CollateError, match=f"'{name}', row 1.*{message}"):
        lm()(data)
    assert lm().check(data).select(["row", "column"]).to_pylist() == [{"row": 1, "column": name}]
    assert labels_of(lm(errors="skip", on_error=id)(data)) == wanted[:1]
    assert labels_of(lm(errors="missing", on_error=id)(data)) == [wanted[0], [NO] * 3]
    assert labels_of(lm(columns={name: Drop()})(data)) == ALL_LABELS


@pytest.mark.parametrize("classes", [[0, 1], ["spam", "ham"]], ids=str)
def test_a_class_per_row_is_not_taken_for_labels(classes):
    with pytest.raises(CollateError, match=r"'labels', row 0.*Drop\(\)"):
        lm()({"input_ids": TOKENS, "labels": classes})


def test_labels_are_refused_beside_tokens_that_get_other_codes():
    data = {"input_ids": [[50, 60]], "labels": [[NO, 60]], "m": [[0, 1]]}
    with pytest.raises(CollateError, match=r"'labels'.*Drop\(\) by name.*loss_mask="):
        lm(CausalLM(vocabulary=[50, 60]))(data)
    collate = lm(CausalLM(vocabulary=[50, 60], loss_mask="m"), {"labels": Drop()})
    assert labels_of(collate(data)) == [[NO, 1]]


def test_masks_beside_tokens_whose_codes_are_learnt():
    data = {"input_ids": ["a b a", "b a"], "completion_mask": ["[0, 1, 1]", "[0, 1]"]}
    collate = lm(CausalLM(vocabulary=tc.Vocabulary(), separator=" ")).fit(data)
    assert labels_of(collate(data)) == [[NO, 4, 3], [NO, 3, NO]]


def test_a_wrapper_can_t_read_them():
    data = {**beside("labels"), "input_ids": CausalLM()(TOKENS)}
    with pytest.raises(CollateError, match="Route it"):
        Collate(rest=Drop())(data)
