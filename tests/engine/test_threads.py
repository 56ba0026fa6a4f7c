"""Large batches are split over torch's threads."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
import torch

from tabcollate import (
    Chain,
    CollateError,
    Hash,
    KeyedJagged,
    Log1p,
    MultiHot,
    Pad,
    Scalar,
    Stack,
    backend,
)
from tabcollate import LiteralEvalFloat32Collate as Collate

pytestmark = pytest.mark.skipif(backend() != "native", reason="only the machine has threads")
ROWS = 6000
COLUMNS = {
    "dense": Stack([f"d{i}" for i in range(11)], transform=Log1p(), fill=0),
    "ids": Pad(vocabulary=Hash(99), max_length=25, keep="last", mask=True, valid=True),
    "left": Pad(source="ids", side="left", lengths=True, dtype=torch.int32),
    "chained": Chain(source="ids", offsets=True, positions=True, batch_index=True),
    "keyed": KeyedJagged(["ids", "word"], vocabulary=Hash(7)),
    "hot": MultiHot(source="word", vocabulary=Hash(30), separator="e"),
    "last": Scalar(source="ids", take=-1, transform=np.sqrt),
    "text": Pad(),
}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    offsets = np.r_[0, rng.integers(0, 60, ROWS).cumsum()]
    columns = {f"d{i}": pa.array(rng.random(ROWS), mask=rng.random(ROWS) < 0.1) for i in range(11)}
    columns["ids"] = pa.LargeListArray.from_arrays(offsets, rng.integers(0, 10**6, offsets[-1]))
    columns["word"] = [f"the{n}piece" for n in rng.integers(0, 500, ROWS)]
    # Only the last rows show that they are lists of lists.
    deep = [str(rng.random((2, n)).round(3).tolist()) for n in rng.integers(0, 9, ROWS // 2)]
    columns["text"] = ["[]                        "] * (ROWS // 2) + deep
    whole = pa.table(columns)
    return pa.concat_tables([whole[:1234], whole[1234:]])


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def as_bytes(outputs):
    return {key: (each.shape, each.numpy().tobytes()) for key, each in outputs.items()}


@pytest.mark.parametrize("count", [2, 3, 16])
def test_several_threads_give_the_bytes_of_one(table, threads, count):
    collate = Collate(columns=COLUMNS)
    threads(1)
    expected = as_bytes(collate(table))
    threads(count)
    for batch in (table, table.to_pandas(), table.to_pylist()):
        assert as_bytes(collate(batch)) == expected


def test_a_bad_cell_in_any_part_is_found(table, threads):
    threads(4)
    for row in (0, 3333, ROWS - 1):
        values = np.arange(ROWS * 200).reshape(ROWS, 200)
        values[row, 7] = 2**24 + 1
        with pytest.raises(CollateError, match=f"column 'x', row {row}: 16777217"):
            Collate()({"x": values})


def test_python_threads_share_a_collator(table, threads):
    threads(2)
    collate = Collate(columns=COLUMNS)
    expected = as_bytes(collate(table))
    with ThreadPoolExecutor(3) as pool:
        assert all(as_bytes(each) == expected for each in pool.map(collate, [table] * 6))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system can't fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_a_forked_child_has_threads_too(table, threads):
    threads(3)
    collate = Collate(columns=COLUMNS)
    expected = as_bytes(collate(table))
    if not (child := os.fork()):
        status = 1
        try:
            status = int(as_bytes(collate(table)) != expected)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
