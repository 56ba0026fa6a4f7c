"""With features=True numbers and times get the steps that their values call for."""

import numpy as np
import pandas as pd
import pytest
import torch
from report.support import fitted, for_a_model

from tabcollate import (
    Clip,
    Log1p,
    Quantile,
    Standardize,
)


def test_numbers_are_standardized_in_one_matrix():
    frame = pd.DataFrame({"a": [1.0, None, 3], "dense": [1e9, 1e9 + 2, 1e9 + 1], "c": list("xyx")})
    out = fitted(frame)(frame)
    assert list(out) == ["dense_", "c"]
    expected = torch.tensor([[-1, -(1.5**0.5)], [0, 1.5**0.5], [1, 0]])
    torch.testing.assert_close(out["dense_"], expected)


def test_outliers_are_clipped_or_ranked_in_their_own_column_only():
    rng = np.random.default_rng(0)
    data = {name: rng.normal(size=1000) for name in ("plain", "typo", "endless", "wild")}
    data["typo"][0], data["endless"][0] = -1e6, np.inf
    data["wild"][:30] = -(10.0 ** rng.uniform(3, 9, 30))
    steps = for_a_model(data).columns["dense"].transform
    assert steps["plain"] == Standardize()
    assert steps["typo"] == steps["endless"] == (Clip(quantiles=(0.01, 0.99)), Standardize())
    assert steps["wild"] == Quantile(output="normal")
    out = fitted(data)(data)["dense"]
    assert out.abs().max() < 6
    assert out[30:].std(0).min() > 0.8


@pytest.mark.parametrize(
    ("step", "parts"),
    [("1min", []), ("1h", ["hour"]), ("1D", ["weekday"]), ("241h", ["hour", "weekday", "month"])],
)
@pytest.mark.parametrize("form", [None, "%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M"])
def test_times_get_the_cycles_that_they_go_through(step, parts, form):
    times = pd.date_range("2024-01-01 06:00", periods=100, freq=step)
    data = pd.DataFrame({"t": times.strftime(form) if form else times, "wait": times - times[0]})
    out = fitted(data)(data)
    assert set(out) == {"dense", *(f"t_{part}" for part in parts)}
    if "hour" in parts:
        torch.testing.assert_close(out["t_hour"][0], torch.tensor([1.0, 0.0]))


def test_logarithms_are_taken_only_of_long_tails():
    tail = np.random.default_rng(0).lognormal(3, 2, 300)
    assert Log1p() in for_a_model({"x": tail}).columns["dense"].transform
    assert "Log1p" not in for_a_model({"x": 1e9 + tail}).code
