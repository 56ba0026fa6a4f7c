"""Columns in the types that Ray itself gives them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import ray
import torch
from on_ray.support import (
    NAN,
    arrow_types,
    assert_same,
    batches,
    one_batch,
    padded,
    skip_unless_ray_holds_arrows_tensors,
)

from tabcollate import Chain, CollateError, LiteralEvalFloat32Collate, Pad, Scalar

pytestmark = pytest.mark.usefixtures("local_ray")

IMAGES = np.arange(30, dtype=np.float32).reshape(5, 2, 3)
FIXED = {
    "v1": "ray.data.arrow_tensor",
    "v2": "ray.data.arrow_tensor_v2",
    "native": "arrow.fixed_shape_tensor",
}
VARIABLE = "ray.data.arrow_variable_shaped_tensor"
PICKLED = "ray.data.arrow_pickled_object"


def dataset_of(*blocks):
    """Ray chooses each block's type from its cells."""
    rows = [{"x": cell} for block in blocks for cell in block]
    assert len({len(block) for block in blocks}) == 1
    return ray.data.from_items(rows, override_num_blocks=len(blocks))


def extensions(dataset):
    return [getattr(kind, "extension_name", None) for kind in arrow_types(dataset, "x")]


def collated(dataset, recipe=None):
    return one_batch(dataset, LiteralEvalFloat32Collate(rest=recipe))["x"]


def with_null_row(dataset):
    """Rows 1, null and 0, as a join or a take leaves them."""
    (table,) = dataset.iter_batches(batch_size=None, batch_format="pyarrow")
    return ray.data.from_arrow(table.take(pa.array([1, None, 0])))


@pytest.fixture(params=FIXED)
def images(request, data_context):
    if request.param == "native":
        skip_unless_ray_holds_arrows_tensors()
    if current := getattr(data_context, "arrow_fixed_shape_tensor_format", None):
        data_context.arrow_fixed_shape_tensor_format = type(current)(request.param)
    else:
        data_context.use_arrow_tensor_v2 = request.param == "v2"
    dataset = dataset_of(IMAGES)
    assert extensions(dataset) == [FIXED[request.param]]
    return dataset


def test_fixed_shape_tensors_keep_their_shape_when_sliced(images):
    parts = [batch["x"] for batch in batches(images, LiteralEvalFloat32Collate(), batch_size=2)]
    assert_same(torch.cat(sorted(parts, key=torch.min)), torch.from_numpy(IMAGES))


def test_a_null_fixed_shape_tensor_is_an_empty_row(images):
    batch = one_batch(with_null_row(images), LiteralEvalFloat32Collate(rest=Pad(lengths=True)))
    assert_same(batch["x"], padded([IMAGES[1].tolist(), [], IMAGES[0].tolist()], 0))
    assert batch["x_lengths"].tolist() == [2, 0, 2]


def test_a_permuted_tensor_is_read_in_its_logical_order():
    skip_unless_ray_holds_arrows_tensors()
    turned = IMAGES.transpose(0, 2, 1)
    dataset = ray.data.from_arrow(
        pa.table({"x": pa.FixedShapeTensorArray.from_numpy_ndarray(turned)})
    )
    assert arrow_types(dataset, "x")[0].permutation == [1, 0]
    assert_same(collated(dataset), torch.tensor(turned))


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.uint8, np.int64, np.bool_])
def test_variable_shaped_tensors_are_padded_on_every_axis(dtype):
    cells = [np.arange(a * b).reshape(a, b).astype(dtype) for a, b in [(1, 3), (3, 2), (2, 2)]]
    dataset = dataset_of(cells)
    assert extensions(dataset) == [VARIABLE]
    rows = [cell.tolist() for cell in cells]
    assert_same(collated(dataset), padded(rows))
    assert_same(collated(with_null_row(dataset)), padded([rows[1], [], rows[0]]))


def test_ragged_vectors_from_a_udf_are_chained():
    dataset = ray.data.range(4, override_num_blocks=1).map_batches(
        lambda batch: {"x": [np.arange(n) for n in batch["id"]]}
    )
    batch = one_batch(dataset, LiteralEvalFloat32Collate(rest=Chain(offsets=True)))
    assert batch["x"].tolist() == [0, 0, 1, 0, 1, 2]
    assert batch["x_offsets"].tolist() == [0, 0, 1, 3, 6]


