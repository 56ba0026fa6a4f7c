"""Saved collators are stored data, and loading one runs nothing."""

import dataclasses
import datetime
import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from helpers import run_python, same

from tabcollate import (
    Chain,
    CollateError,
    Drop,
    Hash,
    KeyedJagged,
    Log1p,
    MultiHot,
    Pad,
    Scalar,
    Stack,
    Standardize,
    Vocabulary,
    extend,
)
from tabcollate import LiteralEvalFloat32Collate as Collate

SAMPLE = Path(__file__).with_name("format_1.json")
TRAIN = {
    "age": [20, 30, None],
    "emb": ["[1, 2]", "[3, 5]", None],
    "user": ["foo", "bar", None],
    "genres": ["a|b", "b", "c|b"],
    "items": [[1, 2, 3], [2, 3], [3]],
    "prices": ["1 2 3", "4 5", "6"],
    "day": [datetime.date(2024, 1, 5), None, datetime.date(2024, 1, 6)],
    "raw": [np.float32([1, 2]).tobytes(), None, b""],
    "type": [1.5, 2.5, 3.5],
    0: [1, 2, 3],
    "m": [{"a": [1]}, {"a": []}, None],
}


def halved(values):
    return values / 2


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class Scaled(extend.SequenceRecipe):
    by: tuple = (1,)

    def layout(self, rows):
        return extend.pad(rows) * self.by[0]


CUSTOM = {"halved": halved, "Scaled": Scaled}


def fitted():
    items = Vocabulary(unknown_buckets=2)
    columns = {
        "dense": Stack(["age", "emb"], transform=[Log1p(), Standardize()], fill=0),
        "user": Scalar(vocabulary=Hash(1000, seed=1), valid="known"),
        "genres": MultiHot(vocabulary=Vocabulary(max_size=2)),
        "history": Pad(source="items", take=slice(-1), vocabulary=items, max_length=5, side="left"),
        "prices": Pad(take=slice(-1), like="history", transform=halved, value=-math.inf),
        "target": Scalar(source="items", take=-1, vocabulary=items, absent="skip"),
        "sparse": KeyedJagged(["items", "user"], vocabulary={"items": items, "user": Hash(9)}),
        "own": Scaled(source="items", by=(3, 4)),
        "day": Scalar(vocabulary={datetime.date(2024, 1, 5): 4, b"\xff": 5}, unknown=6, fill=7),
        "raw": Chain(frombuffer="<f4", offsets=True, offsets_dtype=torch.int32),
    }
    return Collate(columns=columns, dtype=torch.float64, errors="skip", identify=["user"]).fit(
        TRAIN
    )


def test_the_sample_of_format_1_opens_and_gives_what_it_gave():
    collate = Collate.load(SAMPLE, custom=CUSTOM)
    expected = json.loads(SAMPLE.with_name("format_1_outputs.json").read_text())
    actual = {
        str(key): [
            str(value.dtype),
            value.double().nan_to_num(-99, neginf=-98).round(decimals=9).tolist(),
        ]
        for key, value in collate(TRAIN).items()
    }
    assert actual == expected
    same(collate.fit(TRAIN)(TRAIN), fitted()(TRAIN))


def test_every_way_of_storing_it(tmp_path):
    collate = fitted()
    config = collate.to_config()
    torch.save({"collate": config}, tmp_path / "checkpoint.pt")
    collate.save(tmp_path / "collate.json")
    copies = [
        Collate.from_config(torch.load(tmp_path / "checkpoint.pt")["collate"], custom=CUSTOM),
        Collate.from_config(yaml.safe_load(yaml.safe_dump(config, sort_keys=False)), custom=CUSTOM),
        Collate.load(tmp_path / "collate.json", custom=CUSTOM),
        pickle.loads(pickle.dumps(collate)),
    ]
    assert json.loads(json.dumps(config, allow_nan=False)) == config
    for loaded in copies:
        assert (loaded.columns, loaded.to_config()) == (collate.columns, config)
        assert loaded.columns["history"].vocabulary is loaded.columns["target"].vocabulary
        same(loaded(TRAIN), collate(TRAIN))


