"""Changes the values of bytes."""

from __future__ import annotations

from argparse import Namespace

import torch

from tabcollate.byteformer._options import Section
from tabcollate.byteformer._random import fixed_permutation
from tabcollate.byteformer._rows import Batch, Rows, copy_rows, map_samples
from tabcollate.errors import CollateError


def apply_random_uniform_noise(batch: Batch, opts: Namespace) -> Rows:
    """Adds a random integer to each byte, modulo 256.

    The dtype is kept, except that int8 and bool become int32.

    Args:
        batch: A dict per row, whose `"samples"` holds whole numbers from 0 to 255.
        opts: Has these options under `image_augmentation.random_uniform`. `enable` turns the step
            on. `width_range` is the least and the greatest integer to add, by default `(-5, 5)`.

    Examples:
        >>> step = "image_augmentation.random_uniform"
        >>> opts = Namespace(**{f"{step}.enable": True, f"{step}.width_range": (1, 1)})
        >>> byteformer.apply_random_uniform_noise([{"samples": torch.tensor([7, 255])}], opts)
        [{'samples': tensor([8, 0])}]
    """
    options = Section(opts, "image_augmentation.random_uniform")
    if not options.flag("enable"):
        return copy_rows(batch)
    low, high = options.interval("width_range", (-5, 5))

    def add_noise(sample: torch.Tensor) -> torch.Tensor:
        values = _bytes(sample)
        noisy = torch.randint_like(values, low, high + 1).add_(values).bitwise_and_(255)
        too_narrow = sample.dtype in (torch.int8, torch.bool)
        return noisy.to(torch.int32 if too_narrow else sample.dtype)

    return map_samples(batch, add_noise)


def apply_byte_permutation(batch: Batch, opts: Namespace) -> Rows:
    """Looks each byte up in one fixed permutation of 0 to 255, which gives int64.

    Args:
        batch: A dict per row, whose `"samples"` holds whole numbers from 0 to 255.
        opts: `image_augmentation.byte_permutation.enable` turns the step on.

    Examples:
        >>> opts = Namespace(**{"image_augmentation.byte_permutation.enable": True})
        >>> (row,) = byteformer.apply_byte_permutation([{"samples": torch.arange(256)}], opts)
        >>> sorted(row["samples"].tolist()) == list(range(256))
        True
    """
    if not Section(opts, "image_augmentation.byte_permutation").flag("enable"):
        return copy_rows(batch)
    table = fixed_permutation(256)
    return map_samples(batch, lambda sample: table.to(sample.device).take(_bytes(sample)))


def _bytes(sample: torch.Tensor) -> torch.Tensor:
    """As int64. Padding is refused too, as it would turn into data."""
    values = sample.long()
    if not values.numel():
        return values
    low, high = values.aminmax()
    if low < 0 or high > 255 or (sample.is_floating_point() and (values != sample).any()):
        wrong = (values < 0) | (values > 255) | (values.to(sample.dtype) != sample)
        raise CollateError(
            f"expected bytes, whole numbers from 0 to 255, but found {sample[wrong][0].item()}. "
            "Encode the sample before this step (image_augmentation.pil_save), and pad it after."
        )
    return values
