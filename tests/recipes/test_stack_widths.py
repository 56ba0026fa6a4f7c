"""A Stack's layout does not depend on the other rows, or it is refused."""

import numpy as np
import pyarrow as pa
import pytest
from helpers import same

from tabcollate import CollateError, Pad, Stack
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
def test_a_layout_that_moves_is_refused(cell):
    collate = stack()
    skipping = Collate(columns=collate.columns, errors="skip")
    for each in (collate, skipping):
        each(batch([1, 2]))
        with pytest.raises(CollateError, match=r"column 'emb', row 0.*widths="):
            each(batch(cell))
        same(each(batch([3, 4]))["x"], [[3, 4, 7]])


def test_other_fields_in_the_same_shape_are_refused():
    collate = Collate(columns={"x": Stack(["m"])})
    collate({"m": [{"a": 1, "b": 2}]})
    collate(pa.table({"m": [{"b": 2, "a": 1}]}))
    with pytest.raises(CollateError, match=r"'m\.a'.*features would move.*name each field"):
        collate({"m": [{"b": 1, "c": 2}]})
    named = Collate(columns={"x": Stack(["m.a", "m.b", "m.c"], fill=0)})
    same(named({"m": [{"a": 1, "b": 2}]})["x"], [[1, 2, 0]])
    same(named({"m": [{"b": 1, "c": 2}]})["x"], [[0, 1, 2]])


WIDE, TALL = [[1, 2, 3], [4, 5, 6]], [[1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize("hold", [list, np.array, pa.array, lambda rows: list(map(str, rows))])
@pytest.mark.parametrize("widths", [None, {"emb": 6}], ids=repr)
def test_rows_of_another_shape_and_the_same_width_are_refused(hold, widths):
    wide, tall = ({"emb": hold([rows]), "age": [7]} for rows in (WIDE, TALL))
    collate = stack(widths=widths)
    same(collate(wide)["x"], [[1, 2, 3, 4, 5, 6, 7]])
    with pytest.raises(CollateError, match=r"column 'emb', row 0.*\(3, 2\).*\(2, 3\).*Pad\(\)"):
        collate(tall)
    with pytest.raises(CollateError, match=r"column 'emb'.*\(3, 2\).*\(2, 3\)"):
        stack(widths=widths).fit([pa.table({"emb": [rows], "age": [7]}) for rows in (WIDE, TALL)])
    padding = Collate(columns={"emb": Pad()})
    same(padding(wide)["emb"], [WIDE])
    same(padding(tall)["emb"], [TALL])


def test_stacks_that_split_one_source_differently_have_a_layout_each():
    collate = Collate(columns={"whole": Stack(["a"]), "digits": Stack(["a"], separator="")})
    for _ in range(2):
        made = collate({"a": ["12"]})
        same(made["whole"], [[12]])
        same(made["digits"], [[1, 2]])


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