def test_a_config_by_hand():
    text = """
    format: 1
    rest: {type: Drop}
    columns:
      type: {type: Scalar, vocabulary: {type: Vocabulary, labels: [a, 7]}}
      x: {type: Pad, dtype: int64, take: {type: slice, start: 1}, max_length: [2]}
    """
    made = Collate.from_config(yaml.safe_load(text))({"type": ["7"], "x": ["1 2 3 4"], "y": ["?"]})
    assert {key: value.tolist() for key, value in made.items()} == {"type": [4], "x": [[2, 3]]}


@pytest.mark.slow
def test_a_new_process_without_ray_serves_each_row_as_it_was_trained(tmp_path):
    columns = {
        key: recipe
        for key, recipe in fitted().columns.items()
        if key in ("dense", "user", "genres", "target")
    }
    collate = Collate(columns=columns, rest=Drop()).fit(TRAIN)
    collate.save(tmp_path / "collate.json")
    requests = [
        {name: TRAIN[name][row] for name in ("age", "emb", "user", "genres", "items")}
        for row in range(3)
    ]
    result = run_python(
        "import json, sys; sys.modules['ray'] = None\n"
        "from tabcollate import LiteralEvalFloat32Collate as Collate\n"
        f"collate = Collate.load({str(tmp_path / 'collate.json')!r})\n"
        f"batches = [collate([request]) for request in {requests}]\n"
        "print(json.dumps([{k: v[0].tolist() for k, v in each.items()} for each in batches]))"
    )
    assert result.returncode == 0, result.stderr
    batch = collate(TRAIN)
    assert json.loads(result.stdout) == [
        {key: batch[key][row].tolist() for key in batch} for row in range(3)
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "later release"),
        ({"format": None}, "no config"),
        ({"colums": {}}, "unknown key 'colums'"),
        ({"columns": {"x": {"type": "Pad", "lenght": 1}}}, "'x'.*unknown key 'lenght'"),
        ({"columns": {"x": {"type": "os.system"}}}, "unknown"),
        ({"columns": {"x": {"type": "custom", "name": "os.system"}}}, "never imported"),
        ({"columns": {"x": {"type": "Stack"}}}, "damaged"),
        ({"columns": {"x": {"type": "Hash", "buckets": 1}}}, "expected a recipe"),
        (
            {"columns": {"x": {"type": "Pad", "vocabulary": {"type": "shared", "name": "v"}}}},
            "has no 'v'",
        ),
        ({"columns": [1]}, "damaged"),
        (
            {
                "fitted": {
                    "unrouted": {"x": {"ndim": "a"}},
                    "added": [],
                    "changed": {},
                    "learnt": [],
                }
            },
            "ndim must be",
        ),
        ({"errors": "ignore"}, "errors must be"),
    ],
)
def test_a_wrong_config_is_a_clear_error(change, message):
    with pytest.raises(CollateError, match=message):
        Collate.from_config({"format": 1} | change)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        SAMPLE.read_bytes()[:500],
        b"\x80\x04K\x01.",
        b"[" * 10**5,
        b"[]",
    ],
    ids=range(5),
)
def test_a_damaged_file(content, tmp_path):
    (tmp_path / "collate.json").write_bytes(content)
    with pytest.raises(CollateError, match=r"damaged|no config"):
        Collate.load(tmp_path / "collate.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved(encoding, tmp_path):
    (tmp_path / "collate.json").write_text(SAMPLE.read_text(), encoding, newline="\r\n")
    assert (
        Collate.load(tmp_path / "collate.json", custom=CUSTOM).to_config()
        == Collate.load(SAMPLE, custom=CUSTOM).to_config()
    )


def test_a_failed_save_leaves_the_old_file_whole(tmp_path):
    resource, path = pytest.importorskip("resource"), tmp_path / "collate.json"
    Collate().save(path)
    old = path.read_bytes()
    with pytest.raises(CollateError, match=r"'x'.*def"):
        Collate(columns={"x": Pad(transform=lambda values: values)}).save(path)
    collate, limits = fitted(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))  # as a full disk would
    try:
        with pytest.raises(OSError, match="too large"):
            collate.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (old, [path])


