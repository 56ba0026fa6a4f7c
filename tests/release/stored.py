"""What is kept of a release: its public names, and objects as it pickles them.

Run this with the release on the path to write its folder: `python -m release.stored FOLDER`.
"""

import datetime
import importlib
import inspect
import json
import pickle
import sys
from pathlib import Path

import pyarrow as pa
import torch
from release import fitted

import tabcollate as tc

MODULES = ["", ".report", ".nested", ".byteformer", ".extend", ".ray_data"]
SPECIAL_METHODS = ["__call__", "__getitem__", "__getitems__", "__iter__", "__len__"]
RECIPE_METHODS = ["layout", "sources", "aligned", "masks", "categories"]  # the others are private

BATCH = {
    "ids": ["[1, 2, 3]", "", "[4]"],
    "tags": ["['a', 'x']", "b", None],
    "grid": [[[1, 2], [3]], [], [[4]]],
    "age": [31.0, None, 45.0],
    "day": ["1970-01-03", None, "1970-01-01"],
    "raw": [b"\x01\x02", b"", b"\x03"],
}


class Scaled(tc.LiteralEvalFloat32Collate):
    """Has attributes of its own under names that later releases may want."""

    def __init__(self, scale):
        super().__init__(columns={"ids": tc.pad8, "age": None}, rest=tc.Drop())
        self.scale, self.errors, self.fit = scale, ["mine"], "mine"

    def collate_value_to_tensor(self, value):
        return super().collate_value_to_tensor(value) * self.scale


def recipes():
    """Each with the column that it is tried on."""
    int64 = torch.int64
    return {
        "pad": ("ids", tc.Pad(dtype=int64, length=2, keep="last", side="left", mask=True)),
        "pad_grid": ("grid", tc.Pad(multiple=(2, 4), max_length=(None, 1), value=-1, valid=True)),
        "pad_labels": ("tags", tc.Pad(vocabulary=["a", "b"], unknown=2, lengths=True)),
        "pad_bytes": ("raw", tc.Pad(frombuffer="uint8", dtype=torch.bfloat16)),
        "chain": ("tags", tc.Chain(vocabulary={"a": 7}, unknown=0, offsets=True, positions=True)),
        "jagged": ("ids", tc.Jagged(max_length=2)),
        "scalar": ("day", tc.Scalar(dtype=int64, time_unit="D", fill=-1, valid=True)),
        "stack": ("age", tc.Stack(["age"], fill=0, dtype=torch.float64)),
        "keep": ("tags", tc.Keep()),
        "drop": ("tags", tc.Drop()),
        "pad2d8": ("grid", tc.pad2d8),
        "track_mask": ("ids", tc.track_mask8),
        "track_batch": ("ids", tc.track_batch),
    }


def _error():
    try:
        tc.LiteralEvalFloat32Collate()({"x": ["[1]", "[1, y]"]})
    except tc.CollateError as error:
        return error


def _error_about_fields():
    try:
        tc.collate_value_to_float32_numpy([{"a": 1}])
    except tc.CollateError as error:
        return error


def _tensors_read_without_ray():
    metadata = {"ARROW:extension:name": "ray.data.arrow_tensor_v2"}
    metadata["ARROW:extension:metadata"] = "[2, 2]"
    field = pa.field("x", pa.list_(pa.int64()), metadata=metadata)
    return pa.table([[[1, 2, 3, 4]]], schema=pa.schema([field]))


