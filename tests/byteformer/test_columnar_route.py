import numpy as np
import pytest
import torch
from PIL import Image

from tabcollate import LiteralEvalFloat32Collate, Pad
from tabcollate.byteformer import byteformer_image_collate_fn


@pytest.mark.ray
@pytest.mark.usefixtures("local_ray")
def test_a_ray_column_of_files_gives_what_the_image_collate_gives(tmp_path, enable):
    import ray

    rows = []
    for side in (2, 9, 5, 14):
        image = torch.rand(3, side, side)
        pixels = (image.numpy() * 255).astype(np.uint8).transpose(1, 2, 0)
        Image.fromarray(pixels).save(tmp_path / f"{side}.png", compress_level=0)
        rows.append({"samples": image})
    expected = byteformer_image_collate_fn(rows, enable(pil_save={"file_encoding": "PNG"}))

    collate = LiteralEvalFloat32Collate(
        columns={"bytes": Pad(frombuffer="uint8", dtype=torch.int32, value=-1)}
    )
    files = ray.data.read_binary_files(str(tmp_path))
    (batch,) = files.iter_torch_batches(batch_size=4, collate_fn=collate)

    assert batch["bytes"].dtype == torch.int32
    assert sorted(batch["bytes"].tolist()) == sorted(expected["samples"].tolist())
