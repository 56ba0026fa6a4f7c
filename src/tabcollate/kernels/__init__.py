"""Loops over buffers: in C++ where that was built, and otherwise in Python."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Callable
from typing import Literal

import torch

from tabcollate.errors import CollateWarning
from tabcollate.kernels.contract import Array, Cells, NumpyType, Parsed

_forced = os.environ.get("TABCOLLATE_BACKEND", "")
if _forced not in ("", "native", "python"):
    raise ImportError(f"TABCOLLATE_BACKEND must be 'native' or 'python', not {_forced!r}")

_ADVICE = (
    "Install a C++17 compiler and reinstall tabcollate, or install a wheel that has the kernel."
)
_pending_notice: list[str] = []
if _forced == "python":
    from tabcollate.kernels import reference as _active
else:
    try:
        from tabcollate.kernels import native as _active  # type: ignore[no-redef]
    except ImportError as error:
        if _forced == "native":
            raise ImportError(
                f"TABCOLLATE_BACKEND=native, but the native kernel can't be loaded. {_ADVICE}"
            ) from error
        from tabcollate.kernels import reference as _active

        _pending_notice.append(
            f"tabcollate's native kernel is not available, so text is parsed in Python, many times "
            f"slower. {_ADVICE} Set TABCOLLATE_BACKEND=python to accept this."
        )

rebase, longest_lists, gather, pad = (
    _active.rebase,
    _active.longest_lists,
    _active.gather,
    _active.pad,
)
cast, apply_step, exact_sums = _active.cast, _active.apply_step, _active.exact_sums
magnitude_range, count_magnitudes = _active.magnitude_range, _active.count_magnitudes
compile_program, run_program = _active.compile_program, _active.run_program
arrow_types, kinds_of = _active.arrow_types, _active.kinds_of
split_rows, types_of = _active.split_rows, _active.types_of
take_text, parse_times, parse_dicts = _active.take_text, _active.parse_times, _active.parse_dicts
split_lists, count_texts = _active.split_lists, _active.count_texts
make_code_table, rewritten_labels = _active.make_code_table, _active.rewritten_labels
code_texts, code_integers = _active.code_texts, _active.code_integers
split_at, distinct_texts, rank_texts = _active.split_at, _active.distinct_texts, _active.rank_texts

# Takes over an output of the machine. `torch.from_dlpack` would take half as long again.
as_tensor: Callable[[object], torch.Tensor] = torch._C._from_dlpack


def as_array(output: object) -> Array:
    tensor = as_tensor(output)
    return (tensor.float() if tensor.dtype is torch.bfloat16 else tensor).numpy()


def backend() -> Literal["native", "python"]:
    """Which kernels are in use: the compiled ones, or their reference implementations.

    Examples:
        >>> backend() in ("native", "python")
        True
    """
    return "native" if _active.__name__.endswith(".native") else "python"


def parse_text(cells: Cells, dtype: NumpyType, precision: int) -> Parsed:
    if _pending_notice:
        with contextlib.suppress(IndexError):  # another thread gave the notice
            warnings.warn(_pending_notice.pop(), CollateWarning, stacklevel=2)
    return _active.parse_text(cells, dtype, precision)
