"""`collate` against torch's default_collate and torch_brain."""

import collections
import types

import numpy as np
import pytest
import torch
import torch_brain.batching as brain
from helpers import nan, same
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader, default_collate

import tabcollate as tc
from tabcollate import Chain, CollateError, Pad, chain, collate, pad, pad8

Pair = collections.namedtuple("Pair", "a b")


def identical(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, torch.Tensor):
        same(actual, expected)
    elif isinstance(expected, collections.abc.Mapping):
        assert list(actual) == list(expected)
        identical(list(actual.values()), list(expected.values()))
    elif isinstance(expected, str | bytes):
        assert actual == expected
    else:
        for pair in zip(actual, expected, strict=True):
            identical(*pair)


LEAVES = [
    int, float, bool, str, np.float16, np.int8, np.bool_,
    lambda i: b"%d" % i, lambda i: np.full((2, 1), i, "u1"), lambda i: torch.full((2,), i / 2),
    np.array, torch.tensor, lambda i: range(i, i + 2),
]  # fmt: skip
CONTAINERS = [
    list, tuple, collections.deque, lambda members: Pair(members[0], members[-1]),
    lambda members: dict(enumerate(members)),
    lambda members: collections.OrderedDict(enumerate(members)),
    lambda members: collections.defaultdict(list, enumerate(members)),
    lambda members: types.MappingProxyType(dict(enumerate(members))),
]  # fmt: skip
# A strategy of functions, each of which makes sample i.
makers = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.builds(
        lambda container, members: lambda i: container([make(i) for make in members]),
        st.sampled_from(CONTAINERS),
        st.lists(inner, min_size=1, max_size=3),
    ),
    max_leaves=8,
)


@pytest.mark.filterwarnings("ignore:In future, it will be an error for 'np.bool")  # from torch 2.6
@given(makers, st.integers(1, 3))
def test_unwrapped_samples_give_what_torch_gives(make, count):
    samples = [make(i) for i in range(count)]
    identical(collate(samples), default_collate(samples))


class Record(collections.abc.MutableMapping):
    def __init__(self, members):
        self.members = dict(members)

    def __getitem__(self, key):
        return self.members[key]

    def __setitem__(self, key, value):
        self.members[key] = value

    def __delitem__(self, key):
        del self.members[key]

    def __iter__(self):
        return iter(self.members)

    def __len__(self):
        return len(self.members)


class Fields(collections.abc.MutableSequence):
    def __init__(self, members):
        self.members = list(members.values())

    __getitem__, __setitem__ = Record.__getitem__, Record.__setitem__
    __delitem__, __len__ = Record.__delitem__, Record.__len__

    def insert(self, place, value):
        self.members.insert(place, value)


@pytest.mark.parametrize("container", [Record, Fields])
def test_a_container_that_wraps_its_members_is_not_changed(container):
    samples = [container({0: 1}), container({0: 2})]
    batch = collate(samples)
    assert (type(batch), batch[0].tolist()) == (container, [1, 2])
    assert [type(sample[0]) for sample in samples] == [int, int]


@pytest.mark.parametrize(
    "name",
    [
        "pad",
        "pad8",
        "pad2d",
        "pad2d8",
        "chain",
        "track_batch",
        *(f"track_mask{end}" for end in ("", "8", "2d", "2d8")),
    ],
)
@given(
    data=st.data(),
    dtype=st.sampled_from(["?", "u1", "i8", "f2", "f8", "c8"]),
    tensors=st.booleans(),
)
def test_wrapped_samples_give_what_torch_brain_gives(name, data, dtype, tensors):
    ragged_axes = 1 + ("2d" in name)
    trailing = data.draw(st.lists(st.integers(1, 2), max_size=0 if "mask2d" in name else 2))
    shapes = data.draw(
        st.lists(st.tuples(*[st.integers(0, 9)] * ragged_axes), min_size=1, max_size=4)
    )
    rng = np.random.default_rng(0)
    arrays = [rng.uniform(0, 9, (*shape, *trailing)).astype(dtype) for shape in shapes]
    fields = list(map(torch.from_numpy, arrays)) if tensors else arrays
    nests = [lambda x: x, lambda x: {"k": x, "n": 1, "s": "a"}, lambda x: [x, x]]
    # torch_brain tracks only arrays, and its pad8 fails on a list.
    for nest in nests[: 1 if "track" in name else 2 if name.endswith("8") else 3]:
        ours, theirs = (
            library.collate([{"x": getattr(library, name)(nest(x)), "y": 1.5} for x in fields])
            for library in (tc, brain)
        )
        identical(ours, theirs)


