"""Short real trainings on kinds of series that a smooth generator gets wrong."""

import numpy as np
import pandas as pd
import pytest

import seqwgan

pytestmark = pytest.mark.slow
SHORT = {"train.steps": 500, "likelihood.warm_start": 0.98, "data.holdout": 0, "device": "cpu"}
SHORT |= {"eval.every": 0, "log.samples_every": 0}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_rain_has_its_dry_days_and_its_wet_spells(rng):
    wet = [False]
    for chance in rng.random(3400):
        wet.append(chance < (0.6 if wet[-1] else 0.16))
    mm = np.where(wet, (rng.gamma(0.8, 5, len(wet)) + 0.1).round(1), 0)
    x = seqwgan.fit(pd.DataFrame({"mm": mm}), SHORT, window=7).sample(4000, seed=0).x[..., 0]
    assert (x == 0).mean() == pytest.approx((mm == 0).mean(), abs=0.03)
    again = (mm[1:][mm[:-1] > 0] > 0).mean()
    assert (x[:, 1:][x[:, :-1] > 0] > 0).mean() == pytest.approx(again, abs=0.05)
    assert x[x > 0].mean() == pytest.approx(mm[mm > 0].mean(), rel=0.15)


def test_each_class_keeps_its_own_scale(rng):
    measure = np.tile([1, 2], 180)
    value = np.where(measure == 1, rng.normal(125, 12, 360), rng.normal(3.9, 0.4, 360)).round(2)
    frame = pd.DataFrame({"id": np.repeat(np.arange(36), 10), "measure": measure, "value": value})
    frame = frame.sort_values(["id", "measure"])
    sampler = seqwgan.fit(frame, SHORT, id_column="id", label_column="measure")
    for label in (1, 2):
        x, real = sampler.sample(500, label, seed=0).x, value[measure == label]
        assert x.mean() == pytest.approx(real.mean(), rel=0.03)
        assert x.std() == pytest.approx(real.std(), rel=0.25)


def test_a_few_spikes_do_not_drown_the_rest(rng):
    v = (20 + 4 * np.sin(np.arange(2000) / 4) + rng.normal(0, 0.2, 2000)).round(2)
    step = np.median(np.abs(np.diff(v)))
    v[rng.choice(2000, 7, replace=False)] = rng.uniform(2000, 9000, 7).round(2)
    sampler = seqwgan.fit(pd.DataFrame({"v": v}), SHORT, window=24)
    x = sampler.sample(1000, seed=0).x[..., 0]
    assert "v has 7 extreme value(s)" in (sampler.run_dir / "train.log").read_text()
    assert np.median(np.abs(np.diff(x))) == pytest.approx(step, rel=0.2)
    assert (np.abs(x - 20) > 10).mean() < 0.02


def test_interpolated_readings_stay_straight_and_uniform_ones_stay_in_range(rng):
    hourly = np.interp(np.arange(3000) / 6, np.arange(501), rng.normal(20, 3, 501))
    frame = pd.DataFrame({"hourly": hourly, "uniform": rng.uniform(-10, 40, 3000)})
    x = seqwgan.fit(frame, SHORT, window=18).sample(1000, seed=0).x
    assert (np.abs(np.diff(x[..., 0], 2)) < 1e-4).mean() == pytest.approx(5 / 6, abs=0.05)
    assert np.abs(x[..., 1] - 15).max() < 25.3


def test_a_day_opens_where_the_last_one_closed(rng):
    gaps, days = rng.normal(0, 0.002, 1500), rng.normal(0, 0.015, 1500)
    close = 50 * np.exp((gaps + days).cumsum())
    open_ = close / np.exp(days)
    high = np.maximum(open_, close) * (1 + np.abs(rng.normal(0, 0.005, 1500)))
    low = np.minimum(open_, close) * (1 - np.abs(rng.normal(0, 0.005, 1500)))
    frame = pd.DataFrame({"Open": open_, "High": high, "Low": low, "Close": close}).round(2)
    x = seqwgan.fit(frame, SHORT, window=10).sample(1000, seed=0).x
    open_, high, low, close = np.moveaxis(x, 2, 0)
    assert ((low <= np.minimum(open_, close)) & (np.maximum(open_, close) <= high)).all()
    sizes = np.abs(np.log(open_[:, 1:] / close[:, :-1]))
    assert np.median(sizes) == pytest.approx(np.median(np.abs(gaps)), rel=0.1)
    assert (sizes > 0.009).mean() < 0.01  # a few days open at the last day's open
    assert np.log(close / open_).std() == pytest.approx(0.015, rel=0.15)
