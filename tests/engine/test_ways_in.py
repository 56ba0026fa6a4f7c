"""The same data gives the same tensors, whichever way it comes in."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from helpers import same

import tabcollate
from tabcollate import CollateWarning, Drop, Pad
from tabcollate import LiteralEvalFloat32Collate as Collate


@pytest.mark.parametrize(
    ("batch", "columns"),
    [
        ({0: ["[1, 2]"], ("a", 1): [3]}, {0: Pad(mask=True)}),
        (
            {
                "x": Pad(dtype=torch.int64, lengths=True)(["[1, 2]"]),
                "y": tabcollate.track_mask(["[1]"]),
            },
            {},
        ),
        ([{"x": tabcollate.chain("[1, 2]")}, {"x": tabcollate.chain("[3]")}], {}),
        ({"x": [1, 2], "junk": [object(), "a"]}, {"junk": Drop()}),
    ],
)
def test_parse_keeps_names_wrappers_and_dropped_columns(batch, columns, tmp_path):
    collate = Collate(columns=columns)
    pq.write_table(collate.parse(batch), tmp_path / "parsed.parquet")
    same(collate(pq.read_table(tmp_path / "parsed.parquet")), collate(batch))
    same(collate(collate.parse(collate.parse(batch))), collate(batch))


def test_parse_keeps_metadata():
    table = pa.table(pd.DataFrame({"x": ["[1]", "[2, 3]"]}, pd.Index([5, 9], name="user")))
    schema = table.schema.set(0, table.field("x").with_metadata({"unit": "m"}))
    table = table.cast(schema.with_metadata(schema.metadata | {b"mine": b"1"}))
    parsed = Collate(columns={"user": Drop()}).parse(table)
    assert (parsed.schema.metadata[b"mine"], parsed.field("x").metadata) == (b"1", {b"unit": b"m"})
    assert parsed.to_pandas().loc[9, "x"].tolist() == [2, 3]


def test_options_on_a_subclass_hold_unless_an_argument_is_given():
    class Half(Collate):
        lossy = "warn"
        reshape_1d_features = False
        numpy_dtype = np.float16

    with pytest.warns(CollateWarning, match="exactly"):
        Half()({"x": [2049]})
    same(Half(lossy="allow")({"x": [2049]})["x"], [2048], torch.float16)
    same(
        Half(dtype=torch.int64, reshape_1d_features=True)({"x": [2049]})["x"],
        [[2049]],
        torch.int64,
    )


class Centred(Collate):
    def __init__(self, **options):
        super().__init__(**options)
        self.dtype = torch.bfloat16

    def collate_value_to_tensor(self, value):
        return (super().collate_value_to_tensor(value) - 37.75).to(self.dtype)


class CentredBatch(Collate):
    def __init__(self):
        self.dtype = torch.bfloat16
        super().__init__(numpy_dtype=np.float32)

    def collate_batch(self, batch_data):
        made = super().collate_batch(batch_data)
        return {key: (tensor - 37.75).to(self.dtype) for key, tensor in made.items()}


@pytest.mark.parametrize("cls", [Centred, CentredBatch])
def test_a_subclass_keeps_its_own_dtype_for_its_hook(cls):
    made = cls()
    for collate in (made, pickle.loads(pickle.dumps(made)), cls.from_config(made.to_config())):
        same(collate({"latitude": [37.765625]})["latitude"], [[0.015625]], torch.bfloat16)


def test_a_dtype_that_the_constructor_is_given_is_the_option():
    collate = Centred(dtype=torch.bfloat16)
    same(collate({"latitude": [37.765625]})["latitude"], [[0]], torch.bfloat16)
