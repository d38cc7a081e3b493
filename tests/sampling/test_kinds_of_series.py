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
    assert np.log(open_[:, 1:] / close[:, :-1]).std() == pytest.approx(0.002, rel=0.15)
    real = (frame.High == frame.Close).mean()
    assert (high == close).mean() == pytest.approx(real, abs=0.015)
    assert np.log(close / open_).std() == pytest.approx(0.015, rel=0.15)


def test_a_counter_has_no_effect_on_the_noise_beside_it(rng):
    frame = pd.DataFrame({"noise": rng.normal(size=2000), "t_ms": 5000 + 20 * np.arange(2000)})
    sampler = seqwgan.fit(frame, SHORT | {"train.steps": 200}, window=24)
    x = sampler.sample(2000, seed=0).x
    assert x[..., 0].std(0) == pytest.approx(np.ones(24), abs=0.2)
    assert (np.diff(x[..., 1]) == 20).all()
    assert sampler.sample(2, length=3, history=frame[:500]).x[:, 0, 1].tolist() == [15_000] * 2


def test_a_category_follows_a_given_number_in_the_same_row(rng):
    frame = pd.DataFrame({"price": rng.uniform(1, 9, 2000).round(2), "sold": rng.normal(size=2000)})
    frame["tier"] = np.where(frame.price > 5, "dear", "cheap")
    sampler = seqwgan.fit(frame, SHORT | {"train.steps": 200}, window=8, known_columns=["price"])
    given = pd.DataFrame({"price": [2.0, 8, 8, 2, 8, 2, 2, 8]})
    for history in (None, frame[:20]):
        new = sampler.sample(50, given=given, history=history, seed=0).to_frame()
        assert ((new.tier == "dear") == (new.price > 5)).groupby(new.step).mean().min() > 0.9


def hospital(rng, cases=500):
    """Each step has a few units of its own, and later lab tests are in the morning."""
    rows = []
    for case in range(cases):
        time = pd.Timestamp("2024-01-01") + pd.Timedelta(minutes=int(rng.integers(200_000)))
        steps = ["arrive", "triage", "lab", "admit", *["lab"] * rng.integers(1, 6), "release"]
        for k, step in enumerate(steps):
            if k > 3:
                hours = (
                    rng.uniform(6, 9)
                    if step == "lab" and rng.random() < 0.75
                    else rng.uniform(9, 22)
                )
                time = time.normalize() + pd.Timedelta(days=int(rng.integers(1, 4)), hours=hours)
            time = (time + pd.Timedelta(minutes=rng.exponential(30) * (k <= 3) + 1)).floor("min")
            unit = f"{step[:2]}{min(rng.geometric(0.3), 9 if step == 'admit' else 3)}"
            rows.append((case, time, unit, step, k))
    return pd.DataFrame(rows, columns=["case", "time", "unit", "activity", "nth"])


def test_an_event_log_keeps_its_pairs_and_the_hours_of_its_steps(rng):
    real = hospital(rng).drop(columns="nth")
    real["unit"] = real.unit.mask(real.index % 7 == 3, "any")  # so that neither decides the other
    new = (
        seqwgan.fit(real, SHORT, id_column="case", time_column="time")
        .sample(500, seed=0)
        .to_frame()
    )
    assert set(zip(new.unit, new.activity, strict=True)) <= set(
        zip(real.unit, real.activity, strict=True)
    )
    shares = [
        each[(each.activity == "lab") & (each.groupby("case").cumcount() > 3)]
        .time.dt.hour.between(6, 8)
        .mean()
        for each in (real, new)
    ]
    assert shares[1] == pytest.approx(shares[0], abs=0.1)
