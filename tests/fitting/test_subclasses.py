"""What `fit` and `check` see of a subclass's batches."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
from helpers import same

from tabcollate import LiteralEvalFloat32Collate as Collate
from tabcollate import (
    Scalar,
    Standardize,
    Vocabulary,
)


def test_subclasses():
    class Routed(Collate):
        def recipe_for(self, key):
            return Scalar(vocabulary=Vocabulary()) if key.endswith("_id") else None

        def collate_value_to_numpy(self, value):
            return np.array([len(cell) for cell in value])

    collate = Routed().fit({"a_id": ["p"], "text": ["abc"]}).fit({"a_id": ["q"], "text": ["abc"]})
    made = collate({"a_id": ["q", "p"], "text": ["ab", "c"]})
    assert (made["a_id"].tolist(), made["text"].tolist()) == ([3, 2], [2, 1])


def test_fit_and_check_see_the_batch_that_an_override_passes_on():
    class InCents(Collate):
        def collate_batch(self, batch_data):
            return super().collate_batch({"x": [100 * int(cell[1:]) for cell in batch_data["x"]]})

    table = pa.table({"x": ["$1", "$3"]})
    collate = InCents(columns={"x": Scalar(transform=Standardize())}).fit(table)
    same(collate(table)["x"], [-1, 1])
    assert not len(collate.check(table))


def test_times_that_a_hook_gets_or_that_are_missing_are_not_refused():
    class Hooked(Collate):
        def collate_value_to_tensor(self, value):
            return super().collate_value_to_tensor(value)

    days = {"t": np.array([5], "M8[D]")}
    assert Hooked().fit(days)(days)["t"].item() == 5
    assert Collate().fit({"t": [1]})(pd.DataFrame([{"t": pd.NaT}]))["t"].isnan().all()
