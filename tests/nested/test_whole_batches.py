"""Row operations on packed rows, features and flags with other keys are right, or refuse."""

import contextlib
import itertools

import pytest
import torch
from helpers import same

from tabcollate import CausalLM, Chain, CollateError, Drop, KeyedJagged, MultiHot, Scalar, nested
from tabcollate import LiteralEvalFloat32Collate as Collate
from tabcollate.loading.packing import pack, unpack

FLAGS = ("lengths", "offsets", "batch_index", "positions")
SHAPES = [each for n in (1, 2, 3) for each in itertools.product((0, 1, 2), repeat=n)]
CARRIERS = {
    "as made": dict,
    "cloned": nested.clone,
    "stored": lambda b: unpack(memoryview(pack(b))),
}


def without_marks(batch):
    """As a DataLoader's worker sends it."""
    return {key: tensor.clone() for key, tensor in batch.items()}


def count_results(columns, carry):
    """Checks each result that an operation gives against collating those rows."""
    collate, given = Collate(columns=columns, rest=Drop()), 0
    for lengths in SHAPES:
        if isinstance(columns["x"], CausalLM) and max(lengths) == 1:
            continue  # a batch without a label is refused
        rows = [
            {"x": [n + 1] * length, "y": [n + 5] * length, "id": n}
            for n, length in enumerate(lengths)
        ]
        batch, backwards = carry(collate(rows)), list(range(len(rows)))[::-1]
        for operation, arguments, wanted in [
            (nested.slice_along_batch, (batch, 0, 1), rows[:1]),
            (nested.index_select_along_batch, (batch, [0, 0]), rows[:1] * 2),
            (nested.permute_along_batch, (batch, backwards), rows[::-1]),
            (lambda data: nested.split_along_batch(data, 1)[-1], (batch,), rows[-1:]),
            (nested.cat_along_batch, ([batch, carry(collate(rows[::-1]))],), rows + rows[::-1]),
        ]:
            with contextlib.suppress(CollateError):
                same(operation(*arguments), collate(wanted))
                given += 1
    return given


@pytest.mark.parametrize("carrier", CARRIERS)
@pytest.mark.parametrize(
    "recipe",
    [
        CausalLM(packed=True),
        KeyedJagged(["x", "y"]),
        KeyedJagged(["x"]),
        *(Chain(**{flag: "other"}) for flag in FLAGS),
        Chain(lengths="other", batch_index=True),
        Chain(lengths=True, batch_index="other"),
    ],
    ids=repr,
)
def test_right_or_refused(recipe, carrier):
    count_results({"x": recipe}, CARRIERS[carrier])


@pytest.mark.parametrize("recipe", [CausalLM(packed=True), KeyedJagged(["x", "y"])], ids=repr)
def test_also_without_marks_beside_a_column_of_rows(recipe):
    assert count_results({"x": recipe, "id": Scalar()}, without_marks) == 0


def test_what_can_be_right_is_given():
    everything = 5 * len(SHAPES)
    assert count_results({"x": MultiHot(4)}, dict) == everything
    padded = Collate(columns={"x": CausalLM()})
    same(nested.slice_along_batch(padded({"x": [[1], [2, 3]]}), 1), padded({"x": [[2, 3]]}))
    for recipe in Chain(lengths="n", positions="p"), Chain(offsets="x_offsets"):
        assert count_results({"x": recipe}, dict) == len(SHAPES)  # joining


@pytest.mark.parametrize(
    "operation", [nested.sort_along_batch, lambda data: nested.pad_along_batch(data, 1)]
)
@pytest.mark.parametrize(
    "recipe", [CausalLM(packed=True), KeyedJagged(["x", "y"]), Chain(lengths="n")], ids=repr
)
def test_sorting_and_padding_refuse_on_any_device(recipe, operation):
    for device in ("cpu", torch.device("meta")):
        collate = Collate(columns={"x": recipe}, rest=Drop(), device=device)
        with pytest.raises(CollateError, match="first axis is not the rows"):
            operation(collate({"x": [[1, 2], [3]], "y": [4, 5]}))
