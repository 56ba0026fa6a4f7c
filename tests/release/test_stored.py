"""Programs and pickles of every release keep working."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import run_python
from release import fitted, stored

from tabcollate import LiteralEvalFloat32Collate

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/api.json"))
EXPECTED = {
    release / f"{name}.pickle": behaviour
    for release in RELEASES
    for name, behaviour in json.loads((release / "behaviour.json").read_text()).items()
}
PICKLES = list(EXPECTED)
SAVED = [path.with_suffix(".json") for path in PICKLES if path.stem in fitted.SAVED]
# Parameters as they were, whose new default has its upgrade step in the changelog.
NEW_DEFAULTS = [["lossy", "KEYWORD_ONLY", "'warn'"]]


def breaks(old, new):
    """Why a call that fits the old parameters might not fit the new ones."""
    positional = [each for each in old if each[1] != "KEYWORD_ONLY"]
    if new[: len(positional)] != positional:
        yield "positional parameters changed"
    yield from (f"{each[0]} changed" for each in old if each not in [*new, *NEW_DEFAULTS])
    for name, kind, default in new:
        if [name, kind, default] not in old and default is None and "VAR" not in kind:
            yield f"{name} is required"


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_every_public_name_keeps_its_signature(release):
    released, today = json.loads((release / "api.json").read_text()), stored.api()
    assert len(released) > 100
    assert released.keys() <= today.keys()
    for name, old in released.items():
        new = today[name]
        assert list(breaks(old.get("parameters", []), new.get("parameters", []))) == [], name
        assert old.get("value") == new.get("value"), name
        assert set(old.get("bases", [])) <= set(new.get("bases", [])), name


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_pickle_behaves_as_it_did(path):
    if np.__version__ < "2" and b"numpy._core" in path.read_bytes():
        pytest.skip("NumPy 2 wrote it, in a form that NumPy 1 can't read")
    loaded = pickle.loads(path.read_bytes())
    for each in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert json.loads(json.dumps(stored.behaviour(path.stem, each))) == EXPECTED[path]


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_file_behaves_as_it_did(path):
    cls = fitted.SAVED[path.stem]
    for reopen in (lambda each: each, lambda each: cls.from_config(each.to_config())):
        behaviour = stored.behaviour(path.stem, reopen(cls.load(path)))
        assert json.loads(json.dumps(behaviour)) == EXPECTED[path.with_suffix(".pickle")]


@pytest.mark.slow
def test_a_released_pickle_loads_before_anything_is_imported():
    paths = [str(path) for path in PICKLES if path.stem in ("dataset_of_tensors", "recipe_pad")]
    for path in paths:
        result = run_python(f"import pickle; pickle.load(open({path!r}, 'rb'))")
        assert result.returncode == 0, result.stderr
    assert paths


def test_a_released_subclass_keeps_its_own_attributes():
    loaded = pickle.loads((RELEASES[0] / "subclass.pickle").read_bytes())
    loaded(stored.BATCH)
    assert (loaded.errors, loaded.fit) == (["mine"], "mine")


def test_a_released_collator_keeps_its_options_for_bad_rows(capsys):
    loaded = pickle.loads((Path(__file__).parent / "038c764" / "skipping.pickle").read_bytes())
    for each in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert (each.errors, each.on_error, each.identify) == ("skip", print, ("id",))
        assert each.lossy == "warn"
        made = each({"id": ["a", "b"], "tag": ["t", "t"], "x": ["?", "0.1"]})
        assert stored.plain(made) == [["tag", "torch.int64 [3]"], ["x", "torch.float64 [[0.1]]"]]
        assert "row 0 (id='a')" in capsys.readouterr().out


def test_the_statistics_of_a_released_stack_go_by_name():
    collate = LiteralEvalFloat32Collate.load(Path(__file__).parent / "038c764" / "fitted.json")
    before = collate(fitted.TRAIN)["dense"]
    collate.columns["dense"] = replace(collate.columns["dense"], names=["s.p", "s.q", "age"])
    assert collate(fitted.TRAIN)["dense"].tolist() == before.roll(-1, 1).tolist()
