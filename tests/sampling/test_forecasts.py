"""Futures follow their history: its level, its shape, and the rules that it still keeps."""

import numpy as np
import pandas as pd
import pytest

import seqwgan
from benchmarks.forecasts import crps
from seqwgan._sampling.forecast_pool import SHARES, quantiles
from tests.data.tables.frames import described

QUICK = {"experiment": "smoke", "train.steps": 2, "eval.every": 0, "log.samples_every": 0}
pytestmark = pytest.mark.filterwarnings("ignore:The generator was trained on")


def hourly(days, start="2023-01-01", **columns):
    return pd.DataFrame({"time": pd.date_range(start, periods=24 * days, freq="h"), **columns})


def noise(days, seed=0):
    return np.random.default_rng(seed).normal(size=24 * days)


def wave(days, peak=0):
    return np.cos((np.arange(24 * days) - peak) * np.pi / 12)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    low = (15 + 4 * wave(40) + noise(40)).round(1)
    high = (low + np.abs(noise(40, 1))).round(1)
    price = np.repeat([9.99, 12.99, 10.99, 14.99, 11.99] * 8, 24)
    frame = hourly(40, low=low, high=high, price=price, known=(5 * noise(40, 2)).round(1))
    run = tmp_path_factory.mktemp("shop") / "run"
    return frame, seqwgan.fit(frame, QUICK, run_dir=run, window=24, known_columns=["known"])


def moved(frame, days=28):
    """At another level, with its peak at another hour, and higher at weekends."""
    frame = frame[: 24 * days]
    low = 40 + 6 * wave(days, 9) + 8 * (frame.time.dt.day_of_week > 4) + noise(days, 3)
    return frame.assign(low=low.round(1), high=(low + 1).round(1))


@pytest.mark.parametrize("has_dates", [True, False])
def test_futures_of_a_moved_series_beat_its_last_seven_days(shop, has_dates):
    frame, sampler = shop
    if not has_dates:
        sampler = seqwgan.fit(frame[["low", "high"]], QUICK, window=32)
    history, future = moved(frame, 35)[:-168], moved(frame, 35)[-168:]
    x = sampler.sample(100, length=168, history=history.iloc[:, 1 - has_dates :], seed=0).x[..., :1]
    truth, days = (
        future[["low"]].to_numpy(),
        np.tile(history.low[-168:].to_numpy().reshape(7, 24, 1), (1, 7, 1)),
    )
    assert crps(x, truth).mean() < 0.6 * crps(days, truth).mean()
    low, high = np.quantile(x, [0.05, 0.95], 0)
    assert ((low <= truth) & (truth <= high)).mean() > 0.8
    assert (high - low).mean() < 8  # the noise alone needs 3.3, and the weekends add 8


def test_futures_with_known_columns_follow_the_level_too(shop):
    frame, sampler = shop
    history, given = (
        frame[:-48].assign(low=lambda f: f.low + 6, high=lambda f: f.high + 6),
        frame[-48:],
    )
    new = sampler.sample(50, history=history, given=given[["time", "known"]], seed=0).to_frame()
    assert new.low.mean() == pytest.approx(21, abs=1)
    assert new.known[:48].tolist() == given.known.tolist()


@pytest.mark.parametrize("rows", [12, 24 * 7])
def test_a_bound_that_the_history_breaks_does_not_bind(shop, rows):
    frame, sampler = shop
    history = frame[:rows].assign(low=lambda f: f.low - 30, high=lambda f: f.high - 30)
    assert sampler.sample(30, length=6, history=history, seed=0).x[..., 0].mean() < -5
    assert sampler.sample(30, length=6, history=frame[:rows], seed=0).x[..., 0].min() > 0


def test_an_order_that_the_history_breaks_does_not_bind(shop):
    frame, sampler = shop
    x = sampler.sample(30, length=6, history=frame[:168].assign(low=lambda f: f.low + 9), seed=0).x
    assert (x[..., 0] - x[..., 1]).mean() == pytest.approx(8, abs=2)
    x = sampler.sample(30, length=6, history=frame[:168], seed=0).x
    assert (x[..., 0] <= x[..., 1]).all()


@pytest.mark.parametrize("price", [19.99, 13.49, 5.0])
def test_a_new_price_goes_on(shop, price):
    frame, sampler = shop
    x = sampler.sample(50, length=1, history=frame[:30].assign(price=price), seed=0).x
    assert np.median(x[..., 2]) == price


@pytest.mark.parametrize("step", ["15min", "D"])
def test_a_history_at_another_pace_is_refused(shop, step):
    frame, sampler = shop
    history = frame[:50].assign(time=pd.date_range("2024-01-01", periods=50, freq=step))
    with pytest.raises(ValueError, match="Resample"):
        sampler.sample(1, history=history)


@pytest.mark.parametrize("day", ["2024-03-30", "2024-10-26"])
def test_given_may_cross_a_change_of_the_clocks(shop, day):
    times = pd.date_range(day, periods=48, freq="h", tz="Europe/Berlin").tz_localize(None)
    new = shop[1].sample(1, given=pd.DataFrame({"time": times, "known": 1.0})).to_frame()
    assert new.time.tolist() == times.tolist()


def test_a_start_is_read_as_the_data_writes_its_dates(shop):
    days = pd.date_range("2023-01-01", periods=96).strftime("%d/%m/%Y")
    sampler = seqwgan.fit(pd.DataFrame({"date": days, "v": noise(4)}), QUICK, window=5)
    assert sampler.sample(1, start="01/02/2024").to_frame().date[:2].tolist() == [
        "01/02/2024",
        "02/02/2024",
    ]
    with pytest.raises(ValueError, match="no clear date"):
        shop[1].sample(1, start="01/02/2024")


def test_a_length_is_kept_by_the_rules_or_refused():
    """Only gold cases have a review, and only a review makes a case longer than three rows."""
    rng, rows = np.random.default_rng(0), []
    for case in range(300):
        steps = ["open", "work", *["review"] * (case % 2 * rng.integers(4)), "close"]
        rows += [(case, ("basic", "gold")[case % 2], step) for step in steps]
    frame = pd.DataFrame(rows, columns=["case", "plan", "step"])
    sampler = seqwgan.fit(frame, QUICK, id_column="case")
    for length in (None, 5):
        new = sampler.sample(60, length=length, seed=0).to_frame()
        assert set(new.plan[new.step == "review"]) == {"gold"}
    with pytest.raises(ValueError, match="length"):
        sampler.sample(2, length=4, history=frame[:1])


def test_a_cooler_second_summer_is_still_a_summer():
    means = [27, 26, 20, 15, 10, 9, 7, 9, 8, 13, 15, 14, 17, 15, 11, 12, 8, 5, 5, 6]
    level = np.interp(np.arange(24 * 600) / 730 - 0.5, range(20), means)
    frame = hourly(600, "2016-07-01", temp=(level + noise(600)).round(1))
    assert "year" in described(frame, window=24)[0].schema.cycles


def test_weighted_quantiles_skip_blanks():
    x = np.array([np.nan, 3.0, 1.0, 2.0])[:, None, None]
    assert quantiles(x)[:, 0, 0] == pytest.approx(np.quantile([1, 2, 3], SHARES, method="hazen"))
    assert quantiles(x, np.array([9, 1, 98, 1])[:, None, None])[len(SHARES) // 2] < 1.1
