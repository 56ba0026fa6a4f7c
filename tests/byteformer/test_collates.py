import copy
import functools
import io
import subprocess
import sys
from argparse import Namespace

import numpy as np
import pytest
import soundfile
import torch
from PIL import Image
from torch.utils.data import DataLoader, default_collate

from tabcollate import CollateError
from tabcollate import byteformer as bf

IMAGE_STEPS = {
    "pil_save": bf.apply_pil_save,
    "shuffle_bytes": bf.apply_shuffle_bytes,
    "mask_positions": bf.apply_mask_positions,
    "random_uniform": bf.apply_random_uniform_noise,
    "byte_permutation": bf.apply_byte_permutation,
}
STEPS = {**IMAGE_STEPS, "torchaudio_save": bf.apply_torchaudio_save}
CHANNELS_LAST = Namespace(**{"common.channels_last": True})
same = functools.partial(torch.testing.assert_close, rtol=0, atol=0)


def images(sides=(4, 6, 5, 3)):
    return [
        {"samples": torch.rand(3, side, side), "targets": i + 1, "sample_id": 10 + i}
        for i, side in enumerate(sides)
    ]


def clips():
    return [
        {"samples": {"audio": torch.rand(1, n)}, "targets": n, "metadata": {"audio_fps": 8000}}
        for n in (5, 9, 2)
    ]


def file_of(tokens):
    return io.BytesIO(bytes(tokens[tokens != -1].tolist()))


def test_the_image_collate_runs_the_steps_in_order(enable):
    opts, batch = enable(**{step: {} for step in IMAGE_STEPS}), images()
    torch.manual_seed(1)
    result = bf.byteformer_image_collate_fn(batch, opts)
    torch.manual_seed(1)
    for step in [*IMAGE_STEPS.values(), bf.apply_padding]:
        batch = step(batch, opts)
    same(result, default_collate(batch))


def test_with_no_options_images_are_only_stacked():
    batch = images([4, 4])
    same(bf.byteformer_image_collate_fn(batch, Namespace()), default_collate(batch))


def test_the_audio_collate_pads_files_and_leaves_out_metadata(enable):
    batch = clips()
    result = bf.byteformer_audio_collate_fn(batch, enable(torchaudio_save={}))
    assert list(result) == ["samples", "targets"]
    assert result["targets"].tolist() == [5, 9, 2]
    for tokens, row in zip(result["samples"]["audio"], batch, strict=True):
        assert soundfile.read(file_of(tokens))[0].tolist() == row["samples"]["audio"][0].tolist()


@pytest.mark.slow
def test_spawned_workers_give_files_that_decode_and_errors_that_keep_their_place(enable):
    rows = images([4, 6, 5, 3, 2, 2])
    rows[5]["samples"] += 2
    collate_fn = functools.partial(bf.byteformer_image_collate_fn, opts=enable(pil_save={}))
    loader = DataLoader(
        rows, batch_size=2, num_workers=1, collate_fn=collate_fn, multiprocessing_context="spawn"
    )
    batches = iter(loader)
    files = [*next(batches)["samples"], *next(batches)["samples"]]
    for tokens, row in zip(files, rows[:4], strict=True):
        pixels = np.array(Image.open(file_of(tokens))).transpose(2, 0, 1)
        assert pixels.tolist() == (row["samples"] * 255).byte().tolist()
    with pytest.raises(CollateError, match="pixels") as caught:
        next(batches)
    assert (caught.value.column, caught.value.row) == ("samples", 1)
    assert list(batches) == []


@pytest.mark.slow
def test_a_worker_encodes_audio_as_the_main_process_does(enable):
    rows, opts = clips(), enable(torchaudio_save={"format": "mp3"})
    collate_fn = functools.partial(bf.byteformer_audio_collate_fn, opts=opts)
    (batch,) = DataLoader(
        rows, batch_size=3, num_workers=1, collate_fn=collate_fn, multiprocessing_context="spawn"
    )
    same(batch, collate_fn(rows))


