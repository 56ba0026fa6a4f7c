"""CausalLM beside a plain definition. test_in_libraries.py has it beside Hugging Face."""

import copy
import itertools

import numpy as np
import pyarrow as pa
import pytest
import torch
from helpers import containers, outputs, refusal, same

import tabcollate as tc
from tabcollate import CausalLM, CollateError
from tabcollate import LiteralEvalFloat32Collate as Collate

ROWS = [[5, 0, 7, 8], None, [2**53 + 1], [], [3, 4]]
MASKS = [[0, 1, 0, 1], None, [1], [], [0, 1]]
DATA = {"x": ROWS, "m": MASKS}
TOKEN_COLUMNS, MASK_COLUMNS = (containers(rows, 1, pa.int64()) for rows in (ROWS, MASKS))
both_layouts = pytest.mark.parametrize("packed", [False, True])


def expected(rows, masks=None, packed=False, pad_id=0, left=False, width=None):
    rows = [row or [] for row in rows]
    labels = [
        [token if masks is None or masks[n][i] else -100 for i, token in enumerate(row)]
        for n, row in enumerate(rows)
    ]
    longest = max(map(len, rows), default=0)

    def padded(lists, value):
        gaps = [[value] * ((width or longest) - len(each)) for each in lists]
        full = [gap + each if left else each + gap for each, gap in zip(lists, gaps, strict=True)]
        return torch.tensor(full, dtype=torch.int64).reshape(len(rows), width or longest)

    def joined(lists):
        return torch.tensor([list(itertools.chain(*lists))], dtype=torch.int64)

    if left:
        labels = [[-100, *row[1:]] if row else [] for row in labels]
    if not packed:
        positions = padded([list(range(len(row))) for row in rows], 0)
        return {
            "input_ids": padded(rows, pad_id),
            "attention_mask": padded([[1] * len(row) for row in rows], 0),
            "labels": padded(labels, -100),
            **({"position_ids": positions} if left else {}),
        }
    bounds = torch.tensor([0, *itertools.accumulate(len(row) for row in rows if row)]).int()
    return {
        "input_ids": joined(rows),
        "labels": joined([-100, *row[1:]] for row in labels if row),
        "position_ids": joined(range(len(row)) for row in rows),
        "seq_idx": joined([n] * len(row) for n, row in enumerate(filter(None, rows))).int(),
        "use_cache": torch.tensor(False),
        **dict.fromkeys(["cu_seq_lens_q", "cu_seq_lens_k"], bounds),
        **dict.fromkeys(["max_length_q", "max_length_k"], torch.tensor(longest)),
    }


def masked(packed=False, errors="raise", on_error=None, **options):
    recipe = CausalLM(packed, loss_mask="m", **options)
    return Collate(columns={"x": recipe}, errors=errors, on_error=on_error)


@both_layouts
@pytest.mark.parametrize("holder", TOKEN_COLUMNS)
def test_every_container(holder, packed):
    data = {"x": TOKEN_COLUMNS[holder], "m": MASK_COLUMNS[holder]}
    same(outputs(data["x"], CausalLM(packed)), expected(ROWS, None, packed))
    same(masked(packed)(data), expected(ROWS, MASKS, packed))


def test_padding_and_the_collator_s_dtype():
    recipe = CausalLM(pad_id=7, side="left", multiple=3)
    same(outputs(ROWS, recipe, dtype=torch.bfloat16), expected(ROWS, pad_id=7, left=True, width=6))


@both_layouts
@pytest.mark.parametrize("rows", [[], [None], [[], None]], ids=str)
def test_a_batch_without_tokens(rows, packed):
    same(masked(packed)({"x": rows, "m": rows}), expected(rows, None, packed))


@both_layouts
@pytest.mark.parametrize("holder", ["list", "chunked", "text"])
@pytest.mark.parametrize(
    ("options", "cut"),
    [
        ({"max_length": 3}, lambda row: row[:3]),
        ({"max_length": 3, "keep": "last"}, lambda row: row[-3:]),
        ({"take": slice(1, None)}, lambda row: row[1:]),
        ({"take": slice(-2), "max_length": 2, "keep": "last"}, lambda row: row[:-2][-2:]),
    ],
)
def test_the_mask_is_cut_as_the_tokens_are(options, cut, holder, packed):
    data = {"tokens": TOKEN_COLUMNS[holder], "m": MASK_COLUMNS[holder]}
    rows, masks = ([cut(row or []) for row in each] for each in (ROWS, MASKS))
    same(masked(packed, source="tokens", **options)(data), expected(rows, masks, packed))


