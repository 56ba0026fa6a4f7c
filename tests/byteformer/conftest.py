from argparse import Namespace

import pytest
import torch


def _enable(**steps):
    """`enable(pil_save={"quality": 5})` turns that step on, with those options."""
    flat = {}
    for step, options in steps.items():
        group = "audio" if step == "torchaudio_save" else "image"
        for name, value in {"enable": True, **options}.items():
            flat[f"{group}_augmentation.{step}.{name}"] = value
    return Namespace(**flat)


@pytest.fixture(scope="session")
def enable():
    return _enable


@pytest.fixture(autouse=True)
def _seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield
