"""The examples that need no Ray. Neither prepares its data outside the collator."""

import re

import pytest

from examples import click_model, travel_time


def test_the_click_model_learns_from_quantiles_and_buckets(data_dir, capsys):
    click_model.main(data_dir / "criteo_sample.csv")
    training, held_out, chance = map(float, re.findall(r": ([\d.]+)", capsys.readouterr().out))
    assert training < 0.45  # the share of clicks alone gives 0.53
    assert held_out < 0.69  # as a coin does
    assert 0 < chance < 0.5


def test_travel_times_come_back_in_seconds(capsys):
    travel_time.main()
    error, wednesday, saturday = map(float, re.findall(r": ([\d.]+)", capsys.readouterr().out))
    assert error < 6  # the noise alone gives 4%
    assert (wednesday, saturday) == pytest.approx((2400, 1200), rel=0.1)
