"""What passes between the collator and `iter_torch_batches`."""

import contextlib
import warnings

import pandas as pd
import pyarrow as pa
import pytest
import ray
import torch
from on_ray.support import (
    NAN,
    RAY,
    assert_same,
    batches,
    one_batch,
    skip_unless_ray_holds_arrows_tensors,
)

from tabcollate import (
    Chain,
    CollateWarning,
    Jagged,
    Keep,
    LiteralEvalFloat32Collate,
    Pad,
    Scalar,
    Stack,
    literal_eval_data_collate_function,
)

pytestmark = pytest.mark.usefixtures("local_ray")
takes_device = pytest.mark.skipif(RAY < (2, 58), reason="Ray refuses device= beside collate_fn=")

TABLE = pa.table(
    {
        "number": [0.5, None, 2.0, 3.0],
        "flag": [True, False, False, True],
        "text": ["[1, 2]", "", "[3]", "[4, 5, 6]"],
        "ids": [[1], [2, 3], None, []],
        "fixed": [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]],
        "deep": [[[1.0], [2.0, 3.0]], [], [[4.0]], [[]]],
    }
)
EXPECTED = {
    "number": torch.tensor([[0.5], [NAN], [2], [3]]),
    "flag": torch.tensor([[1.0], [0], [0], [1]]),
    "text": torch.tensor([[1, 2, NAN], [NAN] * 3, [3, NAN, NAN], [4, 5, 6]]),
    "ids": torch.tensor([[1, NAN], [2, 3], [NAN, NAN], [NAN, NAN]]),
    "fixed": torch.arange(1.0, 9).reshape(4, 2),
    "deep": torch.tensor(
        [[[1, NAN], [2, 3]], [[NAN] * 2] * 2, [[4, NAN], [NAN] * 2], [[NAN] * 2] * 2]
    ),
}


def in_blocks(table=TABLE):
    return ray.data.from_arrow([table.slice(0, 1), table.slice(1)])


def test_the_collator_gets_arrow_and_no_warning():
    # Ray's NumPy format would turn this column into float64, and round the id.
    dataset = ray.data.from_arrow(pa.table({"id": [2**53 + 1, None]}))
    collate = LiteralEvalFloat32Collate(columns={"id": Scalar(dtype=torch.int64, fill=-1)})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        batch = one_batch(dataset, collate)
    assert batch["id"].tolist() == [2**53 + 1, -1]
    assert [each for each in caught if "collate" in f"{each.message}{each.category}".lower()] == []


def test_rays_warning_about_a_plain_function_fails_a_test():
    with pytest.raises(DeprecationWarning, match="collate_fn"):
        one_batch(in_blocks(), literal_eval_data_collate_function)


def test_a_warning_in_rays_threads_fails_a_test():
    with pytest.raises(CollateWarning, match="'id'"):
        one_batch(ray.data.from_items([{"id": 2**24 + 1}]), LiteralEvalFloat32Collate(lossy="warn"))


def test_a_batch_that_spans_blocks_is_read_whole():
    batch = one_batch(in_blocks(), LiteralEvalFloat32Collate())
    assert list(batch) == TABLE.column_names
    assert_same(batch, EXPECTED)


@pytest.mark.parametrize("batch_format", ["pyarrow", "numpy", "pandas"])
@pytest.mark.parametrize("source", ["arrow", "pandas", "items"])
def test_every_batch_format_gives_the_same_tensors(source, batch_format):
    dataset = {
        "arrow": in_blocks,
        "pandas": lambda: ray.data.from_pandas(pd.DataFrame(TABLE.to_pydict())),
        "items": lambda: ray.data.from_items(TABLE.to_pylist(), override_num_blocks=2),
    }[source]()
    dataset.context.execution_options.preserve_order = True
    (batch,) = dataset.iter_batches(batch_size=4, batch_format=batch_format)
    assert_same(LiteralEvalFloat32Collate()(batch), EXPECTED)


