"""A batch without a good row is like any other. Only `fit` needs one, somewhere in the data."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from helpers import same

import tabcollate as tc
from tabcollate import CollateError, Drop, Pad, Scalar, Stack, Standardize, Vocabulary
from tabcollate import LiteralEvalFloat32Collate as Collate

HOLDERS = {
    "columns": dict,
    "table": pa.table,
    "frame": pd.DataFrame,
    "rows": lambda columns: pa.table(columns).to_pylist(),
}
both_policies = pytest.mark.parametrize("errors", ["skip", "missing"])


def rows(cells):
    count = len(cells)
    return {"n": cells, "v": [[1.0, 2.0]] * count, "t": ["[3, 4]"] * count, "tag": ["a|b"] * count}


def to_fit(errors, on_error=id):
    columns = {
        "n": Scalar(transform=Standardize()),
        "wide": Stack(["v", "t"], transform=Standardize()),
        "tag": Pad(vocabulary=Vocabulary()),
    }
    return Collate(columns=columns, errors=errors, on_error=on_error)


@both_policies
@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("count", [1, 31, 32, 500])
def test_a_batch_of_any_size_is_reported_and_goes_on(count, holder, errors):
    batch, seen = HOLDERS[holder]({"x": ["?"] * count, "y": [1] * count}), []
    collate = Collate(errors=errors, on_error=seen.append)
    left = 0 if errors == "skip" else count
    same(collate(batch), {"x": torch.full((left, 1), torch.nan), "y": torch.ones(left, 1)})
    assert [(error.column, error.row) for error in seen] == [("x", row) for row in range(count)]
    assert len(collate.parse(batch)) == left
    assert collate.check(batch)["row"].to_pylist() == list(range(count))


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("is_fitted", [False, True])
@pytest.mark.parametrize(
    "recipe",
    [
        Pad(source="v", mask=True),
        tc.Chain(source="t", offsets=True),
        Stack(["v", "t"]),
        tc.MultiHot(5, source="t"),
        tc.KeyedJagged(["t"]),
        tc.CausalLM(source="t"),
        tc.CausalLM(source="t", packed=True),
    ],
    ids=repr,
)
def test_an_empty_batch_has_the_keys_and_dtypes_of_any_other(recipe, is_fitted, holder):
    collate = Collate(columns={"n": Scalar(), "x": recipe}, rest=Drop(), errors="skip", on_error=id)
    if is_fitted:
        collate.fit(rows(["1"]))
    full, empty = (collate(HOLDERS[holder](rows([cell] * 40))) for cell in "1?")
    assert {key: (each.dtype, each.ndim) for key, each in empty.items()} == {
        key: (each.dtype, each.ndim) for key, each in full.items()
    }
    assert empty["n"].shape == (0,)


@both_policies
@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("size", [1, 31, 32, 64])
def test_fit_does_not_depend_on_the_pieces(size, holder, errors):
    cells = ["?"] * 64 + ["1", "3"] + ["?"] * 40
    pieces = [HOLDERS[holder](rows(cells[at : at + size])) for at in range(0, len(cells), size)]
    fitted = to_fit(errors).fit(iter(pieces))
    assert fitted.columns["n"].transform == Standardize(2, 1)
    assert fitted.to_config() == to_fit(errors).fit(HOLDERS[holder](rows(cells))).to_config()


@both_policies
@pytest.mark.parametrize("sizes", [[1], [31], [32], [5, 50, 5]], ids=str)
def test_fit_needs_one_good_row(sizes, errors, tmp_path):
    for number, size in enumerate(sizes):
        pq.write_table(pa.table(rows(["?"] * size)), tmp_path / f"{number}.parquet")
    seen = []
    collate = to_fit(errors, seen.append)
    with pytest.raises(CollateError, match=r"'n', row 0.*'\?'.*No row of the data is good"):
        collate.fit(tmp_path)
    assert len(seen) == sum(sizes)
    pq.write_table(pa.table(rows(["1", "3"])), tmp_path / "last.parquet")
    assert collate.fit(tmp_path).columns["n"].transform == Standardize(2, 1)