def test_dtypes_are_promoted_whichever_sample_is_first():
    doubles = torch.float64
    for convert, dtype in [(np.array, doubles), (torch.tensor, torch.float32), (list, doubles)]:
        same(collate([pad(convert([1])), pad(convert([1.5, 2]))]), [[1, 0], [1.5, 2]], dtype)
    same(collate([pad(np.array([])), pad(np.array([2**53 + 1]))]), [[0], [2**53 + 1]], torch.int64)
    same(collate([pad(torch.ones(1, dtype=torch.bfloat16))]), [[1]], torch.bfloat16)


def test_a_trailing_axis_of_one_is_not_broadcast():
    same(collate([pad(np.ones((1, 1))), pad(np.ones((1, 2)))]), [[[1, 0]], [[1, 1]]], torch.float64)


def test_plain_lists_of_numbers_are_data():
    same(collate([pad([1, 2]), pad([]), pad((3,))]), [[1, 2], [0, 0], [3, 0]], torch.int64)
    same(collate([chain([[1.0, 2]]), chain([[3, 4]])]), [[1, 2], [3, 4]], torch.float64)
    assert [each.shape for each in collate([pad8([torch.ones(1), torch.ones(9)])])] == [
        (1, 8),
        (1, 16),
    ]


def test_the_inner_recipe_wins():
    samples = [pad({"a": chain(np.arange(n)), "b": np.arange(n)}) for n in (1, 2)]
    same(collate(samples), {"a": torch.tensor([0, 0, 1]), "b": torch.tensor([[0, 0], [0, 1]])})
    assert collate([pad(pad8(np.ones(1)))]).shape == (1, 8)


def test_negative_strides():
    backwards = np.arange(2)[::-1]
    same(collate([pad(backwards)]), [[1, 0]], torch.int64)
    same(collate([backwards]), [[1, 0]], torch.int64)


def test_chain_of_text_gives_a_list():
    assert collate([chain("ab"), chain("c")]) == ["ab", "c"]
    assert collate([chain(np.array([])), chain(np.array(["a"], object))]) == ["a"]
    assert collate([chain("a"), chain(["b", "c"])]) == ["a", "b", "c"]
    assert collate([chain(["ab", "c"]), chain([]), chain(np.array(["d"]))]) == ["ab", "c", "d"]


def test_chain_and_missing_keys():
    samples = [{"a": np.ones(1)}, {"a": np.ones(2), "b": np.ones(3)}]
    assert {
        key: len(value) for key, value in collate([chain(s, True) for s in samples]).items()
    } == {"a": 3, "b": 3}
    for order in (samples, samples[::-1]):
        with pytest.raises(KeyError, match="allow_missing_keys"):
            collate(list(map(chain, order)))
    with pytest.raises(TypeError):
        chain(np.ones(1), allow_missing_keys=True)
    with pytest.raises(ValueError, match="some samples"):
        collate([chain(samples[0], True), chain(samples[0])])


def test_two_dimensional_recipes_refuse_other_ranks():
    with pytest.raises(ValueError, match="2 dimensions"):
        collate([tc.pad2d(np.ones(2))])
    for shape in ((2,), (2, 2, 2)):
        with pytest.raises(ValueError, match="2 dimensions"):
            tc.track_mask2d(input=torch.ones(shape))


def test_any_recipe_wraps_a_field():
    def sample(i):
        return {
            "ids": Pad(dtype=torch.int32, lengths=True)("[7, 8]" if i else "[9]"),
            "tags": Chain(vocabulary=["a", "b"])(["b", "a"][: i + 1]),
            "label": tc.Scalar(fill=-1)(i or None),
            "dense": tc.Stack(["b", "a"])({"a": np.float32(i), "b": np.ones(2, "f4")}),
            "meta": tc.Keep()({"path": i}),
            "junk": tc.Drop()(object()),
        }

    result = collate([sample(0), sample(1)])
    assert result.pop("meta") == [{"path": 0}, {"path": 1}]
    expected = {
        "ids": torch.tensor([[9, 0], [7, 8]], dtype=torch.int32),
        "ids_lengths": torch.tensor([1, 2]),
        "tags": torch.tensor([1, 1, 0]),
        "label": torch.tensor([-1, 1]),
        "dense": torch.tensor([[1.0, 1, 0], [1, 1, 1]]),
    }
    identical(result, expected)


@pytest.mark.parametrize(
    "recipe",
    [Pad(value=-1, max_length=2, valid=True, fill=5), Chain(offsets=True), tc.Jagged()],
    ids=repr,
)
def test_gradients_flow(recipe):
    rows = [torch.tensor(row, requires_grad=True) for row in ([1.0, nan, 3], [4.0])]
    result = collate([{"x": recipe(row)} for row in rows])
    plain = collate([{"x": recipe(row.detach())} for row in rows])
    if result["x"].is_nested:
        result, plain = {"x": result["x"].values()}, {"x": plain["x"].values()}
    same(result, plain)
    result["x"].sum().backward()
    assert rows[0].grad.tolist() == ([1, 0, 0] if recipe.max_length else [1, 1, 1])
    assert rows[1].grad.tolist() == [1]