@pytest.mark.parametrize("shuffle", [None, 50])
def test_slices_collated_by_several_threads_keep_their_rows(shuffle):
    rows = [{"n": n, "text": str([n] * (n % 5)), "ids": [n] * (n % 3)} for n in range(300)]
    collate = LiteralEvalFloat32Collate(
        dtype=torch.int64, columns={"n": Scalar()}, rest=Pad(value=-1)
    )
    seen = []
    for batch in batches(
        ray.data.from_items(rows, override_num_blocks=4),
        collate,
        batch_size=7,
        prefetch_batches=4,
        local_shuffle_buffer_size=shuffle,
    ):
        for n, text, ids in zip(*batch.values(), strict=True):
            assert text[text >= 0].tolist() == [n] * (n % 5)
            assert ids[ids >= 0].tolist() == [n] * (n % 3)
            seen.append(int(n))
    assert sorted(seen) == list(range(300))


@pytest.mark.parametrize(
    ("name", "recipe"),
    [
        ("number", None),
        ("number", Scalar()),
        ("both", Stack(["number"])),
        *[
            (name, recipe)
            for name in ("list", "tensor")
            for recipe in (None, Pad(), Chain(), Jagged())
        ],
    ],
)
def test_changing_a_tensor_in_place_leaves_the_next_epoch_alone(name, recipe):
    if name == "tensor":
        skip_unless_ray_holds_arrows_tensors()
    # Already float32, unpadded, and large enough for shared memory: a view would be possible.
    ones = torch.ones(30_000, 2).numpy()
    columns = {
        "list": pa.array(list(ones)),
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(ones),
    }
    table = pa.table({name: columns[name]} if name in columns else {"number": ones[:, 0]})
    dataset = ray.data.from_arrow(table)
    collate = LiteralEvalFloat32Collate(columns={name: recipe})
    for _ in range(2):
        tensor = one_batch(dataset, collate)[name]
        values = tensor.values() if tensor.is_nested else tensor
        assert values.numel() >= len(ones)
        assert values.eq(1).all()
        values.zero_()


def test_a_jagged_tensor_comes_through():
    collate = LiteralEvalFloat32Collate(rest=Jagged(dtype=torch.int64))
    batch = one_batch(in_blocks(TABLE.select(["text"])), collate)
    assert batch["text"].layout == torch.jagged
    assert [row.tolist() for row in batch["text"].unbind()] == [[1, 2], [], [3], [4, 5, 6]]


@takes_device
def test_ray_moves_every_output_to_its_device():
    columns = {"text": Pad(mask=True), "ids": Chain(offsets=True)}
    batch = one_batch(in_blocks(), LiteralEvalFloat32Collate(columns=columns), device="meta")
    assert {"text_mask", "ids_offsets"} < set(batch)
    assert {tensor.device.type for tensor in batch.values()} == {"meta"}


@takes_device
def test_a_kept_column_stops_ray_from_moving_the_batch():
    batch = one_batch(
        in_blocks(), LiteralEvalFloat32Collate(columns={"text": Keep()}), device="meta"
    )
    assert batch.pop("text") == TABLE["text"].to_pylist()
    assert {tensor.device.type for tensor in batch.values()} == {"cpu"}


@pytest.mark.parametrize(
    ("option", "value", "since"), [("pin_memory", True, (2, 57)), ("device", "cpu", (2, 58))]
)
def test_the_versions_that_the_guide_gives_for_rays_options(option, value, since):
    refusal = pytest.raises(ValueError, match=option) if since > RAY else contextlib.nullcontext()
    shard = in_blocks().iterator()
    with refusal:
        shard.iter_torch_batches(collate_fn=LiteralEvalFloat32Collate(), **{option: value})


@takes_device
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_ray_pins_and_moves_to_a_gpu():
    collate = LiteralEvalFloat32Collate()
    pinned = one_batch(in_blocks(), collate, pin_memory=True)
    assert all(tensor.is_pinned() for tensor in pinned.values())
    moved = one_batch(in_blocks(), collate, pin_memory=True, device="cuda")
    assert_same(moved, {name: tensor.cuda() for name, tensor in EXPECTED.items()})


@takes_device
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_is_the_same_gpu_in_rays_threads():
    seen, last = [], torch.cuda.device_count() - 1

    class Watching(LiteralEvalFloat32Collate):
        def collate_batch(self, batch_data):
            made = super().collate_batch(batch_data)
            seen.extend(tensor.device.index for tensor in made.values())
            return made

    torch.cuda.init()
    with torch.cuda.device(last):
        one_batch(in_blocks(), Watching(device="cuda"), device=f"cuda:{last}")
    assert set(seen) == {last}
