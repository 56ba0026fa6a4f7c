"""Row operations give what collating those rows gives, or refuse. Joining rounds no integer."""

import itertools
import random

import numpy as np
import pytest
import torch
from helpers import same

import tabcollate as tc
from tabcollate import Chain, CollateError, Jagged, Keep, Pad, Scalar, Stack, nested
from tabcollate import LiteralEvalFloat32Collate as Collate

ID = 2**24 + 1
CHAIN_FLAGS = ("lengths", "offsets", "batch_index", "positions")


def collated(rows, recipe):
    return Collate(columns={"x": recipe})({"x": rows})


OPERATIONS = [
    lambda data: nested.slice_along_batch(data, 0, 1),
    lambda data: nested.select_along_batch(data, 0),
    lambda data: nested.select_along_batch(data, [0]),
    lambda data: nested.index_select_along_batch(data, [0]),
    lambda data: nested.permute_along_batch(data, [1, 0]),
    lambda data: nested.split_along_batch(data, 1),
    lambda data: nested.chunk_along_batch(data, 2),
    lambda data: nested.pad_along_batch(data, 1),
    nested.shuffle_along_batch,
    nested.sort_along_batch,
    nested.argsort_along_batch,
]


def marked():
    values = torch.tensor([[7, 7], [8, 8]])
    values.is_chained = True
    return {"x": values}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_chained_values_are_not_taken_for_rows(operation):
    batches = [collated([[7, 8], []], Chain(**{flag: True})) for flag in CHAIN_FLAGS]
    batches += [collated([[7, 8]], Chain(offsets=True))]  # as many offsets as values
    batches += [collated([[[7], [8]], []], Chain(lengths=True))]
    for batch in [*batches, *map(nested.to_numpy, batches), marked()]:
        for data, column in [(batch, "x"), ({"a": [batch]}, "a[0].x")]:
            with pytest.raises(RuntimeError, match="chained values") as caught:
                operation(data)
            assert caught.value.column == column


@pytest.mark.parametrize(
    "convert",
    [
        nested.clone,
        nested.detach,
        lambda data: nested.to(data, torch.float64),
        lambda data: nested.as_tensor(data, torch.float64),
        lambda data: nested.cat_along_batch([data, data]),
    ],
)
def test_copies_of_marked_values_are_still_refused(convert):
    with pytest.raises(CollateError, match="chained values"):
        nested.slice_along_batch(convert(marked()), 1)


def test_joined_values_that_come_to_be_as_many_as_the_rows_are_refused():
    parts = [collated(rows, Chain(lengths=True, ndim=2)) for rows in ([[[1, 2], [3, 4]]], [[]])]
    joined = nested.cat_along_batch(parts, pad_value=0)
    assert joined["x"].shape == (2, 2)
    with pytest.raises(CollateError, match="chained values"):
        nested.slice_along_batch(joined, 1)


@pytest.mark.parametrize("rows", [([[7, 8]], [[]]), ([[7, 8], [9]], [[1], []])])
def test_joined_values_without_flags_are_refused_too(rows):
    collate = Collate(columns={"x": Chain(), "id": Scalar()})
    parts = [collate({"x": part, "id": range(len(part))}) for part in rows]
    joined = nested.cat_along_batch(parts)
    assert len(joined["x"]) == len(joined["id"])
    with pytest.raises(CollateError, match=r"'x'.*chained values"):
        nested.slice_along_batch(joined, 1)


def test_padded_rows_whose_lengths_add_up_to_their_number():
    batch = collated([[7, 8], []], Pad(lengths=True))
    first, second = nested.split_along_batch(batch, 1)
    assert (first["x"].tolist(), second["x_lengths"].tolist()) == ([[7, 8]], [0])
    assert nested.permute_along_batch(batch, [1, 0])["x_lengths"].tolist() == [0, 2]
    same(nested.cat_along_batch([first, second]), batch)


def test_one_value_per_row_follows_the_rows_but_gains_none():
    batch = collated([[7], [8]], Chain(lengths=True))
    same(nested.slice_along_batch(batch, 1), collated([[8]], Chain(lengths=True)))
    with pytest.raises(CollateError, match="chained values"):
        nested.pad_along_batch(batch, 1)


@pytest.mark.parametrize("flag", CHAIN_FLAGS)
@pytest.mark.parametrize("own", [[5, 3], [[0, 1], [0, 1]], [0.0, 2.0]])
def test_columns_that_only_have_such_a_name_are_rows(flag, own):
    batch = {"x": torch.tensor([7, 8]), f"x_{flag}": torch.tensor(own)}
    assert nested.slice_along_batch(batch, 1)[f"x_{flag}"].tolist() == own[1:]
    assert nested.cat_along_batch([batch, batch])[f"x_{flag}"].tolist() == own * 2


@pytest.mark.parametrize("convert", [dict, nested.to_numpy, lambda batch: {"a": [batch]}])
def test_joining_renumbers_offsets_and_batch_indices(convert):
    recipe = Chain(offsets=True, offsets_dtype=torch.int32, batch_index=True, positions=True)
    parts = [[[1, 2], []], [[]], [[3], [4, 5]]]
    joined = nested.cat_along_batch([convert(collated(rows, recipe)) for rows in parts])
    same(joined, convert(collated([row for rows in parts for row in rows], recipe)))


def test_a_kept_column_is_joined_beside_offsets():
    batch = Collate(columns={"x": Chain(offsets=True)}, rest=Keep())({"x": [[7, 8]], "id": ["a"]})
    assert nested.cat_along_batch([batch, batch])["id"] == ["a", "a"]


