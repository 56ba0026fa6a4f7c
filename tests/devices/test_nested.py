"""`tabcollate.nested` on batches that lie on a device."""

import numpy as np
import pytest
import torch
from devices.support import TABLE, check_moved, collator, devices, needs_gpu

import tabcollate as tc
from tabcollate import nested

PADDED = {"items": tc.Pad(dtype=torch.int64, mask=True, lengths=True), "points": tc.Pad(length=3)}
WITH_LISTS = {**PADDED, "city": tc.Keep()}
JAGGED = {**WITH_LISTS, "learn": tc.Jagged(), "prices": tc.Jagged(like="learn")}
CHAINED = {"items": tc.Chain(offsets=True, lengths=True, batch_index=True, positions=True)}

ON_ROWS = {
    "select": lambda batch: nested.select_along_batch(batch, 2),
    "select by mask": lambda batch: nested.select_along_batch(batch, [True, False, True, True]),
    "slice": lambda batch: nested.slice_along_batch(batch, 1, 3),
    "reverse": lambda batch: nested.slice_along_batch(batch, None, None, -1),
    "index_select": lambda batch: nested.index_select_along_batch(batch, np.array([3, 0, 0])),
    "permute": lambda batch: nested.permute_along_batch(batch, [3, 1, 0, 2]),
    "shuffle": lambda batch: nested.shuffle_along_batch(batch, torch.Generator().manual_seed(0)),
    "chunk": lambda batch: nested.chunk_along_batch(batch, 3),
    "split": lambda batch: nested.split_along_batch(batch, [1, 3]),
    "cat": lambda batch: nested.cat_along_batch([batch, batch]),
    "pad": lambda batch: nested.pad_along_batch(batch, 2),
    "clone": nested.clone,
    "detach": nested.detach,
    "contiguous": nested.contiguous,
    "to": lambda batch: nested.to(batch, torch.float64),
}
ON_STEPS = {
    "select": lambda batch: nested.select_along_seq(batch, 1),
    "reverse": lambda batch: nested.slice_along_seq(batch, None, None, -1),
    "index_select": lambda batch: nested.index_select_along_seq(batch, [2, 0]),
    "index_select by row": lambda batch: nested.index_select_along_seq(batch, [[2], [0], [1], [1]]),
    "permute": lambda batch: nested.permute_along_seq(batch, [2, 0, 1]),
    "shuffle": lambda batch: nested.shuffle_along_seq(batch, torch.Generator().manual_seed(0)),
    "chunk": lambda batch: nested.chunk_along_seq(batch, 2),
    "split": lambda batch: nested.split_along_seq(batch, [1, 2]),
    "cat": lambda batch: nested.cat_along_seq([batch, batch]),
    "stack": lambda batch: nested.stack_along_seq([batch, batch]),
    "stack batches": lambda batch: nested.stack_along_batch([batch, batch]),
    "pad": lambda batch: nested.pad_along_seq(batch, 2, -1),
    "repeat": lambda batch: nested.repeat_along_seq(batch, 2),
    "clamp": lambda batch: nested.clamp(batch, 1, 2),
}
REDUCTIONS = ["sum", "mean", "prod", "amax", "amin"]
ORDERINGS = ["max", "min", "median", "argmax", "argmin", "sort", "argsort", "cumsum", "cumprod"]
ARITHMETIC = [
    *(f"{name}_along_{axis}" for name in REDUCTIONS + ORDERINGS for axis in ("batch", "seq")),
    *("abs", "exp", "log1p", "sin", "tanh"),
]


def check_operation(operation, columns, device, **tolerance):
    results = [operation(collator(columns, device=where)(TABLE)) for where in (device, "cpu")]
    check_moved(*results, device, **tolerance)


@devices
@pytest.mark.parametrize("name", ON_ROWS)
@pytest.mark.parametrize("columns", [PADDED, WITH_LISTS], ids=["tensors", "lists"])
def test_operations_on_rows(device, name, columns):
    check_operation(ON_ROWS[name], columns, device)


@needs_gpu
@pytest.mark.parametrize("name", ON_ROWS)
def test_operations_on_jagged_rows(name):
    check_operation(ON_ROWS[name], JAGGED, "cuda")


@needs_gpu
@pytest.mark.parametrize("part", [(-2,), (1, 2), (None, None, -1)], ids=str)
def test_jagged_rows_are_sliced_by_their_own_lengths(part):
    check_operation(
        lambda batch: nested.slice_along_seq(batch, *part), {"items": tc.Jagged()}, "cuda"
    )


@devices
@pytest.mark.parametrize("name", ON_STEPS)
def test_operations_on_steps(device, name):
    check_operation(ON_STEPS[name], {"items": tc.Pad(), "points": tc.Pad(length=3)}, device)


@devices
@pytest.mark.parametrize("name", ARITHMETIC)
def test_arithmetic(device, name):
    values = torch.randperm(12, generator=torch.Generator().manual_seed(0)).reshape(4, 3) / 4
    results = [getattr(nested, name)({"x": each}) for each in (values.to(device), values)]
    check_moved(*results, device, rtol=1e-5, atol=1e-6)


