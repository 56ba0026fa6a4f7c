"""Batches as real models take them, with options, beside the best hand-built way."""

import ast
import json
from functools import partial
from itertools import chain

import numpy as np
import orjson
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import torch

from benchmarks import by_hand, workloads
from benchmarks.timing import duration, print_table, race, times
from benchmarks.workloads import ROWS, ragged
from tabcollate import LiteralEvalFloat32Collate as Collate
from tabcollate import Pad, Scalar, Stack

int64 = torch.int64
DENSE, IDS, LISTS = (
    [f"{kind}{i}" for i in range(n)] for kind, n in [("d", 100), ("i", 50), ("l", 50)]
)


def ranking_table(rows):
    rng = np.random.default_rng(10)
    columns = {name: rng.normal(size=rows) for name in DENSE}
    columns |= {name: rng.integers(0, 2**40, rows) for name in IDS}
    for name in LISTS:
        lengths = rng.integers(0, 21, rows)
        columns[name] = ragged(rng.integers(0, 2**40, lengths.sum()), lengths)
    return pa.table(columns)


def ranking_collator():
    scalars = {name: Scalar(dtype=int64) for name in IDS}
    lists = {name: Pad(dtype=int64, mask=True) for name in LISTS}
    return Collate(columns={"dense": Stack(DENSE, fill=0), **scalars, **lists})


def _padded(values, lengths, dtype=np.int64):
    mask = np.arange(lengths.max(), dtype=np.int16) < lengths.astype(np.int16)[:, None]
    out = np.zeros(mask.shape, dtype)
    out[mask] = values
    return torch.from_numpy(out), torch.from_numpy(mask)


def _lengths(lists):
    return np.diff(lists.offsets.to_numpy())


def _flattened(rows, count=None):
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    items = chain.from_iterable(rows)
    return np.fromiter(map(count, items) if count else items, np.int64, lengths.sum()), lengths


def rank_with_numpy(batch):
    if isinstance(batch, list):
        dense = np.array([[row[name] for name in DENSE] for row in batch], np.float32)
        ids = (np.array([row[name] for row in batch]) for name in IDS)
        lists = (_flattened([row[name] for row in batch]) for name in LISTS)
    else:
        batch = batch.combine_chunks().to_batches()[0]
        dense = batch.select(DENSE).to_tensor(null_to_nan=True).to_numpy().astype(np.float32)
        ids = (batch[name].to_numpy().copy() for name in IDS)
        lists = ((batch[name].flatten().to_numpy(), _lengths(batch[name])) for name in LISTS)
    dense[np.isnan(dense)] = 0
    result = {
        "dense": torch.from_numpy(dense),
        **dict(zip(IDS, map(torch.from_numpy, ids), strict=True)),
    }
    for name, parts in zip(LISTS, lists, strict=True):
        result[name], result[f"{name}_mask"] = _padded(*parts)
    return result


def ranking():
    table, collate, ways = ranking_table(256), ranking_collator(), {"NumPy": rank_with_numpy}
    chunks = pa.concat_tables(table[start : start + 32] for start in range(0, 256, 32))
    yield "ranking table, 256 rows", table, collate, ways
    yield "the same in 8 chunks", chunks, collate, ways
    yield "the same as 256 row dicts", table.to_pylist(), collate, ways
    yield "the same as one row dict", table[:1].to_pylist(), collate, ways
    yield "ranking table, 4,096 rows", ranking_table(ROWS), collate, ways


def _words(rng, count):
    return [f"{number:08x}" for number in rng.choice(2**32, count, replace=False).tolist()]