def test_row_dicts_fields_and_masks_of_bools():
    rows = [{"x": [5, 6], "m": [False, True]}, {"x": np.array([7]), "m": "[True]"}]
    wanted = expected([[5, 6], [7]], [[0, 1], [1]])
    same(masked()(rows), wanted)
    same(masked()(rows[:1]), expected([[5, 6]], [[0, 1]]))
    recipe = CausalLM(source="chat.x", loss_mask="chat.m")
    same(Collate(columns={"lm": recipe})({"chat": rows}), wanted)


def test_the_mask_is_not_decoded_as_the_tokens_are():
    data = {"x": [b"ab"], "m": [[0, 1]]}
    same(
        masked(frombuffer="uint8", transform=lambda x: x + 3)(data),
        expected([[100, 101]], data["m"]),
    )


@both_layouts
@pytest.mark.parametrize(
    ("tokens", "mask", "column", "message"),
    [
        ([1, 2, 3], [1, 1], "m", "2 items.*has 3"),  # also where the cut would hide it
        ([1, 2], None, "m", "0 items.*has 2"),
        ([1, 2], [-100, 2], "m", "only 0 and 1.*-100"),
        ([1, 2], [1, 2], "m", "only 0 and 1.*2"),
        ([1, 2], [1, None], "m", "only 0 and 1.*missing"),
        ([1, 2], [0.5, 1], "m", "only 0 and 1.*0.5"),
        ([1, 2], "[1, 0.5]", "m", "only 0 and 1.*0.5"),
        ([1, 2, 3], [0, 0, 1], "x", "leaves no label"),
        ([1, 2, 3], [1, 0, 1], "x", "leaves no label"),  # the model drops a row's first
        ([1, None], [1, 1], "x", "missing"),
        ([1, 2**63], [1, 1], "x", "int64"),
        ("[1, ?]", [1, 1], "x", "expected a number"),
        ([[1], [2]], [1, 1], "x", "axes"),
    ],
)
def test_bad_rows(tokens, mask, column, message, packed):
    data, seen = {"x": [[5, 6], tokens, [7]], "m": [[0, 1], mask, [1]]}, []
    with pytest.raises(CollateError, match=message) as caught:
        masked(packed, max_length=2)(data)
    assert (caught.value.column, caught.value.row) == (column, 1)
    skipped = masked(packed, "skip", seen.append, max_length=2)(data)
    same(skipped, expected([[5, 6], [7]], [[0, 1], [1]], packed))
    emptied = masked(packed, "missing", seen.append, max_length=2)(data)
    same(emptied, expected([[5, 6], [], [7]], [[0, 1], [], [1]], packed))
    assert [(error.column, error.row) for error in seen] == [(column, 1)] * 2
    assert masked(packed, max_length=2).check(data)["row"].to_pylist() == [1]


@pytest.mark.parametrize("lossy", ["raise", "warn", "allow"])
@pytest.mark.parametrize("holder", [dict, pa.table])
def test_a_fraction_in_a_mask_is_refused_whatever_loss_is_allowed(holder, lossy):
    collate = Collate(columns={"x": CausalLM(loss_mask="m")}, lossy=lossy)
    with pytest.raises(CollateError, match=r"'m', row 0.*has 0\.5\. Put 1 at each"):
        collate(holder({"x": [[5, 6]], "m": [[0.5, 1]]}))
    same(collate(holder({"x": [[5, 6]], "m": [[0.0, 1.0]]})), expected([[5, 6]], [[0, 1]]))


@both_layouts
def test_each_remedy_for_a_cut_that_leaves_no_label(packed):
    data = {"x": [[3, 4], [5, 6, 7]], "m": [[1, 1], [0, 0, 1]]}
    for cut in ({"max_length": 2}, {"max_length": (2,)}, {"take": slice(2)}):
        with pytest.raises(CollateError, match=r"'x', row 1: the cut to 2 .*keep='last'.*'skip'"):
            masked(packed, **cut)(data)
    same(masked(packed, max_length=3)(data), expected(data["x"], data["m"], packed))
    same(masked(packed, take=slice(3))(data), expected(data["x"], data["m"], packed))
    last = expected([[3, 4], [6, 7]], [[1, 1], [0, 1]], packed)
    same(masked(packed, max_length=2, keep="last")(data), last)
    same(masked(packed, "skip", id, max_length=2)(data), expected([[3, 4]], None, packed))
    assert "labels" in masked(packed, max_length=2).output_spec()


def test_every_row_that_is_cut_to_no_label_is_listed():
    data = {"x": [[5, 6, 7]] * 99, "m": [[0, 0, 1], [0, 0, 1], [0, 1, 1]] * 33}
    assert masked(max_length=2).check(data)["row"].to_pylist() == [
        row for row in range(99) if row % 3 < 2
    ]


def test_a_row_that_was_not_cut_may_have_no_label_beside_one_that_has():
    data = {"x": [[5, 6], [7], [], [8, 9]], "m": [[0, 0], [1], [], [0, 1]]}
    same(masked(max_length=3)(data), expected(data["x"], data["m"]))


