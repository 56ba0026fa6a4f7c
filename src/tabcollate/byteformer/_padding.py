"""Pads the rows of a batch to one length."""

from __future__ import annotations

from argparse import Namespace

import numpy as np
import torch

from tabcollate.byteformer._options import Section
from tabcollate.byteformer._rows import (
    SAMPLES,
    Batch,
    Rows,
    among,
    as_sample,
    column_name,
    copy_rows,
    get,
    located,
    replaced,
)
from tabcollate.recipes import Pad
from tabcollate.samples import collate


def apply_padding(batch: Batch, opts: Namespace, key: str | None = None) -> Rows:
    """Pads 1-D samples on the right, to the longest. Others pass through.

    Args:
        batch: A dict per row, with the key `"samples"`.
        opts: `model.classification.byteformer.padding_index` is what is padded with, by default -1.
        key: Pads `["samples"][key]`, where the samples are dicts.

    Examples:
        >>> rows = [{"samples": torch.tensor([1, 2])}, {"samples": torch.tensor([3])}]
        >>> byteformer.apply_padding(rows, Namespace())
        [{'samples': tensor([1, 2])}, {'samples': tensor([ 3, -1])}]
    """
    value = Section(opts, "model.classification.byteformer").integer("padding_index", -1)
    path = SAMPLES if key is None else (*SAMPLES, key)
    rows = copy_rows(batch)
    flat = {}
    for number, row in enumerate(rows):
        with located(path, number):
            sample = get(row, path)
            if isinstance(sample, torch.Tensor | np.ndarray) and sample.ndim == 1:
                flat[number] = _with_room(as_sample(sample), value)
    if not flat:
        return rows
    recipe, name = Pad(value=value), column_name(path)
    with among(list(flat)):
        padded = collate([{name: recipe(sample)} for sample in flat.values()])[name]
    for place, number in enumerate(flat):
        rows[number] = replaced(rows[number], path, padded[place])
    return rows


def _with_room(sample: torch.Tensor, value: int) -> torch.Tensor:
    """Raw bytes can't hold the usual padding index."""
    return sample.int() if sample.dtype == torch.uint8 and not 0 <= value <= 255 else sample
