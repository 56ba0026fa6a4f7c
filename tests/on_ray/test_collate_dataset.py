"""collate_dataset on a local Ray. test_cluster.py has it on several nodes."""

import itertools

import numpy as np
import pyarrow as pa
import pytest
import ray
import torch
from on_ray.support import assert_same, batches

from tabcollate import Chain, CollateError, Drop, Jagged, Keep, Pad, Scalar, Stack
from tabcollate import LiteralEvalFloat32Collate as Collate
from tabcollate.ray_data import Unpack, collate_dataset

LENGTHS = np.ceil(np.random.default_rng(0).lognormal(3, 1, 3000)).astype(int)
LISTS = [[row % 100] * length for row, length in enumerate(LENGTHS)]
TABLE = pa.table({"row": range(len(LISTS)), "x": LISTS, "text": map(str, LISTS), "n": LENGTHS})
ROW = Scalar(dtype=torch.int64)
PADDED = Collate(columns={"row": ROW, "x": Pad(mask=True)}, rest=Drop())


def in_blocks(table, count=2):
    size = len(table) // count
    return ray.data.from_arrow([table[size * block :][:size] for block in range(count)])


def unpacked(dataset):
    return batches(dataset, Unpack(), 1)


def rows_of(found):
    return sorted(itertools.chain.from_iterable(batch["row"].tolist() for batch in found))


def test_a_limit_counts_batches(local_ray):
    packed = collate_dataset(in_blocks(TABLE), PADDED, batch_size=2).limit(6)
    assert [len(batch["row"]) for batch in unpacked(packed)] == [2] * 6


def test_batches_are_the_collator_s_also_from_parquet(local_ray, tmp_path):
    table = TABLE[:100].append_column("j", TABLE["x"][:100]).append_column("name", [["é"] * 100])
    columns = {"row": ROW, "x": Pad(mask=True), "text": Chain(offsets=True), "j": Jagged()}
    columns |= {"both": Stack(["n", "row"], dtype=torch.float32), "name": Keep()}
    collate = Collate(columns=columns, dtype=torch.bfloat16)
    packed = collate_dataset(in_blocks(table), collate, batch_size=16)
    packed.write_parquet(tmp_path)
    for found in map(unpacked, (packed, ray.data.read_parquet(tmp_path))):
        assert rows_of(found) == list(range(100))
        assert max(len(batch["row"]) for batch in found) == 16
        for batch in found:
            expected = collate(table.take(batch["row"].numpy()))
            assert list(batch) == list(expected)
            assert batch.pop("name") == expected.pop("name")
            for each in (batch, expected):
                each["j"] = each["j"].values(), each["j"].offsets()
            assert_same(batch, expected)


@pytest.mark.parametrize("column", ["x", "text", "n"])
def test_a_token_budget(local_ray, column):
    options = {"max_tokens": 400, "batch_size": 50, "length_column": column}
    found = unpacked(collate_dataset(in_blocks(TABLE), PADDED, **options))
    assert rows_of(found) == list(range(len(TABLE)))
    masks = [batch["x_mask"] for batch in found]
    assert max(map(len, masks)) == 50
    assert max(m.numel() for m in masks if len(m) > 1) <= 400 < max(m.numel() for m in masks)
    assert LENGTHS.sum() / sum(mask.numel() for mask in masks) > 0.9
    widths = [mask.shape[1] for mask in masks[:20]]
    assert widths != sorted(widths, reverse=True)


def test_blocks_are_in_one_chunk_so_that_the_reader_need_not_copy_them(local_ray):
    packed = collate_dataset(in_blocks(TABLE), PADDED, batch_size=500)
    blocks = ray.get(packed.to_arrow_refs())
    assert [(len(block), block.column(0).num_chunks) for block in blocks] == [(3, 1)] * 2


def test_an_equal_split_leaves_out_fewer_batches_than_there_are_workers(local_ray):
    packed = collate_dataset(in_blocks(TABLE[:110], 1), PADDED, batch_size=10)
    shards = [unpacked(shard) for shard in packed.split(3, equal=True)]
    assert list(map(len, shards)) == [3, 3, 3]
    assert len(set(rows_of(itertools.chain(*shards)))) == 90


