"""Tensors that already lie on a device: as columns, as cells, as samples and as predictions."""

from argparse import Namespace

import pytest
import torch
from devices.support import TABLE, Collate, Doubled, check_moved, collator, devices, needs_gpu

import tabcollate as tc
from tabcollate import byteformer, nested
from tabcollate.loading.packing import pack, unpack


def rows_on(device, dtype=torch.float32, inner=()):
    rows = [torch.arange(1, n + 1).to(dtype) for n in (3, 0, 1)]
    return [row.reshape(-1, *[1] * len(inner)).repeat(1, *inner).to(device) for row in rows]


COLUMNS = {
    "vector": lambda device: torch.arange(3, device=device),
    "transposed": lambda device: torch.arange(6.0, device=device).reshape(2, 3).T,
    "bfloat16": lambda device: torch.ones(3, 2, dtype=torch.bfloat16, device=device),
    "gradients": lambda device: torch.ones(3, 2, device=device, requires_grad=True) * 2,
    "jagged": lambda device: torch.nested.nested_tensor(rows_on(device), layout=torch.jagged),
    "cells": rows_on,
    "integer cells": lambda device: rows_on(device, torch.int64),
    "bfloat16 cells": lambda device: rows_on(device, torch.bfloat16),
    "scalar cells": lambda device: list(torch.arange(3, device=device)),
    "lists of scalars": lambda device: [list(row) for row in rows_on(device)],
    "mixed cells": lambda device: [rows_on(device)[0], None, torch.ones(1)],
    "printed cells": lambda device: list(map(str, rows_on(device))),
}


@needs_gpu
@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize(
    "recipe",
    [None, tc.Pad(mask=True), tc.Jagged(), tc.Pad(vocabulary=tc.Hash(8)), tc.MultiHot(6)],
    ids=repr,
)
def test_cuda_columns_go_to_the_collators_device(name, recipe):
    expected = Collate(rest=recipe)({"x": COLUMNS[name]("cpu")})
    for device in ("cpu", "cuda"):
        result = Collate(rest=recipe, device=device)({"x": COLUMNS[name]("cuda")})
        check_moved(result, expected, device)


@needs_gpu
@pytest.mark.parametrize("name", COLUMNS)
def test_cuda_columns_can_be_fitted_on_parsed_and_held_in_a_dataset(name):
    def results(device):
        batch = {"x": COLUMNS[name](device)}
        collate = Collate(columns={"x": tc.Pad(transform=tc.Standardize())}).fit(batch)
        taken = tc.TableDataset(batch).__getitems__([2, 0])
        return collate.to_config(), collate(collate.parse(batch)), collate(taken)

    check_moved(results("cuda"), results("cpu"), "cpu")


@devices
def test_kept_cells_stay_where_they_are(device):
    cells = rows_on("cpu")
    check_moved(Collate(rest=tc.Keep(), device=device)({"x": cells}), {"x": cells}, "cpu")


@pytest.mark.parametrize("use", [Collate(), tc.uncollate])
def test_meta_tensors_have_no_values_to_read(use):
    with pytest.raises(tc.CollateError, match="meta device") as caught:
        use({"x": torch.ones(2, device="meta")})
    assert caught.value.column == "x"


SAMPLE_RECIPES = [
    tc.pad,
    tc.pad8,
    tc.chain,
    tc.track_mask,
    tc.track_mask8,
    tc.track_batch,
    tc.Pad(mask=True, lengths=True, valid=True, value=7, side="left"),
    tc.Pad(max_length=2, keep="last", fill=0, dtype=torch.float64),
    tc.Chain(offsets=True, lengths=True, batch_index=True, positions=True),
    tc.Chain(offsets="starts"),
    tc.Chain(max_length=2),  # as many values as rows, so they are marked
    tc.Jagged(),
    tc.Keep(),
]


@devices
@pytest.mark.parametrize("recipe", SAMPLE_RECIPES, ids=repr)
@pytest.mark.parametrize(
    ("dtype", "inner"), [(torch.int64, ()), (torch.bfloat16, ()), (torch.float32, (2,))], ids=str
)
def test_samples_stay_on_their_device(device, recipe, dtype, inner):
    def collated(where):
        rows = rows_on(where, dtype, inner)
        return tc.collate([{"x": recipe(row), "plain": (row.sum(), "text")} for row in rows])

    check_moved(collated(device), collated("cpu"), device)


