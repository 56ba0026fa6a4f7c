"""Recognises chained values, whose axis 0 counts values and not rows."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterator, Mapping
from typing import TypeGuard

import numpy as np
import torch
from torch import Tensor

from tabcollate.core.containers import ARRAYS, ATOMS, members
from tabcollate.core.marks import MARK, is_of_whole_batch
from tabcollate.core.paths import Path, column_of
from tabcollate.core.tree import check_depth, only_atoms
from tabcollate.errors import CollateRuntimeError
from tabcollate.kernels.contract import Array
from tabcollate.nested._jagged import is_jagged
from tabcollate.nested._types import Shaped, Tree

_PACKED = "cu_seq_lens_q"  # the key that shows a packed batch of `CausalLM`
_FLAGS = ("lengths", "offsets", "batch_index", "positions")
_INTEGERS = (torch.int32, torch.int64)

# By flag, the key of each output that describes chained values.
Siblings = dict[str, str]


@functools.lru_cache(maxsize=256)
def siblings_by_key(keys: tuple[Hashable, ...]) -> dict[Hashable, Siblings]:
    """The keys that have siblings with the names that `Chain` gives."""
    present = set(keys)
    found = {
        key: {flag: f"{key}_{flag}" for flag in _FLAGS if f"{key}_{flag}" in present}
        for key in keys
    }
    if _PACKED in present:
        found[_PACKED] = {"packed": _PACKED}
    return {key: siblings for key, siblings in found.items() if siblings}


def refuse(node: Tree, path: Path = (), *, adds_rows: bool = False) -> None:
    """Stop an operation that would take chained values for rows."""
    if type(node) is dict:
        inside: Mapping[Hashable, Tree] | None = node
    elif type(node) is list or type(node) is tuple:
        inside = None if only_atoms(node) else dict(enumerate(node))
    elif isinstance(node, Tensor) and hasattr(node, MARK):
        raise whole_batch(path) if is_of_whole_batch(node) else _refusal(path)
    else:
        inside = members(node)
    if inside is None:
        return
    for key, member in inside.items():
        if hasattr(member, MARK) if type(member) is Tensor else type(member) not in ATOMS:
            check_depth(len(path))
            refuse(member, (*path, key), adds_rows=adds_rows)
    if type(node) is list or type(node) is tuple:
        return
    for key, siblings in siblings_by_key(tuple(inside)).items():
        flags = list(describing(inside, key, siblings))
        if flags == ["lengths"] and not adds_rows and (inside[siblings["lengths"]] == 1).all():
            continue  # these stay right when rows are picked
        if flags:
            raise (whole_batch if "packed" in flags else _refusal)((*path, key))


def describing(
    batch: Mapping[Hashable, Tree], key: Hashable, siblings: Siblings, allows_padded: bool = False
) -> Iterator[str]:
    """The flags whose outputs fit the key's values as `Chain`'s would. A name alone is no proof."""
    values = batch[key]
    if not isinstance(values, ARRAYS) or not values.ndim or is_jagged(values):
        return
    count = values.shape[0]
    for flag, name in siblings.items():
        numbers = batch[name]
        if not is_index(numbers):
            continue
        may_be_padded = flag == "lengths" and values.ndim > 1 and numbers.shape[0] == count
        if may_be_padded and not allows_padded and not getattr(numbers, "is_cpu", True):
            continue  # Padded batches are too common to wait for the device each time.
        array = numbers.numpy(force=True) if isinstance(numbers, Tensor) else numbers
        if may_be_padded and not allows_padded and array.max(initial=0) <= values.shape[1]:
            continue
        if _fits(flag, array, count):
            yield flag


def _fits(flag: str, numbers: Array, count: int) -> bool:
    """Whether the numbers can be this flag's output for `count` values."""
    match flag:
        case "lengths":
            return bool(numbers.sum() == count)
        case "offsets":
            return len(numbers) > 0 and (numbers[0], numbers[-1]) == (0, count) and _rises(numbers)
        case "packed":
            return count > 0 and numbers[0] == 0 and _rises(numbers)
        case "batch_index":
            return len(numbers) == count and _rises(numbers)
    steps = np.diff(numbers, prepend=-1)  # positions count up, or start again
    return len(numbers) == count and bool(((numbers == 0) | (steps == 1)).all())


def is_index(leaf: object) -> TypeGuard[Shaped]:
    if isinstance(leaf, Tensor):
        return leaf.ndim == 1 and leaf.dtype in _INTEGERS and not leaf.is_meta
    return isinstance(leaf, np.ndarray) and leaf.ndim == 1 and leaf.dtype.kind == "i"


def _rises(numbers: Array) -> bool:
    return bool((np.diff(numbers, prepend=0) >= 0).all())


def whole_batch(path: Path) -> CollateRuntimeError:
    return CollateRuntimeError(
        "is laid out for its whole batch, so its first axis is not the rows. Pick or join the "
        "rows before they are collated, or leave it out with the keys that go with it.",
        column=column_of(path),
    )


def _refusal(path: Path) -> CollateRuntimeError:
    return CollateRuntimeError(
        "holds chained values, so its first axis is not the rows. "
        "Collate it with Pad or Jagged, or leave it out with the keys that describe it.",
        column=column_of(path),
    )
