"""The peak of resident memory beyond the input, over the size of the output. It needs glibc."""

import ctypes
import multiprocessing
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from benchmarks import model_routings, workloads
from benchmarks.timing import print_table, times
from tabcollate import LiteralEvalFloat32Collate


def _resident(kind):
    return 1024 * int(re.search(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _measure(collate, small, batch, pipe):
    collate(small)  # which loads the code, and builds the vocabularies' tables
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts anew
    before = _resident("VmRSS")
    output = sum(tensor.nbytes for tensor in collate(batch).values())
    pipe.send((_resident("VmHWM") - before) / output)


def peak_over_output(collate, small, batch):
    """In a child, which has no working memory from an earlier batch."""
    context = multiprocessing.get_context("fork")
    pipe, other_end = context.Pipe()
    child = context.Process(target=_measure, args=(collate, small, batch, other_end))
    child.start()
    other_end.close()
    ratio = pipe.recv()
    child.join()
    return times(ratio)


def _rows():
    collate = LiteralEvalFloat32Collate()
    cases = [(name, collate, make(), 20) for name, make in workloads.ALL.items()]
    for name, scale in [("mixed", 1), ("ranking", 5), ("logs", 1), ("hashes", 1)]:
        cases.append((name, *getattr(model_routings, name)(), scale))
    for name, own, small, scale in cases:
        table = pa.concat_tables([small] * scale).combine_chunks()
        batches = table, pa.concat_tables([table[:100], table[100:]]), table.to_pandas()
        yield [name, *(peak_over_output(own, batch[:2], batch) for batch in batches)]
    piece = str(np.random.default_rng(0).normal(size=48_500).tolist())[1:-1]
    cell = pa.table({"x": [f"[{', '.join([piece] * 100)}]"]})
    yield ["one cell of 100 MB", peak_over_output(collate, pa.table({"x": ["[1]"]}), cell), "", ""]


def run():
    subprocess.run([sys.executable, "-m", __name__], check=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    print_table(
        "Peak memory over the output", ["workload", "Arrow", "two chunks", "pandas"], _rows()
    )
