"""A collator that is given a device."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import torch
from devices.support import TABLE, Collate, Doubled, check_moved, collator, devices, needs_gpu

import tabcollate as tc
from tabcollate import nested

ROUTINGS = {
    "default": dict.fromkeys(["age", "items", "points"]),
    "lone column": {"items": None},
    "fields": {"user": tc.Pad(mask=True)},
    "Pad": {"prices": tc.Pad(mask=True, lengths=True, valid=True, side="left", multiple=4)},
    "Pad in bfloat16": {"points": tc.Pad(dtype=torch.bfloat16, mask="seen")},
    "Chain": {"items": tc.Chain(offsets=True, lengths=True, batch_index=True, positions=True)},
    "Chain with marks": {"items": tc.Chain(offsets="starts", offsets_dtype=torch.int32)},
    "Jagged": {"items": tc.Jagged(dtype=torch.int64), "points": tc.Jagged(ndim=2)},
    "Pad alike": {"items": tc.Pad(max_length=2), "prices": tc.Pad(like="items")},
    "Stack": {"dense": tc.Stack(["age", "user.height"], fill=0, transform=tc.Log1p())},
    "Scalar": {"id": tc.Scalar(dtype=torch.int64), "age": tc.Scalar(valid=True)},
    "labels": {"city": tc.Scalar(vocabulary=tc.Hash(8)), "items": tc.Pad(vocabulary=tc.Hash(8))},
    "CausalLM": {"items": tc.CausalLM(loss_mask="learn")},
    "CausalLM packed": {"items": tc.CausalLM(packed=True, loss_mask="learn")},
    "KeyedJagged": {"sparse": tc.KeyedJagged(["items", "id"])},
    "MultiHot": {"items": tc.MultiHot(7)},
    "custom": {"items": Doubled()},
    "Keep": {"city": tc.Keep(), "age": tc.Scalar()},
}


def to_fit(**options):
    items = tc.Vocabulary()
    columns = {
        "dense": tc.Stack(["age"], transform=tc.Standardize(), fill=0),
        "city": tc.MultiHot(vocabulary=tc.Vocabulary()),
        "items": tc.Pad(vocabulary=items, mask=True),
        "bag": tc.Chain(source="items", vocabulary=items, offsets=True),
        "prices": tc.Jagged(transform=tc.Standardize(), fill=0),
    }
    return collator(columns, **options)


@devices
@pytest.mark.parametrize("name", ROUTINGS)
@pytest.mark.parametrize("rows", [4, 1, 0])
def test_every_output_of_every_recipe_moves(device, name, rows):
    batch, columns = TABLE[:rows], ROUTINGS[name]
    check_moved(collator(columns, device=device)(batch), collator(columns)(batch), device)


@devices
@pytest.mark.parametrize("recipe", [None, tc.Pad(mask=True), tc.Chain(offsets=True), tc.Jagged()])
def test_columns_that_are_collated_together_move(device, recipe):
    batch = TABLE.select(["prices"] * 40).rename_columns([f"x{n}" for n in range(40)])
    check_moved(Collate(rest=recipe, device=device)(batch), Collate(rest=recipe)(batch), device)


@devices
@pytest.mark.parametrize("container", [dict, pd.DataFrame])
def test_other_containers_and_wrapped_columns_move(device, container):
    batch = container({"x": ["[1, 2]", "[3]"], "y": [1, 2]})
    check_moved(Collate(device=device)(batch), Collate()(batch), device)
    wrapped = {"x": tc.pad8(batch["x"]), "mask": tc.track_mask8(batch["x"])}
    check_moved(Collate(device=device)(wrapped), Collate()(wrapped), device)


@devices
def test_the_plain_functions_take_a_device(device):
    value, batch = tc.collate_value_to_float32_tensor, tc.collate_batch_to_float32_tensors
    check_moved(value(["[1]", "[]"], device=torch.device(device)), value(["[1]", "[]"]), device)
    table = TABLE.select(["age", "items"])
    check_moved(batch(table, device=device), batch(table), device)


@devices
def test_a_fitted_collator_keeps_its_device_in_every_copy(device, tmp_path):
    fitted, on_cpu = to_fit(device=torch.device(device)).fit(TABLE), to_fit().fit(TABLE)
    fitted.save(tmp_path / "collate.json")
    for each in (
        fitted,
        Collate.load(tmp_path / "collate.json", device=device),
        Collate.from_config(fitted.to_config(), device=device),
        pickle.loads(pickle.dumps(fitted)),
        copy.deepcopy(fitted),
    ):
        assert each.output_spec() == on_cpu.output_spec()
        check_moved(each(TABLE), on_cpu(TABLE), device)
        check_moved(each(TABLE.to_pylist()[:1]), on_cpu(TABLE[:1]), device)


def test_a_collator_saved_for_a_gpu_serves_without_one(tmp_path):
    to_fit(device="cuda:0").fit(TABLE).save(tmp_path / "collate.json")
    loaded = Collate.load(tmp_path / "collate.json")
    assert "device" not in loaded.to_config()
    check_moved(loaded(TABLE), to_fit().fit(TABLE)(TABLE), "cpu")


@devices
@pytest.mark.parametrize("rows", [4, 1])
def test_jagged_columns_that_are_alike_can_be_added(device, rows):
    columns = {"items": tc.Jagged(), **dict.fromkeys(["prices", "learn"], tc.Jagged(like="items"))}
    totals = [
        batch["items"] + batch["prices"] * batch["learn"]
        for batch in (collator(columns, device=where)(TABLE[:rows]) for where in (device, "cpu"))
    ]
    check_moved(*totals, device)


@devices
@pytest.mark.parametrize(("errors", "rows"), [("skip", 2), ("missing", 3)])
def test_bad_rows_are_handled_as_on_the_cpu(device, errors, rows):
    batch = {"x": ["[1, 2]", "[oops", "[3]"], "y": [1, 2, 3], "name": ["a", "b", "c"]}
    columns = {"x": tc.Pad(mask=True), "j": tc.Jagged(source="x"), "name": tc.Keep()}
    met = []
    moved, on_cpu = (
        Collate(columns=columns, errors=errors, on_error=met.append, device=where)
        for where in (device, "cpu")
    )
    result = moved(batch)
    assert {(error.column, error.row) for error in met} == {("x", 1)}
    assert len(result["y"]) == rows
    check_moved(result, on_cpu(batch), device)
    assert moved.check(batch) == on_cpu.check(batch)


@devices
def test_a_subclass_hook_gets_its_tensor_on_the_device(device):
    class Halved(Collate):
        def collate_value_to_tensor(self, value):
            tensor = super().collate_value_to_tensor(value)
            assert tensor.device.type == self.device
            return tensor.half()

    batch, columns = TABLE.select(["age", "items"]), {"items": tc.Pad(mask=True)}
    moved, on_cpu = (Halved(columns=columns, device=where)(batch) for where in (device, "cpu"))
    assert moved["age"].dtype == torch.float16
    check_moved(moved, on_cpu, device)


def test_the_manuals_subclass_takes_the_gpu_if_there_is_one():
    class ForTraining(Collate):
        def __init__(self, **options):
            super().__init__(device="cuda" if torch.cuda.is_available() else "cpu", **options)

    batch, device = TABLE.select(["age", "items"]), "cuda" if torch.cuda.is_available() else "cpu"
    check_moved(ForTraining()(batch), Collate()(batch), device)


@needs_gpu
@pytest.mark.parametrize("device", ["cuda:0", 0, torch.device("cuda", 0)])
def test_a_gpu_may_be_named_in_any_way(device):
    columns = ROUTINGS["Jagged"]
    moved = Collate.from_config(collator(columns, device=device).to_config(), device=device)
    check_moved(moved(TABLE), collator(columns)(TABLE), "cuda")


def test_a_file_that_names_a_gpu_loads_on_the_cpu():
    loaded = Collate.from_config({"format": 1, "device": "cuda", "columns": {}})
    check_moved(loaded({"x": [1]}), {"x": torch.tensor([[1.0]])}, "cpu")


def test_a_subclass_chooses_its_device_when_it_is_loaded():
    class OnMeta(Collate):
        def __init__(self):
            super().__init__(device="meta")

    config = OnMeta().to_config()
    assert OnMeta.from_config(config)({"x": [1]})["x"].is_meta
    assert OnMeta.from_config(config, device="cpu")({"x": [1]})["x"].is_cpu


@needs_gpu
def test_cuda_is_the_gpu_that_was_current_when_the_collator_was_made_or_unpickled():
    last = torch.cuda.device_count() - 1
    torch.cuda.init()
    with torch.cuda.device(last):
        made = Collate(device="cuda")
        moved_here = pickle.loads(pickle.dumps(made))
    with torch.cuda.device(0):
        moved_away = pickle.loads(pickle.dumps(made))
    with ThreadPoolExecutor(1) as pool:  # a new thread starts on the first GPU, as Ray's do
        for collate, index in [(made, last), (moved_here, last), (moved_away, 0)]:
            assert pool.submit(collate, {"x": [1]}).result()["x"].device.index == index


@devices
@pytest.mark.parametrize("name", ROUTINGS)
def test_torchs_default_device_does_not_split_a_batch(device, name):
    expected = collator(ROUTINGS[name])(TABLE)
    with torch.device(device):
        on_cpu, moved = (collator(ROUTINGS[name], device=each)(TABLE) for each in ("cpu", device))
    check_moved(moved, expected, device)
    if name != "custom":  # which makes a tensor of its own
        check_moved(on_cpu, expected, "cpu")


@needs_gpu
def test_training_steps_give_the_losses_and_weights_of_the_cpu():
    def train(device):
        collate = to_fit(device=device).fit(TABLE)
        spec = collate.output_spec()
        torch.manual_seed(0)
        embed = torch.nn.Embedding(spec["items"].categories, 4, padding_idx=0)
        bag = torch.nn.EmbeddingBag(spec["bag"].categories, 4, include_last_offset=True)
        head = torch.nn.Linear(4 + 4 + 1 + spec["city"].shape[1], 1)
        model = torch.nn.ModuleList([embed, bag, head]).to(device)
        optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.05), []
        for _ in range(3):
            batch = collate(TABLE)
            features = [
                nested.sum_along_seq(embed(batch["items"]), mask=batch["items_mask"]),
                bag(batch["bag"], batch["bag_offsets"]),
                batch["dense"],
                batch["city"],
            ]
            spent = torch.nested.to_padded_tensor(batch["prices"], 0).sum(1)
            loss = (head(torch.cat(features, 1))[:, 0] - spent).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss)
        assert losses[-1] < losses[0]
        return losses, list(model.parameters())

    check_moved(train("cuda"), train("cpu"), "cuda", rtol=1e-4, atol=1e-5)
