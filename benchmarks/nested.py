"""Time `tabcollate.nested` beside batchtensor."""

from __future__ import annotations

import timeit
from collections.abc import Iterator
from functools import partial
from typing import Any

import batchtensor.nested as peer
import torch

from tabcollate import nested

ROWS, STEPS, KEYS = 32, 16, 12
ROUNDS, CALLS = 60, 40


def cases() -> Iterator[tuple[str, str, tuple[Any, ...]]]:
    """Function, kind of batch and arguments. Tensors are small, so that overhead shows."""
    flat = {f"key{i}": torch.rand(ROWS, STEPS) for i in range(KEYS)}
    deep = {
        f"group{i}": {"x": torch.rand(ROWS, STEPS), "pair": list(torch.rand(2, ROWS, STEPS))}
        for i in range(KEYS // 3)
    }
    for kind, batch in (("flat", flat), ("nested", deep)):
        yield "abs", kind, (batch,)
        yield "to", kind, (batch, torch.float64)
        yield "sum_along_seq", kind, (batch,)
        yield "slice_along_batch", kind, (batch, 4, 20)
        yield "permute_along_batch", kind, (batch, torch.randperm(ROWS))
    yield "to_numpy", "flat", (flat,)
    yield "from_numpy", "flat", (nested.to_numpy(flat),)
    yield "select_along_batch", "flat", (flat, 3)
    yield "slice_along_seq", "flat", (flat, 2, 10)
    yield "index_select_along_seq", "flat", (flat, torch.randint(STEPS, (ROWS, 4)))
    yield "shuffle_along_batch", "flat", (flat,)
    # batchtensor has these for flat dicts only.
    yield "cat_along_batch", "flat", ([flat] * 4,)
    yield "cat_along_seq", "flat", ([flat] * 4,)
    yield "chunk_along_batch", "flat", (flat, 4)
    yield "split_along_batch", "flat", (flat, 8)
    yield "split_along_seq", "flat", (flat, 4)


def run() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(
        "\n### tabcollate.nested\n\n| function | batch | batchtensor, µs | tabcollate, "
        "µs | speed-up |"
    )
    print("|---|---|--:|--:|--:|")
    for name, kind, args in cases():
        calls = [partial(getattr(library, name), *args) for library in (peer, nested)]
        results = []
        for call in calls:
            torch.manual_seed(0)
            results.append(call())
        torch.testing.assert_close(*results, rtol=0, atol=0)
        # Taking turns gives both the same share of any other load on the machine.
        rounds = [[timeit.timeit(call, number=CALLS) for call in calls] for _ in range(ROUNDS)]
        theirs, ours = (min(times) / CALLS * 1e6 for times in zip(*rounds, strict=True))
        print(f"| `{name}` | {kind} | {theirs:.1f} | {ours:.1f} | {theirs / ours:.2f} |")
