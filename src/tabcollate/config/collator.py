"""A whole collator as plain data, and that as a file."""

from __future__ import annotations

import contextlib
import json
import os
import stat
import uuid
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tabcollate.config.plain import as_mapping, check_keys, check_repeats, type_of
from tabcollate.config.recipes import (
    Reader,
    Writer,
    check_format,
    is_plain_function,
    reading_config,
)
from tabcollate.errors import CollateError, in_column
from tabcollate.recipes.base import as_recipe
from tabcollate.recipes.default import DEFAULT
from tabcollate.recipes.fitted import Distribution, Fit, Fitted, Seen

T = TypeVar("T")
FORMAT = 2
OPTIONS = (
    "reshape_1d_features",
    "parse_string_with_literal_eval",
    "dtype",
    "lossy",
    "max_padding_bytes",
    "errors",
    "on_error",
    "identify",
    "rest",
)
_KEYS = ("format", "class", *OPTIONS, "columns", "fitted", "vocabularies")
_BY_KEY = ("learnt", "inherited", "rest", "unrouted", "seen", "lengths", "distributions")
_LISTS = ("order", "optional")


class Saved(NamedTuple):
    options: dict[str, Any]  # the constructor's arguments
    fit: Fit | None
    subclass: str | None  # the name of the one whose hooks the values depend on

    def with_fit(self, fit: Fit) -> Saved:
        routing = {"columns": fit.recipes(), "rest": fit.rest.recipe}
        return Saved(self.options | routing, fit, self.subclass)


def write_config(saved: Saved) -> dict[str, Any]:
    (options, fit, subclass), writer = saved, Writer(shares=True)
    config: dict[str, Any] = {"format": FORMAT} | ({"class": subclass} if subclass else {})
    if fit is not None:
        fit = fit.edited(options["columns"], options.get("rest"))
        options = options | {"columns": fit.declared()}
        options |= {"rest": fit.rest.declared} if "rest" in options else {}
    for name in filter(options.__contains__, OPTIONS):
        # A lambda or a method as on_error is left out, since no value depends on it.
        if name != "on_error" or is_plain_function(options[name]):
            config[name] = writer.option(name, options[name])
    config["columns"] = _write_columns(options["columns"], writer)
    if fit is not None:
        config["fitted"] = _write_fit(fit, writer)
    return config | ({"vocabularies": writer.vocabularies} if writer.vocabularies else {})


def _write_columns(columns: Mapping[Hashable, object], writer: Writer) -> dict[str, Any]:
    pairs = []
    for key, value in columns.items():
        with in_column(key):
            pairs.append([writer.write(key), writer.write(value)])
    return as_mapping(pairs)


def _write_fit(fit: Fit, writer: Writer) -> dict[str, Any]:
    recipes = {**fit.columns, **fit.inherited}
    by_key: dict[str, Mapping[Hashable, object]] = {
        "learnt": {key: each.learnt for key, each in recipes.items() if each.learnt},
        "inherited": {key: each.declared for key, each in fit.inherited.items()},
        "seen": {key: _stated(by_source) for key, by_source in fit.seen.items()},
        "lengths": fit.lengths,
        "distributions": {key: _stated(own) for key, own in fit.distributions.items()},
    }
    data = {name: _write_columns(each, writer) for name, each in by_key.items() if each}
    data |= {name: writer.write(list(getattr(fit, name))) for name in _LISTS if getattr(fit, name)}
    if fit.rest.learnt:
        data["rest"] = writer.write(fit.rest.learnt)
    if fit.unrouted is not None:
        data["unrouted"] = writer.write({key: each.learnt for key, each in fit.unrouted.items()})
    return data


def _stated(by_source: Mapping[Hashable, object]) -> dict[Hashable, dict[str, Any]]:
    return {
        name: {k: list(v) if type(v) is tuple else v for k, v in vars(seen).items() if v}
        for name, seen in by_source.items()
    }


def reader_for(config: Any, custom: Mapping[str, Any] | None) -> Reader:
    """Also refuses what is no config of any release."""
    check_format(config, FORMAT)
    if custom is not None and not isinstance(custom, Mapping):
        raise CollateError("custom must map names to functions and recipe classes.")
    with reading_config():
        check_repeats(config)
        return Reader(custom, config.get("vocabularies"))


def read_config(config: Mapping[str, Any], reader: Reader) -> Saved:
    check_keys(config, _KEYS, "the config")
    with reading_config():
        options = {name: reader.read(config[name]) for name in OPTIONS if name in config}
        options["columns"] = _read_columns(config.get("columns", {}), reader)
        for name in ("reshape_1d_features", "parse_string_with_literal_eval"):
            if not isinstance(options.get(name, True), bool):
                raise TypeError(f"{name} must be true or false")
        saved = Saved(options, None, config.get("class"))
        if "fitted" not in config:
            return saved
        return saved.with_fit(_read_fit(config["fitted"], options, reader))


def _read_columns(data: Any, reader: Reader) -> dict[Hashable, Any]:
    columns = {}
    for key, value in data["items"] if type_of(data) == "dict" else data.items():
        with in_column(name := reader.read(key)):
            columns[name] = reader.read(value)
    return columns


def _read_fit(data: Any, options: Mapping[str, Any], reader: Reader) -> Fit:
    check_keys(data, (*_BY_KEY, *_LISTS), "fitted")
    parts = {name: _read_columns(data.get(name, {}), reader) for name in _BY_KEY}
    learnt, unrouted = parts["learnt"], parts["unrouted"]

    def fitted(key: Hashable, recipe: object) -> Fitted:
        with in_column(key):
            return Fitted(as_recipe(recipe), learnt.pop(key, {}))

    inherited = {key: fitted(key, recipe) for key, recipe in parts["inherited"].items()}
    return Fit(
        {key: fitted(key, recipe) for key, recipe in options["columns"].items()},
        Fitted(as_recipe(options.get("rest")), {str(k): v for k, v in parts["rest"].items()}),
        inherited,
        {k: Fitted(DEFAULT, each) for k, each in unrouted.items()} if "unrouted" in data else None,
        **{name: tuple(dict.fromkeys(reader.read(data.get(name, [])))) for name in _LISTS},
        seen=_by_source(parts["seen"], Seen),
        distributions=_by_source(parts["distributions"], Distribution),
        lengths=parts["lengths"],
    )


def _by_source(data: Mapping[Hashable, Any], cls: type[T]) -> dict[Hashable, dict[Hashable, T]]:
    return {key: {name: cls(**each) for name, each in own.items()} for key, own in data.items()}


def save_config(config: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    """A reader sees the old file or the new one, and never a part."""
    text = json.dumps(config, indent=1, allow_nan=False)
    target = Path(os.path.realpath(os.path.expanduser(path)))
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            file.write(text + "\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:  # which names the draft
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def load_config(path: str | os.PathLike[str]) -> Any:
    try:
        return json.loads(Path(os.path.expanduser(path)).read_bytes())
    except (ValueError, RecursionError) as error:
        raise CollateError(
            f"{os.fspath(path)!r} is damaged, or is not JSON ({error}). Save it again. "
            "For YAML, pass its data to from_config()."
        ) from None
