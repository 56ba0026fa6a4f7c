"""The tree walk: over one batch, from one batch to several, and from several to one."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from torch import Tensor

from tabcollate.core.containers import ATOMS, is_list, members, rebuild
from tabcollate.core.paths import Path, column_of, raise_at
from tabcollate.errors import (
    CollateError,
    CollateKeyError,
    CollateRuntimeError,
    CollateTypeError,
    quote,
)

MAX_DEPTH = 100
ABSENT: Any = object()

Visit = Callable[[Any, Path], Any]
# Says whether a list is one leaf. Otherwise the walk goes into it.
Whole = Callable[[Any], bool]


def never(_: Any) -> bool:
    return False


def only_atoms(values: Any) -> bool:
    """A quick way past a long list of strings or numbers."""
    return ATOMS.issuperset(map(type, values))


def check_depth(depth: int) -> None:
    if depth >= MAX_DEPTH:
        raise CollateError(
            f"the batch is nested more than {MAX_DEPTH} levels deep. Does it contain itself?"
        )


def _open(node: Any, whole: Whole, path: Path) -> Mapping[Any, Any] | None:
    if type(node) is not dict and (isinstance(node, Tensor) or (is_list(node) and whole(node))):
        return None
    check_depth(len(path))
    return members(node)


def leaves(node: Any, whole: Whole, path: Path = ()) -> Iterator[tuple[Any, Path]]:
    """Each leaf with its key path."""
    inside = _open(node, whole, path)
    if inside is None:
        yield node, path
    else:
        for key, member in inside.items():
            yield from leaves(member, whole, (*path, key))


def walk(
    node: Any,
    visit: Visit,
    whole: Whole,
    path: Path = (),
    quick: Callable[[Any], Any] | None = None,
    quick_type: type = Tensor,
) -> Any:
    """The same structure, with `visit(leaf, path)` in place of each leaf.

    `quick(leaf)` may stand in for `visit` at leaves of exactly `quick_type`, which are most.
    """
    kind = type(node)
    items: Iterable[tuple[Any, Any]]
    if kind is dict or kind is OrderedDict:
        items = node.items()
    elif (kind is list or kind is tuple) and node and type(node[0]) is Tensor and node[0].ndim:
        items = enumerate(node)
    elif (inside := _open(node, whole, path)) is not None:
        items = inside.items()
    else:
        try:
            return visit(node, path)
        except Exception as error:
            raise_at(error, path)
    new = {}
    for key, member in items:
        if type(member) is quick_type:
            try:
                new[key] = quick(member) if quick else visit(member, (*path, key))
            except Exception as error:
                raise_at(error, (*path, key))
        else:
            check_depth(len(path))
            new[key] = walk(member, visit, whole, (*path, key), quick, quick_type)
    return new if kind is dict else rebuild(node, new)


def map_tensors(data: Any, function: Callable[[Tensor], Any]) -> Any:
    """Apply `function` to each tensor. Other leaves pass through."""

    def visit(leaf: Any, _: Path) -> Any:
        return function(leaf) if isinstance(leaf, Tensor) else leaf

    return walk(data, visit, only_atoms, (), function)


def walk_apart(node: Any, count: int, cut: Visit, whole: Whole, path: Path = ()) -> Any:
    """`count` structures like `node`, given that `cut(leaf, path)` gives `count` parts."""
    inside = _open(node, whole, path)
    if inside is None:
        try:
            return cut(node, path)
        except Exception as error:
            raise_at(error, path)
    parts: list[dict[Any, Any]] = [{} for _ in range(count)]
    for key, member in inside.items():
        pieces = walk_apart(member, count, cut, whole, (*path, key))
        for part, piece in zip(parts, pieces, strict=True):
            part[key] = piece
    return [rebuild(node, part) for part in parts]


def walk_together(nodes: Sequence[Any], join: Visit, whole: Whole, path: Path = ()) -> Any:
    """One structure like each of `nodes`, with `join(leaves, path)` in place of each leaf.

    `whole` is given the lists at one place in all the nodes.
    """
    first = nodes[0]
    inside = _open(first, lambda _: whole(nodes), path)
    if inside is None:
        try:
            return join(nodes, path)
        except Exception as error:
            raise_at(error, path)
    opened = [_open_like(first, inside, node, i, path) for i, node in enumerate(nodes)]
    new = {
        key: walk_together([each[key] for each in opened], join, whole, (*path, key))
        for key in inside
    }
    return rebuild(first, new)


def _open_like(
    first: Any, expected: Mapping[Any, Any], node: Any, number: int, path: Path
) -> Mapping[Any, Any]:
    found = members(node)
    if found is None or is_list(first) != is_list(node):
        raise CollateTypeError(
            f"batch 0 has a {type(first).__name__} here but batch {number} has a "
            f"{type(node).__name__}. Give every batch the same structure.",
            column=column_of(path),
        )
    if found.keys() == expected.keys():
        return found
    if is_list(first):
        raise CollateRuntimeError(
            f"batch 0 has {len(first)} members here but batch {number} has {len(node)}. A list "
            "needs one value per row and no tensors, or else the same length in every batch.",
            column=column_of(path),
        )
    key = next(key for key in (*expected, *found) if (key in expected) != (key in found))
    has, lacks = (0, number) if key in expected else (number, 0)
    raise CollateKeyError(
        f"batch {has} has the key {quote(key)} but batch {lacks} does not. "
        "Give every batch the same keys.",
        column=column_of((*path, key)),
    )


def option_at(option: Any, path: Path) -> tuple[Any, bool]:
    """What an option, one value or one per key, says for a leaf, and if for that leaf alone."""
    for key in path:
        inside = members(option)
        if inside is None:
            return option, False
        if key not in inside:
            return ABSENT, False
        option = inside[key]
    return option, True