@devices
@pytest.mark.parametrize(
    "wrap",
    [
        lambda row: tc.Scalar(valid=True)(row.sum()),
        lambda row: tc.Stack(["a", "b"])({"a": row.sum(), "b": row.new_ones(2)}),
        lambda row: tc.pad({"a": row, "b": [row, row], "c": row.sum()}),
        lambda row: tc.Pad(mask=True)(row if len(row) else None),
        lambda row: tc.pad(row.cpu() if row.device.type == "cuda" and len(row) == 3 else row),
        lambda row: tc.chain({"a": row} if len(row) else {}, allow_missing_keys=True),
        lambda row: tc.track_mask2d(row[:, None] * row),
    ],
    ids=["Scalar", "Stack", "members", "missing", "two devices", "keys", "2-D mask"],
)
def test_samples_of_other_forms_stay_on_their_device(device, wrap):
    results = [tc.collate([{"x": wrap(row)} for row in rows_on(each)]) for each in (device, "cpu")]
    check_moved(*results, device)


@needs_gpu
@pytest.mark.parametrize("form", [torch.clone, list], ids=["tensor", "list of scalars"])
@pytest.mark.parametrize(
    "recipe",
    [tc.Pad(vocabulary=tc.Hash(8), mask=True), tc.Jagged(vocabulary=tc.Hash(8)), tc.track_mask],
    ids=repr,
)
def test_the_codes_and_masks_of_cuda_samples_are_on_the_gpu(form, recipe):
    def collated(device):
        return tc.collate([{"x": recipe(form(row))} for row in rows_on(device, torch.int64)])

    check_moved(collated("cuda"), collated("cpu"), "cuda")


@pytest.mark.parametrize("recipe", [tc.Chain(max_length=2), tc.Chain(offsets="starts")], ids=repr)
def test_chained_samples_with_gradients_are_not_taken_for_rows(recipe):
    batch = tc.collate([{"x": recipe(row.requires_grad_())} for row in rows_on("cpu")])
    with pytest.raises(tc.CollateError, match="chained values"):
        nested.slice_along_batch(batch, 0, 2)


@needs_gpu
@pytest.mark.parametrize("recipe", [tc.pad, tc.chain, tc.Jagged()], ids=repr)
def test_gradients_reach_cuda_samples(recipe):
    def gradients(device):
        rows = [row.requires_grad_() for row in rows_on(device)]
        result = tc.collate([recipe(row) for row in rows])
        (result.values() if result.is_nested else result).square().sum().backward()
        return [row.grad for row in rows]

    check_moved(gradients("cuda"), [2 * row for row in rows_on("cpu")], "cuda")


@devices
@pytest.mark.parametrize("recipe", [Doubled(), tc.Pad(transform=tc.Log1p())], ids=repr)
def test_recipes_that_work_in_numpy_refuse_samples_on_a_device(device, recipe):
    with pytest.raises(tc.CollateError, match=r"detach\(\).cpu\(\)") as caught:
        tc.collate([{"x": recipe(row)} for row in rows_on(device)])
    assert caught.value.column == "x"


@needs_gpu
def test_errors_about_cuda_samples_name_the_sample():
    with pytest.raises(tc.CollateError) as too_large:
        tc.collate([{"x": tc.Pad(dtype=torch.int8)(torch.tensor([n]).cuda())} for n in (1, 300)])
    with pytest.raises(tc.CollateError) as apart:
        tc.collate([{"x": torch.ones(2).cuda()}, {"x": torch.ones(2)}])
    assert {(each.value.column, each.value.row) for each in (too_large, apart)} == {("x", 1)}


@needs_gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_predictions_come_back_from_the_gpu(dtype):
    columns = {
        "id": tc.Scalar(dtype=torch.int64),
        "city": tc.Keep(),
        "age": tc.Scalar(valid=True, fill=0),
        "padded": tc.Pad(source="items", mask=True),
        "chained": tc.Chain(source="items", offsets=True),
        "jagged": tc.Jagged(source="items"),
    }
    batch = collator(columns, device="cuda", dtype=dtype)(TABLE)
    weight = torch.ones((), device="cuda", dtype=dtype, requires_grad=True)
    scores = {key: batch[key] * weight for key in ("age", "padded", "chained", "jagged")}
    table = tc.uncollate(
        {"id": batch["id"], "city": batch["city"], **scores, "rows": batch["jagged"].unbind()},
        masks={"age": batch["age_valid"], "padded": batch["padded_mask"]},
        offsets={"chained": batch["chained_offsets"]},
    )
    items = [[1, 2, 3], [], [4], [5, 6]]
    assert table.to_pydict() == {
        **TABLE.select(["id", "city", "age"]).to_pydict(),
        **dict.fromkeys(["padded", "chained", "jagged", "rows"], items),
    }


