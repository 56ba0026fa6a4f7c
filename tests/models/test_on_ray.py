"""Ray moves these batches to the device, and collate_dataset stores them."""

import pyarrow as pa
import pytest
import ray
from helpers import same

from tabcollate import CausalLM, CollateError, KeyedJagged, MultiHot, nested
from tabcollate import LiteralEvalFloat32Collate as Collate
from tabcollate.ray_data import Unpack, collate_dataset

TABLE = pa.table({"x": [[1, 2], None, [3]], "m": [[0, 1], None, [1]]})


@pytest.mark.parametrize("packed", [False, True])
def test_batches_are_movable_and_can_be_stored(local_ray, packed):
    columns = {"x": CausalLM(packed, loss_mask="m"), "ids": KeyedJagged(["x", "m"])}
    collate = Collate(columns={**columns, "hot": MultiHot(4, source="x")})
    rows, expected = ray.data.from_arrow(TABLE), collate(TABLE)
    assert ray.data.collate_fn.is_tensor_batch_type(expected)
    (direct,) = rows.iter_torch_batches(batch_size=3, collate_fn=collate)
    stored = collate_dataset(rows, collate, batch_size=3)
    (unpacked,) = stored.iter_torch_batches(batch_size=1, collate_fn=Unpack())
    for batch in (direct, unpacked):
        same(batch, expected)
        with pytest.raises(CollateError, match="whole batch"):
            nested.cat_along_batch([batch, batch])
