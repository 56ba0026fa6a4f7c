"""Opens what earlier releases stored: pickles of 0.1.0 and 0.2.0, and saved format 1.

No other module knows of those. Each function here takes data of any release, and gives today's.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Hashable, Mapping
from dataclasses import MISSING, fields, replace
from functools import partial
from types import ModuleType
from typing import Any

from tabcollate.codecs.vocabulary import Vocabulary, without_labels
from tabcollate.config.collator import FORMAT, Saved, read_config, reader_for
from tabcollate.config.plain import check_keys
from tabcollate.config.recipes import reading_config
from tabcollate.core.ragged import Ragged
from tabcollate.recipes.base import Recipe
from tabcollate.recipes.default import DEFAULT
from tabcollate.recipes.fitted import Fit, Fitted, parts_replaced
from tabcollate.steps.base import NativeStep

# By the module that a pickle names, where each of its members is now.
_MOVED = {
    "tabcollate.codecs.transforms": {
        "Log1p": "tabcollate.Log1p",
        "Standardize": "tabcollate.Standardize",
    },
    "tabcollate.dataset": {"TableDataset": "tabcollate.TableDataset"},
    "tabcollate.dtypes": {"target_of": "tabcollate.core.dtypes.dtype_of"},
    "tabcollate.read": {},
    "tabcollate.read.faults": {"HasFields": "tabcollate.core.faults.HasFields"},
    "tabcollate.read.tensors": {"Unregistered": "tabcollate.sources.extensions.Unregistered"},
    "tabcollate.report.features.routing": {"Routing": "types.SimpleNamespace"},
    "tabcollate.nested._errors": {"CollateIndexError": "tabcollate.errors.CollateIndexError"},
}
_PRIVATE = "_LiteralEvalFloat32Collate__"
# What 0.1.0 derived from a recipe's options, and pickled.
_CACHES = ("_target", "_codes", "_limits", "_axes", "_exact", "_multiples")


def install() -> None:
    """Serves the modules that have moved, and the classes below this layer."""
    for name, members in _MOVED.items():
        module = sys.modules.setdefault(name, ModuleType(name))
        vars(module)["__getattr__"] = partial(_moved, members)
    Recipe.__setstate__ = _restore_recipe  # type: ignore[attr-defined]
    Ragged.__setstate__ = _restore_ragged  # type: ignore[attr-defined]


def _moved(members: Mapping[str, str], name: str) -> object:
    if name not in members:
        raise AttributeError(name)
    module, _, member = members[name].rpartition(".")
    return getattr(importlib.import_module(module), member)


def _restore_recipe(recipe: Recipe, state: dict[str, Any]) -> None:
    vars(recipe).update({name: value for name, value in state.items() if name not in _CACHES})


def _restore_ragged(rows: Ragged, state: tuple[None, dict[str, Any]]) -> None:
    slots = {each.name: each.default for each in fields(Ragged) if each.default is not MISSING}
    slots |= state[1]
    if names := slots.pop("names", None):  # 0.2.0 had one for each column of a block
        slots["name"] = names[0]
    for name, value in slots.items():
        setattr(rows, name, value)


def dataset_state(stored: dict[str, Any]) -> dict[str, Any]:
    """0.1.0 has no `_gives_rows`, and keeps what is no table in `_columns`."""
    state = {"_gives_rows": False, **stored}
    if (columns := state.pop("_columns", None)) is not None and state["_table"] is None:
        state["_table"] = columns
    return state


def collator_state(stored: dict[str, Any]) -> dict[str, Any]:
    state: dict[str, Any] = dict(stored)
    # 0.1.0 did not note which dtype the constructor was given.
    state.setdefault(f"{_PRIVATE}given_dtype", stored.get("dtype"))
    # 0.2.0 kept errors, on_error and identify together.
    for name, value in state.pop(f"{_PRIVATE}bad_rows", {}).items():
        state.setdefault(name, value)
    if (notes := state.pop(f"{_PRIVATE}pins", None)) is not None:
        is_routing = isinstance(columns := state.get("columns"), Mapping)
        columns = dict(columns) if isinstance(columns, Mapping) else {}
        added = [key for key, recipe in notes["added"].items() if columns.get(key) == recipe]
        fit = _fit_of(columns, state.get("rest"), notes | {"added": added})
        state |= {f"{_PRIVATE}fit": fit, "rest": fit.rest.recipe}
        if is_routing:
            state["columns"] = fit.recipes()
    return state


def open_config(config: Any, custom: Mapping[str, Any] | None) -> Saved:
    reader = reader_for(config, custom)
    if config["format"] == FORMAT:
        return read_config(config, reader)
    # The device belongs to the machine that saved it.
    saved = read_config({k: v for k, v in config.items() if k not in ("device", "fitted")}, reader)
    if "fitted" not in config:
        return saved
    check_keys(config["fitted"], ("unrouted", "added", "changed", "learnt"), "fitted")
    with reading_config():
        notes = reader.read(config["fitted"])
        fit = _fit_of(saved.options["columns"], saved.options.get("rest"), notes)
    return saved.with_fit(fit)


def _fit_of(
    columns: Mapping[Hashable, Recipe | None], rest: Recipe | None, notes: Mapping[str, Any]
) -> Fit:
    """0.2.0 kept only the fitted recipes, and notes of what `fit` had changed in them."""
    blank = {id(each): without_labels(each) for each in notes["learnt"]}
    transforms = [own["transform"] for own in notes["changed"].values() if "transform" in own]
    steps = [
        (after, before)
        for old, new in transforms
        for before, after in zip(_listed(old), _listed(new), strict=True)
        if before != after
    ]

    def origin(part: object) -> object:
        if isinstance(part, Vocabulary):
            return blank.get(id(part), part)
        return next((before for after, before in steps if after == part), part)

    def split(recipe: Recipe | None, changed: Mapping[str, Any]) -> Fitted:
        declared = parts_replaced(recipe, ("transform", "vocabulary"), origin)
        for name, (old, new) in changed.items():
            if _listed(getattr(recipe, name, None)) == _listed(new):
                declared[name] = old
        if recipe is None or not declared:
            return Fitted(recipe)
        learnt = {name: getattr(recipe, name) for name in declared}
        if "transform" in learnt and "widths" in learnt:  # which are in the order of the statistics
            name_them = partial(_with_sources, learnt["widths"])
            learnt |= parts_replaced(recipe, ("transform",), name_them)
        return Fitted(replace(recipe, **declared), learnt)

    own = {key: split(recipe, notes["changed"].get(key, {})) for key, recipe in columns.items()}
    inherited = {key: own.pop(key) for key in notes["added"]}
    unrouted = notes["unrouted"] and {k: Fitted(DEFAULT, v) for k, v in notes["unrouted"].items()}
    return Fit(own, split(rest, {}), inherited, unrouted)


def _with_sources(widths: Mapping[Hashable, int], step: object) -> object:
    is_by_column = isinstance(step, NativeStep) and step.width == sum(widths.values())
    return replace(step, sources=widths) if isinstance(step, NativeStep) and is_by_column else step


def _listed(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]