@needs_gpu
def test_a_narrowed_jagged_prediction_comes_back_from_the_gpu():
    dense, lengths = torch.arange(6.0).reshape(2, 3).cuda(), torch.tensor([2, 1]).cuda()
    narrowed = torch.nested.narrow(dense, 1, torch.zeros_like(lengths), lengths, torch.jagged)
    assert tc.uncollate({"x": narrowed})["x"].to_pylist() == [[0, 1], [3]]


@needs_gpu
def test_a_vocabulary_decodes_cuda_codes():
    labels = tc.Vocabulary(["Oslo", "Rome"])
    columns = {
        "city": tc.Scalar(vocabulary=labels),
        "j": tc.Jagged(source="city", vocabulary=labels),
    }
    batch = collator(columns, device="cuda")(TABLE)
    assert labels.decode(batch["city"]) == TABLE["city"].to_pylist()
    assert labels.decode(batch["j"]) == [["Oslo"], ["Rome"], [], ["Oslo"]]


@needs_gpu
def test_a_cuda_batch_is_packed_as_one_on_the_cpu():
    columns = {
        "points": tc.Pad(dtype=torch.bfloat16, mask=True),
        "items": tc.Jagged(),
        "prices": tc.Jagged(like="items"),
        "learn": tc.Chain(offsets="starts"),
    }
    on_cpu = collator(columns)(TABLE)
    packed = pack(collator(columns, device="cuda")(TABLE))
    assert packed == pack(on_cpu)
    batch = nested.to(unpack(memoryview(packed)), "cuda")
    check_moved(batch, on_cpu, "cuda")
    check_moved(batch["items"] + batch["prices"], on_cpu["items"] + on_cpu["prices"], "cuda")


def options(step, **values):
    values = {"enable": True, **values}
    return Namespace(**{f"image_augmentation.{step}.{key}": each for key, each in values.items()})


@needs_gpu
@pytest.mark.parametrize(
    "opts",
    [
        Namespace(),
        *(
            options("shuffle_bytes", mode=mode, stride=3, window_size=3)
            for mode in (
                "reverse",
                "random_shuffle",
                "cyclic_half_length",
                "stride",
                "window_shuffle",
            )
        ),
        options("mask_positions"),
        options("byte_permutation"),
        options("random_uniform", width_range=(3, 3)),  # the GPU has a generator of its own
    ],
)
def test_byteformers_steps_keep_bytes_on_the_gpu(opts):
    def collated(device):
        torch.manual_seed(0)
        rows = [{"samples": torch.arange(n, 255, dtype=torch.uint8).to(device)} for n in (0, 244)]
        return byteformer.byteformer_image_collate_fn(rows, opts)

    check_moved(collated("cuda"), collated("cpu"), "cuda")


@needs_gpu
@pytest.mark.parametrize("encoding", ["fCHW", "fHWC", "PNG"])
def test_byteformer_encodes_cuda_images(encoding):
    images, opts = torch.rand(2, 3, 4, 4), options("pil_save", file_encoding=encoding)
    results = [
        byteformer.byteformer_image_collate_fn([{"samples": each} for each in batch], opts)
        for batch in (images.cuda(), images)
    ]
    check_moved(*results, "cpu")


@devices
def test_byteformer_pads_audio_and_stacks_images_on_their_device(device):
    def collated(where):
        audio = [{"samples": {"audio": row}} for row in rows_on(where)]
        image = torch.arange(12.0, device=where).reshape(3, 2, 2)
        images = [{"samples": image + n, "targets": n, "sample_id": n} for n in (-1, 0, 1)]
        opts = Namespace(**{"common.channels_last": True})
        return (
            byteformer.byteformer_audio_collate_fn(audio, opts),
            byteformer.image_classification_data_collate_fn(images, opts)["samples"],
            byteformer.default_collate_fn(images, opts)["samples"],
        )

    check_moved(collated(device), collated("cpu"), device)