@pytest.mark.parametrize("options", [{}, {"packed": True}, {"side": "left"}, {"multiple": 8}])
@pytest.mark.parametrize(
    ("tokens", "masks"),
    [([[], [7], [8]], [[], [1], [1]]), ([[], [5, 6], [7, 8]], [[], [0, 0], [1, 0]])],
    ids=["lone tokens", "masked"],
)
def test_a_batch_without_a_label_is_refused(tokens, masks, options):
    data, seen = {"x": tokens, "m": masks}, []
    with pytest.raises(CollateError, match=r"'x', row 1: no row .*NaN.*'skip'.*Pad\("):
        masked(**options)(data)
    assert not masked(errors="skip", on_error=seen.append, **options)(data)["labels"].numel()
    assert [error.row for error in seen] == [1, 2]
    prompts = tc.Pad(dtype=torch.int64, side="left", mask="attention_mask")
    assert outputs(tokens, prompts)["attention_mask"].sum(1).tolist() == list(map(len, tokens))


def test_many_bad_masks_do_not_make_harmless_rows_bad():
    data = {"x": [[5, 6]] * 41, "m": [[2, 1], [0, 0]] * 20 + [[1, 1]]}
    assert masked().check(data)["row"].to_pylist() == list(range(0, 40, 2))


@both_layouts
def test_outputs_share_no_memory(packed):
    column = np.arange(6).reshape(2, 3)
    batch = outputs(column, CausalLM(packed))
    before = copy.deepcopy(batch)
    for tensor in batch.values():
        tensor += True
    same(batch, {key: tensor + True for key, tensor in before.items()})
    assert column.tolist() == [[0, 1, 2], [3, 4, 5]]


@both_layouts
def test_fit_save_parse_and_spec(packed, tmp_path):
    data = {"x": ["aba", "b", "a"], "m": [[0, 1, 1], [1], [1]]}
    fitted = masked(packed, vocabulary=tc.Vocabulary(), separator="").fit(data)
    fitted.save(tmp_path / "lm.json")
    collate = Collate.load(tmp_path / "lm.json")
    wanted = expected([[3, 4, 3], [4], [3]], data["m"], packed)
    same(collate(data), wanted)
    same(collate(collate.parse(data)), wanted)
    spec = collate.output_spec()
    assert {key: (each.dtype, len(each.shape)) for key, each in spec.items()} == {
        key: (tensor.dtype, tensor.ndim) for key, tensor in wanted.items()
    }
    assert spec["labels"].shape == (1 if packed else None, None)
    assert {key: s.categories for key, s in spec.items() if s.categories} == {
        "input_ids": 5,
        "labels": 5,
    }


def test_another_column_may_be_like_it():
    columns = {"x": CausalLM(max_length=3, side="left", multiple=4), "m": tc.Pad(like="x")}
    assert Collate(columns=columns)(DATA)["m"][[0, 4]].tolist() == [[0, 0, 1, 0], [0, 0, 0, 1]]


@both_layouts
def test_it_wraps_samples(packed):
    samples = [{"x": CausalLM(packed)(row)} for row in (torch.tensor([5, 6]).int(), [7])]
    same(tc.collate(samples), expected([[5, 6], [7]], None, packed))
    with pytest.raises(CollateError, match=r"input_ids.*Put the field in a dict"):
        tc.collate([CausalLM(packed)([5, 6])])
    with pytest.raises(CollateError, match="Route it"):
        tc.collate([{"x": CausalLM(packed, loss_mask="m")([5]), "m": [1]}])


def test_bad_routings():
    with pytest.raises(CollateError, match=r"'labels'.*Drop"):
        Collate(columns={"x": CausalLM(), "labels": tc.Pad()})({"x": [[1, 2]], "labels": [[1, 2]]})
    with pytest.raises(CollateError, match="Put it in columns"):
        Collate(rest=CausalLM(loss_mask="m"))
    with pytest.raises(CollateError, match=r"'m'.*no such column"):
        masked()({"x": ROWS})
    assert refusal([[1], [1] * 99], CausalLM(), max_padding_bytes=99).row == 1


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": torch.int32},
        {"ndim": 2},
        {"time_unit": "s"},
        {"transform": tc.Log1p()},
        {"max_length": (2, 2)},
        {"multiple": 0},
        {"multiple": (2, 2)},
        {"side": "both"},
        {"multiple": 8, "packed": True},
        {"side": "left", "packed": True},
        {"packed": "no"},
        *({"pad_id": value} for value in (None, True, -100, 1.5, 2**63)),
        *({"loss_mask": value} for value in (True, [0, 1])),
    ],
    ids=str,
)
def test_options_that_make_no_sense(options):
    with pytest.raises(CollateError, match=next(iter(options))):
        CausalLM(**options)