@devices
@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("mask_stays", [False, True])
def test_masked_reductions(device, name, mask_stays):
    on_cpu = collator({"items": tc.Pad(dtype=torch.int64, mask=True), "learn": tc.Pad()})(TABLE)
    mask, reduce = on_cpu.pop("items_mask"), getattr(nested, f"{name}_along_seq")
    result = reduce(nested.to(on_cpu, device), mask=mask if mask_stays else mask.to(device))
    check_moved(result, reduce(on_cpu, mask=mask), device, rtol=1e-6)


@needs_gpu
@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize(
    ("name", "index", "columns"),
    [
        ("select_along_batch", 2, JAGGED),
        ("select_along_batch", [True, False, True, True], JAGGED),
        ("select_along_batch", [[0, 1], [3, 3]], WITH_LISTS),
        ("index_select_along_batch", [3, 0, 0], JAGGED),
        ("permute_along_batch", [3, 1, 0, 2], JAGGED),
        ("select_along_seq", [2, 0], {"items": tc.Pad()}),
        ("index_select_along_seq", [[2], [0], [1], [1]], {"items": tc.Pad()}),
        ("permute_along_seq", [2, 0, 1], {"items": tc.Pad()}),
    ],
)
def test_an_index_may_be_on_the_gpu(device, name, index, columns):
    array, index = np.arange(12).reshape(4, 3), torch.tensor(index)
    batch, on_cpu = ({**collator(columns, device=d)(TABLE), "a": array} for d in (device, "cpu"))
    operation = getattr(nested, name)
    check_moved(operation(batch, index.cuda()), operation(on_cpu, index), device)


@needs_gpu
def test_a_cuda_generator_shuffles_every_leaf_alike():
    order = torch.randperm(4, generator=torch.Generator("cuda").manual_seed(1), device="cuda")
    batch, generator = collator(JAGGED, device="cuda")(TABLE), torch.Generator("cuda")
    shuffled = nested.shuffle_along_batch(batch, generator.manual_seed(1))
    check_moved(shuffled, collator(JAGGED)(TABLE.take(order.tolist())), "cuda")


@needs_gpu
@pytest.mark.parametrize("columns", [CHAINED, JAGGED], ids=["chained", "padded and jagged"])
def test_joined_cuda_batches_are_the_batch_of_all_their_rows(columns):
    parts = map(collator(columns, device="cuda"), [TABLE[:2], TABLE[2:]])
    joined = nested.cat_along_batch(parts, pad_value=0)
    expected = nested.cat_along_batch(map(collator(columns), [TABLE[:2], TABLE[2:]]), pad_value=0)
    check_moved(joined, expected, "cuda")
    for key, whole in collator(columns)(TABLE).items():
        if key.startswith("items"):
            assert joined[key].tolist() == whole.tolist()


@needs_gpu
@pytest.mark.parametrize(
    "columns",
    [
        CHAINED,
        {"items": tc.Chain(offsets="starts")},
        {"points": tc.Chain(lengths=True)},  # as many values as rows
        {"items": tc.CausalLM(packed=True)},
        {"sparse": tc.KeyedJagged(["items", "id"])},
    ],
)
def test_chained_cuda_values_are_not_taken_for_rows(columns):
    for batch in (collator(columns, device="cuda")(TABLE), nested.to(collator(columns)(TABLE), 0)):
        with pytest.raises(tc.CollateError, match="first axis is not the rows"):
            nested.slice_along_batch(batch, 0, 2)


@needs_gpu
def test_joining_batches_from_two_devices_names_the_key():
    with pytest.raises(tc.CollateError, match="device") as caught:
        nested.cat_along_batch([{"x": torch.ones(1)}, {"x": torch.ones(1).cuda()}])
    assert caught.value.column == "x"


@devices
@pytest.mark.parametrize(
    "move",
    [nested.to, lambda batch, device: nested.as_tensor(batch, device=device)],
    ids=["to", "as_tensor"],
)
def test_a_moved_batch_keeps_its_marks_and_shared_offsets(device, move):
    on_cpu = collator({**JAGGED, "bag": tc.Chain(source="items", offsets="starts")})(TABLE)
    batch = move(on_cpu, device)
    check_moved(batch, on_cpu, device)
    check_moved(batch["learn"] + batch["prices"], on_cpu["learn"] + on_cpu["prices"], device)


@needs_gpu
def test_a_cuda_batch_comes_back_to_the_cpu_and_to_numpy():
    batch, on_cpu = (
        collator(JAGGED, device=d, dtype=torch.bfloat16)(TABLE) for d in ("cuda", "cpu")
    )
    check_moved(nested.to(batch, "cpu"), on_cpu, "cpu")
    for actual, expected in zip(
        *(nested.to_numpy(b).values() for b in (batch, on_cpu)), strict=True
    ):
        np.testing.assert_equal(list(actual), list(expected))
