"""Each step gives what scikit-learn or torch gives, in every recipe, and after saving."""

import json
import math
import pickle

import numpy as np
import pyarrow as pa
import pytest
import sklearn
import torch
from helpers import containers, nan, one, outputs, same
from packaging.version import Version
from sklearn.preprocessing import MinMaxScaler, QuantileTransformer

import tabcollate as tc
from tabcollate import (
    Bucketize,
    Clip,
    CollateError,
    Cyclic,
    Log1p,
    MinMax,
    Pad,
    Quantile,
    Scalar,
    Stack,
    Standardize,
    TimePart,
)
from tabcollate import LiteralEvalFloat32Collate as Collate

inf = math.inf


def matrix(rows, seed):
    rng = np.random.default_rng(seed)
    smooth = rng.normal(size=rows)
    columns = [smooth, rng.integers(4, size=rows), np.full(rows, 7.0), smooth.clip(0), smooth * 1e9]
    return np.stack([*columns, np.where(rng.random(rows) < 0.3, nan, rng.lognormal(size=rows))], 1)


def stacked(step, seen, values):
    names = list("abcdef")
    collate = Collate(columns={"x": Stack(names, transform=step, dtype=torch.float64)})
    collate.fit(dict(zip(names, seen.T, strict=True)))
    return collate, collate(dict(zip(names, values.T, strict=True)))["x"].numpy()


@pytest.mark.parametrize("rows", [2, 57, 3000])
@pytest.mark.parametrize("output", ["uniform", "normal"])
def test_quantile_is_scikit_learns(output, rows):
    seen = matrix(rows, 1)
    values = np.concatenate([seen, 2 * matrix(300, 2) - 0.5])
    peer = QuantileTransformer(n_quantiles=min(rows, 1000), output_distribution=output).fit(seen)
    if Version(sklearn.__version__) >= Version("1.10"):  # whose quantiles aren't interpolated
        peer.quantiles_ = np.nanpercentile(seen, 100 * peer.references_, axis=0)
    collate, found = stacked(Quantile(output), seen, values)
    np.testing.assert_allclose(found, peer.transform(values), rtol=0, atol=1e-8)
    back = collate.inverse("x", found)
    np.testing.assert_allclose(back, peer.inverse_transform(found), rtol=1e-4, atol=1e-6)


def test_min_max_is_scikit_learns():
    seen, values = matrix(50, 1), 3 * matrix(50, 2)
    expected = MinMaxScaler().fit(seen).transform(values)
    np.testing.assert_allclose(stacked(MinMax(), seen, values)[1], expected, atol=1e-12)


def test_clip_learns_numpys_quantiles_for_the_bounds_that_are_not_given():
    seen, values = matrix(500, 1), 3 * matrix(50, 2)
    least, most = np.nanquantile(seen, [0.01, 0.99], axis=0)
    found = stacked(Clip(quantiles=(0.01, 0.99)), seen, values)[1]
    np.testing.assert_array_equal(found, values.clip(least, most))
    found = stacked(Clip(min=5, quantiles=(0.01, 0.99)), seen, values)[1]
    np.testing.assert_array_equal(found, values.clip(5, most.clip(5)))


def test_buckets_are_torchs_at_edges_of_equal_count():
    seen = matrix(500, 1)
    values = np.concatenate([seen, [[inf] * 6, [-inf] * 6]])
    collate, found = stacked(Bucketize(buckets=10), seen, values)
    sizes = collate.output_spec()["x"].categories
    for place, name in enumerate("abcdef"):
        edges = np.unique(np.nanquantile(seen[:, place], np.arange(1, 10) / 10))
        column = torch.tensor(values[:, place])
        codes = 2 + torch.bucketize(column, torch.tensor(edges), right=True)
        assert found[:, place].tolist() == codes.masked_fill(column.isnan(), 1).tolist()
        assert sizes[name] == len(edges) + 3 == found[:, place].max() + 1


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (MinMax(), [-inf, 0.5, inf, nan]),
        (Quantile(), [0, 0.5, 1, nan]),
        (Clip(quantiles=(0, 1)), [1, 2, 3, nan]),
    ],
)
def test_infinities_teach_nothing_and_missing_values_stay_so(step, expected):
    collate = Collate(rest=Scalar(transform=step)).fit({"x": [1, inf, 3, -inf, None]})
    same(collate({"x": [-inf, 2, inf, None]})["x"], expected)


def test_bucketize_has_the_codes_of_a_vocabulary_in_every_recipe():
    step, rows = Bucketize([1, 5]), [[0, None, 5], None, [1]]
    found = outputs(rows, Pad(transform=step, valid=True))
    same(found["x"], [[2, 1, 4], [0, 0, 0], [3, 0, 0]], torch.int64)
    assert found["x_valid"].tolist()[0] == [True, False, True]
    same(one(rows, tc.Chain(transform=step, fill=0)), [2, 0, 4, 3], torch.int64)
    same(one([9, None], tc.MultiHot(transform=step)), [[0, 0, 0, 0, 1], [0] * 5])
    keyed = tc.KeyedJagged(["x"], transform=[Log1p(), step])
    same(Collate(columns={"k": keyed})({"x": rows})["k"], [2, 1, 3, 2], torch.int64)
    spec = Collate(columns={"x": Scalar(transform=step)}).output_spec()
    assert spec == {"x": (torch.int64, (None,), 5)}


