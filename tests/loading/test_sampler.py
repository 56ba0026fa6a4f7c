"""LengthBatchSampler: little padding, each row once, and ranks in step."""

import itertools
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from helpers import containers
from torch.utils.data import ConcatDataset, DataLoader, Subset, TensorDataset

from tabcollate import CollateError, Drop, LengthBatchSampler, Pad, TableDataset
from tabcollate import LiteralEvalFloat32Collate as Collate

LENGTHS = np.ceil(np.random.default_rng(0).lognormal(4.5, 1, 10_007)).astype(int)
DATASET = TableDataset({"n": LENGTHS})


def sampler(dataset=DATASET, **options):
    return LengthBatchSampler(dataset, "n", **{"max_tokens": 4096, **options})


def rows_of(batches):
    return sorted(itertools.chain.from_iterable(batches))


def epoch(batches, number):
    batches.set_epoch(number)
    return list(batches)


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize(("max_tokens", "batch_size"), [(4096, None), (None, 32), (1000, 20)])
def test_batches_keep_to_the_budget_and_are_mostly_values(shuffle, max_tokens, batch_size):
    planned = sampler(max_tokens=max_tokens, batch_size=batch_size, shuffle=shuffle)
    batches = list(planned)
    assert len(batches) == len(planned)
    assert rows_of(batches) == list(range(len(LENGTHS)))
    sizes = np.array(list(map(len, batches)))
    tokens = sizes * [LENGTHS[rows].max() for rows in batches]
    assert LENGTHS.sum() / tokens.sum() >= 0.9
    assert batch_size in (None, sizes.max())
    if max_tokens:
        assert tokens[sizes > 1].max() <= max_tokens
        assert tokens.max() > max_tokens if batch_size else tokens.mean() > 0.85 * max_tokens


def test_epochs_and_seeds_differ_and_repeat():
    first, second = epoch(sampler(), 0), epoch(sampler(), 1)
    assert second == epoch(sampler(), 1) != epoch(sampler(seed=1), 1)
    assert len(set(map(frozenset, first)) & set(map(frozenset, second))) < len(first) / 10
    longest = [LENGTHS[rows].max() for rows in first]
    assert abs(np.corrcoef(longest, range(len(first)))[0, 1]) < 0.2
    assert epoch(sampler(shuffle=False), 0) == epoch(sampler(shuffle=False), 1)


def test_only_a_finished_pass_moves_on_and_set_epoch_decides():
    batches, expected = sampler(), [epoch(sampler(), number) for number in range(4)]
    assert next(iter(batches)) == expected[0][0]
    assert list(batches) == expected[0]
    assert list(itertools.islice(batches, len(batches))) == expected[1]
    assert list(batches) == epoch(batches, 2) == expected[2]
    assert list(batches) == expected[3]
    batches.sampler.set_epoch(0)
    assert list(batches) == expected[0]


def test_all_ranks_in_turn():
    together, *ranks = (sampler(rank=rank, world_size=3) for rank in ("all", 0, 1, 2))
    steps = list(zip(*ranks, strict=True))
    assert list(together) == list(itertools.chain(*steps))
    assert len(together) == 3 * len(steps)
    together.load_state_dict(ranks[0].state_dict() | {"step": 5})
    assert list(together) == list(itertools.chain(*steps[5:]))


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("world_size", [2, 3, 8])
@pytest.mark.parametrize("count", [24, 101, len(LENGTHS)])
def test_ranks_take_equal_steps_and_share_the_rows(count, world_size, shuffle):
    options = {"world_size": world_size, "shuffle": shuffle}
    dataset = Subset(DATASET, range(count))
    ranks = [sampler(dataset, rank=rank, **options) for rank in range(world_size)]
    for number in range(2):
        shards = [epoch(each, number) for each in ranks]
        assert set(map(len, shards)) == set(map(len, ranks)) == {len(ranks[0])}
        batches = list(itertools.chain(*shards))
        assert rows_of(batches) == list(range(count))
        assert all(len(rows) == 1 or len(rows) * LENGTHS[rows].max() <= 4096 for rows in batches)


def test_too_few_rows_for_equal_steps():
    options = {"batch_size": 1, "rank": 0, "world_size": 3}
    with pytest.raises(CollateError, match="Leave 2 of the rows out"):
        sampler(Subset(DATASET, range(8)), **options)
    assert len(sampler(Subset(DATASET, range(6)), **options)) == 2


