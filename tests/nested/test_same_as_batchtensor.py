"""Every function that batchtensor has gives its results, on random nested data."""

import inspect
import random

import numpy as np
import pytest
import torch

from tabcollate import nested

peer = pytest.importorskip("batchtensor.nested")

FLAT_ONLY = ("cat", "chunk", "split")


def random_tree(rng, rows, steps, *, floats, depth):
    if depth == 0:
        shape = (rows, steps, *[rng.randint(1, 3) for _ in range(rng.randint(0, 2))])
        dtypes = [torch.float32, torch.float64] + ([] if floats else [torch.int32, torch.int64])
        return (torch.randn(shape) * 3).to(rng.choice(dtypes))
    members = [
        random_tree(rng, rows, steps, floats=floats, depth=rng.randrange(depth))
        for _ in range(rng.randint(1, 3))
    ]
    return rng.choice([list, tuple, lambda each: {f"k{i}": m for i, m in enumerate(each)}])(members)


def arguments(name, rng, rows, steps):
    family = name.split("_along_")[0]
    length = steps if name.endswith("_seq") else rows
    index_dtype = rng.choice([torch.int32, torch.int64])
    if "keepdim" in inspect.signature(getattr(peer, name)).parameters:
        return (rng.random() < 0.5,)
    if family in ("sort", "argsort"):
        return (rng.random() < 0.5,)
    if family == "index_select":
        per_row = name.endswith("_seq") and rng.random() < 0.5
        shape = (rows, 3) if per_row else (rng.randint(0, 6),)
        return (torch.randint(length, shape, dtype=index_dtype),)
    cut = rng.randint(0, length)
    return {
        "clamp": rng.choice([(-1, 2), (None, 0.5), (0,)]),
        "repeat": (rng.randint(0, 3),),
        "select": (rng.choice([rng.randrange(-length, length), torch.tensor([-1, 0]), [0]]),),
        "slice": (rng.randint(-6, 6), rng.choice([None, -1, 3, 9]), rng.randint(1, 3)),
        "chunk": (rng.randint(1, 7),),
        "split": (rng.choice([rng.randint(1, 7), [cut, length - cut]]),),
        "permute": (torch.randperm(length, dtype=index_dtype),),
        "as_tensor": (rng.choice([None, torch.float16]),),
        "to": (torch.float16,),
    }.get(family, ())


def assert_identical(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, torch.Tensor | np.ndarray):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)
    elif isinstance(ours, dict):
        assert list(ours) == list(theirs)
        assert_identical(list(ours.values()), list(theirs.values()))
    else:
        for one, other in zip(ours, theirs, strict=True):
            assert_identical(one, other)


@pytest.mark.parametrize("name", peer.__all__)
def test_results_match(name):
    for seed in range(10):
        rng = random.Random(seed)
        torch.manual_seed(seed)
        rows, steps = rng.randint(1, 5), rng.randint(1, 5)
        floats = name.startswith("mean")
        if name.startswith(FLAT_ONLY):
            data = {key: random_tree(rng, rows, steps, floats=floats, depth=0) for key in "abc"}
        else:
            data = random_tree(rng, rows, steps, floats=floats, depth=rng.randint(0, 3))
        if name.startswith("cat"):
            data = [peer.cos(data), data, peer.abs(data)][: rng.randint(0, 3)]
        if name == "from_numpy" or (name == "as_tensor" and seed % 2):
            data = peer.to_numpy(data)
        args = arguments(name, rng, rows, steps)
        results = []
        for library in (nested, peer):
            torch.manual_seed(seed)
            results.append(getattr(library, name)(data, *args))
        assert_identical(*results)


@pytest.mark.parametrize("name", peer.__all__)
def test_arguments_have_the_same_names_order_and_defaults(name):
    def described(library):
        parameters = inspect.signature(getattr(library, name)).parameters.values()
        return [(p.name, p.default, p.kind) for p in parameters if p.kind != p.KEYWORD_ONLY]

    assert described(nested) == described(peer)


@pytest.mark.parametrize("name", ["shuffle_along_batch", "shuffle_along_seq"])
def test_a_generator_gives_the_same_order(name):
    data = {"a": torch.arange(81).view(9, 9), "b": [torch.arange(81.0).view(9, 9)]}
    ours, theirs = (
        getattr(library, name)(data, torch.Generator().manual_seed(3)) for library in (nested, peer)
    )
    assert_identical(ours, theirs)


def test_as_tensor_converts_each_number():
    data = {"a": [1, 2.5], "b": True, "c": np.float32(2), "d": range(3)}
    assert_identical(nested.as_tensor(data), peer.as_tensor(data))


@pytest.mark.parametrize("name", ["chunk_along_batch", "split_along_batch", "split_along_seq"])
@pytest.mark.parametrize("data", [{}, {"a": torch.zeros(0, 0)}])
def test_empty_batches_are_cut_alike(name, data):
    assert_identical(getattr(nested, name)(data, 3), getattr(peer, name)(data, 3))