def categories():
    """A tenth of the cells hold a label outside the vocabulary."""
    rng = np.random.default_rng(11)
    for name, count, distinct in [
        ("26 text columns, 1,000 labels each", 1000, 26),
        ("26 text columns, a million labels", 10**6, 1),
    ]:
        words = [_words(rng, count + count // 9) for _ in range(distinct)] * (26 // distinct)
        table = pa.table(
            {
                f"c{i}": [each[j] for j in rng.integers(0, len(each), ROWS)]
                for i, each in enumerate(words)
            }
        )
        labels = [each[:count] for each in words[:distinct]]
        recipes = [Scalar(dtype=int64, vocabulary=each, unknown=count) for each in labels]
        sets = list(map(pa.array, labels))
        dicts = [{label: code for code, label in enumerate(each)} for each in labels]

        def index_in(table, sets=sets * (26 // distinct), count=count):
            codes = (
                pc.index_in(*pair).fill_null(count)
                for pair in zip(table.columns, sets, strict=True)
            )
            tensors = (torch.from_numpy(each.to_numpy().astype(np.int64)) for each in codes)
            return dict(zip(table.column_names, tensors, strict=True))

        def dict_loop(table, dicts=dicts * (26 // distinct), count=count):
            columns = zip(table.column_names, table.columns, dicts, strict=True)
            return {
                name: torch.from_numpy(
                    np.array([codes.get(cell, count) for cell in cells.to_numpy()])
                )
                for name, cells, codes in columns
            }

        collate = Collate(
            columns=dict(zip(table.column_names, recipes * (26 // distinct), strict=True))
        )
        yield (
            name,
            table,
            collate,
            {"a dict": dict_loop} | ({"Arrow `index_in`": index_in} if distinct > 1 else {}),
        )


def label_lists():
    rng = np.random.default_rng(12)
    ids, lengths = rng.choice(10**9, 10**6, replace=False), rng.integers(0, 101, ROWS)
    lists, index = ragged(rng.choice(ids, lengths.sum()), lengths), pd.Index(ids)
    collate = Collate(columns={"x": Pad(dtype=int64, vocabulary=ids.tolist())})

    def pandas_index(table):
        lists = table["x"].chunk(0)
        return {"x": _padded(index.get_indexer(lists.values.to_numpy()), _lengths(lists))[0]}

    def orjson_and_pandas(table):
        values, lengths = _flattened(list(map(orjson.loads, table["x"].to_numpy())))
        return {"x": _padded(index.get_indexer(values), lengths)[0]}

    yield (
        "lists of 0-100 ids, a million labels",
        pa.table({"x": lists}),
        collate,
        {"pandas `get_indexer`": pandas_index},
    )
    text = pa.table({"x": list(map(str, lists.to_pylist()))})
    yield "the same, as text", text, collate, {"orjson and pandas": orjson_and_pandas}

    words = _words(rng, 1000)
    codes = {word: code for code, word in enumerate(words)}
    rows = [[words[i] for i in rng.integers(0, 1000, n)] for n in rng.integers(0, 21, ROWS)]

    def orjson_and_dict(table):
        rows = [orjson.loads(cell.replace("'", '"')) for cell in table["x"].to_numpy()]
        return {"x": _padded(*_flattened(rows, codes.__getitem__))[0]}

    collate = Collate(columns={"x": Pad(dtype=int64, vocabulary=words)})
    for name, printer in [
        ("0-20 labels as JSON, 1,000 labels", json.dumps),
        ("the same as Python prints them", str),
    ]:
        yield (
            name,
            pa.table({"x": list(map(printer, rows))}),
            collate,
            {"orjson and a dict": orjson_and_dict},
        )


def sequences():
    rng = np.random.default_rng(13)
    lengths = rng.integers(0, 5001, ROWS)
    table = pa.table({"x": ragged(rng.integers(0, 10**6, lengths.sum()), lengths)})

    def last_with_numpy(table):
        lists = table["x"].chunk(0)
        kept, stops = np.minimum(_lengths(lists), 50), lists.offsets.to_numpy()[1:]
        places = (stops - kept)[:, None] + np.arange(50)
        values = lists.values.to_numpy().take(places, mode="clip").astype(np.int32)
        return {"x": torch.from_numpy(values * (np.arange(50) < kept[:, None]))}

    collate = Collate(columns={"x": Pad(dtype=torch.int32, max_length=50, keep="last")})
    yield "the last 50 of 0-5,000 ids, as int32", table, collate, {"NumPy": last_with_numpy}
    rows = [rng.integers(0, 50_000, n).tolist() for n in rng.integers(0, 201, ROWS)]

    def through_arrow(batch):
        lists = pa.array(batch["x"], pa.list_(pa.int64()))
        return {"x": _padded(lists.values.to_numpy(), _lengths(lists))[0]}

    ways = {
        "`pa.array`": through_arrow,
        "`np.fromiter`": lambda batch: {"x": _padded(*_flattened(batch["x"]))[0]},
    }
    yield "Python lists of 0-200 ints", {"x": rows}, Collate(rest=Pad(dtype=int64)), ways


def casts():
    rng = np.random.default_rng(14)
    matrix = torch.from_numpy(rng.normal(size=(ROWS, 768)).astype("f4"))
    table = pa.table({"x": ragged(matrix.numpy().ravel(), np.full(ROWS, 768))})
    for dtype in (torch.float16, torch.bfloat16):
        ways = {"torch's cast": lambda _, dtype=dtype: {"x": matrix.to(dtype)}}
        yield f"768 float32 to {str(dtype)[6:]}", table, Collate(dtype=dtype), ways

    def arrow_cast(table):
        return {
            "x": torch.from_numpy(table["x"].cast("timestamp[s]").cast("int64").to_numpy().copy())
        }

    text = pa.table({"x": rng.integers(0, 2 * 10**9, ROWS).astype("M8[s]").astype(str)})
    collate = Collate(rest=Scalar(dtype=int64, time_unit="s"))
    yield "ISO times as text", text, collate, {"Arrow's cast": arrow_cast}
    ways = {
        name: partial(by_hand.TEXT[name], dtype=np.float64)
        for name in ("pysimdjson", "pysimdjson by row", "Arrow split and cast")
    }
    yield (
        "128 floats as text, to float64",
        workloads.full_floats(),
        Collate(dtype=torch.float64),
        ways,
    )


def dicts():
    rng = np.random.default_rng(15)
    rows = [
        {
            "age": int(age),
            "score": round(float(score), 4),
            "clicks": rng.integers(0, 999, 5).tolist(),
        }
        for age, score in zip(rng.integers(0, 99, ROWS), rng.normal(size=ROWS), strict=True)
    ]

    def tensors(fields):
        return {
            f"x.{key}": torch.from_numpy(each.reshape(ROWS, -1)) for key, each in fields.items()
        }

    def loop(table, load):
        loaded = list(map(load, table["x"].to_pylist()))
        return tensors({key: np.array([row[key] for row in loaded], "f4") for key in loaded[0]})

    def of_structs(structs):
        fields = dict(zip(rows[0], structs.flatten(), strict=True))
        fields["clicks"] = fields["clicks"].values
        return tensors({key: each.to_numpy().astype("f4") for key, each in fields.items()})

    def polars_json(table, quote='"'):
        kinds = pl.Struct({"age": pl.Int64, "score": pl.Float64, "clicks": pl.List(pl.Int64)})
        text = pl.from_arrow(table["x"]).str
        text = text if quote == '"' else text.replace_all(quote, '"', literal=True).str
        return of_structs(text.json_decode(kinds).to_arrow())

    def arrow_json(table):
        """The cells lie one after another, which Arrow's reader takes for lines."""
        text = pa.BufferReader(table["x"].chunk(0).buffers()[2])
        read = pyarrow.json.read_json(text, pyarrow.json.ReadOptions(use_threads=False))
        return of_structs(read.to_struct_array().combine_chunks())

    ways = {
        "orjson": partial(loop, load=orjson.loads),
        "polars `json_decode`": polars_json,
        "Arrow's JSON reader": arrow_json,
    }
    table = pa.table({"x": list(map(json.dumps, rows))})
    yield "dicts of three fields as JSON text", table, Collate(), ways
    ways = {
        "`literal_eval`": partial(loop, load=ast.literal_eval),
        "polars, with the quotes replaced": partial(polars_json, quote="'"),
    }
    yield "the same as Python prints them", pa.table({"x": list(map(str, rows))}), Collate(), ways


def cases():
    """Each has a name, a batch, a collator and the hand-built ways."""
    return chain(ranking(), categories(), label_lists(), sequences(), casts(), dicts())


def _row(name, batch, collate, ways):
    seconds = race({key: partial(way, batch) for key, way in {"ours": collate, **ways}.items()})
    ours, best = seconds.pop("ours"), min(ways, key=seconds.get)
    return [name, duration(ours), f"{times(seconds[best] / ours)} {best}"]


def run():
    header = ["workload", "tabcollate", "vs the best hand-built way"]
    print_table("With a routing", header, (_row(*case) for case in cases()))
