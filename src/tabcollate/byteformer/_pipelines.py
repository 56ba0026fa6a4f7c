"""The two ByteFormer collate functions."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from tabcollate.byteformer._audio import apply_torchaudio_save
from tabcollate.byteformer._image import apply_pil_save
from tabcollate.byteformer._padding import apply_padding
from tabcollate.byteformer._positions import apply_mask_positions, apply_shuffle_bytes
from tabcollate.byteformer._rows import Batch
from tabcollate.byteformer._values import apply_byte_permutation, apply_random_uniform_noise
from tabcollate.samples import collate

_IMAGE_STEPS = (
    apply_pil_save,
    apply_shuffle_bytes,
    apply_mask_positions,
    apply_random_uniform_noise,
    apply_byte_permutation,
    apply_padding,
)


def byteformer_image_collate_fn(batch: Batch, opts: Namespace) -> dict[str, Any]:
    """Saves, shuffles, masks, adds noise and permutes, as enabled. Then pads and stacks.

    Args:
        batch: A dict per row, whose `"samples"` is an image or the bytes of one.
        opts: The options of `apply_pil_save`, `apply_shuffle_bytes`, `apply_mask_positions`,
            `apply_random_uniform_noise`, `apply_byte_permutation` and `apply_padding`.

    Examples:
        >>> step = "image_augmentation.pil_save"
        >>> opts = Namespace(**{f"{step}.enable": True, f"{step}.file_encoding": "fCHW"})
        >>> rows = [{"samples": torch.ones(1, 1, width)} for width in (2, 1)]
        >>> byteformer.byteformer_image_collate_fn(rows, opts)["samples"].tolist()
        [[255, 255], [255, -1]]
    """
    for step in _IMAGE_STEPS:
        batch = step(batch, opts)
    return dict(collate(batch))


def byteformer_audio_collate_fn(batch: Batch, opts: Namespace) -> dict[str, Any]:
    """Saves the audio, if enabled. Then pads it and stacks everything but `"metadata"`.

    Args:
        batch: A dict per row, with a clip or the bytes of one in `["samples"]["audio"]`.
        opts: The options of `apply_torchaudio_save` and `apply_padding`.

    Examples:
        >>> rows = [{"samples": {"audio": torch.tensor(clip)}} for clip in ([1, 2], [3])]
        >>> byteformer.byteformer_audio_collate_fn(rows, Namespace())["samples"]["audio"].tolist()
        [[1, 2], [3, -1]]
    """
    rows = apply_padding(apply_torchaudio_save(batch, opts), opts, key="audio")
    for row in rows:  # our own copies
        row.pop("metadata", None)
    return dict(collate(rows))
