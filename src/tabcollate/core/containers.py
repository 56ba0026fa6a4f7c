"""How each kind of container is opened, and made again with new members."""

from __future__ import annotations

import copy
import dataclasses
from collections import OrderedDict, UserDict, UserList, deque
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch

ATOMS = frozenset({str, bytes, int, float, bool, type(None)})
# Tuples of types, because a union is built again at each isinstance call.
ARRAYS = (torch.Tensor, np.ndarray)
_POSITIONAL = (list, tuple, deque, set, frozenset)
_COPIED_APART = (dict, UserDict, list, UserList, deque)


def members(node: Any) -> Mapping[Any, Any] | None:
    """A container's members by key, field name or position; None for a leaf."""
    kind = type(node)
    if kind is dict or kind is OrderedDict:
        return node  # type: ignore[no-any-return]
    if kind is list or kind is tuple:
        return dict(enumerate(node))
    if kind in ATOMS or kind is torch.Size or isinstance(node, ARRAYS):
        return None
    if isinstance(node, _POSITIONAL):
        names = getattr(kind, "_fields", None) or getattr(kind, "__match_args__", ())
        return dict(zip(names, node, strict=True) if len(names) == len(node) else enumerate(node))
    if isinstance(node, Mapping):
        return node
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
        return {name: getattr(node, name) for name in names if hasattr(node, name)}
    return None


def is_list(node: Any) -> bool:
    """Whether `node` could hold one value per row. A named tuple holds fields instead."""
    return type(node) is tuple or isinstance(node, (list, deque))


def rebuild(node: Any, new: dict[Any, Any]) -> Any:
    """A container like `node`, which is left alone, holding `new`."""
    kind = type(node)
    if kind is dict:
        return new
    if kind is list or kind is tuple:
        return kind(new.values())
    if kind is OrderedDict and not vars(node):  # A state_dict has attributes to keep.
        return OrderedDict(new)
    old = members(node) or {}
    if all(value is old[key] and not isinstance(value, ARRAYS) for key, value in new.items()):
        return node  # A record of settings, say, passes through like any other leaf.
    if isinstance(node, _POSITIONAL):
        return getattr(kind, "_make", kind)(list(new.values()))
    if isinstance(node, Mapping):
        return _rebuild_mapping(node, new)
    return _rebuild_dataclass(node, new)


def _rebuild_mapping(node: Mapping[Any, Any], new: dict[Any, Any]) -> Any:
    # Mappings share no constructor, so try each way in turn. Any of them may refuse in any manner.
    for make in (_fill_copy, _construct, _construct_by_name):
        with suppress(Exception):
            made = make(node, new)
            if made is not None and made.keys() == new.keys():
                return made
    return new


def _fill_copy(node: Mapping[Any, Any], new: dict[Any, Any]) -> Any:
    """Copying keeps state such as a default factory."""
    if not isinstance(node, MutableMapping) or (made := own_copy(node)) is node:
        return None
    for key, value in new.items():
        if made[key] is not value:
            made[key] = value
    return made


def own_copy(node: Any) -> Any:
    """A mutable mapping or sequence with the same members, which can be changed alone."""
    made: Any
    if isinstance(node, _COPIED_APART):
        made = copy.copy(node)
    else:  # a shallow copy would share its storage with the caller's. The memo spares the members.
        inside = node.values() if isinstance(node, Mapping) else node
        made = copy.deepcopy(node, {id(member): member for member in inside})
    if getattr(node, "__dict__", None) is node:  # the usual dict with attribute access
        made.__dict__ = made
    return made


def _construct(node: Any, new: dict[Any, Any]) -> Any:
    return type(node)(new)


def _construct_by_name(node: Any, new: dict[Any, Any]) -> Any:
    return type(node)(**new)


def _rebuild_dataclass(node: Any, new: dict[Any, Any]) -> Any:
    # Not through __init__, which lacks init=False fields and would run __post_init__ twice.
    kind = type(node)
    made = object.__new__(kind)
    for name, value in getattr(node, "__dict__", {}).items():
        if not isinstance(getattr(kind, name, None), cached_property):
            made.__dict__[name] = value
    for name, value in new.items():
        object.__setattr__(made, name, value)
    return made