@pytest.mark.parametrize("options", [{}, {"length_column": "x"}])
def test_empty_blocks_give_no_batch(local_ray, options):
    dataset = in_blocks(TABLE[:8]).filter(lambda row: row["row"] > 4)
    found = unpacked(collate_dataset(dataset, PADDED, batch_size=3, **options))
    assert [sorted(batch["row"].tolist()) for batch in found] == [[5, 6, 7]]


@pytest.mark.parametrize("options", [{}, {"length_column": "x"}])
def test_a_bad_cell_is_named(data_context, options):
    data_context.raise_original_map_exception = True
    dataset = ray.data.from_arrow(pa.table({"row": [0, 1], "x": ["[1]", "[1, [2"]}))
    with pytest.raises(CollateError, match="column 'x', row 1"):
        unpacked(collate_dataset(dataset, PADDED, batch_size=2, **options))


@pytest.mark.parametrize("errors", ["skip", "missing"])
def test_bad_cells_in_the_length_column_follow_errors(local_ray, errors):
    columns = {"row": ROW, "x": Pad(ndim=1)}
    collate = Collate(columns=columns, errors=errors, on_error=repr)
    cells = [str(row) if i % 50 else "[1, [2" for i, row in enumerate(LISTS)]
    dataset = in_blocks(pa.table({"row": TABLE["row"], "x": cells}), 1)
    found = unpacked(collate_dataset(dataset, collate, batch_size=32, length_column="x"))
    assert rows_of(found) == [row for row in range(len(cells)) if row % 50 or errors == "missing"]
    assert sum(len(batch["row"]) != 32 for batch in found) == 1


def test_a_shuffled_dataset_gives_other_batches_in_each_epoch(local_ray):
    table = pa.table({"row": range(200), "n": range(1000, 1200)})  # no two rows of one length
    collate = Collate(columns={"row": ROW}, rest=Drop())

    def epochs(dataset):
        packed = collate_dataset(dataset, collate, batch_size=8, length_column="n")
        found = [unpacked(packed) for _ in range(2)]
        assert list(map(rows_of, found)) == [list(range(200))] * 2
        return [{frozenset(batch["row"].tolist()) for batch in epoch} for epoch in found]

    first, second = epochs(in_blocks(table, 1).random_shuffle())
    assert len(first & second) < 5
    first, second = epochs(in_blocks(table, 1))  # as when Ray runs a lost task again
    assert first == second


@pytest.mark.parametrize("options", [{}, {"length_column": "n"}])
def test_skipped_rows_leave_no_empty_batch_and_one_short_one_per_block(local_ray, options):
    good = [row for row in range(20, 130) if row % 7]
    cells = ["[1]" if row in good else "[1, [2" for row in range(150)]
    table = pa.table({"row": range(150), "x": cells, "n": [1] * 150})
    collate = Collate(columns={"row": ROW, "n": Drop()}, errors="skip", on_error=repr)
    dataset = ray.data.from_arrow([table[:140], table[140:]])
    found = unpacked(collate_dataset(dataset, collate, batch_size=10, **options))
    assert rows_of(found) == good
    assert sorted(len(batch["row"]) for batch in found) == [len(good) % 10] + [10] * 9


def test_a_function_that_leaves_no_row_gives_no_batch(local_ray):
    def collate(table):
        return PADDED(table.filter(pa.array(table["row"].to_numpy() >= 4)))

    found = unpacked(collate_dataset(in_blocks(TABLE[:8], 1), collate, batch_size=4))
    assert [batch["row"].tolist() for batch in found] == [[4, 5, 6, 7]]


def test_bare_words_are_refused_also_where_bad_cells_are_skipped(data_context):
    data_context.raise_original_map_exception = True
    dataset = ray.data.from_arrow(pa.table({"x": ["tea", "tea jam pie"]}))
    with pytest.raises(CollateError, match=r"column 'x', row 1.*column of integers"):
        unpacked(collate_dataset(dataset, Collate(errors="skip"), max_tokens=9, length_column="x"))


def test_bad_arguments_are_refused_at_once(local_ray):
    dataset = in_blocks(TABLE[:2])
    for arguments, options, message in [
        ((TABLE, PADDED), {"batch_size": 1}, "Ray dataset"),
        ((dataset, Collate), {"batch_size": 1}, "instance"),
        ((dataset, PADDED), {}, "max_tokens, batch_size or both"),
        ((dataset, PADDED), {"max_tokens": 9}, "length_column"),
    ]:
        with pytest.raises(CollateError, match=message):
            collate_dataset(*arguments, **options)
