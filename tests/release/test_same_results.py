"""Random batches give what the installed release gives: `make test-release`."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from release.random_batches import make_case, outcome

RELEASE = os.environ.get("TABCOLLATE_RELEASE")
CASES = 6000


def is_cut(recipe):
    return getattr(recipe, "max_length", None) is not None


@pytest.mark.skipif(not RELEASE, reason="TABCOLLATE_RELEASE is not set")
def test_random_batches():
    path = os.pathsep.join([str(Path(RELEASE).resolve()), str(Path(__file__).parents[1])])
    command = [sys.executable, "-m", "release.random_batches", "0", str(CASES)]
    run = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, stdout=-1, check=True)
    source, released = pickle.loads(run.stdout)
    assert Path(source).is_relative_to(Path(RELEASE).resolve())
    assert sum("outputs" in each for each in released) > CASES / 3
    for seed, expected in enumerate(released):
        actual = outcome(seed)
        if "outputs" in expected:
            assert actual == expected, seed
        elif "outputs" in actual:  # the release also refused what is cut off
            assert any(map(is_cut, make_case(seed)[1]["columns"].values())), seed