def test_tensors_of_another_shape_in_each_block_share_a_batch():
    small, large = IMAGES[:2, :1, :2], IMAGES[2:4]
    dataset = dataset_of(small, large)
    assert set(extensions(dataset)) <= set(FIXED.values())
    assert_same(collated(dataset), padded(small.tolist() + large.tolist()))


def test_a_pandas_list_column_with_a_nan_row_is_read():
    dataset = ray.data.from_pandas(pd.DataFrame({"x": [[1, 2], NAN, [3]]}))
    assert_same(collated(dataset), padded([[1, 2], [], [3]]))


def test_pickled_objects_are_read_as_the_values_they_hold():
    dataset = dataset_of([[1, 2], "[3]", None, 4, (5, 6, 7), np.array([8])])
    assert extensions(dataset) == [PICKLED]
    assert_same(collated(dataset), padded([[1, 2], [3], [], [4], [5, 6, 7], [8]]))
    assert_same(collated(with_null_row(dataset)), padded([[3], [], [1, 2]]))


def test_a_pickled_object_that_is_no_number_is_refused():
    dataset = dataset_of([[1, 2], object()])
    assert extensions(dataset) == [PICKLED]
    with pytest.raises(CollateError, match="column 'x', row 1"):
        collated(dataset)


def test_a_declared_recipe_gives_one_shape_while_the_type_changes():
    blocks = [
        [None, None],
        [[], []],
        [[1], [2, 3]],
        [[0.5], None],
        ["[4, 5]", ""],
        [np.array([6]), np.array([7, 8])],
        [[9], "[10]"],
    ]
    # A dataset for each, since Ray 2.49 can't have objects in one block and tensors in another.
    datasets = list(map(dataset_of, blocks))
    assert len({str(*arrow_types(dataset, "x")) for dataset in datasets}) >= 6
    collate = LiteralEvalFloat32Collate(rest=Pad(length=2, ndim=1))
    result = [one_batch(dataset, collate) for dataset in datasets]
    assert [batch["x"].tolist() for batch in result] == [
        [[0, 0], [0, 0]],
        [[0, 0], [0, 0]],
        [[1, 0], [2, 3]],
        [[0.5, 0], [0, 0]],
        [[4, 5], [0, 0]],
        [[6, 0], [7, 8]],
        [[9, 0], [10, 0]],
    ]


def test_blocks_of_null_int_and_float_share_a_batch():
    dataset = dataset_of([None, None], [1, 2], [0.5, None])
    assert collated(dataset, Scalar(fill=-1)).tolist() == [-1, -1, 1, 2, 0.5, -1]


def test_dictionaries_that_differ_by_block_give_their_values():
    tables = [pa.table({"x": pa.array(x).dictionary_encode()}) for x in (["b", "a"], ["a", "c"])]
    recipe = Scalar(dtype=torch.int64, vocabulary=["a", "b", "c"])
    assert collated(ray.data.from_arrow(tables), recipe).tolist() == [1, 0, 0, 2]


def test_a_pandas_index_is_not_a_column():
    frame = pd.DataFrame({"x": [1.0, 2.0, 3.0]}, index=[7, 3, 9])
    for dataset in ray.data.from_pandas(frame), ray.data.from_arrow(pa.table(frame)):
        batch = one_batch(dataset, LiteralEvalFloat32Collate())
        assert_same(batch, {"x": torch.tensor([[1.0], [2], [3]])})


@pytest.mark.parametrize("second", [["sale", "é"], ["sale"]])
def test_tensors_of_numpy_strings_give_their_labels(second):
    labels = ["new", "sale", "é"]
    dataset = dataset_of([np.array(["new", "sale"]), np.array(second)])
    codes = collated(dataset, Chain(dtype=torch.int64, vocabulary=labels, unknown=-1))
    assert codes.tolist() == [0, 1, *map(labels.index, second)]
