"""Columns give together what each gives alone."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from helpers import outputs, same

import tabcollate as tc
from tabcollate import Chain, CollateError, CollateWarning, Hash, Pad, Scalar, Stack
from tabcollate import LiteralEvalFloat32Collate as Collate

int64 = torch.int64
KINDS = {
    "table": pa.table,
    "chunks": lambda c: pa.concat_tables(pa.table(c)[i : i + 1] for i in range(len(pa.table(c)))),
    "dict": dict,
    "dict of arrow": lambda columns: {name: pa.array(cells) for name, cells in columns.items()},
    "rows": lambda columns: pa.table(columns).to_pylist(),
    "pandas": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "numpy": lambda columns: pa.table(columns).to_pandas(),
}
kinds = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


def random_columns():
    rng = np.random.default_rng(0)
    columns = {}
    for i in range(12):
        lists = [rng.integers(0, 9, rng.integers(i + 2)).tolist() for _ in range(30)]
        columns[f"c{i}"] = (
            [7, *lists[0], None, *[1] * 30][:30] if i % 3 else [[2], None, *lists[2:]]
        )
    return columns


@kinds
@pytest.mark.parametrize(
    "recipe",
    [
        None,
        Pad(dtype=int64, fill=-1, mask=True, lengths=True, valid=True),
        Pad(dtype=torch.bfloat16, max_length=3, keep="last", side="left", multiple=2, mask=True),
        Pad(vocabulary=[7, 1, 2], unknown=9, ndim=2, valid=True),
        Chain(offsets=True, positions=True, batch_index=True, lengths=True, max_length=2),
        tc.track_mask8,
        tc.track_batch,
    ],
    ids=repr,
)
def test_together_equals_alone(kind, recipe):
    columns = random_columns()
    expected = {}
    for name, cells in columns.items():
        alone = outputs(list(map(str, cells)), recipe)
        expected |= {key.replace("x", name, 1): value for key, value in alone.items()}
    result = Collate(rest=recipe)(kind(columns))
    assert list(result) == list(expected)
    same(result, expected)
    assert all(tensor.is_contiguous() for tensor in result.values())


@kinds
def test_outputs_share_no_memory_and_take_gradients_in_place(kind):
    result = Collate()(kind({"a": [1.0], "b": [2.0], "l": [[1.0]], "m": [[2.0]]}))
    weight = torch.ones(1, requires_grad=True)
    loss = (result["b"] * weight + result["m"] * weight).sum()
    result["a"].zero_()
    result["l"].zero_()
    loss.backward()
    assert weight.grad.item() == 4


@kinds
def test_an_error_names_the_first_bad_column_and_its_row(kind):
    columns = {"a": [1, 2], "l": [[1], [300]], "b": [1, 999], "m": [[300], [1]]}
    routing = {name: (Scalar if name < "l" else Pad)(dtype=torch.int8) for name in columns}
    with pytest.raises(CollateError, match="300 is out of range") as caught:
        Collate(columns=routing)(kind(columns))
    assert (caught.value.column, caught.value.row) == ("l", 1)


@kinds
@pytest.mark.parametrize("columns", [{}, {"s": Stack(["a", "big", "b"])}], ids=len)
def test_loss_names_only_the_damaged_column(kind, columns):
    batch = kind({"a": [1.0, 2.0], "big": [1.0, 1e99], "b": [3.0, 4.0]})
    with pytest.raises(CollateError, match="column 'big', row 1"):
        Collate(columns=columns)(batch)
    with pytest.warns(CollateWarning, match=r"column 'big'.*Scalar") as caught:
        Collate(columns=columns, lossy="warn")(batch)
    assert len(caught) == 1


def test_the_limit_on_padding_is_per_column():
    batch = pa.table({name: [[1, 2], []] for name in "abc"})
    assert len(Collate(max_padding_bytes=8)(batch)) == 3
    with pytest.raises(CollateError, match="column 'a', row 0"):
        Collate(max_padding_bytes=7)(batch)


def test_recipes_that_are_equal_but_not_alike_stay_apart():
    collate = Collate(columns={"a": Scalar(fill=0.0), "b": Scalar(fill=-0.0)})
    result = collate(pa.table({name: [None, 1.0] for name in "ab"}))
    assert [tensor[0].signbit().item() for tensor in result.values()] == [False, True]


@kinds
def test_a_bool_finds_its_own_label_before_the_label_one(kind):
    result = Collate(rest=Scalar(vocabulary=["1", "true"]))(kind({"a": [True], "b": [1]}))
    same(result, {"a": torch.tensor([1.0]), "b": torch.tensor([0.0])})


def test_a_column_with_two_uses_is_not_changed_by_either():
    collate = Collate(columns={"m": Stack(["a"], fill=9), "a": Scalar()})
    result = collate({"a": ["1", ""]})
    same(result, {"a": torch.tensor([1, torch.nan]), "m": torch.tensor([[1.0], [9]])})
    result["a"].zero_()
    assert result["m"][0] == 1


def test_a_stack_of_many_named_fields():
    names = [f"f{i}" for i in range(400)]
    cells = [dict(zip(names, range(row, row + 400), strict=True)) for row in range(3)]
    collate = Collate(columns={"x": Stack([f"s.{name}" for name in reversed(names)])})
    for batch in ({"s": cells}, pa.table({"s": cells})):
        same(collate(batch)["x"], [list(cell.values())[::-1] for cell in cells])


@pytest.mark.parametrize("kind", [pa.float32(), pa.float64()])
@pytest.mark.parametrize(
    "recipe",
    [
        None,
        Scalar(fill=7, valid=True),
        Pad(mask=True),
        Scalar(dtype=torch.int8, fill=0),
        Scalar(vocabulary=Hash(9)),
    ],
    ids=repr,
)
def test_a_short_wide_table_of_floats(kind, recipe):
    cells = {f"c{n}": [0.0, float(n), None, 3.0] for n in range(20)}
    table = pa.table({name: pa.array(each, kind) for name, each in cells.items()}).slice(1)
    stack = Stack(list(cells), fill=1)
    for collate in (Collate(rest=recipe), Collate(columns={"x": stack})):
        made = collate(table)
        same(made, collate(table.to_pydict()))
        assert all(each.is_contiguous() and each.numpy().flags.writeable for each in made.values())
