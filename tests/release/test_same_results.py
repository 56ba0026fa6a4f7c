"""Random batches give what the installed release gives: `make test-release`."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
from release.random_batches import make_case, outcome

from tabcollate import Stack, track_batch, track_mask
from tabcollate.sources.column import as_column
from tabcollate.sources.containers import as_batch
from tabcollate.sources.export import to_list

RELEASE = os.environ.get("TABCOLLATE_RELEASE")
CASES = 6000
# What the release read in one of two ways, with a warning.
NOW_REFUSED = re.compile("may be|another unit")
INEXACT = "can't be held exactly"


def warned_columns(warnings):
    return {text.partition(":")[0] for text in warnings}


def has_quantities(seed):
    recipes = make_case(seed)[1]["columns"].values()
    return any(isinstance(each, Stack) or getattr(each, "dtype", None) for each in recipes)


def has_changed(seed):
    """Whether the case meets one of two results that the changelog gives as corrected."""
    batch, options = make_case(seed)
    recipes = options["columns"].values()
    has_bools = re.search(r"\b(true|false)\b", repr(_cells(batch)), re.IGNORECASE)
    has_digits = any("0" in (getattr(each, "vocabulary", None) or ()) for each in recipes)
    is_tracked = any(each in (track_batch, track_mask) for each in recipes)
    return (has_bools and has_digits) or (is_tracked and "{'a':" in repr(_cells(batch)))


def _cells(batch):
    columns = as_batch(batch)
    return [to_list(as_column(columns.value(i))) for i in range(len(columns.names))]


@pytest.mark.skipif(not RELEASE, reason="TABCOLLATE_RELEASE is not set")
def test_random_batches():
    path = os.pathsep.join([str(Path(RELEASE).resolve()), str(Path(__file__).parents[1])])
    command = [sys.executable, "-m", "release.random_batches", "0", str(CASES)]
    run = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": path}, stdout=subprocess.PIPE, check=True
    )
    source, released = pickle.loads(run.stdout)
    assert Path(source).is_relative_to(Path(RELEASE).resolve())
    assert sum("outputs" in each for each in released) > CASES / 3
    for seed, expected in enumerate(released):
        actual = outcome(seed)
        if actual != expected and has_changed(seed):
            continue
        if "outputs" in expected and "outputs" in actual:
            assert actual["outputs"] == expected["outputs"], seed
            assert warned_columns(actual["warned"]) <= warned_columns(expected["warned"]), seed
            if not has_quantities(seed):
                lost = [text for text in expected["warned"] if "lossy=" in text]
                assert warned_columns(lost) <= warned_columns(actual["warned"]), seed
        elif "outputs" in expected:
            assert NOW_REFUSED.search(actual["error"]), seed
        elif "outputs" in actual:
            assert INEXACT in expected["error"], seed
            assert has_quantities(seed), seed
