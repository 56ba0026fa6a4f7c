"""Out of `Ragged`, into the arrays that become tensors."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
import torch

from tabcollate import kernels
from tabcollate.core.jagged import jagged_tensor
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged, odd_rows, padded_widths, row_of
from tabcollate.errors import CollateError, CollateRuntimeError, batch_error, refuse_rows
from tabcollate.kernels.contract import MISSING, Array, Instruction
from tabcollate.recipes.reading import PerAxis

_MAX_AXES = 64 if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else 32


def own_values(rows: Ragged) -> Array:
    """The values, such that their tensor is contiguous and shares no memory with the input."""
    values = rows.values
    return values if rows.fresh and values.flags.c_contiguous else values.copy()


def padded_shape(rows: Ragged, exact: PerAxis = (), multiples: PerAxis = ()) -> list[int]:
    """The width that each level of lists is padded to."""
    widths = padded_widths(rows)
    for axis, size in enumerate(exact):
        widths[axis] = widths[axis] if size is None else size
    for axis, multiple in enumerate(multiples):
        widths[axis] += -widths[axis] % (multiple or 1)
    return widths


def pad(
    rows: Ragged, values: Array | None, widths: list[int], value: bytes | None, left: bool = False
) -> Array:
    """`values` in the places of the rows' own, amid the item `value`.

    Without `values`, each item of the last level in `widths` is True.
    """
    offsets = rows.offsets[: len(widths)]
    shape = (len(rows), *widths) if values is None else (len(rows), *widths, *values.shape[1:])
    if len(shape) > _MAX_AXES:
        raise CollateError(f"this NumPy allows only {_MAX_AXES} axes. Flatten the lists.")
    padding = math.prod(shape) - (int(offsets[-1][-1]) if values is None else values.size)
    if padding == 0 and values is rows.values:
        return own_values(rows).reshape(shape)
    excess = padding * (rows.dtype.torch.itemsize if values is rows.values else 1)
    if excess > rows.max_padding_bytes:
        raise _too_much(rows, shape, excess)
    if value is None and padding:
        raise batch_error(
            f"rows differ in length, and {rows.dtype.name} has no default pad value. "
            "Give one, as in Pad(value=0).",
            next(iter(odd_rows(rows, widths)), None),
        )
    out = np.empty(shape, bool if values is None else values.dtype)
    values = None if values is None else np.ascontiguousarray(values)
    kernels.pad(values, offsets, value or bytes(out.itemsize), left, out)
    return out


def zipped(columns: list[Ragged]) -> Ragged:
    """Flat lists of the same lengths as one source, with a new last axis."""
    first = columns[0]
    for rows in columns:
        if (differs := rows.lengths() != first.lengths()).any():
            problem = f"this row is not as long as that of {first.name!r}. Give them one length."
            raise CollateError(problem, column=rows.name, row=int(differs.argmax()))
    values = np.column_stack([rows.values for rows in columns])
    flags = np.column_stack([rows.missing() for rows in columns]) * np.uint8(MISSING)
    return replace(first, values=np.ascontiguousarray(values), flags=flags, fresh=True)


def pad_instruction(
    options: Options,
    value: bytes | None = None,
    *,
    sizes: tuple[PerAxis, PerAxis] = ((), ()),
    left: bool = False,
    scalars_as_columns: bool = False,
    extras: tuple[object, object, object] = (False, False, False),
    zips: bool = False,
) -> Instruction:
    """`sizes` are the exact ones and the multiples. `extras` are mask, lengths and valid."""
    flags = left, scalars_as_columns, *extras, zips
    return "pad", value or b"", *sizes, *map(bool, flags), padding_limit(options)


def padding_limit(options: Options) -> int:
    return int(min(options.max_padding_bytes, 2**62))


def _too_much(rows: Ragged, shape: tuple[int, ...], size: int) -> CollateError:
    lengths = [np.diff(offsets) for offsets in rows.offsets]
    # The axis to cut is the one whose longest list stands out most.
    skews = [each.max() / (each.mean() + 1) if len(each) else 0 for each in lengths]
    level = int(np.argmax(skews))
    longest = int(lengths[level].argmax()) if len(lengths[level]) else None
    axes = ", ".join(map(str, shape[:6])) + (", ..." if len(shape) > 6 else "")
    return batch_error(
        f"padding to shape ({axes}) would take {float(min(size, 10**99)):.3g} bytes, more than "
        f"max_padding_bytes ({rows.max_padding_bytes:,}). This row is the longest on axis "
        f"{level + 1}, with {lengths[level].max(initial=0):,} items. "
        "Cut it with Pad(max_length=...), or use Chain().",
        None if longest is None else row_of(rows.offsets[:level], longest),
    )


def chain(rows: Ragged) -> Array:
    """Joins the rows, whose items must all have one shape, since nothing would mark padding."""
    widths = padded_widths(rows) if len(rows.offsets) > 1 else [0]
    refuse_rows(
        odd_rows(rows, widths, first_level=1),
        "only the first axis may differ, but this row's inner lists differ from others. "
        "Use Pad(), or cut them to one length with max_length=(None, ...).",
        CollateRuntimeError,
    )
    return own_values(rows).reshape(int(rows.offsets[0][-1]), *widths[1:], *rows.values.shape[1:])


def jagged(rows: Ragged) -> torch.Tensor:
    return jagged_tensor(rows.dtype.tensor(chain(rows)), torch.from_numpy(rows.offsets[0].copy()))


def batch_index(rows: Ragged) -> Array:
    """The row of each item."""
    return np.repeat(np.arange(len(rows), dtype=np.int64), rows.lengths())


def positions(rows: Ragged) -> Array:
    """The place of each item in its row."""
    places = np.arange(int(rows.offsets[0][-1]), dtype=np.int64)
    places -= np.repeat(rows.offsets[0][:-1], rows.lengths())
    return places
