"""A CollateError reaches the user whole, wherever Ray ran the collator."""

import pyarrow as pa
import pytest
import ray
from on_ray.support import batches

from tabcollate import CollateError, LiteralEvalFloat32Collate

pytestmark = pytest.mark.usefixtures("local_ray")

TABLE = pa.table({"age": [1, 2, 3], "history": ["[1]", "[]", "[0.5, 1, x]"]})


def in_threads(collate):
    batches(ray.data.from_arrow(TABLE), collate, prefetch_batches=4)


def in_a_task(collate):
    ray.get(ray.remote(lambda table: collate(table)).remote(TABLE))


def in_map_batches(collate):
    ray.data.from_arrow(TABLE).map_batches(collate.parse, batch_format="pyarrow").materialize()


@pytest.mark.parametrize("run", [in_threads, in_a_task, in_map_batches])
def test_the_error_keeps_its_type_column_row_and_message(run, data_context):
    data_context.raise_original_map_exception = True
    with pytest.raises(CollateError) as direct:
        LiteralEvalFloat32Collate()(TABLE)
    with pytest.raises(CollateError) as relayed:
        run(LiteralEvalFloat32Collate())
    assert (relayed.value.column, relayed.value.row) == ("history", 2)
    assert "column 'history', row 2, character 9" in str(direct.value)
    assert str(direct.value) in str(relayed.value)


def test_rays_wrapper_around_a_map_batches_error_shows_the_message():
    with pytest.raises(ray.exceptions.UserCodeException, match="'history', row 2, character 9"):
        in_map_batches(LiteralEvalFloat32Collate())
