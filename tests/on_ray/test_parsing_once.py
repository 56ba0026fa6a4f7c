"""`map_batches(collate.parse)` moves the parsing into Ray's tasks."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray
import torch
from on_ray.support import assert_same, one_batch

from tabcollate import Chain, Keep, LiteralEvalFloat32Collate, Pad, Scalar

pytestmark = pytest.mark.usefixtures("local_ray")

COLLATE = LiteralEvalFloat32Collate(
    columns={
        "row": Scalar(dtype=torch.int64),
        "ids": Pad(dtype=torch.int64, ndim=1, lengths=True),
        "points": Pad(ndim=2),
        "tags": Chain(dtype=torch.int64, vocabulary=["new", "sale"], ndim=1, offsets=True),
        "note": Keep(),
    }
)
# The CSV reader types each file alone: as text, as null where all is blank, and as numbers.
FILES = [
    """0,"[9007199254740993, 2]","[[0.1, 2], [3]]","['new', 'sale']",[1]\n1,[],[],[],b\n""",
    "2,,,,c\n3,,,,d\n",
    "4,7,[[1e-3]],sale,e\n5,8,,new,f\n",
]
SCHEMA = pa.schema(
    {
        "row": pa.int64(),
        "ids": pa.list_(pa.int64()),
        "points": pa.list_(pa.list_(pa.float32())),
        "tags": pa.list_(pa.string()),
        "note": pa.string(),
    }
)
EXPECTED = {
    "row": [0, 1, 2, 3, 4, 5],
    "ids": [[2**53 + 1, 2], [], [], [], [7], [8]],
    "points": [[[0.1, 2], [3]], [], [], [], [[1e-3]], []],
    "tags": [["new", "sale"], [], [], [], ["sale"], ["new"]],
    "note": ["[1]", "b", "c", "d", "e", "f"],
}


def assert_collates_as_expected(dataset):
    actual, expected = one_batch(dataset.sort("row"), COLLATE), COLLATE(EXPECTED)
    assert actual.pop("note") == expected.pop("note")
    assert_same(actual, expected)


@pytest.fixture(scope="module")
def parsed(local_ray, tmp_path_factory):
    folder = tmp_path_factory.mktemp("csv")
    for index, text in enumerate(FILES):
        (folder / f"{index}.csv").write_text(",".join(SCHEMA.names) + "\n" + text)
    dataset = ray.data.read_csv(str(folder), override_num_blocks=len(FILES))
    return dataset.map_batches(COLLATE.parse, batch_format="pyarrow", batch_size=None).materialize()


def test_declared_recipes_give_every_block_one_schema(parsed):
    blocks = ray.get(parsed.to_arrow_refs())
    assert [block.schema for block in blocks] == [SCHEMA] * len(FILES)


def test_a_materialised_dataset_holds_the_values_of_the_text(parsed):
    assert_collates_as_expected(parsed)


def test_parsed_blocks_survive_parquet(parsed, tmp_path):
    parsed.write_parquet(str(tmp_path))
    assert pq.read_table(tmp_path).sort_by("row").equals(pa.table(EXPECTED, SCHEMA))
    assert_collates_as_expected(ray.data.read_parquet(str(tmp_path)))


def test_parsing_first_changes_no_tensor_without_recipes():
    rows = [{"text": str([n / 7] * (n % 4)), "number": str(n), "ids": [n]} for n in range(40)]
    dataset, collate = ray.data.from_items(rows, override_num_blocks=4), LiteralEvalFloat32Collate()
    parsed = dataset.map_batches(collate.parse, batch_format="pyarrow")
    assert parsed.schema().types == [pa.list_(pa.float32()), pa.float32(), pa.list_(pa.int64())]
    assert_same(one_batch(parsed, collate), one_batch(dataset, collate))


def test_a_subclass_takes_its_routing_to_the_tasks():
    class Ids(LiteralEvalFloat32Collate):
        def recipe_for(self, key):
            return Pad(dtype=torch.int32, ndim=1)

    dataset = ray.data.from_items([{"x": "[1, 2]"}]).map_batches(
        Ids().parse, batch_format="pyarrow"
    )
    assert dataset.take_batch(batch_format="pyarrow")["x"].type == pa.list_(pa.int32())


def test_a_blank_block_without_a_recipe_joins_blocks_of_lists():
    dataset = ray.data.from_items([{"x": "[1, 2]"}, {"x": ""}], override_num_blocks=2)
    collate = LiteralEvalFloat32Collate()
    parsed = dataset.map_batches(collate.parse, batch_format="pyarrow", batch_size=None)
    assert_same(one_batch(parsed, collate), one_batch(dataset, collate))
