"""Vast results are made or refused under a cap on the process, which also sees Arrow and torch."""

import sys

import pytest
from helpers import run_python

SCRIPT = """
import resource
import pyarrow as pa
from tabcollate import *

def outcome(batch, **options):
    try:
        return sum(each.numel() for each in LiteralEvalFloat32Collate(**options)(batch).values())
    except CollateError as error:
        return "refused" if "max_padding_bytes" in str(error) or error.row is not None else error

outcome({"x": ["[1]"]})
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (3 << 30),) * 2)
own_keys = [{f"k{row}_{key}": 1 for key in range(20)} for row in range(4096)]
sparse, small = "(262144,[5],[1.0])", {"max_padding_bytes": 50 << 20}
for result in [
    outcome({"x": own_keys}, columns={"x": Drop(), "x.k5_5": Scalar()}),
    outcome({"x": own_keys}, **small),
    outcome({"x": [[1] * 500_000] + [None] * 4095}, columns={"s": Stack(["x"], fill=0)}),
    outcome({"x": [[[]], [[]]]}, rest=Pad(length=10**10, ndim=2, mask=True)),
    outcome({"x": [sparse] * 1024}),
    outcome({"x": ["range(1000000)"] * 1024}),
    outcome({"x": ["(9999999,[" + "1," * 3_000_000 + "1],[" + "1," * 3_000_000 + "1]) junk"]}),
    outcome({"x": pa.chunked_array([[sparse]] * 200)}, **small),
    outcome({"x": pa.chunked_array([[sparse] * 40 + [None] * 100] * 200)}, rest=Chain(), **small),
    outcome({"x": pa.array([sparse] * 20_000).dictionary_encode()}),
]:
    print(result)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_limits():
    result = run_python(SCRIPT)
    assert result.returncode == 0, result.stderr
    refused = ["refused"]
    assert result.stdout.split() == ["4096", *refused * 3, str(1024 * 262144), *refused * 5]
