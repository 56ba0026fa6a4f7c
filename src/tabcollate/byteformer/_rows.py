"""Finds and replaces fields of the caller's rows, which are never changed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from tabcollate.errors import CollateError, CollateKeyError, CollateTypeError, name_column, quote

Row = Mapping[str, Any]
Batch = Sequence[Row]
Rows = list[dict[str, Any]]
Path = tuple[str, ...]

SAMPLES = ("samples",)


def copy_rows(batch: Batch) -> Rows:
    """New dicts that hold the same values."""
    if isinstance(batch, Mapping):
        raise CollateTypeError("the batch is a mapping. Pass a list with one dict per sample.")
    rows = []
    for number, row in enumerate(batch):
        if not isinstance(row, Mapping):
            raise CollateTypeError(
                f"expected a dict but found {quote(row)}. Make each sample a dict.", row=number
            )
        rows.append(dict(row))
    return rows


def column_name(path: Path) -> str:
    return ".".join(map(str, path))


@contextmanager
def located(path: Path, number: int) -> Iterator[None]:
    """Adds the place to errors about one field of one row."""
    try:
        yield
    except CollateError as error:
        name_column(error, column_name(path))
        error.row = number
        raise


@contextmanager
def among(numbers: Sequence[int]) -> Iterator[None]:
    """Errors about a selection of rows name the row in the whole batch."""
    try:
        yield
    except CollateError as error:
        error.row = None if error.row is None else numbers[error.row]
        raise


def get(row: Row, path: Path) -> Any:
    value: Any = row
    for depth, key in enumerate(path):
        if not isinstance(value, Mapping):
            raise CollateTypeError(
                f"expected a dict but found {quote(value)}. Put the value under the key {key!r}.",
                column=column_name(path[:depth]),
            )
        if key not in value:
            raise CollateKeyError(
                f"the key {key!r} is not among {quote(list(value))}. Add it.",
                column=column_name(path),
            )
        value = value[key]
    return value


def replaced(row: Row, path: Path, value: Any) -> dict[str, Any]:
    key, rest = path[0], path[1:]
    return {**row, key: replaced(row[key], rest, value) if rest else value}


def as_tensor(value: Any) -> torch.Tensor:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        # A copy, as torch refuses read-only, reversed and byte-swapped arrays.
        return torch.from_numpy(np.array(value, value.dtype.newbyteorder("="), order="C"))
    if not isinstance(value, torch.Tensor) or value.is_complex():
        raise CollateTypeError(
            f"expected a tensor or array of real numbers but found {quote(value)}. Convert it."
        )
    return value


def as_sample(value: Any) -> torch.Tensor:
    """Wide unsigned integers become int64, as torch has few operations for them."""
    sample = as_tensor(value)
    if sample.dtype in (torch.uint16, torch.uint32, torch.uint64):
        sample = sample.long()
        if (sample < 0).any():
            raise CollateError("the sample holds integers too large for int64. Scale them.")
    return sample


def map_samples(batch: Batch, change: Callable[[torch.Tensor], torch.Tensor]) -> Rows:
    rows = copy_rows(batch)
    for number, row in enumerate(rows):
        with located(SAMPLES, number):
            row["samples"] = change(as_sample(get(row, SAMPLES)))
    return rows


def whole_number(value: Any) -> int:
    """Also from a whole float, and from a tensor or array of one value."""
    number = value
    if isinstance(value, torch.Tensor | np.ndarray | np.generic) and set(value.shape) <= {1}:
        number = value.item()
    if isinstance(number, int) or (isinstance(number, float) and number.is_integer()):
        return int(number)
    raise CollateError(f"expected one whole number but found {quote(value)}. Give an integer.")
