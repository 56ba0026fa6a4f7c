"""Parse, shuffle and collate on a head and two nodes."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

pytestmark = [pytest.mark.ray, pytest.mark.slow]

FILES, ROWS, LENGTH = 8, 8000, 48


def ids_of(row):
    return [2**40 + 100 * row + place for place in range(row % 61)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("cluster")
    for index in range(FILES):
        with open(folder / f"{index}.csv", "w", newline="") as file:
            rows = [(row, ids_of(row)) for row in range(index, ROWS, FILES)]
            csv.writer(file).writerows([("row", "ids"), *rows])
    paths = filter(None, [str(pytestconfig.rootpath), os.environ.get("PYTHONPATH")])
    subprocess.run(
        [sys.executable, Path(__file__).with_name("cluster_run.py"), folder],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(paths)},
        check=True,
        timeout=600,
    )
    return folder


def checked_rows(batches):
    """The rows' numbers in order of arrival, once their values have been found right."""
    rows = torch.cat([batch["row"] for batch in batches]).tolist()
    expected = torch.tensor([(ids_of(row) + [-1] * LENGTH)[:LENGTH] for row in rows])
    assert torch.equal(torch.cat([batch["ids"] for batch in batches]), expected)
    return rows


def test_every_row_arrives_once_from_both_nodes(folder):
    rows = checked_rows(torch.load(folder / "whole.pt"))
    assert sorted(rows) == list(range(ROWS))
    assert len({row % FILES for row in rows[:100]}) > 1, "the files were not mixed"
    parsers = [path.stem for path in (folder / "whole").iterdir()]
    assert (len(parsers), len(set(parsers))) == (FILES, 2)


def test_every_row_arrives_once_when_a_node_is_killed_mid_epoch(folder):
    assert sorted(checked_rows(torch.load(folder / "killed.pt"))) == list(range(ROWS))
    assert len(list((folder / "killed").iterdir())) > FILES, "no block was lost and parsed again"


def test_two_train_workers_get_disjoint_shards_of_equal_shapes(folder):
    first, second = (torch.load(folder / f"worker{rank}.pt") for rank in range(2))
    assert first["node"] != second["node"]
    rows = checked_rows(first["batches"]) + checked_rows(second["batches"])
    assert sorted(rows) == list(range(ROWS))
    for worker in first, second:
        assert [batch["ids"].shape for batch in worker["batches"]] == [(100, LENGTH)] * 40


def checked_packed_rows(batches):
    rows = []
    for batch in batches:
        assert batch["ids"].numel() <= 1000
        for row, ids in zip(batch["row"].tolist(), batch["ids"].tolist(), strict=True):
            assert ids == ids_of(row) + [-1] * (len(ids) - len(ids_of(row)))
            rows.append(row)
    return rows


def test_every_packed_row_arrives_once_when_a_node_is_killed_mid_epoch(folder):
    batches = torch.load(folder / "packed.pt")
    assert sorted(checked_packed_rows(batches)) == list(range(ROWS))
    assert len(list((folder / "packed").iterdir())) > len(batches), "no batch was made again"


def test_two_train_workers_take_equal_steps_under_a_token_budget(folder):
    first, second = (torch.load(folder / f"worker{rank}.pt")["packed"] for rank in range(2))
    assert len(first) == len(second) == 100, "of 201 batches, which don't divide evenly"
    rows = checked_packed_rows(first + second)
    assert len(rows) == len(set(rows))
    assert len({len(batch["row"]) for batch in first}) > 5
