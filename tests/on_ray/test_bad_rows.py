"""Four files have one bad cell. Every other row arrives once, and the error says where it is."""

import csv
import json

import pytest
import ray
from on_ray.support import batches

from tabcollate import CollateError, Drop, LiteralEvalFloat32Collate, Pad, Scalar
from tabcollate.ray_data import Unpack, collate_dataset

FILES, ROWS, BAD = 4, 400, 246


def items_of(row):
    return list(range(row, row + 1 + row % 4))


@pytest.fixture(scope="module")
def dataset(local_ray, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clicks")
    for index in range(FILES):
        rows = [(r, "[1, x]" if r == BAD else items_of(r)) for r in range(index, ROWS, FILES)]
        with open(folder / f"part-{index}.csv", "w", newline="") as file:
            csv.writer(file).writerows([("id", "items"), *rows])
    return ray.data.read_csv(str(folder), include_paths=True).materialize()


def collator(**options):
    columns = {"id": Scalar(dtype="int64"), "items": Pad(dtype="int64", ndim=1, lengths=True)}
    return LiteralEvalFloat32Collate(
        columns=columns, rest=Drop(), identify=["path", "id"], **options
    )


def through_collate_fn(dataset, collate):
    return batches(dataset, collate, batch_size=64)


def through_parse(dataset, collate):
    return batches(dataset.map_batches(collate.parse, batch_format="pyarrow"), collator(), 64)


def through_collate_dataset(dataset, collate):
    return batches(collate_dataset(dataset, collate, batch_size=64), Unpack(), 1)


def through_a_token_budget(dataset, collate):
    packed = collate_dataset(dataset, collate, max_tokens=100, length_column="items")
    return batches(packed, Unpack(), 1)


@pytest.mark.parametrize(
    "run", [through_collate_fn, through_parse, through_collate_dataset, through_a_token_budget]
)
def test_every_other_row_arrives_once(dataset, run, tmp_path):
    log = tmp_path / "errors.jsonl"

    def record(error):  # in a file, since it may run in one of Ray's tasks
        with open(log, "a") as file:
            print(json.dumps([error.identity, str(error)]), file=file)

    arrived = [
        (row.item(), items[:length].tolist())
        for batch in run(dataset, collator(errors="skip", on_error=record))
        for row, items, length in zip(
            batch["id"], batch["items"], batch["items_lengths"], strict=True
        )
    ]
    assert sorted(arrived) == [(row, items_of(row)) for row in range(ROWS) if row != BAD]
    ((identity, message),) = map(json.loads, log.read_text().splitlines())
    assert identity["id"] == BAD
    assert identity["path"].endswith("part-2.csv")
    assert "part-2.csv" in message
    assert str(BAD) in message


@pytest.mark.parametrize("run", [through_collate_fn, through_parse])
def test_a_raised_error_names_the_file_and_the_id(dataset, run):
    with pytest.raises((CollateError, ray.exceptions.UserCodeException)) as raised:
        run(dataset, collator())
    assert "part-2.csv" in str(raised.value)
    assert f"id={BAD}" in str(raised.value)
