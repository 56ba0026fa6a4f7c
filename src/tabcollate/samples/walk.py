"""Walks the samples' containers side by side, as torch's `default_collate` does."""

from __future__ import annotations

import bisect
import contextlib
from collections.abc import Hashable, Mapping, MutableMapping, MutableSequence, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from tabcollate.compat import torch_brain
from tabcollate.compat.torch_brain import NUMBER_KINDS, is_empty, unlike
from tabcollate.core.containers import own_copy
from tabcollate.core.tree import MAX_DEPTH
from tabcollate.errors import (
    CollateError,
    CollateKeyError,
    CollateRuntimeError,
    CollateTypeError,
    name_column,
)
from tabcollate.recipes.base import MAIN, Outputs, Recipe, key_clash, output_key
from tabcollate.samples.field import collate_field
from tabcollate.samples.leaf import collate_leaf
from tabcollate.sources.kinds import Kind, kind_of
from tabcollate.wrapped import Wrapped, unwrap_cells


class _Among(NamedTuple):
    """The samples that have a field, and how many there are in all."""

    rows: Sequence[int]
    total: int


def collate(batch: Sequence[Any]) -> Any:
    """Collates samples as `default_collate` does, and wrapped fields by their recipes.

    Each field keeps its dtype, unless its recipe names one.

    - A wrapped mapping, or a wrapped list of arrays, passes its recipe to its members. A list of
      numbers is data. Members that are scalars or text stay so, unless the recipe says how to read
      values.
    - As in torch_brain, `pad`, `pad8`, `pad2d`, `pad2d8`, `chain` and any recipe equal to them
      leave scalars as `(N,)` and text as text. With any other option, a scalar is a list of one and
      text is parsed.
    - Options that add a key, such as `mask`, need a dict around the field.
    - `chain(mapping, allow_missing_keys=True)` takes a sample that lacks a key for an empty row.
    - An error has the key path as its `column` and the sample's index as its `row`.

    Args:
        batch: The samples, which may nest in any way.

    Examples:
        >>> collate([{"x": pad([1, 2]), "y": 0}, {"x": pad([3]), "y": 1}])
        {'x': tensor([[1, 2], [3, 0]]), 'y': tensor([0, 1])}
    """
    samples = batch.to_pylist() if isinstance(batch, pa.Table) else batch
    if isinstance(samples, Mapping) or not hasattr(samples, "__len__"):
        raise CollateTypeError(
            f"expected a list of samples but found a {type(batch).__name__}. "
            "For a batch of columns, use LiteralEvalFloat32Collate."
        )
    if not len(samples):
        raise CollateError("the batch is empty. Pass at least one sample.")
    return _only(_collate(samples, None, 0, _Among(range(len(samples)), len(samples))), None)


def _collate(
    items: Sequence[Any], path: Hashable, depth: int, among: _Among, inherited: bool = False
) -> Outputs:
    try:
        if depth > MAX_DEPTH:
            raise CollateError(f"samples are nested over {MAX_DEPTH} deep. Flatten them.")
        if Wrapped in set(map(type, items)):
            return _wrapped(items, path, depth, among, inherited)
        if isinstance(items[0], Mapping):
            return {MAIN: _mapping(items, path, depth, among, None)}
        if isinstance(items[0], Sequence) and not isinstance(items[0], str | bytes):
            return {MAIN: _sequence(items, path, depth, among, None)}
        return {MAIN: collate_leaf(items)}
    except CollateError as error:
        name_column(error, path)
        raise


def _wrapped(
    items: Sequence[Any], path: Hashable, depth: int, among: _Among, inherited: bool
) -> Outputs:
    wrapper, objects = unwrap_cells(items)
    recipe = wrapper.recipe
    first = next((each for each in objects if each is not None and not is_empty(each)), objects[0])
    if type(first) is Wrapped:
        return _collate(objects, path, depth + 1, among)
    if recipe.reads in ("nothing", "cells"):
        return collate_field(recipe, objects, path)
    if isinstance(first, Mapping) and not recipe.sources():
        return {MAIN: _mapping(objects, path, depth, among, wrapper)}
    lenient = torch_brain.passes_scalars_and_text(recipe, inherited)
    if lenient and torch_brain.is_text(first):
        return {MAIN: torch_brain.chained_texts(objects) if recipe.moves == "chained" else objects}
    if _has_members(first) and getattr(recipe, "vocabulary", None) is None:
        return {MAIN: _sequence(objects, path, depth, among, wrapper)}
    scalars = lenient and all(map(torch_brain.is_scalar, objects))
    tracked = getattr(recipe, "of", recipe)  # as `track_batch` has it
    if len(objects) < among.total and not scalars and tracked.moves == "chained":
        return _with_empty_rows(recipe, objects, path, among)
    return collate_field(None if scalars else recipe, objects, path)