@pytest.mark.parametrize("options", [{}, {"rank": 1, "world_size": 3}, {"shuffle": False}])
@pytest.mark.parametrize("steps", [0, 7, None])
def test_resuming_gives_the_rest_of_the_epoch(options, steps):
    whole, stopped, resumed = (sampler(**options) for _ in range(3))
    stopped.set_epoch(3)
    done = list(itertools.islice(stopped, steps))
    state = json.loads(json.dumps(stopped.state_dict()))
    resumed.load_state_dict(state)
    assert resumed.state_dict() == state
    assert done + epoch(pickle.loads(pickle.dumps(resumed)), 3) == epoch(whole, 3)
    assert done + epoch(resumed, 3) == epoch(whole, 3)
    assert list(resumed) == epoch(whole, 4)
    resumed.load_state_dict(state)
    assert epoch(resumed, 4) == epoch(whole, 4)


def test_a_state_from_after_an_epoch_goes_on_with_the_next():
    stopped, resumed = sampler(), sampler()
    list(stopped)
    resumed.load_state_dict(stopped.state_dict())
    assert list(resumed) == list(stopped) == epoch(sampler(), 1)


def test_a_loaded_state_outlasts_a_peek_and_a_count_from_zero():
    resumed = sampler()
    resumed.load_state_dict(resumed.state_dict() | {"epoch": 3, "step": 7})
    next(iter(resumed))
    assert epoch(resumed, 0) == epoch(sampler(), 3)[7:]


@pytest.mark.skipif(np.__version__ == "1.26.0", reason="it opens no array that NumPy 2 pickled")
def test_a_state_and_a_pickle_of_format_1_still_load():
    """Release 0.2.0 wrote both, and gave these batches. Never write them again."""
    state = {"format": 1, "epoch": 2, "step": 3, "plan": 2579158197}
    pickled = pickle.loads(Path(__file__).with_name("sampler_format_1.pickle").read_bytes())
    resumed = sampler(
        TableDataset({"n": [1 + i * i % 7 for i in range(20)]}), max_tokens=12, seed=5
    )
    resumed.load_state_dict(state)
    assert list(resumed) == list(pickled) == [[1, 13, 15, 0, 7, 14], [11, 17, 8, 6], [9, 19]]
    assert list(resumed) == list(pickled) == epoch(resumed, 3)


@pytest.mark.parametrize(
    "other",
    [
        {"seed": 1},
        {"max_tokens": 2048},
        {"rank": 0, "world_size": 2},
        {"dataset": TableDataset({"n": LENGTHS[::-1]})},
    ],
)
def test_a_state_of_another_plan_is_refused(other):
    with pytest.raises(CollateError, match="set_epoch"):
        sampler(**other).load_state_dict(sampler().state_dict())


@pytest.mark.parametrize("change", [{"format": 2}, {"step": 10**6}, {"step": -1}, {"epoch": None}])
def test_a_bad_state_is_refused(change):
    with pytest.raises(CollateError, match=next(iter(change))):
        sampler().load_state_dict(sampler().state_dict() | change)


ROWS = [[1], [1, 2, 3], None, [4, 5], [], [6, 7, 8, 9]]
COLUMNS = containers(ROWS, 1, pa.int64()) | {
    "lengths": [1, 3, None, 2, 0, 4],
    "lengths that pandas made floats": pd.Series([1, 3, None, 2, 0, 4]),
    "nested": [None if row is None else [[1, 2]] * len(row) for row in ROWS],
    "records": [None if row is None else [{"a": 1}] * len(row) for row in ROWS],
    "bare text": ["1", "1 2 3", None, "4,5", "", "6 7 8 9"],
    "labels": ["['a']", "['a', 'b c', 'd']", None, "[1, 2]", "[]", "['a', 'b', 'c', 'd']"],
    "mixed": [np.ones(1), "[1, 2, 3]", None, (4, 5), [], torch.ones(4)],
}


@pytest.mark.parametrize("name", COLUMNS)
def test_lengths_come_from_lists_text_and_integers(name):
    batches = sampler(TableDataset({"n": COLUMNS[name]}), max_tokens=4, shuffle=False)
    assert list(batches) == [[5], [1], [3, 0], [2, 4]]


