"""At uneven steps, each row's time is drawn first, and its values follow the calendar."""

import numpy as np
import pandas as pd
import pytest

import seqwgan

QUICK = {"experiment": "smoke", "train.steps": 2, "eval.every": 0, "log.samples_every": 0}
pytestmark = pytest.mark.filterwarnings("ignore:The generator was trained on")


def usual(time):
    return 100 + 30 * np.cos((time.dt.hour + time.dt.minute / 60 - 18) * np.pi / 12)


def readings(hours):
    """Six of each of 200 people, at these hours, through both changes of the clocks."""
    rng, slots = (
        np.random.default_rng(0),
        pd.date_range("2024-02-01", "2024-12-01", freq="5min", tz="Europe/Berlin"),
    )
    slots = slots[slots.hour.isin(hours)]
    at = rng.integers(len(slots) - 2400, size=(200, 1)) + rng.integers(1, 400, (200, 6)).cumsum(1)
    f = pd.DataFrame(
        {"id": np.arange(1200) // 6, "time": slots[at.ravel()], "dose": rng.normal(size=1200)}
    )
    f["closed"] = f.groupby("id").time.transform("max") + pd.to_timedelta(
        rng.integers(1, 60, 200)[f.id], "min"
    )
    return f.assign(level=usual(f.time) + rng.normal(size=1200))


@pytest.fixture(scope="module", params=[range(24), range(6, 22)], ids=["always", "by day"])
def case(request, tmp_path_factory):
    frame, run = readings(request.param), tmp_path_factory.mktemp("readings") / "run"
    return frame, seqwgan.fit(frame, QUICK, run_dir=run, time_column="time", known_columns=["dose"])


def check(new, real):
    assert (new.level - usual(new.time)).abs().median() < 4  # it is 20 without the calendar
    assert set(new.time.dt.hour) <= set(real.time.dt.hour)
    assert new.groupby("id").time.is_monotonic_increasing.all()


@pytest.mark.parametrize("start", [None, "2025-03-28 09:00"])
def test_values_suit_their_times_and_the_end_follows_the_last_row(case, start):
    real, sampler = case
    new = sampler.sample(200, start=start, seed=0).to_frame()
    check(new, real)
    leads = (new.closed - new.time).groupby(new.id).min().dt.total_seconds() / 60
    assert leads.min() >= 0
    assert 10 < leads.median() < 60
    assert (leads == 0).mean() < 0.1
    assert new.groupby("id").time.first().dt.month.nunique() > 6 or start


@pytest.mark.parametrize("known", [1, 4])
@pytest.mark.parametrize("is_given", [False, True])
def test_a_future_goes_on_from_the_last_time(case, known, is_given):
    real, sampler = case
    past, rest = real[:known], real[known:6]
    arguments = {"given": rest[["time", "dose"]]} if is_given else {"length": len(rest)}
    new = sampler.sample(50, history=past, seed=0, **arguments).to_frame()
    check(new, real)
    assert (new.time >= past.time.max()).all()
    assert (new.time.tolist() == rest.time.tolist() * 50) == is_given
    assert new.groupby("id").time.first().nunique() > 20 or is_given


@pytest.mark.slow
def test_an_onnx_graph_has_usual_times(case):
    sampler = case[1]
    seqwgan.export(sampler, "model.onnx")  # which compares the graph with PyTorch
    noise = np.random.default_rng(0).normal(size=(200, 6, sampler._synthesizer.noise.size))
    assert 10 < sampler.from_noise(noise)[..., 1].std() < 35


@pytest.mark.slow
def test_each_event_keeps_its_own_hours():
    rng, hours = np.random.default_rng(0), {"round": 8, "visit": 15, "check": 22}
    events = rng.choice(list(hours), 2400)
    days = (rng.integers(1, 4, (400, 6)).cumsum(1) + rng.integers(200, size=(400, 1))).ravel()
    minutes = 1440 * days + 60 * pd.Series(events).map(hours) + rng.integers(60, size=2400)
    frame = pd.DataFrame(
        {"id": np.arange(2400) // 6, "time": pd.to_datetime(minutes, unit="m"), "event": events}
    )
    new = (
        seqwgan.fit(frame, QUICK | {"train.steps": 150, "optim.lr": 0.03}, run_dir="run")
        .sample(300, seed=0)
        .to_frame()
    )
    assert (new.time.dt.hour == new.event.map(hours)).mean() > 0.9
