"""A whole collator as plain data, and that as a file."""

from __future__ import annotations

import json
import os
import stat
import uuid
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from tabcollate.codecs.times import TIME_UNITS
from tabcollate.codecs.vocabulary import Vocabulary
from tabcollate.config.plain import as_mapping, check_keys, type_of
from tabcollate.config.recipes import (
    Reader,
    Writer,
    check_format,
    is_plain_function,
    reading_config,
)
from tabcollate.errors import CollateError, in_column
from tabcollate.kernels.contract import MAX_DEPTH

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
# Earlier releases wrote "device", which belongs to the machine and is not read.
_KEYS = ("format", "device", *OPTIONS, "columns", "fitted", "vocabularies")
_PINS = ("unrouted", "added", "changed", "learnt")


def write_config(
    options: Mapping[str, Any], columns: Mapping[Hashable, Any], pins: Mapping[str, Any] | None
) -> dict[str, Any]:
    writer, config = Writer(shares=True), dict[str, Any](format=1)
    for name, value in options.items():
        # A lambda or a method as on_error is left out, since no value depends on it.
        if name != "on_error" or is_plain_function(value):
            config[name] = writer.option(name, value)
    pairs = []
    for key, recipe in columns.items():
        with in_column(key):
            pairs.append([writer.write(key), writer.write(recipe)])
    config["columns"] = as_mapping(pairs)
    if pins is not None:
        added = [key for key, recipe in pins["added"].items() if columns.get(key) == recipe]
        config["fitted"] = writer.write({**pins, "added": added})
    return config | ({"vocabularies": writer.vocabularies} if writer.vocabularies else {})


def read_config(
    config: Any, custom: Mapping[str, Any] | None
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """The constructor's arguments, and what `fit` pinned."""
    check_format(config)
    check_keys(config, _KEYS, "the config")
    if custom is not None and not isinstance(custom, Mapping):
        raise CollateError("custom must map names to functions and recipe classes.")
    with reading_config():
        reader = Reader(custom, config.get("vocabularies"))
        arguments = {name: reader.read(config[name]) for name in OPTIONS if name in config}
        arguments["columns"] = columns = _read_columns(config.get("columns", {}), reader)
        for name in ("reshape_1d_features", "parse_string_with_literal_eval"):
            if not isinstance(arguments.get(name, True), bool):
                raise TypeError(f"{name} must be true or false")
        if "fitted" not in config:
            return arguments, None
        check_keys(config["fitted"], _PINS, "fitted")
        pins = reader.read(config["fitted"])
        for pin in (pins["unrouted"] or {}).values():
            check_keys(pin, ("ndim", "time_unit"), "an unrouted column")
            if pin.get("ndim") not in (None, *range(MAX_DEPTH + 1)) or pin.get("time_unit") not in (
                None,
                *TIME_UNITS,
            ):
                raise ValueError(f"an unrouted column has {pin}")
        if not all(isinstance(each, Vocabulary) for each in pins["learnt"]):
            raise TypeError("learnt must hold vocabularies")
        changed = {
            key: {name: [old, new] for name, (old, new) in own.items()}
            for key, own in pins["changed"].items()
        }
        added = {key: columns[key] for key in pins["added"]}
        return arguments, pins | {
            "added": added,
            "changed": changed,
            "learnt": list(pins["learnt"]),
        }


def _read_columns(data: Any, reader: Reader) -> dict[Hashable, Any]:
    columns = {}
    for key, recipe in data["items"] if type_of(data) == "dict" else data.items():
        with in_column(name := reader.read(key)):
            columns[name] = reader.read(recipe)
    return columns


def save_config(config: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    """A reader sees the old file or the new one, and never a part."""
    text, target = json.dumps(config, indent=1, allow_nan=False), Path(os.path.realpath(path))
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            file.write(text + "\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def load_config(path: str | os.PathLike[str]) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise CollateError(
            f"{os.fspath(path)!r} is damaged, or is not JSON ({error}). Save it again. "
            "For YAML, pass its data to from_config()."
        ) from None
