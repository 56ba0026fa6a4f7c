"""Recognises chained values, whose axis 0 counts values and not rows."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tabcollate.core.containers import ARRAYS, ATOMS, members
from tabcollate.core.marks import MARK, is_of_whole_batch
from tabcollate.core.paths import Path, column_of
from tabcollate.core.tree import check_depth, leaves, only_atoms
from tabcollate.errors import CollateRuntimeError

_PACKED = "cu_seq_lens_q"  # the key that shows a packed batch of `CausalLM`
_FLAGS = ("lengths", "offsets", "batch_index", "positions")
_INTEGERS = (torch.int32, torch.int64)

# By flag, the key of each output that describes chained values.
Siblings = dict[str, Hashable]


@functools.lru_cache(maxsize=256)
def families(keys: tuple[Hashable, ...]) -> dict[Hashable, Siblings]:
    """The keys that have siblings with the names that `Chain` gives."""
    present = set(keys)
    found = {
        key: {flag: f"{key}_{flag}" for flag in _FLAGS if f"{key}_{flag}" in present}
        for key in keys
    }
    if _PACKED in present:
        found[_PACKED] = {"packed": _PACKED}
    return {key: dict(siblings) for key, siblings in found.items() if siblings}


def refuse(node: Any, path: Path = (), *, adds_rows: bool = False) -> None:
    """Stop an operation that would take chained values for rows."""
    if type(node) is dict:
        inside: Mapping[Any, Any] | None = node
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
    for key, siblings in families(tuple(inside)).items():
        flags = list(_describing(inside, key, siblings))
        # Lengths that are all 1 stay right when rows are picked.
        if flags and (
            adds_rows or flags != ["lengths"] or (inside[siblings["lengths"]] != 1).any()
        ):
            raise (whole_batch if "packed" in flags else _refusal)((*path, key))


class Joined(NamedTuple):
    leaf: Any
    sizes: tuple[int, ...]  # on axis 0, in each batch
    is_chained: bool


def mark(results: list[Joined]) -> None:
    """Marks chained values, and what lines up with another leaf only now that both are joined."""
    chained = {each.sizes for each in results if each.is_chained}
    rows = {each.sizes for each in results if 0 not in each.sizes} - chained
    for leaf, sizes, is_chained in results:
        is_askew = any(other != sizes and sum(other) == sum(sizes) for other in rows)
        if (is_chained or is_askew) and isinstance(leaf, Tensor) and not leaf.is_nested:
            setattr(leaf, MARK, True)


def renumbered(nodes: Sequence[Any], path: Path = ()) -> Iterator[tuple[Path, list[Any] | None]]:
    """The offsets and batch indices of batches, in parts that count on from one another.

    None stands for chained values, which may come to be as many as the rows once they are joined.
    """
    opened = [members(node) or {} for node in nodes]
    shared = tuple(key for key in opened[0] if all(key in each for each in opened))
    for key in shared:
        member = opened[0][key]
        is_plain = isinstance(member, ARRAYS) or (type(member) is list and only_atoms(member))
        if not is_plain and type(member) not in ATOMS:
            check_depth(len(path))
            yield from renumbered([each[key] for each in opened], (*path, key))
    for key, siblings in families(shared).items():
        if list(siblings) == ["lengths"] and all(
            _is_by_feature(each, key, siblings) for each in opened
        ):
            raise whole_batch((*path, key))
        if len(siblings) == 1 and all(
            _has_rows_of(each, key, siblings.get("lengths")) for each in opened
        ):
            continue  # as padded batches do
        flags = set.intersection(*(set(_describing(each, key, siblings, True)) for each in opened))
        if "packed" in flags:
            raise whole_batch((*path, key))
        parts = {flag: [each[siblings[flag]] for each in opened] for flag in flags}
        if "offsets" in flags:
            place = (*path, siblings["offsets"])
            shifted = _shifted(parts["offsets"], [len(each[key]) for each in opened], place)
            yield place, [shifted[0], *(part[1:] for part in shifted[1:])]
        if "batch_index" in flags:
            place = (*path, siblings["batch_index"])
            yield place, _shifted(parts["batch_index"], _row_counts(parts, place), place)
        if any(
            len(each[key]) != len(part)
            for each, part in zip(opened, parts.get("lengths", ()), strict=False)
        ):
            yield (*path, key), None


def rows_by_offsets(batch: Any) -> set[int]:
    """The row counts that offsets imply, which no tensor of the batch need have."""
    return {
        len(leaf) - 1
        for leaf, path in leaves(batch, only_atoms)
        if path and str(path[-1]).endswith("_offsets") and _is_index(leaf)
    }


def _has_rows_of(batch: Mapping[Any, Any], key: Hashable, other: Hashable) -> bool:
    return getattr(batch[key], "shape", ())[:1] == getattr(batch.get(other), "shape", None)


def _is_by_feature(batch: Mapping[Any, Any], key: Hashable, siblings: Siblings) -> bool:
    """Whether there are several lengths for each row of the other tensors, as in `KeyedJagged`."""
    if not _is_index(batch[key]) or not any(_describing(batch, key, siblings)):
        return False
    count, described = len(batch[siblings["lengths"]]), families(tuple(batch))
    others = {
        leaf.shape[0]
        for name, leaf in batch.items()
        if isinstance(leaf, ARRAYS) and leaf.ndim and name != key and name != siblings["lengths"]
        if name not in described or leaf.ndim > 1
    }
    return count not in others and any(0 < rows < count and count % rows == 0 for rows in others)


def _describing(
    batch: Mapping[Any, Any], key: Hashable, siblings: Siblings, or_padded: bool = False
) -> Iterator[str]:
    """The flags whose outputs fit the key's values as `Chain`'s would. A name alone is no proof."""
    values = batch[key]
    if not isinstance(values, ARRAYS) or not values.ndim or getattr(values, "is_nested", False):
        return
    count = values.shape[0]
    for flag, name in siblings.items():
        numbers = batch[name]
        if not _is_index(numbers):
            continue
        may_be_padded = flag == "lengths" and values.ndim > 1 and numbers.shape[0] == count
        if may_be_padded and not or_padded and not getattr(numbers, "is_cpu", True):
            continue  # Padded batches are too common to wait for the device each time.
        numbers = numbers.numpy(force=True) if isinstance(numbers, Tensor) else numbers
        if flag == "lengths":
            fits = numbers.sum() == count and (
                or_padded or not may_be_padded or numbers.max(initial=0) > values.shape[1]
            )
        elif flag == "offsets":
            fits = len(numbers) and (numbers[0], numbers[-1]) == (0, count) and _rises(numbers)
        elif flag == "packed":
            fits = count and numbers[0] == 0 and _rises(numbers)
        elif flag == "batch_index":
            fits = len(numbers) == count and _rises(numbers)
        else:
            steps = np.diff(numbers, prepend=-1)
            fits = len(numbers) == count and ((numbers == 0) | (steps == 1)).all()
        if fits:
            yield flag


def _is_index(leaf: Any) -> bool:
    if isinstance(leaf, Tensor):
        return leaf.ndim == 1 and leaf.dtype in _INTEGERS and not leaf.is_meta
    return isinstance(leaf, np.ndarray) and leaf.ndim == 1 and leaf.dtype.kind == "i"


def _rises(numbers: Any) -> bool:
    return bool((np.diff(numbers, prepend=0) >= 0).all())


def _row_counts(parts: dict[str, list[Any]], path: Path) -> list[int]:
    if "offsets" in parts:
        return [len(part) - 1 for part in parts["offsets"]]
    if "lengths" in parts:
        return list(map(len, parts["lengths"]))
    raise CollateRuntimeError(
        "can't be renumbered, since it does not show empty rows at the end of a batch. "
        "Add lengths=True to its Chain.",
        column=column_of(path),
    )


def _shifted(parts: list[Any], sizes: list[int], path: Path) -> list[Any]:
    """Each part, plus the sizes of those before it."""
    if sum(sizes) >= 2 ** (8 * min(part.itemsize for part in parts) - 1):
        raise CollateRuntimeError(
            "would overflow its dtype. Use offsets_dtype=torch.int64.", column=column_of(path)
        )
    return [part + start for part, start in zip(parts, accumulate(sizes, initial=0), strict=False)]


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