def test_cyclic_adds_a_last_axis_that_padding_and_fill_cover():
    step, rows = Cyclic(4), [[1, None], None, [2]]
    found = outputs(rows, Pad(transform=step, fill=7, value=9, mask=True))
    expected = torch.tensor([[[1.0, 0], [7, 7]], [[9, 9], [9, 9]], [[0, -1], [9, 9]]])
    torch.testing.assert_close(found["x"], expected)
    assert found["x_mask"].shape == (3, 2)
    assert one(rows, tc.Chain(transform=step)).shape == (3, 2)
    assert one(rows, tc.Jagged(transform=step)).values().shape == (3, 2)
    assert one([], Scalar(transform=step)).shape == (0, 2)
    assert one([inf], Scalar(transform=step)).isnan().all()
    far = one([86400 * 10**9 + 21600], Scalar(transform=Cyclic(86400), dtype=torch.float64))
    assert far[0].tolist() == pytest.approx([1, 0], abs=1e-15)


STEPS = [
    Clip(quantiles=(0.1, 0.8)),
    Clip([0, -inf], 3),
    MinMax(),
    Quantile("normal", 7),
    Bucketize(buckets=3),
    Bucketize([[1], [2, 3]]),
    [MinMax(0, 9), Cyclic(1)],
    [Clip(quantiles=(0.1, 0.9)), Standardize(), Quantile()],
]


@pytest.mark.parametrize("steps", STEPS, ids=str)
def test_a_step_is_the_same_from_every_container_and_after_parse_save_and_pickle(steps):
    rows = [[[1.0, 2.5], [None, 4.0]], None, [[3.0, -8.0]], [[0.5, 2.5]]]
    collate = Collate(columns={"x": Pad(transform=steps)}).fit({"x": rows})
    expected = collate({"x": rows})
    loaded = Collate.from_config(json.loads(json.dumps(collate.to_config(), allow_nan=False)))
    assert loaded.columns == collate.columns
    for column in containers(rows, 2, pa.float64()).values():
        same(loaded({"x": column}), expected)
        same(collate(collate.parse({"x": column})), expected)
    same(pickle.loads(pickle.dumps(collate))({"x": rows}), expected)
    dtype, shape, _ = collate.output_spec()["x"]
    assert (dtype, len(shape)) == (expected["x"].dtype, expected["x"].ndim)
    recipe = collate.columns["x"]
    assert eval(repr(recipe.transform), {**vars(tc), "inf": inf}) == recipe.transform


@pytest.mark.parametrize(
    ("step", "bound"),
    [
        (Standardize([1, 2, 3], 0.7), 0),
        (MinMax(-1, 6), 0),
        (Clip([0, -1, -inf], 2), 0),
        (Bucketize(np.arange(-20, 20) / 4), 0),
        (Bucketize([[0], [1, 2], [-3, 0, 4]]), 0),
        (Quantile(values=np.sort(np.random.default_rng(0).normal(size=(3, 1000)).round(2))), 0),
        (Quantile(values=[2, 2]), 0),
        (Quantile("normal", values=[-9, 0, 1, 1e7]), 1e-10),
        (Cyclic(7.3), 1e-15),
        *((TimePart(part), 0) for part in ["year", "month", "day", "weekday", "dayofyear", "hour"]),
    ],
    ids=lambda each: type(each).__name__,
)
def test_the_kernel_gives_what_the_definition_gives(step, bound):
    rng = np.random.default_rng(0)
    values = [rng.normal(size=3000).round(2), rng.normal(size=3000), rng.normal(size=3000) * 1e11]
    values = np.concatenate([[0, -0.0, 2, inf, -inf, nan], *values, np.geomspace(1, 1e7, 900)])
    values = values.reshape(-1, 3)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(step(values), step.define(values), rtol=0, atol=bound)
    alone = np.concatenate([step(row[None]) for row in values[::5]])
    np.testing.assert_array_equal(alone, step(values[::5]))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Bucketize([2, 1]),
        lambda: Bucketize([1, 1]),
        lambda: Bucketize([1, nan]),
        lambda: Bucketize([]),
        lambda: Bucketize(10),
        lambda: Bucketize("12"),
        lambda: Bucketize([[1], 2]),
        lambda: Bucketize(),
        lambda: Bucketize([1], buckets=2),
        lambda: Bucketize(buckets=1),
        lambda: Clip(),
        lambda: Clip(2, 1),
        lambda: Clip(nan),
        lambda: Clip(quantiles=(0.9, 0.1)),
        lambda: Clip(quantiles=(1, 99)),
        lambda: Clip(quantiles=0.5),
        lambda: MinMax([0, 0], [1, 1, 1]),
        lambda: MinMax(1, 0),
        lambda: Quantile("gaussian"),
        lambda: Quantile(quantiles=(0.1, 0.9)),
        lambda: Quantile(values=[2, 1]),
        lambda: Cyclic(0),
        lambda: Cyclic(nan),
        lambda: TimePart("week"),
        lambda: TimePart("hour", "Mars/Olympus"),
        lambda: TimePart("hour", ""),
        lambda: TimePart("hour", 2),
        lambda: Pad(transform=[Bucketize([1]), Log1p()]),
        lambda: Pad(transform=[Cyclic(1), np.abs]),
        lambda: Pad(transform=[Log1p(), TimePart("hour")]),
        lambda: Pad(transform=TimePart("hour"), frombuffer="int64"),
        lambda: Stack(["a"], transform={"a": [Bucketize([1]), Log1p()]}),
        lambda: tc.KeyedJagged(["a"], transform=Quantile()),
    ],
)
def test_bad_options_fail_when_the_recipe_is_made(make):
    with pytest.raises(CollateError):
        make()
