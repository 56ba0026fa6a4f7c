"""Reorders and drops bytes."""

from __future__ import annotations

import contextlib
import functools
from argparse import Namespace
from collections.abc import Callable

import numpy as np
import numpy.typing as npt
import torch

from tabcollate.byteformer._options import Section
from tabcollate.byteformer._random import fixed_permutation
from tabcollate.byteformer._rows import Batch, Rows, copy_rows, map_samples
from tabcollate.errors import CollateError

Shuffle = Callable[[torch.Tensor], torch.Tensor]
_LARGEST_UNUSED_WINDOW = 2**24  # a larger one's order is costly, so is drawn only if used


def apply_shuffle_bytes(batch: Batch, opts: Namespace) -> Rows:
    """Reorders each sample.

    "cyclic_half_length" turns `0 1 2 3 4 5 6` into `4 5 6 0 1 2 3`, and a "stride" of 3 into `0 3 6
    1 4 2 5`. "window_shuffle" gives every whole window of the batch one random order.

    Args:
        batch: A dict per row, whose `"samples"` is 1-D.
        opts: Has these options under `image_augmentation.shuffle_bytes`. `enable` turns the step
            on. `mode` is "reverse" (the default), "random_shuffle", "cyclic_half_length", "stride"
            or "window_shuffle". `stride` and `window_size` are the sizes for the last two, by
            default 1024.

    Examples:
        >>> opts = Namespace(**{"image_augmentation.shuffle_bytes.enable": True})
        >>> byteformer.apply_shuffle_bytes([{"samples": torch.tensor([1, 2, 3])}], opts)
        [{'samples': tensor([3, 2, 1])}]
    """
    options = Section(opts, "image_augmentation.shuffle_bytes")
    if not options.flag("enable"):
        return copy_rows(batch)
    mode = options.choice("mode", "reverse", _MODES)
    if mode != "window_shuffle":
        # cvnets draws a window's order in every mode, and seeded runs must draw the same numbers.
        with contextlib.suppress(CollateError):  # these modes don't need a valid window_size
            _by_window(options)
    shuffle = _MODES[mode](options)
    return map_samples(batch, lambda sample: shuffle(_check_flat(sample)))


def apply_mask_positions(batch: Batch, opts: Namespace) -> Rows:
    """Keeps a fraction of each sample's first axis, at positions that depend only on its length.

    Of `n` positions it keeps, in order, the first `int(keep_frac * n)` entries of a fixed
    permutation.

    Args:
        batch: A dict per row, with a tensor or array under `"samples"`.
        opts: Has these options under `image_augmentation.mask_positions`. `enable` turns the step
            on. `keep_frac` is the fraction, from 0 to 1, by default 0.5.

    Examples:
        >>> opts = Namespace(**{"image_augmentation.mask_positions.enable": True})
        >>> (row,) = byteformer.apply_mask_positions([{"samples": torch.arange(10)}], opts)
        >>> len(row["samples"])
        5
    """
    options = Section(opts, "image_augmentation.mask_positions")
    if not options.flag("enable"):
        return copy_rows(batch)
    fraction = options.fraction("keep_frac", 0.5)

    def mask(sample: torch.Tensor) -> torch.Tensor:
        sample = sample if sample.ndim else sample[None]
        return sample[torch.from_numpy(_kept(len(sample), fraction))]

    return map_samples(batch, mask)


@functools.lru_cache(maxsize=4)  # uncompressed files of one image size all have one length
def _kept(length: int, fraction: float) -> npt.NDArray[np.intp]:
    mask = np.zeros(length, bool)
    mask[fixed_permutation(length)[: int(fraction * length)].numpy()] = True
    return np.flatnonzero(mask)


def _check_flat(sample: torch.Tensor) -> torch.Tensor:
    if sample.ndim != 1:
        raise CollateError(
            f"expected a 1-D sample but found shape {list(sample.shape)}. "
            "Enable image_augmentation.pil_save, or flatten it."
        )
    return sample


def _by_stride(options: Section) -> Shuffle:
    stride = options.integer("stride", 1024, 1)

    def shuffle(sample: torch.Tensor) -> torch.Tensor:
        length = len(sample)
        width = max(1, min(stride, length))
        # Read a table of positions by columns. Its last row may run past the end.
        order = torch.arange(length + -length % width).reshape(-1, width).T.flatten()
        return sample[order[order < length]]

    return shuffle


def _by_window(options: Section) -> Shuffle:
    size = options.integer("window_size", 1024, 1)
    order = functools.cache(lambda: torch.randperm(size))  # once per batch
    if size <= _LARGEST_UNUSED_WINDOW:
        order()

    def shuffle(sample: torch.Tensor) -> torch.Tensor:
        result = sample.clone()
        if end := len(sample) - len(sample) % size:
            result[:end] = sample[:end].reshape(-1, size)[:, order()].flatten()
        return result

    return shuffle


# Each makes the shuffle for one batch.
_MODES: dict[str, Callable[[Section], Shuffle]] = {
    "reverse": lambda _: lambda sample: sample.flip(0),
    "random_shuffle": lambda _: lambda sample: sample[torch.randperm(len(sample))],
    "cyclic_half_length": lambda _: lambda sample: sample.roll(len(sample) // 2),
    "stride": _by_stride,
    "window_shuffle": _by_window,
}
