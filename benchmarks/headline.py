"""From one Arrow table to tensors: tabcollate, michelangelo and the hand-built ways."""

from functools import partial
from typing import NamedTuple

import torch

from benchmarks import by_hand, workloads
from benchmarks.timing import (
    best_times,
    check_equal,
    duration,
    print_table,
    times,
    two_threads_against_one,
)
from benchmarks.workloads import michelangelo, to_numpy
from tabcollate import LiteralEvalFloat32Collate, Stack

HAND_BUILT = [*[by_hand.TEXT] * 3, by_hand.LISTS, by_hand.NESTED, by_hand.WIDE]


class Result(NamedTuple):
    workload: str
    ours: float
    michelangelo: float
    by_hand: dict
    copy: float  # of the output
    text_bytes: int
    two_threads: str

    @property
    def best_way(self):
        return min(self.by_hand, key=self.by_hand.get)


def measure(workload, table, collate, ways):
    expected = collate(table)
    theirs = michelangelo(to_numpy(table))
    if expected.keys() != theirs.keys():  # it has no Stack, and is not charged for this step
        theirs = {"x": torch.cat(list(theirs.values()), dim=1)}
    check_equal(theirs, expected, "michelangelo")
    for name, way in ways.items():
        check_equal(way(table), expected, name)
    output = torch.cat(list(expected.values())).numpy()
    seconds = best_times(
        {
            "ours": partial(collate, table),
            "michelangelo": lambda: michelangelo(to_numpy(table)),
            "copy": output.copy,
            **{name: partial(way, table) for name, way in ways.items()},
        }
    )
    text_bytes = table.nbytes if workload in workloads.TEXT else 0
    ours, peer, copy = (seconds.pop(name) for name in ("ours", "michelangelo", "copy"))
    two_threads = two_threads_against_one(partial(collate, table))
    return Result(workload, ours, peer, seconds, copy, text_bytes, two_threads)


def run():
    results = [
        measure(name, make(), LiteralEvalFloat32Collate(), ways)
        for (name, make), ways in zip(workloads.ALL.items(), HAND_BUILT, strict=True)
    ]
    table = workloads.wide()
    stack = LiteralEvalFloat32Collate(columns={"x": Stack(table.column_names)})
    results.append(measure("the same, as one `Stack`", table, stack, by_hand.STACK))
    print_table(
        "From Arrow",
        [
            "workload",
            "tabcollate",
            "vs michelangelo",
            "vs hand-built, best first",
            "against the limit",
            "two threads against one",
        ],
        map(_row, results),
    )
    return results


def _row(result):
    ways = sorted(result.by_hand.items(), key=lambda way: way[1])[:3]
    limit = f"{times(result.ours / result.copy)} a copy of the output"
    return [
        result.workload,
        duration(result.ours),
        times(result.michelangelo / result.ours),
        ", ".join(f"{times(seconds / result.ours)} {name}" for name, seconds in ways),
        f"{result.text_bytes / result.ours / 1e9:.1f} GB/s of text" if result.text_bytes else limit,
        result.two_threads,
    ]
