"""Turns images into the bytes of image files."""

from __future__ import annotations

import io
from argparse import Namespace

import torch

from tabcollate.byteformer._files import as_tokens, require
from tabcollate.byteformer._options import Section
from tabcollate.byteformer._rows import Batch, Rows, copy_rows, map_samples
from tabcollate.errors import CollateError

_CHANNELS = {"TIFF": (1, 2, 3, 4), "PNG": (1, 2, 3, 4), "JPEG": (1, 3)}
_AXES = {"fCHW": (0, 1, 2), "fHWC": (1, 2, 0)}
_JPEG_MAX_SIDE = 65500


def apply_pil_save(batch: Batch, opts: Namespace) -> Rows:
    """Replaces each image with the int32 bytes of its file.

    Pixels are multiplied by 255 and truncated. TIFF and PNG are not compressed, and take 1 to 4
    channels. JPEG takes 1 or 3.

    Args:
        batch: A dict per row, whose `"samples"` is a `[C, H, W]` image in [0, 1].
        opts: Has these options under `image_augmentation.pil_save`. `enable` turns the step on.
            `file_encoding` is "TIFF" (the default), "PNG" or "JPEG", which need Pillow, or "fCHW"
            or "fHWC" for the pixels alone. `quality` is a JPEG's, from 0 to 100 (the default).

    Examples:
        >>> step = "image_augmentation.pil_save"
        >>> opts = Namespace(**{f"{step}.enable": True, f"{step}.file_encoding": "PNG"})
        >>> (row,) = byteformer.apply_pil_save([{"samples": torch.ones(3, 2, 2)}], opts)
        >>> bytes(row["samples"][1:4].tolist())
        b'PNG'
    """
    options = Section(opts, "image_augmentation.pil_save")
    if not options.flag("enable"):
        return copy_rows(batch)
    encoding = options.choice("file_encoding", "TIFF", [*_CHANNELS, *_AXES])
    if encoding in _AXES:
        return map_samples(batch, lambda x: _pixels(x).permute(_AXES[encoding]).flatten().int())
    settings = {}
    if encoding == "JPEG":
        settings["quality"] = options.integer("quality", 100, 0, 100)
    elif encoding == "PNG":
        settings["compress_level"] = 0
    return map_samples(batch, lambda x: as_tokens(_file(_pixels(x), encoding, settings)))


def _pixels(image: torch.Tensor) -> torch.Tensor:
    if image.ndim != 3 or not image.numel():
        raise CollateError(
            f"expected an image of shape [C, H, W] but found shape {list(image.shape)}. "
            "Give it three axes, none of them empty."
        )
    image = image.detach().cpu()
    if not image.is_floating_point():
        image = image.double()
    low, high = image.min().item(), image.max().item()
    if not 0 <= low <= high <= 1:  # NaN fails too
        raise CollateError(
            f"expected pixels in [0, 1] but found {high if low >= 0 else low}. "
            "Scale or clamp the image, and don't normalise it."
        )
    return (image * 255).to(torch.uint8)


def _file(pixels: torch.Tensor, encoding: str, settings: dict[str, int]) -> bytes:
    if len(pixels) not in _CHANNELS[encoding]:
        raise CollateError(
            f"{encoding} takes {' or '.join(map(str, _CHANNELS[encoding]))} channels, but the "
            f"shape is {list(pixels.shape)}. Put the channels first, or use another file_encoding."
        )
    if encoding == "JPEG" and max(pixels.shape) > _JPEG_MAX_SIDE:
        raise CollateError(
            f"JPEG takes up to {_JPEG_MAX_SIDE} pixels a side, but the shape is "
            f"{list(pixels.shape)}. Resize the image, or use another file_encoding."
        )
    array = pixels.permute(1, 2, 0).squeeze(2).contiguous().numpy()
    file = io.BytesIO()
    require("PIL.Image", "Pillow").fromarray(array).save(file, format=encoding, **settings)
    return file.getvalue()