@pytest.mark.parametrize("on", [False, True])
@pytest.mark.parametrize("name", bf.__all__)
def test_the_callers_rows_are_not_changed(enable, name, on):
    if "audio" in name:
        batch = clips() if on else clips()[:1]
    elif name.startswith("apply") and name != "apply_pil_save":
        batch = [{"samples": torch.arange(n)} for n in (9, 12)]
    else:
        batch = images([4, 4])
    steps = {step: {"enable": on} for step in STEPS}
    steps["shuffle_bytes"] |= {"mode": "window_shuffle", "window_size": 8}
    before = copy.deepcopy(batch)
    getattr(bf, name)(batch, enable(**steps))
    same(batch, before)


@pytest.mark.parametrize("step", STEPS.values())
def test_steps_are_off_by_default(step):
    assert step([{"other": 1}], Namespace()) == [{"other": 1}]


@pytest.mark.parametrize(
    ("step", "options"),
    [
        ("pil_save", {"enable": "false"}),
        ("pil_save", {"file_encoding": "GIF"}),
        ("pil_save", {"quality": 101, "file_encoding": "JPEG"}),
        ("shuffle_bytes", {"mode": "sideways"}),
        ("shuffle_bytes", {"stride": 0, "mode": "stride"}),
        ("shuffle_bytes", {"window_size": 2.5, "mode": "window_shuffle"}),
        ("mask_positions", {"keep_frac": 1.5}),
        ("mask_positions", {"keep_frac": float("nan")}),
        ("random_uniform", {"width_range": (5, -5)}),
        ("random_uniform", {"width_range": 5}),
        ("torchaudio_save", {"format": "ogg"}),
        ("torchaudio_save", {"encoding_dtype": "int8"}),
    ],
)
def test_a_bad_option_is_named_in_full(enable, step, options):
    with pytest.raises(CollateError, match=rf"_augmentation\.{step}\.{next(iter(options))} must"):
        STEPS[step]([], enable(**{step: options}))


def test_a_dict_of_options_is_not_ignored():
    with pytest.raises(CollateError, match="Namespace"):
        bf.apply_pil_save(images(), {"image_augmentation.pil_save.enable": True})


@pytest.mark.parametrize("name", [n for n in bf.__all__ if n.endswith("_fn") and "pyt" not in n])
@pytest.mark.parametrize(
    ("batch", "message"),
    [([], "empty"), ({"samples": [1]}, "list"), ([(1, 2)], "row 0: expected a dict")],
)
def test_what_is_no_list_of_dicts_is_refused(name, batch, message):
    with pytest.raises(CollateError, match=message):
        getattr(bf, name)(batch, Namespace())


def test_the_pytorch_collate_is_torchs():
    batch = [(1.5, "a"), (2.5, "b")]
    numbers, names = bf.pytorch_default_collate_fn(batch, Namespace(), anything=1)
    same(numbers, torch.tensor([1.5, 2.5], dtype=torch.float64))
    assert list(names) == ["a", "b"]


def test_the_default_collate_makes_python_floats_float32():
    wide = torch.ones(2, dtype=torch.float64)
    batch = [{"x": wide, "n": 1, "f": f, "in": {"f": f}, "s": "a"} for f in (1, 2.5)]
    result = bf.default_collate_fn(batch, Namespace())
    floats = torch.tensor([1, 2.5])
    assert result.pop("s") == ["a", "a"]
    same(
        result,
        {"x": wide.repeat(2, 1), "n": torch.tensor([1, 1]), "f": floats, "in": {"f": floats}},
    )
    assert batch[1]["in"] == {"f": 2.5}


@pytest.mark.parametrize("first", [np.float64(1), 1.0, 1])
def test_the_default_collate_keeps_numpys_float64(first):
    batch = [{"f": f, "in": {"f": f}} for f in (first, np.float64(0.1))]
    floats = torch.tensor([1, 0.1], dtype=torch.float64)
    same(bf.default_collate_fn(batch, Namespace()), {"f": floats, "in": {"f": floats}})


