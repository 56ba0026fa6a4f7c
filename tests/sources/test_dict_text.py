"""Dicts as text give the fields that dict cells give."""

import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from helpers import nan, refusal, same

from tabcollate import CollateError, Drop, Hash, Keep, Pad, Scalar, Stack
from tabcollate import LiteralEvalFloat32Collate as Collate

ROWS = [
    {
        "id": 2**60 + 1,
        "tags": [{"n": 4, "name": "folk"}, {"n": 9, "name": 'it\'s "x"'}],
        "p": {"q": 0.1},
    },
    {"id": 5, "tags": [], "p": {"q": None}},
    None,
    {"id": 7, "tags": [{"n": 1, "name": "é None"}], "p": {"q": 1e-7}},
]
PRINTERS = {"python": repr, "json": json.dumps, "indented": lambda row: json.dumps(row, indent=2)}
HOLDERS = {
    "list": list,
    "arrow": pa.array,
    "chunks": lambda cells: pa.chunked_array([cells[:1], cells[1:]], pa.string()),
    "encoded": lambda cells: pa.array(cells).dictionary_encode(),
    "pandas": pd.Series,
    "polars": pl.Series,
    "json type": lambda cells: pa.array(cells, pa.json_()) if hasattr(pa, "json_") else cells,
}
ROUTING = {
    "x.id": Scalar(dtype=torch.int64, fill=-1),
    "x.tags.name": Pad(vocabulary=Hash(99)),
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("printer", PRINTERS)
@pytest.mark.parametrize("times", [1, 30])
def test_every_spelling_in_every_container(printer, holder, times):
    rows, collate = ROWS * times, Collate(columns=ROUTING)
    batch = {"x": HOLDERS[holder]([row and PRINTERS[printer](row) for row in rows])}
    expected = collate({"x": rows})
    assert expected["x.id"][0] == 2**60 + 1
    same(collate(batch), expected)
    assert pa.types.is_struct(collate.parse(batch)["x"].type)
    same(collate(collate.parse(batch)), expected)


def test_dicts_inside_lists():
    cell = "[{'id': 4, 'name': 'folk'}, {'id': 9, 'name': 'jazz'}]"
    made = Collate(columns={"x.name": Keep()})({"x": [cell, "[]"]})
    same(made["x.id"], [[4, 9], [nan, nan]])
    assert made["x.name"] == [["folk", "jazz"], []]
    same(Collate()({"x": [['{"a": 1}', '{"a": 2}']]})["x.a"], [[1, 2]])


def test_many_rows_with_a_key_that_only_one_has():
    cells = ['{"a": 1}'] * 500
    cells[333] = '{"a": 2.5, "b": 3}'
    made = Collate()({"x": cells})
    assert (made["x.a"][333], made["x.b"].nansum()) == (2.5, 3)


@pytest.mark.parametrize(
    "cell", ["{'a': 1", "{'a': __import__('os').getpid()}", "5", '{"a": ' * 200 + "1" + "}" * 200]
)
@pytest.mark.parametrize("count", [2, 100])
def test_a_bad_cell_is_named(cell, count):
    assert refusal(["{'a': 1}"] * count + [cell]).row == count


@pytest.mark.parametrize("hold", [list, pa.array, lambda rows: list(map(json.dumps, rows))])
@pytest.mark.parametrize("rows", [[{"a": 1}, {"a": 2}], [None, None]], ids=["others", "none"])
def test_a_routed_field_that_no_row_has_is_missing(hold, rows):
    columns = {"m.b": Scalar(fill=9), "s": Stack(["m.c", "m.d.e"], fill=8)}
    made = Collate(columns=columns)({"m": hold(rows)})
    same(made["m.b"], [9, 9])
    same(made["s"], [[8, 8], [8, 8]])
    assert "m" not in made


def test_a_map_has_no_other_fields():
    column = pa.array([[("b", 1)]], pa.map_(pa.string(), pa.int8()))
    with pytest.raises(CollateError, match="no such column"):
        Collate(columns={"m": Drop(), "m.b": Scalar()})({"m": column})


@pytest.mark.parametrize("hold", [list, pa.array, lambda rows: list(map(json.dumps, rows))])
def test_dense_spark_vectors(hold):
    same(
        Collate()({"v": hold([{"type": 1, "values": [1.0, 2.0]}])}),
        {"v": torch.tensor([[1.0, 2.0]])},
    )


@pytest.mark.parametrize("hold", [list, pa.array, lambda cells: list(map(str, cells))])
def test_spark_matrices_are_refused_unless_their_fields_are_asked_for(hold):
    matrix = {"type": 1, "numRows": 1, "numCols": 2, "colPtrs": None, "rowIndices": None}
    matrix |= {"values": [1.0, 2.0], "isTransposed": False}
    batch = {"m": hold([matrix])}
    for collate in (Collate(), Collate(columns={"x": Stack(["m"])}), Collate().fit):
        with pytest.raises(CollateError, match=r"column 'm', row 0.*column by column.*'m.values'"):
            collate(batch)
    made = Collate(columns={"m": Drop(), "m.values": Pad()})(batch)
    same(made, {"m.values": torch.tensor([[1.0, 2.0]])})


@pytest.mark.parametrize("is_fitted", [False, True])
def test_parse_gives_every_block_the_same_type(is_fitted):
    columns = {"x.n": Scalar(), "x.tag": Scalar(vocabulary=Hash(9)), "x.in.xs": Pad(ndim=1)}
    blocks = [
        ['{"n": 1, "tag": 7, "other": 1}'],
        ['{"in": {"xs": [1, 2]}, "tag": "a", "n": 1.5}', ""],
        ['{"n": null, "in": {"xs": []}, "other": "a"}'],
        ["", "{}"],
        [None],
    ]
    collate = Collate(columns=columns, rest=Drop())
    if is_fitted:
        collate.fit([pa.table({"x": cells}) for cells in blocks])
    parsed = pa.concat_tables(collate.parse(pa.table({"x": cells})) for cells in blocks)
    same(collate(parsed), collate({"x": [cell for cells in blocks for cell in cells]}))


@pytest.mark.parametrize("times", [1, 30])
@pytest.mark.parametrize(("dtype", "lost"), [(torch.bfloat16, 257), (torch.float32, 2**24 + 1)])
def test_an_integer_beside_floats_is_still_checked_for_loss(times, dtype, lost):
    collate = Collate(dtype=dtype)
    made = collate({"d": [f'{{"a": {lost - 1}}}', '{"a": 2.5}'] * times})["d.a"]
    assert made[:2].tolist() == [[lost - 1], [2.5]]
    with pytest.raises(CollateError, match=rf"row 0: {lost} can't be held"):
        collate({"d": [f'{{"a": {lost}}}', '{"a": 2.5}'] * times})


@pytest.mark.parametrize("routing", [{"columns": {"d.a": Keep()}}, {"rest": Keep()}])
def test_kept_fields_are_as_they_were_written(routing):
    rows = [{"a": {"x": 1}, "b": 1}, {"a": {"x": 2.5, "y": 2}, "b": 2}] * 30
    columns = {"d.b": Scalar(), "k": Keep(source="d.a")} if "rest" in routing else {}
    made = Collate(**{"columns": columns} | routing)({"d": list(map(json.dumps, rows))})
    assert repr(made["k" if columns else "d.a"]) == repr([row["a"] for row in rows])


@pytest.mark.parametrize("times", [1, 30])
@pytest.mark.parametrize("inner", [{"z": 1}, [{"z": 1}, {"z": 2}]])
def test_parse_reads_dicts_that_were_encoded_twice(inner, times):
    batch = {"d": [json.dumps({"a": json.dumps(inner)})] * times}
    routed = Collate(columns={"z": Pad(source="d.a.z")}, rest=Drop())
    for collate in (routed, Collate().fit(batch)):
        assert next(iter(collate(batch).values()))[0, 0] == 1
        same(collate(collate.parse(batch)), collate(batch))


@pytest.mark.parametrize(
    ("source", "cell"),
    [("d.score", '{"Score": 5}'), ("d.scoer", '{"score": 5}'), ("d.score.x", '{"score": 5}')],
)
def test_parse_does_not_hide_a_field_that_is_named_wrongly(source, cell):
    collate = Collate(columns={"x": Scalar(source=source)}, rest=Drop())
    with pytest.raises(CollateError, match="no such column"):
        collate(collate.parse({"d": [cell]}))