def objects():
    routing = {name: recipes()[key][1] for name, key in [("ids", "pad"), ("tags", "chain")]}
    collator = tc.LiteralEvalFloat32Collate(
        columns={**routing, "m": tc.Stack(["age"], fill=0), "grid": None},
        rest=tc.Drop(),
        dtype=torch.bfloat16,
        lossy="raise",
        max_padding_bytes=999,
    )
    collator(BATCH)  # so that it has whatever it caches
    return {
        "collator": collator,
        "subclass": Scaled(2),
        **{f"recipe_{name}": recipe for name, (_, recipe) in recipes().items()},
        "wrapped": tc.chain({"a": [1, 2]}, allow_missing_keys=True),
        "dataset": tc.TableDataset({name: BATCH[name] for name in ("ids", "age")}),
        "dataset_of_objects": tc.TableDataset({"x": [1, "[2, 3]", datetime.date(1970, 1, 5)]}),
        "dataset_of_tensors": tc.TableDataset(_tensors_read_without_ray()),
        "report": tc.describe({"ids": BATCH["ids"], "bad": ["1", "2", "ask"]}),
        **fitted.objects(),
        "error": _error(),
        "error_about_fields": _error_about_fields(),
    }


def plain(value):
    """Collated output as JSON data."""
    if isinstance(value, dict):
        return [[key, plain(each)] for key, each in value.items()]
    if isinstance(value, list):
        return list(map(plain, value))
    if not isinstance(value, torch.Tensor):
        return value
    rows = [row.tolist() for row in value.unbind()] if value.is_nested else value.tolist()
    return f"{value.dtype} {rows}"


def behaviour(name, stored):
    """What a loaded object does, as JSON data."""
    collate = tc.LiteralEvalFloat32Collate
    if name in fitted.BEHAVIOUR:
        return plain(fitted.BEHAVIOUR[name](stored))
    if name.startswith("recipe_"):
        column, made = recipes()[name.removeprefix("recipe_")]
        result = collate(columns={column: stored})({column: BATCH[column]})
        return [repr(stored), stored == made, hash(stored) == hash(made), plain(result)]
    if name.startswith("dataset"):
        return [len(stored), plain(collate()(stored.__getitems__(range(len(stored)))))]
    if name.startswith("error"):
        return [isinstance(stored, tc.CollateError), stored.column, stored.row, str(stored)]
    if name == "wrapped":
        return plain(tc.collate([stored, tc.chain({"b": [3]}, allow_missing_keys=True)]))
    if name == "report":
        return [stored.to_dict(), stored.code, plain(collate(columns=stored.columns)(stored.data))]
    return [stored.lossy, stored.max_padding_bytes, plain(stored(BATCH))]


def _parameters(function):
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def _is_ours(member):
    return getattr(getattr(member, "fget", member), "__module__", "").startswith("tabcollate")


def api():
    """Each public name, with its parameters, its base classes or its value."""
    found = {}
    for module in (importlib.import_module(f"tabcollate{name}") for name in MODULES):
        for name in (name for name in module.__all__ if not name.startswith("_")):
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = {}
            if not callable(value):
                found[path]["value"] = repr(value)
            elif not isinstance(value, type) or _is_ours(value.__init__):
                found[path]["parameters"] = _parameters(value)
            if name == "Ragged":  # after `values` and `offsets` come the engine's own
                del found[path]["parameters"][2:]
            if isinstance(value, type):
                bases = (base for base in value.__mro__ if not _is_ours(base))
                found[path]["bases"] = [b.__name__ for b in bases if "ray" not in b.__module__]
                for key, member in inspect.getmembers(value, lambda m: not isinstance(m, type)):
                    is_named = not issubclass(value, tc.Recipe) or key in RECIPE_METHODS
                    if key in SPECIAL_METHODS or (is_named and not key.startswith("_")):
                        if inspect.isfunction(member) and _is_ours(member):
                            found[f"{path}.{key}"] = {"parameters": _parameters(member)}
                        elif isinstance(member, property) and _is_ours(member):
                            found[f"{path}.{key}"] = {}
    return found


def write(folder):
    folder.mkdir(exist_ok=True)
    results = {}
    for name, stored in objects().items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(stored))
        if name in fitted.SAVED:
            stored.save(folder / f"{name}.json")
        results[name] = behaviour(name, stored)
    for name, entries in {"api": api(), "behaviour": results}.items():
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        (folder / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    importlib.import_module("release.stored").write(Path(sys.argv[1]))  # not as __main__'s classes