@pytest.mark.parametrize(
    ("good", "bad", "builtin"),
    [
        (np.ones(2), np.ones(3), RuntimeError),
        ([1], [1, 2], RuntimeError),
        ({"k": 1}, 5, TypeError),
        ([1], torch.tensor(1), TypeError),
        (1, 2**70, RuntimeError),
        (1, None, (TypeError, RuntimeError)),
        (pad([1]), pad([1, "x"]), ValueError),
        (pad([1]), [1], ValueError),
        (pad(np.ones(1)), pad(np.ones((1, 1))), ValueError),
        (chain(np.ones((1, 2))), chain(np.ones((1, 1))), RuntimeError),
        (chain(np.ones((1, 2))), chain(np.ones((1, 3))), RuntimeError),
    ],
)
def test_an_error_gives_the_key_path_and_the_sample(good, bad, builtin):
    with pytest.raises(builtin) as caught:
        collate([{"a": [0, Pair(0, field)]} for field in (good, good, bad)])
    assert isinstance(caught.value, CollateError)
    assert (caught.value.column, caught.value.row) == ("a[1].b", 2)


def test_flags_need_a_dict():
    with pytest.raises(CollateError, match="in a dict"):
        collate([(Pad(mask=True)([1]), 0)])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*pin_memory", "ignore:.*fork", "ignore:This DataLoader will")
@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_in_workers(context):
    samples = [{"x": pad(np.arange(n)), "m": tc.track_mask(np.arange(n))} for n in range(1, 5)]
    loader = DataLoader(
        samples,
        2,
        collate_fn=collate,
        num_workers=1,
        multiprocessing_context=context,
        pin_memory=True,
    )
    identical(list(loader), [collate(samples[:2]), collate(samples[2:])])


def live(values, **options):
    return torch.tensor(values, requires_grad=True, **options)


def test_a_missing_scalar_stays_a_scalar():
    same(collate([pad({"a": 1.0}), pad({"a": None})])["a"], [1, nan], torch.float64)


def test_gradients_survive_any_container_and_missing_values():
    stack = tc.Stack(["a.x", "b"], fill=7)
    for samples, expected in [
        ([pad(collections.deque([live(1.0), None])), pad([])], [[1, nan], [0, 0]]),
        ([stack({"a": {"x": live(1.5)}, "b": None, "c": "text"})], [[1.5, 7]]),
    ]:
        result = collate(samples)
        assert result.requires_grad
        same(result.detach(), expected)
    with pytest.raises(CollateError, match="row 1"):
        collate([pad(live([1.0])), pad("[1]")])


def test_promotion_beside_a_gradient_is_checked_for_loss():
    with pytest.raises(tc.CollateError, match="exactly"):
        collate([pad(torch.tensor([2**40 + 1])), pad(live([1.5]))])


def test_the_dtype_is_found_wherever_the_values_are():
    same(collate([tc.Stack(["a"])({"a": {"x": 1.5}})]), [[1.5]], torch.float64)
    same(collate([tc.Scalar()("1.5"), tc.Scalar()(2)]), [1.5, 2], torch.float64)
    same(collate([pad(np.array([2**40 + 1], object))]), [[2**40 + 1]], torch.int64)
    wide = Pad(dtype=torch.int64)
    same(
        collate([wide(torch.ones(1, dtype=torch.uint16)), wide(torch.tensor([2]))]),
        [[1], [2]],
        torch.int64,
    )


def test_a_recipe_may_be_made_anew_for_each_sample():
    same(
        collate([Pad(value=float("nan"))(row) for row in ([1.0], [])]), [[1], [nan]], torch.float64
    )


def test_a_batch_must_be_a_list_of_samples():
    for batch in ({"a": [1]}, None, []):
        with pytest.raises(CollateError):
            collate(batch)


def test_members_are_read_as_the_recipe_says():
    seconds = tc.Scalar(time_unit="s", valid=True)({"t": np.datetime64(5000, "ms")})
    same(collate([seconds]), {"t": torch.tensor([5]), "t_valid": torch.tensor([True])})
    same(collate([Pad(dtype=torch.int8)({"t": "[1, 2]"})])["t"], [[1, 2]], torch.int8)
    same(collate([tc.track_batch({"t": ["a", "b"]})])["t"], [0, 0], torch.int64)
    same(collate([Pad(vocabulary=[1, "b"])([1, "b"])]), [[0, 1]], torch.int64)
    assert collate([Pad(value=-1)({"name": "a"})]) == {"name": ["a"]}
