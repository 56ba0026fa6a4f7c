import io

import numpy as np
import pytest
import torch
from PIL import Image

from tabcollate import CollateError
from tabcollate.byteformer import apply_pil_save


@pytest.fixture
def save(enable):
    def run(image, **options):
        tokens = apply_pil_save([{"samples": image}], enable(pil_save=options))[0]["samples"]
        assert (tokens.dtype, tokens.ndim) == (torch.int32, 1)
        return bytes(tokens.tolist())

    return run


def decode(file):
    with Image.open(io.BytesIO(file)) as image:
        return image.format, np.atleast_3d(np.array(image)).transpose(2, 0, 1)


@pytest.mark.parametrize("encoding", ["TIFF", "PNG"])
@pytest.mark.parametrize(
    "shape", [(1, 5, 7), (2, 5, 7), (3, 5, 7), (4, 5, 7), (3, 1, 1), (1, 4, 1)]
)
def test_lossless_files_decode_to_the_pixels(save, encoding, shape):
    image = torch.rand(shape)
    found, pixels = decode(save(image, file_encoding=encoding))
    assert found == encoding
    assert pixels.tolist() == np.floor(image.numpy() * 255).tolist()


def test_the_default_is_tiff(save):
    assert decode(save(torch.rand(3, 2, 2)))[0] == "TIFF"


@pytest.mark.parametrize("encoding", ["TIFF", "PNG"])
def test_lossless_files_are_not_compressed(save, encoding):
    assert len(save(torch.zeros(3, 64, 64), file_encoding=encoding)) > 3 * 64 * 64


@pytest.mark.parametrize("channels", [1, 3])
def test_jpeg_is_close_and_follows_the_quality(save, channels):
    image = torch.linspace(0, 1, channels * 32 * 48).reshape(channels, 32, 48)
    best, worst = save(image, file_encoding="JPEG"), save(image, file_encoding="JPEG", quality=5)
    assert best == save(image, file_encoding="JPEG", quality=100)
    assert decode(best)[0] == "JPEG"
    errors = [np.abs(decode(file)[1] - image.numpy() * 255).max() for file in (best, worst)]
    assert errors[0] < 4 < errors[1]


def test_flat_encodings_truncate_and_order_the_pixels(save):
    image = torch.tensor([[[0.0, 0.999]], [[0.5, 1.0]]])
    assert list(save(image, file_encoding="fCHW")) == [0, 254, 127, 255]
    assert list(save(image, file_encoding="fHWC")) == [0, 127, 254, 255]


@pytest.mark.parametrize(
    "convert",
    [
        torch.Tensor.half,
        torch.Tensor.bfloat16,
        torch.Tensor.bool,
        torch.Tensor.char,
        lambda x: x.clone().requires_grad_(),
        lambda x: x.mT.contiguous().mT,
        lambda x: x.flip(2).numpy().astype(">f8")[:, :, ::-1],
    ],
)
def test_the_form_of_the_input_does_not_change_the_file(save, convert):
    image = torch.rand(3, 4, 5).round()
    assert save(convert(image)) == save(image)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (torch.tensor([[[0.5, 1.5]]]), r"\[0, 1\] but found 1.5"),
        (torch.tensor([[[-0.25, 0.5]]]), "found -0.25"),
        (torch.tensor([[[0.5, torch.nan]]]), "found nan"),
        (torch.full((3, 2, 2), 200, dtype=torch.uint8), "found 200"),
        (torch.zeros(4, 4), r"shape \[4, 4\]"),
        (torch.zeros(3, 0, 4), "empty"),
        (torch.zeros(8, 8, 3), "channels first"),
        (torch.zeros(4, 8, 8), "1 or 3 channels"),
        (torch.zeros(1, 1, 65501), "65500"),
        ("cat.png", "tensor or array"),
        (None, "tensor or array"),
    ],
)
def test_a_bad_image_is_refused_with_its_row(enable, image, message):
    batch = [{"samples": torch.zeros(3, 2, 2)}, {"samples": image}]
    with pytest.raises(CollateError, match=message) as caught:
        apply_pil_save(batch, enable(pil_save={"file_encoding": "JPEG"}))
    assert (caught.value.column, caught.value.row) == ("samples", 1)
