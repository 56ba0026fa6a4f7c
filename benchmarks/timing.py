"""Timing, checking and printing, shared by every section."""

import gc
import time
from functools import partial

import torch

ROUNDS = 7
ROUND_SECONDS = 0.1
SLOW_SECONDS = 0.5  # a call this long is timed in three rounds only


def one_round(function, best):
    """The better of its time in this round and `best`."""
    gc.collect()
    calls = max(1, int(ROUND_SECONDS / 10 / best))
    end = time.perf_counter() + ROUND_SECONDS
    while (start := time.perf_counter()) < end:
        for _ in range(calls):
            function()
        best = min(best, (time.perf_counter() - start) / calls)
    return best


def best_times(functions):
    """Seconds per call, by name. Rounds alternate between the functions, and the best counts."""
    best = dict.fromkeys(functions, float("inf"))
    for round_ in range(ROUNDS):
        for name, function in functions.items():
            if round_ >= 3 and best[name] > SLOW_SECONDS:
                continue
            best[name] = one_round(function, best[name])
    return best


def race(functions):
    """Times the functions, after checking that all give what the first gives."""
    expected = next(iter(functions.values()))()
    for name, function in functions.items():
        check_equal(function(), expected, name)
    return best_times(functions)


def two_threads_against_one(function):
    def on(threads):
        torch.set_num_threads(threads)
        return function()

    seconds = race({threads: partial(on, threads) for threads in (2, 1)})
    return times(seconds[1] / seconds[2])


def check_equal(actual, expected, name):
    torch.testing.assert_close(
        actual, expected, rtol=0, atol=0, equal_nan=True, msg=lambda text: f"{name}: {text}"
    )


def duration(seconds):
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def times(ratio):
    return f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.1f}x"


def print_table(title, header, rows):
    """As Markdown, a row at a time."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
