"""`for_serving` gives a request what its row had in training, one step later."""

import pytest
import torch
from helpers import same

from tabcollate import CollateError, Drop, Pad, Scalar, Vocabulary
from tabcollate import LiteralEvalFloat32Collate as Collate

TRAIN = {
    "items": [[7, 8, 9, 7], [8, 9]],
    "dwell": [[1, 2, 3, 4], [5, 6]],
    "kinds": ["0 1 0 1", "1 1"],
    "path": [[1, 2], [3, 4, 5]],
    "label": [0, 1],
}


def next_item(**options):
    items = Vocabulary()
    columns = {
        "history": Pad(source="items", take=slice(-1), vocabulary=items, mask=True),
        "recent": Pad(source="items", take=slice(-3, -1)),
        "last": Scalar(source="items", take=-2),
        "first": Scalar(source="items", take=0),
        "dwell": Pad(take=slice(-1), like="history"),
        "kinds": Pad(take=slice(-1)),
        "path": Pad(take=slice(-1)),
        "target": Scalar(source="items", take=-1, vocabulary=items),
    }
    return Collate(columns=columns, **options).fit(TRAIN)


@pytest.mark.parametrize("options", [{}, {"rest": Drop()}, {"rest": Scalar()}], ids=range(3))
def test_a_request_gives_what_training_gave_before_the_next_item(options):
    collate = next_item(**options)
    targets = ["target"] if options.get("rest") == Drop() else ["target", "label"]
    expected = collate({name: cells[:1] for name, cells in TRAIN.items()})
    expected = {key: value for key, value in expected.items() if key not in targets}
    request = {"items": [7, 8, 9], "dwell": [1, 2, 3], "kinds": [0, 1, 0], "path": [1, 2]}
    before = collate.to_config()
    for served in (
        collate.for_serving(*targets),
        Collate.from_config(before).for_serving(*targets),
        Collate.from_config(collate.for_serving(*targets).to_config()),
    ):
        same(served([request]), expected)
        same(served([request | {"label": "?"}]), expected)
        assert list(served.output_spec()) == list(expected)
    assert collate.to_config() == before


@pytest.mark.parametrize(
    ("take", "target", "expected"),
    [
        (slice(-1), Pad(source="x", take=slice(1, None)), [1, 2, 3, 4]),
        (slice(-2), Pad(source="x", take=slice(-2, None)), [1, 2, 3, 4]),
        (slice(-2), Scalar(source="x", take=-2), [1, 2, 3, 4]),
        (slice(1, -1), Scalar(source="x", take=-1), [2, 3, 4]),
        (slice(1, None), Scalar(source="x", take=0), [1, 2, 3, 4]),
        (slice(1, 3), Scalar(source="x", take=0), [1, 2]),
        (slice(2), Scalar(source="x", take=-1), [1, 2]),
        (slice(-1), Scalar(source="y"), [1, 2, 3]),
    ],
)
def test_only_what_a_target_held_back_is_given(take, target, expected):
    collate = Collate(columns={"x": Pad(take=take), "target": target})
    assert collate.for_serving("target")({"x": [[1, 2, 3, 4]]})["x"].tolist() == [expected]


def test_a_key_like_the_target_keeps_its_sizes():
    columns = {
        "next": Pad(source="x", take=slice(1, None), length=2, keep="last"),
        "x": Pad(take=slice(-1), like="next"),
    }
    same(Collate(columns=columns).for_serving("next")({"x": [[1, 2, 3]]})["x"], [[2, 3]])


def test_a_target_that_is_no_key_is_refused():
    for collate in (next_item(), Collate(columns={"target": Scalar()}, rest=Drop())):
        for targets in ([], ["targte"]):
            with pytest.raises(CollateError, match="'target'"):
                collate.for_serving(*targets)


def test_a_subclass_that_routes_the_target():
    class Routed(Collate):
        def recipe_for(self, key):
            return Scalar(dtype=torch.int64)

    with pytest.raises(CollateError, match="Fit first"):
        Routed().for_serving("y")
    served = Routed().fit({"x": [1], "y": [2]}).for_serving("y")
    for each in (served, Routed.from_config(served.to_config())):
        assert list(each({"x": [1], "y": [2]})) == list(each({"x": [1]})) == ["x"]