def test_a_subclass_loads_as_itself_and_keeps_its_own_names():
    class Mine(Collate):
        lossy = "warn"

        def __init__(self):
            super().__init__(lossy="allow")
            self.fit = self.save = "mine"

    loaded = Mine.from_config(Mine().to_config())
    assert (type(loaded), loaded.lossy, loaded.fit) == (Mine, "allow", "mine")
    same(loaded({"x": [1]})["x"], [[1]])


@pytest.mark.parametrize("lossy", ["raise", "warn", "allow"])
def test_lossy_is_stated_unless_it_is_the_default(lossy):
    config = Collate(lossy=lossy).to_config()
    assert config.get("lossy") == (None if lossy == "raise" else lossy)
    assert Collate.from_config(config).lossy == lossy


def test_an_argument_that_outranks_the_class_is_saved():
    class Skipping(Collate):
        errors, identify = "skip", ("id",)

    loaded = Skipping.from_config(Skipping(errors="raise", identify=()).to_config())
    assert (loaded.errors, loaded.identify) == ("raise", ())


def test_a_subclass_with_a_hook_is_not_loaded_as_its_base():
    class Scaling(Collate):
        def collate_value_to_tensor(self, value):
            return super().collate_value_to_tensor(value) / 178

    class Plain(Collate):
        lossy = "warn"

    config = Scaling().fit({"x": [178]}).to_config()
    with pytest.raises(CollateError, match=r"'Scaling'.*\"class\""):
        Collate.from_config(config)
    renamed = type("Renamed", (Collate,), dict(vars(Scaling)) | {"__init__": Collate.__init__})
    assert type(renamed.from_config(config | {"class": "Renamed"})) is renamed
    same(type("Derived", (Scaling,), {}).from_config(config)({"x": [178]})["x"], [[1]])
    assert Collate.from_config(Plain().to_config()).lossy == "warn"


def test_a_path_in_the_home_folder_and_errors_that_name_it(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Collate(lossy="warn").save("~/x.json")
    assert (tmp_path / "x.json").exists()
    assert Collate.load("~/x.json").lossy == "warn"
    for path, error in [("~/no/x.json", FileNotFoundError), (str(tmp_path), IsADirectoryError)]:
        with pytest.raises(error) as caught:
            Collate().save(path)
        assert (caught.value.filename, caught.value.filename2) == (path, None)


def test_a_short_config_that_stands_for_vast_data_is_refused():
    levels = "".join(f"  - &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
    with pytest.raises(CollateError, match="aliases"):
        Collate.from_config(yaml.safe_load(f"format: 2\nidentify:\n  - &a0 [x]\n{levels}"))
    stack = {"type": "Stack", "names": ["a"], "fill": 0, "widths": {"a": 10**12}}
    with pytest.raises(CollateError, match="16,777,216 wide"):
        Collate.from_config({"format": 2, "columns": {"s": stack}})
    step = {"type": "Standardize", "mean": [0, 0], "std": 1, "sources": {"a": 10**12, "b": 1}}
    for config, message in [
        ({"columns": {"s": {"type": "Stack", "names": ["b", "a"], "transform": step}}}, "as wide"),
        ({"fitted": {"seen": {"s": {"s": {"inner": [10**12]}}}}}, "inner sizes"),
    ]:
        with pytest.raises(CollateError, match=message):
            Collate.from_config({"format": 2} | config)
    shared = yaml.safe_load("{format: 2, columns: {a: &p {type: Pad, length: 2}, b: *p}}")
    assert Collate.from_config(shared).columns == dict.fromkeys("ab", Pad(length=2))
