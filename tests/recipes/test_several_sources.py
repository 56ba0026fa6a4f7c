"""Stack's options by source, its `valid` and `take`, and Pad over several lists."""

import math

import numpy as np
import pytest
import torch
from helpers import nan, same

from tabcollate import Bucketize, CollateError, Cyclic, MinMax, Pad, Quantile, Stack, Standardize
from tabcollate import LiteralEvalFloat32Collate as Collate

BATCH = {"a": [1, None, 5], "v": [[2, 10], [4, None], None], "h": [0, 6, None]}
LISTS = {"p": [[1, 3], None, [5]], "q": ["[10, null]", "[]", "[30]"]}


def collator(recipe, **options):
    return Collate(columns={"x": recipe}, **options)


@pytest.mark.parametrize("function", [[], [np.abs]], ids=["native", "function"])
def test_each_source_may_have_its_own_transform_and_fill(function):
    steps = {"a": Standardize(), "v": [*function, MinMax()], "h": Cyclic(24)}
    recipe = Stack(["a", "v", "h"], transform=steps, fill={"v": -1, "h": 0}, valid="seen")
    collate = collator(recipe).fit(BATCH)
    expected = torch.tensor([[-1, 0, 0, 0, 1], [nan, 1, -1, 1, 0], [1, -1, -1, 0, 0]])
    found = collate(BATCH)
    torch.testing.assert_close(found["x"], expected, equal_nan=True)
    same(found["seen"], [[1] * 5, [0, 1, 0, 1, 1], [1, 0, 0, 0, 0]], torch.bool)
    for row in range(3):
        alone = collate([{name: cells[row] for name, cells in BATCH.items()}])
        same(alone, {key: each[row : row + 1] for key, each in found.items()})
    spec = collate.output_spec()
    assert (spec["x"].shape, spec["seen"][:2]) == ((None, 5), (torch.bool, (None, 5)))
    same(Collate.from_config(collate.to_config(), custom={"absolute": np.abs})(BATCH), found)


def test_a_missing_row_of_lists_is_in_the_missing_bucket():
    collate = collator(Stack(["a", "v"], transform=Bucketize([3]), widths={"v": 2}))
    same(collate(BATCH)["x"], [[2, 2, 3], [1, 3, 1], [3, 1, 1]], torch.int64)
    same(collate({"a": [1], "v": [None]})["x"], [[2, 1, 1]], torch.int64)


@pytest.mark.parametrize("widths", [None, {"v": 2}])
def test_statistics_that_are_given_go_by_column_whether_or_not_the_widths_are(widths):
    steps = [Standardize([1, 2, 4], 2), Cyclic(4)]
    recipe = Stack(["a", "v"], transform=steps, fill={"v": 7}, widths=widths, valid=True)
    found = collator(recipe)(BATCH)
    expected = [[0, 1, 0, 1, -1, 0], [nan, nan, 1, 0, 7, 7], [0, -1, 7, 7, 7, 7]]
    torch.testing.assert_close(found["x"], torch.tensor(expected), equal_nan=True)
    assert found["x_valid"].sum(1).tolist() == [6, 2, 2]
    recipe = Stack(["a", "v"], transform=[steps[0], Quantile()], fill=9, widths=widths)
    same(collator(recipe).fit(BATCH)(BATCH)["x"], [[0, 0, 0], [9, 1, 9], [1, 9, 9]])


def test_a_batch_without_rows_needs_no_widths():
    recipe = Stack(["a", "b", "c"], transform=MinMax(0, [1, 2]))
    assert collator(recipe)({"a": [], "b": [], "c": []})["x"].shape[0] == 0


def test_statistics_for_other_columns_are_refused_by_fit_too():
    collate = collator(Stack(["a", "v"], transform=[MinMax(0, [1, 2]), Standardize()], fill=0))
    with pytest.raises(CollateError, match="2 statistics, but there are 3 columns"):
        collate.fit(BATCH)


def test_rows_of_several_axes_have_a_statistic_for_each_entry():
    batch = {"g": np.arange(12.0).reshape(2, 2, 3) ** 2}
    same(collator(Stack(["g"], transform=MinMax())).fit(batch)(batch)["x"], [[0] * 6, [1] * 6])


def test_a_stack_takes_an_item_or_a_slice_of_each_source():
    same(collator(Stack(["p", "q"], take=-1, fill=0))(LISTS)["x"], [[3, 0], [0, 0], [5, 30]])
    found = collator(Stack(["p", "q"], take=slice(1), fill=0))(LISTS)["x"]
    same(found, [[1, 10], [0, 0], [5, 30]])


def test_pad_puts_aligned_lists_side_by_side_with_a_statistic_for_each():
    recipe = Pad(
        source=["p", "q"], transform=MinMax(), fill={"q": -1}, value=9, mask=True, valid=True
    )
    collate = collator(recipe).fit(LISTS)
    found = collate(LISTS)
    same(found["x"], [[[0, 0], [0.5, -1]], [[9, 9], [9, 9]], [[1, 1], [9, 9]]])
    same(found["x_mask"], [[1, 1], [0, 0], [1, 0]], torch.bool)
    same(found["x_valid"][0], [[1, 1], [1, 0]], torch.bool)
    assert collate.output_spec()["x"].shape == (None, None, 2)
    same(Collate.from_config(collate.to_config())(collate.parse(LISTS)), found)
    same(collate.inverse("x", found["x"][2, :1]), [[5, 30]])


def test_there_a_cycle_takes_two_columns_and_an_absent_source_is_missing():
    recipe = Pad(source=["r", "p"], transform={"p": Cyclic(8)}, absent="missing", max_length=1)
    root = math.sqrt(0.5)
    expected = torch.tensor([[[nan, root, root]], [[0, 0, 0]], [[nan, -root, -root]]])
    torch.testing.assert_close(collator(recipe)(LISTS)["x"], expected, equal_nan=True)


def test_lists_that_differ_in_length_are_a_bad_row_even_if_the_cut_hides_it():
    recipe, batch = Pad(source=["p", "q"], max_length=1), {"p": [[1], [2, 3]], "q": [[4], [5]]}
    with pytest.raises(CollateError, match="same length") as caught:
        collator(recipe)(batch)
    assert (caught.value.column, caught.value.row) == ("q", 1)
    same(collator(recipe, errors="skip", on_error=id)(batch)["x"], [[[1, 4]]])


@pytest.mark.parametrize(
    "make",
    [
        lambda: Stack(["a"], transform={"b": MinMax()}),
        lambda: Stack(["a"], fill={"a": "zero"}),
        lambda: Stack(["a"], fill={"a": 0.5}, dtype=torch.int64),
        lambda: Stack(["a"], take="last"),
        lambda: Pad(source=[]),
        lambda: Pad(source=["p", "q"], max_length=(2, 2)),
        lambda: Pad(source=["p", "q"], transform=MinMax(0, [1, 2, 3])),
    ],
)
def test_bad_options_fail_when_the_recipe_is_made(make):
    with pytest.raises(CollateError):
        make()


def test_a_key_may_be_like_a_pad_of_several_sources():
    leader = Pad(source=["p", "q"], max_length=1, keep="last", absent="missing")
    collate = Collate(columns={"x": leader, "r": Pad(like="x")})
    same(collate({"q": [[1, 2]], "r": [[3, 4]]})["r"], [[4]])
    with pytest.raises(CollateError, match="same length"):
        collate({"p": [[1, 2]], "q": [[1, 2]], "r": [[3]]})
