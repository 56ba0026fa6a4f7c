"""TableDataset reads mapped files and Hugging Face datasets where they lie."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
import torch
from helpers import same
from torch.utils.data import DataLoader

from tabcollate import CollateError, Keep, LengthBatchSampler, Pad, TableDataset
from tabcollate import LiteralEvalFloat32Collate as Collate


def mapped(path, tables):
    with pa.ipc.new_stream(str(path), tables[0].schema) as writer:
        for table in tables:
            writer.write(table)
    return pa.ipc.open_stream(pa.memory_map(str(path))).read_all()


@pytest.fixture
def peak_bytes():
    """Gives the most that Arrow has had allocated during the test."""
    usual = pa.default_memory_pool()
    POOLS.append(pool := pa.proxy_memory_pool(usual))
    pa.set_memory_pool(pool)
    yield pool.max_memory
    pa.set_memory_pool(usual)


POOLS = []  # A pool must outlive its buffers.
ROWS, WIDTH = 500, 1000


def wide_chunk():
    ids = pa.ListArray.from_arrays(np.arange(ROWS + 1) * WIDTH, np.arange(ROWS * WIDTH))
    return pa.table({"ids": ids, "text": ["[1, 2]"] * ROWS})


def test_a_mapped_table_is_not_copied(tmp_path, request):
    table = mapped(tmp_path / "table", [wide_chunk()] * 8)
    peak_bytes = request.getfixturevalue("peak_bytes")
    dataset = TableDataset(table)
    for column in table.column_names:
        batches = LengthBatchSampler(dataset, column, batch_size=32)
    for batch in DataLoader(dataset, batch_sampler=batches, collate_fn=Collate()):
        assert batch["ids"].shape == (32, WIDTH)
    assert isinstance(dataset.__getitems__([0]), pa.Table)
    assert 0 < peak_bytes() < table.nbytes / 20


def columns_of(rows):
    text = pa.array([f"[{row}, 1]" if row % 5 else None for row in rows], pa.string())
    return {
        "lists": pa.array([[row] * (row % 3) for row in rows], pa.list_(pa.int32())),
        "text": text,
        "view": text.cast(pa.string_view()),
        "encoded": text.dictionary_encode(),
        "runs": pa.compute.run_end_encode(pa.array([row // 4 for row in rows], pa.int64())),
        "time": pa.array(rows, pa.timestamp("s")),
        "map": pa.array([[("7", row)] for row in rows], pa.map_(pa.string(), pa.int64())),
        "struct": pa.StructArray.from_arrays([text.cast(pa.string_view())], ["v"]),
        "inner": pa.StructArray.from_arrays([text.dictionary_encode()], ["d"]),
        "tensor": pa.ExtensionArray.from_storage(
            pa.fixed_shape_tensor(pa.int64(), (2, 1)),
            pa.array([[row, 0] for row in rows], pa.list_(pa.int64(), 2)),
        ),
    }


@pytest.mark.parametrize("name", columns_of([1]))
def test_rows_of_any_type_come_from_their_chunks(tmp_path, name):
    chunks = [range(40), range(0), range(40, 41), range(41, 90)]
    table = mapped(tmp_path / "table", [pa.table({"x": columns_of(c)[name]}) for c in chunks])
    dataset, rng = TableDataset(table), np.random.default_rng(0)
    for each in (dataset, pickle.loads(pickle.dumps(dataset))):
        for rows in ([41], [89, 1, 1, 40], range(30, 50), rng.integers(0, 90, 200).tolist()):
            expected = pa.table({"x": columns_of(rows)[name]})
            same(Collate()(each.__getitems__(rows)), Collate()(expected))
    assert len(dataset.__getitems__([])) == 0
    assert dataset[-1] == TableDataset({"x": columns_of([89])[name]})[0]


@pytest.fixture
def datasets():
    return pytest.importorskip("datasets")


@pytest.mark.slow
def test_a_hugging_face_dataset_is_not_copied_or_sent_to_workers(datasets, tmp_path, request):
    size = mapped(tmp_path / "table", [wide_chunk()] * 8).nbytes
    data = datasets.Dataset.from_file(str(tmp_path / "table")).shuffle(0, keep_in_memory=True)
    peak_bytes = request.getfixturevalue("peak_bytes")
    sent = pickle.dumps(TableDataset(data))
    batch = pickle.loads(sent).__getitems__(range(32))
    assert 0 < peak_bytes() < size / 20 > len(sent)
    assert batch.to_pydict() == data[:32]


@pytest.mark.slow
def test_hugging_face_s_choice_of_rows_and_columns_holds(datasets):
    data = datasets.Dataset.from_dict({"x": [[n] * n for n in range(9)], "y": list("abcdefghi")})
    chosen = data.shuffle(0).filter(lambda row: len(row["x"]) % 2)
    collate = Collate(columns={"x": Pad(dtype=torch.int64, lengths=True)}, rest=Keep())
    for each in (data, chosen, datasets.concatenate_datasets([chosen, data.select([8, 2])])):
        dataset = TableDataset(each)
        assert list(dataset) == list(each)
        batches = LengthBatchSampler(dataset, "x", batch_size=99, shuffle=False)
        (batch,) = DataLoader(dataset, batch_sampler=batches, collate_fn=collate)
        assert batch["x_lengths"].tolist() == sorted(map(len, each["x"]), reverse=True)
    formatted = data.with_format("torch", columns=["x"])
    assert pickle.loads(pickle.dumps(TableDataset(formatted)))[2] == {"x": [2, 2]}
    assert formatted.format["type"] == "torch"


@pytest.mark.slow
def test_what_a_table_would_not_show_is_refused(datasets):
    data = datasets.Dataset.from_dict({"x": [1]})
    with pytest.raises(CollateError, match=r"with_format\(None\)"):
        TableDataset(data.with_transform(dict))
    assert len(TableDataset(data.with_transform(dict).with_format(None))) == 1
    with pytest.raises(CollateError, match="splits"):
        TableDataset(datasets.DatasetDict(train=data))


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.field("token", pa.int32(), False)), pa.large_list(pa.float64())], ids=str
)
@pytest.mark.parametrize("odd", [[], None], ids=str)
def test_rows_of_long_lists_are_taken_as_arrow_takes_them(kind, odd):
    cells = [odd if row == 7 else list(range(row, 20 * row)) for row in range(40)]
    table = pa.table({"id": range(40), "x": pa.array(cells, kind)}, metadata={"k": "v"})[3:]
    rows = np.random.default_rng(0).integers(0, len(table), 200)
    taken = TableDataset(table).__getitems__(rows.tolist())
    taken.validate(full=True)
    assert taken.equals(table.take(rows), check_metadata=True)
