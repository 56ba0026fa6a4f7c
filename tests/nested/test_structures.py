"""Containers keep their type, and other leaves pass through."""

import datetime
import pickle
import time
from collections import ChainMap, OrderedDict, UserDict, defaultdict, deque, namedtuple
from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType

import numpy as np
import pytest
import torch

from tabcollate import nested
from tabcollate.errors import CollateError

X = torch.arange(-6.0, 6.0).view(4, 3)
Pair = namedtuple("Pair", "x names")


class ReadOnly(Mapping):
    def __init__(self, **items):
        self._items = items

    def __getitem__(self, key):
        return self._items[key]

    def __iter__(self):
        return iter(self._items)

    def __len__(self):
        return len(self._items)


class Store(ReadOnly, MutableMapping):
    def __init__(self, title, items):
        self.title, self._items = title, items

    def __setitem__(self, key, value):
        self._items[key] = value

    def __delitem__(self, key):
        del self._items[key]


class Attributes(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


@dataclass(frozen=True, slots=True)
class Frozen:
    x: torch.Tensor
    names: list


@dataclass
class Derived:
    x: torch.Tensor
    names: list = field(init=False)
    unset: int = field(init=False)

    def __post_init__(self):
        self.names = list("abcd")

    @cached_property
    def rows(self):
        return len(self.x)


CONTAINERS = [
    dict,
    OrderedDict,
    UserDict,
    ReadOnly,
    Attributes,
    Pair,
    Frozen,
    lambda **items: defaultdict(list, items),
    lambda **items: MappingProxyType(items),
    lambda **items: ChainMap({}, items),
    lambda **items: Store("title", items),
    lambda x, names: Derived(x),
]


def contents(batch):
    x, names = (
        (batch["x"], batch["names"]) if isinstance(batch, Mapping) else (batch.x, batch.names)
    )
    return x.tolist(), names


@pytest.mark.parametrize("make", CONTAINERS)
def test_container_is_kept_and_the_input_is_unchanged(make):
    inner = make(x=X.clone(), names=list("abcd"))
    data = {"outer": [inner]}
    parts = nested.split_along_batch(data, 3)
    for result, x, names in [
        (nested.abs(data), X.abs(), list("abcd")),
        (nested.slice_along_batch(data, 1, 3), X[1:3], list("bc")),
        (parts[1], X[3:], ["d"]),
        (nested.cat_along_batch(parts), X, list("abcd")),
        (nested.cat_along_seq(nested.chunk_along_seq(data, 2)), X, list("abcd")),
        (nested.stack_along_batch([data] * 2), torch.stack([X, X]), [list("abcd")] * 2),
        (nested.stack_along_seq([data] * 2), torch.stack([X, X], 1), list("abcd")),
    ]:
        (found,) = result["outer"]
        assert type(found) is type(inner)
        assert contents(found) == (x.tolist(), names)
    assert contents(inner) == (X.tolist(), list("abcd"))


def test_state_beside_the_members_is_kept_and_never_stale():
    assert nested.abs(defaultdict(list, x=X)).default_factory is list
    assert nested.abs(Store("title", {"x": X})).title == "title"
    assert torch.equal(nested.abs(Attributes(x=X)).x, X.abs())
    batch = Derived(X)
    assert (batch.rows, nested.slice_along_batch(batch, 1).rows) == (4, 3)


def test_a_mapping_that_cannot_be_made_again_becomes_a_dict():
    class Odd(ReadOnly):
        def __init__(self):
            super().__init__(x=X)

    result = nested.abs(Odd())
    assert type(result) is dict
    assert torch.equal(result["x"], X.abs())


def test_named_results_and_deques_are_containers():
    result = nested.slice_along_batch({"top": X.max(1), "queue": deque([X])}, 2)
    assert type(result["top"]) is torch.return_types.max
    assert result["top"].values.tolist() == [2, 5]
    assert type(result["queue"]) is deque
    assert torch.equal(result["queue"][0], X[2:])


def test_a_named_tuple_is_never_taken_for_rows():
    result = nested.permute_along_batch({"x": X[:2], "pair": Pair("a", "b")}, [1, 0])
    assert result["pair"] == Pair("a", "b")


ARGUMENTS = {
    "clamp": (0,),
    "to": (torch.float64,),
    "index_select": ([0],),
    "permute": ([2, 1, 0],),
    **dict.fromkeys(["select", "pad", "repeat", "chunk", "split"], (1,)),
}


@pytest.mark.parametrize("name", [name for name in nested.__all__ if name != "pin_memory"])
def test_other_leaves_pass_through(name):
    others = {"text": "abc", "none": None, "raw": b"abc", "day": datetime.date(2020, 1, 2)}
    if name != "as_tensor":  # which converts the numbers in it
        others["time"] = time.gmtime(0)
    data = {"x": X[:3].clone(), **others}
    family = name.split("_along_")[0]
    given = [data, data] if family in ("cat", "stack") else data
    result = getattr(nested, name)(given, *ARGUMENTS.get(family, ()))
    for batch in result if family in ("chunk", "split") else [result]:
        assert all(batch[key] is value for key, value in others.items())
    assert torch.equal(data["x"], X[:3])


def test_all_78_functions_are_documented():
    assert sum(bool(getattr(nested, name).__doc__) for name in nested.__all__) == 78


def test_errors_name_the_key_path_keep_their_type_and_pickle():
    with pytest.raises(RuntimeError, match=r"user\.ids\[1\]") as caught:
        nested.mean_along_batch({"user": {"ids": [X, X.long()]}})
    assert pickle.loads(pickle.dumps(caught.value)).column == "user.ids[1]"
    with pytest.raises(IndexError, match="no sequence axis") as caught:
        nested.slice_along_seq({"x": X, "label": X[:, 0]}, 1)
    assert pickle.loads(pickle.dumps(caught.value)).column == "label"


@pytest.mark.parametrize("function", [nested.abs, nested.shuffle_along_batch, nested.clone])
def test_a_batch_that_contains_itself_is_refused(function):
    mapping, sequence = {}, []
    mapping["self"] = mapping
    sequence.append(sequence)
    for data in (mapping, sequence):
        with pytest.raises(CollateError, match="contain itself"):
            function(data)


def test_clone_shares_nothing():
    data = {"x": X, "array": np.ones(2), "names": [["a"]]}
    copy = nested.clone(data)
    copy["x"][0] = copy["array"][0] = 99
    copy["names"][0].append("b")
    assert (X[0, 0], data["array"][0], data["names"]) == (-6, 1, [["a"]])


def test_detach_contiguous_and_pin_memory_reach_every_tensor(monkeypatch):
    data = {"a": [X.clone().requires_grad_().T], "name": "n"}
    assert not nested.detach(data)["a"][0].requires_grad
    assert nested.contiguous(data)["a"][0].is_contiguous()
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda _: "pinned")
    assert nested.pin_memory(data) == {"a": ["pinned"], "name": "n"}


@pytest.mark.parametrize("convert", [nested.from_numpy, nested.as_tensor])
def test_awkward_arrays_convert(convert):
    plain = np.arange(3)
    data = {
        "plain": plain,
        "reversed": plain[::-1],
        "read_only": np.frombuffer(b"\0\1\2", np.uint8),
        "big_endian": plain.astype(">i4"),
        "text": np.array(["a"]),
    }
    result = convert(data)
    assert result.pop("text") is data["text"]
    for key, tensor in result.items():
        assert tensor.tolist() == data[key].tolist()
        assert np.shares_memory(tensor.numpy(), data[key]) == (key == "plain")


def test_to_numpy_takes_gradients_and_bfloat16():
    result = nested.to_numpy([X.clone().requires_grad_(), X.bfloat16()])
    assert [array.tolist() for array in result] == [X.tolist()] * 2