def test_a_batch_index_is_joined_only_beside_a_row_count():
    with pytest.raises(CollateError, match=r"'x_batch_index'.*lengths=True"):
        nested.cat_along_batch([collated([[1], []], Chain(batch_index=True))] * 2)
    batch = collated([[1], []], Chain(batch_index=True, lengths=True))
    assert nested.cat_along_batch([batch] * 2)["x_batch_index"].tolist() == [0, 2]


def test_joined_offsets_do_not_overflow():
    values = torch.zeros(2**30, 0)
    batch = {"x": values, "x_offsets": torch.tensor([0, 2**30], dtype=torch.int32)}
    with pytest.raises(CollateError, match="offsets_dtype"):
        nested.cat_along_batch([batch, batch])


def rows_in(tensor):
    if not tensor.is_nested:
        return tensor.tolist()
    return [tensor.values()[a:b].tolist() for a, b in itertools.pairwise(tensor.offsets().tolist())]


@pytest.mark.parametrize(
    ("recipe", "expected"), [(tc.pad, [[0], [ID]]), (tc.chain, [ID]), (Jagged(), [[], [ID]])]
)
def test_a_batch_without_values_has_no_say_in_the_dtype(recipe, expected):
    batches = [tc.collate([{"x": recipe(row)}]) for row in ([], [ID])]
    joined = nested.cat_along_batch(batches, pad_value=0)["x"]
    assert (joined.dtype, rows_in(joined)) == (torch.int64, expected)


@pytest.mark.parametrize("convert", [dict, nested.to_numpy])
def test_sequences_without_steps_have_no_say_in_the_dtype(convert):
    batches = [convert({"x": x}) for x in (torch.zeros(1, 0), torch.tensor([[2**53 + 1]]))]
    assert nested.cat_along_seq(batches)["x"].tolist() == [[2**53 + 1]]


@pytest.mark.parametrize(
    "join",
    [
        nested.cat_along_batch,
        nested.cat_along_seq,
        nested.stack_along_batch,
        nested.stack_along_seq,
    ],
)
@pytest.mark.parametrize("convert", [dict, nested.to_numpy])
@pytest.mark.parametrize("number", [2**53 + 1, 2**63 - 1])
def test_joining_refuses_to_round_an_integer(join, convert, number):
    def joined(recipe, rows):
        return join([convert(tc.collate([{"x": recipe(row)}])) for row in rows])["x"]

    with pytest.raises(CollateError, match=f"'x'.*round its value {number}.*dtype="):
        joined(Pad(length=4), [[], [number]])
    assert int(joined(Pad(length=4, dtype=torch.int64), [[], [number]]).max()) == number
    assert joined(Pad(length=4), [[0.5], [3]]).sum() == 3.5


def test_joining_jagged_tensors_refuses_to_round_an_integer():
    batches = [tc.collate([Jagged()(row)]) for row in (np.ones(1, "f4"), [ID])]
    with pytest.raises(CollateError, match="would round"):
        nested.cat_along_batch(batches)


def with_each_set_of(flags, make):
    choices = itertools.product([False, True], repeat=len(flags))
    return [make(**dict(zip(flags, choice, strict=True))) for choice in choices]


RECIPES = [
    *with_each_set_of(CHAIN_FLAGS, Chain)[1:],
    *with_each_set_of(("mask", "lengths", "valid"), Pad),
    Pad(length=4, side="left", mask=True),
    Pad(multiple=2, max_length=2, keep="last", lengths=True),
    Jagged(),
    Keep(),
    tc.track_mask,
    None,
]


def without_padding(batch):
    def trimmed(cell):
        if not isinstance(cell, list):
            return cell
        while cell and (cell[-1] != cell[-1] or not cell[-1]):
            cell = cell[:-1]
        return cell

    return {
        key: value if isinstance(value, list) else list(map(trimmed, rows_in(value)))
        for key, value in batch.items()
    }


@pytest.mark.parametrize("recipe", RECIPES, ids=repr)
def test_row_operations_equal_collating_those_rows(recipe):
    rng, given = random.Random(0), 0
    for _ in range(40):
        count = rng.randint(1, 4)
        cells = [[rng.randint(1, 9) for _ in range(rng.choice([0, 1, 1, 2]))] for _ in range(count)]
        columns = {"x": recipe}
        columns |= rng.choice([{}, {"id": Scalar()}, {"both": Stack(["id", "id2"])}])

        def collate(rows, cells=cells, columns=columns):
            data = {"x": [cells[row] for row in rows], "id": list(rows), "id2": list(rows)}
            return Collate(columns=columns, rest=tc.Drop())(data)

        rows = list(range(count))
        batch, order, cut = collate(rows), rng.sample(rows, count), rng.randint(1, count)
        seeded = torch.Generator().manual_seed
        shuffled = torch.randperm(count, generator=torch.Generator().manual_seed(1)).tolist()
        for name, arguments, expected in [
            ("slice", (batch, cut - 1), rows[cut - 1 :]),
            ("slice", (batch, -1, None, -2), rows[::-2]),
            ("select", (batch, order[:cut]), order[:cut]),
            ("index_select", (batch, order * 2), order * 2),
            ("permute", (batch, order), order),
            ("shuffle", (batch, seeded(1)), shuffled),
            ("split", (batch, cut), rows[:cut]),
            ("chunk", (batch, 2), rows[: (count + 1) // 2]),
            ("cat", ([collate(order[:cut]), batch],), order[:cut] + rows),
        ]:
            options = {"pad_value": 0} if name == "cat" else {}
            try:
                result = getattr(nested, f"{name}_along_batch")(*arguments, **options)
            except CollateError:
                assert isinstance(recipe, Chain)
                continue
            result = result[0] if isinstance(result, tuple) else result
            assert without_padding(result) == without_padding(collate(expected)), (name, cells)
            given += 1
    assert given or (recipe.batch_index and not recipe.lengths and not recipe.offsets)
