"""Random batches give what the installed release gives: `make test-release`."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
from release.random_batches import make_case, outcome

RELEASE = os.environ.get("TABCOLLATE_RELEASE")
CASES = 6000
# Labels such as "7.0" and 7 now find each other, and `[None 'a']` is two items.
RELABELLED = {
    84, 163, 510, 726, 732, 1107, 1187, 1976, 2150, 2173, 2243, 2372, 2393, 2680, 3044, 3169, 3293,
    3317, 3673, 3712, 4083, 4096, 4293, 4397, 4614, 4780, 5198, 5302, 5472, 5723, 5871, 5874
}  # fmt: skip
# What the release said of dicts and of lists of times as text, and of null lists' deep types.
NOW_READ = re.compile(r"""['"]a['"]: |\d{4}-\d\d-\d\d|axes but found|found the list None""")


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
        if "warned" in actual:
            actual["warned"] = [text for text in actual["warned"] if "separator=" not in text]
        if seed in RELABELLED:
            assert [key for key, _ in actual["outputs"]] == [key for key, _ in expected["outputs"]]
        elif "outputs" in expected:
            assert actual == expected or "nothing shows their width" in actual.get("error", ""), (
                seed
            )
        elif "outputs" in actual and not NOW_READ.search(expected["error"]):
            # The release also refused what is cut off.
            assert any(map(is_cut, make_case(seed)[1]["columns"].values())), seed
