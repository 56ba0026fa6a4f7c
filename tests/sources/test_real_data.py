"""Public data, against readings that share no code with the package."""

import ast
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from helpers import naive_pad, one, same

from tabcollate import Drop, LiteralEvalFloat32Collate, Pad


def test_embeddings_as_text(data_dir):
    frame = pd.read_csv(data_dir / "azure_embeddings.csv")
    expected = np.array(list(map(ast.literal_eval, frame["embedding"])), np.float32)
    result = LiteralEvalFloat32Collate(columns={"token": Drop()})(frame)
    assert expected.shape == (953, 100)
    assert result["embedding"].numpy().tobytes() == expected.tobytes()


def test_click_sessions(data_dir):
    table = pq.read_table(data_dir / "t4rec_sessions.parquet")
    names = [field.name for field in table.schema if pa.types.is_list(field.type)]
    assert len(names) == 14
    frame = pd.read_parquet(data_dir / "t4rec_sessions.parquet", columns=names)
    result = LiteralEvalFloat32Collate(dtype=torch.float64)(frame)
    for name in names:
        same(result[name], naive_pad(table[name].to_pylist(), dtype=np.float64))


def test_drawings(data_dir):
    path = data_dir / "quickdraw_cat.ndjson"
    drawings = [json.loads(line)["drawing"] for line in path.read_text().splitlines()]
    expected = naive_pad(drawings)
    assert expected.ndim == 4
    same(one(pd.read_json(path, lines=True, precise_float=True)["drawing"]), expected)
    same(one(list(map(json.dumps, drawings))), expected)


def test_numpy_prints_over_several_lines(data_dir):
    frame = pd.read_csv(data_dir / "cathode_numpy_2d.csv", comment="#")
    for name in ("electronDensity", "electronTemperature", "plasmaPotential"):
        rows = [
            [list(map(float, line.strip(" []").split())) for line in cell.splitlines()]
            if isinstance(cell, str)
            else None
            for cell in frame[name]
        ]
        same(one(frame[name]), naive_pad(rows))


def leaves(name, kind, cells, rank=0):
    """Name, type, rank and Python values of each flattened field."""

    def pick(cell, key, depth):
        if cell is None or depth == 0:
            return cell and cell[key]
        return [pick(item, key, depth - 1) for item in cell]

    if pa.types.is_map(kind):
        for place, (key, inner) in enumerate([("key", kind.key_type), ("value", kind.item_type)]):
            yield from leaves(f"{name}.{key}", inner, pick(cells, place, rank + 2), rank + 1)
    elif pa.types.is_list(kind):
        yield from leaves(name, kind.value_type, cells, rank + 1)
    elif pa.types.is_struct(kind):
        for field in kind:
            yield from leaves(
                f"{name}.{field.name}", field.type, pick(cells, field.name, rank + 1), rank
            )
    else:
        yield name, kind, rank, cells


def without_times(kind):
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(without_times(field.type)) for field in kind])
    return pa.int64() if pa.types.is_timestamp(kind) else kind


def test_every_numeric_column_of_the_parquet_test_files(data_dir):
    checked = 0
    for path in sorted((data_dir / "parquet-testing").glob("*.parquet")):
        table = pq.read_table(path)
        columns, expected = {}, {}
        for field, column in zip(table.schema, table.columns, strict=True):
            kind = without_times(field.type)
            cells = (column if kind == field.type else column.cast(kind)).to_pylist()
            for name, leaf, rank, rows in leaves(field.name, kind, cells):
                if "string" in str(leaf) or "binary" in str(leaf):
                    columns[name] = Drop()
                    continue
                expected[name] = naive_pad(rows, dtype=np.float64, rank=rank)
                if leaf == pa.int64() and rank == 0:
                    exact = Pad(dtype=torch.int64)
                    result = LiteralEvalFloat32Collate(columns={name: exact}, rest=Drop())(table)
                    assert result[name].sum(1).tolist() == [row or 0 for row in rows]
        collate = LiteralEvalFloat32Collate(
            columns=columns, dtype=torch.float64, reshape_1d_features=False, lossy="allow"
        )
        same(collate(table), expected)
        checked += len(expected)
    assert checked > 300
