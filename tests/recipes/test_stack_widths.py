"""A Stack's layout does not depend on the other rows, or it says so."""

import pyarrow as pa
import pytest
from helpers import same

from tabcollate import CollateError, CollateWarning, Stack
from tabcollate import LiteralEvalFloat32Collate as Collate

NO_WIDTH = [None, "", "[]", [], pa.array([None], pa.list_(pa.float32()))]


def stack(**options):
    return Collate(columns={"x": Stack(["emb", "age"], fill=0, **options)})


def batch(cell):
    return {"emb": cell if isinstance(cell, pa.Array) else [cell], "age": [7]}


@pytest.mark.parametrize("cell", NO_WIDTH, ids=repr)
def test_widths_and_fit_hold_the_place_of_a_missing_list(cell):
    for collate in (stack(widths={"emb": 2}), stack().fit(batch([1, 2]))):
        same(collate(batch([1, 2]))["x"], [[1, 2, 7]])
        same(collate(batch(cell))["x"], [[0, 0, 7]])
        same(collate(pa.table(batch(cell)))["x"], [[0, 0, 7]])


@pytest.mark.parametrize("cell", NO_WIDTH[2:], ids=repr)
def test_lists_that_show_no_width_are_refused(cell):
    with pytest.raises(CollateError, match="widths=") as caught:
        stack()(batch(cell))
    assert caught.value.column == "emb"


@pytest.mark.parametrize("cell", NO_WIDTH[:2], ids=repr)
def test_a_layout_that_moves_is_warned_about_once(cell):
    collate = stack()
    collate(batch([1, 2]))
    with pytest.warns(CollateWarning, match="'emb'.*widths="):
        same(collate(batch(cell))["x"], [[0, 7]])
    collate(batch(cell))


def test_other_fields_in_the_same_shape_are_warned_about():
    collate = Collate(columns={"x": Stack(["m"])})
    collate({"m": [{"a": 1, "b": 2}]})
    collate(pa.table({"m": [{"b": 2, "a": 1}]}))
    with pytest.warns(CollateWarning, match="features have moved"):
        collate({"m": [{"b": 1, "c": 2}]})


@pytest.mark.parametrize("cell", [[1, 2, 3], [1], 5, "[[1], [2, 3]]"], ids=repr)
def test_a_row_of_another_width_is_named(cell):
    with pytest.raises(CollateError, match="its width of 2") as caught:
        stack(widths={"emb": 2})({"emb": [None, cell], "age": [1, 2]})
    assert (caught.value.column, caught.value.row) == ("emb", 1)


def test_widths_for_a_struct():
    collate = Collate(columns={"x": Stack(["m"], widths={"m": 2}, fill=0)})
    same(collate({"m": [{"a": 1, "b": 2}]})["x"], [[1, 2]])
    same(collate({"m": [None]})["x"], [[0, 0]])
    with pytest.raises(CollateError, match="1 wide"):
        collate({"m": [{"a": 1}]})


@pytest.mark.parametrize("widths", [{"other": 2}, {"emb": -1}, {"emb": 1.5}, [2, 1]], ids=repr)
def test_widths_that_make_no_sense(widths):
    with pytest.raises(CollateError, match="widths"):
        stack(widths=widths)
