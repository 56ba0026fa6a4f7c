"""From a model's output back to a column's own units or labels."""

import numpy as np
import pytest
import torch
from helpers import same

import tabcollate as tc
from tabcollate import Clip, CollateError, Log1p, MinMax, Scalar, Stack, Standardize, Vocabulary
from tabcollate import LiteralEvalFloat32Collate as Collate

DATA = {"a": [-30.0, 0.0, 7.5, 900.0], "v": [[1, 2], [3, 9], [0, 4], [8, 8]], "w": list("pqpr")}
MATRIX = torch.tensor([[a, *v] for a, v in zip(DATA["a"], DATA["v"], strict=True)])


def fitted(recipe):
    collate = Collate(columns={"y": recipe}, rest=tc.Drop()).fit(DATA)
    return Collate.from_config(collate.to_config())


@pytest.mark.parametrize(
    "steps",
    [
        None,
        [Log1p(), Standardize()],
        [Clip(-1e6, 1e6), MinMax()],
        tc.Quantile(),
        tc.Quantile("normal"),
        {"v": [MinMax(), Log1p()]},
    ],
    ids=str,
)
def test_values_come_back_after_loading(steps):
    collate = fitted(Stack(["a", "v"], transform=steps))
    values = collate(DATA)["y"]
    torch.testing.assert_close(collate.inverse("y", values), MATRIX, atol=1e-3, rtol=1e-5)
    same(values, collate(DATA)["y"])
    assert collate.inverse("y", values.to("meta")).is_meta
    array = collate.inverse("y", values.tolist())
    np.testing.assert_allclose(array, MATRIX.numpy(), atol=1e-3, rtol=1e-5)


def test_any_shape_passes_with_gradients_and_half_precision_is_widened():
    collate = fitted(Scalar(source="a", transform=[Log1p(), Standardize(0, 2)]))
    values = torch.zeros(2, 1, requires_grad=True)
    collate.inverse("y", values).sum().backward()
    same(values.grad, [[2], [2]])
    same(collate.inverse("y", torch.tensor(6, dtype=torch.float16)), np.expm1(12))


def test_jagged_values_stay_jagged():
    collate = fitted(tc.Jagged(source="v", transform=MinMax(1, 5)))
    assert [row.tolist() for row in collate.inverse("y", collate(DATA)["y"]).unbind()] == DATA["v"]


@pytest.mark.parametrize("labels", [Vocabulary(), ["r", "q", "p"], {"p": 7, "q": 0, "r": 3}])
def test_codes_come_back_as_labels(labels):
    collate = fitted(Scalar(source="w", vocabulary=labels))
    assert collate.inverse("y", collate(DATA)["y"]) == DATA["w"]
    with pytest.raises(CollateError, match="code"):
        collate.inverse("y", torch.tensor([0.5]))


def test_a_stack_may_mix_labels_and_numbers():
    own = {"vocabulary": {"w": Vocabulary()}, "transform": {"a": MinMax(0, 2)}}
    collate = fitted(Stack(["w", "a"], dtype=torch.float32, **own))
    assert collate.inverse("y", collate(DATA)["y"][:2]) == [["p", -30], ["q", 0]]


@pytest.mark.parametrize(
    ("recipe", "words"),
    [
        (Scalar(source="a", transform=tc.Bucketize([0])), "Bucketize has no inverse"),
        (Scalar(source="a", transform=tc.Cyclic(7)), "Cyclic has no inverse"),
        (Scalar(source="a", transform=[np.abs, Log1p()]), "absolute has no inverse"),
        (Scalar(source="a", transform=Standardize()), "fit"),
        (Scalar(source="w", vocabulary=tc.Hash(9)), "keeps no labels"),
        (tc.MultiHot(3), "MultiHot"),
        (Stack(["a", "v"], transform=MinMax(0, [1, 2, 3])), "3 columns"),
        (tc.Drop(), "no recipe"),
    ],
)
def test_where_there_is_no_way_back_it_says_why(recipe, words):
    with pytest.raises(CollateError, match=words) as caught:
        Collate(columns={"y": recipe}).inverse("y", torch.zeros(2))
    assert caught.value.column == "y"


def test_a_key_that_fit_did_not_see_is_an_error():
    collate = Collate(rest=Scalar(transform=Log1p())).fit({"x": [1]})
    with pytest.raises(KeyError):
        collate.inverse("y", [1.0])


def test_the_codes_that_a_recipe_adds_to_a_closed_vocabulary_have_no_label():
    recipe = tc.Pad(vocabulary=Vocabulary(closed=True), value=-100, fill=-1, unknown=2)
    collate = Collate(columns={"y": recipe})
    with pytest.raises(CollateError, match="fit"):
        collate.inverse("y", [0])
    codes = collate.fit({"y": [["p", "q"]]})({"y": [["q", None, "z"], ["p"]]})["y"]
    assert collate.inverse("y", codes) == [["q", None, None], ["p", None, None]]


@pytest.mark.parametrize("steps", [[MinMax(), tc.Cyclic(1)], {"a": tc.Cyclic(1)}])
def test_a_step_that_widens_a_stack_is_named_and_not_the_shape(steps):
    collate = fitted(Stack(["a", "v"], transform=steps))
    with pytest.raises(CollateError, match="Cyclic has no inverse"):
        collate.inverse("y", collate(DATA)["y"])


@pytest.mark.parametrize("step", [MinMax(), tc.Quantile(), tc.Bucketize(buckets=2)])
def test_a_range_beyond_float64_is_refused(step):
    data = {"x": [-1.7e308, 1.7e308]}
    with pytest.raises(CollateError, match="further apart"):
        Collate(rest=Scalar(transform=step)).fit(data)
    low, high = Collate(rest=Scalar(transform=[Clip(-9, 9), step])).fit(data)(data)["x"]
    assert high == low + 1