def test_rows_with_target_minus_one_are_left_out_unread():
    batch = images([4, 4, 4])
    batch[0] = {"samples": None, "targets": -1}
    batch[1]["targets"] = torch.tensor([2], dtype=torch.int16)
    expected = {
        "samples": torch.stack([row["samples"] for row in batch[1:]]),
        "targets": torch.tensor([2, 3]),
        "sample_id": torch.tensor([11, 12]),
    }
    same(bf.image_classification_data_collate_fn(batch, Namespace()), expected)


def test_leaving_out_every_row_keeps_the_shape():
    batch = [{**row, "targets": -1} for row in images([4, 4])]
    none = torch.zeros(0, dtype=torch.int64)
    expected = {"samples": torch.zeros(0, 3, 4, 4), "targets": none, "sample_id": none}
    same(bf.image_classification_data_collate_fn(batch, CHANNELS_LAST), expected)


def test_unlabeled_rows_all_get_target_zero():
    batch = images([4, 4])
    batch[0]["targets"] = -1
    del batch[1]["targets"]
    result = bf.unlabeled_image_data_collate_fn(batch, Namespace())
    same(result["targets"], torch.tensor([0, 0]))
    same(result["sample_id"], torch.tensor([10, 11]))


@pytest.mark.parametrize(
    "collate_fn", [bf.image_classification_data_collate_fn, bf.unlabeled_image_data_collate_fn]
)
def test_channels_last_changes_only_the_layout(collate_fn):
    batch = images([4, 4])
    plain, last = collate_fn(batch, Namespace()), collate_fn(batch, CHANNELS_LAST)
    assert plain["samples"].is_contiguous()
    assert last["samples"].is_contiguous(memory_format=torch.channels_last)
    same(plain, last)
    with pytest.raises(CollateError, match="channels_last"):
        collate_fn([{**batch[0], "samples": torch.zeros(4)}], CHANNELS_LAST)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("samples", torch.zeros(3, 5, 5)),
        ("targets", 1.5),
        ("targets", torch.ones(2)),
        ("sample_id", 2**63),
        ("sample_id", "cat"),
    ],
)
def test_errors_count_the_rows_that_were_left_out(key, value):
    batch = images([4, 4, 4])
    batch[0]["targets"] = -1
    batch[2][key] = value
    with pytest.raises(CollateError) as wrong:
        bf.image_classification_data_collate_fn(batch, Namespace())
    del batch[2][key]
    with pytest.raises(KeyError) as missing:
        bf.image_classification_data_collate_fn(batch, Namespace())
    assert {(each.value.column, each.value.row) for each in (wrong, missing)} == {(key, 2)}


WITHOUT_THE_EXTRA = """
import sys
sys.modules["PIL"] = sys.modules["soundfile"] = None
from argparse import Namespace
import torch
from tabcollate import byteformer as bf

image = [{"samples": torch.ones(1, 1, 2)}]
clip = [{"samples": {"audio": torch.ones(1, 2)}, "metadata": {"audio_fps": 8000}}]
on = {"image_augmentation.pil_save.enable": True, "audio_augmentation.torchaudio_save.enable": True}
flat = Namespace(**on, **{"image_augmentation.pil_save.file_encoding": "fCHW"})
print(bf.byteformer_image_collate_fn(image, flat)["samples"].tolist())
for step, batch in [(bf.apply_pil_save, image), (bf.apply_torchaudio_save, clip)]:
    try:
        step(batch, Namespace(**on))
    except ImportError as error:
        print(error)
"""


@pytest.mark.slow
def test_without_the_extra_only_the_encoders_fail_and_say_what_to_install():
    output = subprocess.check_output([sys.executable, "-c", WITHOUT_THE_EXTRA], text=True)
    flat, image, audio = output.splitlines()
    assert flat == "[[255, 255]]"
    assert "pip install Pillow" in image
    assert "pip install soundfile" in audio
    assert "pip install '.[byteformer]'" in image
