"""The routings of `model_routings`, as someone would write them with Arrow and NumPy.

They take the labels and statistics that `fit` learnt. None checks for loss or names a bad row.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

MISSING, UNKNOWN, FIRST_LABEL = 1, 2, 3


def _id_coder(vocabulary, most):
    """These ids are small, so an array finds their codes, which is quicker than any hash table."""
    codes = np.full(most, UNKNOWN)
    codes[np.array(vocabulary.labels, int)] = FIRST_LABEL + np.arange(len(vocabulary.labels))
    return codes.take


def _text_coder(vocabulary):
    """A dict is quicker on few rows, since Arrow makes its table anew for each call."""
    labels = pa.array(vocabulary.labels)
    codes = {label: code for code, label in enumerate(vocabulary.labels, FIRST_LABEL)}

    def code(cells):
        if len(cells) < len(labels):
            return np.array([codes.get(cell, UNKNOWN) for cell in cells.to_pylist()])
        places = pc.index_in(cells, labels).fill_null(UNKNOWN - FIRST_LABEL)
        return np.add(places.to_numpy(), FIRST_LABEL, dtype=np.int64)

    return code


def _scaled(values, standardize):
    values = (np.log1p(values) - np.asarray(standardize.mean)) / np.asarray(standardize.std)
    values = values.astype(np.float32)
    values[np.isnan(values)] = 0
    return values


def _mask(lengths):
    return np.arange(lengths.max(), dtype=np.int16) < lengths.astype(np.int16)[:, None]


def _padded(values, mask):
    out = np.zeros(mask.shape, values.dtype)
    out[mask] = values
    return out


def _places(starts, mask):
    return (starts[:, None] + np.arange(mask.shape[1], dtype=np.int32))[mask]


def _as_batch(data):
    if isinstance(data, list):
        return pa.RecordBatch.from_pylist(data)
    table = data if isinstance(data, pa.Table) else pa.Table.from_pandas(data, nthreads=1)
    return table.combine_chunks().to_batches()[0]


def _tensors(arrays):
    return {key: torch.from_numpy(array) for key, array in arrays.items()}


def mixed(recipes):
    """Its hash is a remainder, which is cheaper than `Hash` and gives other codes."""
    dense = [f"d{i}" for i in range(30)]
    labels = {name: _text_coder(each) for name, each in recipes["labels"].vocabulary.items()}
    genres, os = (_text_coder(recipes[key].vocabulary) for key in ("genres", "device.os"))
    items = _id_coder(recipes["target"].vocabulary, 50_000)
    shops = [_id_coder(recipes[f"shops{i}"].vocabulary, 300) for i in range(3)]
    time, genre_count = recipes["time"].transform, len(recipes["genres"].vocabulary)

    def collate(data):
        batch = _as_batch(data)
        numbers = batch.select(dense).append_column("width", batch["device"].field("width"))
        tags = pc.split_pattern(batch["genres"], "|")
        multi_hot = np.zeros((len(batch), genre_count), np.float32)
        multi_hot[tags.value_parent_indices().to_numpy(), genres(tags.values)] = 1
        seconds = batch["time"].cast(pa.timestamp("s")).view(pa.int64()).to_numpy()
        embedding = pc.split_pattern(pc.ascii_trim(batch["embedding"], "[]"), ", ").values
        out = {
            "dense": _scaled(
                numbers.to_tensor(null_to_nan=True).to_numpy(), recipes["dense"].transform[1]
            ),
            "labels": np.stack([code(batch[name]) for name, code in labels.items()], axis=1),
            **{f"u{i}": 2 + batch[f"u{i}"].to_numpy() % 2**20 for i in range(4)},
            "genres": multi_hot,
            "time": ((seconds - time.mean) / time.std).astype(np.float32),
            "embedding": embedding.cast(pa.float32()).to_numpy().reshape(-1, 32).copy(),
            "device.os": os(batch["device"].field("os")),
            "clicked": batch["clicked"].to_numpy().astype(np.float32),
        }
        for i in range(3):
            offsets = batch[f"items{i}"].offsets.to_numpy()
            lengths = np.minimum(np.diff(offsets) - 1, 50)
            mask = _mask(lengths)
            places = _places(offsets[1:] - 1 - lengths, mask)
            ids, shop_ids, prices = (
                batch[f"{name}{i}"].values.to_numpy() for name in ("items", "shops", "prices")
            )
            if i == 0:
                out["target"] = items(ids[offsets[1:] - 1])
            out[f"items{i}"], out[f"items{i}_mask"] = _padded(items(ids[places]), mask), mask
            out[f"shops{i}"] = _padded(shops[i](shop_ids[places]), mask)
            scaled = _scaled(prices[places], recipes[f"prices{i}"].transform[1])
            out[f"prices{i}"] = _padded(scaled, mask)
        return _tensors(out)

    return collate


def ranking(recipes):
    dense, ids = [f"d{i}" for i in range(100)], [f"i{i}" for i in range(50)]
    coders = {f"l{i}": _id_coder(recipes[f"l{i}"].vocabulary, 10_000) for i in range(50)}

    def of_one_row(row):
        out = {"dense": np.array([[row[name] for name in dense]], np.float32)}
        out |= {name: np.array([row[name]]) for name in ids}
        for name, code in coders.items():
            out[name] = code(np.array([row[name][: recipes[name].max_length]], np.int64))
            out[f"{name}_mask"] = np.ones(out[name].shape, bool)
        return out

    def of_many_rows(batch):
        out = {"dense": batch.select(dense).to_tensor(True).to_numpy().astype(np.float32)}
        out |= {name: batch[name].to_numpy().copy() for name in ids}
        for name, code in coders.items():
            lists, most = batch[name], recipes[name].max_length
            offsets, values = lists.offsets.to_numpy(), lists.values.to_numpy()
            mask = _mask(np.minimum(np.diff(offsets), most))
            is_cut = mask.shape[1] == most
            kept = values[_places(offsets[:-1], mask) if is_cut else slice(offsets[0], offsets[-1])]
            out[name], out[f"{name}_mask"] = _padded(code(kept), mask), mask
        return out

    def collate(data):
        out = of_one_row(*data) if isinstance(data, list) else of_many_rows(_as_batch(data))
        out["dense"][np.isnan(out["dense"])] = 0
        return _tensors(out)

    return collate


def check(by_hand, collate, batch):
    ours, theirs = collate(batch), by_hand(batch)
    for key in ours.keys() & {"u0", "u1", "u2", "u3"}:
        assert theirs.pop(key).shape == ours.pop(key).shape
    torch.testing.assert_close(theirs, ours)


def logs(table):
    """In float32, as torch computes it."""
    matrix = table.to_tensor(row_major=False).to_numpy()
    return {"dense": torch.from_numpy(matrix).contiguous().log1p_()}
