"""Keeps chained values, and the outputs that describe them, right when batches are joined."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from torch import Tensor

from tabcollate.core.containers import ARRAYS, ATOMS, members
from tabcollate.core.marks import MARK
from tabcollate.core.paths import Path, column_of
from tabcollate.core.tree import check_depth, leaves, only_atoms
from tabcollate.errors import CollateRuntimeError
from tabcollate.nested._chained import Siblings, describing, is_index, siblings_by_key, whole_batch
from tabcollate.nested._types import Column, Shaped, Tree


class Joined(NamedTuple):
    leaf: Column
    sizes: tuple[int, ...]  # on axis 0, in each batch
    is_chained: bool


def mark(results: list[Joined]) -> None:
    """Marks chained values, and what lines up with another leaf only now that both are joined."""
    chained = {each.sizes for each in results if each.is_chained}
    rows = {each.sizes for each in results if 0 not in each.sizes} - chained
    for leaf, sizes, is_chained in results:
        agrees_by_chance = any(other != sizes and sum(other) == sum(sizes) for other in rows)
        if (is_chained or agrees_by_chance) and isinstance(leaf, Tensor) and not leaf.is_nested:
            setattr(leaf, MARK, True)


def renumbered(
    nodes: Sequence[Tree], path: Path = ()
) -> Iterator[tuple[Path, list[Shaped] | None]]:
    """The offsets and batch indices of batches, in parts that count on from one another.

    None stands for chained values, which may come to be as many as the rows once they are joined.
    """
    opened = [members(node) or {} for node in nodes]
    shared = tuple(key for key in opened[0] if all(key in each for each in opened))
    for key in shared:
        member = opened[0][key]
        is_leaf = isinstance(member, ARRAYS) or (type(member) is list and only_atoms(member))
        if not is_leaf and type(member) not in ATOMS:
            check_depth(len(path))
            yield from renumbered([each[key] for each in opened], (*path, key))
    for key, siblings in siblings_by_key(shared).items():
        yield from _renumbered_at(opened, key, siblings, path)


def _renumbered_at(
    batches: list[Mapping[Hashable, Tree]], key: Hashable, siblings: Siblings, path: Path
) -> Iterator[tuple[Path, list[Shaped] | None]]:
    if list(siblings) == ["lengths"]:
        if all(_is_by_feature(each, key, siblings) for each in batches):
            raise whole_batch((*path, key))
        if all(_has_rows_of(each, key, siblings["lengths"]) for each in batches):
            return  # as padded batches do
    found = (set(describing(each, key, siblings, allows_padded=True)) for each in batches)
    flags = set.intersection(*found)
    if "packed" in flags:
        raise whole_batch((*path, key))
    parts = {flag: [each[siblings[flag]] for each in batches] for flag in flags}
    if "offsets" in flags:
        place = (*path, siblings["offsets"])
        shifted = _shifted(parts["offsets"], [len(each[key]) for each in batches], place)
        yield place, [shifted[0], *(part[1:] for part in shifted[1:])]
    if "batch_index" in flags:
        place = (*path, siblings["batch_index"])
        yield place, _shifted(parts["batch_index"], _row_counts(parts, place), place)
    if "lengths" in flags and not all(_has_rows_of(b, key, siblings["lengths"]) for b in batches):
        yield (*path, key), None


def rows_by_offsets(batch: Tree) -> set[int]:
    """The row counts that offsets imply, which no tensor of the batch need have."""
    return {
        len(leaf) - 1
        for leaf, path in leaves(batch, only_atoms)
        if path and str(path[-1]).endswith("_offsets") and is_index(leaf)
    }


def _has_rows_of(batch: Mapping[Hashable, Tree], key: Hashable, other: Hashable) -> bool:
    return getattr(batch[key], "shape", ())[:1] == getattr(batch[other], "shape", None)


def _is_by_feature(batch: Mapping[Hashable, Tree], key: Hashable, siblings: Siblings) -> bool:
    """Whether there are several lengths for each row of the other tensors, as in `KeyedJagged`."""
    if not is_index(batch[key]) or not any(describing(batch, key, siblings)):
        return False
    count, described = len(batch[siblings["lengths"]]), siblings_by_key(tuple(batch))
    others = {
        leaf.shape[0]
        for name, leaf in batch.items()
        if isinstance(leaf, ARRAYS) and leaf.ndim and name != key and name != siblings["lengths"]
        if name not in described or leaf.ndim > 1
    }
    return count not in others and any(0 < rows < count and count % rows == 0 for rows in others)


def _row_counts(parts: dict[str, list[Shaped]], path: Path) -> list[int]:
    if "offsets" in parts:
        return [len(part) - 1 for part in parts["offsets"]]
    if "lengths" in parts:
        return list(map(len, parts["lengths"]))
    raise CollateRuntimeError(
        "can't be renumbered, since it does not show empty rows at the end of a batch. "
        "Add lengths=True to its Chain.",
        column=column_of(path),
    )


def _shifted(parts: list[Shaped], sizes: list[int], path: Path) -> list[Shaped]:
    """Each part, plus the sizes of those before it."""
    if sum(sizes) >= 2 ** (8 * min(part.itemsize for part in parts) - 1):
        raise CollateRuntimeError(
            "would overflow its dtype. Use offsets_dtype=torch.int64.", column=column_of(path)
        )
    return [part + start for part, start in zip(parts, accumulate(sizes, initial=0), strict=False)]
