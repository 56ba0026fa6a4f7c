"""The Python backend, which an install without a compiler uses."""

import os
import subprocess
import sys
from functools import partial

import tabcollate
from benchmarks import workloads
from benchmarks.timing import duration, print_table, race, times
from benchmarks.workloads import michelangelo, to_numpy


def _rows():
    collate = tabcollate.LiteralEvalFloat32Collate()
    for name, make in workloads.ALL.items():
        table = make()
        seconds = race(
            {"ours": partial(collate, table), "peer": lambda t=table: michelangelo(to_numpy(t))}
        )
        yield [name, duration(seconds["ours"]), times(seconds["peer"] / seconds["ours"])]


def run():
    if tabcollate.backend() == "python":
        print_table("The Python backend", ["workload", "tabcollate", "vs michelangelo"], _rows())
    else:  # the backend is chosen on import
        env = os.environ | {"TABCOLLATE_BACKEND": "python"}
        subprocess.run([sys.executable, "-m", "benchmarks", "reference"], env=env, check=True)
