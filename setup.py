"""Builds the optional kernel.

TABCOLLATE_BACKEND=native makes a failed build an error, and =python skips the build.
"""

import os
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup

BACKEND = os.environ.get("TABCOLLATE_BACKEND", "")
if BACKEND not in ("", "native", "python"):
    raise SystemExit(f"TABCOLLATE_BACKEND must be 'native' or 'python', not {BACKEND!r}")

SOURCES = Path("src/tabcollate/kernels/cpp")
# Results must be bit-exact, so no fused multiply-add. Vector code is chosen at run time.
GNU_FLAGS = ["-std=c++17", "-O3", "-g0", "-fvisibility=hidden", "-ffp-contract=off", "-pthread"]
MSVC_FLAGS = ["/std:c++17", "/O2", "/permissive-", "/Zc:lambda", "/utf-8"]
# The stable ABI has buffers from 3.11 on, and free-threaded Python has no such ABI.
STABLE = sys.version_info >= (3, 11) and not sysconfig.get_config_var("Py_GIL_DISABLED")

kernel = Extension(
    "tabcollate.kernels._native",
    sources=sorted(path.as_posix() for path in SOURCES.glob("*.cpp")),
    depends=sorted(path.as_posix() for path in SOURCES.glob("*.h")),
    language="c++",
    extra_compile_args=MSVC_FLAGS if sys.platform == "win32" else GNU_FLAGS,
    extra_link_args=[] if sys.platform == "win32" else ["-pthread"],
    define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE else [],
    py_limited_api=STABLE,
    optional=BACKEND != "native",
)

if BACKEND == "python":
    setup()
else:
    wheel = {"py_limited_api": "cp311"} if STABLE else {}
    setup(ext_modules=[kernel], options={"bdist_wheel": wheel})
