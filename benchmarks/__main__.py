"""Prints the tables of docs/performance.md."""

import argparse
import importlib
import platform

import pyarrow as pa
import torch

import tabcollate
from benchmarks import chart

SECTIONS = (
    "headline",
    "models",
    "routings",
    "fitting",
    "steps",
    "cliffs",
    "matrix",
    "containers",
    "memory",
    "resources",
    "loaders",
    "on_ray",
    "batching",
    "reference",
    "nested",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of: {', '.join(SECTIONS)}")
parser.add_argument("--chart", metavar="PNG", help="draw the headline section to this file")
arguments = parser.parse_args()
if unknown := set(arguments.sections) - set(SECTIONS):
    parser.error(f"no such section: {', '.join(sorted(unknown))}")

torch.set_num_threads(1)
pa.set_cpu_count(1)
print(
    f"\nPython {platform.python_version()} on {platform.machine()}, {tabcollate.backend()} backend"
)
for section in arguments.sections or SECTIONS:
    results = importlib.import_module(f"benchmarks.{section}").run()
    if section == "headline" and arguments.chart:
        chart.draw(results, arguments.chart)
