"""The best that a user could build. None of these checks for loss or names a bad row."""

from itertools import chain

import fbgemm_gpu  # noqa: F401 (it adds torch.ops.fbgemm)
import numpy as np
import orjson
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import simdjson
import torch
from ray.data.collate_fn import DefaultCollateFn
from torch.nn.utils.rnn import pad_sequence

_ray_default = DefaultCollateFn(dtypes=torch.float32, combine_chunks=True, num_workers=0)
_simdjson = simdjson.Parser()


def _padded(values, lengths, dtype=np.float32):
    width = lengths.max()
    if lengths.min() == width:
        return {"x": torch.from_numpy(values.astype(dtype).reshape(-1, width))}
    out = np.full((len(lengths), width), np.nan, dtype)
    out[np.arange(width, dtype=np.int16) < lengths.astype(np.int16)[:, None]] = values
    return {"x": torch.from_numpy(out)}


def _lengths(lists):
    return np.diff(lists.offsets.to_numpy())


def arrow_split(table, dtype=np.float32):
    lists = pc.split_pattern(pc.ascii_trim(table["x"].chunk(0), "[]"), ", ")
    return _padded(lists.values.cast(pa.float64()).to_numpy(), _lengths(lists), dtype)


def polars_json(table):
    lists = pl.from_arrow(table["x"]).str.json_decode(pl.List(pl.Float64)).to_arrow()
    return _padded(lists.values.to_numpy(), _lengths(lists))


def orjson_loads(table):
    rows = list(map(orjson.loads, table["x"].to_pylist()))
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    return _padded(np.fromiter(chain.from_iterable(rows), np.float64, lengths.sum()), lengths)


def _fbgemm_padded(values, offsets):
    width = int(np.diff(offsets).max())
    if len(values) == width * (len(offsets) - 1):
        return {"x": values.reshape(-1, width)}
    pad = torch.ops.fbgemm.jagged_to_padded_dense
    return {"x": pad(values[:, None], [torch.from_numpy(offsets)], [width], np.nan)[..., 0]}


def simdjson_rows(table, dtype=np.float32):
    parse = _simdjson.parse
    cells = table["x"].cast(pa.binary()).to_pylist()
    rows = [bytes(parse(cell).as_buffer(of_type="d")) for cell in cells]
    offsets = np.r_[0, np.fromiter(map(len, rows), np.int64, len(rows)).cumsum() // 8]
    return _fbgemm_padded(torch.from_numpy(np.frombuffer(b"".join(rows)).astype(dtype)), offsets)


def simdjson_column(table, dtype=np.float32):
    """All cells as one document."""
    cells = table["x"].chunk(0)
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells), ",")[0]
    rows = _simdjson.parse(b"".join([b"[", joined.as_buffer(), b"]"]))
    offsets = np.r_[0, np.fromiter(map(len, rows), np.int64, len(cells)).cumsum()]
    values = np.frombuffer(rows.as_buffer(of_type="d")).astype(dtype)
    return _fbgemm_padded(torch.from_numpy(values), offsets)


def fbgemm_pad(table):
    lists = table["x"].chunk(0)
    return _fbgemm_padded(
        torch.from_dlpack(lists.values), lists.offsets.to_numpy().astype(np.int64)
    )


def numpy_mask(table):
    lists = table["x"].chunk(0)
    return _padded(lists.values.to_numpy(), _lengths(lists))


def torch_pad_sequence(table):
    lists = table["x"].chunk(0)
    rows = torch.tensor(lists.values.to_numpy()).split(_lengths(lists).tolist())
    return {"x": pad_sequence(rows, batch_first=True, padding_value=np.nan)}


def numpy_nested_mask(table):
    lists = table["x"].chunk(0)
    outer, inner = _lengths(lists), _lengths(lists.values)
    lengths = np.zeros((len(outer), outer.max()), np.int16)
    lengths[np.arange(outer.max()) < outer[:, None]] = inner
    out = np.full((*lengths.shape, inner.max()), np.nan, np.float32)
    out[np.arange(inner.max(), dtype=np.int16) < lengths[..., None]] = (
        lists.values.values.to_numpy()
    )
    return {"x": torch.from_numpy(out)}


def ray_default(table):
    return {name: tensor[:, None] for name, tensor in _ray_default(table).items()}


def numpy_astype(table):
    arrays = (column.chunk(0).to_numpy().astype(np.float32)[:, None] for column in table.columns)
    return dict(zip(table.schema.names, map(torch.from_numpy, arrays), strict=True))


def polars_to_torch(table):
    return {"x": pl.from_arrow(table).to_torch(dtype=pl.Float32)}


def arrow_to_tensor(table):
    matrix = table.to_tensor().to_numpy()
    return {"x": torch.from_numpy(matrix.astype(np.float32))}


TEXT = {
    "pysimdjson by row": simdjson_rows,
    "pysimdjson": simdjson_column,
    "Arrow split and cast": arrow_split,
    "polars `json_decode`": polars_json,
    "orjson": orjson_loads,
}
LISTS = {
    "fbgemm": fbgemm_pad,
    "NumPy mask assignment": numpy_mask,
    "`pad_sequence`": torch_pad_sequence,
}
NESTED = {"NumPy mask assignment": numpy_nested_mask}
WIDE = {"Ray's default collate": ray_default, "NumPy `astype`": numpy_astype}
STACK = {"polars `to_torch`": polars_to_torch, "Arrow `to_tensor`": arrow_to_tensor}
