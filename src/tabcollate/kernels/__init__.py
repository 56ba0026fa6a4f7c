"""Loops over buffers: in C++ where that was built, and otherwise in Python."""

from __future__ import annotations

import contextlib
import os
import warnings
from typing import Any, Literal

import numpy as np

from tabcollate.errors import CollateWarning
from tabcollate.kernels import twin, twin_text
from tabcollate.kernels.contract import Cells, Parsed

_forced = os.environ.get("TABCOLLATE_BACKEND", "")
if _forced not in ("", "native", "python"):
    raise ImportError(f"TABCOLLATE_BACKEND must be 'native' or 'python', not {_forced!r}")

_ADVICE = (
    "Install a C++17 compiler and reinstall tabcollate, or install a wheel that has the kernel."
)
_loops: Any = twin
_parse_text = twin_text.parse_text
_pending_notice: list[str] = []
if _forced != "python":
    try:
        from tabcollate.kernels import _native, native_text
    except ImportError as error:
        if _forced == "native":
            raise ImportError(
                f"TABCOLLATE_BACKEND=native, but the native kernel can't be loaded. {_ADVICE}"
            ) from error
        _pending_notice.append(
            f"tabcollate's native kernel is not available, so text is parsed in Python, many times "
            f"slower. {_ADVICE} Set TABCOLLATE_BACKEND=python to accept this."
        )
    else:
        _loops, _parse_text = _native, native_text.parse_text

rebase = _loops.rebase
extent = _loops.extent
gather = _loops.gather
pad = _loops.pad
arrays_to_float32 = _loops.arrays_to_float32
table_to_float32 = _loops.table_to_float32


def backend() -> Literal["native", "python"]:
    """Which kernels are in use: the compiled ones, or their Python twins."""
    return "python" if _loops is twin else "native"


def parse_text(cells: Cells, dtype: np.dtype[Any], precision: int) -> Parsed:
    if _pending_notice:
        with contextlib.suppress(IndexError):  # another thread gave the notice
            warnings.warn(_pending_notice.pop(), CollateWarning, stacklevel=2)
    return _parse_text(cells, dtype, precision)
