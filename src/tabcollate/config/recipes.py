"""Recipes, with their vocabularies and transforms, as plain data."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
import json
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

import numpy as np
import torch

from tabcollate import models, recipes
from tabcollate.codecs.vocabulary import Hash, Vocabulary, counts_of
from tabcollate.config.plain import check_keys, read_value, type_of, write_value
from tabcollate.errors import CollateError, quote
from tabcollate.recipes.base import Recipe, as_recipe, is_recipe
from tabcollate.recipes.ready import Track
from tabcollate.steps.base import STEPS, NativeStep

_OURS: dict[str, Any] = {
    cls.__name__: cls
    for cls in [
        *(getattr(recipes, name) for name in recipes.__all__ if name != "Recipe"),
        *(getattr(models, name) for name in models.__all__),
        *(Track, Vocabulary, Hash),
    ]
} | STEPS
# A list serves for these, which the constructors make a tuple.
_LISTED = frozenset(
    ["names", "transform", "vocabulary", "max_length", "length", "multiple", "special", "missing"]
)
_DAMAGE = TypeError, ValueError, LookupError, AttributeError, ArithmeticError, RecursionError


def _defaults(cls: type) -> dict[str, Any]:
    if dataclasses.is_dataclass(cls):
        return {field.name: field.default for field in dataclasses.fields(cls) if field.init}
    return {name: each.default for name, each in inspect.signature(cls).parameters.items()}


def _as_lists(value: object) -> object:
    return list(map(_as_lists, value)) if type(value) is tuple else value


class Writer:
    """With `shares`, each `Vocabulary` goes into `vocabularies`, and is referred to by name."""

    def __init__(self, shares: bool) -> None:
        self.vocabularies: dict[str, Any] = {}
        self._names: dict[int, str] | None = {} if shares else None
        self._custom: dict[str, object] = {}

    def write(self, value: Any) -> Any:
        if (data := write_value(value, self.write)) is not NotImplemented:
            return data
        if isinstance(value, Vocabulary) and self._names is not None:
            name = self._names.setdefault(id(value), f"v{len(self._names)}")
            if name not in self.vocabularies:
                self.vocabularies[name] = {"type": "Vocabulary", **self._options(value)}
            return {"type": "shared", "name": name}
        if _OURS.get(type(value).__name__) is type(value):
            return {"type": type(value).__name__, **self._options(value)}
        if is_recipe(value):
            name = self._name(type(value))
            return {"type": "custom", "name": name, "options": self._options(value)}
        if callable(value):
            return {"type": "custom", "name": self._name(value)}
        raise CollateError(
            f"{quote(value)} can't be saved. Use numbers, text, dates, or lists of them."
        )

    def option(self, name: str, value: Any) -> Any:
        if name in ("dtype", "offsets_dtype") and isinstance(value, torch.dtype):
            return str(value).removeprefix("torch.")
        if name == "frombuffer" and isinstance(value, np.dtype):
            return value.str
        return self.write(list(value) if name in _LISTED and type(value) is tuple else value)

    def _options(self, owner: Any) -> dict[str, Any]:
        options: dict[str, Any] = {}
        for name, default in _defaults(type(owner)).items():
            if name == "counts" and isinstance(owner, Vocabulary):
                options |= {} if (counts := counts_of(owner)) is None else {name: counts.tolist()}
                continue
            value = getattr(owner, name)
            if value is default or (type(value) is type(default) and repr(value) == repr(default)):
                continue
            if name == "labels" and isinstance(owner, Vocabulary):
                options[name] = list(value)  # all text
            elif isinstance(owner, NativeStep):
                options[name] = self.write(_as_lists(value))
            else:
                options[name] = self.option(name, value)
        return options

    def _name(self, custom: Any) -> str:
        name = getattr(custom, "__name__", "")
        if not name.isidentifier() or not is_plain_function(custom):
            raise CollateError(
                f"{quote(custom)} has no name to be saved under. Define it with def."
            )
        if self._custom.setdefault(name, custom) is not custom:
            raise CollateError(
                f"two functions or recipes are named {name!r}. Rename one to save them."
            )
        return name


def is_plain_function(value: Any) -> bool:
    """Not a lambda, nor a method, whose object would be lost."""
    owner = getattr(value, "__self__", None)
    is_method = owner is not None and not isinstance(owner, ModuleType)
    return getattr(value, "__name__", "").isidentifier() and not is_method


class Reader:
    def __init__(self, custom: Mapping[str, Any] | None = None, vocabularies: Any = None) -> None:
        self._custom = custom or {}
        self._shared: dict[str, Any] = {}
        for name, data in ({} if vocabularies is None else vocabularies).items():
            self._shared[name] = self.read(data)

    def read(self, data: Any) -> Any:
        if (value := read_value(data, self.read)) is not NotImplemented:
            return value
        if (kind := type_of(data)) == "shared":
            check_keys(data, ("type", "name"), "a shared vocabulary")
            if data["name"] not in self._shared:
                raise CollateError(f"vocabularies has no {quote(data['name'])}. Fix the config.")
            return self._shared[data["name"]]
        if kind == "custom":
            return self._read_custom(data)
        if kind not in _OURS:
            known = ", ".join(sorted(_OURS.keys() - {"Track"}))
            raise CollateError(f"the type {quote(kind)} is unknown. Use custom, or one of {known}.")
        return self._make(_OURS[kind], {key: data[key] for key in data if key != "type"})

    def _read_custom(self, data: Mapping[str, Any]) -> Any:
        check_keys(data, ("type", "name", "options"), "a custom value")
        if (name := data["name"]) not in self._custom:
            raise CollateError(
                f"{quote(name)} is your own code, which is never imported. "
                f"Pass custom={{{quote(name)}: ...}}."
            )
        custom = self._custom[name]
        if "options" not in data:
            return custom
        if not isinstance(custom, type) or not dataclasses.is_dataclass(custom):
            raise CollateError(f"custom[{quote(name)}] must be the recipe's class. Pass that.")
        return self._make(custom, data["options"])

    def _make(self, cls: type, options: Mapping[str, Any]) -> Any:
        check_keys(options, _defaults(cls), cls.__name__)
        return cls(**{name: self.read(value) for name, value in options.items()})


@contextlib.contextmanager
def reading_config() -> Iterator[None]:
    """Data of the wrong shape may fail in any constructor, in any way."""
    try:
        yield
    except CollateError:
        raise
    except _DAMAGE as error:
        raise CollateError(
            f"the config is damaged ({type(error).__name__}: {str(error)[:200]}). "
            "Save it again, or fix it."
        ) from None


def recipe_as_text(recipe: Recipe) -> bytes:
    """For a column's metadata, where there is no `custom`."""
    text = json.dumps({"format": 1, "recipe": Writer(shares=False).write(recipe)}).encode()
    try:
        recipe_from_text(text)
    except CollateError:
        raise CollateError(
            "a table can't hold a wrapper with your own code. Route the column instead."
        ) from None
    return text


@functools.lru_cache(maxsize=64)
def recipe_from_text(text: bytes) -> Recipe | None:
    with reading_config():
        check_format(data := json.loads(text), 1)
        return as_recipe(Reader().read(data["recipe"]))


def check_format(data: Any, latest: int) -> None:
    version = data.get("format") if isinstance(data, Mapping) else None
    if type(version) is int and version > latest:
        raise CollateError(
            f"this is format {version}, which a later release wrote. Upgrade tabcollate."
        )
    if type(version) is not int or version < 1:
        raise CollateError(
            f'this is no config of a collator, which is a mapping with "format": {latest}.'
        )