def test_fields_subsets_and_joined_datasets():
    dataset = TableDataset({"user": [{"items": row} for row in ROWS]})
    joined = ConcatDataset([Subset(dataset, [0, 5]), Subset(dataset, [3, -5])])
    batches = LengthBatchSampler(joined, "user.items", batch_size=2, shuffle=False)
    loader = DataLoader(joined, batch_sampler=batches, collate_fn=Collate())
    assert [batch["user.items"].shape for batch in loader] == [(2, 4), (2, 2)]


def test_rows_that_the_collator_cuts():
    dataset = TableDataset({"n": [[1] * length for length in LENGTHS[:300]]})
    collate = Collate(columns={"n": Pad(max_length=10)}, rest=Drop())
    batches = sampler(dataset, max_tokens=1000, max_length=10)
    loader = DataLoader(dataset, batch_sampler=batches, collate_fn=collate)
    assert [batch["n"].shape for batch in loader] == [(100, 10)] * 3


@pytest.mark.parametrize("shuffle", [True, False])
def test_no_rows_and_empty_rows(shuffle):
    assert list(sampler(Subset(DATASET, []), shuffle=shuffle, rank=0, world_size=2)) == []
    batches = sampler(TableDataset({"n": [[]] * 6}), max_tokens=3, shuffle=shuffle)
    assert list(map(len, batches)) == [3, 3]


@pytest.mark.parametrize(
    "cells", [["[1]"] * 5000 + ["[1, [2"], [1] * 5000 + [-3], [1] * 5000 + [0.5]]
)
def test_a_bad_cell_is_named_unless_it_is_left_out(cells):
    dataset = TableDataset({"n": cells})
    with pytest.raises(CollateError) as caught:
        sampler(dataset)
    assert (caught.value.column, caught.value.row) == ("n", 5000)
    assert len(sampler(Subset(dataset, range(5000)))) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_tokens": None}, "max_tokens, batch_size or both"),
        ({"max_tokens": 0}, "max_tokens must"),
        ({"batch_size": 1.5}, "batch_size must"),
        ({"max_length": True}, "max_length must"),
        ({"seed": -1}, "seed must"),
        ({"world_size": 2}, "give rank"),
        ({"rank": "each"}, "rank must"),
        ({"rank": 2, "world_size": 2}, "world_size above"),
        ({"dataset": TensorDataset(torch.ones(1))}, "expected a TableDataset"),
        ({"dataset": TableDataset({"N": [1]})}, "Did you mean 'N'"),
        ({"dataset": TableDataset({"n": [b"ab"]})}, "'n'.*gives no lengths"),
        ({"dataset": TableDataset({"n": [{"a": [1]}]})}, "'n'.*has fields"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(CollateError, match=message):
        sampler(**options)


def test_lengths_of_label_text_that_is_flat_nested_or_broken():
    cells = ["a|b|c|d", "['a, b', 'c']", None, "[[a, b], [c], []]", "word"]
    batches = sampler(TableDataset({"n": cells}), batch_size=1, shuffle=False)
    assert list(batches) == [[0], [3], [1], [4], [2]]
    with pytest.raises(CollateError) as caught:
        sampler(TableDataset({"n": [*cells * 1000, "['a', "]}))
    assert caught.value.row == 5000


@pytest.mark.parametrize(
    ("cells", "row", "lengths"),
    [
        (["tea", "tea jam pie", "jam pie"], 1, [1, 3, 2]),
        (["[1, 2]"] * 5000 + ["tea jam pie"], 5000, [2] * 5000 + [3]),
        ([None, "900", "12"], 1, [0, 900, 12]),
        (["3^4^5", "6"], 0, [3, 1]),
        (pa.array(["900", "12"]).dictionary_encode(), 0, [900, 12]),
        (["900", 12], 0, [900, 12]),
    ],
)
def test_text_of_unknown_length_asks_for_a_column_of_lengths(cells, row, lengths):
    dataset = TableDataset({"text": cells, "n": lengths})
    with pytest.raises(CollateError, match="column of integers") as caught:
        LengthBatchSampler(dataset, "text", max_tokens=3)
    assert (caught.value.column, caught.value.row) == ("text", row)
    batches = list(sampler(dataset, max_tokens=3))
    assert [row] in batches
    assert rows_of(batches) == list(range(len(lengths)))


@pytest.mark.parametrize("cells", [["[900]", "[12]"], ["['a b']", "c"], ["array([9])", "7"]])
def test_lists_of_one_item_have_length_one(cells):
    assert list(sampler(TableDataset({"n": cells}), max_tokens=2, shuffle=False)) == [[0, 1]]
