"""The collate functions of cvnets that are not about bytes."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate

from tabcollate.byteformer._options import Section
from tabcollate.byteformer._rows import (
    SAMPLES,
    Batch,
    Rows,
    among,
    as_tensor,
    copy_rows,
    get,
    located,
    whole_number,
)
from tabcollate.errors import CollateError, quote
from tabcollate.recipes import Scalar
from tabcollate.samples import collate

_FLOAT32 = Scalar(dtype=torch.float32)
_SKIP = -1


def pytorch_default_collate_fn(batch: Any, *args: Any, **kwargs: Any) -> Any:
    """Calls torch's `default_collate` on `batch`. `args` and `kwargs` are ignored.

    Examples:
        >>> byteformer.pytorch_default_collate_fn([{"targets": 1}, {"targets": 2}])
        {'targets': tensor([1, 2])}
    """
    return default_collate(batch)


def default_collate_fn(batch: Batch, opts: Namespace) -> dict[str, Any]:
    """Stacks the dicts in `batch` by key. `opts` is ignored.

    Python floats give float32, and tensors and NumPy keep their dtype.

    Examples:
        >>> byteformer.default_collate_fn([{"weight": 0.5}, {"weight": 2}], Namespace())
        {'weight': tensor([0.5000, 2.0000])}
    """
    rows = copy_rows(batch)
    _route_floats(rows)
    return dict(collate(rows))


def image_classification_data_collate_fn(batch: Batch, opts: Namespace) -> dict[str, torch.Tensor]:
    """Stacks `samples`, `targets` and `sample_id` of the rows whose target is not -1.

    Args:
        batch: A dict per row, with an image and two integers under those keys.
        opts: `common.channels_last` gives `[C, H, W]` images in that memory format.

    Examples:
        >>> image = torch.ones(3, 2, 2)
        >>> rows = [{"samples": image, "targets": t, "sample_id": i} for i, t in enumerate([-1, 7])]
        >>> batch = byteformer.image_classification_data_collate_fn(rows, Namespace())
        >>> batch["targets"], batch["sample_id"]
        (tensor([7]), tensor([1]))
    """
    rows = copy_rows(batch)
    targets = [_integer(rows, number, "targets") for number in range(len(rows))]
    return _images(rows, targets, opts)


def unlabeled_image_data_collate_fn(batch: Batch, opts: Namespace) -> dict[str, torch.Tensor]:
    """Stacks `samples` and `sample_id`, and adds `targets` that are all 0.

    Args:
        batch: A dict per row, with an image and an integer under the first two keys.
        opts: `common.channels_last` gives `[C, H, W]` images in that memory format.

    Examples:
        >>> rows = [{"samples": torch.ones(3, 2, 2), "sample_id": 4}]
        >>> byteformer.unlabeled_image_data_collate_fn(rows, Namespace())["targets"]
        tensor([0])
    """
    rows = copy_rows(batch)
    return _images(rows, [0] * len(rows), opts)


def _route_floats(rows: Rows) -> None:
    """Wraps, in these copies, each field of Python numbers that holds a float in any row."""
    for key in rows[0] if rows else ():
        values: list[Any] = [row.get(key) for row in rows]
        if all(isinstance(value, Mapping) for value in values):
            values = copy_rows(values)
            _route_floats(values)
        elif all(map(_is_python_number, values)) and any(isinstance(v, float) for v in values):
            values = [_FLOAT32(value) for value in values]
        else:
            continue
        for row, value in zip(rows, values, strict=True):
            row[key] = value


def _is_python_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, np.float64)  # a float subclass


def _images(rows: Rows, targets: list[int], opts: Namespace) -> dict[str, torch.Tensor]:
    channels_last = Section(opts, "common").flag("channels_last")
    kept = [number for number, target in enumerate(targets) if target != _SKIP]
    # When no row is kept, the first still gives the shape and the dtype.
    stacked = kept or range(len(rows))[:1]
    images = [{"samples": _image(rows, number, channels_last)} for number in stacked]
    with among(stacked):
        samples = collate(images)["samples"][: len(kept)]
    if channels_last:
        samples = samples.contiguous(memory_format=torch.channels_last)
    ids = [_integer(rows, number, "sample_id") for number in kept]
    return {
        "samples": samples,
        "targets": torch.tensor([targets[number] for number in kept], dtype=torch.int64),
        "sample_id": torch.tensor(ids, dtype=torch.int64),
    }


def _image(rows: Rows, number: int, channels_last: bool) -> torch.Tensor:
    with located(SAMPLES, number):
        image = as_tensor(get(rows[number], SAMPLES))
        if channels_last and image.ndim != 3:
            raise CollateError(
                f"expected an image of shape [C, H, W] but found shape {list(image.shape)}. "
                "Turn off common.channels_last."
            )
    return image


def _integer(rows: Rows, number: int, key: str) -> int:
    with located((key,), number):
        value = whole_number(get(rows[number], (key,)))
        if not -(2**63) <= value < 2**63:
            raise CollateError(f"{quote(value)} does not fit int64. Number these from 0.")
    return value
