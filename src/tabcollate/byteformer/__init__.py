"""ByteFormer's collate functions, with the names and options that cvnets gives them.

An option that is absent or None takes its default. Samples of uint16, uint32 or uint64 are read as
int64. Noise and random shuffles use torch's global generator. The fixed permutations are
`torch.randperm` on a generator of their own, seeded with 2**31 - 1.
"""

from tabcollate.byteformer._audio import apply_torchaudio_save
from tabcollate.byteformer._general import (
    default_collate_fn,
    image_classification_data_collate_fn,
    pytorch_default_collate_fn,
    unlabeled_image_data_collate_fn,
)
from tabcollate.byteformer._image import apply_pil_save
from tabcollate.byteformer._padding import apply_padding
from tabcollate.byteformer._pipelines import (
    byteformer_audio_collate_fn,
    byteformer_image_collate_fn,
)
from tabcollate.byteformer._positions import apply_mask_positions, apply_shuffle_bytes
from tabcollate.byteformer._values import apply_byte_permutation, apply_random_uniform_noise

__all__ = [
    "apply_byte_permutation",
    "apply_mask_positions",
    "apply_padding",
    "apply_pil_save",
    "apply_random_uniform_noise",
    "apply_shuffle_bytes",
    "apply_torchaudio_save",
    "byteformer_audio_collate_fn",
    "byteformer_image_collate_fn",
    "default_collate_fn",
    "image_classification_data_collate_fn",
    "pytorch_default_collate_fn",
    "unlabeled_image_data_collate_fn",
]