def _with_empty_rows(recipe: Recipe, objects: list[Any], path: Hashable, among: _Among) -> Outputs:
    """Offsets and batch indices must also count the samples that lack the field."""
    by_row = dict(zip(among.rows, objects, strict=True))
    try:
        return collate_field(recipe, list(map(by_row.get, range(among.total))), path)
    except CollateError as error:
        if error.row is not None:  # callers count only the samples that have the field
            error.row = min(bisect.bisect_left(among.rows, error.row), len(objects) - 1)
        raise


def _has_members(value: Any, depth: int = 0) -> bool:
    """Whether a sequence passes its recipe on. A plain list of numbers is data instead."""
    if kind_of(type(value)) is not Kind.LIST or depth > MAX_DEPTH:
        return False
    if hasattr(value, "_fields"):
        return True
    kinds = set(map(kind_of, set(map(type, value))))
    if kinds <= {*NUMBER_KINDS, Kind.NONE} or kinds <= {Kind.TEXT, Kind.NONE}:
        return False
    return (Kind.TEXT in kinds and Kind.LIST not in kinds) or any(
        isinstance(each, Mapping | Wrapped)
        or getattr(each, "ndim", 0) > 0
        or _has_members(each, depth + 1)
        for each in value
    )


def _mapping(
    items: Sequence[Any], path: Hashable, depth: int, among: _Among, wrapper: Wrapped | None
) -> Any:
    first = items[0]
    for row, item in enumerate(items):
        if type(item) is not dict and not isinstance(item, Mapping):
            raise unlike(item, "a mapping", row)
    # torch goes by the first sample's keys. Under a recipe no key is dropped.
    keys = first if wrapper is None else dict.fromkeys(key for item in items for key in item)
    result: dict[Any, Any] = {}
    for key in keys:
        inner = key if path is None else f"{path}.{key}"
        rows: Sequence[int] = range(len(items))
        if wrapper is not None and wrapper.allow_missing_keys:
            rows = [row for row in rows if key in items[row]]
        having, present = items, among
        if len(rows) < len(items):
            having = [items[row] for row in rows]
            present = _Among([among.rows[row] for row in rows], among.total)
        try:
            members = [item[key] for item in having]
        except KeyError:
            raise CollateKeyError(
                "the sample lacks this key. "
                "Add it, or wrap the dict in chain(..., allow_missing_keys=True).",
                column=inner,
                row=next(row for row in rows if key not in items[row]),
            ) from None
        try:
            for flag, output in _members(members, inner, depth, present, wrapper).items():
                if output_key(key, flag) in result:
                    raise key_clash(key, output_key(key, flag))
                result[output_key(key, flag)] = output
        except CollateError as error:
            error.row = None if error.row is None else rows[error.row]
            raise
    return result if type(first) is dict else _mapping_like(first, result)


def _mapping_like(first: Any, members: dict[Any, Any]) -> Any:
    with contextlib.suppress(TypeError):  # the type may not take its items this way
        if not isinstance(first, MutableMapping):
            return type(first)(members)
        made = own_copy(first)  # which keeps such things as a default factory
        for key in first.keys() - members.keys():
            del made[key]
        made.update(members)
        return made
    return members


def _sequence(
    items: Sequence[Any], path: Hashable, depth: int, among: _Among, wrapper: Wrapped | None
) -> Any:
    first = items[0]
    for row, item in enumerate(items):
        if not hasattr(item, "__len__") or getattr(item, "ndim", 1) == 0:
            raise unlike(item, "a sequence", row)
        if len(item) != len(first):
            raise CollateRuntimeError(
                f"this list has {len(item)} members, but the first sample's has {len(first)}. "
                "Lists are collated by position and should be of equal size. "
                "To pad numbers, wrap them in pad().",
                row=row,
            )
    fields = getattr(first, "_fields", None) if isinstance(first, tuple) else None
    members = []
    for place, column in enumerate(zip(*items, strict=True)):
        inner = f"[{place}]" if fields is None else f".{fields[place]}"
        inner = inner.lstrip(".") if path is None else f"{path}{inner}"
        members.append(_only(_members(column, inner, depth, among, wrapper), inner))
    if isinstance(first, tuple):  # torch makes a list of a plain one
        return members if fields is None else type(first)(*members)
    return _sequence_like(first, members)


def _sequence_like(first: Any, members: list[Any]) -> Any:
    with contextlib.suppress(TypeError):  # the type may not take its items this way
        if not isinstance(first, MutableSequence):
            return type(first)(members)
        made = own_copy(first)
        for place, member in enumerate(members):
            made[place] = member
        return made
    return members


def _members(
    members: Sequence[Any], path: Hashable, depth: int, among: _Among, wrapper: Wrapped | None
) -> Outputs:
    if wrapper is None:
        return _collate(members, path, depth + 1, among)
    inherited = type(members[0]) is not Wrapped
    return _collate(list(map(wrapper.member, members)), path, depth + 1, among, inherited)


def _only(outputs: Outputs, path: Hashable) -> Any:
    if outputs.keys() - {MAIN}:
        flags = " and ".join(getattr(flag, "name", str(flag)) for flag in outputs if flag)
        raise CollateError(f"{flags} need keys of their own. Put the field in a dict.", column=path)
    return outputs.get(MAIN)
